"""MNIST (LeCun, Cortes and Burges) and CIFAR-10 (Krizhevsky), read from their standard files."""

import gzip
import math
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from algolearn.errors import FileError
from algolearn.storage import PathLike

_CIFAR_RECORD = 1 + 3 * 32 * 32


class Images(NamedTuple):
    """Bytes of the shape (images, channels, height, width), and a class from 0 to 9 for each."""

    pixels: NDArray[np.uint8]
    labels: NDArray[np.int64]


def read_mnist(folder: PathLike) -> tuple[Images, Images]:
    """The training and the test images, from the four `*-ubyte.gz` files in `folder`."""

    def part(name: str) -> Images:
        path = Path(folder, f"{name}-labels-idx1-ubyte.gz")
        pixels = _read_idx(Path(folder, f"{name}-images-idx3-ubyte.gz"), axes=3)
        labels = _read_idx(path, axes=1)
        if len(labels) != len(pixels):
            raise FileError(f"{path} has {len(labels):,} labels for {len(pixels):,} images")
        return Images(pixels[:, None], _classes(labels, path))

    return part("train"), part("t10k")


def read_cifar10(folder: PathLike) -> tuple[Images, Images]:
    """The training and the test images, from `data_batch_*.bin` and `test_batch.bin`."""
    first = Path(folder, "data_batch_1.bin")
    batches = [_read_records(path) for path in sorted({first, *Path(folder).glob("data_*.bin")})]
    training = Images(*map(np.concatenate, zip(*batches, strict=True)))
    return training, _read_records(Path(folder, "test_batch.bin"))


def _read(path: Path, download: str) -> bytes:
    try:
        content = path.read_bytes()
        return gzip.decompress(content) if path.suffix == ".gz" else content
    except FileNotFoundError:
        raise FileError(f"{path} is missing; {download}(folder) fetches it") from None
    except (OSError, EOFError, zlib.error) as error:
        raise FileError(f"cannot read {path}: {error}") from error


def _read_idx(path: Path, axes: int) -> NDArray[np.uint8]:
    content = _read(path, "download_mnist")
    header = 4 + 4 * axes
    if len(content) < header or content[:4] != bytes([0, 0, 8, axes]):
        raise FileError(f"{path} is not an IDX file of bytes with {axes} axes")
    shape = np.frombuffer(content, ">u4", axes, offset=4).tolist()
    if len(content) != header + math.prod(shape):
        raise FileError(f"{path} does not hold the {math.prod(shape):,} bytes that it announces")
    return np.frombuffer(content, np.uint8, offset=header).reshape(shape)


def _read_records(path: Path) -> Images:
    content = _read(path, "download_cifar10")
    if not content or len(content) % _CIFAR_RECORD:
        raise FileError(f"{path} is not made of whole CIFAR-10 records of {_CIFAR_RECORD:,} bytes")
    records = np.frombuffer(content, np.uint8).reshape(-1, _CIFAR_RECORD)
    return Images(records[:, 1:].reshape(-1, 3, 32, 32), _classes(records[:, 0], path))


def _classes(labels: NDArray[np.uint8], path: Path) -> NDArray[np.int64]:
    if (labels > 9).any():
        raise FileError(f"{path} has the label {labels.max()}, but the classes are 0 to 9")
    return labels.astype(np.int64)
