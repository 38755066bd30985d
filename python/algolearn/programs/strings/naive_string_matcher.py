from collections.abc import Sequence

from algolearn.programs.clrs_inputs import clrs, text_and_pattern


@clrs(text_and_pattern)
def naive_string_matcher(text: Sequence[object], pattern: Sequence[object]) -> int:
    """Where the pattern first occurs, or else the length of the text. Every shift is tried."""
    for shift in range(len(text) - len(pattern) + 1):
        matched = 0
        while matched < len(pattern) and text[shift + matched] == pattern[matched]:
            matched += 1
        if matched == len(pattern):
            return shift
    return len(text)
