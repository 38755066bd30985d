"""Output folders, which hold the results of a command and whatever else the user keeps there.

A run writes to a scratch folder, and its files move in together once it has ended. A hidden record
in the output folder gives their names and digests. A later run replaces or removes a file only if
it is still as recorded: any other file is the user's.

Only models took long to make. All other files describe them or can be made again, so the old ones
go before the first model is replaced, and the new ones come last. A kill then leaves no file beside
a model that it does not describe.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import mkdtemp

from algolearn.errors import FileError, InputError
from algolearn.storage import (
    PathLike,
    check_writable,
    file_errors,
    is_stream,
    lock,
    pending_write,
    write_atomically,
)

# A file's name, and the SHA-256 digest of its content.
RecordedFile = tuple[str, str]
MODEL = ".model"


class OutputFolder:
    """The results of one kind, such as "learn", in a folder. `inputs` are files the run reads."""

    def __init__(self, path: PathLike, kind: str, inputs: Collection[Path] = ()) -> None:
        if is_stream(path):
            raise InputError(f"the results are several files, so name a folder, not {path}")
        self.path = Path(path)
        self._record = self.path / f".algolearn-{kind}.json"
        self._inputs = {file.resolve() for file in inputs}

    def staying(self, names: Collection[str], earlier: Collection[str]) -> Collection[str]:
        """Which earlier results outlast a run that may write `names`. By default none does."""
        return ()

    def merge(self, scratch: Path, staying: Collection[str]) -> None:
        """Add to the new files what they must say of those that stay."""

    def check(self, names: Collection[str]) -> None:
        """Refuse unless files of these names can take the place of the earlier results."""
        with file_errors(self.path, "make the folder"):
            self.path.mkdir(parents=True, exist_ok=True)
        check_writable(self._record)
        earlier = dict(self._earlier())
        leaving = earlier.keys() - self.staying(names, earlier)
        for name in sorted({*names, *leaving}):
            file = self.path / name
            check_writable(file)
            if name not in names and file.is_symlink():
                raise FileError(
                    f"{file} links to an earlier result; move it, or use another folder"
                )
        taken = [name for name in names if name not in earlier and (self.path / name).is_file()]
        if taken:
            raise FileError(
                f"this run would overwrite {', '.join(sorted(taken))} in {self.path}. It replaces "
                "only what an earlier run recorded there, if that is unchanged and no input; "
                "move the rest, or use another folder"
            )

    @contextmanager
    def replacing(self, names: Collection[str]) -> Iterator[Path]:
        """Gives a scratch folder for files of these names, which then replace the earlier results.

        If the block fails, earlier results stay, and the error says where the finished files are.
        With no earlier results, those files move in.
        """
        self.check(names)
        with _scratch_folder() as scratch:
            try:
                yield scratch
            except BaseException:
                if any(scratch.iterdir()) and not self._earlier():
                    self._replace_with(scratch, names)
                raise
            self._replace_with(scratch, names)

    def _replace_with(self, scratch: Path, names: Collection[str]) -> None:
        with file_errors(self.path, "write to"), self._locked():
            earlier = self._earlier()
            self.check({*os.listdir(scratch), *dict(earlier).keys() & names})
            staying = self.staying(names, dict(earlier))
            self.merge(scratch, staying)
            files = {file.name: file.read_bytes() for file in scratch.iterdir()}
            entries = [(name, _digest(content)) for name, content in sorted(files.items())]
            with ExitStack() as writes:
                # The renames come in the opposite order.
                for name in sorted(files, key=lambda name: name.endswith(MODEL)):
                    writes.enter_context(pending_write(self.path / name, files[name]))
                # If the process is killed among the renames, the next run knows both sets.
                write_atomically(self._record, json.dumps([*earlier, *entries]))
                for name, _ in earlier:
                    if name not in staying and not (name in files and name.endswith(MODEL)):
                        (self.path / name).resolve().unlink()
            entries += [entry for entry in earlier if entry[0] in staying]
            write_atomically(self._record, json.dumps(entries))
        for name in files:
            (scratch / name).unlink()

    def _earlier(self) -> list[RecordedFile]:
        """The files of the folder that are still as an earlier run wrote them."""
        with file_errors(self.path, "read"):
            if not self._record.exists():
                return []
            try:
                recorded = {
                    (name, digest) for name, digest in json.loads(self._record.read_bytes())
                }
            except (TypeError, ValueError) as error:
                raise FileError(f"{self._record} is damaged; delete it") from error
            names = {name for name, _ in recorded}
            present = [
                (file.name, _digest(file.read_bytes()))
                for file in self.path.iterdir()
                if file.name in names and file.is_file() and file.resolve() not in self._inputs
            ]
        return [entry for entry in present if entry in recorded]

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Runs that end at the same moment take turns."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            lock(descriptor)
            yield
        finally:
            os.close(descriptor)


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    """A temporary folder that outlives an error if there are files in it."""
    with file_errors("a scratch folder", "make"):
        scratch = Path(mkdtemp(prefix="algolearn-"))
    kept = False
    try:
        yield scratch
    except Exception as error:
        if kept := any(scratch.iterdir()):
            error.add_note(f"The files that this run had finished are in {scratch}")
        raise
    finally:
        if not kept:
            shutil.rmtree(scratch)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
