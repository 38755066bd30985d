"""How long work tells of its progress. The bar is plain text, so it works in a notebook too."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeAlias

from algolearn.errors import InputError
from algolearn.reporting.text import printable

# Takes the amount of work done, and the total.
Progress: TypeAlias = Callable[[int, int], object]
# Takes a stage's label, and gives a context in which a `Progress` is told of that stage.
Stages: TypeAlias = Callable[[str], AbstractContextManager[Progress | None]]

_STATUS_LINE: ContextVar["Bar | None"] = ContextVar("status_line", default=None)
# Seconds. Work that ends sooner shows no status line.
PATIENCE = 1.0


class Bar:
    """A `Progress` that draws on standard error."""

    def __init__(self, meter: Any) -> None:
        self._meter = meter

    def __call__(self, done: int, total: int) -> None:
        self._meter.total = total
        self._meter.update(done - self._meter.n)

    def note(self, figures: Mapping[str, float]) -> None:
        """Show these beside the bar from now on."""
        self._meter.set_postfix(figures, refresh=False)

    def announce(self, activity: str) -> None:
        self._meter.set_postfix_str(printable(activity), refresh=False)
        self._meter.update(0)


@contextmanager
def open_bar(label: str, **options: Any) -> Iterator[Bar]:
    """The options are tqdm's."""
    from tqdm import tqdm

    with tqdm(desc=printable(label), **options) as meter:
        yield Bar(meter)


@contextmanager
def watched(
    progress: Progress | bool | None, label: str, unit: str, total: int | None = None
) -> Iterator[Progress | None]:
    """What to report to: a bar for True, and else the caller's function, if there is one."""
    if progress is True:
        with open_bar(label, unit=unit, total=total) as bar:
            yield bar
    elif progress is None or progress is False:
        yield None
    elif callable(progress):
        yield progress
    else:
        raise InputError(f"progress must be True or a function (done, total), not {progress!r}")


@contextmanager
def status_line(label: str, wanted: bool) -> Iterator[None]:
    """For work of unknown length: the time so far, and what was last given to `announce`."""
    if not wanted:
        yield
        return
    layout = "{desc}: {elapsed}{postfix}"
    pace = {"miniters": 0, "mininterval": 0.01, "leave": False}
    with open_bar(label, bar_format=layout, delay=PATIENCE, **pace) as bar:
        token = _STATUS_LINE.set(bar)
        try:
            yield
        finally:
            _STATUS_LINE.reset(token)


def announce(activity: str) -> None:
    """Say what begins now, if a status line is shown."""
    if (bar := _STATUS_LINE.get()) is not None:
        bar.announce(activity)


def unwatched(label: str) -> AbstractContextManager[None]:
    return nullcontext()
