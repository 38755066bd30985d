"""A C prototype: what a function takes and returns, which its machine code does not say.

`a[n]` ties an array to its length, `char *` is text, and any other pointer is a list of one. Within
this package every pointer's value is a flat list of numbers, and a text's ends with its 0.
"""

import builtins
import keyword
import math
import operator
import struct
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any

from pycparser import c_ast, c_parser

from algolearn.errors import InputError
from algolearn.limits import MAX_EMULATED_ARRAY_BYTES

Arguments = tuple[Any, ...]
_MOST_PARAMETERS = 16
_LONGEST = 2_000
_TYPEDEFS = {
    **{f"int{8 * k}_t": f"signed {x}" for k, x in ((1, "char"), (2, "short"), (4, "int"))},
    **{f"uint{8 * k}_t": f"unsigned {x}" for k, x in ((1, "char"), (2, "short"), (4, "int"))},
    **dict.fromkeys(("int64_t", "intmax_t"), "long long"),
    **dict.fromkeys(("uint64_t", "uintmax_t"), "unsigned long long"),
    **dict.fromkeys(("ssize_t", "ptrdiff_t", "intptr_t"), "long"),
    **dict.fromkeys(("size_t", "uintptr_t"), "unsigned long"),
    "wchar_t": "int",
    "wint_t": "unsigned",
    "bool": "_Bool",
}
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.floordiv}


@dataclass(frozen=True)
class NumberType:
    size: int
    signed: bool = True
    real: bool = False
    is_bool: bool = False
    is_char: bool = False

    @property
    def bounds(self) -> tuple[int, int]:
        """Of an integer type, both included."""
        bits = 1 if self.is_bool else 8 * self.size
        return (-(1 << bits - 1), (1 << bits - 1) - 1) if self.signed else (0, (1 << bits) - 1)

    @property
    def _code(self) -> str:
        if self.real:
            return "f" if self.size == 4 else "d"
        code = {1: "b", 2: "h", 4: "i", 8: "q"}[self.size]
        return code if self.signed else code.upper()

    def packed(self, values: Sequence[Any]) -> bytes:
        return struct.pack(f"<{len(values)}{self._code}", *values)

    def unpacked(self, data: bytes | bytearray) -> list[Any]:
        return list(struct.unpack_from(f"<{len(data) // self.size}{self._code}", data))

    def from_bits(self, bits: int) -> Any:
        """The number in the low bytes of a register."""
        value = self.unpacked((bits & (1 << 8 * self.size) - 1).to_bytes(self.size, "little"))[0]
        return bool(value) if self.is_bool else value

    def nearest(self, value: Any) -> Any:
        """The value of this type that is closest."""
        if self.real:
            return self.unpacked(self.packed([min(max(value, -3e38), 3e38)]))[0]
        low, high = self.bounds
        value = int(min(max(value, low), high))
        return bool(value) if self.is_bool else value

    def holds(self, value: Any) -> bool:
        if self.real:
            largest = 3.4e38 if self.size == 4 else sys.float_info.max
            return bool(isinstance(value, Real)) and not largest < abs(value) < math.inf
        return isinstance(value, Integral) and self.bounds[0] <= int(value) <= self.bounds[1]


# A text's items. Only ASCII is taken, on which signed and unsigned characters agree.
CHARACTER = NumberType(1, signed=False, is_char=True)
ASCII = 127


@dataclass(frozen=True)
class Parameter:
    """A number, a text, or an array with a C expression for each of its `dimensions`."""

    name: str
    type: NumberType
    is_pointer: bool = False
    is_text: bool = False
    dimensions: tuple[Any, ...] = ()
    # Whether it was declared with no length, and is taken to point to one number.
    is_single: bool = False


@dataclass(frozen=True)
class Signature:
    parameters: tuple[Parameter, ...]
    # None for `void`.
    result: Parameter | None

    @classmethod
    def parse(cls, text: str, word: int, signed_char: bool) -> "Signature":
        """`word` is the bytes in a `long`."""
        if not isinstance(text, str) or len(text) > _LONGEST:
            raise InputError(f"a signature is a C prototype of up to {_LONGEST:,} characters")
        prelude = "".join(f"typedef {x} {name};" for name, x in _TYPEDEFS.items())
        try:
            declared = c_parser.CParser().parse(f"{prelude}\n{text.strip().rstrip(';')};").ext
        except (c_parser.ParseError, RecursionError, AssertionError, AttributeError, ValueError):
            raise InputError(
                f"the signature {text!r} is no C prototype such as 'int f(int a[n], int n)'; "
                f"its types may be C's own, and {', '.join(_TYPEDEFS)}"
            ) from None
        own = declared[len(_TYPEDEFS) :]
        if len(own) != 1 or not isinstance(getattr(own[0], "type", None), c_ast.FuncDecl):
            raise InputError(f"the signature {text!r} must declare one function")
        return _Reader(word, signed_char).signature(own[0].type)

    @property
    def names(self) -> list[str]:
        return [x.name for x in self.parameters]

    @property
    def declared(self) -> list[Parameter]:
        """The result, if there is one, and then the parameters."""
        return [x for x in (self.result, *self.parameters) if x]

    @property
    def sizes(self) -> set[str]:
        """The parameters on which the length of an array depends."""
        named = {y for x in self.parameters for size in x.dimensions for y in _names(size)}
        return {x.name for x in self.parameters if x.name in named and not x.is_pointer}

    def shape(self, parameter: Parameter, arguments: Sequence[Any]) -> list[int]:
        values = dict(zip(self.names, arguments, strict=True))
        return [max(_evaluated(x, values), 0) for x in parameter.dimensions]

    def length(self, parameter: Parameter, arguments: Sequence[Any]) -> int:
        length = math.prod(self.shape(parameter, arguments))
        if length * parameter.type.size > MAX_EMULATED_ARRAY_BYTES:
            raise InputError(
                f"{parameter.name} would take more than the limit of "
                f"{MAX_EMULATED_ARRAY_BYTES:,} bytes"
            )
        return length

    def encoded(self, given: Sequence[Any]) -> Arguments:
        """A user's arguments as this package holds them."""
        if len(given) != len(self.parameters):
            raise InputError(f"the function takes ({', '.join(self.names)}), not {given!r}")
        values = [_flat(x, value) for x, value in zip(self.parameters, given, strict=True)]
        for parameter, value in zip(self.parameters, values, strict=True):
            if parameter.dimensions and len(value) != (length := self.length(parameter, values)):
                raise InputError(
                    f"{parameter.name} has {len(value)} item(s), and the signature says {length}"
                )
        return tuple(values)

    def conformed(self, arguments: Sequence[Any]) -> Arguments:
        """The nearest arguments that the signature allows. Arrays are cut short or repeated."""
        values: list[Any] = []
        sizes = self.sizes
        for parameter, value in zip(self.parameters, arguments, strict=True):
            if parameter.is_text:
                values.append([*(min(max(int(x), 1), ASCII) for x in value if x), 0])
            elif parameter.is_pointer:
                values.append(list(map(parameter.type.nearest, value)))
            else:
                number = parameter.type.nearest(value)
                values.append(max(number, 0) if parameter.name in sizes else number)
        for k, parameter in enumerate(self.parameters):
            if parameter.dimensions:
                length = self.length(parameter, values)
                items = values[k] or [parameter.type.nearest(0)]
                values[k] = (items * (length // len(items) + 1))[:length]
        return tuple(values)


def _flat(parameter: Parameter, value: Any) -> Any:
    name, kind = parameter.name, parameter.type
    if parameter.is_text:
        letters = isinstance(value, list) and all(type(x) is str and len(x) == 1 for x in value)
        text = "".join(value) if letters else value
        if not isinstance(text, str) or not text.isascii() or "\0" in text:
            raise InputError(f"{name} must be an ASCII text, not {value!r}")
        if len(text) >= MAX_EMULATED_ARRAY_BYTES:
            raise InputError(f"{name} is past the limit of {MAX_EMULATED_ARRAY_BYTES:,} bytes")
        return [*text.encode(), 0]
    items = [value]
    for _ in parameter.dimensions:
        if not all(isinstance(x, Iterable) and not isinstance(x, str) for x in items):
            raise InputError(f"{name} must be a list of numbers, not {value!r}")
        items = [y for x in items for y in x]
    for item in items:
        if not kind.holds(item):
            raise InputError(f"the type of {name} cannot hold {item!r}")
    items = [bool(x) for x in items] if kind.is_bool else kind.unpacked(kind.packed(items))
    return items if parameter.is_pointer else items[0]


def _names(size: Any) -> list[str]:
    return [size.name] if isinstance(size, c_ast.ID) else [y for x in size for y in _names(x)]


def _evaluated(size: Any, values: Mapping[str, Any]) -> int:
    if isinstance(size, c_ast.ID):
        return int(values[size.name])
    if isinstance(size, c_ast.FuncCall):
        return len(values[size.args.exprs[0].name]) - 1
    if isinstance(size, c_ast.BinaryOp):
        left, right = _evaluated(size.left, values), _evaluated(size.right, values)
        return int(_OPERATORS[size.op](left, right)) if right or size.op != "/" else 0
    return int(size.value, 0)


@dataclass(frozen=True)
class _Reader:
    word: int
    signed_char: bool

    def signature(self, function: Any) -> Signature:
        nodes = function.args.params if function.args else []
        if not all(isinstance(x, c_ast.Decl | c_ast.Typename) for x in nodes):
            raise InputError("each parameter in the signature needs a type, and `...` is not taken")
        if not nodes or (len(nodes) == 1 and _words(nodes[0].type) == ["void"]):
            raise InputError("the function takes no arguments, so its runs show nothing")
        if len(nodes) > _MOST_PARAMETERS:
            raise InputError(f"a signature may have up to {_MOST_PARAMETERS} parameters")
        parameters = [self._parameter(x.name or f"x{k}", x.type) for k, x in enumerate(nodes, 1)]
        named = {x.name: x for x in parameters}
        for parameter in parameters:
            for size in parameter.dimensions:
                _check_size(size, parameter.name, named)
        parameters = [replace(x, name=_python_name(x.name)) for x in parameters]
        if len({x.name for x in parameters}) < len(parameters):
            raise InputError("two parameters in the signature have one name")
        is_void = _words(function.type) == ["void"]
        result = None if is_void else self._parameter("the result", function.type)
        return Signature(tuple(parameters), result)

    def _parameter(self, name: str, node: Any) -> Parameter:
        dimensions = []
        while isinstance(node, c_ast.ArrayDecl):
            if node.dim is None:
                raise InputError(f"the signature must give the length of {name}, as in {name}[n]")
            dimensions.append(node.dim)
            node = node.type
        is_pointer = not dimensions and isinstance(node, c_ast.PtrDecl)
        words = _words(node.type if is_pointer else node)
        if words is None or len(dimensions) > 2:
            raise InputError(
                f"{name} is not a number, a text, or an array of numbers in one or two dimensions; "
                "structures, and pointers to pointers or functions, are not supported"
            )
        if is_pointer and words == ["char"]:
            return Parameter(name, CHARACTER, is_pointer=True, is_text=True)
        dimensions = [c_ast.Constant("int", "1")] if is_pointer else dimensions
        return Parameter(
            name, self._number(name, words), bool(dimensions), False, tuple(dimensions), is_pointer
        )

    def _number(self, name: str, words: list[str]) -> NumberType:
        words = " ".join(_TYPEDEFS.get(x, x) for x in words).split()
        sign = [x for x in words if x in ("signed", "unsigned")]
        base = " ".join(x for x in words if x not in (*sign, "int"))
        sizes = {"char": 1, "short": 2, "": 4, "long": self.word, "long long": 8}
        if words in (["float"], ["double"]):
            return NumberType(4 if base == "float" else 8, real=True)
        if words == ["_Bool"]:
            return NumberType(1, signed=False, is_bool=True)
        if base not in sizes or len(sign) > 1:
            hint = f"; for bytes, write unsigned char {name}[n]" if base == "void" else ""
            raise InputError(f"the type of {name}, {' '.join(words)}, is not supported{hint}")
        if words == ["char"]:
            return NumberType(1, self.signed_char, is_char=True)
        return NumberType(sizes[base], sign != ["unsigned"])


def _words(node: Any) -> list[str] | None:
    if isinstance(node, c_ast.TypeDecl) and isinstance(node.type, c_ast.IdentifierType):
        return list(node.type.names)
    return None


def _python_name(name: str) -> str:
    name = name.replace("$", "_")
    return f"{name}_" if keyword.iskeyword(name) or hasattr(builtins, name) else name


def _check_size(size: Any, array: str, named: Mapping[str, Parameter]) -> None:
    """It also gives the parameters in the expression their names in Python."""
    match size:
        case c_ast.BinaryOp(op=symbol) if symbol in _OPERATORS:
            _check_size(size.left, array, named)
            _check_size(size.right, array, named)
        case c_ast.Constant(type="int", value=digits) if digits.isdigit() and (
            digits == "0" or digits[0] != "0"
        ):
            pass
        case c_ast.ID(name=name) if name in named and not (
            named[name].is_pointer or named[name].type.real
        ):
            size.name = _python_name(name)
        case c_ast.FuncCall(
            name=c_ast.ID(name="strlen"), args=c_ast.ExprList(exprs=[c_ast.ID(name=name) as text])
        ) if name in named and named[name].is_text:
            text.name = _python_name(name)
        case _:
            raise InputError(
                f"the length of {array} may use integer parameters, decimal numbers, "
                "strlen of a text, and + - * /"
            )
