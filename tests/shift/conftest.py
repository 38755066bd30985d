import numpy as np
import pytest

import algolearn as al


@pytest.fixture
def rng():
    return np.random.default_rng(2025)


@pytest.fixture(scope="session")
def small_traces():
    """Three domains of Table 5.1: N(0,1), N(0,2) and N(4,1)."""
    domains = [al.PRESETS["small"].train[i] for i in (0, 1, 4)]
    return al.sample(al.programs.insertion_sort, domains, 8192, seed=0)
