"""Lines of key=value pairs, nested JSON and hexadecimal, against the same rows as plain dicts."""

import json

import pandas as pd
import pytest

import algolearn as al

ROWS = [
    {"session": f"s{k % 2}", "event": ["ack", "lost packet"][k % 3 == 0], "cwnd": k, "rtt": k + 0.5}
    for k in range(8)
]


def columns(log):
    return log.run_names, {name: list(x) for name, x in log.variables.items()}


def pairs(row, separator=" ", quote='"', always=False):
    return separator.join(
        f"{k}={quote}{v}{quote}" if always or " " in str(v) else f"{k}={v}" for k, v in row.items()
    )


SPELLINGS = {
    "plain": lambda: "".join(pairs(x) + "\n" for x in ROWS),
    "commas": lambda: "\r\n".join(pairs(x, ", ", "'") for x in ROWS),
    "all quoted": lambda: "\ufeff" + "".join(pairs(x, "\t", always=True) + "\n" for x in ROWS),
    "banner": lambda: (
        "Starting up\n\n"
        + "".join(pairs(x) + "\n  at f.py:3\n" * (x["cwnd"] == 2) + "\n" for x in ROWS)
    ),
    "json": lambda: "".join(json.dumps(x) + "\n" for x in ROWS),
}


@pytest.mark.parametrize("name", ["app.log", "app.txt"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_pairs_read_as_dicts_do(tmp_path, spelling, name):
    (path := tmp_path / name).write_bytes(SPELLINGS[spelling]().encode())
    assert columns(al.read_log(path, run="session")) == columns(al.read_log(ROWS, run="session"))


def test_a_prefix_gives_a_time_and_a_text(tmp_path):
    (path := tmp_path / "app.log").write_text(
        '[2024-03-01 10:00:02,125] INFO pay: time=3 a=[1, 2] say="a \\"b\\" x=1"\n'
        "[2024-03-01 10:00:01,250] WARN pay: time=4 a=[] url=/?q=1 done\n"
    )
    assert columns(al.read_log(path, order="time_"))[1] == {
        "text": ["WARN pay: done", "INFO pay:"],
        "time": [4, 3],
        "a": [[], [1, 2]],
        "say": [al.UNSET, 'a "b" x=1'],
        "url": ["/?q=1", al.UNSET],
    }


@pytest.mark.parametrize("last", ["run=0 x=3", 'run=0 x=3 y="a', "run=0 x=3 y="])
def test_a_cut_line_is_left_out(tmp_path, last):
    (path := tmp_path / "app.log").write_text(f"run=0 x=1 y=a\nrun=0 x=2 y=b\n{last}")
    log = al.read_log(path)
    assert list(log.variables["x"]) == [1, 2] and log.cut.all()


@pytest.mark.parametrize(
    ("line", "cause"), [("x=1 x=2", "'x' stands twice"), ('x=1 y="a b', "is not closed")]
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (path := tmp_path / "app.log").write_text(f"x=1 y=a\n{line}\nx=1 y=a\n")
    with pytest.raises(al.FileError, match=f"line 2: .*{cause}"):
        al.read_log(path)


NESTED = [
    {"ctx": {"session": x["session"], "host": {"id": 1}}, "data": {"cwnd": x["cwnd"]}} for x in ROWS
]


@pytest.mark.parametrize("source", [list, pd.DataFrame])
def test_a_dotted_name_takes_its_object_apart(source):
    log = al.read_log(source(NESTED), run="ctx.session")
    assert log.run_names == ("s0", "s1") and log.order == (("ctx.host.id", "data"),)
    assert list(log.unnested("data.cwnd").variables["data.cwnd"]) == [0, 2, 4, 6, 1, 3, 5, 7]
    assert al.read_log(source(NESTED), run="ctx.session", ignore="ctx").order == (("data",),)
    assert al.read_log(source(NESTED), features=["data.cwnd"]).order == (("data.cwnd",),)
    with pytest.raises(al.InputError, match=r"no column 'ctx.user', only ctx.session, ctx.host.id"):
        al.read_log(source(NESTED), run="ctx.user")


def test_hexadecimal_cells_are_integers_but_not_as_labels_or_among_words(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        "state,x,word\n0x40,0xFFFFFFFFFFFFFFFF,0x1\n0x4A,-0X1e5,none such\n0x40,7,0x2\n"
    )
    log = al.read_log(path)
    assert log.state_names == ("0x40", "0x4A")
    assert columns(log)[1] == {"x": [2**64 - 1, -0x1E5, 7], "word": ["0x1", "none such", "0x2"]}


def test_a_table_with_pairs_in_its_cells_stays_a_table(tmp_path):
    (path := tmp_path / "log.txt").write_text("x,note\n1,saw a=1 b=2\n2,saw a=2 b=3\n")
    assert al.read_log(path).order == (("x", "note"),)
