"""The instructions a second of bare Unicorn, of asking a compiled function, and of tracing it.

python benchmarks/binary_speed.py
"""

import random
import time

from algolearn.binaries.elf import load
from algolearn.binaries.emulator import Emulator, JumpWatcher
from algolearn.binaries.signature import Signature
from algolearn.binaries.tracer import Tracer
from recovered_binaries import TARGETS, built

ITEMS, INSTRUCTIONS = 150, 10**7


def seconds(run, arguments, repeats):
    run(arguments, INSTRUCTIONS)
    start = time.process_time()
    for _ in range(repeats):
        run(arguments, INSTRUCTIONS)
    return (time.process_time() - start) / repeats


def main():
    arguments = random.Random(0).sample(range(1000), ITEMS), ITEMS
    for processor in TARGETS:
        image = load(built("sorts.c", "gcc", "O2", processor))
        signature = Signature.parse("void f(int a[n], int n)", image.processor.word, True)
        function = image, signature, image.address_of("insertion_sort")
        bare = Emulator(*function)
        tracer = Tracer(*function, bare)
        count = len(tracer.trace(arguments, INSTRUCTIONS).events)
        runs = {"bare": (bare.run, 100), "asked": (JumpWatcher(*function).run, 5)}
        runs["traced"] = tracer.trace, 1
        rates = (
            f"{x} {count / seconds(run, arguments, k) / 1e6:.2f}" for x, (run, k) in runs.items()
        )
        print(f"{processor}, millions of instructions a second: {', '.join(rates)}")


if __name__ == "__main__":
    main()
