"""Reading a page without a browser, and serving one."""

import base64
import json
import logging
import re
import threading
import zlib
from contextlib import contextmanager
from html.parser import HTMLParser

from werkzeug.serving import make_server

from cfdiag.report.page import plotting_script, script

GEARBOX, PUMP = "Łódź–gearbox", "Feed pump P-101"


class Parsed(HTMLParser):
    """A page, less its two scripts."""

    def __init__(self, html):
        super().__init__()
        self.html = html.replace(plotting_script(), "").replace(script(), "")
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(self.html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data

    def part(self, id):
        found = re.search(rf'<(section|article) id="{id}".*?</\1>', self.html, re.DOTALL)
        return found and Parsed(found[0])

    def values(self, attribute):
        return [value for name, value in self.attributes if name == attribute]

    def unpacked(self, attribute):
        packed = map(base64.b64decode, self.values(attribute))
        return [json.loads(zlib.decompress(data)) for data in packed]

    @property
    def reasons(self):
        """Those of its first reading."""
        found = re.search(r"<h4>Why</h4><ul>(.*?)</ul>", self.html)[1]
        return [Parsed(item).text for item in found.split("<li>")[1:]]

    def peaks(self, title):
        """The cells of each row, in the table under the first plot with this title."""
        figure = re.search(rf"<b>{title}</b>.*?</figure>", self.html, re.DOTALL)[0]
        return [row.strip().split("<td>")[1:] for row in re.findall(r"<tr[^<]*<td>.*", figure)]


@contextmanager
def serving(application):
    """It gives the address."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=(0.01,))
    thread.start()
    try:
        yield f"http://127.0.0.1:{server.port}/"
    finally:
        server.shutdown()
        thread.join()
