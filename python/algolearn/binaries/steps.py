"""Makes the log of some traces, and keeps what its states stand for in the machine code."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from algolearn.binaries.elf import Image
from algolearn.binaries.flow import Flow
from algolearn.binaries.history import FRAME_SHIFT, MOMENT, History
from algolearn.binaries.signature import NumberType, Signature
from algolearn.binaries.tracer import Trace
from algolearn.binaries.types import Types, numbers
from algolearn.binaries.variables import Operand, Rows, Variable, plain_values
from algolearn.files.object_columns import Objects, check_log, objects
from algolearn.files.snapshots import UNSET
from algolearn.ir.expressions import Constant, Operation, Term
from algolearn.ir.expressions import Variable as Name
from algolearn.logs.log import Log
from algolearn.logs.steps import filled
from algolearn.rows import Indices

_RETURN = "return from "


@dataclass(frozen=True)
class WatchedTest:
    """The two things that a branch compares at a state, and their values there."""

    address: int
    function: str
    state: str
    terms: Sequence[Term]
    values: Sequence[list[Any]]
    # Whether the state stands for one value of a dispatch variable.
    is_dispatched: bool


class BinaryLog:
    """`grain` is as for `Points`, and `watched` and `reach` as for `Flow`."""

    def __init__(
        self,
        image: Image,
        signature: Signature,
        traces: Sequence[Trace],
        grain: Mapping[int, int],
        watched: Collection[int],
        reach: Mapping[int, range],
    ) -> None:
        self.traces = traces
        self._history = History(image, signature, traces)
        self._flow = flow = Flow(self._history, watched, reach)
        types = Types(flow)
        self.is_linked = types.is_linked
        names = {x: name for name, x in image.functions.items() if name.isidentifier()}
        self._functions = {
            names.get(address, f"f{k}"): Rows(routine, types, grain)
            for k, (address, routine) in enumerate(flow.routines.items())
        }
        self.log = self._assembled()

    def addresses(self, function: str, state: str, ahead: bool) -> set[int]:
        """Of the instructions from a state to the next, or else of those that lead up to it."""
        rows = self._functions[function]
        ahead = ahead or state.startswith(_RETURN)
        points = (x for x in rows.points if x.name == state.removeprefix(_RETURN))
        return {address for x in points for address in rows.nodes_near(x, ahead)}

    @property
    def tests(self) -> Iterator[WatchedTest]:
        for function, rows in self._functions.items():
            for point, operands in (x for x in rows.tested.items() if x[0].is_after):
                at = rows.point == rows.points.index(point)
                values = []
                for variable, offset in operands:
                    if variable:
                        own = _plain(variable, np.flatnonzero(at))
                        values.append([None if x is None else x + offset for x in own])
                    else:
                        values.append([offset] * at.sum())
                yield WatchedTest(
                    point.node.instruction.address,
                    function,
                    point.name,
                    list(map(_term, operands)),
                    values,
                    bool(point.node.tag),
                )

    @property
    def imports(self) -> Iterator[tuple[str, str, list[Term]]]:
        """A function, an import that it calls, and the arguments as `IN_PYTHON` takes them."""
        for function, rows in self._functions.items():
            for point, operands in (x for x in rows.tested.items() if x[0].is_at_an_import):
                terms: list[Term] = []
                for web, operand in zip(point.operands, operands, strict=True):
                    array = rows.array_of(web, point)
                    terms += (*([Name(array.name)] if array else ()), _term(operand))
                yield function, point.node.instruction.served, terms

    @property
    def reals(self) -> Iterator[float]:
        """The constants that instructions on reals were seen to read."""
        for node in (x for x in self._flow.nodes if x.instruction.takes_reals):
            places = (x for x in node.reads if x in node.live_before and x not in node.addressing)
            read = [node.routine.timelines[x].before(node.times)[0] for x in places]
            for bits in (*read, *(x.values for x in node.uses if not x.is_write)):
                values = np.unique(
                    numbers(bits, NumberType(node.instruction.takes_reals, real=True))
                )
                if len(values) == 1 and np.isfinite(values[0]):
                    yield float(values[0])

    def _assembled(self) -> Log:
        history = self._history
        parts = list(map(self._steps, self._functions.values()))
        keys = np.concatenate([x.keys for x in parts])
        order = np.argsort(keys, kind="stable")
        frame = np.concatenate([x.frames for x in parts])[order]
        names = list(dict.fromkeys(name for x in parts for name in x.columns))
        check_log(len(keys), len(names))
        states, state = np.unique(np.concatenate([x.states for x in parts]), return_inverse=True)

        def column(name: str) -> Objects:
            own = (
                x.columns[name] if name in x.columns else filled(len(x.keys), UNSET) for x in parts
            )
            return np.concatenate(list(own))[order]

        return Log(
            run=history.run[frame],
            run_names=tuple(map(str, range(len(history.traces)))),
            domains=None,
            state=state[order],
            state_names=tuple(states.tolist()),
            function=np.repeat(np.arange(len(parts)), [len(x.keys) for x in parts])[order],
            function_names=tuple(self._functions),
            depth=history.depth[frame],
            variables={name: column(name) for name in names},
            order=tuple(tuple(x.columns) for x in parts),
            returned=np.concatenate([x.returned for x in parts])[order],
            raised=filled(len(keys), None),
            cut=np.zeros(len(history.traces), bool),
            source_row=np.arange(len(keys)),
        )

    def _steps(self, rows: Rows) -> "_Steps":
        """A frame's last step has the numbers of the one before it, and its arrays as they end."""
        kept = rows.kept
        lasts = kept[np.diff(rows.frame[kept], append=-1) != 0]
        source = np.concatenate([kept, lasts])
        moments = np.concatenate([rows.times[kept], rows.ends]) & MOMENT
        names = np.array([x.name for x in rows.points])
        states = np.concatenate(
            [names[rows.point[kept]], np.char.add(_RETURN, names[rows.point[lasts]])]
        )
        # Of steps at one moment, those after an instruction come first, and then a frame's end.
        is_after = np.array([x.is_after for x in rows.points])[rows.point[kept]]
        ranks = np.concatenate([np.where(is_after, 0, 2), np.ones(len(lasts), np.int64)])
        declared = self._history.signature.names if rows.routine is self._flow.main else []
        variables = sorted(
            (*rows.arrays, *rows.variables),
            key=lambda x: declared.index(x.name) if x.name in declared else len(declared),
        )
        columns = {}
        for variable in variables:
            shown = np.flatnonzero(rows.shown(variable)[source])
            if len(shown):
                columns[variable.name] = filled(len(source), UNSET)
                columns[variable.name][shown] = objects(
                    _plain(variable, source[shown])
                    if variable.type
                    else self._contents(variable.values[source[shown]], moments[shown])
                )
        returned = np.concatenate([filled(len(kept), UNSET), objects(rows.result)])
        frames = np.concatenate([rows.times[kept], rows.ends]) >> FRAME_SHIFT
        return _Steps(4 * moments + ranks, frames, states, columns, returned)

    def _contents(self, instances: Indices, moments: Indices) -> Objects:
        contents = filled(len(instances), None)
        order = np.argsort(instances, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(instances[order])) + 1):
            instance = self._flow.arrays.instances[instances[rows[0]]]
            contents[rows] = objects(instance.before(moments[rows]))
        return contents


@dataclass(frozen=True)
class _Steps:
    """Those of one function. `keys` order them among all others."""

    keys: Indices
    frames: Indices
    states: Any
    columns: dict[str, Objects]
    returned: Objects


def _plain(variable: Variable, rows: Indices) -> list[Any]:
    assert variable.type
    return plain_values(variable.values[rows], variable.type, variable.is_position)


def _term(operand: Operand) -> Term:
    variable, offset = operand
    if not variable:
        return Constant(offset)
    name, term = "add" if offset > 0 else "subtract", Name(variable.name)
    return Operation(name, (term, Constant(abs(offset)))) if offset else term
