from collections.abc import Sequence

from algolearn.programs.clrs_inputs import clrs, two_texts

DIAGONAL, UP, LEFT = 0, 1, 2


@clrs(two_texts)
def lcs_length(x: Sequence[object], y: Sequence[object]) -> tuple[list[list[int]], list[list[int]]]:
    """The longest common subsequence of x[:i] and y[:j] has length[i][j] letters.

    arrow[i][j] points to the cell that this length comes from.
    """
    length = [[0] * (len(y) + 1) for _ in range(len(x) + 1)]
    arrow = [[UP] * (len(y) + 1) for _ in range(len(x) + 1)]
    for i in range(1, len(x) + 1):
        for j in range(1, len(y) + 1):
            if x[i - 1] == y[j - 1]:
                length[i][j] = length[i - 1][j - 1] + 1
                arrow[i][j] = DIAGONAL
            elif length[i - 1][j] >= length[i][j - 1]:
                length[i][j] = length[i - 1][j]
                arrow[i][j] = UP
            else:
                length[i][j] = length[i][j - 1]
                arrow[i][j] = LEFT
    return length, arrow
