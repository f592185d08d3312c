"""An input is read whole and right, or fails with a message that names the cause and its cure."""
import bz2
import gzip
import io
import json
import lzma
import os
import pathlib
import signal
import tarfile
import unittest

from command import CommandTest, eventually, lines_of, parse_lines

WHOLE_RECORD = "nodes: {}\noutputs: {row: record}"


class ReadingTest(CommandTest):
    def rows(self, name, text, *flags, status=0):
        """The records of a file, as a workflow that names no column sees them."""
        self.flow(WHOLE_RECORD)
        data = text.encode() if isinstance(text, str) else text
        return [output["row"] for output in self.run_flow(self.write(name, data), *flags, status=status)]

    def values(self, declaration, cells, *flags, status=0):
        """What an input of this declaration makes of each cell."""
        self.flow(f"inputs:\n  x: {declaration}\nnodes: {{}}\noutputs: {{x: x}}")
        self.write("in.tsv", "id\tx\n" + "".join(f"1\t{cell}\n" for cell in cells))
        return [output["x"] for output in self.run_flow("in.tsv", *flags, status=status)]


class Structure(ReadingTest):
    def test_a_quoted_cell_whose_lines_look_like_rows_is_ambiguous(self):
        titles = ['"Open ended', "Plain", 'Ruler 12"', "Last"]
        for separator in "\t,;|":
            with self.subTest(separator):
                text = f"id{separator}title\n" + "".join(f"{i}{separator}{title}\n" for i, title in enumerate(titles))
                self.assertEqual(self.rows("in.csv", text, status=1), [{"id": "3", "title": "Last"}])
                self.assertIn("--quote none", self.rejects("error")[0])
                self.assertEqual([row["title"] for row in self.rows("in.csv", text, "--quote", "none")], titles)
                self.assertEqual([row["id"] for row in self.rows("in.csv", text, "--quote", "double")], ["0", "3"])

    def test_prose_and_addresses_of_several_lines_are_one_cell(self):
        for note in ["Dear Sam\nThanks, and goodbye", "12 High Street\nLeeds, UK", "one\n\ntwo"]:
            with self.subTest(note):
                self.assertEqual(self.rows("in.csv", f'id,note\n1,"{note}"\n'), [{"id": "1", "note": note}])

    def test_a_long_quoted_cell_does_not_hide_the_separator(self):
        note = "\n".join(f"line {i}" for i in range(12))
        for separator in ";\t|,":
            with self.subTest(separator):
                text = f'id;note\n1;"{note}"\n2;short\n'.replace(";", separator)
                self.assertEqual(self.rows("in.csv", text), [{"id": "1", "note": note}, {"id": "2", "note": "short"}])

    def test_a_last_column_without_a_name_may_be_filled(self):
        text = "id,qty,\na,1,\nb,2,check this\n"
        self.assertEqual(
            self.rows("in.csv", text), [{"id": "a", "qty": "1"}, {"id": "b", "qty": "2", "": "check this"}]
        )
        self.flow("inputs: {qty: int}\nnodes: {}\noutputs: {qty: qty}")
        self.assertEqual(self.run_flow("in.csv"), [{"qty": 1}, {"qty": 2}])
        self.assertEqual(self.rows("in.csv", "id,qty\na,1,shifted\n", status=1), [])

    def test_the_separator_and_the_quote_can_be_named(self):
        expected = [{"a": "x,y", "b": "it's"}]
        self.assertEqual(self.rows("in.txt", "a^b\nx,y^it's\n", "--separator", "^"), expected)
        self.assertEqual(self.rows("in.csv", "a\tb\nx,y\tit's\n", "--separator", "tab"), expected)
        self.assertEqual(self.rows("in.txt", 'a b\n"x,y" it\'s\n', "--separator", " "), expected)
        self.assertEqual(self.rows("in.csv", "a,b\n'x,y','it''s'\n", "--quote", "single"), expected)
        for separator in ["", "ab", "x", '"', "§"]:
            self.rows("in.csv", "a\n1\n", "--separator", separator, status=2)
            self.assertIn("--separator", self.errors)
        self.rows("in.jsonl", '{"a":1}\n', "--separator", ",", status=2)
        self.assertIn("it is JSON", self.errors)

    def test_comments_are_skipped_where_the_flag_says_so(self):
        self.flow("inputs: {'POS': int}\nnodes: {}\noutputs: {at: POS}")
        self.write("in.vcf", "##meta=1\n" * 50 + "#CHROM\tPOS\n1\t5\n## between\n1\tx\n")
        self.run_flow("in.vcf", status=2)
        self.assertIn("among the first 50 rows", self.errors)
        self.assertIn("--comment '##'", self.errors)
        self.assertEqual(self.run_flow("in.vcf", "--comment", "##", status=1), [{"at": 5}])
        self.assertEqual(self.rejects("line"), [54])
        self.assertEqual(self.rows("in.csv", 'a,b\n1,"x\n# kept"\n', "--comment", "#"), [{"a": "1", "b": "x\n# kept"}])
        self.assertEqual(self.rows("in.jsonl", '// note\n{"a":1}\n// end', "--comment", "//"), [{"a": 1}])


class Cells(ReadingTest):
    def test_a_date_format_with_a_slip_is_refused_at_load(self):
        slips = {
            "%Y-%M-%d": "the month is %m",
            "%Y-%m-%d %H:%m": "the month twice",
            "%m/%d/%Y %H:%M %p": "%p, which would be ignored",
            "%m/%d/%Y %I:%M": "no %p",
            "%d/%m": "no year",
            "%Y-%d": "no month",
            "%F %H:%S": "no minute",
            "%F %Y": "the year twice",
            "%Y-%m-%D": "twice",
            "%F %Q": "%Q, which is unknown",
            "%F %T %Z": "%Z, which would be ignored",
            "%Y %U": "without a weekday",
        }
        for slip, cause in slips.items():
            with self.subTest(slip):
                self.values(f'{{type: date, format: "{slip}"}}', [], status=2)
                self.assertRegex(self.errors, r"flow\.yaml:2:")
                self.assertIn(cause, self.errors)

    def test_times_as_databases_write_them(self):
        cells = ["2021-06-07 08:09:10.125+02", "2021-06-07 08:09:10 UTC", "2016-12-31T23:59:60Z"]
        self.assertEqual(
            self.values("date", cells), ["2021-06-07T08:09:10.125+02:00", "2021-06-07T08:09:10Z", cells[2]]
        )
        for pattern, cell, value in [
            ("%d/%m/%Y %H:%M:%S.%f", "07/06/2021 08:09:10.125", "2021-06-07T08:09:10.125"),
            ("%F %T,%f%z", "2021-06-07 08:09:10,000001-0330", "2021-06-07T08:09:10.000001-03:30"),
            ("%m/%d/%Y %I:%M %p", "06/07/2021 08:09 PM", "2021-06-07T20:09:00"),
        ]:
            self.assertEqual(self.values(f'{{type: date, format: "{pattern}"}}', [cell]), [value])

    def test_impossible_times_and_numbers_are_refused(self):
        for declaration, cells in [
            ("date", ["2020-03-04T10:00:69", "2020-03-04T10:00:00+99:99", "2020-03-04T10:00:00+01:60"]),
            ('{type: date, format: "%F %T%z"}', ["2020-03-04 10:00:61Z", "2020-03-04 10:00:00+9900"]),
            ("double", ["1,234 567.5", "1 234'567"]),
        ]:
            self.assertEqual(self.values(declaration, cells, status=1), [])
            self.assertEqual(len(self.rejects("line")), len(cells))

    def test_a_param_that_is_a_date_is_read_as_one(self):
        self.flow(
            "inputs: {placed: date}\nparams: {since: 2024-01-01}\nwhere: placed >= since\n"
            "nodes: {}\noutputs: {day: placed}"
        )
        records = [{"placed": "2023-12-24"}, {"placed": "2023-12-26"}]
        for since in ["25/12/2023", "2023-12-25", "25 Dec 2023"]:
            self.assertEqual(self.run_flow(records, "-p", "since=" + since), [{"day": "2023-12-26"}])
        self.assertEqual(len(self.run_flow(records, "-p", "since=2023-12")), 2)
        for since in ["03/04/2023", "yesterday"]:
            self.run_flow(records, "-p", "since=" + since, status=2)
            self.assertRegex(self.errors, 'the param "since".*write it as in 2020-03-04')

    def test_texts_that_mean_no_value_can_be_named(self):
        declaration = "{type: double, default: null}"
        cells = ["NA", "\\N", "#N/A", "2"]
        self.assertEqual(self.values(declaration, cells, status=1), [2.0])
        for cell, error in zip(cells, self.rejects("error")):
            self.assertIn(f"--null '{cell}'", error)
        self.assertEqual(
            self.values(declaration, cells, "--null", "NA", "--null", "\\N", "--null", "#N/A"), [None, None, None, 2.0]
        )
        self.flow(
            "inputs: {x: {type: int, default: 0}}\nnulls: [NULL, -999]\nnodes: {}\noutputs: {x: x, raw: record.x}"
        )
        self.assertEqual(
            self.run_flow(self.write("in.csv", "x\nNULL\n-999\nNA\n"), "--null", "NA"),
            [{"x": 0, "raw": "NULL"}, {"x": 0, "raw": "-999"}, {"x": 0, "raw": "NA"}],
        )

    def test_bad_json_is_named_with_its_place(self):
        faults = {
            '{"id":"a","x":NaN}': "NaN, at character 15",
            '{"é":-Infinity}': "-Infinity, at character 6",
            '{"id":"\\ud83d"}': "\\ud83d, at character 8, is half of a character",
            "{'id':1}": "single quotes",
            '{"ok":True}': "True, at character 7",
            '{"path":"C:\\users"}': "a backslash is written twice",
            '{"id":100000000000000000000}': "does not fit in 64 bits",
        }
        self.rows("in.jsonl", '{"a":1}\n' + "\n".join(faults), status=1)
        for cause, error in zip(faults.values(), self.rejects("error"), strict=True):
            self.assertIn(cause, error)
        self.flow("inputs: {x: double}\nnodes: {}\noutputs: {x: x}")
        self.assertEqual(self.run_flow([{"x": 10**20}]), [{"x": 1e20}])

    def test_tiny_numbers_are_zero_and_extremes_take_many_values(self):
        self.assertEqual(self.cellflow("eval", "[1e-324, double('1e-999')]"), "[0.0,0.0]\n")
        self.assertEqual(self.values("double", ["1e-400"]), [0.0])
        self.cellflow("eval", "1e999", status=1)
        numbers = ", ".join(map(str, range(32)))
        self.assertEqual(self.cellflow("eval", f"[math.greatest({numbers}), math.least({numbers})]"), "[31,0]\n")
        self.cellflow("eval", f"math.greatest({numbers}, 32)", status=1)


class Bytes(ReadingTest):
    def test_the_last_letter_of_an_encoding_with_combining_marks_is_kept(self):
        for encoding, word in [("windows-1255", "שלום"), ("windows-1258", "Nam")]:
            self.assertEqual(
                self.rows("in.csv", f"a,b\n1,{word}".encode(encoding), "--encoding", encoding), [{"a": "1", "b": word}]
            )

    def test_compressed_files_as_other_tools_write_them(self):
        data = b"a,b\n1,2\n"
        self.assertEqual(self.rows("in.csv.gz", gzip.compress(data) + bytes(700)), [{"a": "1", "b": "2"}])
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            member = tarfile.TarInfo("in.csv")
            member.size = len(data)
            tar.addfile(member, io.BytesIO(data))
        for packed, cure in [
            (bz2.compress(data, 1), "bzcat"),
            (lzma.compress(data), "xzcat"),
            (archive.getvalue(), "tar -xO"),
        ]:
            self.rows("in.dat", packed, status=2)
            self.assertIn(cure, self.errors)

    def change_input_during_a_run(self, change):
        """Returns the exit status. The command is stopped during the change, and cannot have read all by then."""
        self.flow("inputs: {n: int}\nnodes: {}\noutputs: {n: n}")
        self.write("in.jsonl", lines_of({"n": "x" * 1990} for _ in range(30_000)))
        self.write("out.jsonl", "old\n")
        process = self.start("run", "flow.yaml", "-i", "in.jsonl", "-o", "out.jsonl", "--rejects", "/dev/stdout")
        process.stdout.readline()  # The rejects now fill the pipe, which holds the run back.
        os.kill(process.pid, signal.SIGSTOP)
        eventually(lambda: ") T " in pathlib.Path(f"/proc/{process.pid}/stat").read_text())
        with open(self.folder / "in.jsonl", "r+b") as file:
            change(file)
        os.kill(process.pid, signal.SIGCONT)
        while process.stdout.read(1 << 20):
            pass
        self.errors = process.stderr.read().decode()
        return process.wait()

    def test_an_input_that_is_cut_or_rewritten_keeps_the_old_output(self):
        for change, cause in [
            (lambda file: file.truncate(2400), "became shorter"),
            (lambda file: file.write(b'{"m"'), "was rewritten"),
        ]:
            self.assertEqual(self.change_input_during_a_run(change), 2)
            self.assertIn(cause, self.errors)
            self.assertEqual(self.read("out.jsonl"), "old\n")

    def test_an_input_may_grow(self):
        def append(file):
            file.seek(0, os.SEEK_END)
            file.write(json.dumps({"n": 7}).encode() + b"\n")

        self.assertEqual(self.change_input_during_a_run(append), 1)
        self.assertEqual(parse_lines(self.read("out.jsonl")), [{"n": 7}])


unittest.main()
