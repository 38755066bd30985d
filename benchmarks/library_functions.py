"""How many functions of real libraries come back, and whether any comes back wrong.

    apt-get download musl zlib1g libbsd0 && for x in *.deb; do dpkg -x $x root; done
    python benchmarks/library_functions.py root [--held-out] [--show] [NAME ...]

The functions are all that these libraries export whose only effect is on numbers, texts and arrays
that a signature can state: of musl, those of <ctype.h>, <string.h> and <strings.h>, `wmem*`, and
the integer functions of <stdlib.h> and <arpa/inet.h>; of zlib, the checksums and bounds; and of
libbsd, those of <string.h>. Other names for one of them are left out. A function is held out if the
SHA-256 of its name is a multiple of 3. Each is judged as in `recovered_binaries.py`, but by the
emulator alone.
"""

import argparse
import hashlib
import statistics
from collections import Counter
from pathlib import Path

import algolearn as al
from recovered_binaries import measured

BYTES = "unsigned char"
CLASSES = "alnum alpha ascii blank cntrl digit graph lower print punct space upper xdigit"
FUNCTIONS = {
    "libc.so": {
        " ".join(f"is{x}" for x in CLASSES.split()): "int f(int c)",
        "toascii tolower toupper abs ffs": "int f(int x)",
        "labs": "long f(long x)",
        "ffsl": "int f(long x)",
        "htonl": "uint32_t f(uint32_t x)",
        "htons": "uint16_t f(uint16_t x)",
        "atoi": "int f(char *s)",
        "atol a64l": "long f(char *s)",
        "l64a": "char *f(long x)",
        "rand_r": "int f(unsigned *seed)",
        "nrand48 jrand48": "long f(unsigned short state[3])",
        "strlen": "size_t f(char *s)",
        "strnlen": "size_t f(char *s, size_t most)",
        "strcmp strcasecmp strverscmp": "int f(char *s, char *t)",
        "strncmp strncasecmp": "int f(char *s, char *t, size_t most)",
        "strchr strchrnul strrchr": "char *f(char *s, int c)",
        "strspn strcspn": "size_t f(char *s, char *t)",
        "strstr strcasestr strpbrk": "char *f(char *s, char *t)",
        "strcpy stpcpy": f"{BYTES} *f({BYTES} to[strlen(s) + 1], char *s)",
        "strncpy stpncpy": f"{BYTES} *f({BYTES} to[n], char *s, size_t n)",
        "memchr memrchr": f"{BYTES} *f({BYTES} a[n], int c, size_t n)",
        "memcmp": f"int f({BYTES} a[n], {BYTES} b[n], size_t n)",
        "memcpy memmove": f"void f({BYTES} to[n], {BYTES} a[n], size_t n)",
        "memccpy": f"{BYTES} *f({BYTES} to[n], {BYTES} a[n], int c, size_t n)",
        "memset": f"void f({BYTES} a[n], int c, size_t n)",
        "memmem": f"{BYTES} *f({BYTES} a[n], size_t n, {BYTES} b[m], size_t m)",
        "swab": f"void f({BYTES} a[n], {BYTES} to[n], ssize_t n)",
        "wmemchr": "wchar_t *f(wchar_t a[n], wchar_t c, size_t n)",
        "wmemcmp": "int f(wchar_t a[n], wchar_t b[n], size_t n)",
        "wmemcpy wmemmove": "void f(wchar_t to[n], wchar_t a[n], size_t n)",
        "wmemset": "void f(wchar_t a[n], wchar_t c, size_t n)",
    },
    "libz.so.1.*": {
        "adler32 crc32": f"uint32_t f(uint32_t start, {BYTES} a[n], unsigned n)",
        "adler32_combine crc32_combine": "uint32_t f(uint32_t x, uint32_t y, unsigned length)",
        "crc32_combine_gen": "uint32_t f(unsigned length)",
        "crc32_combine_op": "uint32_t f(uint32_t x, uint32_t y, uint32_t op)",
        "compressBound": "unsigned long f(unsigned long length)",
    },
    "libbsd.so.0.*": {
        "strlcpy strlcat": f"size_t f({BYTES} to[n], char *s, size_t n)",
        "strnstr": "char *f(char *s, char *t, size_t most)",
        "explicit_bzero": f"void f({BYTES} a[n], size_t n)",
        "strmode": "void f(unsigned mode, char text[12])",
    },
}


def is_held_out(name):
    return int(hashlib.sha256(name.encode()).hexdigest(), 16) % 3 == 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("root", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--held-out", action="store_true")
    parser.add_argument("--show", action="store_true", help="Print each program.")
    parser.add_argument("--limit", type=float, default=0, help="The seconds of CPU for each.")
    options = parser.parse_args()
    outcomes, seconds = Counter(), []
    for file, groups in FUNCTIONS.items():
        path = next(options.root.rglob(file))
        for names, signature in groups.items():
            for name in names.split():
                if is_held_out(name) == options.held_out and name in (options.names or [name]):
                    binary = al.binary(path, name, signature)
                    outcome, taken, _ = measured(binary, show=options.show, limit=options.limit)
                    outcomes[outcome] += 1
                    seconds.append(taken)
                    print(f"{name}: {outcome}, {taken:.1f} s", flush=True)
    print(f"{dict(outcomes)}, {outcomes['right'] / outcomes.total():.0%} right", end="")
    print(f"; median {statistics.median(seconds):.1f} s of CPU")


if __name__ == "__main__":
    main()
