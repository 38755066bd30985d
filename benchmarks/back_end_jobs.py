"""Times jobs under each choice of back end, each in a process that has compiled nothing yet.

    python back_end_jobs.py PROGRAM LENGTH ROWS...

For each job it prints the CPU time when the machine chooses, and the least of the back ends alone.
"""

import os
import sys
import time

import algolearn as al


def seconds(program, domain, rows, choice):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os.environ["ALGOLEARN_BACK_END"] = choice
        start = time.process_time()
        al.sample(program, domain, rows, seed=0, threads=1)
        os.write(writing, str(time.process_time() - start).encode())
        os._exit(0)
    os.close(writing)
    os.waitpid(child, 0)
    with open(reading) as pipe:
        return float(pipe.read())


def compare(program, domain, rows, choices):
    """The least time of each choice, over two rounds, or three if they are short.

    One round would not do: the first job to touch fresh memory can take half as long again.
    """
    rounds = []
    while len(rounds) < (3 if sum(map(sum, rounds)) < 2 else 2):
        rounds.append([seconds(program, domain, rows, choice) for choice in choices])
    return list(map(min, zip(*rounds, strict=True)))


if __name__ == "__main__":
    program, length = al.programs.ALL[sys.argv[1]], int(sys.argv[2])
    domain, choices = al.Domain(0, 100, length, length / 4), ["", "native", "interpreter"]
    al.sample(program, domain, 1)
    for rows in map(int, sys.argv[3:]):
        automatic, *alone = compare(program, domain, rows, choices)
        print(automatic, min(alone))
        # Once the interpreter is far behind, it stays so.
        if alone[-1] > 2 * alone[0]:
            choices.pop()
