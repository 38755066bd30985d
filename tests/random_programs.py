"""Random programs of the subset. Every loop and every recursion in them ends.

The grammar is a table of templates for each kind of phrase. In a template, `<kind>` is a new phrase
of that kind, and `<$kind>` is one that stays the same throughout the template. Each program leaves
out some kinds of value, so that some programs hold only integers, and the others mix a few types
thoroughly.
"""

import math
import random
import re

HEADER = """\
import bisect, copy, functools, heapq, itertools, math, operator
from collections import Counter, defaultdict, deque
from math import inf, nan
K = 7
STEPS = [(0, 1), (1, -1), (0, 0)]
"""

# The kinds that a program may lack, each with the variables that it brings.
OPTIONAL = {
    "real": ["u, v = x / 2, r[0]"],
    "items": ["c = [x, 0, 2]"],
    "rows": ["m = [b, [2, x], b]"],
    "pairs": ["p = [(1, x), (0, 2), (1, -1)]"],
    "text": ["s = 'abca'"],
    "dict": ["d = {0: x, 2: 1}"],
    "set": ["t = {x}"],
    "deque": ["q = deque(a)"],
    "any": ["o = None"],
    "nested": [
        "def inner(k, by=2):",
        "    nonlocal w",
        "    w += by",
        "    return w + inner(k - 1) if 0 < k < 3 else b[0] - k",
        "@functools.cache",
        "def remembered(k): return inner(k) + y",
    ],
}

# Templates are parted by " ; " or a new line, and "¶" within one starts another line of code.
# Those of a kind that end in "." hold nothing deeper, and so end the expansion.
TEMPLATES = {
    "name": "x ; y ; z ; w",
    "array": "a ; a ; b",
    "relation": "< ; <= ; == ; != ; > ; >=",
    "slice": "1: ; :-1 ; ::-1 ; <int>: ; :<int> ; <int>:<int> ; <int>::2 ; <int>:<int>:-1 ; :",
    "index": "0 ; -1 ; 1 ; n - 1 ; n ; -n",
    "cell": "<array>[<index>] ; <$array>[<int> % len(<$array>)]",
    "target": "<name> ; <name> ; <cell>",
    "int.": "<name> ; <name> ; <name> ; <name> ; <name> ; <name> ; K ; 0 ; 1 ; 2 ; -3 ; True",
    "int": """
        (<int> + <int>) ; (<int> - <int>) ; (<int> * <int>) ; (<int> + 1) ; (<int> - 2) ; (-<int>)
        (<int> + 2147483648) ; (<int> // 2) ; (<int> // -3) ; (<int> % 4) ; (<int> % -5)
        (<int> // (<int> or 1)) ; (<int> % (<int> | 1)) ; <cell> ; <cell> ; <cell> ; len(<array>)
        min(<array>) ; max(<array>) ; abs(<int>) ; min(<int>, <int>) ; max(<int>, <int>, <int>)
        (<int> & <int>) ; (<int> | <int>) ; (<int> ^ <int>) ; (~(+<int>)) ; (<int> << <int> % 50)
        (<int> >> <int> % 70) ; (<int>) ** 2 ; pow(<int>, 5, 7) ; divmod(<int>, -4)[<int> % 2]
        (<test>) * 1 ; (<int> <relation> <int>) ; (<int> and <int>) ; (<int> or <int>)
        (<int> if <test> else <int>) ; <call> ; <call> ; len([<int>] * (<int> % 4))
        (z := <int>) ; math.gcd(<int>, <int>) ; round(<int>, -1) ; (<int>).bit_length()
        int(<finite>) ; round(<finite>) ; math.floor(<finite>) ; math.ceil(<finite>)
        sum(<items>) ; len(<list>) ; min(<list>, default=<int>) ; <list>.count(<int>)
        max(<list> + [0], key=lambda e: <key>) ; next((e for e in <items> if <filter>), 5)
        (<$list_name>.pop() if len(<$list_name>) > 3 else 0) ; (<list> + [<$name>]).index(<$name>)
        bisect.bisect_left(sorted(<items>), <int>) ; sum(e * <int> for e in <items> if <filter>)
        <row>[<int> % 2] ; len(<rows>) ; <pair>[<int> % 2] ; len(<text>) ; ord(<letter>)
        <text>.find(<text>) ; <text>.count(<letter>) ; int(str(<int> + 0)) ; len(<dict>)
        <dict>.get(<int>, <int>) ; <dict_name>.setdefault(<int> % 5, <int>) ; len(<set>)
        <dict_name>.pop(<int>, 0) ; sum(<set>) ; <deque>[<index>] ; <nested> ; <nested>
        (<$deque>.popleft() if len(<$deque>) > 3 else 1)
        max(<items>, key=lambda e: <key>, default=0) ; functools.reduce(operator.xor, <items>, 1)
        functools.reduce(lambda k, e: k - e + <int>, [*<items>, 1])
        sum((e + <int> for e in <list_name>), len(<list_name>))
    """,
    "nested.": "inner(<name>)",
    "nested": "inner(<int>) ; inner(<int>, <int>) ; inner(by=<int>, k=<int>) ; remembered(<int>)",
    "real_name": "u ; v ; r[<index>]",
    "finite": "max(-1e9, min(1e9, <real>)) ; (<int> / 2) ; (<int> % 99 / 8)",
    "real.": "<real_name> ; <real_name> ; <real_name> ; 0.0 ; (-0.0) ; 0.1 ; 2.5 ; inf ; nan",
    "real": """
        (<real> + <real>) ; (<real> - <real>) ; (<real> * <real>) ; (<real> / (<real> or 3))
        (<int> / (<int> or 7)) ; (<real> * <int>) ; (<int> - <real>) ; (<real> + <int>) ; (-<real>)
        (<real> // (<real> or -1.5)) ; (<real> % (<int> or -2)) ; abs(<real>) ; float(<int>)
        min(<real>, <real>) ; max(<real>, <int>) ; min(<int>, <real>, <real>) ; max(r) ; sum(r)
        round(<real>, <int> % 3) ; math.sqrt(abs(<real>)) ; math.copysign(<real>, <finite>)
        abs(<finite>) ** 0.5 ; 2 ** (<int> % 5 - 2) ; math.atan2(<real>, <real>) ; 1e308
        (<real> if <test> else <int>) ; (<real> or <int>) ; (<int> and <real>) ; (v := <real>)
        divmod(<real>, 0.75)[<int> % 2] ; sum(e / 10 for e in <items>) ; 9007199254740993
        math.log(1 + abs(<real>)) ; math.hypot(<finite>, <int>) ; math.exp(-abs(<real>))
    """,
    "test.": "<name> <relation> <name> ; <name>",
    "test": """
        <int> <relation> <int> ; <int> <relation> <int> ; <int> <relation> <int> <relation> <int>
        (<test>) and (<test>) ; (<test>) or (<test>) ; not (<test>) ; <int> <relation> <int>
        (<test>) and (<test>) or (<test>) ; <int> ; not b ; <real> <relation> <real>
        <real> <relation> <int> ; <int> <relation> <real> <relation> <real> ; not <real>
        not <real> <relation> <real> ; math.isnan(<real>) ; <int> in <list> ; <int> not in <list>
        <list> <relation> <list> ; <list_name> is <list_name> ; not <list> ; <int> in range(<int>%9)
        any(<filter> for e in <items>) ; all(<filter> for e in <items>) ; all(<list>)
        <pair> <relation> <pair> ; <pair> in <pairs> ; <row> is <array> ; <row> in <rows>
        <text> <relation> <text> ; <letter> <relation> <letter> ; <letter> in <text> ; not <text>
        <text>.startswith(<text>) ; <int> in <dict> ; <dict> == <dict> ; <int> in <set>
        <set> <relation> <set> ; <int> in <deque> ; <any> is None ; <any> == <any> ; not <any>
        isinstance(<any>, (int, str)) ; isinstance(<real>, float) ; type(<any>) in (int, list)
        any(map(lambda e: <filter>, <items>)) ; type(<int>) is not bool ; <set>.isdisjoint(<list>)
    """,
    "key": "-e ; e % 3 ; (e % 2, <int>) ; abs(e - <int>) ; e > <int>",
    "filter": "e <relation> <int> ; e % 2 ; e and (<test>)",
    "list_name": "a ; b ; c",
    "list.": "<list_name>",
    "list": """
        [<int>, <int>] ; [] ; <list>[<slice>] ; (<list> + <list>) ; (<list> * (<int> % 3))
        [*<items>, <int>] ; list(<items>) ; sorted(<items>) ; sorted(<items>, key=lambda e: <key>)
        sorted(<list>, key=abs, reverse=<int> > 0) ; [e + <int> for e in <items> if <filter>]
        [e * k for e in <items> for k in range(e % 3)] ; <list>.copy() ; (<list> or <list>) ; <row>
        (<list> if <test> else <list>) ; sorted(<set>) ; [x for x in <items>]
        heapq.nlargest(2, <items>, key=lambda e: <key>) ; heapq.nsmallest(<int>, <list>)
    """,
    "items.": "<list_name>",
    "items": """
        <list> ; <list> ; range(<int> % 5) ; range(<int> % 5, -1, -2) ; reversed(<list>)
        (e - <int> for e in <items> if <filter>) ; map(abs, <items>) ; filter(None, <items>)
        map(lambda e: e + <int>, <items>) ; <pair> ; <dict> ; <dict>.values() ; <deque>
        (i - e for i, e in <couples>) ; reversed(range(<int> % 4)) ; map(ord, <text>)
        itertools.islice(<items>, 2) ; itertools.takewhile(lambda e: <filter>, <items>)
        itertools.chain(<list>, <list>) ; range(<int> % 5)[<slice>] ; iter(<items>)
        itertools.chain.from_iterable(<rows>)
        itertools.accumulate(<items>) ; map(lambda e, k: e * k - <int>, <list>, <list>)
    """,
    "couples": """
        enumerate(<items>) ; enumerate(<list>, 1) ; zip(<list>, <list>) ; <pairs> ; <dict>.items()
        zip(range(<int> % 5), reversed(<list>)) ; STEPS ; itertools.pairwise(<items>)
        zip(itertools.count(<int> + 0), <list>) ; zip(<$list_name>, <$list_name>, strict=True)
        itertools.combinations(<list>[:3], 2) ; itertools.product(<list>[:2], range(2))
        Counter(<items>).most_common(2)
    """,
    "rows_name": "m",
    "row": "<rows_name>[<index>]",
    "rows.": "m",
    "rows": """
        [<array>, <row>, [<int>, 1]] ; ([[<int>, 0]] * 3) ; [[e, <int>] for e in range(3)]
        <rows>[::-1] ; copy.deepcopy(<rows>) ; [e[:] for e in <rows>] ; sorted(<rows>)
        ([list(e) for e in zip(*<rows>)] + m)[:3]
    """,
    "pairs_name": "p",
    "pair": "<pairs_name>[<index>] ; (<int>, <int>) ; min(<pairs>) ; divmod(<int>, 3)",
    "pairs.": "p",
    "pairs": """
        sorted(<pairs>) ; sorted(<pairs>, key=lambda e: e[1]) ; (list(<couples>) + p)[:4]
        [(k, e) for e, k in <pairs>] ; [<pair>, <pair>, <pair>]
    """,
    "text_name": "s",
    "letter": "<text_name>[<index>] ; chr(97 + <int> % 3) ; 'a'",
    "text.": "s ; s ; '' ; 'b' ; 'ca'",
    "text": """
        <text>[<slice>] ; (<text> + <text>) ; <letter> * (<int> % 3) ; str(<int>) ; str(<real>)
        <text>.upper() ; <text>.join(map(str, <items>)) ; f'{<name>}-{s}' ; bin(<int>)
        <text>.replace(<letter>, <text>) ; ''.join(sorted(<text>)) ; max(<text>, <text>)
        f'{<real_name>:.2f}' ; format(<int>, '03b') ; str(<list>) ; '{}:{:>3}'.format(<int>, s)
        ('%3d%s' % (<int>, <text>)) ; ('%08.1f' % <real>)
    """,
    "dict_name": "d",
    "dict.": "d",
    "dict": """
        {<int>: <int>, <int>: <int>} ; {e % 4: <int> for e in <items>} ; dict(<couples>)
        <dict>.copy() ; {**<dict>, 1: <int>} ; dict(Counter(<items>)) ; dict.fromkeys(<items>, 1)
    """,
    "set_name": "t",
    "set.": "t",
    "set": """
        {<int>, <int>} ; set(<items>) ; {e % 3 for e in <items>} ; (<set> | <set>)
        (<set> & <set>) ; (<set> - <set>) ; (<set> ^ <set>) ; <set>.union(<items>)
    """,
    "deque": "q",
    "any_name": "o",
    "any.": "o ; o ; None ; <name>",
    "any": """
        <int> ; <real> ; <list> ; <text> ; <pair> ; <rows> ; <dict> ; <set> ; (<test>)
        (<any>, <any>) ; [<any>] ; (<any> or <any>) ; (<any> and <any>) ; <dict>.get(<int>)
        (<any> if <test> else <any>)
    """,
    "change": """
        <$list_name>.append(<int>) ; <$list_name>.insert(<int>, <int>) ; <$list_name> += <list>
        <$list_name>.extend(<list>) ; <$list_name> *= 2 ; <$list_name>[1:2] = <list> + [0]
        heapq.heappush(<$list_name>, <int>) ; bisect.insort(<$list_name>, <int>)
    """,
    "cut": """
        <$list_name>.pop(<index>) ; del <$list_name>[<index>] ; del <$list_name>[1:2]
        <$list_name>.remove(<$list_name>[<index>]) ; <name> = heapq.heappop(<$list_name>)
    """,
    "simple": """
        <target> = <int> ; <target> = <int> ; <target> = <target> = <int> ; <target> += <int>
        <target> -= <int> ; <target> *= <int> ; <target> ^= <int> ; <target> //= 2
        <target>, <target> = <int>, <int> ; <$cell>, <$target> = <$target>, <$cell> ; x, y = y, x
        x, y, z = y + 1, z - 1, x ; a, b = b, a ; b = a ; b = [<int>] * len(a) ; <call> ; pass
        <target>, <target> = <two> ; late = <int> ; if x > -2: x = late ; <nothing>
        print(<int>, <int>) ; try: <target> = <int>¶except IndexError: raise ValueError
        assert <int> != 5, 'five' ; if <int> == 6: raise ValueError(f'{x} is bad')
        <real_name> = <real> ; <real_name> = <real> ; <real_name> += <real> ; <real_name> *= <int>
        <real_name> /= <real> or 2 ; <real_name>, <real_name> = <real>, <int>
        <list_name> = <list> + [1, 2, 3] ; <list_name> = <list_name> ; <list_name>.reverse()
        if len(<$list_name>) < 9: <change> ; if len(<$list_name>) < 9: <change>
        if len(<$list_name>) > 3: <cut> ; if len(<$list_name>) > 3: <cut> ; <list_name>.sort()
        <list_name>.sort(key=lambda e: e % 3, reverse=True) ; heapq.heapify(<list_name>)
        <target>, *c, <target> = <list> + a + [1, 2] ; <$list_name>[::-1] = <$list_name>
        <rows_name> = <rows> ; <row>[<int> % 2] = <int> ; <row>[0] += <int> ; <row> = <array>
        <row>, <row> = <row>, <row> ; b = <row> if len(m[0]) > 9 else m[0] + [4]
        <pairs_name> = <pairs> ; <target>, <target> = <pair> ; (x, y), z = <pair>, <int>
        heapq.heapreplace(<pairs_name>, <pair>) ; <pairs_name>[<index>] = <pair>
        <text_name> = (<text> + 'abc')[:9] ; <text_name> += <letter> ; <dict_name> = <dict>
        <dict_name>[<int>] = <int> ; <dict_name>[<$name>] = d.get(<$name>, 0) + 1
        if <$name> in <dict_name>: del d[<$name>] ; <dict_name>.update(<dict>)
        <dict_name> = defaultdict(int)¶d[<int>] += d[<int>] + 1 ; <set_name> = <set>
        <set_name>.add(<int>) ; <set_name>.discard(<int>) ; <set_name> |= <set>
        <set_name> -= <set> ; if len(q) < 9: <deque>.append(<int>) ; <deque>.rotate(<int>)
        if len(q) < 9: <deque>.appendleft(<int>) ; <any_name> = <any> ; <any_name> = <any>
    """,
    "for": """
        for <$counter> in range(<bounds>):¶    y += <$counter>
        for <$counter> in range(<bounds>):¶    y += <$counter>
        for <$counter> in <items>:¶    y += <$counter>
        for <$counter> in <$list_name>:¶    if len(<$list_name>) > 3 and <$counter>: <cut>
        for <$counter> in <$list_name>:¶    if len(<$list_name>) < 9: <change>
        for <$counter> in reversed(<$list_name>):¶    if len(<$list_name>) > 3: <cut>
        for i, <name> in <couples>:¶    y -= i ; for <real_name> in r:¶    v += u
        for c in <rows>:¶    c = c + [1] ; for letter in <text>:¶    y += letter < 'b'
    """,
    "counter": "i ; j ; x",
    "bounds": """
        <int> % 4 ; n ; len(b) ; <int> % 4, <int> % 4 ; <int> % 4, <int> % 4, -1
        <int> % 4, <int> % 7, 2 ; <int> % 4, <int> % 4, <int> % 2 * 3 - 1
    """,
}
GRAMMAR = {kind: re.split(r" ; |\n\s*", text.strip()) for kind, text in TEMPLATES.items()}
# The optional kind that each other kind needs.
NEEDS = {
    **{kind: kind for kind in OPTIONAL},
    **{f"{kind}_name": kind for kind in OPTIONAL},
    **dict.fromkeys(["list", "list_name", "couples"], "items"),
    **{"finite": "real", "row": "rows", "pair": "pairs", "letter": "text"},
}
PHRASE = re.compile(r"<(\$?)([a-z_]+)>")
# What a helper must return to be called as each of these kinds, and what stands in if none does.
CALLS = {"call": ("value", "y"), "two": ("pair", "1, 2"), "nothing": ("none", "pass")}


class Writer:
    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.shapes = {name: rng.choice(["value", "value", "pair", "none"]) for name in "gh"}
        self.shapes["f"] = "all"
        share = rng.choice([0, 0.2, 0.2, 0.5, 1])
        self.kinds = [kind for kind in OPTIONAL if rng.random() < share]
        if share and "items" not in self.kinds and self.kinds != ["real"]:
            self.kinds.append("items")
        self.grammar = {kind: list(filter(self.allows, own)) for kind, own in GRAMMAR.items()}
        self.loops = 0

    def allows(self, template):
        needed = {NEEDS[kind] for _, kind in PHRASE.findall(template) if kind in NEEDS}
        return needed <= set(self.kinds)

    def phrase(self, kind, depth, fixed=None, plain=False):
        """`plain` leaves out `:=`, which Python forbids in parts of a comprehension."""
        if kind in CALLS:
            shape, otherwise = CALLS[kind]
            names = [name for name, own in self.shapes.items() if own == shape]
            call = f"{self.rng.choice(names)}(<array>, <int>, n - 1, r)" if names else otherwise
            return self.filled(call, depth, {}, plain)
        ends = f"{kind}." in self.grammar
        templates = self.grammar[kind]
        if ends and (depth <= 0 or self.rng.random() < 0.2):
            templates = self.grammar[f"{kind}."]
        template = self.rng.choice([t for t in templates if not (plain and ":=" in t)])
        shared = fixed if kind in ("change", "cut") else {}
        return self.filled(template, depth - ends, shared, plain)

    def filled(self, template, depth, fixed, plain=False):
        plain = plain or any(word in template for word in (" for ", "lambda"))

        def part(match):
            same, kind = match.groups()
            if not same:
                return self.phrase(kind, depth, fixed, plain)
            if kind not in fixed:
                fixed[kind] = self.phrase(kind, depth, fixed, plain)
            return fixed[kind]

        return PHRASE.sub(part, template)

    def lines(self, kind, depth):
        return self.phrase(kind, depth).split("¶")

    def result(self):
        if self.shape == "all":
            first_lines = [OPTIONAL[kind][0] for kind in self.kinds if kind != "nested"]
            return "return x, y, z, w, b, " + ", ".join(x.partition(" =")[0] for x in first_lines)
        if self.shape == "none":
            return "return"
        return "return " + self.filled("<int>" if self.shape == "value" else "y, <int>", 2, {})

    def statement(self, depth, in_loop):
        kind = self.rng.choice(["simple", "simple", "if", "if", "for", "for", "while"])
        if kind == "simple" or not depth:
            return self.lines("simple", self.rng.choice([1, 1, 2, 3]))
        lines = []
        if kind == "if":
            for head in ["if", "elif", "else"][: self.rng.randint(1, 3)]:
                lines.append("else:" if head == "else" else f"{head} {self.phrase('test', 3)}:")
                lines += self.block(depth - 1, in_loop)
            return lines
        self.loops += 1
        fuel = f"fuel{self.loops}"
        if kind == "for":
            lines = self.lines("for", 2)
        else:
            lines = [f"while {self.rng.choice(['True', *self.lines('test', 2) * 2])}:"]
        lines = [f"{fuel} = 4", *lines, f"    {fuel} -= 1", f"    if {fuel} < 0: break"]
        lines += self.block(depth - 1, True)
        return lines + (["else:", *self.block(0, in_loop)] if self.rng.random() < 0.2 else [])

    def block(self, depth, in_loop=False):
        lines = []
        for _ in range(self.rng.randint(1, 3)):
            lines += self.statement(depth, in_loop)
        if depth < 2 and self.rng.random() < 0.15:
            lines.append(self.rng.choice(["break", "continue"]) if in_loop else self.result())
        return ["    " + line for line in lines]

    def function(self, name):
        self.shape = self.shapes[name]
        base = {"pair": "return x, 1", "none": "return"}.get(self.shape, "return x")
        return [
            f"def {name}(a, x, n, r):",
            "    a[0] += 1",
            f"    if n <= 0: {base}",
            "    y, z, w = x + 1, 2, a[-1]",
            "    b = [1] * 4",
            "    if x > -1: late = 5",
            *(f"    {line}" for kind in self.kinds for line in OPTIONAL[kind]),
            *self.block(2 if name == "f" else 1),
            f"    {self.result()}",
        ]


def random_program(seed):
    """The source of f(a, x, n, r) and its helpers, where n bounds the depth of calls."""
    writer = Writer(seed)
    return HEADER + "".join(f"{line}\n" for name in "fgh" for line in writer.function(name))


def random_arguments(rng):
    """A list of integers, an integer, the depth of calls, and a list of floats."""
    extreme = rng.choice([2**63 - 1, -(2**63), 2**62, 2**47]) if rng.random() < 0.05 else 3
    cells = [rng.choice([extreme, *range(-5, 6)]) for _ in range(rng.randint(4, 6))]
    awkward = [0.0, -0.0, 0.1, 0.5, 2.5, 2.675, -1.5, 1e16, 5e-324, math.inf, -math.inf, math.nan]
    reals = [rng.choice([rng.choice(awkward), rng.uniform(-9, 9)]) for _ in range(4)]
    return cells, rng.randint(-3, 9), rng.choice([1, 2, 2]), reals
