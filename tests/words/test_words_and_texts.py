"""Whole programs over words, tables and texts come back, and run as plain Python does."""

import base64
import binascii
import itertools
import random
import zlib

import pytest

import algolearn as al


def logged(start, step, inputs):
    """A row for each turn of a loop over `d` that keeps one value."""
    rows = []
    for run, d in enumerate(inputs):
        rows.append({"run": run, "state": "start", "d": d})
        values = itertools.accumulate(d, step, initial=start)
        rows += (
            {"run": run, "state": "loop", "d": d, "i": i, "x": x} for i, x in enumerate(values)
        )
        rows.append({**rows[-1], "state": "end", "return": rows[-1]["x"]})
    return al.read_log(rows)


def drawn(items, runs=80, longest=10, seed=0):
    rng = random.Random(seed)
    return [rng.choices(items, k=rng.randint(1, longest)) for _ in range(runs)]


def test_a_crc_logged_once_a_byte_reads_as_its_loop_and_polynomial():
    found = al.recover(logged(0, lambda x, c: zlib.crc32(bytes([c]), x), drawn(range(256))))
    assert "for _ in range(8):" in found.source and "0xEDB88320" in found.source
    data = random.Random(1).randbytes(500)
    assert al.run(found.program, list(data)) == found.function(data) == zlib.crc32(data)


def test_a_hash_of_64_bits_runs_on_the_machine():
    def step(x, c):
        return (x ^ c) * 0x100000001B3 % 2**64

    found = al.recover(logged(0xCBF29CE484222325, step, drawn(range(256))))
    assert al.run(found.program, list(b"foobar")) == 0x85944171F73967E8


def test_a_checksum_s_start_is_solved_for_from_its_outputs():
    rows = [
        {"run": run, "byte": d[k], "crc": binascii.crc_hqx(bytes(d[: k + 1]), 0x1D0F)}
        for run, d in enumerate(drawn(range(256), 40, 30))
        for k in range(len(d))
    ]
    found = al.recover(al.read_log(rows), inputs=["byte"], outputs=["crc"])
    assert [*found.run({"byte": x} for x in b"123456789")][-1] == {"crc": 0xE5CC}
    assert "rows_seen" not in found.source


@pytest.fixture
def short_search(monkeypatch):
    """A table waits for the search for a formula to fail."""
    monkeypatch.setattr("algolearn.recovery.fit.search_context._THOROUGH_WORK", 1e8)


def test_a_table_refuses_the_entries_that_no_run_read(short_search):
    entries = random.Random(1).choices(range(1000), k=60)
    # The last few keys are so rare that some come in held-out runs only.
    keys = [*(x for x in range(40) if x != 7 for _ in range(20)), *range(40, 50)]
    found = al.recover(logged(0, lambda x, c: x + entries[c], drawn(keys, 150)))
    assert found.verified and found.verdict.held_out > 25
    assert found.function([3, 39, 3] * 20) == 20 * (2 * entries[3] + entries[39])
    for unread in (7, 55, -1):
        with pytest.raises(NotImplementedError, match="entry"):
            found.function([3, unread])


def test_a_table_is_not_keyed_by_a_remainder_that_nothing_bears_out(short_search):
    codes = dict(
        zip("abcdefgh", [".-", "-...", "-.-.", "-..", ".", "..-.", "--.", "...."], strict=True)
    )
    found = al.recover(logged("", lambda x, c: x + codes[c], map("".join, drawn("abcdefgh"))))
    assert found.function("head") == "......--.."
    with pytest.raises(NotImplementedError, match="entry"):
        found.function("i")


def test_a_table_whose_entries_hardly_come_again_is_a_gap(short_search):
    entries = random.Random(1).choices(range(1000), k=900)
    assert al.recover(logged(0, lambda x, c: x + entries[c], drawn(range(900), 60))).gaps


@pytest.mark.parametrize(
    "piece",
    [
        lambda c: f"{c:02x}",
        lambda c: f"[{c}],",
        lambda c: chr(c % 26 + 65),
        lambda c: "qwertyuiopasdfgh"[c >> 4] + "qwertyuiopasdfgh"[c & 15],
    ],
)
def test_a_text_is_built_a_piece_at_a_time(piece):
    found = al.recover(logged("", lambda x, c: x + piece(c), drawn(range(256))))
    data = list(range(256))
    assert found.function(data) == al.run(found.program, data) == "".join(map(piece, data))


def test_a_letter_is_told_by_its_class_and_other_kinds_are_refused():
    texts = ["".join(x) for x in drawn("abcdeXYZ0123")]
    found = al.recover(logged("", lambda x, c: x + ("#" if c.isdigit() else c), texts))
    assert found.function("Room101b9") == "Room###b#"
    with pytest.raises(NotImplementedError, match="kind"):
        found.function("a b")


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("crc16_ccitt", [list(b"123456789"), 9], 0x29B1),
        ("crc16_modbus", [list(b"123456789"), 9], 0x4B37),
        ("run_length", ["a" * 23 + "xyy"], "23a1x2y"),
        ("split_fields", ['one,"t,w,o",,three'], ["one", "t,w,o", "", "three"]),
        ("base64", ["hello 0 bob." * 5], base64.b64encode(b"hello 0 bob." * 5).decode()),
    ],
)
def test_a_log_of_another_language_s_program(shared, name, arguments, result):
    found = al.recover(al.read_log(shared / "logs" / f"{name}.jsonl.gz"))
    assert al.run(found.program, *arguments) == result


@pytest.mark.parametrize(
    ("name", "argument", "result"),
    [("luhn", "4539578763621486", True), ("roman", 4994, "MMMMCMXCIV")],
)
def test_a_log_with_a_table_in_one_arm(shared, short_search, name, argument, result):
    found = al.recover(al.read_log(shared / "logs" / f"{name}.jsonl.gz"))
    assert al.run(found.program, argument) == result
