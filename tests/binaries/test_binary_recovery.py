"""A stripped function comes back as Python that gives its answers, or refuses."""

import math
import random
import runpy
import subprocess
import sys

import numpy as np
import pytest

import algolearn as al
from algolearn.recovery.ask.overflow import Width, with_widths

SORT = "void f(int a[n], int n)"


def recovered(path, name, signature):
    found = al.recover(al.binary(path, name, signature))
    assert found.verified, found
    return found


@pytest.mark.parametrize(
    "build", [("x86-64", "O0"), ("aarch64", "O2"), ("arm", "Os"), ("thumb", "O2")], ids=str
)
def test_a_sort_comes_back(library, build):
    rng = random.Random(0)
    items = [rng.randint(-(2**31), 2**31 - 1) for _ in range(300)]
    recovered(library(*build), "insertion", SORT).function(own := items.copy(), len(items))
    assert own == sorted(items)


def test_a_vectorized_sum_is_a_plain_loop_that_wraps(library):
    found = recovered(library("x86-64", "O2"), "total", "int f(int a[n], int n)")
    assert found.function(list(range(1000)), 1000) == sum(range(1000))
    assert found.function([2**31 - 1, 5], 2) == -(2**31) + 4
    assert found.source.count("a[") == 1


def test_inputs_are_steered_to_a_magic_number_and_a_threshold(library):
    function = recovered(library("aarch64", "O2"), "magic", "int f(int x, int y)").function
    assert [function(x, 9) for x in (333333, 333334, 333335, 7301, 7302)] == [1, 9, 1, 2, 1]


def test_a_branch_that_no_input_took_is_a_guard(library):
    found = recovered(library("x86-64", "O0"), "needle", "int f(unsigned x)")
    assert "0 of its 1 branch" in str(found)
    assert found.function(100) == 1
    with pytest.raises(NotImplementedError, match="the other way"):
        found.function(1234567 * 7)


def test_recursion_comes_back_as_calls(library):
    found = recovered(library("thumb", "O0"), "paths", "unsigned f(unsigned n, unsigned k)")
    assert found.source.count("recovered(") == 3
    assert found.function(9, 7) == math.comb(16, 7)


def test_texts_and_tables_are_taken_as_the_signature_says(library):
    backwards = recovered(library(), "backwards", "char *f(char *text)").function
    assert backwards("live on time") == "emit no evil"
    with pytest.raises(NotImplementedError, match="ASCII"):
        backwards("é")
    recovered(library(), "shout", "void f(char *text)").function(letters := list("`az{"))
    assert letters == list("`AZ{")
    table = [[5 * i + j for j in range(5)] for i in range(5)]
    recovered(library(), "transpose", "void f(int n, int m[n][n])").function(5, table)
    assert table == [[5 * j + i for j in range(5)] for i in range(5)]


def test_floats_are_rounded_as_the_processor_does(library):
    blend = recovered(library("x86-64", "O2"), "blend", "float f(float x, float y)").function
    for x, y in np.random.default_rng(0).normal(0, 1000, (100, 2)).astype(np.float32):
        assert blend(float(x), float(y)) == np.float32(0.25) * x + y


@pytest.mark.parametrize("seed", range(2))
def test_a_boundary_that_seldom_changes_the_result_is_exact(library, seed):
    binary = al.binary(library("x86-64", "O2"), "checks_out", "int f(char *text)")
    checks_out = al.recover(binary, seed=seed).function
    assert [checks_out("9" * 9 + x) for x in ("98", ":7", "/99")] == [1, 0, 0]
    assert [checks_out("9" * 54 + x) for x in "01"] == [1, 0]


def test_an_array_with_no_length_is_refused(library):
    with pytest.raises(al.InputError, match=r"as in `a\[n\]`"):
        al.recover(al.binary(library(), "total", "int f(const int *a, int n)"))


def test_obfuscation_leaves_no_trace(library):
    found = recovered(library("x86-64", "O0"), "flattened", "unsigned f(unsigned a, unsigned b)")
    assert found.function(2**31, 3 * 2**20) == 2**20
    assert not found.guards and len(found.source.splitlines()) <= 5


@pytest.mark.parametrize(("name", "words"), [("ticket", "keeps state"), ("linked", "by pointers")])
def test_what_is_no_function_of_its_arguments_alone_is_a_named_gap(library, name, words):
    found = al.recover(al.binary(library(), name, "int f(int n)"))
    assert words in found.gaps[0]


def test_a_log_has_only_the_variables_of_the_source(library):
    log = al.record(al.binary(library("x86-64", "O0"), "insertion", SORT), runs=30, seed=0)
    assert len(log.variables) == len(["a", "n", "i", "j", "key"])
    for first, last in zip(
        log.variables["a"][log.previous < 0], log.variables["a"][log.last], strict=True
    ):
        assert last == sorted(first)


def test_the_commands_take_a_library(library, tmp_path):
    def command(*words):
        call = [sys.executable, "-m", "algolearn", *words, f"{library()}:total"]
        return subprocess.run(call, cwd=tmp_path, capture_output=True, text=True)

    signature = "--signature", "int f(int a[n], int n)"
    (tmp_path / "given.py").write_text("CASES = [([3, 4], 2), ([9], 1)]")
    assert command("record", *signature, "--inputs", "given.py:CASES").returncode == 0
    log = al.read_log(tmp_path / "total.jsonl")
    assert log.returned[log.last].tolist() == [7, 9]
    assert command("recover", *signature, "--out", "found.py").returncode == 0
    assert runpy.run_path(str(tmp_path / "found.py"))["recovered"]([1, 2, 3], 3) == 6
    assert "--signature" in command("recover").stderr


def test_a_width_wraps_an_expression_of_several_lines():
    source = "def f(x):\n    x += (\n        2 * x\n        + 1\n    )\n    return x\n"
    wrapped = with_widths(source, {"x += 2 * x + 1": Width(8, False)})
    exec(wrapped, scope := {})
    assert (scope["f"](100), wrapped.splitlines()[5]) == (301 % 256, "    return x")


def test_a_conditional_store_leaves_later_thumb_code_unconditional(library):
    binary = al.binary(library("thumb", "O2"), "stores_if_positive", "int f(int *cell, int x)")
    log = al.record(binary, [([0], 3), ([0], 9), ([0], -1)])
    assert log.returned[log.last].tolist() == [7, 7, 7]
