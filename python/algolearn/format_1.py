"""All that is known of format 1 of traces and models.

A file's arrays are migrated as it is read. Its features cannot be, since it lacks its program: they
are matched once it meets a compilation of that program.
"""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from algolearn.ir.origins import Spelling


def migrate(header: dict[str, Any], arrays: dict[str, Any]) -> None:
    """Make a file's content that of format 2."""
    if header["kind"] != "traces":
        return
    # The names of labels stood in the header.
    for field, names in header["names"].items():
        text = "".join(names).encode(errors="surrogatepass")
        arrays[f"{field}.names"] = np.frombuffer(text, np.uint8)
        arrays[f"{field}.lengths"] = np.array(list(map(len, names)), np.int64)
    # Where runs were unknown, each row had a run of its own.
    runs = arrays["run"]
    known = header["flow"] or "run" in header["names"] or len(np.unique(runs)) < len(runs)
    arrays["run_known"] = np.packbits(np.full(len(runs), bool(known)))


def bare_line(line: str) -> str:
    """A condition less its comment and its layout. With no digest of the source, these tell it."""
    return "".join(line.partition("#")[0].split())


def matched_features(
    own_names: Sequence[str], names: Sequence[str], spellings: Sequence[Spelling], own_is_old: bool
) -> dict[str, str | int | None]:
    """For each own feature, the other side's name for it, or a constant, or None.

    One side is of format 1, and the `spellings` are the other's.
    """
    if own_is_old:
        return _today(own_names, spellings)
    stored = {to: name for name, to in _today(names, spellings).items()}
    return {name: stored.get(name, _literal(name)) for name in own_names}


def _today(names: Sequence[str], spellings: Sequence[Spelling]) -> dict[str, str | int | None]:
    """What these features of format 1 are today.

    Such a name is an expression's text. It has its function in front if another function has the
    same text, and a number behind from the second value with that text on.
    """
    by_text: dict[str, list[Spelling]] = defaultdict(list)
    for spelling in spellings:
        by_text[spelling.text].append(spelling)
    qualified = {f"{x.function}.{x.text}": (x.function, x.text) for x in spellings}
    groups: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name in names:
        plain = re.sub(r"#\d+$", "", name)
        groups[qualified.get(plain, ("", plain))].append(name)

    matches: dict[str, str | int | None] = {}
    for (function, text), group in groups.items():
        found = [x for x in by_text[text] if x.function == function]
        if not function and not found:
            found = by_text[text]
        if len({x.value for x in found}) > len(group):
            found = [x for x in found if x.first]
        values = list(dict.fromkeys(x.value for x in found))
        if len(values) == len(group) and len({x.function for x in found}) == 1:
            matches |= zip(group, values, strict=True)
        else:
            matches |= dict.fromkeys(group, _literal(text))
    return matches


def _literal(text: str) -> int | None:
    return int(text) if re.fullmatch(r"-?\d+", text) else None
