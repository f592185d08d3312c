"""An output holds what its name promises, and nothing that was there before is lost."""
import os
import resource
import unittest

from command import CommandTest


class Writing(CommandTest):
    def setUp(self):
        super().setUp()
        self.flow("inputs: {x: string}\nnodes: {}\noutputs: {x: x}")
        self.write("in.jsonl", [{"x": "a"}])

    def run_to(self, *flags, status=0, **options):
        return self.cellflow("run", "flow.yaml", "-i", "in.jsonl", *flags, status=status, **options)

    def test_only_what_could_be_a_formula_is_guarded_and_counted(self):
        numbers = ["-72.637078", "+5", "-1e-7", "-.5"]
        formulas = ["=1+1", "-1+cmd", "@a", "+1 555"]
        self.write("in.jsonl", [{"x": text} for text in numbers + formulas])
        for flags in [[], ["--db", "runs.db"], ["--db", "runs.db", "--resume"]]:
            self.run_to("-o", "out.csv", *flags)
            self.assertEqual(self.read("out.csv").splitlines(), ["x", *numbers, *("'" + text for text in formulas)])
            self.assertIn("4 cells that a spreadsheet would take for a formula", self.errors)
        self.run_to("-o", "out.csv", "--raw-csv")
        self.assertNotIn("formula", self.errors)

    def test_a_descriptor_is_written_as_the_shell_opened_it(self):
        self.write("log", "earlier\n")
        with open(self.folder / "log", "ab") as log:
            os.symlink(f"/dev/fd/{log.fileno()}", self.folder / "link")
            for name in [f"/dev/fd/{log.fileno()}", f"/proc/self/fd/{log.fileno()}", "link"]:
                self.run_to("-o", name, pass_fds=[log.fileno()])
        self.assertEqual(self.read("log"), "earlier\n" + '{"x":"a"}\n' * 3)
        self.run_to("-o", "/dev/fd/3", status=3)
        self.assertIn("not open", self.errors)

    def test_a_forgotten_input_leaves_the_output_alone(self):
        self.write("keep.jsonl", "old\n")
        self.cellflow("run", "flow.yaml", "-o", "keep.jsonl", status=2)
        self.assertIn("--input", self.errors)
        self.assertEqual(self.read("keep.jsonl"), "old\n")

    def test_a_name_means_the_same_in_any_letter_case(self):
        for name in ["O.XLSX", "O.CSV.BZ2", "o.Zip"]:
            self.run_to("-o", name, status=2)
            self.assertFalse((self.folder / name).exists())
        self.run_to("-o", "O.CSV")
        self.assertEqual(self.read("O.CSV"), "x\na\n")

    def test_the_format_can_be_named(self):
        texts = {"csv": "x\na\n", "tsv": "x\na\n", "jsonl": '{"x":"a"}\n', "json": '[\n{"x":"a"}\n]\n'}
        for name, text in texts.items():
            self.assertEqual(self.run_to("--output-format", name), text)
            self.run_to("--output-format", name, "-o", "out.csv")
            self.assertEqual(self.read("out.csv"), text)

    def test_a_full_temporary_folder_is_named(self):
        self.flow("inputs: {n: int, text: string}\nnodes: {copy: {expr: text + string(n)}}")
        records = [{"n": n, "text": "x" * 1_000_000} for n in range(30)]
        self.run_flow(records, "--db", "runs.db", "--trace", "off")
        # Records in another order are looked up in a temporary file, which these results do not fit into.
        self.write("in.jsonl", records[::-1])
        (self.folder / "scratch").mkdir()
        self.cellflow(
            *["run", "flow.yaml", "--input", "in.jsonl", "--db", "runs.db", "--resume"],
            status=3,
            env=os.environ | {"TMPDIR": "scratch"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, 1_000_000)),
        )
        self.assertIn("a temporary file in scratch (TMPDIR can name another folder)", self.errors)


unittest.main()
