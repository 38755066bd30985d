"""Ordinary Python, against the plain function."""

import random
import textwrap

import pytest
from oracles import check_agreement

import algolearn as al

HEADER = """\
import bisect, copy, functools, heapq, itertools, math, operator, sys
from collections import Counter, defaultdict, deque
from math import inf
STEPS = [(0, 1), (1, 0)]
def bump(a, by=1, *, at=0):
    a[at] += by
    return a[at]
def f(a, x):
"""

# The bodies of f, with a blank line between two.
TEXT = """\
return x / 4, x ** 2, 2 ** x, -x * 0.0, x & 3 | 8, x ^ 1, ~x, abs(x) << 2, x >> 1

return round(x / 2), round(x / 8, 2), int(x / 2), float(x), divmod(x, 3), divmod(x / 2, -1.5)

return math.sqrt(abs(x)), math.floor(x / 3), math.gcd(x, 12), math.pi * x, sys.maxsize

best = inf
for v in a:
    best = min(best, v)
return best, max(-float('inf'), x)

n = inf - inf
return n < x, not n >= x, n != n, min(n, x), min(x, n), bool(n)

t = 0
for v in a:
    t += v / 3
return t, sum(v / 10 for v in a), 2**63 - 1

t = x > 0
if x > 2:
    t = 5
return t, [t] * 2, True + True, True & t, max(True, 0)

return x or None, x and 0.0, a and a[0], a or [x], x > 0 and a or None

return isinstance(x, int), isinstance(a, (tuple, str)), isinstance(x > 0, int | float)

return a[1:], a[::-1], a[x:], a[:x:2], a + [x], a * 2, [*a, x, *range(2)], (x,) + (1,)

b = a
b += [x]
b *= 2
c = a
c = c + [1]
return b, c

a[1:2] = [7, 8]
del a[0]
a.insert(x, 9)
a.extend(a)
a.reverse()
return a.pop(), a.count(8)

m = [[0] * 2] * 2
m[0][1] = x / 2
n = [[0] * 2 for _ in range(2)]
n[1][0] = None
return m, n

m = [a, a[:]]
m[0].append(0.5)
return copy.deepcopy(m), m[1].copy(), a is m[0], a is m[1]

m = [[], [], []]
m[len(m[0])] += [x]
return m

return x in a, x not in [1, 2], x in range(3), a == [], a < [x], (x, 1) >= (1, x)

p, *q, r = a
(s, t), u = (r, p), q
return p, q, r, s, t, u

b = [1, 0]
b[1], b[0] = b
return b

return a.pop() + len(a), len(a) + a.pop(), a[-1], a.pop()

n = 0
while a and a.pop() > x:
    n += 1
return n, a == [] or a.pop() > 0

for v in a:
    if v > x:
        a.remove(v)
    elif len(a) < 9 and v == 0:
        a.append(1)

t = []
for i, (u, v) in enumerate(zip(a, reversed(a)), 1):
    t.append(i * u - v)
return t

for i in reversed(range(x)):
    if i in a:
        break
else:
    return None
return i

while x > 0:
    x -= 2
    if x == 1:
        break
else:
    x = 'even'
return x

return [(i, v) for i in range(x) for v in a if v > i if v != 3], [x for x in a], x

return any(bump(a) > 2 for _ in a), all(v > x for v in a), any(a), next((v for v in a if v), -1)

b = []
b.extend(v for v in a if v not in b)
return b, list(map(abs, filter(None, a)))

return [list(r) for r in zip(*[a, a[1:]])], [x + i - j for i, j in STEPS]

for v in (u + x for u in a if u):
    x += v
    if x > 5:
        break
return x

return [y for v in a if (y := v * x) > 0], x + (x := 5) + x, 1 if x > 0 else -1.0

return sorted(a), sorted(a, key=lambda v: v % 3, reverse=True), sorted(a, key=abs)

a.sort(key=lambda v: (a.count(v), -v))
return max(a, key=abs, default=None), min(x, 2, key=abs)

h = [(v % 2, v) for v in a]
heapq.heapify(h)
heapq.heappush(h, (x, x))
return heapq.heappop(h), h

a.sort()
bisect.insort(a, x)
return bisect.bisect_left(a, 1), max(range(len(a)), key=lambda i: a[i])

q = deque(a)
q.appendleft(x)
q.rotate(x)
return q.popleft(), list(q), q

a.append(0)
return bump(a), bump(a, by=x), bump(a, 2, at=-1), a[0] + bump(a)

t = 0
def go(i, k=2):
    nonlocal t
    t += k
    return t + go(i - 1) if i > 0 else len(a)
return t + go(x), t

def even(n):
    return n <= 0 or odd(n - 1)
def odd(n):
    return n > 0 and even(n - 1)
return even(x)

def g():
    return late
if x > 0:
    late = x
return g()

assert x != 1, 'no'
if x < 0:
    msg = f'{x!r} is bad'
    raise ValueError(msg)
return x

from heapq import heappush
h = []
heappush(h, x)
return h

s = 'abca' * 2
return s[x] == 'a', s[x] < s[1], s[1:x], [ord(c) for c in s if c in 'ab'], s > 'abd'

return str(x) + f'{x}:{x / 4}', int(str(x)), ''.join(map(str, a)), bin(x).count('1')

d = {}
for i, v in enumerate(a):
    d[v] = d.get(v, 0) + i
return d, [k + v for k, v in d.items()], x in d

d = {v: [v] for v in a}
d.setdefault(x, []).append(0.5)
del d[x]
return sorted(d.values()), {1: x, **d}

d = defaultdict(list)
for v in a:
    d[v % 2].append(v)
return len(d), d[5] == [], len(d), d

c = Counter(a)
c[x] += 1
return c[99], max(c, key=c.get), c

s = set(v * 7 for v in a)
s.add(x)
t = s
t |= {1}
return sorted(s - {0, 7}), len(s & set(a)), t

return list(set([v * 37 % 101 - 50 for v in range(x * x * 5)] + a)), {v for v in a}

b = [0]
return any(map(lambda v: bump(b, v) > 2, a)), b, max((bump(b) for _ in a), key=lambda v: b[0] % 3)

return type(x) is int, type(x > 0) in (int, float), type(a) != list, type(x / 2) == float

return f'{x:+04d}|{x / 3:8.3f}|{a}|{"a"!r:^6}|{x * 999:,}|{x:{len(a)}b}', '{1}{0!r}'.format(a, x)

return list(zip(a, a[:4], strict=True)), list(map(pow, a, itertools.count(1, 2)))

return list(itertools.product(*[a[:2]] * 2)), [*itertools.combinations_with_replacement(a, 2)]

return heapq.nsmallest(x, a), Counter(a).most_common(), set(a).isdisjoint([x]), repr((x,))

@functools.lru_cache
def g(v, w=1):
    return bump(a, w), v
a.append(0)
return g(1), g(1.0), g(True), g(1), g(1, 1), g(1.0, 1), g(x)

return '%d%% %5s|%-4d|%04d|%7.2f|%r' % (x / 2, a, x, -x, x / 3, 'a'), '%s' % a, '%03g' % (x * inf)

places = range(len(a))
return [a[i] for i in places if i + 1 in places], sum(places), [*range(x)[::-2]], next(iter(a), 0)

b = [0]
n = abs(x) + 1
first = list(itertools.islice((bump(b) for _ in itertools.count()), n))
return first, b, list(itertools.takewhile(lambda v: v < x, itertools.chain(a, b, 'ab'[2:])))

b = a + a + a
return sum((b.pop() for i in range(len(a))), len(b)), min((b.pop() for v in a), default=b[:])

a[x:] = (v + 1 for v in a)
return sorted((a.pop() for v in a[1:]), reverse=len(a) % 2)

for v in reversed(a):
    del a[:x]
    x += v
return x

for v in itertools.chain.from_iterable([v] * v for v in a):
    if v == x:
        break
    x -= 1
return x
"""
BODIES = [*TEXT.split("\n\n"), f"return [{'1, ' * 300}x]"]


def program_of(define, body):
    return define(HEADER + textwrap.indent(body, "    "))


@pytest.mark.parametrize("body", BODIES, ids=lambda body: body[:50])
def test_agrees_with_python(define, body):
    rng = random.Random(0)
    inputs = [
        ([rng.randint(-3, 5) for _ in range(rng.randint(0, 7))], rng.randint(-3, 6))
        for _ in range(60)
    ]
    program = program_of(define, body)
    assert check_agreement(program, inputs, definition=3) >= 25


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("STEPS.append(x)", "constant"),
        ("return sorted([1.0, inf - inf, 0.0])", "nan"),
        ("n = inf - inf\nreturn n in [n]", "nan"),
        ("return list({x, 1, 2} | {50})", "set_order"),
        ("return list(set(['a', 'b']))", "set_order"),
        ("d = {0: 0}\nfor k in d:\n    d[k + 1] = 0", "changed"),
        ("return (-x) ** 0.5", "unsupported"),
        ("return 3 ** (40 * x)", "overflow"),
        ("for i in range(x / 1):\n    pass", "type"),
        ("raise ValueError('never')", "raised"),
        ("assert x < 0", "assertion"),
        ("return list(zip(a, [1, 2], strict=True))", "value"),
        ("@functools.lru_cache(2)\ndef g(n):\n    return n and g(n - 1)\ng(x)", "cache_full"),
    ],
)
def test_what_the_machine_cannot_answer_is_an_error(define, body, cause):
    with pytest.raises(al.RunError) as caught:
        al.run(program_of(define, body), [1], 8)
    assert caught.value.cause == cause
