"""The CLRS programs as built-in ones: their names, their domains, and what rules learn of them."""

import pickle
import subprocess
import sys

import numpy as np
import pytest

import algolearn as al
from algolearn.learning.sources import open_program

ALL, CLRS = al.programs.ALL, al.programs.CLRS


def test_every_program_has_one_name_for_commands():
    programs = [open_program(name) for name in al.programs.BUILT_IN]
    assert (len(ALL), len(CLRS)) == (13, 30)
    assert programs == [*ALL.values(), *CLRS.values()]
    assert programs == [getattr(al.programs, name) for name in al.programs.BUILT_IN]
    assert programs == pickle.loads(pickle.dumps(programs))
    assert al.programs.insertion_sort is ALL["insertion_sort"]
    assert al.programs.clrs_insertion_sort is CLRS["insertion_sort"]


def test_the_programs_load_on_first_use():
    script = (
        "import sys, algolearn as al\n"
        "assert 'bfs' in al.programs.CLRS and 'algolearn.programs.graphs' not in sys.modules\n"
        "assert al.programs.bfs.name == 'bfs'"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize("name", CLRS)
def test_rules_from_size_16_solve_size_64(name):
    program = CLRS[name]
    assert not program.choices
    for domain in program.domains.values():
        assert all(np.ndim(x) == 0 or len(x) <= 17 for xs in domain.draw(20, 0) for x in xs)
    model = al.fit(al.sample(program, rows=2048, seed=0), "rules")
    assert al.solve(program, model, program.test_domains["size 64"].draw(3, 0)).solved == 1
