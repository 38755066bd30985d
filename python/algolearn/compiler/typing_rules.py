"""The typing rule of each function of the library.

A rule takes the values that the operands may have, and gives those that the result may have. A
function that stores into a container also adds to what that container's allocation site holds.
Sets only ever grow, which is why `inference` comes to an end.
"""

from collections.abc import Sequence

from algolearn import _machine
from algolearn.compiler.abstract_values import (
    CHARACTER,
    STRINGS,
    AbstractValues,
    AllocationSite,
    TypeVariable,
    names_of,
    sites,
)
from algolearn.compiler.wide_integers import wide_function
from algolearn.ir.expressions import BINARY_OPERATORS, UNARY_OPERATORS, Constant, Operation, Term
from algolearn.ir.library import LIBRARY, MUTATES, WIDE_PREFIX
from algolearn.ir.types import CHANGED_IN_PLACE, CONTAINERS, NUMBERS, WIDE, fits

_SCALAR_RESULTS = {"i": "int", "b": "bool", "f": "float", "s": "str", "n": "none"}
_WHOLE = frozenset({"int", "bool"})

# Functions that give a new container with the items of their first operand, and its type.
_COLLECTING = {
    **{name: name for name in ("list", "tuple", "set")},
    "set_display": "set",
    "collections.deque": "deque",
    "sort": "list",
}
# Functions that store one operand into the first, and that operand's position.
_ADDING = {
    **dict.fromkeys([".append", ".appendleft", ".add"], 1),
    **dict.fromkeys(["heapq.heappush", "heapq.heapreplace", "heapq.heappushpop"], 1),
    **dict.fromkeys(["bisect.insort_left", "bisect.insort_right"], 1),
    ".insert": 2,
}
_CHOOSING = {"smallest", "largest", "smallest_by", "largest_by", ".popleft", "heapq.heappop"}
_CHOOSING |= {"heapq.heapreplace", "heapq.heappushpop"}
_SET_METHODS = {".union", ".intersection", ".difference", ".symmetric_difference"}

_NUMERIC = {*BINARY_OPERATORS.values(), *UNARY_OPERATORS.values(), "add_in_place", "operator.index"}
_NUMERIC |= {"absolute", "minimum", "maximum"}

# What a function shows its first operand to be. The rules of the others read its items.
_RECEIVERS = {
    **dict.fromkeys([".get", ".setdefault", "as_dict"], "dict"),
    **dict.fromkeys([".add", ".discard", ".issubset", ".issuperset", *_SET_METHODS], "set"),
    ".isdisjoint": "set",
    **dict.fromkeys([".popleft", ".appendleft", ".rotate"], "deque"),
    **dict.fromkeys([".lower", ".upper", ".strip", ".split", ".replace", ".find", "ord"], "str"),
    **dict.fromkeys([".isdigit", ".isalpha", ".isalnum", ".startswith", ".endswith"], "str"),
    **dict.fromkeys(["length", "any", "all", ".index", ".count", ".remove", ".reverse"], "list"),
    **dict.fromkeys(
        [".clear", "heapq.heapify", "bisect.bisect_left", "bisect.bisect_right"], "list"
    ),
    **dict.fromkeys(["delete_cell", "delete_slice", "load_slice", ".copy"], "list"),
}


class TypingRules:
    def __init__(self) -> None:
        self.grew = False
        self.unknowns_are_containers = False
        self._sites: dict[tuple[int, str], AllocationSite] = {}

    def flow(self, values: AbstractValues, into: AbstractValues) -> None:
        if not values <= into:
            into |= values
            self.grew = True

    def apply(
        self, function: str, term: Operation, operands: Sequence[AbstractValues]
    ) -> AbstractValues:
        """The result's possible values. What is stored flows into the sites."""
        plain = function.removeprefix(WIDE_PREFIX)
        may_be_wide = plain != function or any(WIDE in x for x in operands)
        if may_be_wide and (wide_function(plain) or plain in ("negate", "invert")):
            narrow = [{"int" if x == WIDE else x for x in values} for values in operands]
            return self.apply(plain, term, narrow) | (
                {"int"} if _is_narrowed(plain, term) else {WIDE}
            )
        if function in _RECEIVERS:
            self._use(operands[0], _RECEIVERS[function])
        if function in _NUMERIC:
            self.use_as_numbers(*operands)
        if LIBRARY[function].effect == MUTATES:
            self._store(function, operands)
        if scalar := _SCALAR_RESULTS.get(LIBRARY[function].result):
            if function in ("is_member", ".join"):
                self._use(operands[1], "list")
            return {scalar}
        if LIBRARY[function].result == "x":
            return set()
        found = self._number(function, term, operands)
        if found is None:
            found = self._item(function, term, operands)
        return self._container(function, term, operands) if found is None else found

    def use_as_numbers(self, *operands: AbstractValues) -> None:
        for value in set().union(*operands):
            if isinstance(value, TypeVariable):
                value.is_number = True

    def _use(self, values: AbstractValues, name: str) -> None:
        for value in values:
            if isinstance(value, TypeVariable) and value.used_as in (None, "list"):
                value.used_as, self.unknowns_are_containers = name, True

    def _iterated(self, values: AbstractValues) -> AbstractValues:
        """What a loop over these gives."""
        self._use(values, "list")
        found: AbstractValues = {CHARACTER} if values & STRINGS else set()
        return found.union(*(x.keys if x.name == "dict" else x.contents for x in sites(values)))

    def _indexed(self, values: AbstractValues, index: Term | None = None) -> AbstractValues:
        self._use(values, "list")
        position = index.value if isinstance(index, Constant) else None
        found: AbstractValues = {CHARACTER} if values & STRINGS else set()
        for site in sites(values):
            known = isinstance(position, int) and position >= 0
            found |= site.items.union(*site.fields[position:][:1]) if known else site.contents
        return found

    def _made(
        self, term: Operation, name: str, items: AbstractValues, keys: AbstractValues | None = None
    ) -> AbstractValues:
        site = self._site(term, name)
        self.flow(items, site.items)
        self.flow(keys or set(), site.keys)
        return {site}

    def _site(self, term: Operation, name: str, role: str = "") -> AllocationSite:
        return self._sites.setdefault((id(term), name + role), AllocationSite(name))

    def _like(
        self, term: Operation, models: AbstractValues, items: AbstractValues
    ) -> AbstractValues:
        """A new container of each type that the models have. It may be a string too."""
        made: AbstractValues = {"str"} if models & STRINGS else set()
        names = names_of(models) & CONTAINERS - {"dict"}
        return made.union(*(self._made(term, name, items) for name in names))

    def _pairs(self, source: AbstractValues) -> tuple[AbstractValues, AbstractValues]:
        """The keys and values that a dict takes from another, or from pairs."""
        tables = sites(source, "dict")
        pairs = self._iterated(source - set(tables))
        keys, values = (self._indexed(pairs, Constant(position)) for position in (0, 1))
        return keys.union(*(x.keys for x in tables)), values.union(*(x.items for x in tables))

    def _store(self, function: str, x: Sequence[AbstractValues]) -> None:
        target = x[1] if function in ("store_cell", "store_slice") else x[0]
        keys: AbstractValues = set()
        items: AbstractValues = set()
        match function:
            case "add_in_place" | "in_place":
                # These leave a number or a tuple as it is.
                target = set(sites(target, *CHANGED_IN_PLACE))
                items = self._iterated(x[1]) if target else set()
            case "store_cell":
                keys, items = x[2], x[0]
            case "store_slice":
                items = self._iterated(x[0])
            case ".extend":
                items = self._iterated(x[1])
            case ".setdefault":
                keys, items = x[1], x[2] if len(x) > 2 else {"none"}
            case "load_or_add":
                target, keys = set(sites(target, "dict")), x[1]
            case ".update":
                for site in sites(target, "set"):
                    self.flow(self._iterated(x[1]), site.items)
                target = set(sites(target, "dict"))
                keys, items = self._pairs(x[1]) if target else (keys, items)
            case _ if function in _ADDING:
                items = x[_ADDING[function]]
        self._use(target, "list")
        for site in sites(target):
            site.written = True
            self.flow(items, site.items)
            if site.name == "dict":
                self.flow(keys, site.keys)

    def _number(
        self, function: str, term: Operation, x: Sequence[AbstractValues]
    ) -> AbstractValues | None:
        """The rules of arithmetic. Some of its operators take containers too."""
        match function:
            case "add" | "subtract" | "multiply" | "divide" | "modulo":
                return _arithmetic(x[0], x[1]) | self._combined(term, x[0], x[1])
            case "add_in_place":
                others = x[0] - set(sites(x[0], *CHANGED_IN_PLACE))
                changed = _arithmetic(others, x[1]) | self._combined(term, others, x[1])
                return changed | (x[0] - others)
            case "in_place":
                return x[1] | set(sites(x[0], *CHANGED_IN_PLACE))
            case "bit_and" | "bit_or" | "bit_xor":
                first, second = (names_of(values) & _WHOLE for values in x)
                whole: AbstractValues = {a if a == b else "int" for a in first for b in second}
                return whole | self._combined(term, x[0], x[1])
            case "power" | "pow":
                exponent = term.operands[1]
                natural = (
                    isinstance(exponent, Constant)
                    and isinstance(exponent.value, int)
                    and exponent.value >= 0
                )
                modular = len(x) > 2 and "none" not in x[2]
                return _arithmetic(x[0], x[1]) | (set() if natural or modular else {"float"})
            case "negate" | "positive" | "absolute":
                return _arithmetic(x[0], x[0])
            case "round":
                whole = {"int"} if len(x) == 1 or "none" in x[1] else set()
                return whole if len(x) == 1 else whole | _arithmetic(x[0], x[0])
            case "minimum" | "maximum":
                return x[0] | x[1]
            case "total" | "math.prod":
                start: AbstractValues = x[1] if function == "total" else {"int"}
                items = self._iterated(x[0])
                return (
                    start | _arithmetic(start | items, items) | self._combined(term, start, items)
                )
            case "chr":
                return {CHARACTER}
            case ".lower" | ".upper":
                return x[0] & STRINGS
        return None

    def _combined(
        self, term: Operation, left: AbstractValues, right: AbstractValues
    ) -> AbstractValues:
        """What an operator makes of containers and strings."""
        both: AbstractValues = {
            value for value in left | right if not isinstance(value, TypeVariable)
        }
        if term.function == "add" and names_of(both) & {"list", "tuple"}:
            self._use(left | right, "list")
        return self._like(term, both, self._iterated(both - STRINGS))

    def _item(
        self, function: str, term: Operation, x: Sequence[AbstractValues]
    ) -> AbstractValues | None:
        """The rules of what gives an item of a container, or the container itself."""
        match function:
            case "load_cell" | "load_or_add":
                return self._indexed(x[0], term.operands[1])
            case ".get" | ".setdefault":
                return self._indexed(x[0]) | (x[2] if len(x) > 2 else {"none"})
            case ".pop":
                return self._indexed(x[0]).union(*x[2:])
            case "as_dict" | "copy.deepcopy":
                # A deep copy counts as the original, which saves sites for all that it holds.
                return x[0]
            case "iterable" | "reversible" | "unpack":
                self._use(x[0], "list")
                tables: AbstractValues = set(sites(x[0], "dict", "set"))
                listed = self._made(term, "list", self._iterated(tables)) if tables else set()
                return listed | x[0] - tables
        return self._iterated(x[0]) if function in _CHOOSING else None

    def _container(
        self, function: str, term: Operation, x: Sequence[AbstractValues]
    ) -> AbstractValues:
        """The rules of what makes a container."""
        first = x[0] if x else set()
        match function:
            case "make_list":
                return self._made(term, "list", set().union(*x))
            case "make_tuple":
                site = self._site(term, "tuple")
                site.fields = site.fields or [set() for _ in x]
                for values, held in zip(x, site.fields, strict=True):
                    self.flow(values, held)
                return {site}
            case "allocate":
                return self._made(term, "list", first)
            case "list_range":
                return self._made(term, "list", {"int"})
            case ".split":
                return self._made(term, "list", {"str"})
            case "divmod":
                return self._made(term, "tuple", _arithmetic(x[0], x[1]))
            case "counted":
                pair = self._site(term, "tuple")
                pair.fields = pair.fields or [set(), set()]
                self.flow(self._iterated(first), pair.fields[0])
                self.flow(self._indexed(first), pair.fields[1])
                return self._made(term, "list", {pair})
            case "combinations" | "combinations_with_replacement" | "permutations":
                return self._made(term, "list", self._made(term, "tuple", self._iterated(first)))
            case "product":
                items = self._iterated(self._iterated(first))
                return self._made(term, "list", self._made(term, "tuple", items))
            case "column":
                return self._made(term, "tuple", self._iterated(self._iterated(first)))
            case "load_slice":
                return self._like(term, first, self._iterated(first - STRINGS))
            case ".copy" | "copy.copy":
                return self._copied(term, first)
            case "dict":
                keys, values = self._pairs(first)
                return self._made(term, "dict", values, keys)
            case "collections.Counter":
                counts = self._indexed(set(sites(first, "dict"))) | {"int"}
                return self._made(term, "dict", counts, self._iterated(first))
            case "default_dict":
                (factory,) = term.operands
                assert isinstance(factory, Constant)
                name = _machine.FACTORIES[factory.value]
                return self._made(
                    term, "dict", {self._site(term, name, "*") if name in CONTAINERS else name}
                )
            case _ if function in _SET_METHODS:
                return self._made(term, "set", self._iterated(first | x[1]))
        return self._made(term, _COLLECTING[function], self._iterated(first))

    def _copied(self, term: Operation, values: AbstractValues) -> AbstractValues:
        mutable = sites(values, *CHANGED_IN_PLACE, "dict")
        copies = (self._made(term, site.name, site.items, site.keys) for site in mutable)
        return (values - set(mutable)).union(*copies)


def _is_narrowed(function: str, term: Operation) -> bool:
    """Whether a mask or a modulus brings any integer back within a word."""
    match function, term.operands:
        case "bit_and" | "modulo", (_, Constant(int(limit))):
            return limit >= 0 and fits(limit)
    return False


def _arithmetic(left: AbstractValues, right: AbstractValues) -> AbstractValues:
    first, second = names_of(left) & NUMBERS, names_of(right) & NUMBERS
    return {"float" if "float" in (a, b) else "int" for a in first for b in second}
