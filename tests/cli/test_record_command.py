from pathlib import Path

import pytest

import algolearn as al

SOURCE = """\
from algolearn.domains import Integers, Lists

def longest(words):
    best = ""
    for word in map(str, words):
        print(word)
        if len(word) > len(best):
            best = f"{word}"
    return 1 // len(best)

LISTED = [([1, 22],), ([],)]
DRAWN = {"short": Lists(Integers(0, 120), 5), "long": Lists(Integers(0, 20000), 5)}
"""


@pytest.fixture(autouse=True)
def source(command):
    Path("words.py").write_text(SOURCE)


def test_a_function_outside_the_subset_is_recorded(command):
    out = command("record", "words.py:longest", "--inputs", ":LISTED")
    assert out.splitlines() == [
        "Variables: words, best, word",
        "1 run(s) ended with ZeroDivisionError",
        "Wrote 16 steps of 2 run(s) to longest.jsonl",
    ]
    assert "22" in al.read_log("longest.jsonl").variables["best"].tolist()
    command("record", "heap_sort", "--runs", 3, "--domain", "0,9,4,0", "-o", "heap.csv.gz")
    assert len(al.read_log("heap.csv.gz").run_names) == 3


@pytest.mark.parametrize("name", ["log.jsonl", "log.csv", "log.parquet"])
def test_commands_take_a_log_for_traces(command, name):
    command("record", "words.py:longest", "--inputs", ":DRAWN", "--runs", 40, "-o", name)
    command("record", "words.py:longest", "--inputs", ":LISTED", "-o", "test.jsonl")
    out = command("learn", name, "--method", "rules", "--test", "test.jsonl")
    assert "len(best) < len(word)" in out or "len(word) <= len(best)" in out
    assert "short" in command("shift", name)


def test_bad_requests_are_refused_before_any_run(command):
    assert "jsonl" in command("record", "words.py:longest", "-o", "log.xlsx", fails=True)
    assert "does not define X" in command("record", "words.py", "--inputs", ":X", fails=True)
    assert "is the source" in command("record", "words.py:longest", "-o", "words.py", fails=True)
