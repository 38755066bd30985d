import shutil
import subprocess
from functools import cache
from pathlib import Path

import pytest

TARGETS = {
    "x86-64": ["--target=x86_64-linux-gnu"],
    "aarch64": ["--target=aarch64-linux-gnu"],
    "arm": ["--target=armv7-linux-gnueabihf"],
    "thumb": ["--target=armv7-linux-gnueabihf", "-mthumb"],
}


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Gives functions.c as a stripped library, for a processor and a level of optimization."""
    for module in ("unicorn", "capstone", "elftools", "pycparser"):
        pytest.importorskip(module, reason="needs the extra `binary`")
    if not (shutil.which("clang") and shutil.which("ld.lld")):
        pytest.skip("needs clang and lld")
    folder = tmp_path_factory.mktemp("libraries")

    @cache
    def library(processor="x86-64", level="O1", *linking):
        out = folder / f"{processor}-{level}-{len(linking)}.so"
        flags = [
            f"-{level}",
            "-fPIC",
            "-nostdlib",
            "-fuse-ld=lld",
            "-w",
            *(linking or ["-shared", "-s"]),
        ]
        source = Path(__file__).with_name("functions.c")
        subprocess.run(["clang", *TARGETS[processor], *flags, source, "-o", out], check=True)
        return out

    return library
