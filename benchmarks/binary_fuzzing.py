"""Gives damaged libraries and garbled signatures to `binary`, which must raise only clear errors.

python benchmarks/binary_fuzzing.py [SECONDS OF CPU] [SEED]
"""

import random
import re
import sys
import time
import traceback
from collections import Counter
from pathlib import Path

import algolearn as al
from recovered_binaries import FOLDER, TARGETS, built, drawn, functions_in

WORDS = (
    "( ) [ ] * , ; ... { } n a 0 08 -1 99999999999 / + const void long struct strlen _ $ é ' # \0"
)


def damaged(content, rng):
    """Most of what a loader reads lies near the two ends of the file."""
    content = bytearray(content)
    for _ in range(rng.choice((1, 2, 8, 40))):
        at = rng.choice((rng.randrange(700), -rng.randrange(9, 3000), rng.randrange(len(content))))
        new = rng.choice((rng.randbytes(1), b"\0" * 4, b"\xff" * 4, rng.randbytes(4)))
        content[at : at + len(new)] = new
    return content[: rng.randrange(len(content))] if rng.random() < 0.05 else content


def garbled(signature, rng):
    words = re.findall(r"\w+|\S", signature)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(words) + 1)
        words[at : at + rng.randint(0, 1)] = rng.choices(
            [*WORDS.split(" "), *words], k=rng.randint(0, 2)
        )
    return " ".join(words)


def main(seconds=600, seed=0):
    rng, outcomes = random.Random(seed), Counter()
    functions = list(functions_in("others.c").items())
    libraries = [built("others.c", "gcc", "O2", x) for x in TARGETS]
    end = time.process_time() + seconds
    while time.process_time() < end:
        (name, signature), path = rng.choice(functions), rng.choice(libraries)
        if rng.random() < 0.5:
            signature = garbled(signature, rng)
        else:
            content, path = damaged(path.read_bytes(), rng), Path(FOLDER.name) / "damaged.so"
            path.write_bytes(content)
        try:
            function = al.binary(path, name, signature)
            function(*drawn(function.signature, rng, 5, 4), instructions=20_000)
            outcomes["ran"] += 1
        except al.AlgolearnError as error:
            outcomes[type(error).__name__] += 1
        except Exception:
            outcomes["UNCLEAR"] += 1
            print(repr(signature), *traceback.format_exc().splitlines()[-4:], sep="\n")
    print(dict(outcomes))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
