"""CEL's conformance cases and three real files, if they lie beside the checkout."""
import json
import sys
import unittest

from command import ROOT, CommandTest, parse_lines

DATA = ROOT.parent / "shared" / "data"


class Data(CommandTest):
    def test_every_conformance_case(self):
        cases = parse_lines((DATA / "cel-cases.jsonl").read_text())
        self.assertEqual(len(cases), 345)
        for case in cases:
            with self.subTest(case["name"]):
                output = self.cellflow("eval", "--", case["expr"], status=1 if case.get("error") else 0)
                # As text, since 1 == 1.0 in Python.
                self.assertEqual(json.dumps(json.loads(output)) if output else None, json.dumps(case["value"]) if "value" in case else None)

    def column_sums(self, name):
        rows = self.run_flow(str(DATA / name))
        return [len(rows), *(sum(row[key] for row in rows) for key in rows[0])]

    def test_flights(self):
        self.flow("""
            inputs: {delay: int, distance: int, date: {type: date, format: "%Y/%m/%d %H:%M"}}
            nodes:
              late: {expr: delay > 15 && date.startsWith('2001-')}
              miles: {expr: distance}
            """)
        self.assertEqual(self.column_sums("flights.jsonl"), [20_000, 4_349, 14_476_934])

    def test_earthquakes(self):
        self.flow("""
            inputs: {properties: map}
            nodes:
              strong:
                expr: properties.mag >= 4.5
              types:
                expr: size(properties.types.split(',').filter(t, t != ''))
              whole:
                expr: (properties.mag * 0 + 1) / 2 == 0
            """)
        self.assertEqual(self.column_sums("earthquakes.jsonl"), [1_707, 85, 6_753, 69])

    def test_bird_strikes(self):
        self.flow("""
            inputs:
              cost: {type: int, column: Cost Total $}
              speed: {type: int, column: Speed IAS in knots, default: null}
              day: {type: date, column: Flight Date}
            nodes:
              no_speed: {expr: speed == null}
            outputs: {cost: cost, no_speed: no_speed}
            """)
        self.assertEqual(self.column_sums("birdstrikes.csv"), [10_000, 40_545_276, 2_836])


if not DATA.is_dir():
    print(f"skipped: there is no {DATA}")
    sys.exit(77)
unittest.main()
