"""What angr's decompiler makes of the functions of `recovered_binaries.py`, built for x86-64.

    python -m venv angr && angr/bin/pip install angr "bitstring<4.4" pycparser==3.0
    python benchmarks/angr_peer.py angr/bin/python [FILE ...]

angr pins its own Capstone and pycparser, so it has its own environment. It is given each prototype.
Its C is compiled again as it stands, and is judged under the emulator on the same fresh inputs.
"""

import itertools
import json
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import algolearn as al
from recovered_binaries import FOLDER, INSTRUCTIONS, built, functions_in, judged

HEADERS = "ctype.h math.h stdbool.h stdint.h stdlib.h string.h"


def outcome(code, binary, name, signature):
    source, library = (Path(FOLDER.name) / f"again.{x}" for x in ("c", "so"))
    source.write_text("".join(f"#include <{x}>\n" for x in HEADERS.split()) + code)
    command = ["gcc", "-w", "-fwrapv", "-shared", "-fPIC", source, "-o", library, "-lm"]
    if not code or subprocess.run(command, capture_output=True, check=False).returncode:
        return "does not compile"
    again = al.binary(library, name, signature)
    return judged(lambda *x: again(*x, instructions=20 * INSTRUCTIONS), binary)[0]


def main(python, *files):
    script, total = Path(__file__).with_name("angr_decompile.py"), Counter()
    for file in files or ("sorts.c", "others.c"):
        signatures = functions_in(file)
        prototypes = {x: re.sub(r"(\w+)\[.*?\]", r"*\1", y) for x, y in signatures.items()}
        for build in itertools.product(["gcc", "clang"], ["O0", "O2", "Os"]):
            library = built(file, *build, "x86-64")
            units = subprocess.check_output(
                [python, script, library], input=json.dumps(prototypes), text=True
            )
            counts = Counter(
                outcome(code, al.binary(library, x, signatures[x]), x, signatures[x])
                for x, code in json.loads(units).items()
            )
            print(file, *build, dict(counts), flush=True)
            total += counts
    print(f"{dict(total)}, {total['right'] / total.total():.0%} right")


if __name__ == "__main__":
    main(*sys.argv[1:])
