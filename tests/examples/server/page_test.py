"""Drives the page in headless Chromium, through WebDriver. SCREENSHOT names a PNG file to leave behind."""
import unittest

from browser import Browser
from running_server import ServerTest, eventually

MARKUP = "A high fever <img src=x onerror=\"document.title='ran'\"></script><b>bold</b>"


class Page(ServerTest):
    def setUp(self):
        super().setUp()
        self.page = Browser(self, self.folder)

    def open(self, *flags):
        self.start(*flags)
        self.page.open(self.url)
        self.wait_until_idle()

    def wait_until_idle(self):
        eventually(lambda: self.page.script("return document.getElementById('busy').textContent") == "")

    def describe(self, text):
        self.page.use("#text", "clear", {})
        self.page.use("#text", "value", {"text": text})
        self.page.use("#assess", "click", {})

    def click(self, selector, versions_after):
        self.page.use(selector, "click", {})
        eventually(lambda: len(self.page.texts("#history > li")) == versions_after)
        self.wait_until_idle()

    def test_a_case_from_its_description_to_a_recheck(self):
        self.open()
        self.assertIn("not medical advice", eventually(lambda: "".join(self.page.texts("#notice"))))
        self.assertEqual(self.page.texts("#case"), [])

        self.page.use("#text", "value", {"text": MARKUP})
        self.click("#assess", 1)
        self.assertEqual(self.page.texts("#severity"), ["high"])
        self.assertEqual(self.page.texts("#steps .badge"), ["critical", "repeatable", "repeatable"])
        self.assertEqual(self.page.texts("#description"), [MARKUP])
        self.assertEqual(self.page.texts("main img, main b, main script"), [])
        self.assertEqual(self.page.script("return document.title"), "Triage assistant")

        self.click("#steps li:nth-child(2) button", 2)
        self.click("#steps li:nth-child(3) button", 3)
        self.click("#worse", 4)
        self.click("#same", 5)
        self.page.screenshot()

        self.page.command("POST", "/refresh", {})
        eventually(lambda: self.page.texts("#case"))
        self.assertEqual(self.page.texts("#severity, #previous"), ["critical", "was high"])
        self.assertEqual(self.page.texts("#steps .completed"), ["completed"] * 2)
        self.assertEqual(self.page.texts("#escalation"), ["Get professional help: a high fever; the symptoms got worse."])
        self.assertIn("[1,2]", self.page.texts("#memory dd"))
        self.assertIn("workflow.escalation_required: false became true", self.page.texts("#history .rule")[0])

        self.click("#new-case", 0)
        self.assertEqual(self.page.texts("#case, #error"), [])
        self.page.script("document.getElementById('text').value = 'a'.repeat(70000)")
        self.page.use("#assess", "click", {})
        self.assertIn("larger than 65536 bytes", eventually(lambda: self.page.texts("#error"))[0])

    def test_a_milder_description_takes_nothing_away(self):
        self.page.become_a_phone()
        self.open()
        self.describe("A high fever")
        self.wait_until_idle()
        self.click("#steps li:nth-child(2) button", 2)
        self.click("#steps li:nth-child(3) button", 3)
        self.click("#worse", 4)
        self.describe("a bit tired")
        self.wait_until_idle()
        self.assertEqual(self.page.texts("#severity, #description"), ["critical", "a bit tired"])
        self.assertEqual(self.page.texts("#steps .completed"), ["completed"] * 2)
        self.assertIn("Call a doctor", self.page.texts("#steps .text"))
        self.assertRegex(self.page.texts("#kept")[0], "would be low. The case stays critical")
        self.assertEqual(self.page.script("return document.documentElement.scrollWidth"), 390)

    def test_an_action_belongs_to_the_case_in_which_it_was_clicked(self):
        self.open("--delay-ms", "1500")
        first = self.page.script("return location.hash.slice(1)")
        busy = self.page.script("""
            document.getElementById('text').value = 'A fever';
            document.getElementById('assess').click();
            document.getElementById('describe').requestSubmit();
            const busy = [document.getElementById('busy').textContent, document.getElementById('assess').disabled];
            document.getElementById('new-case').click();
            return busy""")
        self.assertEqual(busy, ["Working…", True])
        answered = f"return performance.getEntriesByName('{self.url}/api/sessions/{first}/history').length"
        eventually(lambda: self.page.script(answered) == 2)
        self.wait_until_idle()
        second = self.page.script("return location.hash.slice(1)")
        versions = [len(self.get(f"/api/sessions/{case}/history")[1]["versions"]) for case in [first, second]]
        self.assertEqual(versions, [1, 0])
        self.assertEqual(self.page.texts("#case, #error"), [])

    def test_a_double_click_a_first_assessment_and_an_emergency(self):
        self.open()
        self.assertIn("only matches a few English keywords", self.page.texts(".notice")[0])
        self.describe("a bit tired")
        self.wait_until_idle()
        self.page.double_click("#worse")
        self.wait_until_idle()
        self.assertEqual(self.page.texts("#severity, #previous"), ["moderate", "was low"])
        self.click("#new-case", 0)
        self.describe("He stopped breathing")
        self.wait_until_idle()
        self.assertEqual(self.page.texts("#severity, #previous"), ["critical", ""])


unittest.main()
