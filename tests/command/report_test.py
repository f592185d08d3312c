"""The report, in headless Chromium."""
import json
import shutil
import subprocess
import unittest

from browser import Browser
from command import PROGRAM, ROOT, CommandTest

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- <script>\u2028"
HOME, RIGHT = "\ue011", "\ue014"  # WebDriver's codes for these keys


class Report(CommandTest):
    def setUp(self):
        super().setUp()
        self.page = Browser(self, self.folder, "1200,1060")

    def open_report(self, database="runs.db"):
        self.cellflow("report", database, "-o", "report.html")
        self.assertLess((self.folder / "report.html").stat().st_size, 5_000_000)
        self.page.open((self.folder / "report.html").as_uri())
        self.assertEqual(self.page.messages(), [])
        self.assertEqual(self.page.script("return performance.getEntriesByType('resource').length"), 0)

    def pixels(self):
        return self.page.script("return document.getElementById('timeline').toDataURL()")

    def test_text_from_records_stays_text(self):
        self.flow("""
            name: <b>flow</b>
            inputs: {text: string}
            nodes:
              tagged: {expr: "{'$tags': text}"}
              number: {expr: int(text)}
              double: {expr: number * 2}
            """)
        self.run_flow([{"text": "4"}, {"text": MARKUP}], "--db", "runs.db", "--trace", "values", status=1)
        self.open_report()
        self.assertEqual(self.page.script("return [document.title, document.scripts.length]"), ["<b>flow</b>, run 1", 2])
        self.assertEqual(self.page.script("return document.querySelectorAll('img, b').length"), 0)
        self.assertIn(MARKUP, self.page.texts("#about")[0])
        self.assertEqual(self.page.texts(".failure strong"), ["<b>flow</b>.number at [1]"])
        self.assertIn("</script><img", self.page.texts(".failure .inputs")[0])
        self.assertEqual(self.page.texts("#graph .failed > text:first-of-type"), ["number expr"])
        self.assertEqual(len(self.page.texts("#graph path")), 1)
        self.page.use("#sort-failures", "click", {})
        cells = self.page.texts("#nodes tr:nth-child(2) :is(.node, .failed-count, .spans, .kind)")
        self.assertEqual(cells, ["<b>flow</b>.number", "1", "2", "expr"])
        self.assertEqual(self.page.texts(".note"), [])

    def test_tokens_cost_and_cache_hits_are_in_the_table(self):
        self.flow("nodes: {a: {exec: [echo], cache: true, usage: {prompt_tokens: 7, cost: 0.5}}}")
        self.run_flow([{}, {}, {}], "--db", "runs.db")
        self.open_report()
        cells = self.page.texts("#nodes tr:last-child :is(.prompt_tokens, .cost, .cache_hits)")
        self.assertEqual(cells, ["7", "0.5000", "2"])

    def test_a_large_run_is_aggregated_says_so_and_zooms(self):
        self.flow("nodes: {all: {map: {x: lists.range(100000)}, on_error: collect, nodes: {y: {expr: 1 / (x % 100)}}, yield: y}}\noutputs: {}")
        self.run_flow([{}], "--db", "runs.db")
        self.open_report()
        self.assertIn("Aggregated: 100,001 spans", self.page.texts("#timeline-note")[0])
        self.assertIn("Only the first 100", self.page.texts("#failures-note")[0])
        self.assertEqual(self.page.texts(".failure strong")[:2], ["flow.all.y at [0].[0]", "flow.all.y at [0].[100]"])
        sums = "return [2, 3].map(k => data.timeline.slices.lanes.flatMap(([, n]) => n.filter((_, i) => i % 4 == k)).reduce((a, b) => a + b))"
        self.assertIn(self.page.script(sums), [[100_000, 1000], [100_001, 1000]])  # the loop itself can be on a thread
        whole = self.pixels()
        self.page.use("#zoom-in", "click", {})
        self.assertNotEqual(self.pixels(), whole)
        self.page.use("#zoom-all", "click", {})
        self.assertEqual(self.pixels(), whole)
        self.assertEqual(self.page.messages(), [])

    def test_a_map_that_works_in_its_yield_has_a_row_for_each_thread(self):
        self.flow("nodes: {all: {map: {x: lists.range(400)}, yield: 'lists.range(20000).map(n, n * x).sum()'}}\noutputs: {}")
        self.run_flow([{}], "--db", "runs.db", "--threads", "2")
        self.open_report()
        titles = self.page.script("return rows.filter(row => row.title.startsWith('thread')).map(row => row.title)")
        self.assertGreaterEqual(len(titles), 2)
        for title in titles:
            self.assertRegex(title, r"^thread \d+, \d+%$")
        self.assertNotEqual([title for title in titles if not title.endswith(" 0%")], [])

    def test_a_failure_has_its_file_and_line_and_the_rest_can_be_found(self):
        self.flow("inputs: {x: int}\nnodes: {all: {map: {y: '[1, x]'}, nodes: {z: {expr: 1 / y}}, yield: z}}")
        self.run_flow(self.write("in.csv", 'x,note\n1,"two\nlines"\n' + "0,\n" * 150), "--db", "runs.db", status=1)
        self.open_report()
        self.assertEqual(self.page.texts(".failure .place")[:2], ["in.csv, line 4", "in.csv, line 5"])
        self.assertIn("--rejects", self.page.texts("#failures-note")[0])
        rows = self.query(self.page.texts("#failures-note code")[0])
        self.assertEqual({json.loads(row[-1])["input_line"] for row in rows}, set(range(4, 154)))

    def open_orders(self):
        shutil.copytree(ROOT / "examples/workflows/orders", self.folder, dirs_exist_ok=True)
        self.cellflow("run", "orders.yaml", "--input", "orders.jsonl", "--db", "runs.db")
        self.open_report()
        self.page.script("document.getElementById('timeline').scrollIntoView({block: 'center'})")

    def test_the_timeline_leaves_scrolling_to_the_page_and_follows_the_keys(self):
        self.open_orders()
        wheel = "return canvas.dispatchEvent(new WheelEvent('wheel', {deltaY: -1, cancelable: true, ctrlKey: arguments[0]}))"
        whole = self.page.texts("#range")
        self.assertEqual((self.page.script(wheel, False), self.page.texts("#range")), (True, whole))
        self.assertFalse(self.page.script(wheel, True))
        self.assertNotEqual(self.page.texts("#range"), whole)
        self.page.use("#timeline", "value", {"text": HOME + RIGHT})
        self.assertEqual(self.page.texts("#range"), whole)
        self.assertRegex(self.page.texts("#pointed")[0], r"^orders\.\w+ at \[\d\]")
        self.page.use("#sort-spans", "value", {"text": " "})
        self.assertEqual(self.page.texts("#nodes tr:nth-child(2) .node"), ["orders.parcel_totals.priced.net"])

    def test_a_phone_shows_the_times_and_what_was_tapped(self):
        self.page.become_a_phone()
        self.open_orders()
        self.assertEqual(self.page.script("return [innerWidth, document.documentElement.scrollWidth]"), [390, 390])
        self.assertLessEqual(self.page.script("return document.querySelector('td.total_ns').getBoundingClientRect().right"), 390)
        x, y = self.page.script("""
            const {left, top} = canvas.getBoundingClientRect();
            return [left + xOf(rows[0].spans[0].start), top + TRACK.top + 9].map(Math.ceil)""")
        self.page.tap(x, y)
        self.assertRegex(self.page.texts("#pointed")[0], r"^orders\.")

    def test_a_run_without_spans(self):
        self.flow("nodes: {one: {expr: 1}}")
        self.run_flow([{}], "--db", "runs.db", "--trace", "off")
        self.open_report()
        self.assertEqual(self.page.texts(".note"), ["This run has no spans."])

    @unittest.skipUnless(shutil.which("dpkg-query"), "this is not Debian")
    def test_the_demo(self):
        subprocess.run([ROOT / "examples/workflows/packages/demo.sh", PROGRAM, self.folder], check=True, capture_output=True)
        self.open_report("demo.db")
        self.assertEqual(self.page.texts("#workflow, #status"), ["packages", "ok"])
        self.page.screenshot()


unittest.main()
