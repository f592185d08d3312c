"""The first release knew a record by all of its text. Its batches go on, under today's keys, with no call repeated."""
import pathlib
import shutil
import unittest

from command import CommandTest, eventually, parse_lines

HERE = pathlib.Path(__file__).resolve().parent
RUN = ["run", HERE / "format-1-batch.yaml", "-i", "in.csv", "--db", "runs.db", "--resume"]
LABELS = [{"id": 1, "label": "a!"}, {"id": 1, "label": "a!"}, {"id": 3, "label": "b!"}]


class RecordKeys(CommandTest):
    def setUp(self):
        super().setUp()
        shutil.copyfile(HERE / "format-1.db", self.folder / "runs.db")
        shutil.copyfile(HERE / "format-1-batch.csv", self.folder / "in.csv")

    def test_after_a_kill_and_a_resume_the_file_may_be_saved_in_another_way(self):
        self.write("wait-b", "")
        process = self.start(*RUN)
        eventually(lambda: self.read("ran"))
        process.kill()
        process.wait()
        (self.folder / "wait-b").unlink()
        self.assertEqual(parse_lines(self.cellflow(*RUN)), LABELS)
        self.write("in.csv", "note;word;id\nx;a;1,0\n;skip;2\ny;a;1\n;b;3\n")
        self.assertEqual(parse_lines(self.cellflow(*RUN)), LABELS)
        self.assertEqual(self.read("ran"), "second b\n" * 2)

    def test_a_record_that_is_absent_from_the_first_resume_keeps_its_result(self):
        self.write("in.csv", "id,word\n3,b\n")
        self.cellflow(*RUN)
        self.cellflow(*RUN)
        shutil.copyfile(HERE / "format-1-batch.csv", self.folder / "in.csv")
        self.assertEqual(parse_lines(self.cellflow(*RUN)), LABELS)
        self.assertEqual(self.read("ran"), "second b\n")

    def test_changes_are_refused_since_the_answers_of_finished_records_are_gone(self):
        for _ in range(2):
            self.cellflow(*RUN, "--param", "mark=?", "--allow-changes", status=2)
            self.assertIn("An older cellflow began this batch", self.errors)
            self.assertEqual(parse_lines(self.cellflow(*RUN)), LABELS)


unittest.main()
