"""Seeded random workflows, and records for them. Most are valid, and some of each fail in every way that they can."""
import csv
import io
import json
import random

INPUTS = {
    "n": "int",
    "x": "double",
    "s": "string",
    "b": {"type": "bool", "default": False},
    "d": {"type": "date", "default": "2020-02-29"},
    "l": "list",
    "m": "map",
    "v": {"type": "any", "default": None},
    "rows": {"type": "list", "default": []},
}
TEXTS = [
    "",
    "a",
    "Ab c",
    " pad ",
    "a,b;c",
    "x@y.org",
    "Zürich 東京",
    '"q"',
    "two\nlines",
    "=1+1",
    "-7",
    "12",
    "1.5",
    "tab\there",
    "back\\slash",
    "a rather long text, of more than thirty-two bytes",
    "\u00a0wide\u2003",
]
TABLES = {"codes": {"file": "codes.csv", "key": "code", "columns": {"k": "int", "t": "string"}}}
CODES = "code,k,t\n0,5,zero\n1,6,one\n2,7,=two\na,8,letter\n12,9,twelve\n"
INTS = [0, 1, 2, 3, -1, -5, 7, 100, 99_999_999, 100_000_000, 2**53 + 1, 2**63 - 1, -(2**63)]
DOUBLES = [
    0.0,
    -0.0,
    0.5,
    2.5,
    -1.25,
    3.0,
    0.1,
    1.234,
    1e-5,
    123456.789,
    1e9,
    1e15,
    1e16,
    1e300,
    5e-324,
    99.99,
    0.000123,
]
DATES = [
    "2021-06-07",
    "2020-02-29",
    "2021-06-07T08:09:10Z",
    "2021-06-07T00:00:00",
    "2021-06-07 08:09:10.125",
    "2021-06-07T08:09:10+02:00",
    "7 June 2021",
]

# For each type, the forms of its expressions. A capital in angle brackets stands for an expression of that type, and a
# macro's body is in double brackets, where the variable is an int.
FORMS = {
    "I": [
        "<I> + <I>",
        "<I> - <I>",
        "<I> * <I>",
        "<I> / <I>",
        "<I> % <I>",
        "-<I>",
        "size(<S>)",
        "size(<L>)",
        "<L>.sum()",
        "<L>[<I>]",
        "<L>[0]",
        "int(<D>)",
        "int(<S>)",
        "<S>.indexOf(<S>)",
        "<S>.lastIndexOf(<S>)",
        "math.abs(<I>)",
        "math.greatest(<I>, <I>)",
        "<L>.min()",
        "<M>.k",
        "<M>['k']",
        "size(<M>)",
        "<B> ? <I> : <I>",
        "m.inner.k",
        "<M>.?k.orValue(<I>)",
        "<L>[?<I>].or(m.?none).orValue(<I>)",
        "m.?inner.k.value()",
        "<L>.last().optMap($, <<I>>).orValue(0)",
        "cel.bind($, <I>, <<I>>)",
        "timestamp(d).getDayOfWeek()",
        "(timestamp(<I>) - duration('1.5s')).getSeconds('Asia/Kathmandu')",
        "codes[<I> % 4].k",
    ],
    "D": [
        "<D> + <I>",
        "<I> - <D>",
        "<D> * <D>",
        "<D> / <D>",
        "double(<I>)",
        "double(<S>)",
        "math.floor(<D>)",
        "math.round(<D>)",
        "math.sqrt(<D>)",
        "math.least(<D>, <I>, <D>)",
        "[<I>, <D>, <I>].sum()",
        "-<D>",
        "math.abs(<D>)",
        "rows.map(r, r.q * r.p).sum()",
    ],
    "S": [
        "<S> + <S>",
        "<S>.upperAscii()",
        "<S>.lowerAscii()",
        "<S>.trim()",
        "<S>.substring(<I>)",
        "<S>.substring(0, <I>)",
        "<S>.charAt(0)",
        "<S>.replace(<S>, <S>)",
        "<S>.split(<S>).join(<S>)",
        "<S>.split(',')[0]",
        "string(<I>)",
        "string(<D>)",
        "<S>.reverse()",
        "<B> ? <S> : <S>",
        "<M>.map(k, k).join()",
        "m.t",
        "<S>.upper()",
        "'%s/%d'.format([<A>, <I>])",
        "regex.extract(<S>, '[a-z]+').orValue(<S>)",
        "codes[?<S>].t.orValue(<S>)",
        "string(timestamp(d) - timestamp(<I>))",
    ],
    "B": [
        "<I> < <D>",
        "<I> >= <I>",
        "<D> > <D>",
        "<S> <= <S>",
        "<A> == <A>",
        "<A> != <A>",
        "<B> && <B>",
        "<B> || <B>",
        "!<B>",
        "<B> < <B>",
        "<I> in <L>",
        "<S> in <M>",
        "<S> in ['a', '', 1]",
        "<S>.contains(<S>)",
        "<S>.startsWith(<S>)",
        "<S>.endsWith(<S>)",
        "<S>.matches('^[a-z]+')",
        "has(m.k)",
        "has(m.none)",
        "<L>.all($, <<B>>)",
        "<L>.exists($, <<B>>)",
        "<L>.exists_one($, <<B>>)",
        "v == null",
        "timestamp(d) < timestamp(<I> * 100000000)",
        "<L>.first() == <M>.?k",
        "has(v.?k.k)",
        "<L>.exists(i, $, i > 0 && <<B>>)",
        "<A> in codes",
    ],
    "L": [
        "[<I>, <I>]",
        "<L> + <L>",
        "<L>.map($, <<I>>)",
        "<L>.filter($, <<B>>)",
        "<L>.map($, <<B>>, <<I>>)",
        "<L>.sort()",
        "<L>.transformList(i, $, i + <<I>>)",
        "<M>.transformList(k, y, size(k) + size([y]))",
        "<L>.sortBy($, <<I>>)",
        "[<I>, ?<L>.first()]",
        "<L>.distinct()",
        "lists.range(<I> % 5)",
        "[<L>, <L>].flatten()",
        "<B> ? <L> : []",
    ],
    "M": ["{'k': <I>, 't': <S>}", "{<S>: <A>, 'k': <I>}"],
}
NAMES = {
    "I": ["n", "n", "0", "1", "2", "7"],
    "D": ["x", "x", "0.5", "3.0"],
    "S": ["s", "s", "d", "'a'", "''", "' '"],
    "B": ["b", "true", "false"],
    "L": ["l", "l", "[1, 2]"],
    "M": ["{'k': 1}"],
    "A": ["v", "null", "rows", "v", "dyn(timestamp(d))", "dyn(l.first())", "[m.?t, duration('1s')]"],
}


class RandomFlow:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0
        self.included = {
            "inputs": {"a": "int", "t": {"type": "string", "default": "none"}},
            "where": "a != 2",
            "nodes": {"twice": {"expr": "a * 2"}},
            "outputs": {"k": "twice", "t": "t"},
        }
        names = dict(NAMES, M=NAMES["M"] + self.random.choice([[], ["m"], ["record"]]))
        self.workflow = {"name": "flow", "inputs": INPUTS, "tables": TABLES}
        if self.random.random() < 0.3:
            self.workflow["where"] = "n % 5 == 1 || " + self.expression("B", names, 2)
        self.workflow["nodes"], names = self.nodes(names, 2)
        self.workflow["outputs"] = {f"o{i}": self.expression("A", names, 1) for i in range(self.random.randint(1, 4))}
        self.workflow["outputs"] |= {name: name for name in list(self.workflow["nodes"])[-2:]}
        if seed % 3 == 1:
            self.add_results(names)

    def add_results(self, names):
        with_item = with_name(names, "I", "item")
        each = {"item": self.expression("L", names, 1)}
        self.workflow["keep"] = self.random.choice(["all", ["s", "m"]])
        self.workflow["results"] = {
            "items": {
                "each": each,
                "where": self.expression("B", with_item, 1),
                "keep": ["n"],
                "outputs": {"item": "item", "o": self.expression("A", with_item, 1), "line": "input_line"},
            },
            "groups": {
                "each": each,
                "group_by": {"key": self.expression("A", with_item, 1)},
                "totals": {
                    "rows": "count()",
                    "sum": "sum(x / 1000.0)",
                    "mean": f"mean({self.expression('I', with_item, 1)})",
                    "least": f"min({self.expression('S', names, 1)})",
                    "ends": "[first(v), last(v), count_distinct(v)]",
                },
            },
        }

    def new_name(self):
        self.count += 1
        return f"v{self.count}"

    def expression(self, kind, names, depth):
        if self.random.random() < 0.005 or (kind == "A" and self.random.random() < 0.8):
            kind = self.random.choice("IDSBLM")
        if depth == 0 or kind == "A" or self.random.random() < 0.2:
            return f"({self.random.choice(names[kind])})"
        variable = self.new_name()
        text = self.random.choice(FORMS[kind]).replace("$", variable)
        for part in "IDSBLMA":
            while f"<<{part}>>" in text:
                text = text.replace(f"<<{part}>>", self.expression(part, with_name(names, "I", variable), depth - 1), 1)
        for part in "IDSBLMA":
            while f"<{part}>" in text:
                text = text.replace(f"<{part}>", self.expression(part, names, depth - 1), 1)
        return f"({text})"

    def nodes(self, names, depth):
        nodes = {}
        for _ in range(self.random.randint(1, 3)):
            name = self.new_name()
            makers = [self.expr, self.expr] + (
                [self.map, self.branch, self.for_loop, self.while_loop, self.include] if depth else []
            )
            kind, nodes[name] = self.random.choice(makers)(names, depth - 1)
            if self.random.random() < 0.25:
                nodes[name]["fallback"] = self.expression(kind, names, 0)
            if self.random.random() < 0.03:
                nodes[name]["timeout"] = "1h"
            names = with_name(names, kind, name)
        return nodes, names

    def expr(self, names, _depth):
        kind = self.random.choice("IDSBLM")
        return kind, {"expr": self.expression(kind, names, 2)}

    def map(self, names, depth):
        item = self.new_name()
        items = (
            "lists.range(n == 7 ? 300 : 2)"
            if depth == 1 and self.random.random() < 0.3
            else self.expression("L", names, 1)
        )
        nodes, inner = self.nodes(with_name(names, "I", item), depth)
        node = {"map": {item: items}, "nodes": nodes, "yield": self.expression("I", inner, 1)}
        return ("A", node | {"on_error": "collect"}) if self.random.random() < 0.15 else ("L", node)

    def branch(self, names, depth):
        kind = self.random.choice("IS")
        nodes, inner = self.nodes(names, depth)
        arms = [
            {"when": self.expression("B", names, 2), "nodes": nodes, "yield": self.expression(kind, inner, 1)},
            {"when": self.expression("B", names, 1), "yield": self.expression(kind, names, 1)},
        ]
        return kind, {"branch": arms + [{"yield": self.expression(kind, names, 1)}][: self.random.randint(0, 5)]}

    def for_loop(self, names, depth):
        item, carried, kind = self.new_name(), self.new_name(), self.random.choice("ILS")
        nodes, inner = self.nodes(with_name(with_name(names, "I", item), kind, carried), depth)
        node = {
            "for": {item: self.expression("L", names, 1)},
            "carry": {carried: self.expression(kind, names, 1)},
            "nodes": nodes,
            "next": {carried: f"{carried} + {self.expression(kind, inner, 1)}"},
        }
        return ("L", node | {"yield": self.expression("I", inner, 1)}) if self.random.random() < 0.5 else ("A", node)

    def while_loop(self, names, depth):
        counter = self.new_name()
        nodes, _ = self.nodes(with_name(names, "I", counter), depth)
        return "A", {
            "while": f"{counter} < n % 6",
            "carry": {counter: "0"},
            "nodes": nodes,
            "next": {counter: f"{counter} + 1"},
            "max_iterations": 4,
        }

    def include(self, names, _depth):
        return "M", {"workflow": "included.yaml", "with": {"a": self.expression("I", names, 1)}}

    def record(self):
        pick = self.random.choice
        small = lambda: pick(INTS if self.random.random() < 0.05 else INTS[:8])  # noqa: E731
        record = {
            "n": small(),
            "x": pick(DOUBLES + INTS[:4]),
            "s": pick(TEXTS),
            "b": pick([True, False, None]),
            "d": pick(DATES),
            "l": [small() for _ in range(self.random.randint(0, 5))],
            "m": {"t": pick(TEXTS), "k": small(), "inner": {"k": small()}, "other": [{}]},
            "v": pick([None, 1, 1.0, "a", True, [1, 2], {"k": 1}, 2**64 - 1]),
            "rows": [{"q": small(), "p": pick(DOUBLES)}] * self.random.randint(0, 3),
        }
        key, fault = pick(list(record)), self.random.random()
        if fault < 0.02:
            record[key] = pick([None, "text", 2.0, 2.5, [], {}, "2021-02-30"])
        elif fault < 0.04:
            del record[key]
        elif fault < 0.06:
            record[f" {key.upper()}"] = record.pop(key)
        return record

    def json_lines(self, count):
        odd = ["", "{", '{"a":[{}', "{}]}", "{},{}", "[1]", "7", '{"n":1,"n":2}', '{"s":"open']
        lines = []
        for _ in range(count):
            line, fault = json.dumps(self.record(), ensure_ascii=self.random.random() < 0.2), self.random.random()
            if fault < 0.01:
                line = line.replace(self.random.choice(['"other"', '"p"']), self.random.choice(['"t"', '"q"']))
            lines += [line + "\r"] if fault < 0.05 else [line]
            if fault > 0.99:
                first = self.random.randrange(len(odd))
                lines += odd[first:][:3]
        return "\n".join(lines).encode()

    def csv_rows(self, count):
        text = io.StringIO()
        writer = csv.writer(text, lineterminator=self.random.choice(["\n", "\r\n"]))
        writer.writerow(INPUTS)
        for _ in range(count):
            values = (
                [self.record().get(key) for key in INPUTS]
                if self.random.random() < 0.5
                else list(self.record().values())
            )
            writer.writerow(
                [value if isinstance(value, str) or value is None else json.dumps(value) for value in values]
            )
            if self.random.random() < 0.02:
                text.write(
                    self.random.choice(
                        ["\n", ",,\n", '1,"stray\n', "1,2\n", ",".join(INPUTS) + "\n", "1,2.5,plain,t,,[],{},,[],\n"]
                    )
                )
        return text.getvalue().encode()


def with_name(names, kind, name):
    return names | {kind: names[kind] + [name, name]}
