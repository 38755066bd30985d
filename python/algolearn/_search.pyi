import numpy as np
from numpy.typing import NDArray

def count_shared(sets: NDArray[np.uint64], rows: NDArray[np.uint64], /) -> NDArray[np.int64]: ...
