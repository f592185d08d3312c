"""Parquet, beside DuckDB."""
import json
import shutil
import subprocess
import sys
import unittest

from command import HAS_PARQUET, PROGRAM, CommandTest, parse_lines
from tiles_test import cutting

ALL_TYPES = """
    SELECT i, (i % 100)::TINYINT AS tiny, (18446744073709551615 - i)::UBIGINT AS huge,
      i % 2 = 0 AS flag, (i / 8)::FLOAT AS f,
      CASE i % 50 WHEN 7 THEN 'nan' WHEN 8 THEN 'inf' ELSE i / 7 END::DOUBLE AS d,
      CASE WHEN i % 3 = 0 THEN NULL ELSE 'ñ' || repeat('x', i % 300) END AS s,
      (i / 100)::DECIMAL(9, 2) AS price, (i * 1000000007.123456789)::DECIMAL(38, 9) AS long_price,
      DATE '1969-12-30' + i::INT AS day,
      CASE WHEN i = 9 THEN 'infinity'::TIMESTAMP
      ELSE TIMESTAMP '1969-12-31 23:59:58' + to_microseconds(i * 250001) END AS local,
      TIMESTAMPTZ '2020-01-01 00:00:00+00' + to_seconds(i) AS utc,
      '2020-01-01 00:00:00.000000001'::TIMESTAMP_NS AS fine, TIME '01:02:03.5' AS clock,
      CASE WHEN i % 5 = 0 THEN NULL ELSE [i, NULL] END AS list, [[DATE '2020-02-29'], []] AS lists,
      CASE WHEN i % 7 = 6 THEN NULL ELSE {'a': i, 'b': {'c': ['x']}} END AS struct,
      MAP {'k' || i: i} AS map, MAP {i: 'v'} AS int_map, '\\xFF\\x00'::BLOB AS blob
    FROM range(5000) AS numbers(i)
    """


class Parquet(CommandTest):
    def make(self, query, name="in.parquet"):
        self.duckdb(f"COPY ({query}) TO '{name}' (ROW_GROUP_SIZE 2048)")
        return name

    def types(self, name):
        return {
            row["column_name"]: row["column_type"] for row in self.duckdb(f"SELECT * FROM (DESCRIBE FROM '{name}')")
        }

    def test_we_read_what_duckdb_writes(self):
        self.flow("keep: all\nwhere: record.i == 1")
        self.assertEqual(
            self.run_flow(
                self.make(f"SELECT *, '01234567-89ab-cdef-0123-456789abcdef'::UUID AS id FROM ({ALL_TYPES})")
            ),
            [
                {
                    "i": 1,
                    "tiny": 1,
                    "huge": 2**64 - 2,
                    "flag": False,
                    "f": 0.125,
                    "d": 1 / 7,
                    "s": "ñx",
                    "price": 0.01,
                    "long_price": "1000000007.123456789",
                    "day": "1969-12-31",
                    "local": "1969-12-31T23:59:58.250001",
                    "utc": "2020-01-01T00:00:01Z",
                    "fine": "2020-01-01T00:00:00.000000001",
                    "clock": "01:02:03.5",
                    "list": [1, None],
                    "lists": [["2020-02-29"], []],
                    "struct": {"a": 1, "b": {"c": ["x"]}},
                    "map": {"k1": 1},
                    "int_map": [{"key": 1, "value": "v"}],
                    "blob": "/wA=",
                    "id": "01234567-89ab-cdef-0123-456789abcdef",
                }
            ],
        )

    def test_kept_columns_keep_their_types_their_values_and_their_order(self):
        self.make(ALL_TYPES)
        self.flow("keep: all")
        for threads, rows in [("1", 0), ("4", 256)]:
            self.cellflow(
                "run",
                "flow.yaml",
                "-i",
                "in.parquet",
                "-o",
                f"{threads}.parquet",
                "--threads",
                threads,
                env=cutting(rows, 1 << 17),
            )
        self.assertEqual((self.folder / "1.parquet").read_bytes(), (self.folder / "4.parquet").read_bytes())
        self.assertEqual(self.types("4.parquet"), self.types("in.parquet"))
        same = (
            "SELECT count(*) AS n FROM (SELECT a AS x FROM 'in.parquet' a) "
            "POSITIONAL JOIN (SELECT b AS y FROM '4.parquet' b) WHERE x IS NOT DISTINCT FROM y"
        )
        self.assertEqual(self.duckdb(same), [{"n": 5000}])

    def test_columns_that_go_straight_from_file_to_file_are_as_if_they_had_gone_through_the_workflow(self):
        whole = f"SELECT *, '01234567-89ab-cdef-0123-456789abcdef'::UUID AS id FROM ({ALL_TYPES})"
        self.make(whole, "a.parquet")
        self.make(whole + " LIMIT 0", "b.parquet")
        self.make(f"SELECT * REPLACE (i + 5000 AS i) FROM ({whole})", "c.parquet")
        self.flow(
            """
            inputs: {i: int}
            where: i % 7 != 0 && (i < 2000 || i > 7200)
            each: {copy: "i == 9998 ? lists.range(5000) : lists.range(i % 3)"}
            keep: all
            outputs: {tiny: 10 / (i - 4), copy: copy}
            results: {plain: {keep: all}, all: {totals: {n: count()}}}
            """
        )
        flags = ["run", "flow.yaml", "-i", "[abc].parquet", "--result", "all=all.json"]
        self.cellflow(
            *flags, "-o", "slow.parquet", "--result", "plain=slow_plain.parquet", "--rejects", "bad.jsonl", status=1
        )
        self.assertIn("struct", self.rejects("record")[0])
        self.cellflow(*flags, "-o", "fast.parquet", "--result", "plain=fast_plain.parquet", "--threads", "3", status=1)
        for name in ["", "_plain"]:
            self.assertEqual(
                list(self.types(f"fast{name}.parquet").items()), list(self.types(f"slow{name}.parquet").items())
            )
            rows = [self.duckdb(f"SELECT a::VARCHAR AS row FROM '{way}{name}.parquet' a") for way in ["fast", "slow"]]
            self.assertGreater(len(rows[0]), 4000)
            self.assertTrue(rows[0] == rows[1])

    def test_whole_row_groups_are_copied_as_they_are_encoded(self):
        columns = "* EXCLUDE (clock, tiny)"  # Arrow stores a time of day otherwise than DuckDB does.
        rows = f"SELECT {columns} FROM ({ALL_TYPES.replace('range(5000)', 'range(60000)')})"
        self.duckdb(f"COPY ({rows}) TO 'in.parquet' (ROW_GROUP_SIZE 10240)")
        self.flow(
            """
            inputs: {i: int}
            where: i != 10240
            each: {copy: "i in [30719, 59999] ? [0, 1] : [0]"}
            keep: all
            outputs: {copy: copy}
            """
        )
        flags = ["run", "flow.yaml", "-i", "in.parquet", "-o"]
        self.cellflow(*flags, "slow.parquet", "--rejects", "bad.jsonl")
        self.cellflow(*flags, "1.parquet", "--threads", "1")
        self.cellflow(*flags, "fast.parquet", "--threads", "6")
        self.assertEqual((self.folder / "1.parquet").read_bytes(), (self.folder / "fast.parquet").read_bytes())
        self.assertEqual(self.types("fast.parquet"), self.types("slow.parquet"))
        same = (
            "SELECT count(*) AS n FROM (SELECT a AS x FROM 'slow.parquet' a) "
            "POSITIONAL JOIN (SELECT b AS y FROM 'fast.parquet' b) WHERE x IS NOT DISTINCT FROM y"
        )
        self.assertEqual(self.duckdb(same), [{"n": 60001}])

        chunks = (
            "SELECT path_in_schema, num_values, total_compressed_size, stats_min_value, stats_max_value, "
            "stats_null_count FROM parquet_metadata('{}') WHERE row_group_id = 0 AND path_in_schema != 'copy'"
        )
        self.assertEqual(self.duckdb(chunks.format("fast.parquet")), self.duckdb(chunks.format("in.parquet")))
        self.assertEqual(self.duckdb("SELECT count(*) AS n FROM 'fast.parquet' WHERE i >= 50000"), [{"n": 10001}])
        self.flow("keep: all")  # Arrow reads the copy too, and can copy it again.
        self.cellflow("run", "flow.yaml", "-i", "fast.parquet", "-o", "again.parquet")
        self.assertEqual(self.duckdb(same.replace("fast", "again")), [{"n": 60001}])

    def test_keep_all_of_files_that_differ_and_with_every_column_replaced(self):
        self.make("SELECT 1 AS a, 'x' AS b", "a.parquet")
        self.make("SELECT 'y' AS b, 2 AS a", "b.parquet")
        self.make("SELECT 2.5::DOUBLE AS a", "c.parquet")
        self.flow("keep: all")
        self.cellflow("run", "flow.yaml", "-i", "[ab].parquet", "-o", "out.parquet")
        self.assertEqual(self.duckdb("FROM 'out.parquet'"), [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}])
        self.cellflow("run", "flow.yaml", "-i", "[ac].parquet", "-o", "out.parquet")
        self.assertEqual(self.duckdb("FROM 'out.parquet'"), [{"a": 1, "b": "x"}, {"a": 2.5, "b": None}])
        self.flow("keep: all\noutputs: {a: record.a * 2.0}")
        self.cellflow("run", "flow.yaml", "-i", "c.parquet", "-o", "out.parquet")
        self.assertEqual(self.duckdb("FROM 'out.parquet'"), [{"a": 5}])

    def test_a_file_of_another_format_can_give_a_column_another_type(self):
        self.make("SELECT 1::INT AS x, true AS b", "a.parquet")
        self.write("b.jsonl", [{"pad": "x" * 1000}] * 1100 + [{"x": 2.7}, {"b": "yes"}])
        self.flow("keep: all")
        self.cellflow("run", "flow.yaml", "-i", "a.parquet", "-i", "b.jsonl", "-o", "out.parquet", status=1)
        self.assertEqual(
            self.duckdb("SELECT x, b::INT AS b FROM 'out.parquet' WHERE pad IS NULL"),
            [{"x": 1, "b": 1}, {"x": 2.7, "b": None}],
        )

    def test_a_long_row_can_be_copied_many_times(self):
        self.make("SELECT range AS i, repeat('x', CASE i WHEN 70 THEN 300000 ELSE 1 END) AS text FROM range(100)")
        self.flow("keep: all\neach: {j: 'lists.range(record.i == 70 ? 400 : 2)'}")
        self.cellflow("run", "flow.yaml", "-i", "in.parquet", "-o", "out.parquet")
        self.assertEqual(
            self.duckdb("SELECT count(*) AS n, sum(length(text))::INT AS size FROM 'out.parquet'"),
            [{"n": 598, "size": 120_000_198}],
        )
        self.assertGreater(
            self.duckdb("SELECT num_row_groups AS n FROM parquet_file_metadata('out.parquet')")[0]["n"], 1
        )

    def test_the_ends_of_time_are_kept(self):
        self.make("SELECT unnest(['-infinity', 'infinity'])::TIMESTAMP_NS AS t")
        self.flow("keep: [t]")
        self.cellflow("run", "flow.yaml", "-i", "in.parquet", "-o", "out.parquet")
        self.assertEqual(self.duckdb("FROM 'out.parquet'"), self.duckdb("FROM 'in.parquet'"))

    def test_an_input_that_is_replaced_before_its_columns_are_copied_is_noticed(self):
        self.make("SELECT 1 AS a, 'old' AS b")
        self.make("SELECT 1 AS a, 'newer' AS b", "new.parquet")
        self.flow("keep: all\nnodes: {swap: {exec: [sh, -c, 'sleep 0.5; cp new.parquet in.parquet']}}")
        self.cellflow("run", "flow.yaml", "-i", "in.parquet", "-o", "out.parquet", status=3)
        self.assertIn("in.parquet has changed while it was being read", self.errors)
        self.assertFalse((self.folder / "out.parquet").exists())

    def test_declared_inputs_and_only_the_columns_that_are_used(self):
        self.flow(
            """
            inputs: {I: int, long_price: double, day: {type: date, format: "%d.%m.%Y"}, utc: date,
                     s: string, other: {type: int, default: 3}}
            where: I < 2
            outputs: {price: long_price, day: day, hour: timestamp(utc).getHours('Asia/Tokyo'),
                      other: other, line: input_line}
            """
        )
        rows = self.run_flow(self.make(ALL_TYPES + " LIMIT 3"), status=1)
        self.assertEqual(rows, [{"price": 1000000007.123456789, "day": "1969-12-31", "hour": 9, "other": 3, "line": 2}])
        [(line, error, record)] = self.rejects("line", "error", "record")
        self.assertEqual(
            (line, error, list(record)),
            (1, 'the field "s" is null, and the input has no default', ["i", "s", "long_price", "day", "utc"]),
        )

    def test_duckdb_reads_what_we_compute(self):
        self.flow(
            """
            outputs: {x: record.x, y: "record.?y", at: timestamp(1), wait: duration('90s'), none: null, empty: "{}"}
            results: {all: {totals: {n: count()}}}
            """
        )
        self.run_flow(
            [{"x": 1, "y": {"a": [1]}}, {"x": 2.5}, {"x": None, "y": {"b": "=t", "a": []}}],
            "-o",
            "out.parquet",
            "--result",
            "all=all.parquet",
        )
        types = self.types("out.parquet")
        self.assertEqual(
            [types[name] for name in ["x", "y", "at", "wait"]],
            ["DOUBLE", "STRUCT(a BIGINT[], b VARCHAR)", "TIMESTAMP WITH TIME ZONE", "VARCHAR"],
        )
        rows = self.duckdb(
            'SELECT x, y.a::VARCHAR AS a, y.b, epoch("at") AS seconds, wait, "none" FROM \'out.parquet\''
        )
        self.assertEqual(
            [list(row.values()) for row in rows],
            [[1, "[1]", None, 1, "90s", None], [2.5, None, None, 1, "90s", None], [None, "[]", "=t", 1, "90s", None]],
        )
        self.assertEqual(self.duckdb("FROM 'all.parquet'"), [{"n": 3}])

    def test_a_record_that_does_not_fit_fails_alone_and_counts_nowhere(self):
        self.flow(
            """
            where: record.x != 5
            outputs: {x: record.x, y: "record.x == 6 ? fail('six') : 1"}
            results: {all: {totals: {n: count()}}, rows: {keep: [x]}}
            """
        )
        values = [None, 1, "text", 5, 6, 2**60, 0.5, [1]] * 300
        fitting = [None, 1, 2**60] * 300
        flags = [
            "run",
            "flow.yaml",
            "-i",
            self.write("in.jsonl", [{"x": x} for x in values]),
            "-o",
            "out.parquet",
            "--rejects",
            "bad.jsonl",
        ]
        flags += ["--result", "all=all.json", "--result", "rows=rows.jsonl", "--db", "runs.db", "--resume"]
        for rows, block in [(256, 1 << 17), (3, 40), (0, 1 << 17)]:
            self.cellflow(*flags, status=1, env=cutting(rows, block))
            self.assertEqual([row["x"] for row in self.duckdb("SELECT x FROM 'out.parquet'")], fitting)
            self.assertEqual([row["x"] for row in parse_lines(self.read("rows.jsonl"))], fitting)
            self.assertEqual(json.loads(self.read("all.json")), [{"n": 900}])
            self.assertEqual(
                self.rejects("line"), [start + line for start in range(0, 2400, 8) for line in [3, 5, 7, 8]]
            )
            self.assertEqual(
                self.rejects("error")[0],
                'the Parquet column "x" cannot hold a string where earlier rows have a number; '
                'an output of that name can give it one type',
            )

    def test_many_row_groups_and_files_and_none(self):
        self.flow("inputs: {i: int}\noutputs: {i: i}")
        self.make("SELECT range AS i FROM range(0)", "a.parquet")
        self.make("SELECT range AS i FROM range(140000)", "b.parquet")
        self.write("c.csv", "i\n140000\n")
        self.cellflow("run", "flow.yaml", "-i", "[abc].*", "-o", "out.parquet", "--threads", "3")
        self.assertEqual(
            self.duckdb(
                "SELECT count(*) AS n FROM read_parquet('out.parquet', file_row_number = true) "
                "WHERE i = file_row_number"
            ),
            [{"n": 140001}],
        )
        self.assertEqual(self.run_flow("out.parquet", "--limit", "2"), [{"i": 0}, {"i": 1}])
        self.run_flow("a.parquet", "-o", "out.parquet")
        self.assertEqual(self.run_flow("out.parquet"), [])
        self.flow("results: {all: {totals: {n: count()}}}")
        self.assertEqual(self.run_flow("b.parquet", "--result", "all=-"), [{"n": 140000}])

    def test_a_table_can_be_parquet(self):
        self.make("SELECT 7 AS id, 'seven' AS name", "names.parquet")
        self.flow("tables: {names: {file: names.parquet, key: id}}\noutputs: {name: 'names[7].name'}")
        self.assertEqual(self.cellflow("run", "flow.yaml"), '{"name":"seven"}\n')

    def test_files_that_cannot_be_read(self):
        self.flow("keep: all")
        data = (self.folder / self.make("SELECT range::VARCHAR AS i FROM range(9000)")).read_bytes()
        for bad in [b"", data[:-9], data[:4] + b"\x15" + bytes(200) + data[205:]]:
            self.run_flow(self.write("bad.parquet", bad), "-o", "out.csv", status=2)
            self.assertRegex(self.errors, "bad.parquet(:1)?: cannot read it as Parquet")
            self.assertFalse((self.folder / "out.csv").exists())
        self.cellflow("run", "flow.yaml", "-i", "-", data=data, status=2)
        self.assertIn("not from a pipe", self.errors)

    def test_damage_in_a_column_that_is_only_copied_is_not_passed_on(self):
        self.flow("keep: all")
        self.duckdb("COPY (SELECT range::VARCHAR AS i FROM range(9000)) TO 'in.parquet'")
        data = (self.folder / "in.parquet").read_bytes()
        self.run_flow(self.write("bad.parquet", data[:100] + b"\xff" * 200 + data[300:]), "-o", "o.parquet", status=2)
        self.assertIn("bad.parquet", self.errors)
        self.assertFalse((self.folder / "o.parquet").exists())

    def test_without_the_helper_the_message_says_how_to_add_it(self):
        shutil.copy(PROGRAM, self.folder)
        self.flow("outputs: {a: 1}")
        ended = subprocess.run(
            ["./cellflow", "run", "flow.yaml", "-o", "out.parquet"],
            cwd=self.folder,
            env={},
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertRegex(ended.stderr, "out.parquet: Parquet needs the program cellflow-parquet.*./dev build")
        self.assertNotEqual(ended.returncode, 0)


if not HAS_PARQUET:
    print("skipped: Arrow was not found, so there is no cellflow-parquet")
    sys.exit(77)
unittest.main()
