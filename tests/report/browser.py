"""Headless Chromium, driven over the pipe of its DevTools protocol."""

import base64
import json
import os
import subprocess
from contextlib import contextmanager

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --remote-debugging-pipe"
)


@contextmanager
def chromium(profile):
    flags = [*FLAGS.split(), f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
    # It reads descriptor 3 and writes 4.
    command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh", *flags]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Tab(process)
        finally:
            process.terminate()


class Tab:
    def __init__(self, process):
        self._process, self._unread, self._count, self._session = process, b"", 0, {}
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        self.send("Page.enable")

    def send(self, method, **params):
        self._count += 1
        message = {"id": self._count, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(message).encode() + b"\0")
        self._process.stdin.flush()
        return self._until("id", self._count)["result"]

    def open(self, path, width, height=900, scripts=True, media="screen"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)
        self.send("Emulation.setScriptExecutionDisabled", value=not scripts)
        self.send("Emulation.setEmulatedMedia", media=media)
        self.send("Page.navigate", url=path.as_uri())
        self._until("method", "Page.loadEventFired")

    def value(self, expression):
        how = {"returnByValue": True, "awaitPromise": True}
        answer = self.send("Runtime.evaluate", expression=expression, **how)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def pdf(self):
        self.send("Emulation.setEmulatedMedia", media="")
        return base64.b64decode(self.send("Page.printToPDF", preferCSSPageSize=True)["data"])

    def _until(self, key, value):
        while True:
            while b"\0" not in self._unread:
                more = self._process.stdout.read1()
                assert more, "Chromium has ended"
                self._unread += more
            text, self._unread = self._unread.split(b"\0", 1)
            if (message := json.loads(text)).get(key) == value:
                return message
