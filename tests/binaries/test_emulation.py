"""A compiled function gives the right result under the emulator, or a clear error."""

import random
import sys

import pytest

import algolearn as al

PROCESSORS = ["x86-64", "aarch64", "arm", "thumb"]
SORT = "void f(int a[n], int n)"


@pytest.mark.parametrize("processor", PROCESSORS)
def test_arguments_and_results_follow_each_convention(library, processor):
    def function(name, signature):
        return al.binary(library(processor), name, signature)

    items = [5, -(2**31), 3, 3, 2**31 - 1]
    function("insertion", SORT)(own := items.copy(), len(items))
    assert own == sorted(items)
    assert function("backwards", "char *f(const char *text)")("stressed") == "desserts"
    function("shout", "void f(char *text)")(letters := list("a-z"))
    assert letters == list("A-Z")
    function("transpose", "void f(int n, int m[n][n])")(2, table := [[1, 2], [3, 4]])
    assert table == [[1, 3], [2, 4]]
    mixture = function(
        "mixture", "double f(int, double, int64_t, float, int, int, int, int, short)"
    )
    assert mixture(1, 0.5, -7 << 32, 0.25, 10, 100, 1000, 10000, -3) == 11101.75


@pytest.mark.parametrize("processor", PROCESSORS)
@pytest.mark.parametrize(
    ("name", "cause", "words"),
    [
        ("endless", "step_limit", "does not end within"),
        ("wild", "wild_access", "wild access, at 0x8"),
        ("talkative", "import", "calls puts"),
        ("greedy", "memory_limit", "more memory than the limit"),
        ("bottomless", "memory_limit", "stack overflows"),
        ("calls_the_system", "syscall", "system call"),
    ],
)
def test_a_run_is_confined(library, processor, name, cause, words):
    function = al.binary(library(processor, "O0"), name, "int f(int x)")
    with pytest.raises(al.RunError, match=words) as error:
        function(1, instructions=20_000_000 if name == "bottomless" else 10_000)
    assert error.value.cause == cause


def test_a_function_that_always_fails_is_refused_with_the_cause(library):
    with pytest.raises(al.RunError, match=r"no run .* calls puts"):
        al.recover(al.binary(library(), "talkative", "int f(int x)"))


def test_a_read_past_an_array_is_no_run(library):
    function = al.binary(library(), "total", "int f(int a[2], int n)")
    with pytest.raises(al.RunError, match=r"input 1: .*wild access"):
        al.record(function, [([1, 2], 2), ([1, 2], 3)])


def test_an_executable_is_entered_at_an_address(library):
    from elftools.elf.elffile import ELFFile

    path = library("x86-64", "O1", "-static", "-Wl,-e,total,--unresolved-symbols=ignore-all")
    with path.open("rb") as file:
        address = ELFFile(file)["e_entry"]
    assert al.binary(path, hex(address), "int f(int a[n], int n)")([1, 2, 4], 3) == 7
    with pytest.raises(al.InputError, match="no code at"):
        al.binary(path, 0x7000_0000, "int f(int x)")
    with pytest.raises(al.InputError, match="did you mean total"):
        al.binary(path, "totals", "int f(int x)")


@pytest.mark.parametrize(
    ("signature", "words"),
    [
        ("int f(int a[], int n)", "length of a"),
        ("int f(int a[m], int n)", "length of a"),
        ("int f(struct node *list)", "structures"),
        ("int f(void *p, int n)", r"unsigned char p\[n\]"),
        ("int f(void)", "no arguments"),
        ("int f(int x, ...)", "not taken"),
        ("int f(int x, int x)", "one name"),
        ("int x", "one function"),
        ("f(int", "no C prototype"),
    ],
)
def test_a_bad_signature_is_refused(library, signature, words):
    with pytest.raises(al.InputError, match=words):
        al.binary(library(), "total", signature)


@pytest.mark.parametrize("arguments", [([1], 2), ([1.5], 1), ([2**31], 1), ("a", 1), ([1],)])
def test_arguments_that_do_not_suit_are_refused(library, arguments):
    with pytest.raises(al.InputError):
        al.binary(library(), "insertion", SORT)(*arguments)


def test_a_damaged_or_foreign_file_gives_only_clear_errors(library, tmp_path):
    whole, path, rng = library().read_bytes(), tmp_path / "damaged.so", random.Random(0)
    for content, words in [
        (b"MZ\x90", "not an ELF"),
        (whole[:300], "damaged"),
        (whole[:18] + b"\xf3\0" + whole[20:], "RISC-V"),
    ]:
        path.write_bytes(content)
        with pytest.raises(al.FileError, match=words):
            al.binary(path, "insertion", SORT)
    refused = 0
    for _ in range(40):
        content = bytearray(whole)
        for _ in range(12):
            content[rng.randrange(4, 1500)] = rng.randrange(256)
        path.write_bytes(content)
        try:
            al.binary(path, "insertion", SORT)([2, 1], 2, instructions=1000)
        except al.AlgolearnError:
            refused += 1
    assert refused > 5


def test_without_the_extra_the_error_gives_the_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "unicorn", None)
    with pytest.raises(al.BackendError, match=r'pip install "\.\[binary\]"'):
        al.binary("any.so", "f", "int f(int x)")
