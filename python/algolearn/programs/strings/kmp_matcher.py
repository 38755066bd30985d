from collections.abc import Sequence

from algolearn.programs.clrs_inputs import clrs, text_and_pattern


@clrs(text_and_pattern)
def kmp_matcher(text: Sequence[object], pattern: Sequence[object]) -> int:
    """Where the pattern first occurs, or else the length of the text (Knuth, Morris and Pratt)."""
    if not pattern:
        return 0
    border = prefix_function(pattern)
    matched = 0
    for i in range(len(text)):
        while matched > 0 and pattern[matched] != text[i]:
            matched = border[matched - 1]
        if pattern[matched] == text[i]:
            matched += 1
        if matched == len(pattern):
            return i - matched + 1
    return len(text)


def prefix_function(pattern: Sequence[object]) -> list[int]:
    """For each q, the length of the longest proper prefix of pattern[: q + 1] that also ends it."""
    border = [0] * len(pattern)
    k = 0
    for q in range(1, len(pattern)):
        while k > 0 and pattern[k] != pattern[q]:
            k = border[k - 1]
        if pattern[k] == pattern[q]:
            k += 1
        border[q] = k
    return border
