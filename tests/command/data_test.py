"""CEL's conformance cases and three real files, if they lie beside the checkout."""
import json
import sys
import unittest

from command import HAS_PARQUET, ROOT, CommandTest, parse_lines

DATA = ROOT.parent / "shared" / "data"


class Data(CommandTest):
    def test_every_conformance_case(self):
        cases = parse_lines((DATA / "cel-cases.jsonl").read_text())
        cases += parse_lines((DATA / "cel-extension-cases.jsonl").read_text())
        self.assertEqual(len(cases), 345 + 195)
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

    def test_a_whole_job_gives_duckdbs_answer(self):
        """The data has no airports, so each origin gets a city that it shares with those of its first letter."""
        (self.folder / "in").mkdir()
        self.duckdb(f"""
            CREATE TABLE flights AS SELECT * REPLACE (strptime(date, '%Y/%m/%d %H:%M') AS date)
              FROM read_json('{DATA}/flights.jsonl', columns = {{date: VARCHAR, delay: BIGINT, distance: BIGINT, origin: VARCHAR, destination: VARCHAR}});
            COPY (SELECT DISTINCT origin AS iata, 'City ' || origin[1] AS city, 1.5 AS latitude FROM flights) TO 'airports.csv';
            """ + "".join(f"COPY (FROM flights WHERE month(date) = {month}) TO 'in/{month}.csv.zst';" for month in [1, 2, 3]))
        self.flow("""
            name: flights
            inputs: {date: date, origin: string, delay: int}
            tables:
              airports: {file: airports.csv, key: iata, columns: {city: string, latitude: double}}
            nodes:
              city: {expr: "airports[origin].city"}
            keep: all
            outputs: {city: city, weekday: timestamp(date).getDayOfWeek()}
            results:
              late:
                where: delay > 180
                outputs: {origin: origin, delay: delay}
              by_city:
                group_by: {city: city}
                totals: {flights: count(), minutes: sum(delay), worst: max(delay)}
                order_by: [-flights, city]
                limit: 10
            """)
        output = "all.parquet" if HAS_PARQUET else "all.jsonl"
        self.cellflow("run", "flow.yaml", "-i", "in/*.csv.zst", "-o", output, "--result", "late=late.csv", "--result", "by_city=top.jsonl", "--summary", "summary.json")
        self.assertEqual(json.loads(self.read("summary.json"))["ok"], 20_000)
        joined = "(SELECT row_number() OVER () AS position, * FROM read_csv('in/*.csv.zst', all_varchar = true)) JOIN 'airports.csv' ON origin = iata"
        self.assertEqual(
            self.duckdb(f"SELECT * REPLACE (date::VARCHAR AS date) FROM '{output}'"),
            self.duckdb(f"SELECT date, delay, distance, origin, destination, city, dayofweek(date::TIMESTAMP) AS weekday FROM {joined} ORDER BY position"),
        )
        self.assertEqual(self.duckdb("FROM 'late.csv'"), self.duckdb(f"SELECT origin, delay::INT AS delay FROM {joined} WHERE delay::INT > 180 ORDER BY position"))
        totals = "count(*) AS flights, sum(delay::INT)::BIGINT AS minutes, max(delay::INT) AS worst"
        self.assertEqual(parse_lines(self.read("top.jsonl")), self.duckdb(f"SELECT city, {totals} FROM {joined} GROUP BY city ORDER BY flights DESC, city LIMIT 10"))


if not DATA.is_dir():
    print(f"skipped: there is no {DATA}")
    sys.exit(77)
unittest.main()
