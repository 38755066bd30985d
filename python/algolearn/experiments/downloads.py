"""Fetch the image files. Nothing else in the package touches the network."""

import gzip
import hashlib
import shutil
import tarfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.error import HTTPError
from urllib.request import urlopen

from algolearn.errors import FileError
from algolearn.storage import PathLike, write_atomically

MNIST_URL = "https://ossci-datasets.s3.amazonaws.com/mnist"
# Of the decompressed bytes, so that a mirror may have compressed them anew.
MNIST_MD5 = {
    "train-images-idx3-ubyte.gz": "6bbc9ace898e44ae57da46a324031adb",
    "train-labels-idx1-ubyte.gz": "a25bea736e30d166cdddb491f175f624",
    "t10k-images-idx3-ubyte.gz": "2646ac647ad5339dbf082846283269ea",
    "t10k-labels-idx1-ubyte.gz": "27ae3e4e09519cfbb04c329615203637",
}
CIFAR10_URL = "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz"
CIFAR10_MD5 = "c32a1d4ab5d03f1284b67883e8d87530"
_CIFAR10_FILES = [*(f"data_batch_{number}.bin" for number in range(1, 6)), "test_batch.bin"]
_TIMEOUT_SECONDS = 60


def download_mnist(
    folder: PathLike, url: str = MNIST_URL, md5: Mapping[str, str] = MNIST_MD5
) -> None:
    """Fetch those of MNIST's files that `folder` lacks from the directory `url`."""
    for name, expected in md5.items():
        if not Path(folder, name).exists():
            with _fetched(f"{url.rstrip('/')}/{name}", Path(folder)) as path:
                content = path.read_bytes()
                _verify(gzip.decompress(content), expected)
            write_atomically(Path(folder, name), content)


def download_cifar10(folder: PathLike, url: str = CIFAR10_URL, md5: str = CIFAR10_MD5) -> None:
    """Fetch the archive at `url`, and unpack those of its batches that `folder` lacks."""
    missing = [name for name in _CIFAR10_FILES if not Path(folder, name).exists()]
    if not missing:
        return
    batches = {}
    with _fetched(url, Path(folder)) as path:
        _verify(path.read_bytes(), md5)
        with tarfile.open(path) as archive:
            # Only known members are read, so the archive has no say in what is written where.
            for name in missing:
                member = archive.extractfile(f"cifar-10-batches-bin/{name}")
                if member is None:
                    raise ValueError(f"{name} is not a file")
                batches[name] = member.read()
    for name, content in batches.items():
        write_atomically(Path(folder, name), content)


@contextmanager
def _fetched(url: str, folder: Path) -> Iterator[Path]:
    """The download, in a scratch directory from which only what was checked is copied out."""
    failures = (
        OSError,
        HTTPException,
        EOFError,
        KeyError,
        ValueError,
        zlib.error,
        tarfile.TarError,
    )
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=folder) as scratch:
            path = Path(scratch, "download")
            with urlopen(url, timeout=_TIMEOUT_SECONDS) as response, path.open("wb") as file:
                shutil.copyfileobj(response, file)
            yield path
    except failures as error:
        if isinstance(error, HTTPError):
            error.close()  # It is the server's response too, and holds the connection.
        raise FileError(f"cannot download {url} to {folder}: {error}") from error


def _verify(content: bytes, expected: str) -> None:
    found = hashlib.md5(content, usedforsecurity=False).hexdigest()
    if found != expected:
        raise ValueError(f"its MD5 checksum is {found}, not {expected}")
