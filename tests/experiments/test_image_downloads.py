import gzip
import hashlib
import shutil
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from types import SimpleNamespace

import pytest
from image_cases import write_cifar10, write_mnist

from algolearn.errors import FileError
from algolearn.experiments.downloads import download_cifar10, download_mnist
from algolearn.experiments.image_files import read_cifar10, read_mnist


@pytest.fixture
def site(tmp_path, monkeypatch):
    """A server on this machine: its folder, its address and the paths that it was asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    root, asked = tmp_path / "site", []
    root.mkdir()

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, code="-", size="-"):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=root)) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield SimpleNamespace(root=root, url=f"http://127.0.0.1:{server.server_port}", asked=asked)
        server.shutdown()
        thread.join()


def md5(content):
    return hashlib.md5(content).hexdigest()


def offer_mnist(site):
    files = write_mnist(site.root).iterdir()
    return {path.name: md5(gzip.decompress(path.read_bytes())) for path in sorted(files)}


def offer_cifar10(site, without=()):
    batches = write_cifar10(site.root / "cifar-10-batches-bin")
    (batches / "readme.html").write_text("not wanted")
    for name in without:
        (batches / name).unlink()
    with tarfile.open(site.root / "cifar.tar.gz", "w:gz") as archive:
        archive.add(batches, batches.name)
    return f"{site.url}/cifar.tar.gz", md5((site.root / "cifar.tar.gz").read_bytes())


def test_the_real_mnist_passes_the_built_in_checksums(site, shared, tmp_path):
    for path in (shared / "images/mnist").iterdir():
        shutil.copyfile(path, site.root / path.name)
    download_mnist(tmp_path / "mnist", site.url)
    assert len(read_mnist(tmp_path / "mnist")[0].labels) == 60_000


def test_only_missing_files_are_fetched(site, tmp_path):
    sums, folder = offer_mnist(site), tmp_path / "new" / "mnist"
    download_mnist(folder, site.url, sums)
    (folder / "t10k-labels-idx1-ubyte.gz").unlink()
    download_mnist(folder, site.url + "/", sums)
    assert site.asked[4:] == ["/t10k-labels-idx1-ubyte.gz"]
    assert sorted(path.name for path in folder.iterdir()) == list(sums)
    assert len(read_mnist(folder)[1].labels) == 20


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(gzip.compress(b"other")), "MD5 checksum is"),
        (lambda path: path.write_bytes(path.read_bytes()[:50]), "ended before"),
        (lambda path: path.write_text("<html>Sign in</html>"), "Not a gzipped file"),
        (lambda path: path.unlink(), "404"),
    ],
)
def test_a_bad_download_leaves_nothing_behind(site, tmp_path, damage, message):
    sums = offer_mnist(site)
    damage(site.root / "t10k-images-idx3-ubyte.gz")
    with pytest.raises(FileError, match=f"t10k-images.*{message}"):
        download_mnist(tmp_path / "mnist", site.url, sums)
    assert not list((tmp_path / "mnist").iterdir())


def test_cifar10_is_unpacked_once(site, tmp_path):
    source, folder = offer_cifar10(site), tmp_path / "cifar10"
    download_cifar10(folder, *source)
    download_cifar10(folder, *source)
    assert len(site.asked) == 1
    assert len(list(folder.iterdir())) == 6
    assert read_cifar10(folder)[0].labels.tolist() == [1, 1, 2, 2, 3, 3, 4, 4, 5, 5]


def test_a_wrong_archive_is_refused(site, tmp_path):
    (url, checksum), folder = offer_cifar10(site, ["test_batch.bin"]), tmp_path / "cifar10"
    with pytest.raises(FileError, match=f"MD5 checksum is {checksum}"):
        download_cifar10(folder, url)
    with pytest.raises(FileError, match=r"test_batch\.bin.* not found"):
        download_cifar10(folder, url, checksum)
    assert not list(folder.iterdir())
