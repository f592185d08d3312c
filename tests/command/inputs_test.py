"""Files as people save them give the clean result, or a message that names the cause."""
import gzip
import json
import unittest

from command import CommandTest, lines_of, parse_lines

FLOW = """
    inputs:
      zip: string
      name: string
      price: double
      paid: bool
      day: {type: date, column: Order Date}
      count: {type: int, default: 1}
    nodes: {}
    outputs: {zip: zip, name: name, price: price, paid: paid, day: day, count: count}
    """
CLEAN = [
    {"zip": "00501", "name": 'Zoë, "Z"\n€', "price": 1234.5, "paid": True, "day": "2020-03-04", "count": 2},
    {"zip": "10001", "name": "", "price": -3.0, "paid": False, "day": "2020-12-25", "count": 1},
]
HEADER = "zip,name,price,paid,Order Date,count\n"
CSV = HEADER + '00501,"Zoë, ""Z""\n€",1234.5,true,2020-03-04,2\n10001,,-3,false,2020-12-25,\n'
SEMICOLONS = HEADER.replace(",", ";") + '00501;"Zoë, ""Z""\n€";1.234,5;yes;4.3.2020;2,0\n10001;;-3,00;NO;25.12.2020;\n'
RECORDS = [{"Order Date" if key == "day" else key: value for key, value in row.items()} | {"other": [{}]} for row in CLEAN]
JSONL = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RECORDS)


def encodings(text):
    yield from (text.encode(encoding) for encoding in ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32", "cp1252"])
    yield from (text.replace("\n", ending).encode() for ending in ["\r\n", "\r"])
    yield text.rstrip("\n").encode()
    yield ("\n" + text + "\n \n").encode()
    yield gzip.compress(text.encode("utf-16")[:51]) + gzip.compress(text.encode("utf-16")[51:])


class Inputs(CommandTest):
    def setUp(self):
        super().setUp()
        self.flow(FLOW)

    def from_pipe(self, data, *flags, status=0):
        data = data.encode() if isinstance(data, str) else data
        return parse_lines(self.cellflow("run", "flow.yaml", "--input", "-", "--rejects", "bad.jsonl", *flags, data=data, status=status))

    def test_encodings_and_line_ends(self):
        for text in [CSV, JSONL]:
            for data in encodings(text):
                with self.subTest(data[:30]):
                    self.assertEqual(self.from_pipe(data), CLEAN)
        self.assertEqual(self.from_pipe(CSV.encode("iso-8859-15"), "--encoding", "iso-8859-15"), CLEAN)

    def test_ways_to_lay_out_a_table(self):
        rows = CSV.removeprefix(HEADER)
        for text in [
            SEMICOLONS,
            "sep=;\n" + SEMICOLONS,
            "Orders, March\nExported,,,,,\n\n" + CSV,
            " ZIP ,Name,PRICE,Paid ,order date,Count\n" + rows,
            HEADER + ",,,,,\n" + rows.replace("2\n1", "2,,\n\n1"),
            'zip\tname\tprice\tpaid\tOrder Date\tcount\n00501\t"Zoë, ""Z""\n€"\t1234,5\tTRUE\t4 Mar 2020\t2\n10001\t\t-3\t0\tDecember 25, 2020\t\n',
            'zip, name, price, paid, Order Date, count\n00501, "Zoë, ""Z""\n€", "1,234.50", true, 2020/03/04 00:00:00, 2\n10001, , -3, false, 12/25/2020, \n',
        ]:
            with self.subTest(text[:40]):
                self.assertEqual(self.run_flow(self.write("in.csv", text.encode())), CLEAN)

    def test_ways_to_lay_out_json(self):
        for text in [json.dumps(RECORDS), json.dumps(RECORDS, indent=2), "".join(json.dumps(record, indent=2) + "\n" for record in RECORDS), JSONL]:
            for name in ["in.json", "in.jsonl", "in"]:
                with self.subTest(text[:20], name=name):
                    self.assertEqual(self.run_flow(self.write(name, text.encode())), CLEAN)

    def test_records_that_cross_every_buffer(self):
        for text, count in [(HEADER + CSV.removeprefix(HEADER) * 6000, 6000), (json.dumps(RECORDS * 2000, indent=1), 2000)]:
            self.assertTrue(self.from_pipe(gzip.compress(text.encode("utf-16"))) == CLEAN * count)

    def test_empty_inputs_have_no_records(self):
        for text in ["", "\n", "[]", HEADER]:
            self.assertEqual(self.from_pipe(text), [])

    def test_a_malformed_row_fails_alone_with_its_line(self):
        good = "1,a,1,true,2020-01-01,1\n"
        bad = {
            '1,"open,1,true,2020-01-01,1\n': "a quote is never closed",
            "1,a,b,1,true,2020-01-01,1\n": "the row has 7 cells, and the header 6",
            "1,a,1,true\n": "the row has 4 cells",
            HEADER: "repeats the header",
            "1,a,,true,2020-01-01,1\n": '"price" is empty',
            '1,a,"1,234",true,2020-01-01,1\n': "--decimal",
            "1,a,nan,true,2020-01-01,1\n": 'expected a double, not "nan"',
            "1,a,1,maybe,2020-01-01,1\n": 'not "maybe"',
            "1,a,1,true,03/04/2020,1\n": "is ambiguous, since the day or the month could come first",
            "1,a,1,true,2021-02-29,1\n": "not a day of the calendar",
            "1,a,1,true,2020-01-01,1.5\n": 'expected an int, not "1.5"',
            "1,a,1,true,2020-01-01,1.2E+11\n": "expected an int",
        }
        rows = self.from_pipe(CSV + "".join(row + good for row in bad), status=1)
        self.assertEqual(len(rows), 2 + len(bad))
        self.assertEqual(self.rejects("line"), list(range(5, 5 + 2 * len(bad), 2)))
        for error, expected in zip(self.rejects("error"), bad.values()):
            self.assertIn(expected, error)
        self.assertEqual(self.rejects("record")[4]["paid"], "true")

    def test_a_malformed_line_fails_alone_with_its_line(self):
        self.flow("inputs: {x: int}\nnodes: {y: {expr: x}}")
        bad = {
            b'{"x": 1': "malformed JSON",
            b'{"x": 1, "y": tru}': "malformed JSON",
            b'{"x": 1} {"x": 2}': "malformed JSON",
            b'{"x": 1, "x": 2}': "twice",
            b'{"x": 99999999999999999999}': "64 bits",
            b'{"x": "1"}': 'expected an int, not the string "1"',
            b'{"x": null}': "is null",
            b"{}": "is missing",
            b"[1]": "must be a JSON object",
            b'{"x": 1, "y": "\xe9"}': "not UTF-8",
            b'{"x": 1, "y": ' + b"[" * 10_000 + b"]" * 10_000 + b"}": "nested more than 128 deep",
            b'{"x": 1, "y": "' + b"a" * 17_000_000 + b'"}': "longer than 16 MiB",
        }
        good = '{"x": 3.0, "y": "é"}\n'.encode()
        self.assertEqual(self.from_pipe(b"".join(good + line + b"\n\n" for line in bad) + good, status=1), [{"y": 3}] * (len(bad) + 1))
        self.assertEqual(self.rejects("line", "context"), [(2 + 3 * i, f"[{1 + 2 * i}]") for i in range(len(bad))])
        for error, expected in zip(self.rejects("error"), bad.values()):
            self.assertIn(expected, error)
        self.assertEqual(self.rejects("record")[0], '{"x": 1')

    def test_an_input_that_cannot_be_read_is_refused_and_writes_no_output(self):
        for data, message in [
            (CSV.replace("price", "prise").encode(), 'there is no column "price"; did you mean "prise"?'),
            (CSV.replace("count", "ZIP").replace("zip", "Zip").encode(), 'the column "zip" twice'),
            (gzip.compress(JSONL.encode())[:-9], "cut short"),
            (json.dumps(RECORDS).encode()[:-1], "never closed"),
            (json.dumps(RECORDS).encode()[:-9], "ends inside a record"),
            (b"PK\3\4....", "spreadsheet"),
        ]:
            with self.subTest(message):
                self.from_pipe(data, "--output", "out.jsonl", status=2)
                self.assertIn(message, self.errors)
                self.assertFalse((self.folder / "out.jsonl").exists())

    def test_formats_defaults_and_the_decimal_flag(self):
        self.flow("""
            inputs:
              day: {type: date, format: "%d/%m/%Y"}
              n: int
              items: {type: list, default: []}
              any: {type: any, default: 5}
            nodes: {all: {expr: "[day, n, items, any]"}}
            """)
        self.assertEqual(self.from_pipe("day;n;items;any\n03/04/2020;1.234;[1];7\n", "--decimal", "comma"), [{"all": ["2020-04-03", 1234, [1], "7"]}])
        self.from_pipe("day;n\n03/04/2020;1.000\n", status=1)
        self.assertIn('there is no column "items", so every record has its default', self.errors)
        self.assertEqual(self.from_pipe(lines_of([{"day": "1/2/2020", "n": 1, "items": None, "any": None}])), [{"all": ["2020-02-01", 1, [], None]}])

    def test_the_lines_of_a_broken_cell_do_not_pass_for_records(self):
        self.flow("inputs: {id: string, note: string, q: int}\nnodes: {y: {expr: id}}")
        for rows, good in [
            ('1,"a\nb,c,4\nd"\n', []),
            ('1,"Dear Ann,\nthanks, a 5" nail,4\nBest, Bob,5\nend",1\n', []),
            ('1,"open,1\n7,"fine",2\n', ["7"]),
            ('1,a,"open\n7,fine,2\n8,5",1\n', ["7", "8"]),
        ]:
            with self.subTest(rows):
                self.assertEqual([row["y"] for row in self.from_pipe("id,note,q\n" + rows + "2,ok,3\n", status=1)], good + ["2"])
                self.assertEqual(self.rejects("line"), [2])

    def test_a_title_with_the_name_of_a_column_is_not_the_header(self):
        self.flow("inputs: {name: string}\nnodes: {y: {expr: name}}")
        for text in ["Sorted by,Name\n,\nname,city\nAnn,Oslo\n", "Name\ncity,name\nOslo,Ann\n", '"Order\ndate",name\r1,Ann\r']:
            self.assertEqual(self.from_pipe(text), [{"y": "Ann"}])
        self.assertEqual(self.from_pipe("name\n\nname\n"), [{"y": "name"}])
        self.flow("inputs: {name: {type: string, column: Имя}}\nnodes: {y: {expr: name}}")
        self.assertEqual(self.from_pipe("имя\nAnn\n"), [{"y": "Ann"}])

    def test_a_single_column_with_commas(self):
        self.flow("nodes: {all: {expr: record}}")
        self.from_pipe("name\nSmith, John\nDoe, Jane\n", status=2)
        self.assertIn('"name" could be a title, or the header', self.errors)
        self.assertEqual(self.from_pipe("id,,,x\n1,,,2\n"), [{"all": {"id": "1", "x": "2"}}])
        self.flow("inputs: {x: double}\nnodes: {y: {expr: x}}")
        self.from_pipe("x\n1,5\n", status=1)
        self.assertIn("--decimal comma", self.errors)
        self.assertEqual(self.from_pipe("x\n1,5\n", "--decimal", "comma"), [{"y": 1.5}])

    def test_a_column_with_both_decimal_marks_is_pointed_out(self):
        self.flow("inputs: {x: double}\nnodes: {y: {expr: x}}")
        for text, noted in [("1,5\t\n1.234\t", True), ("1.234.567\t\n-1.234\t", True), ("1,234.5\t\n1.234\t", False)]:
            self.from_pipe("x\tz\n" + text)
            self.assertEqual('the column "x" has both decimal marks' in self.errors, noted, text)

    def test_json_that_is_not_a_record_a_line(self):
        self.flow("inputs: {a: {type: int, default: 0}}\nnodes: {y: {expr: a}}")
        self.assertEqual(self.from_pipe('{"a":1,\n "b":2}'), [{"y": 1}])
        self.assertEqual(self.from_pipe('{"a":1,\n{"a":2}\n', status=1), [{"y": 2}])
        self.from_pipe('{"data":[{"a":1},{"a":2}]}')
        self.assertIn('If the records are in its list "data"', self.errors)
        self.from_pipe('[{"a":2,"s":"5" nail"},{"a":3},{"a":4,"s":"6" nail"},{"a":5}]', status=2)
        self.assertIn("hides where the next record starts", self.errors)

    def test_date_formats_drop_nothing(self):
        day = 'inputs:\n  d: {type: date, format: "%s", default: %s}\nnodes: {y: {expr: d}}'
        self.flow(day % ("%d/%m/%Y", "01/02/2020"))
        self.assertEqual(self.from_pipe("d,e\n,1\n03/04/20,1\n", status=1), [{"y": "2020-02-01"}])
        self.assertIn("has a short year", self.errors)
        self.write("part.yaml", self.read("flow.yaml"))
        self.flow(self.read("part.yaml").replace("{expr: d}", "{workflow: part.yaml, with: {d: d}}"))
        self.assertEqual(self.from_pipe("d\n03/04/2020\n"), [{"y": {"y": "2020-04-03"}}])
        self.flow(day % ("%s", "null"))
        self.assertEqual(self.from_pipe("d\n1583280000\n"), [{"y": "2020-03-04T00:00:00Z"}])
        self.flow(day % ("%Y-W%V", "null"))
        self.from_pipe("d\n2020-W10\n", status=2)
        self.assertIn("a format cannot have %V", self.errors)

    def test_record_is_the_whole_row_as_text(self):
        self.flow("nodes: {all: {expr: record}}")
        for title in ["", "A title\n\n", "A title; 2020\n\n"]:
            self.assertEqual(self.from_pipe(title + "Id;Price ;c;d\n007;1,5;;\n8;2,5;;\n")[0], {"all": {"Id": "007", "Price ": "1,5", "c": "", "d": ""}})
        self.assertEqual(self.from_pipe('name\na\n\n""\n'), [{"all": {"name": "a"}}, {"all": {"name": ""}}])


unittest.main()
