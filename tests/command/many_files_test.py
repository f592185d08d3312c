"""Inputs of several files, and compressed files."""
import gzip
import json
import shutil
import subprocess
import unittest

from command import CommandTest, lines_of, parse_lines


def zstd(data, *flags):
    return subprocess.run([shutil.which("zstd"), "-q", *flags], input=data, capture_output=True, check=True).stdout


class ManyFiles(CommandTest):
    def setUp(self):
        super().setUp()
        self.flow(
            """
            inputs: {n: int}
            outputs: {n: 10 / n, file: input_file, line: input_line}
            """
        )
        (self.folder / "in" / "more").mkdir(parents=True)
        self.write("in/a.csv", "x,n\nq,1\n\nq,2\n")
        self.write("in/b.jsonl.gz", gzip.compress(b'{"n": 5}\n'))
        self.write("in/more/c.tsv.zst", zstd(b"n\tx\n10\tq\n"))
        self.all = [(10, "in/a.csv", 2), (5, "in/a.csv", 4), (2, "in/b.jsonl.gz", 1), (1, "in/more/c.tsv.zst", 2)]

    def rows(self, *flags, **options):
        return [tuple(row.values()) for row in parse_lines(self.cellflow("run", "flow.yaml", *flags, **options))]

    def test_a_folder_a_pattern_and_a_list_give_the_files_in_the_order_of_their_names(self):
        self.assertEqual(self.rows("-i", "in"), self.all)
        self.assertEqual(self.rows("-i", "in/*"), self.all)
        self.assertEqual(self.rows("-i", "in/more", "-i", "in/b.jsonl.gz", "-i", "in/a.csv"), self.all)
        self.assertEqual(self.rows("-i", "in/a.csv", "in/b.jsonl.gz", "in/more"), self.all)
        self.assertEqual(self.rows("-i", "in", "--limit", "3"), self.all[:3])

    def test_what_is_left_out_is_said(self):
        for name in ["in/README.md", "in/_SUCCESS", "in/.a.csv", "in/~$a.csv"]:
            self.write(name, "nothing")
        self.assertEqual(self.rows("-i", "in", "-i", "in/a.csv"), self.all)
        self.assertIn("in/README.md is left out of in", self.errors)
        self.assertIn("in/a.csv is among the inputs twice, and read once", self.errors)

    def test_nothing_to_read_is_an_error(self):
        (self.folder / "empty").mkdir()
        for name, message in [
            ("empty", "the folder has no .csv"),
            ("in/*.xml", "no file matches"),
            ("z.csv", "z.csv: cannot open it"),
        ]:
            self.assertEqual(self.rows("-i", "in", "-i", name, status=2), [])
            self.assertIn(message, self.errors)

    def test_a_wrong_header_in_the_last_file_is_found_before_any_record_runs(self):
        self.write("in/z.csv", "m\n1\n")
        self.assertEqual(self.rows("-i", "in", status=2), [])
        self.assertIn('in/z.csv: there is no column "n"', self.errors)

    def test_an_output_among_the_inputs_is_refused(self):
        self.rows("-i", "in", "-o", "in/out.csv")
        self.rows("-i", "in", "-o", "in/out.csv", status=2)
        self.assertIn("are the same file", self.errors)

    def test_a_reject_has_its_file(self):
        self.write("in/c.csv", "n\n0\n")
        self.assertEqual(self.rows("-i", "in", "--rejects", "bad.jsonl", status=1), self.all)
        self.assertEqual(self.rejects("file", "line", "context"), [("in/c.csv", 2, "[3]")])
        self.assertIn("in/c.csv:2: ", self.errors)

    def test_more_files_than_descriptors(self):
        for number in range(1500):
            self.write(f"in/z{number:04}.csv", "n\n1\n")
        self.assertEqual(
            [row[1] for row in self.rows("-i", "in/z*")], [f"in/z{number:04}.csv" for number in range(1500)]
        )

    def test_a_record_that_has_moved_gets_its_new_place_and_keeps_its_answers(self):
        self.flow(
            """
            inputs: {n: int}
            nodes: {said: {exec: [sh, -c, 'echo $0 >> ran', "${n}"]}}
            outputs: {file: input_file, line: input_line}
            """
        )
        self.rows("-i", "in/a.csv", "--db", "runs.db")
        self.write("b.csv", "n\n2\n1\n3\n")
        self.assertEqual(
            self.rows("-i", "b.csv", "--db", "runs.db", "--resume"), [("b.csv", 2), ("b.csv", 3), ("b.csv", 4)]
        )
        self.assertEqual(sorted(self.read("ran").split()), ["1", "2", "3"])

    def test_the_same_text_under_another_header_is_another_record(self):
        self.flow("inputs: {a: int}\noutputs: {a: a}")
        self.write("1.csv", "a,b\n1,2\n")
        self.write("2.csv", "b,a\n1,2\n")
        self.rows("-i", "1.csv", "--db", "runs.db")
        self.assertEqual(self.rows("-i", "2.csv", "-i", "1.csv", "--db", "runs.db", "--resume"), [(1,), (2,)])

    def test_a_workflow_may_have_names_of_its_own_like_the_built_in_ones(self):
        self.flow("inputs: {input_line: int}\nnodes: {input_file: {expr: input_line + 1}}")
        self.assertEqual(self.run_flow([{"input_line": 7}]), [{"input_file": 8}])


class Compressed(CommandTest):
    RECORDS = [{"n": n, "text": str(n * 7919)} for n in range(30_000)]

    def setUp(self):
        super().setUp()
        self.flow("keep: all")
        self.text = lines_of(self.RECORDS).encode()

    def test_zstd_is_read_in_any_number_of_frames_and_from_a_pipe(self):
        data = zstd(self.text[:1001]) + zstd(self.text[1001:], "--long=27")
        self.assertEqual(self.run_flow(self.write("in.zst", data)), self.RECORDS)
        self.assertEqual(parse_lines(self.cellflow("run", "flow.yaml", "-i", "-", data=data)), self.RECORDS)

    def test_zstd_that_is_cut_short_or_damaged_writes_nothing(self):
        data = zstd(self.text)
        for bad, message in [
            (data[:-1], "cut short"),
            (data[:-1] + bytes([data[-1] ^ 1]), "damaged"),
            (data + b"more", "damaged"),
        ]:
            self.run_flow(self.write("in.zst", bad), "-o", "out.jsonl", status=2)
            self.assertIn(message, self.errors)
            self.assertFalse((self.folder / "out.jsonl").exists())

    def test_both_are_written(self):
        self.run_flow(self.RECORDS, "-o", "out.json.gz")
        self.assertEqual(json.loads(gzip.decompress((self.folder / "out.json.gz").read_bytes())), self.RECORDS)
        self.run_flow(self.RECORDS[:2], "-o", "out.CSV.zst")
        self.assertEqual(zstd((self.folder / "out.CSV.zst").read_bytes(), "-d"), b"n,text\n0,0\n1,7919\n")

    def test_rejects_are_complete_when_the_batch_stops(self):
        self.write("in.jsonl", "{\n")
        self.cellflow(
            "run", "flow.yaml", "-i", "in.jsonl", "--rejects", "bad.jsonl.gz", "--max-failures", "1", status=1
        )
        self.assertEqual(json.loads(gzip.decompress((self.folder / "bad.jsonl.gz").read_bytes()))["line"], 1)


unittest.main()
