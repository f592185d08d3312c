"""Headless Chromium, through WebDriver. It can reach loopback and files, and nothing else."""
import base64
import contextlib
import http.client
import json
import os
import pathlib
import re
import shutil
import subprocess


class Browser:
    def __init__(self, test, folder, size="1200,1200"):
        """It ends with the test."""
        self.test = test
        driver = test.enterContext(subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True))
        test.addCleanup(driver.terminate)
        self.port = int(next(filter(None, (re.search(r"successfully on port (\d+)", line) for line in driver.stdout)))[1])
        flags = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
                 "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", f"--window-size={size}",
                 "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", f"--user-data-dir={folder}/profile"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # Chromium does not start as root without it
        options = {"goog:chromeOptions": {"binary": shutil.which("chromium"), "args": flags}, "goog:loggingPrefs": {"browser": "ALL"}}
        self.session = "/session"
        self.session += "/" + self.command("POST", "", {"capabilities": {"alwaysMatch": options}})["sessionId"]
        test.addCleanup(self.command, "DELETE", "")

    def command(self, method, path, body=None):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)) as connection:
            connection.request(method, self.session + path, None if body is None else json.dumps(body))
            response = connection.getresponse()
            reply = json.load(response)
        self.test.assertEqual(response.status, 200, reply)
        return reply["value"]

    def open(self, url):
        self.command("POST", "/url", {"url": url})

    def script(self, source, *arguments):
        return self.command("POST", "/execute/sync", {"script": source, "args": arguments})

    def texts(self, selector):
        source = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.textContent)"
        return self.script(source, selector)

    def use(self, selector, action, body):
        [element] = self.command("POST", "/element", {"using": "css selector", "value": selector}).values()
        self.command("POST", f"/element/{element}/{action}", body)

    def become_a_phone(self):
        metrics = {"width": 390, "height": 844, "deviceScaleFactor": 2, "mobile": True}
        self.command("POST", "/goog/cdp/execute", {"cmd": "Emulation.setDeviceMetricsOverride", "params": metrics})

    def point(self, kind, place, presses):
        steps = [{"type": "pointerMove", **place}, *[{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}] * presses]
        pointer = {"type": "pointer", "id": kind, "parameters": {"pointerType": kind}, "actions": steps}
        self.command("POST", "/actions", {"actions": [pointer]})

    def tap(self, x, y):
        self.point("touch", {"x": x, "y": y}, 1)

    def double_click(self, selector):
        element = self.command("POST", "/element", {"using": "css selector", "value": selector})
        self.point("mouse", {"origin": element, "x": 0, "y": 0}, 2)

    def messages(self):
        """What has gone to the console since the last call: errors of scripts, and refused requests."""
        return [entry["message"] for entry in self.command("POST", "/se/log", {"type": "browser"})]

    def screenshot(self):
        """Into the PNG file that SCREENSHOT names, if any."""
        if path := os.environ.get("SCREENSHOT"):
            pathlib.Path(path).write_bytes(base64.b64decode(self.command("GET", "/screenshot")))
