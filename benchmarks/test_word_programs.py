"""Recovery of fixed-width and text programs from a log with one row for each turn of their loop.

A program is right if it answers nine tenths of 200 fresh inputs, which are up to five times as long
as the logged ones, and none wrongly. It is timid if it refuses more. Times are of one core.
"""

import random
import time
from collections import Counter
from contextlib import suppress

import pytest

import algolearn as al
from word_programs import BYTES, PROGRAMS, rows_of

RUNS, LONGEST, FRESH = 150, 12, 200
# No logged run of these comes near its modulus, so the log has no sign of one.
NEVER_WRAP = {"adler32", "bit_by_bit_reversal"}


def outcome(program, draw, runs=RUNS):
    rng = random.Random(0)
    inputs = [draw(rng, rng.randint(1, LONGEST)) for _ in range(runs)]
    found = al.recover(al.read_log(rows_of(program, inputs)))
    print(found)
    if not found.verified:
        return "gap"
    answered = 0
    for _ in range(FRESH):
        arguments = draw(rng, rng.randint(1, 5 * LONGEST))
        with suppress(NotImplementedError):
            answer = found.function(*arguments)
            if answer != program(lambda: None, *arguments):
                return "wrong"
            answered += 1
            assert answered > 10 or al.run(found.program, *arguments) == answer
    return "right" if answered >= 0.9 * FRESH else "timid"


def random_crc(rng):
    """Its start, its step and its final xor. The step goes bit by bit, as a CRC is defined."""
    width = rng.randint(5, 64)
    polynomial, reflected = rng.randrange(1, 2**width), rng.random() < 0.5
    start, final = (rng.choice([0, 2**width - 1, rng.getrandbits(width)]) for _ in range(2))

    def step(crc, byte):
        for k in range(8):
            if reflected:
                crc = crc >> 1 ^ polynomial * ((crc ^ byte >> k) & 1)
            else:
                crc = crc % 2 ** (width - 1) << 1 ^ polynomial * (
                    (crc >> width - 1 ^ byte >> 7 - k) & 1
                )
        return crc

    return start, step, final


def as_a_program(_start, _step, _final):
    def checksum(log, d):
        i, crc = 0, _start
        while log() or i < len(d):
            crc = _step(crc, d[i])
            i += 1
        return crc ^ _final

    return outcome(checksum, BYTES, runs=60)


def as_outputs(start, step, final):
    """Each row has a byte, and the finished checksum of all bytes so far."""
    rng = random.Random(0)

    def run(length):
        crc = start
        for byte in rng.randbytes(length):
            crc = step(crc, byte)
            yield {"byte": byte, "crc": crc ^ final}

    rows = [{"run": k, **row} for k in range(30) for row in run(20)]
    found = al.recover(al.read_log(rows), inputs=["byte"], outputs=["crc"])
    print(found)
    if not found.verified:
        return "gap"
    answered = 0
    for wanted in (list(run(100)) for _ in range(20)):
        with suppress(NotImplementedError):
            given = found.run({"byte": row["byte"]} for row in wanted)
            if [row["crc"] for row in given] != [row["crc"] for row in wanted]:
                return "wrong"
            answered += 1
    return "right" if answered >= 18 else "timid"


@pytest.mark.parametrize("logged", [as_a_program, as_outputs])
def test_random_crcs(report, logged):
    started = time.process_time()
    outcomes = [logged(*random_crc(random.Random(seed))) for seed in range(100)]
    counts = Counter(outcomes)
    report(**counts, seconds_each=(time.process_time() - started) / 100)
    missed = {seed: x for seed, x in enumerate(outcomes) if x != "right"}
    assert counts["right"] >= 95 and not counts["wrong"], missed


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_checksum_generator_or_encoder(report, name):
    started = time.process_time()
    result = outcome(*PROGRAMS[name])
    report(**{result: 1}, seconds=time.process_time() - started)
    assert result != "wrong" or name in NEVER_WRAP
