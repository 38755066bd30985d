"""Gives each web and each array a type: a width and a sign, a real, or a pointer.

Copies share a type, so what the signature or an instruction on reals says of one holds for all. The
rest is told from the values.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.cluster.hierarchy import DisjointSet

from algolearn.binaries import addresses
from algolearn.binaries.arrays import Array
from algolearn.binaries.flow import Flow, Node, Place, Web
from algolearn.binaries.history import FRAME_SHIFT, Bits, low_bytes
from algolearn.binaries.signature import NumberType, Parameter

# A counter without a sign may run this far below zero, and reads better with one.
_NEAR_ZERO = 256


def numbers(bits: Bits, kind: NumberType) -> NDArray[Any]:
    """As float64, or else as int64, in which the largest without a sign come out negative."""
    letter = "f" if kind.real else "i" if kind.signed else "u"
    values = low_bytes(bits, kind.size).astype(f"u{kind.size}").view(f"{letter}{kind.size}")
    with np.errstate(invalid="ignore"):
        return values.astype(np.float64 if kind.real else np.int64)


def places_of(flow: Flow) -> Iterator[tuple[Parameter, list[Place]]]:
    """Where the function gets each of its arguments."""
    processor, parameters = flow.history.image.processor, flow.history.signature.parameters
    types = [NumberType(processor.word) if x.is_pointer else x.type for x in parameters]
    for parameter, kind, names in zip(parameters, types, processor.passing(types), strict=True):
        if isinstance(first := names[0], int):
            yield parameter, list(range(first, first + kind.size, processor.word))
        else:
            yield parameter, [processor.registers[str(x)].place for x in names]


class Types:
    """A web is in `numbers`, or among the `pointers`, or holds several items and is not shown."""

    def __init__(self, flow: Flow) -> None:
        self._flow, self._word = flow, flow.history.image.processor.word
        self._copies = DisjointSet()
        self._evidence: list[tuple[Hashable, NumberType]] = []
        webs = [web for routine in flow.routines.values() for web in routine.webs]
        for item in (*webs, *flow.arrays.made, *flow.arrays.arguments.values()):
            self._copies.add(item)
        self._read_signature()
        for node in flow.nodes:
            self._read(node)
        self._known: dict[Hashable, list[NumberType]] = defaultdict(list)
        for item, kind in self._evidence:
            if item in self._copies:
                self._known[self._copies[item]].append(kind)
        for array in flow.arrays.made:
            array.type = self._type_of_items(array)
        self.pointers = set(filter(self._is_pointer, webs))
        kinds = {x: self._type_of(x) for x in webs if x not in self.pointers}
        self.numbers = {web: kind for web, kind in kinds.items() if kind}
        self.offsets = self._offsets()

    @property
    def is_linked(self) -> bool:
        """Whether some array holds pointers, other than a constant table."""
        cells = (x.origin.cell for web in self.pointers for x in web.definitions)
        return any(not x.is_constant for cell in cells if cell for x in cell.arrays)

    def _read_signature(self) -> None:
        flow, result = self._flow, self._flow.history.signature.result
        self._evidence += [(x, x.type) for x in flow.arrays.arguments.values()]
        for parameter, places in places_of(flow):
            if not parameter.is_pointer and len(places) == 1:
                self._evidence.append((flow.main.entry.webs_after.get(places[0]), parameter.type))
        if result and not result.is_pointer:
            ends = (x for x in flow.main.nodes if not x.successors)
            self._evidence += [(web, result.type) for x in ends for web in x.webs_after.values()]

    def _join(self, first: Hashable, second: Hashable) -> None:
        if first in self._copies and second in self._copies:
            self._copies.merge(first, second)

    def _read(self, node: Node) -> None:
        instruction = node.instruction
        for definition in node.live_definitions:
            origin = definition.origin
            if origin.copy_of is not None:
                self._join(definition.web, node.webs_before[origin.copy_of])
            for array in origin.cell.arrays if origin.cell else ():
                self._join(definition.web, array)
            if instruction.makes_real:
                self._evidence.append(
                    (definition.web, NumberType(instruction.makes_real, real=True))
                )
        for place, web in node.webs_before.items():
            if place not in node.reads or place in instruction.addressing:
                continue
            if instruction.takes_reals:
                self._evidence.append((web, NumberType(instruction.takes_reals, real=True)))
            for use in (x for x in node.stores if not x.is_bulk):
                if (low_bytes(web.timeline.before(node.times)[0], use.size) == use.values).all():
                    for array in use.arrays:
                        self._join(web, array)
        if callee := node.callee:
            for place, passed in zip(callee.entry.live_after, node.needed, strict=True):
                self._join(callee.entry.webs_after[place], node.webs_before[passed])
            for end in (x for x in callee.nodes if not x.successors):
                for result in node.successors:
                    for definition in result.live_definitions:
                        self._join(end.webs_after.get(definition.place), definition.web)

    def _is_pointer(self, web: Web) -> bool:
        times, values = web.timeline.times[1:], low_bytes(web.timeline.values[1:], self._word)
        times, values = times[values != 0], values[values != 0]
        if not len(values) or values.max() >= addresses.STACK_END:
            return False
        arrays = self._flow.arrays
        frames = times >> FRAME_SHIFT
        return all((arrays.locate(frames[:k], values[:k]) >= 0).all() for k in (1, len(values)))

    def _type_of(self, web: Web) -> NumberType | None:
        known = self._known[self._copies[web]]
        size = min(max(x.size for x in web.definitions), max(web.read, 1))
        # A write to a part of a register leaves the rest, which may be read with it.
        if size < 4 == web.read and low_bytes(web.timeline.values, 4).max() < 256**size:
            size = 4
        if reals := [x for x in known if x.real]:
            return reals[0]
        if size > 8 or any(x.node.instruction.is_vector for x in web.definitions):
            return None
        # What is given in a register may be narrower, and have anything above it.
        if any(x.is_given for x in web.definitions):
            size = min(size, max((max(x.size, 4) for x in known), default=size))
        values = low_bytes(web.timeline.values[1:], size)
        if size == 8 and 2**31 <= int(values.max()) < 2**32 and not any(x.size == 8 for x in known):
            size = 4
        return self._with_sign(size, values, known)

    def _with_sign(self, size: int, values: Bits, known: list[NumberType]) -> NumberType:
        signed = numbers(values, NumberType(size))
        below = np.unique(signed[signed < 0])
        if size > 1 and (not len(below) or below.min() >= -_NEAR_ZERO):
            return NumberType(size)
        if same := [x for x in known if x.size == size]:
            return NumberType(size, same[0].signed)
        if size == 1:
            return NumberType(1, signed=False)
        declared = (x.type for x in self._flow.history.signature.declared)
        are_small = np.median(below) > -(2 ** (6 * size))
        return NumberType(
            size, are_small or not any(x.size == size and not x.signed for x in declared)
        )

    def _type_of_items(self, array: Array) -> NumberType:
        known, signature = self._known[self._copies[array]], self._flow.history.signature
        single = [x for x in array.uses if not x.is_bulk]
        sizes = [x.size for x in single if not x.instruction.is_vector]
        # An array that is only copied whole is like those that the function returns or takes.
        declared = [x.type for x in signature.declared if x.is_pointer]
        size = min(sizes, default=declared[0].size if declared else 1)
        if same := [x for x in (*known, *declared[: not sizes]) if x.size == size]:
            return NumberType(size, same[0].signed, same[0].real)
        values = np.concatenate([np.zeros(1, np.uint64), *(x.values for x in single)])
        return self._with_sign(size, values, known)

    def _offsets(self) -> set[Web]:
        """The numbers that go into an address."""
        found: list[Web] = [*self.pointers]
        for node in self._flow.nodes:
            if node.loads or node.stores:
                found += (node.webs_before[x] for x in node.addressing if x in node.webs_before)
        seen = set(found)
        for web in found:
            for definition in (x for x in web.definitions if not x.origin.loads):
                sources = (definition.node.webs_before[x] for x in definition.origin.places)
                found += (new := {x: None for x in sources if x not in seen})
                seen.update(new)
        return seen - self.pointers
