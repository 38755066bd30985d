"""The result file: a study and its jobs in SQLite. `docs/formats.md` has the format."""

import json
import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from algolearn.errors import FileError, InputError
from algolearn.storage import (
    PathLike,
    check_readable,
    check_writable,
    file_errors,
    is_stream,
    lock,
    write_atomically,
)
from algolearn.version import __version__

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"algo")
_SCHEMA = f"""
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
CREATE TABLE study (kind TEXT NOT NULL, description TEXT NOT NULL);
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    plan TEXT NOT NULL UNIQUE,
    status TEXT NOT NULL DEFAULT 'planned' CHECK (status IN ('planned', 'done', 'failed')),
    result TEXT,
    error TEXT,
    versions TEXT,
    cpu_seconds REAL
);
"""
# How long a write waits for a reader, such as a report on a sweep that is still running.
_BUSY_SECONDS = 600
# Other changes to a study change these too, so they are named only if nothing else differs.
_EFFECTS = ("task.weights", "task.losses")


class JobOutcome(NamedTuple):
    """What a worker hands back: a result or an error."""

    result: dict[str, Any] | None
    error: str | None = None
    versions: dict[str, str] | None = None
    cpu_seconds: float = 0.0
    # Whether the error may be due to the jobs that ran beside this one.
    crowded_out: bool = False


@dataclass(frozen=True)
class Job:
    """One piece of work. Its plan says all that decides the result."""

    id: int
    kind: str
    plan: dict[str, Any]
    status: str
    result: dict[str, Any]
    error: str | None
    versions: dict[str, str]
    cpu_seconds: float


class Store:
    """An open result file. Every change is on the disk before its method returns."""

    def __init__(self, path: PathLike, database: sqlite3.Connection) -> None:
        self.path, self._database = path, database
        with self._errors("read"), database:
            database.execute("PRAGMA trusted_schema = OFF")
            # In one transaction, a running sweep cannot grow the file between the checks.
            database.execute("BEGIN")
            self._check()
            ((self.kind, description),) = database.execute("SELECT kind, description FROM study")
            self.description: dict[str, Any] = dict(json.loads(description))

    def plan(self, kind: str, plans: Iterable[Mapping[str, Any]]) -> None:
        """Add those of the jobs that the file lacks: all of them or none."""
        rows = [(kind, json.dumps(plan, sort_keys=True)) for plan in plans]
        with self._errors("write"), self._database:
            self._database.executemany(
                "INSERT OR IGNORE INTO jobs (kind, plan) VALUES (?, ?)", rows
            )

    def finish(self, job: Job, outcome: JobOutcome) -> None:
        result, error, versions, seconds, _ = outcome
        status = "done" if error is None else "failed"
        with self._errors("write"), self._database:
            self._database.execute(
                "UPDATE jobs SET status = ?, result = ?, error = ?, versions = ?, cpu_seconds = ? "
                "WHERE id = ?",
                (status, _text(result), error, _text(versions), seconds, job.id),
            )

    def reopen_failed(self) -> None:
        with self._errors("write"), self._database:
            self._database.execute(
                "UPDATE jobs SET status = 'planned', error = NULL WHERE status = 'failed'"
            )

    def jobs(self) -> list[Job]:
        query = (
            "SELECT id, kind, plan, status, ifnull(result, '{}'), error, ifnull(versions, '{}'), "
            "ifnull(cpu_seconds, 0) FROM jobs ORDER BY id"
        )
        load = json.loads
        with self._errors("read"):
            rows = self._database.execute(query).fetchall()
            return [
                Job(number, kind, load(plan), status, load(result), error, load(versions), seconds)
                for number, kind, plan, status, result, error, versions, seconds in rows
            ]

    def _check(self) -> None:
        def pragma(name: str) -> Any:
            return self._database.execute(f"PRAGMA {name}").fetchone()[0]

        if pragma("application_id") != _APPLICATION_ID:
            raise sqlite3.DatabaseError("it has another application's mark, or none")
        if (version := pragma("user_version")) > VERSION:
            raise FileError(
                f"{self.path} has format version {version}, but this release reads up to "
                f"{VERSION}; upgrade algolearn"
            )
        # SQLite would fill a last page that is cut short with zeros.
        whole = Path(self.path).stat().st_size >= pragma("page_count") * pragma("page_size")
        if not whole or pragma("quick_check") != "ok":
            raise sqlite3.DatabaseError("its pages do not fit together")

    @contextmanager
    def _errors(self, action: str) -> Iterator[None]:
        try:
            yield
        except sqlite3.OperationalError as error:
            raise FileError(f"cannot {action} {self.path}: {error}") from error
        except (sqlite3.DatabaseError, TypeError, ValueError) as error:
            raise FileError(
                f"{self.path} is not an algolearn result file, or it is damaged or cut short: "
                f"{error}"
            ) from error


@contextmanager
def damage(path: PathLike) -> Iterator[None]:
    """If the block cannot make sense of what a file held, the file is called damaged."""
    try:
        yield
    except InputError:
        raise
    except (AttributeError, LookupError, TypeError, ValueError) as error:
        raise FileError(f"{path} is damaged: {error!r}") from error


@contextmanager
def reading(path: PathLike) -> Iterator[Store]:
    check_readable(path)
    # Only a connection that may write can roll back what a killed sweep left half written.
    address = f"{Path(path).resolve().as_uri()}?mode=rw"
    with closing(sqlite3.connect(address, timeout=_BUSY_SECONDS, uri=True)) as database:
        yield Store(path, database)


@contextmanager
def writing(path: PathLike, kind: str, description: Mapping[str, Any]) -> Iterator[Store]:
    """Make the file, or open it if it holds this very study. Nobody else can write meanwhile."""
    if is_stream(path):
        raise InputError(f"results are kept in a database, so name a regular file, not {path}")
    check_writable(path)
    target = Path(path).resolve()
    with ExitStack() as stack:
        with file_errors(path, "write"):
            target.parent.mkdir(parents=True, exist_ok=True)
            turn = stack.enter_context(target.with_name(f".{target.name}.lock").open("ab"))
            try:
                lock(turn.fileno(), wait=False)
            except BlockingIOError:
                raise FileError(f"another sweep is writing {path} right now") from None
        if not target.exists():
            with closing(sqlite3.connect(":memory:")) as fresh:
                fresh.executescript(_SCHEMA)
                with fresh:
                    fresh.execute("INSERT INTO study VALUES (?, ?)", (kind, _text(description)))
                write_atomically(path, fresh.serialize())
        with reading(path) as store:
            asked = json.loads(json.dumps(description))
            changes = list(_changes(store.description, asked)) if store.kind == kind else ["kind"]
            if changes := [own for own in changes if own not in _EFFECTS] or changes:
                releases = {job.versions.get("algolearn") for job in store.jobs()}
                advice = "Write to another file, or undo the change"
                if others := releases - {None, __version__}:
                    advice = (
                        f"Its trials are from algolearn {others.pop()}, and may mean something "
                        "else: see the changelog. Report it as it is, or write to another file"
                    )
                raise FileError(
                    f"{path} holds the results of another study: it differs in "
                    f"{', '.join(changes)}. {advice}"
                )
            yield store


def _text(value: object) -> str | None:
    return None if value is None else json.dumps(value)


def _changes(old: Any, new: Any, place: str = "") -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old | new:
            yield from _changes(old.get(key), new.get(key), f"{place}.{key}" if place else key)
    elif old != new:
        yield place
