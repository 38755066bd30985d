"""The value in a cell: a number, a word, or a container as JSON, Python or NumPy print it."""

import ast
import json
import math
import re
from typing import Any
from warnings import catch_warnings

from algolearn.errors import InputError
from algolearn.files.cells import HEXADECIMAL, NotANumber, parse_number
from algolearn.files.object_columns import Objects
from algolearn.files.snapshots import UNSET
from algolearn.files.values import ValueDecoder, as_json, too_deep

# Stands for a cell that is just text.
TEXT = object()
WORDS = {"true": True, "false": False, "nan": math.nan, "-nan": math.nan, "math.nan": math.nan}
WORDS |= {
    f"{sign}{word}": float(f"{sign}inf") for sign in ("", *"+-") for word in ("inf", "infinity")
}
INTEGER = re.compile(r"[-+]?[0-9]+")
NUMERAL = re.compile(r"[-+\N{MINUS SIGN}]?[.,]?\d[\d\s'.,]*(e[-+]?\d+)?", re.IGNORECASE)
_NONE = ("null", "None")
_WORD = re.compile(r"[A-Za-z_]\w*( \w+)*")
_TAGGED = ("set", "frozenset", "deque")
# Calls that print around the value that they stand for. So do NumPy's types, as in np.int64(3).
_WRAPPERS = ("array", "tensor", "list")
_DICTS = ("Counter", "OrderedDict", "defaultdict")
NUMPY_TYPE = r"(?:u?int|float|datetime|timedelta)[0-9]+|u?longlong|longdouble|str_"
# A defaultdict prints its factory, which is no Python.
_FACTORY = re.compile(r"defaultdict\((<class '[\w.]+'>|<function [\w.<>]+ at \w+>|None), ")
_STARTS = ("[", "(", "{", *(f"{name}(" for name in (*_TAGGED, *_WRAPPERS, *_DICTS)))
# A string, a word or a closing bracket, and any space between it and a further item.
_ITEM_END = re.compile(
    r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.]+|[])}])(\s+(?=[-+]?[\w.'"[({]))?"""
)


def is_container(text: str) -> bool:
    """Whether the text looks like one. A number in parentheses does not."""
    closed = text.startswith(_STARTS) and text.endswith(("]", ")", "}"))
    return closed and not NUMERAL.fullmatch(text.strip("()").replace(",", "x"))


def cell_value(text: str, separator: str, decoder: ValueDecoder) -> Any:
    if text.startswith((*_STARTS, '"')):
        value = _literal(text)
        return value if value is TEXT else decoder(value)
    if not text:
        return UNSET
    if text in _NONE:
        return None
    if text.casefold() in WORDS:
        return WORDS[text.casefold()]
    if HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if not NUMERAL.fullmatch(text):
        return TEXT
    try:
        if INTEGER.fullmatch(text):
            return int(text)
        number = parse_number(text, separator)
    except NotANumber:
        return TEXT
    except ValueError as error:
        raise InputError(str(error)) from None
    return float(number) if "e" in text.lower() else number


def _literal(text: str) -> Any:
    try:
        return json.loads(text)
    except RecursionError:
        raise too_deep() from None
    except ValueError:
        pass
    text = _FACTORY.sub("defaultdict(", text)
    if text.startswith("["):
        # NumPy prints an array without commas.
        text = _ITEM_END.sub(lambda item: f"{item[1]}," if item[2] else item[1], text)
    try:
        with catch_warnings(action="ignore"):
            tree = ast.parse(text, mode="eval").body
        # To Python, (5) is 5. To a spreadsheet it is -5.
        if not isinstance(tree, ast.List | ast.Tuple | ast.Set | ast.Dict | ast.Call):
            return TEXT
        return _printed(tree)
    except InputError:
        raise
    except (SyntaxError, ValueError, TypeError, MemoryError, RecursionError):
        return TEXT


def _printed(node: Any) -> Any:
    """The tagged value of what `repr` wrote. Nothing is run."""
    match node:
        case ast.List(items):
            values = list(map(_printed, items))
            if ... in values:
                raise InputError(
                    "'...' stands for items that were not printed; write the whole list, as "
                    "`tolist()` gives it"
                )
            return values
        case ast.Tuple(items) | ast.Set(items):
            return {f"${type(node).__name__.lower()}": list(map(_printed, items))}
        case ast.Dict(keys, items):
            return {"$dict": [list(map(_printed, pair)) for pair in zip(keys, items, strict=True)]}
        case ast.Call(ast.Name(name), []) if name in _TAGGED:
            return {f"${name}": []}
        case ast.Call(ast.Name(name), [ast.List(items) | ast.Set(items)]) if name in _TAGGED:
            return {f"${name}": list(map(_printed, items))}
        case ast.Call(ast.Name(name), [ast.List() as items]) if name in _WRAPPERS:
            return _printed(items)
        case ast.Call(ast.Name(name), []) if name in _DICTS:
            return {"$dict": []}
        case ast.Call(ast.Name(name), [ast.Dict() as items]) if name in _DICTS:
            return _printed(items)
        case ast.Call(ast.Name("OrderedDict"), [ast.List(pairs)]):
            return {"$dict": [list(map(_printed, getattr(pair, "elts", ()))) for pair in pairs]}
        case ast.Call(ast.Attribute(ast.Name("np"), name), [value]) if re.fullmatch(
            f"{NUMPY_TYPE}|array", name
        ):
            return _printed(value)
        case ast.Attribute(ast.Name("np"), "True_" | "False_" as name):
            return name == "True_"
        case ast.Name() | ast.UnaryOp(ast.USub(), ast.Name()) if ast.unparse(node) in WORDS:
            return WORDS[ast.unparse(node)]
    return ast.literal_eval(node)


def csv_cells(values: Objects) -> list[object]:
    """The distinct values of a column as cells that read back the same."""
    own = [value for value in values if value is not UNSET]
    words = all(type(x) is str and _WORD.fullmatch(x) and _is_text(x) for x in own)
    return [None if x is UNSET else x if words else _written(x) for x in values]


def _is_text(word: str) -> bool:
    return word not in (*_NONE, "NaT") and word.casefold() not in WORDS


def _written(value: Any) -> object:
    if type(value) is float and math.isfinite(value):
        return _Real(value) if value.is_integer() else value
    # This refuses an integer that is too long, also where the number itself is written.
    text = as_json(value)
    return value if type(value) in (int, float) and value == value else text


class _Real(float):
    """A whole number that is written with an exponent, so that it stays a real."""

    def __repr__(self) -> str:
        text = super().__repr__()
        return text if "e" in text else f"{text}e0"
