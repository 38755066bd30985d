import pytest

from algolearn.cli import main


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Run `algolearn` in an empty folder. Gives its output, or with fails=True its error."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments, fails=False):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert bool(stopped.value.code) == fails, out + err
        return err if fails else out

    return command
