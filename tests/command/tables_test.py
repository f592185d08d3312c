"""Lookup tables."""
import gzip
import unittest

from command import CommandTest


class Tables(CommandTest):
    def setUp(self):
        super().setUp()
        self.write("towns.csv", "code,Town name,people\n7,Oslo,700000\nB,Bergen,\n")

    def table(self, declaration, expression):
        self.flow(f'inputs: {{k: any}}\ntables: {{towns: {declaration}}}\noutputs: {{v: "{expression}"}}')

    def values(self, keys, *flags, status=0):
        return [row["v"] for row in self.run_flow([{"k": key} for key in keys], *flags, status=status)]

    def test_columns_are_written_like_inputs(self):
        self.table(
            "{file: towns.csv, key: code, columns: {name: {type: string, column: Town name}, "
            "people: {type: int, default: null}}}",
            "towns[k]",
        )
        oslo = {"name": "Oslo", "people": 700000}
        self.assertEqual(self.values(["B", "7", 7, 7.0]), [{"name": "Bergen", "people": None}, oslo, oslo, oslo])

    def test_without_columns_an_entry_is_the_whole_record(self):
        self.write("towns.json.gz", gzip.compress(b'[{"code": 7, "at": [59.9, 10.7]}, {"code": null}]'))
        self.table("{file: towns.json.gz, key: code}", "towns[k]")
        self.assertEqual(self.values(["7"]), [{"code": 7, "at": [59.9, 10.7]}])
        self.assertIn("rows with an empty key are left out: 1", self.errors)

    def test_a_column_that_no_row_has_is_refused_and_an_empty_table_gets_a_note(self):
        self.table("{file: towns.csv, key: code, columns: {code: string}}", "towns[?k].people.orValue(0)")
        self.cellflow("check", "flow.yaml", status=2)
        self.assertIn('the table "towns" has no column "people"', self.errors)
        self.write("towns.csv", "code,name\n")
        self.assertEqual(self.values(["7"]), [0])
        self.assertIn("the table has no rows", self.errors)

    def test_a_missing_key_fails_its_record_unless_the_lookup_is_optional(self):
        self.table("{file: towns.csv, key: code}", "towns[k].people")
        self.assertEqual(self.values(["X", 7, True], status=1), ["700000"])
        self.assertRegex(self.rejects("error")[0], r'the table towns has no key "X";.*towns\[\?key\]')
        self.assertIn("a table's key needs a string or an int", self.rejects("error")[1])
        self.table("{file: towns.csv, key: code}", "[k in towns, towns[?k].people.orValue('none')]")
        self.assertEqual(self.values(["X", None, 7]), [[False, "none"], [False, "none"], [True, "700000"]])

    def test_a_repeated_key_is_refused_with_both_lines_unless_there_are_many(self):
        self.write("towns.csv", "code,n\nA,1\nB,2\nA,3\n")
        self.table("{file: towns.csv, key: code}", "towns[k]")
        self.values(["A"], status=2)
        self.assertIn('the key "A" is on line 2 and on line 4', self.errors)
        self.table("{file: towns.csv, key: code, many: true, columns: {n: int}}", "towns[k].map(t, t.n)")
        self.assertEqual(self.values(["A", "B"]), [[1, 3], [2]])

    def test_mistakes_name_their_place(self):
        for declaration, message in [
            ("{file: none.csv, key: code}", "none.csv: cannot open it"),
            ("{file: towns.csv, key: cod}", 'there is no column "cod"; did you mean "code"?'),
            ("{file: towns.csv, key: code, columns: {people: int}}", 'towns.csv:3: the field "people" is empty'),
            (
                "{file: towns.csv, key: people, columns: {people: double}}",
                "a table's key is a string, an int or a date",
            ),
            ("{file: towns.csv}", '"key"'),
        ]:
            self.table(declaration, "towns[k]")
            self.cellflow("check", "flow.yaml", status=2)
            self.assertRegex(self.errors, r"^flow.yaml:2:")
            self.assertIn(message, self.errors)

    def test_the_path_is_from_the_workflows_folder_and_a_flag_replaces_it(self):
        (self.folder / "w").mkdir()
        self.write("w/t.txt", "# made by hand\ncode|n\nA|1,5\n")
        self.write(
            "w/flow.yaml",
            "tables: {t: {file: t.txt, key: code, columns: {n: double}, separator: '|', decimal: comma, "
            "comment: '#'}}\noutputs: {n: t.A.n}",
        )
        self.assertEqual(self.cellflow("run", "w/flow.yaml"), '{"n":1.5}\n')
        self.write("t.txt", "code|n\nA|2\n")
        self.assertEqual(self.cellflow("run", "w/flow.yaml", "--table", "t=t.txt"), '{"n":2.0}\n')
        self.cellflow("run", "w/flow.yaml", "--table", "u=t.txt", status=2)
        self.assertIn('unknown table "u"', self.errors)
        self.cellflow("run", "w/flow.yaml", "-o", "w/t.txt", status=2)
        self.assertIn("are the same file", self.errors)

    def test_a_changed_table_is_a_changed_workflow_but_one_that_is_saved_again_is_not(self):
        self.table("{file: towns.csv, key: code, columns: {people: string}}", "towns[k].people")
        self.values([7], "--db", "runs.db")
        self.write("towns.csv", "people;code\r\n700000;7\r\n;B\r\n")
        self.assertEqual(self.values([7], "--db", "runs.db", "--resume"), ["700000"])
        self.write("towns.csv", "people;code\r\n700001;7\r\n;B\r\n")
        self.values([7], "--db", "runs.db", "--resume", status=2)
        self.assertIn('the table "towns"', self.errors)
        self.assertEqual(self.values([7], "--db", "runs.db", "--resume", "--allow-changes"), ["700001"])


unittest.main()
