import re
import signal
import socket
import sys
from urllib.request import ProxyHandler, build_opener

import pytest


@pytest.fixture
def history(cli, model, new, tmp_path):
    path = tmp_path / "plant.db"
    assert cli("diagnose", model, new[2], "--machine", "pump", "--history", path).code == 0
    return path


@pytest.mark.skipif(sys.platform != "linux", reason="it needs all of 127/8 and signals")
def test_it_serves_on_loopback_alone_until_it_is_interrupted(start, history, model):
    process = start(
        "serve", history, "--model", model, "--port", 0, "--title", "Works", interruptible=True
    )
    try:
        announced = process.stdout.readline()
        address, port = re.search(r"(http://127\.0\.0\.1:(\d+)/)", announced).groups()
        page = build_opener(ProxyHandler({})).open(f"{address}machine?name=pump").read().decode()
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.2", int(port)))
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == "" and process.returncode == 0
    finally:
        process.kill()
    assert "Works" in page and "teach the model" in page and str(history.parent) not in page


def test_what_would_fail_every_request_fails_at_once(cli, history, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        for arguments, message in [
            ((tmp_path / "plnat.db",), "no such history"),
            ((history, "--model", tmp_path / "gone.cfdiag"), "gone.cfdiag"),
            ((history, "--as-of", "soon"), "give a time"),
            ((history,), "give another --port"),
        ]:
            ran = cli("serve", *arguments, "--port", taken.getsockname()[1])
            assert ran.code == 1 and message in ran.err
