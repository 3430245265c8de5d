import pytest


def test_a_history_is_added_to_and_reported_on_alone(cli, model, simulated, tmp_path):
    history, page = tmp_path / "plant.db", tmp_path / "report.html"
    assert "no such history" in cli("report", "--history", history, "-o", page).err
    assert not history.exists() and not page.exists() and cli("report", "-o", page).code == 2
    first = cli("report", model, simulated / "new", "--history", history, "-o", page)
    alone = cli("report", "--history", history, "-o", page, "--force")
    assert (first.code, alone.code) == (0, 0) and f"History: {history}" in alone.out
    assert first.out.splitlines()[0] == alone.out.splitlines()[0]
    assert "Envelope spectrum" in page.read_text("utf-8")


@pytest.mark.parametrize("content", [None, "fiel,rate\na.wav,12000\n", "file\ngone.wav\n"])
def test_a_mistyped_manifest_keeps_the_old_page(cli, model, tmp_path, content):
    manifest, page = tmp_path / "manifets.csv", tmp_path / "report.html"
    page.write_text("old")
    if content:
        manifest.write_text(content)
    for first in [model], []:
        ran = cli("report", *first, manifest, "-o", page, "--force", "--history", tmp_path / "h.db")
        assert ran.code == 1 and str(tmp_path) in ran.err and page.read_text() == "old"
    assert not (tmp_path / "h.db").exists()
