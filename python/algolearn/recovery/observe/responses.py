"""A log of inputs and outputs, as a table with a row for each step.

Formulas are found for numbers and for labels. A column that holds more than that, such as lists, or
a number on some rows and nothing on others, is taken apart into signals: its form, and each number
or text that the form has a place for. An output like "retry in 30 s" is a template and a number.
"""

import math
import re
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property, partial
from itertools import count
from typing import Any

import numpy as np

from algolearn.errors import InputError, LimitError, unknown
from algolearn.files.object_columns import is_set, numbered, objects
from algolearn.ir.expressions import Constant, Term, Variable
from algolearn.limits import MAX_RECOVERED_VARIABLES
from algolearn.logs.log import UNSET, Log
from algolearn.recovery.observe.log_split import LogSplit
from algolearn.recovery.observe.log_steps import STRETCH_STEPS, steps_at
from algolearn.recovery.transducer import Definition, assign, branches
from algolearn.rows import Indices
from algolearn.synthesis.costs import ENOUGH_RUNS
from algolearn.synthesis.terms.building import NONE, cell, joined, op

_NUMBER, _TEXT = "number", "text"
_WHOLE = re.compile(r"(?<!\w)-[1-9][0-9]{0,17}|[0-9]{1,18}")
_AMOUNT = re.compile(r"[-+]?[$€£¥]\s?-?[0-9][0-9.,]*|[-+]?[0-9][0-9.,]*\s?[$€£¥]")
_FILLERS = {_NUMBER: 0, _TEXT: ""}
# Past this many forms or items, a column is a sequence and no record.
_MOST_FORMS = 8
# One in so many units is held out, and a log of few runs is cut into at least so many.
_PARTS, _LEAST_UNITS = 5, 50
# A double holds this many decimal digits for sure, less some for the arithmetic that made it.
_SURE_DIGITS = 12


@dataclass(frozen=True, eq=False)
class Signal:
    """A column, or a part of one. Where `present` does not hold, it has a mere filler."""

    name: str
    values: list[Any]
    present: Term | None = None
    # Of a part of an input: how to get it.
    definition: Definition | None = None


@dataclass(frozen=True, eq=False)
class Responses:
    """A missing value is None, and a date among the inputs is its seconds since 1970."""

    log: Log
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    columns: Mapping[str, list[Any]]
    dates: tuple[str, ...]

    @classmethod
    def of(cls, log: Log, inputs: Sequence[str], outputs: Sequence[str]) -> "Responses":
        names = [*inputs, *outputs]
        if both := [x for x in inputs if x in outputs]:
            raise InputError(f"{both[0]} is named both as an input and as an output")
        if len(names) > MAX_RECOVERED_VARIABLES:
            raise LimitError(
                f"recovery takes up to {MAX_RECOVERED_VARIABLES} inputs and outputs, "
                f"but there are {len(names):,}"
            )
        log = _with_state_as_variable(log.unnested(*names), names)
        for name in names:
            if name not in log.variables:
                raise unknown("variable", name, log.variables)
        if log.depth.any():
            raise InputError("outputs can be declared only in a log with no calls")
        # Applications log other things between their steps.
        steps = np.flatnonzero(np.any([is_set(log.variables[x]) for x in names], axis=0))
        if not len(steps):
            raise InputError(f"no row has any of {', '.join(names)}")
        log = steps_at(log, steps)
        columns = {name: _plain(log.variables[name].tolist()) for name in names}
        _check_spreadsheet(log, columns, inputs)
        dates = {x: seconds for x in inputs if (seconds := _seconds(columns[x]))}
        return cls(log, tuple(inputs), tuple(outputs), columns | dates, tuple(dates))

    def __len__(self) -> int:
        return len(self.log)

    @cached_property
    def bounds(self) -> list[tuple[int, int]]:
        """Where each run starts and stops."""
        starts = np.flatnonzero(np.diff(self.log.run, prepend=-1)).tolist()
        return list(zip(starts, [*starts[1:], len(self)], strict=True))

    @cached_property
    def position(self) -> Indices:
        """Each row's place in its run."""
        starts, stops = np.array(self.bounds).T
        return np.asarray(np.arange(len(self)) - np.repeat(starts, stops - starts))

    def row_name(self, row: int) -> str:
        """Counting from 0, as in the rest of the verdict."""
        return f"row {self.log.source_row[row]}"

    @cached_property
    def has_few_runs(self) -> bool:
        """A run that repeats another does not count."""
        different: set[str] = set()
        for start, stop in self.bounds if len(self.bounds) >= ENOUGH_RUNS else ():
            different.add(repr([x[start:stop] for x in self.columns.values()]))
            if len(different) == ENOUGH_RUNS:
                return False
        return True

    def split(self) -> LogSplit:
        """A fifth of the different runs is held out, or of the stretches if there are few runs."""
        starts = self.position == 0
        if self.has_few_runs:
            starts = self.position % min(max(len(self) // _LEAST_UNITS, 1), STRETCH_STEPS) == 0
        unit, firsts = np.cumsum(starts) - 1, np.flatnonzero(starts).tolist()
        spans = map(slice, firsts, [*firsts[1:], len(self)])
        keys, group = numbered([repr([y[x] for y in self.columns.values()]) for x in spans])
        order = np.argsort([zlib.crc32(key.encode()) for key in keys], kind="stable")
        held_out = np.isin(group[unit], order[: len(keys) // _PARTS])
        return LogSplit(self.log, unit, group, held_out, np.zeros(len(self), bool))

    @cached_property
    def input_signals(self) -> list[Signal]:
        return [y for x in self.inputs for y in self._input_signals(x)]

    def _input_signals(self, name: str) -> Iterator[Signal]:
        values = self.columns[name]
        forms = _forms(values)
        if not forms:
            is_partial = None in values
            yield Signal(
                name, values, op("not_identical", Variable(name), NONE) if is_partial else None
            )
            return
        yield Signal(name, values)
        for place in _places(forms):
            index, kind = place
            part, tests = self._part_name(name, place, forms), _tests(name, place, forms)
            value = Variable(name) if index is None else cell(Variable(name), Constant(index))
            present = joined("and", *tests) if tests else None
            if present:
                value = op("choose", present, value, Constant(_FILLERS[kind]))
            definition = Definition(part, (assign(part, value),))
            yield Signal(part, _part(values, place), present, definition)

    @cached_property
    def _parted_outputs(self) -> list[tuple[list[Signal], Definition | None]]:
        return [self._output_signals(x) for x in self.outputs]

    @property
    def targets(self) -> list[Signal]:
        """The signals of the outputs. An output's form comes before its parts."""
        return [x for signals, _ in self._parted_outputs for x in signals]

    @property
    def assembly(self) -> tuple[Definition, ...]:
        """How the outputs that were taken apart are put together."""
        return tuple(x for _, x in self._parted_outputs if x)

    def _output_signals(self, name: str) -> tuple[list[Signal], Definition | None]:
        filled = _templates(self.columns[name])
        values = filled or self.columns[name]
        if not (forms := _forms(values)):
            return [Signal(name, self.columns[name])], None
        form = Variable(self._fresh(f"{name}_form"))
        tests = {x: op("==", form, Constant(_form_label(x))) for x in forms}
        signals = [Signal(form.name, [_form_label(_form(x)) for x in values])][: len(forms) - 1]
        parts = {place: self._part_name(name, place, forms) for place in _places(forms)}
        for place, part in parts.items():
            having = [tests[x] for x in forms if place in _places([x])]
            present = joined("or", *having) if len(having) < len(forms) else None
            signals.append(Signal(part, _part(values, place), present))

        def built(own: Any, index: int | None = None) -> Term:
            if isinstance(own, tuple):
                items = [built(x, k) for k, x in enumerate(own)]
                return op(".format" if filled else "make_list", *items)
            return Variable(parts[index, own]) if own else NONE

        whole = built(forms[-1])
        for own in reversed(forms[:-1]):
            whole = op("choose", tests[own], built(own), whole)
        return signals, Definition(name, branches(name, whole))

    def _part_name(self, name: str, place: tuple[int | None, str], forms: Sequence[Any]) -> str:
        index, kind = place
        is_mixed = index is None or sum(x == index for x, _ in _places(forms)) > 1
        words = [name, *([] if index is None else [str(index)]), *([kind] if is_mixed else [])]
        return self._fresh("_".join(words))

    def _fresh(self, name: str) -> str:
        while name in self.columns:
            name += "_"
        return name


def _check_spreadsheet(log: Log, columns: Mapping[str, list[Any]], inputs: Sequence[str]) -> None:
    """Refuses a row of totals, and amounts that the sheet has saved as it shows them."""
    for name, values in columns.items():
        if all(x is None or (type(x) is str and _AMOUNT.fullmatch(x)) for x in values):
            # An output such as $3.50 is a text with two numbers in it, which can be explained.
            texts = (x for x in values if x and (name in inputs or len(_WHOLE.findall(x)) > 2))
            if text := next(texts, None):
                raise InputError(
                    f"{name} holds amounts as text, such as {text!r}; save them as plain numbers"
                )
    given = [columns[x] for x in inputs]
    if given and all(x[-1] is None and x.count(None) == 1 for x in given) and len(log) > 1:
        raise InputError(
            f"row {log.source_row[-1]}, the last, alone has none of the inputs; "
            "if it is a total, leave it out"
        )


def shown_decimals(values: Sequence[Any]) -> int | None:
    """How many decimals the reals among the values have, or None if they have all that fit."""
    reals = np.array([x for x in values if type(x) is float and math.isfinite(x)])
    if not len(reals):
        return None
    largest = max(float(np.abs(reals).max()), 1.0)
    for decimals in range(max(_SURE_DIGITS - int(math.log10(largest)), 0) + 1):
        if (np.round(reals, decimals) == reals).all():
            return decimals
    return None


def seconds_of(date: str) -> float:
    """A date with no time zone is taken to be in UTC, so that no clock change falls between two."""
    moment = datetime.fromisoformat(date)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def _seconds(values: list[Any]) -> list[Any] | None:
    if not all(type(x) is str and "-" in x for x in values):
        return None
    try:
        return list(map(seconds_of, values))
    except ValueError:
        return None


def _with_state_as_variable(log: Log, names: Sequence[str]) -> Log:
    if log.state is None or "state" not in names or "state" in log.variables:
        return log
    whole = all(x.removeprefix("-").isdecimal() for x in log.state_names)
    labels = objects([int(x) if whole else x for x in log.state_names])
    return replace(log, variables={**log.variables, "state": labels[log.state]})


def _plain(values: list[Any]) -> list[Any]:
    """JSON writes 20.0 as 20, and a DataFrame has NaN for a missing value."""
    values = [None if x is UNSET or x != x else x for x in values]
    if {int, float} <= set(map(type, values)):
        return [float(x) if type(x) is int else x for x in values]
    return values


def _templates(values: Sequence[Any]) -> list[list[Any]] | None:
    """Of many texts that differ only in their numbers: each as its template and those numbers."""
    if set(map(type, values)) != {str} or len(texts := set(values)) <= _MOST_FORMS:
        return None
    shapes = {x: _WHOLE.sub("{}", x.replace("{", "{{").replace("}", "}}")) for x in texts}
    if len({*shapes.values()}) > min(_MOST_FORMS, len(texts) / 3):
        return None
    numbers = {x: _WHOLE.findall(x) for x in texts}
    # A place in which some number has a leading zero is padded, as minutes and cents are.
    widths = {
        (shapes[x], k): len(digits)
        for x in sorted(texts)
        for k, digits in enumerate(numbers[x])
        if digits != str(int(digits))
    }
    parted: dict[str, list[Any]] = {}
    for text, shape in shapes.items():
        places = (widths.get((shape, k)) for k in count())
        template = _WHOLE.sub(partial(_slot, places), text.replace("{", "{{").replace("}", "}}"))
        parted[text] = [template, *map(int, numbers[text])]
    is_faithful = all(template.format(*own) == x for x, (template, *own) in parted.items())
    return [parted[x] for x in values] if is_faithful else None


def _slot(widths: Iterator[int | None], _: re.Match[str]) -> str:
    return f"{{:0{width}}}" if (width := next(widths)) else "{}"


def _form(value: Any, within: bool = False) -> Any:
    if type(value) is list and not within and len(value) <= _MOST_FORMS:
        return tuple(_form(x, within=True) for x in value)
    if type(value) in (int, float):
        return _NUMBER
    return None if value is None else _TEXT if type(value) in (str, bool) else Ellipsis


def _form_label(form: Any) -> str:
    if isinstance(form, tuple):
        return f"[{', '.join(map(_form_label, form))}]"
    return form or "none"


def _forms(values: Sequence[Any]) -> list[Any]:
    """The forms of a column that is to be taken apart, and otherwise none."""
    if (kinds := set(map(type, values))) <= {str, bool, type(None)} or kinds <= {int, float}:
        return []
    forms = list(dict.fromkeys(map(_form, values)))
    lengths = {len(x) for x in forms if isinstance(x, tuple)}
    is_plain = all(
        x is not Ellipsis and Ellipsis not in (x or ()) for x in forms if x not in _FILLERS
    )
    # A list of many lengths holds items of one kind, and is no record.
    return forms if is_plain and len(forms) <= _MOST_FORMS and len(lengths) <= 3 else []


def _places(forms: Sequence[Any]) -> list[tuple[int | None, str]]:
    """Each index that has a number or a text in some form, with that kind."""
    pairs = (y for x in forms for y in (enumerate(x) if isinstance(x, tuple) else [(None, x)]))
    return [(index, kind) for index, kind in dict.fromkeys(pairs) if kind]


def _part(values: Sequence[Any], place: tuple[int | None, str]) -> list[Any]:
    index, kind = place
    if index is not None:
        values = [x[index] if type(x) is list and len(x) > index else None for x in values]
    return _plain([x if _form(x) == kind else _FILLERS[kind] for x in values])


def _tests(name: str, place: tuple[int | None, str], forms: Sequence[Any]) -> list[Term]:
    """What tells the forms that have the place from the others."""
    index, kind = place
    value: Term = Variable(name)
    tests: list[Term] = []
    if index is not None:
        if not all(isinstance(x, tuple) for x in forms):
            tests.append(_is_a(value, "list"))
        if any(isinstance(x, tuple) and len(x) <= index for x in forms):
            tests.append(op(">", op("length", value), Constant(index)))
        forms = [x[index] for x in forms if isinstance(x, tuple) and len(x) > index]
        value = cell(value, Constant(index))
    if others := set(forms) - {kind}:
        types = ("int", "float") if kind == _NUMBER else ("str", "bool")
        tests.append(op("not_identical", value, NONE) if others == {None} else _is_a(value, *types))
    return tests


def _is_a(value: Term, *types: str) -> Term:
    names = (op("type_name", Constant(x)) for x in types)
    return op("is_member", op("type", value), op("make_tuple", *names))
