"""Asks a function about many inputs, and steers them toward what none has done yet.

Most inputs are only run, which gives their result and the jumps that they take. One that takes a
new jump is traced too, which shows the numbers that each test compares. An input is then changed,
one number at a time, until the two sides of the test meet and cross. So a threshold is pinned down,
and a magic number is found, whether or not it leads to a branch.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice, pairwise
from typing import Any

from algolearn.binaries import addresses
from algolearn.binaries.emulator import NO_LENGTH, Ending, JumpWatcher
from algolearn.binaries.inputs import InputDrawer, magnitude_of, size_of
from algolearn.binaries.instructions import Instruction
from algolearn.binaries.signature import Arguments
from algolearn.binaries.tracer import Trace, Tracer
from algolearn.errors import InputError, RunError

# The sizes of the inputs that are logged, and of those that a compiler's unrolled loops skip.
SMALL, TINY = 8, 3
# The instructions of one run: one that is logged, one that is traced, and one that is only asked.
LOGGED, TRACED, ASKED = 4_000, 40_000, 300_000
# The work of a batch of inputs, in blocks run, and of all steering, in instructions traced.
_BATCH = 60_000
_STEERING = 120_000
_SWEEPING = 400_000
_BLOCKS_FOR_A_RUN = 40
_INSTRUCTIONS_IN_A_BLOCK = 6
_LARGE_SIZES = (12, 18, 27, 40, 70, 140, 300, 700, 2_000)
_GROWN = 80
_HUGE_SIZES = (10_000, 10_000, 70_000)
_LONGEST = 5_000
_MODERATE = 1 << 24
_MOVES, _MOVED_ITEMS, _BASES = 6, 6, 3
# A jump is worth more inputs until so many have taken it.
WELL_TAKEN = 24
_FEW_VALUES = 16
_MODULI = (2, 3, 4, 5, 7, 8, 16)
_CHANCE = 1e-6


@dataclass(eq=False)
class Case:
    """An input on which the function came to an end."""

    arguments: Arguments
    ending: Ending
    blocks: int
    jumps: set[tuple[int, int]]
    trace: Trace | None = None
    is_valid: bool = True

    @property
    def is_moderate(self) -> bool:
        """Whether its numbers are so small that they seldom overflow."""
        return bool(magnitude_of(self.arguments) < _MODERATE)

    @property
    def ways(self) -> set[Any]:
        """Its jumps and its result's sign. If it is traced, how each of its tests came out too."""
        found: set[Any] = set(self.jumps)
        if isinstance(result := self.ending.result, int):
            found.add((result > 0) - (result < 0))
        for x in set(self.trace.tests) if self.trace else ():
            found.add((x.comparing, (x.left > x.right) - (x.left < x.right)))
        return found

    @property
    def bulk(self) -> tuple[int, int]:
        """What makes it hard to learn from: wide numbers, and then length."""
        return max(int(min(magnitude_of(self.arguments), 2**64)).bit_length() // 4, 2), self.blocks


@dataclass
class TestRecord:
    """What one instruction was seen to depend on: the differences, with the cases that had each."""

    instruction: Instruction
    comparing: Instruction
    differences: Counter[Any] = field(default_factory=Counter)
    nearest: list[tuple[Any, Case]] = field(default_factory=list)
    of_pointers: bool = True

    @property
    def missing(self) -> list[int]:
        """The differences at and beside its boundary that no run had."""
        return [x for x in (0, 1, -1) if x not in self.differences]

    @property
    def cannot_turn(self) -> bool:
        """Whether no input seems able to make it come out otherwise, as with an opaque predicate.

        It may compare only addresses, or only a few values that come again and again, and that are
        no count on its way to a threshold. Or two things may always differ in their remainders.
        """
        seen = self.differences
        steps = {y - x for x, y in pairwise(sorted(seen))}
        is_even = steps == {1} or (len(steps) == 1 and len(seen) > 2)
        counts = is_even and min(map(abs, seen)) > 1
        if self.of_pointers or (
            len(seen) <= _FEW_VALUES and min(seen.values(), default=0) > 2 and not counts
        ):
            return True
        return self.instruction.on_equality and any(
            (1 - 1 / m) ** len(seen) < _CHANCE and all(type(x) is int and x % m for x in seen)
            for m in _MODULI
        )


class Explorer:
    def __init__(self, emulator: JumpWatcher, tracer: Tracer, seed: int) -> None:
        self._emulator, self._tracer = emulator, tracer
        self.signature = emulator.signature
        self.drawer = InputDrawer(self.signature, seed)
        self._asked: dict[str, Case | None] = {}
        self.failures: Counter[str] = Counter()
        self.tests: dict[Instruction, TestRecord] = {}
        self._takers: dict[tuple[int, int], list[Case]] = defaultdict(list)
        # For each instruction that reads the file's data, the addresses that it read.
        self.reach: dict[int, range] = {}
        self._steered: set[Instruction] = set()
        self._swept: set[tuple[int, int]] = set()
        self._work = self._traced = 0

    @property
    def cases(self) -> list[Case]:
        return [x for x in self._asked.values() if x and x.is_valid]

    @property
    def has_fused(self) -> bool:
        return any(x.fused for case in self.cases if case.trace for x in case.trace.code)

    def ask(self, arguments: Arguments, instructions: int = ASKED) -> Case | None:
        """None if the run fails. One that does something new is traced."""
        if (key := repr(arguments)) not in self._asked:
            emulator = self._emulator
            try:
                ending = emulator.run(arguments, instructions)
            except RunError as error:
                self._failed(error)
                # With more instructions, it may yet come to an end.
                if error.cause != "step_limit" or instructions >= ASKED:
                    self._asked[key] = None
                return None
            finally:
                self._work += max(emulator.blocks, size_of(arguments)) + _BLOCKS_FOR_A_RUN
            self._asked[key] = case = Case(arguments, ending, emulator.blocks, emulator.jumps)
            if not all(self._takers[x] for x in case.jumps):
                self.traced(case)
            for jump in case.jumps if case.is_valid else ():
                self._takers[jump].append(case)
        known = self._asked[key]
        return known if known and known.is_valid else None

    def traced(self, case: Case, instructions: int = TRACED) -> Trace | None:
        """None if it is too long, or if it proves invalid, as by a read past an array's end."""
        if not case.trace and case.is_valid and 3 * case.blocks < instructions:
            try:
                case.trace = self._tracer.trace(case.arguments, instructions)
            except RunError as error:
                self._traced += min(_INSTRUCTIONS_IN_A_BLOCK * case.blocks, instructions)
                if error.cause != "step_limit":
                    case.is_valid = False
                    self._failed(error)
            else:
                self._traced += len(case.trace.events) + _BLOCKS_FOR_A_RUN
                self._note(case, case.trace)
        return case.trace

    def _failed(self, error: RunError) -> None:
        if error.cause == NO_LENGTH:
            raise InputError(f"the signature does not suit the function: {error}")
        self.failures[str(error)] += 1

    def _note(self, case: Case, trace: Trace) -> None:
        differences: dict[Instruction, set[Any]] = defaultdict(set)
        for instruction, comparing, left, right in set(trace.tests):
            if not (record := self.tests.get(instruction)):
                record = self.tests[instruction] = TestRecord(instruction, comparing)
            if math.isfinite(left - right):
                differences[instruction].add(left - right)
            record.of_pointers &= any(map(addresses.holds_an_array, (left, right)))
        for instruction, own in differences.items():
            record = self.tests[instruction]
            record.differences.update(own)
            record.nearest.append((min(map(abs, own)), case))
        image = self._emulator.image
        for event in trace.events:
            for address, size, *_ in event.accesses:
                if address < addresses.STUBS and address in image:
                    known = self.reach.get(event.instruction.address, range(address, address))
                    span = range(min(known.start, address), max(known.stop, address + size))
                    self.reach[event.instruction.address] = span

    def ask_all(
        self, inputs: Iterable[Arguments], instructions: int = ASKED, work: int = _BATCH
    ) -> list[Case]:
        """Of as many as the work allows, the different ones that come to an end."""
        limit = self._work + work
        found: dict[Case, None] = {}
        for arguments in inputs:
            if case := self.ask(arguments, instructions):
                found[case] = None
            if self._work > limit:
                break
        return list(found)

    def ordinary(self, count: int, given: Sequence[Arguments] = ()) -> list[Case]:
        """Traced cases that are small enough for a log. With `given`, they are made from those."""
        drawer, rng = self.drawer, self.drawer.rng
        found: dict[Case, None] = {}
        limit = self._work + _BATCH, self._traced + 150 * count + _STEERING // 2
        for k in range(8 * count):
            if given:
                arguments = given[k] if k < len(given) else drawer.near(rng.choice(given))
            else:
                arguments = (
                    drawer.ordinary(TINY, (0, TINY)) if k % 8 == 0 else drawer.ordinary(SMALL)
                )
            instructions = TRACED if k < len(given) or (k > 20 and not found) else LOGGED
            if (case := self.ask(arguments, instructions)) and self.traced(case):
                found[case] = None
            is_spent = self._work > limit[0] or self._traced > limit[1]
            if len(found) == count or (is_spent and (k > 4 * count or 3 * len(found) > count)):
                break
        return list(found)

    def check_any_ended(self) -> None:
        if not self.cases:
            why = self.failures.most_common(1)[0][0]
            raise RunError(f"no run of the function came to an end: {why}", "no_run")

    def explore(self) -> None:
        """Asks about inputs of all kinds, and steers them until nothing new turns up."""
        drawer, rng = self.drawer, self.drawer.rng
        self.ask_all(drawer.swept(), TRACED)
        self.ask_all((drawer.ordinary(SMALL) for _ in range(800)), TRACED)
        extreme = self.ask_all((drawer.extreme(TINY + 1) for _ in range(1_000)), LOGGED)
        large = []
        for size in _LARGE_SIZES:
            large += self.ask_all(self._large(size), work=_BATCH // 2)
        # A constant that only lengths decide, such as a mask, shows only past some length.
        for size in _HUGE_SIZES if any(size_of(x.arguments) > 1_000 for x in large) else ():
            self.ask_all(islice(self._large(size, size - size // 20), 1), 40 * size)
        self.ask_all(drawer.extreme(5 * SMALL) for _ in range(60))
        # These show whether what a test compares can grow.
        limit = self._traced + _STEERING // 4
        for case in (*large[:12], *rng.sample(extreme, min(len(extreme), 100))):
            if self._traced < limit:
                self.traced(case, 2 * LOGGED)
        self.steer()
        self.grow([x for takers in self._takers.values() for x in takers[:WELL_TAKEN]])

    def grow(self, cases: Sequence[Case]) -> None:
        """Asks about longer inputs like these, since few random ones pass a test of each item."""
        drawer = self.drawer
        if bases := [x for x in cases if 1 < size_of(x.arguments) <= _GROWN]:
            drawn = drawer.rng.choices(bases, [x.blocks for x in bases], k=1_000)
            with suppress(InputError):
                self.ask_all((drawer.grown(x.arguments, _GROWN) for x in drawn), TRACED, 2 * _BATCH)

    def _large(self, size: int, least: int | None = None) -> Iterator[Arguments]:
        try:
            yield from (
                self.drawer.large(size // 2 if least is None else least, size) for _ in range(16)
            )
        except InputError:
            # An array would pass the limit on its size.
            return

    def steer(self) -> None:
        limit = self._traced + _STEERING
        while self._traced < limit:
            self._spread()
            waiting = [x for x in self.tests.values() if x.instruction not in self._steered]
            waiting = [x for x in waiting if x.missing and not x.of_pointers]
            if not waiting:
                break
            one_way = set(self.one_way())
            for record in sorted(waiting, key=lambda x: x.instruction not in one_way):
                self._steered.add(record.instruction)
                share = (limit - self._traced) // (4 if record.instruction in one_way else 12)
                self._approach(record, until := self._traced + share)
                if record.instruction.on_equality and not record.instruction.is_branch:
                    self._spread_tie(record, until)
        self.sweep()

    def sweep(self) -> None:
        """Takes the simplest inputs of each jump, and puts many values in each of their places.

        A test that few inputs reach is so tried on every character, and on many numbers.
        """
        limit = self._work + _SWEEPING
        for jump, takers in sorted(self._takers.items(), key=lambda x: len(x[1])):
            if jump in self._swept or not takers:
                continue
            base = min(takers, key=lambda x: (x.bulk[0], size_of(x.arguments), x.blocks))
            if size_of(base.arguments) > SMALL or self._work > limit:
                continue
            self._swept |= base.jumps
            for slot in (x for x in self._slots(base.arguments) if x[1] != "length"):
                parameter = self.signature.parameters[slot[0]]
                if parameter.name not in self.signature.sizes:
                    values = self.drawer.values(parameter, _at(base.arguments, slot))
                    made = (self._with(base.arguments, slot, x) for x in values)
                    self.ask_all(filter(None, made), LOGGED, _SWEEPING // 10)

    def _spread(self) -> None:
        """Asks about the neighbours of the inputs that take a rare jump."""
        drawer, limit = self.drawer, self._work + _BATCH
        for jump in list(self._takers):
            takers = self._takers[jump]
            for _ in range(3 * WELL_TAKEN):
                if not 0 < len(takers) < WELL_TAKEN or self._work > limit:
                    break
                self._ask_near(min(drawer.rng.choices(takers, k=2), key=lambda x: x.bulk))

    def _spread_tie(self, record: TestRecord, limit: int) -> None:
        """The same for a rare equality that leads to no jump, and so shows only in a trace."""
        for _ in range(3 * WELL_TAKEN):
            if not 0 < record.differences[0] < WELL_TAKEN or self._traced > limit:
                break
            base = self.drawer.rng.choice([x for gap, x in record.nearest if not gap])
            if case := self._ask_near(base):
                self.traced(case)

    def _ask_near(self, base: Case) -> Case | None:
        return self.ask(self.drawer.near(base.arguments), max(LOGGED, 20 * base.blocks))

    def _approach(self, record: TestRecord, limit: int) -> None:
        """Moves one number at a time by the secant method."""
        bases = sorted(record.nearest, key=lambda x: (x[1].bulk[0], x[0], x[1].blocks))
        rng = self.drawer.rng
        others = rng.sample(bases, min(len(bases), _BASES - 1))
        for _, base in dict.fromkeys([*bases[:1], *others]):
            for slot in self._slots(base.arguments):
                for goal in record.missing:
                    if self._traced > limit or not self._move(record, base, slot, goal):
                        break

    def _move(self, record: TestRecord, case: Case, slot: tuple[int, Any], goal: int) -> bool:
        """Whether the slot has any effect on the test."""
        start, gap = _at(case.arguments, slot), self._gap(record, case, goal)
        if gap is None or goal in record.differences:
            return gap is not None
        step, moved = -gap, False
        for attempt in range(_MOVES):
            arguments = self._with(case.arguments, slot, start + step)
            other = self.ask(arguments) if arguments else None
            new: Any = self._gap(record, other, goal) if other else None
            if new == 0:
                return True
            if new is None or new == gap:
                # The slot may count the other way, or only in large steps.
                if attempt > 1 or (new == gap and attempt):
                    break
                step = -step if new is None else step * 1000
                continue
            assert other
            moved, step = True, _at(other.arguments, slot) - start
            case, start, gap, step = other, start + step, new, -new * step / (new - gap)
            if math.isfinite(step) and not isinstance(start, float):
                step = round(step) or (1 if step > 0 else -1)
        return moved

    def _gap(self, record: TestRecord, case: Case, goal: int) -> Any:
        tests = trace.tests if (trace := self.traced(case)) else ()
        own = (x.left - x.right - goal for x in tests if x.instruction is record.instruction)
        return min(filter(math.isfinite, own), key=abs, default=None)

    def _slots(self, arguments: Arguments) -> Iterator[tuple[int, Any]]:
        """An argument with a position in it, None for a number itself, or "length"."""
        parameters = list(enumerate(self.signature.parameters))
        yield from ((k, None) for k, x in parameters if not x.is_pointer)
        for k, parameter in (x for x in parameters if x[1].is_pointer):
            count = len(arguments[k]) - parameter.is_text
            yield from (
                (k, j) for j in self.drawer.rng.sample(range(count), min(count, _MOVED_ITEMS))
            )
            if parameter.is_text:
                yield k, "length"

    def _with(self, arguments: Arguments, slot: tuple[int, Any], value: Any) -> Arguments | None:
        (k, position), made = slot, list(arguments)
        parameter = self.signature.parameters[k]
        is_size = position == "length" or parameter.name in self.signature.sizes
        if not math.isfinite(value) or (is_size and value > _LONGEST):
            return None
        if position == "length":
            made[k] = ((made[k][:-1] or [ord("a")]) * int(value))[: int(value)]
        elif position is None:
            made[k] = value
        else:
            made[k] = [*made[k][:position], value or parameter.is_text, *made[k][position + 1 :]]
        try:
            return self.signature.conformed(made)
        except InputError:
            return None

    def one_way(self) -> list[Instruction]:
        """The branches that never went one of their ways, and the tests for equality that lead to
        no branch and always came out alike.
        """
        ways: Counter[int] = Counter(end for (end, _), x in self._takers.items() if x)
        return [
            x
            for x, record in self.tests.items()
            if (
                ways[x.address + x.size] < 2
                if x.is_branch
                else x.on_equality and len({y == 0 for y in record.differences}) < 2
            )
        ]

    def rare(self, logged: Sequence[Case], least: int) -> Iterator[Case]:
        """The smallest moderate cases that give each of their `ways` so many runs in a log."""
        ways = {x: x.ways for x in self.cases}
        counts = Counter(way for case in logged for way in ways.get(case, ()))
        known = set(logged)
        for case in sorted(
            (x for x in ways if x not in known and x.is_moderate), key=lambda x: x.bulk
        ):
            if any(counts[x] < least for x in ways[case]):
                counts.update(ways[case])
                yield case

    def keeps_state(self) -> bool:
        """Whether a call comes out otherwise for the calls before it."""
        cases = sorted(self.cases[:100], key=lambda x: x.blocks)[-12:]
        try:
            for k, case in enumerate(2 * cases):
                ending = self._emulator.run(case.arguments, ASKED, afresh=not k)
                if repr(ending) != repr(case.ending):
                    return True
        except RunError:
            return True
        return False


def _at(arguments: Arguments, slot: tuple[int, Any]) -> Any:
    value = arguments[slot[0]]
    return value if slot[1] is None else len(value) - 1 if slot[1] == "length" else value[slot[1]]


def _is_tiny(arguments: Arguments) -> bool:
    has_arrays = any(isinstance(x, list) for x in arguments)
    return (size_of if has_arrays else magnitude_of)(arguments) <= TINY


def shortcuts(cases: Sequence[Case]) -> set[Instruction]:
    """The instructions that seem only to do faster what others do for tiny inputs.

    These are the ones on vectors, and the loops that no tiny input enters though it goes round
    another. A program that is learned without them is still tested on the inputs that take them.
    """
    codes = {x: [y.instruction for y in x.trace.events] for x in cases if x.trace}
    tiny = [code for case, code in codes.items() if _is_tiny(case.arguments)]
    plain = {x for code in tiny for x in code}
    found = {x for code in codes.values() for x in code if x.is_vector} - plain
    if any(len(set(code)) < len(code) for code in tiny):
        for code in codes.values():
            stretch: set[Instruction] = set()
            for instruction in code:
                if instruction in plain:
                    stretch = set()
                elif instruction in stretch:
                    found.add(instruction)
                else:
                    stretch.add(instruction)
    return found
