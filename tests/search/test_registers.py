"""The native search for hidden registers against plain Python, on random tables."""

import math

import numpy as np
import pytest
from random_tables import TABLES, for_each_seed

from algolearn import _search

OWN = -1
# As in cpp/search/registers.hpp: from the register, the source and the constant.
UPDATES = [
    lambda h, s, k: h,
    lambda h, s, k: k * s,
    lambda h, s, k: h + k * s,
    lambda h, s, k: max(0.0, h - k * s),
    lambda h, s, k: min(h, k * s),
    lambda h, s, k: max(h, k * s),
    lambda h, s, k: h + k * (s - h),
    lambda h, s, k: np.floor(s / k),
    lambda h, s, k: h - k * np.floor(h / k),
]
COLUMNS = [
    lambda rng: rng.randint(0, 1),
    lambda rng: rng.randint(-3, 8),
    lambda rng: rng.uniform(-9, 9),
    lambda rng: 1e-12 * rng.random(),
    lambda rng: rng.getrandbits(64),
    lambda rng: rng.choice([0, -0.0, 1, 5e-324, 1e13, -1e300, 1e300]),
]


def python_values(register, columns, widths):
    """What the outputs see of it on each row."""
    initial, statements, *_ = register
    held, seen = [np.float64(initial)] * widths[0], []

    def read(quantity, own):
        return own if quantity == OWN else columns[quantity][len(seen)]

    def holds(own, quantity, bound, or_equal, negated):
        value = read(quantity, own)
        return (value >= bound if or_equal else value > bound) != negated

    def after(own, is_late):
        for tests, then, otherwise, late in statements:
            if late == is_late:
                update, source, constant = then if all(holds(own, *x) for x in tests) else otherwise
                own = UPDATES[update](own, read(source, own), constant)
        return own

    for run in (run for width in widths for run in range(width)):
        own = after(held[run], False)
        held[run] = after(own, True)
        seen.append(own)
    return np.array(seen)


def number_cell(rng, rows):
    """What a constant misses of some numbers, and that constant as a unit vector."""
    own = np.array(rng.sample(range(rows), rng.randint(1, rows)))
    numbers = np.array([rng.uniform(-9, 9) for _ in own])
    return own, np.column_stack([numbers - numbers.mean(), np.full(len(own), len(own) ** -0.5)])


def check_registers(rng):
    """A register's score is that of the values that Python gives it."""
    widths = sorted(rng.choices([1, 2, 5, 17], k=rng.choice([1, 2, 9])), reverse=True)
    rows, drawn = sum(widths), rng.choices(COLUMNS, k=rng.randint(0, 4))
    columns = [np.ones(rows), *(np.array([f(rng) for _ in range(rows)], float) for f in drawn)]
    quantities = [(columns[0], False, False, False, 0, 0)]
    for column, is_flag in zip(columns[1:], (f is COLUMNS[0] for f in drawn), strict=True):
        late, unit, bits = rng.random() < 0.3, rng.choice([0, 0.1, 1]), rng.choice([0, 0, 2])
        quantities.append((column, is_flag, not is_flag, late, unit, bits))
    hints = [(k, 0.0, False, False) for k in range(1, len(columns)) if rng.random() < 0.3]
    cells, labels = rng.choice([1, 3, 256]), rng.choice([1, 2, _search.MOST_LABELS])
    labelled = [
        (row, rng.randrange(cells), rng.randrange(labels))
        for row in rng.sample(range(rows), rng.choice([0, rows // 2, rows]))
    ]
    numbers = [number_cell(rng, rows) for _ in range(rng.randint(0, 2))]
    search = _search.RegisterSearch(
        quantities, widths, hints, np.array(labelled, int).reshape(-1, 3), numbers, 0.01
    )
    assert all(search.output_bits(x, True) <= search.output_bits(x, False) for x in columns)
    checked = 0
    for register, own_bits, output_bits in search.search(1, rng.getrandbits(64)):
        assert 0 <= own_bits < math.inf and 0 <= output_bits < math.inf, register
        if register[2:4] == (0, 0):
            with np.errstate(all="ignore"):
                values = python_values(register, columns, widths)
            assert search.output_bits(values, False) == pytest.approx(output_bits), register
            checked += 1
    return checked


def test_against_python():
    assert sum(for_each_seed(check_registers)) >= TABLES / 2
