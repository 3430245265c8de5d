from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.io import savemat

import cfdiag
from cfdiag.datasets import fetch_cwru
from cfdiag.readers import read_manifest


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A loopback server with three small files that are laid out like the publisher's."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    folder, asked = tmp_path / "site", []
    folder.mkdir()
    signals = np.random.default_rng(0).standard_normal((4, 500, 1))
    savemat(
        folder / "99.mat", {"X098_DE_time": signals[3], "X098RPM": 1772, "X099_DE_time": signals[0]}
    )
    savemat(
        folder / "130.mat",
        {"X130_DE_time": signals[1], "X130_FE_time": signals[3], "X130RPM": 1796},
    )
    savemat(folder / "3005.mat", {"X048_DE_time": signals[2]})

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        fetch = partial(
            fetch_cwru, tmp_path / "cache", url=f"http://127.0.0.1:{server.server_port}"
        )
        yield SimpleNamespace(fetch=fetch, folder=folder, asked=asked, signals=signals)
        server.shutdown()


def test_records_come_with_their_own_variable_rate_and_speed(publisher):
    steps = []
    manifest = publisher.fetch(records=[99, 130, 3005], progress=lambda *step: steps.append(step))
    recordings = list(manifest.recordings)
    np.testing.assert_array_equal(
        [recording.signal for recording in recordings], publisher.signals[:3]
    )
    assert [(recording.rate, recording.rpm) for recording in recordings] == [
        (48000, 1750),
        (12000, 1796),
        (12000, 1797),
    ]
    assert (manifest.labels, manifest.severity) == (["normal", "outer", "ball"], [0, 7, 28])
    assert (recordings[1].bearing.bpfo, recordings[2].bearing) == (3.5848, None)
    assert steps == [(1, 3), (2, 3), (3, 3)]


def test_only_missing_or_damaged_files_are_downloaded_again(publisher, tmp_path):
    publisher.fetch(records=[99, 130])
    cached = tmp_path / "cache" / "130.mat"
    cached.write_bytes(cached.read_bytes()[:900])
    assert len(publisher.fetch(records=[99, 130]).recordings[1].signal) == 500
    assert publisher.asked == ["/99.mat", "/130.mat", "/130.mat"]


def test_a_failed_download_is_named_and_not_kept(publisher, tmp_path):
    (publisher.folder / "105.mat").write_text("<html>Please sign in</html>")
    with pytest.raises(cfdiag.Error, match=r"105\.mat.*not a whole MAT file"):
        publisher.fetch(records=[99, 105])
    with pytest.raises(cfdiag.Error, match=r"106\.mat.*404"):
        publisher.fetch(records=[106])
    with pytest.raises(cfdiag.Error, match="choose among 97, 98"):
        publisher.fetch(records=[1])
    assert [path.name for path in (tmp_path / "cache").iterdir()] == ["99.mat"]


def test_the_index_agrees_with_the_real_records(publisher, data):
    real = read_manifest(data / "cwru" / "manifest.csv")
    for name in real.table["file"]:
        (publisher.folder / name).unlink(missing_ok=True)
        (publisher.folder / name).symlink_to((data / "cwru" / name).absolute())
    fetched = publisher.fetch(records=[int(name[:-4]) for name in real.table["file"]])
    assert fetched.table.equals(real.table)
