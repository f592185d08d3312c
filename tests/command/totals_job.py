"""A job whose totals of doubles would show any change in the order of their terms."""
import math
import random

FLOW = """
    inputs: {g: int, x: double}
    outputs: {g: g}
    results:
      sums:
        group_by: [g]
        totals: {n: count(), sum: sum(x), mean: mean(x), first: first(x), last: last(x),
                 kinds: count_distinct(int(x / 1e18))}
    """


def records(count):
    numbers = random.Random(5)
    return [
        {"g": numbers.randrange(7), "x": numbers.uniform(-1, 1) * 10 ** numbers.randint(-20, 20)} for _ in range(count)
    ]


def answer(given):
    groups = {}
    for record in given:
        groups.setdefault(record["g"], []).append(record["x"])
    return [
        {
            "g": g,
            "n": len(xs),
            "sum": math.fsum(xs),
            "mean": math.fsum(xs) / len(xs),
            "first": xs[0],
            "last": xs[-1],
            "kinds": len({int(x / 1e18) for x in xs}),
        }
        for g, xs in groups.items()
    ]
