"""Tiny files in the formats of MNIST and CIFAR-10."""

import gzip
import struct

import numpy as np


def idx(array):
    header = struct.pack(f">{1 + array.ndim}I", 0x800 + array.ndim, *array.shape)
    return header + array.astype(np.uint8).tobytes()


def write_mnist(folder, training=40, test=20):
    """Image number n shows the digit n % 10, and holds n itself in its first row."""
    folder.mkdir(exist_ok=True)
    for part, numbers in (("train", np.arange(training)), ("t10k", training + np.arange(test))):
        pixels = np.zeros((len(numbers), 28, 28))
        pixels[:, 0, :3] = np.stack([np.full_like(numbers, 255), *divmod(numbers, 256)], axis=1)
        for name, array in (("images-idx3", pixels), ("labels-idx1", numbers % 10)):
            (folder / f"{part}-{name}-ubyte.gz").write_bytes(gzip.compress(idx(array), 1))
    return folder


def write_cifar10(folder):
    """Batch n has two images of class n, whose channels are filled with 10, 20 and 30 + n."""
    folder.mkdir(exist_ok=True)
    for n in range(6):
        record = bytes([n] + [10] * 1024 + [20] * 1024 + [30 + n] * 1024)
        (folder / (f"data_batch_{n}.bin" if n else "test_batch.bin")).write_bytes(2 * record)
    return folder
