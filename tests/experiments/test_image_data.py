import gzip

import numpy as np
import pytest
import torch
from image_cases import idx, write_cifar10, write_mnist
from torch import nn

from algolearn.errors import FileError, InputError
from algolearn.experiments.image_files import read_cifar10, read_mnist
from algolearn.experiments.image_networks import LANet, LLNet
from algolearn.experiments.image_tasks import cifar10, colored_mnist


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    return write_mnist(tmp_path_factory.mktemp("mnist"), 4000, 2000)


def numbers(pixels):
    """The numbers that `write_mnist` put into these images, whatever their colour."""
    return (255 * pixels[:, :, 0, 1:3].norm(dim=1)).round().long() @ torch.tensor([256, 1])


def agreement(data, classes):
    """The share of images in their label's colour, on the quarter circle from green to blue."""
    pixels, labels = data
    hue = torch.atan2(pixels[:, 2, 0, 0], pixels[:, 1, 0, 0]) / (torch.pi / 2) * (classes - 1)
    return (hue.round() == labels).double().mean().item()


def test_the_real_files(shared):
    training, test = read_mnist(shared / "images/mnist")
    assert (training.pixels.shape, test.pixels.shape) == ((60_000, 1, 28, 28), (10_000, 1, 28, 28))
    assert training.labels[:5].tolist() == [5, 0, 4, 1, 9]
    assert training.pixels.mean() / 255 == pytest.approx(0.1307, abs=1e-4)
    training, test = read_cifar10(shared / "images/cifar10")
    assert np.bincount(training.labels).tolist() == [700] * 10
    assert test.pixels.shape == (2000, 3, 32, 32)
    assert training.pixels.mean((0, 2, 3)) / 255 == pytest.approx([0.491, 0.482, 0.447], abs=0.01)


@pytest.mark.parametrize("classes", [2, 10])
def test_colour_agrees_with_the_label_as_asked(digits, classes):
    task = colored_mnist(digits, classes=classes)
    found = {name: agreement(data, classes) for name, data in task.domains.items()}
    assert found == pytest.approx({"80%": 0.8, "90%": 0.9}, abs=0.03)
    assert agreement(task.tests["same"], classes) == pytest.approx(0.85, abs=0.03)
    pixels, labels = task.tests["reversed"]
    assert agreement((pixels, classes - 1 - labels), classes) == pytest.approx(0.85, abs=0.03)
    assert torch.equal(labels, numbers(pixels) % 10 // (10 // classes))


@pytest.mark.parametrize(("colour", "channel"), [("red", 0), ("green", 1), ("blue", 2)])
def test_the_unseen_colour_is_in_one_test_alone(digits, colour, channel):
    task = colored_mnist(digits, unseen_colour=colour, images=50)
    lit = task.tests.pop("unseen colour")[0].amax((0, 2, 3))
    assert lit.tolist() == np.eye(3)[channel].tolist()
    assert not any(x[:, channel].any() for part in task for x, _ in part.values())


def test_colour_follows_the_noisy_label(digits):
    ((pixels, labels),) = colored_mnist(digits, [1.0], label_noise=0.25).domains.values()
    assert (labels != numbers(pixels) % 10 // 5).double().mean() == pytest.approx(0.25, abs=0.03)
    assert agreement((pixels, labels), 2) == 1


def test_each_image_is_used_once_and_the_seed_decides_where(digits):
    def order(seed):
        task = colored_mnist(digits, seed=seed)
        assert [len(labels) for _, labels in task.validation.values()] == [200, 200]
        parts = [*task.domains.values(), *task.validation.values(), task.tests["same"]]
        return torch.cat([numbers(pixels) for pixels, _ in parts]).tolist()

    first = order(1)
    assert sorted(first[:4000]) + sorted(first[4000:]) == list(range(6000))
    assert first == order(1) != order(2)


def test_cifar10_keeps_channels_and_labels_together(tmp_path):
    task = cifar10(write_cifar10(tmp_path), validation_share=0.2)
    parts = [task.domains["training"], task.validation["validation"], task.tests["test"]]
    assert [len(labels) for _, labels in parts] == [8, 2, 2]
    for pixels, labels in parts:
        assert (255 * pixels[:, :, 5, 7]).round().tolist() == [[10, 20, 30 + n] for n in labels]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"text", "cannot read"),
        (gzip.compress(idx(np.zeros(40)), mtime=0)[:-9], "cannot read"),
        (gzip.compress(b"text", mtime=0), "not an IDX file"),
        (gzip.compress(idx(np.zeros(40))[:-1], mtime=0), "does not hold the 40 bytes"),
        (gzip.compress(idx(np.zeros(39)), mtime=0), "39 labels for 40 images"),
        (gzip.compress(idx(np.arange(40)), mtime=0), "the label 39"),
    ],
    ids=range(6),
)
def test_a_damaged_file_is_named(tmp_path, content, message):
    (write_mnist(tmp_path) / "train-labels-idx1-ubyte.gz").write_bytes(content)
    with pytest.raises(FileError, match=message) as caught:
        read_mnist(tmp_path)
    assert "train-labels" in str(caught.value)


def test_missing_and_cut_files_are_named(tmp_path):
    with pytest.raises(FileError, match=r"train-images.* is missing; download_mnist"):
        read_mnist(tmp_path)
    with pytest.raises(FileError, match=r"data_batch_1\.bin is missing; download_cifar10"):
        read_cifar10(tmp_path)
    (write_cifar10(tmp_path) / "data_batch_3.bin").write_bytes(bytes(5000))
    with pytest.raises(FileError, match=r"data_batch_3\.bin is not made of whole"):
        read_cifar10(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"agreements": [80]}, "from 0 to 1"),
        ({"agreements": [0.8, 0.8]}, "different"),
        ({"classes": 3}, "2 or 10"),
        ({"label_noise": -1}, "label_noise"),
        ({"unseen_colour": "pink"}, "red, green, blue"),
        ({"images": 1}, "no images are left"),
    ],
)
def test_bad_options_are_named(digits, options, message):
    with pytest.raises(InputError, match=message):
        colored_mnist(digits, **options)


def test_llnet_is_affine_and_lanet_is_not():
    x = 50 * torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0)).double()
    for kind, affine in ((LLNet, True), (LANet, False)):
        network = kind((3, 32, 32)).double()
        widths = [layer.out_features for layer in network if isinstance(layer, nn.Linear)]
        assert widths == [1000, 500, 100, 50, 25, 20, 10]
        assert torch.allclose(network(x) + network(-x), 2 * network(0 * x)) == affine
    assert [i for i, layer in enumerate(LANet()) if isinstance(layer, nn.ReLU)] == [2, 4, 6, 8]
