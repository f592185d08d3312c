"""The report, in headless Chromium."""
import shutil
import subprocess
import unittest

from browser import Browser
from command import PROGRAM, ROOT, CommandTest

MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><!-- <script>\u2028"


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
        self.page.use("#nodes th:nth-child(4)", "click", {})
        self.assertEqual(self.page.texts("#nodes tr:nth-child(2) td")[:4], ["<b>flow</b>.number", "expr", "2", "1"])
        self.assertEqual(self.page.texts(".note"), [])

    def test_a_large_run_is_aggregated_says_so_and_zooms(self):
        self.flow("nodes: {all: {map: {x: lists.range(100000)}, on_error: collect, nodes: {y: {expr: 1 / (x % 100)}}, yield: y}}\noutputs: {}")
        self.run_flow([{}], "--db", "runs.db")
        self.open_report()
        self.assertIn("Aggregated: 100,001 spans", self.page.texts("#timeline-note")[0])
        self.assertIn("Only the first 100", self.page.texts("#failures-note")[0])
        self.assertEqual(self.page.texts(".failure strong")[:2], ["flow.all.y at [0].[0]", "flow.all.y at [0].[100]"])
        sums = "return [2, 3].map(k => data.timeline.slices.lanes.flatMap(([, n]) => n.filter((_, i) => i % 4 == k)).reduce((a, b) => a + b))"
        self.assertEqual(self.page.script(sums), [100_000, 1000])
        whole = self.pixels()
        self.page.use("#zoom-in", "click", {})
        self.assertNotEqual(self.pixels(), whole)
        self.page.use("#zoom-all", "click", {})
        self.assertEqual(self.pixels(), whole)
        self.assertEqual(self.page.messages(), [])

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
