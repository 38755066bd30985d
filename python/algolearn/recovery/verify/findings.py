"""What the stages of recovery find out about a program and its log.

A finding states a fact. Whether that makes a gap, a guard or a note is for `policy` to say.
`Finding` lists them all, so that one which the policy has no rule for is a type error.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any

from algolearn.ir.expressions import Term
from algolearn.recovery.ask.fuzzing import Arguments
from algolearn.recovery.fit.search_context import FittingSite
from algolearn.recovery.observe.cuts import Doubt
from algolearn.recovery.verify.parts import Part
from algolearn.traces.runs import RowName


@dataclass(frozen=True)
class Coverage:
    """How much the log has. Runs that are alike count once, except in `runs`."""

    runs: int
    # Of a machine, or any log whose few long runs count by their stretches: the logged steps.
    steps: int
    different: int
    # Those that no step of the search saw, and how many programs were checked on such runs.
    unseen: int
    attempts: int
    states_inferred: bool
    # Whether the program may go round for ever, so that alike runs are all that there can be.
    circling: bool
    # Whether the log is a table whose rows do not depend on each other. They then count as runs.
    is_table: bool = False


@dataclass(frozen=True)
class Closest:
    """A term that fits some of a site's rows. Each miss has what it gives and what the log has."""

    term: Term
    fitting: int
    rows: int
    misses: Sequence[tuple[RowName, Any, Any]]


@dataclass(frozen=True)
class Noise:
    """No term fits, but the values scatter around this one."""

    term: Term
    signs: str


@dataclass(frozen=True)
class RoundedReals:
    """The program fits only if these columns were rounded, each to so many decimals."""

    decimals: Mapping[str, int]


@dataclass(frozen=True)
class Unexplained:
    """No term fits `what`. If that is a variable, `is_read` says whether others may need it."""

    sites: Sequence[FittingSite]
    what: str
    out_of_budget: bool = False
    closest: Closest | Noise | None = None
    is_variable: bool = False
    is_read: bool = False
    # Whether a variable could come from outside: it is no clock, in a log with no calls or results.
    may_be_input: bool = False


@dataclass(frozen=True)
class Departure:
    """After these rows the log goes another way than the program, in these variables if any."""

    site: FittingSite | None
    rows: Sequence[RowName]
    variables: Sequence[str] = ()


class Mismatch(Enum):
    START = "the program starts otherwise"
    STUCK = "the program cannot go on"
    CHANGES = "the program changes memory otherwise"
    SOURCE = "the draft replays them, and the source that is written from it does not"
    OUTPUTS = "the program gives other outputs"
    EXCEPTION = "they fail on an invalid input, and the program does not"
    CUT = "the log lacks their start or their end"


@dataclass(frozen=True)
class MismatchedRuns:
    how: Mismatch
    runs: Sequence[str]


@dataclass(frozen=True)
class WrongRows:
    """The rows around each contradict it."""

    rows: Sequence[RowName]


@dataclass(frozen=True)
class DoubtfulEnd:
    doubt: Doubt
    runs: Sequence[str] = ()
    site: FittingSite | None = None
    rows: int = 0


@dataclass(frozen=True)
class ThinlySupported:
    """Only these different runs rule out a simpler term for the part."""

    part: Part
    runs: Sequence[str]
    needed: int


@dataclass(frozen=True)
class Overfitted:
    """The part's term is longer, in bits, than what it explains."""

    part: Part


@dataclass(frozen=True)
class OneResult:
    """Every run returns this, and has no other effect."""

    result: Any


@dataclass(frozen=True)
class Margin:
    """No logged value of `quantity` between `low` and `high` shows how a comparison comes out."""

    quantity: Term
    low: float
    high: float


@dataclass(frozen=True)
class OpenThreshold:
    """`test` holds where the part's value depends on where in its margins the thresholds lie.

    That is so in this `share` of the logged runs, in which either way came to the same.
    """

    part: Part
    margins: Sequence[Margin]
    test: Term
    share: float


@dataclass(frozen=True)
class Rival:
    """Another term fits every run. `test` holds where the two differ.

    That is on this `share` of made-up inputs, and the `witness` is one with another result.
    """

    part: Part
    term: Term
    test: Term
    share: float = 0
    witness: Arguments | None = None


@dataclass(frozen=True)
class OtherThresholds:
    """A threshold on any of these fits every run too. `test` holds where one would differ."""

    part: Part
    quantities: Sequence[Term]
    test: Term


@dataclass(frozen=True)
class OpenConstant:
    """Where `test` holds, the part needs a table's entry or a mask's bit that no run pins down."""

    part: Part
    test: Term
    reason: str


@dataclass(frozen=True)
class UnseenCase:
    """No run came to the part with this test holding, though other inputs do."""

    part: Part
    test: Term


@dataclass(frozen=True)
class SingleRound:
    """No run goes round this loop twice."""

    site: FittingSite


@dataclass(frozen=True)
class UnseenInput:
    """A machine read only the `seen` values of an input: at this site, or with none anywhere.

    The `missing` ones are those that it read elsewhere.
    """

    site: FittingSite | None
    name: str
    seen: Sequence[Any]
    missing: Sequence[Any] = ()


@dataclass(frozen=True)
class UnsettledModes:
    """This share of the runs takes an edge of a machine whose target the log does not settle."""

    share: float


@dataclass(frozen=True)
class FailsOn:
    """The program fails or never ends on an input like the logged ones, as no run did."""

    arguments: Arguments


@dataclass(frozen=True)
class DiffersFromFunction:
    """With no `arguments`, each new program differed on some other input."""

    arguments: Arguments | None = None


@dataclass(frozen=True)
class AgreesWithFunction:
    """On so many made-up inputs, up to `largest` times as large as the given ones."""

    inputs: int
    largest: int


@dataclass(frozen=True)
class BranchesTaken:
    """Of a compiled function's branches that were reached, so many were taken both ways.

    Of the others, so many test what no input was seen to move, and `skipped` lie in code that only
    does faster what the program does.
    """

    both_ways: int
    reached: int
    fixed: int
    skipped: int


@dataclass(frozen=True)
class UntakenBranch:
    """No input took it the other way. At the site, `test` holds where one might, if known."""

    address: str
    site: FittingSite | None = None
    test: Term | None = None


@dataclass(frozen=True)
class RefusedOverflow:
    """The compiled function does something else than wrap where these expressions overflow."""

    expressions: Sequence[str]


@dataclass(frozen=True)
class RefusedMagnitude:
    """The program differs from the compiled function on some numbers beyond this one."""

    bound: int


class Obstacle(Enum):
    LINKED = "it keeps pointers in memory"
    STATEFUL = "a call depends on the calls before it"
    UNCONSTRUCTED = "it reads data that a constructor of the file may have had to set"


@dataclass(frozen=True)
class BeyondVariables:
    """A compiled function is more than a function of numbers, texts and arrays."""

    obstacle: Obstacle


@dataclass(frozen=True)
class OneSided:
    """These states did nothing in any run, as an `if` that never held does not."""

    sites: Sequence[FittingSite]


@dataclass(frozen=True)
class InferredVariable:
    """The log lacks it. It gets its values at these sites."""

    name: str
    sites: Sequence[FittingSite]


@dataclass(frozen=True)
class Sizes:
    """For each parameter, the sizes and values that the runs had."""

    parameters: Sequence[str]


@dataclass(frozen=True)
class Endless:
    pass


@dataclass(frozen=True)
class ColumnsRead:
    """What was made of the log's columns."""

    state: str | None
    ignored: Sequence[str]
    late_inputs: bool


class Cause(Enum):
    """What it looks like, where nothing explains an output."""

    NOISE = "noise"
    MISSING_INPUT = "an input that is not named"
    FEW_ROWS = "too few rows"
    MEMORY = "memory beyond the search"
    FORMULA = "a formula beyond the search"


@dataclass(frozen=True)
class UnexplainedOutput:
    """`signs` are what points to the cause. With `one_run`, the log names no runs."""

    name: str
    cause: Cause
    signs: str
    one_run: bool


@dataclass(frozen=True)
class OpenCase:
    """The log leaves some outputs open. This `share` of rows like the logged ones comes to that."""

    reason: str
    share: float = 0


@dataclass(frozen=True)
class ThinUpdate:
    """Fewer runs than `needed` have any use for a part of this statement of a hidden variable."""

    statement: str
    needed: int


@dataclass(frozen=True)
class RoundedInputs:
    """The outputs follow only if the program had more digits of these than the log has."""

    names: Sequence[str]


@dataclass(frozen=True)
class HiddenVariable:
    """The program remembers this, and the log does not show it."""

    name: str
    meaning: str
    start: str


# These bear on trust, and cast no doubt on any answer.
Observation = (
    AgreesWithFunction
    | BranchesTaken
    | Sizes
    | OneSided
    | InferredVariable
    | WrongRows
    | RoundedInputs
    | HiddenVariable
    | Endless
    | RoundedReals
    | ColumnsRead
)
Finding = (
    Observation
    | Coverage
    | Unexplained
    | Departure
    | MismatchedRuns
    | DoubtfulEnd
    | ThinlySupported
    | Overfitted
    | OneResult
    | OpenThreshold
    | Rival
    | OtherThresholds
    | OpenConstant
    | UnseenCase
    | SingleRound
    | UnseenInput
    | UnsettledModes
    | FailsOn
    | DiffersFromFunction
    | UntakenBranch
    | RefusedOverflow
    | RefusedMagnitude
    | BeyondVariables
    | UnexplainedOutput
    | OpenCase
    | ThinUpdate
)
