"""Drives the page in headless Chromium, through WebDriver. SCREENSHOT names a PNG file to leave behind."""
import base64
import os
import pathlib
import re
import shutil
import subprocess
import unittest

from running_server import ServerTest, eventually, exchange

MARKUP = "A high fever <img src=x onerror=\"document.title='ran'\"></script><b>bold</b>"


class Page(ServerTest):
    def setUp(self):
        super().setUp()
        self.start()
        driver = self.enterContext(subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True))
        self.addCleanup(driver.terminate)
        started = next(filter(None, (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)))
        self.driver_port = int(started[1])
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1200,1200",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={self.folder}/profile"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium does not start as root without it
        options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}}
        self.session = "/session"
        self.session += "/" + self.command("POST", "", {"capabilities": {"alwaysMatch": options}})["sessionId"]
        self.addCleanup(self.command, "DELETE", "")

    def command(self, method, path, body=None):
        status, reply = exchange(self.driver_port, method, self.session + path, body)
        self.assertEqual(status, 200, reply)
        return reply["value"]

    def script(self, source, *arguments):
        return self.command("POST", "/execute/sync", {"script": source, "args": arguments})

    def texts(self, selector):
        source = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.textContent)"
        return self.script(source, selector)

    def use(self, selector, action, body):
        [element] = self.command("POST", "/element", {"using": "css selector", "value": selector}).values()
        self.command("POST", f"/element/{element}/{action}", body)

    def click(self, selector, versions_after):
        self.use(selector, "click", {})
        eventually(lambda: len(self.texts("#history > li")) == versions_after)

    def test_a_case_from_its_description_to_a_recheck(self):
        self.command("POST", "/url", {"url": self.url})
        self.assertIn("not medical advice", eventually(lambda: "".join(self.texts("#notice"))))
        self.assertEqual(self.texts("#case"), [])

        self.use("#text", "value", {"text": MARKUP})
        self.click("#assess", 1)
        self.assertEqual(self.texts("#severity"), ["high"])
        self.assertEqual(self.texts("#steps .badge"), ["repeatable", "repeatable", "critical"])
        self.assertEqual(self.texts("#description"), [MARKUP])
        self.assertEqual(self.texts("main img, main b, main script"), [])
        self.assertEqual(self.script("return document.title"), "Triage assistant")

        self.click("#steps button", 2)
        self.click("#steps button", 3)
        self.click("#worse", 4)
        self.click("#same", 5)
        if screenshot := os.environ.get("SCREENSHOT"):
            pathlib.Path(screenshot).write_bytes(base64.b64decode(self.command("GET", "/screenshot")))

        self.command("POST", "/refresh", {})
        eventually(lambda: self.texts("#case"))
        self.assertEqual(self.texts("#severity, #previous"), ["critical", "was high"])
        self.assertEqual(self.texts("#steps .completed"), ["completed"] * 2)
        self.assertEqual(self.texts("#escalation"), ["Get professional help: a high fever; the symptoms got worse."])
        self.assertIn("[1,2]", self.texts("#memory dd"))
        self.assertIn("workflow.escalation_required: false became true", self.texts("#history .rule")[0])

        self.click("#new-case", 0)
        self.assertEqual(self.texts("#case, #error"), [])
        self.script("document.getElementById('text').value = 'a'.repeat(70000)")
        self.use("#assess", "click", {})
        self.assertIn("larger than 65536 bytes", eventually(lambda: self.texts("#error"))[0])


unittest.main()
