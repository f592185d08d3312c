"""Drives the page in headless Chromium, through WebDriver. SCREENSHOT names a PNG file to leave behind."""
import unittest

from browser import Browser
from running_server import ServerTest, eventually

MARKUP = "A high fever <img src=x onerror=\"document.title='ran'\"></script><b>bold</b>"


class Page(ServerTest):
    def setUp(self):
        super().setUp()
        self.start()
        self.page = Browser(self, self.folder)

    def click(self, selector, versions_after):
        self.page.use(selector, "click", {})
        eventually(lambda: len(self.page.texts("#history > li")) == versions_after)

    def test_a_case_from_its_description_to_a_recheck(self):
        self.page.open(self.url)
        self.assertIn("not medical advice", eventually(lambda: "".join(self.page.texts("#notice"))))
        self.assertEqual(self.page.texts("#case"), [])

        self.page.use("#text", "value", {"text": MARKUP})
        self.click("#assess", 1)
        self.assertEqual(self.page.texts("#severity"), ["high"])
        self.assertEqual(self.page.texts("#steps .badge"), ["repeatable", "repeatable", "critical"])
        self.assertEqual(self.page.texts("#description"), [MARKUP])
        self.assertEqual(self.page.texts("main img, main b, main script"), [])
        self.assertEqual(self.page.script("return document.title"), "Triage assistant")

        self.click("#steps button", 2)
        self.click("#steps button", 3)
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


unittest.main()
