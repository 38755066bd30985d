"""Values as the typing pass knows them: scalars by type, and containers by where they are made.

All containers made at one place of the program are one allocation site, whose items are whatever
any alias stores into it. So a list that gains a float through one name holds floats under all.
"""

from dataclasses import dataclass, field

from algolearn.ir.types import CONTAINERS, UNKNOWN, Type

# A string of length one. Traces show it as its code point.
CHARACTER = "char"
STRINGS = frozenset({"str", CHARACTER})


@dataclass(eq=False)
class AllocationSite:
    """`items`, `keys` and `fields` are as in a Type."""

    name: str
    constant: bool = False
    written: bool = False  # Whether the program assigns into it, or calls a method that does.
    items: "AbstractValues" = field(default_factory=set)
    keys: "AbstractValues" = field(default_factory=set)
    fields: "list[AbstractValues]" = field(default_factory=list)

    @property
    def contents(self) -> "AbstractValues":
        return self.items.union(*self.fields)


@dataclass(eq=False)
class TypeVariable:
    """A part of an argument whose type is not given. It is an integer, unless its use says not."""

    used_as: str | None = None
    is_number: bool = False  # Whether it is computed with, or compared.


AbstractValues = set[str | AllocationSite | TypeVariable]


def sites(values: AbstractValues, *names: str) -> list[AllocationSite]:
    return [x for x in values if isinstance(x, AllocationSite) and (not names or x.name in names)]


def names_of(values: AbstractValues) -> frozenset[str]:
    return frozenset(
        x if isinstance(x, str) else x.name if isinstance(x, AllocationSite) else "int"
        for x in values
    )


def values_of(given: Type, constant: bool = False) -> AbstractValues:
    """Fresh sites and type variables for a type."""
    if not given.names:
        return set() if constant else {TypeVariable()}
    values: AbstractValues = set(given.names - CONTAINERS)
    for name in given.names & CONTAINERS:
        site = AllocationSite(name, constant)
        if name == "tuple":
            site.fields = [values_of(part, constant) for part in given.fields]
        if given.items or not site.fields:
            site.items = values_of(given.items or UNKNOWN, constant)
        if name == "dict":
            site.keys = values_of(given.keys or UNKNOWN, constant)
        values.add(site)
    return values


def refined(given: Type, values: AbstractValues, last: bool) -> Type:
    """The type that `values_of` made these from, with what has been learned of its unknowns."""
    if not given.names:
        uses = [x.used_as for x in values if isinstance(x, TypeVariable) and x.used_as]
        if uses and not last:
            return Type.of(uses[0])
        return Type.of("int") if last else UNKNOWN
    own = sites(values)
    if not own:
        return given

    def inside(part: Type | None, held: list[AbstractValues]) -> Type | None:
        return refined(part or UNKNOWN, set().union(*held), last) if held else part

    pairs = [pair for site in own for pair in zip(given.fields, site.fields, strict=False)]
    return Type(
        given.names,
        inside(given.items, [site.items for site in own if given.items or not site.fields]),
        inside(given.keys, [site.keys for site in own if site.name == "dict"]),
        tuple(refined(part, held, last) for part, held in pairs) or given.fields,
    )
