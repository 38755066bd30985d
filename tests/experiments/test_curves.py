import pytest
from matplotlib.image import imread

from algolearn.errors import FileError, InputError
from algolearn.learning.curves import plot_history
from algolearn.methods.training.history import History, Phase

NAMES = ["loss", "binary_loss", "validation/loss", "validation/accuracy", "ratio", "mine/a", "own"]


@pytest.fixture
def history():
    history = History("dibe", phases=[Phase("first", 0, 20, 10), Phase("second", 20, 30, 30)])
    names = [*NAMES, "validation/accuracy/$a^$/b"]
    for step in (10, 20, 30):
        history.record(step, {name: index / step for index, name in enumerate(names)})
    return history


def test_every_curve_is_drawn_in_its_panel(history):
    drawn = {
        (axes.get_title(), line.get_label()): list(line.get_ydata())
        for axes in plot_history(history).axes
        for line in axes.lines
        if list(line.get_xdata()) == [10, 20, 30]
    }
    assert sorted(drawn.values()) == [curve.values for curve in history.curves.values()]
    assert drawn["loss", "validation"] == history.curves["validation/loss"].values
    assert ("validation accuracy", "$a^$/b") in drawn


def test_the_file_is_a_picture(history, tmp_path):
    plot_history(history, tmp_path / "curves.png")
    assert imread(tmp_path / "curves.png").std() > 0.05


def test_failures_are_named(history, tmp_path):
    (tmp_path / "taken").mkdir()
    with pytest.raises(FileError, match=r"cannot write .*taken"):
        plot_history(history, tmp_path / "taken")
    with pytest.raises(InputError, match="no curves"):
        plot_history(History("erm"), tmp_path / "curves.png")
