import base64
import re
from dataclasses import replace
from datetime import UTC, datetime

import numpy as np
import pytest

import cfdiag
from cfdiag.datasets import simulate
from cfdiag.fitted import FITTED
from cfdiag.readers import gather
from cfdiag.report import mailed, write_report
from cfdiag.report.wording import without_folders
from tests.report.pages import Parsed

HOSTILE = '<img src=x onerror="document.title=1"></svg><script>x</script> $x^$ & {{ 7*7 }}'
DEAD = np.zeros(12000)


def test_machines_come_worst_first_with_every_part(report, measured):
    recordings = [
        measured(on="fan", day=30),
        measured(machine="mill", signal=DEAD, name="flat.wav"),
    ]
    recordings += [measured("outer", day=30), measured("outer", day=20), measured(day=10)]
    steps = []
    table, parsed = report(recordings, progress=lambda *step: steps.append(step))
    assert table["machine"].tolist() == ["pump", "mill", "fan"]
    assert table["verdict"].tolist() == ["fault", "bad data", "normal"]
    assert table.loc[0, ["condition", "severity"]].tolist() == ["outer", pytest.approx(1)]
    parts = "Waveform", "Envelope spectrum", "2nd BPFO", "Velocity spectrum", "Whole spectrum"
    parts += "The values of its 3 readings", "Condition ratings", "Nearest past cases"
    assert [part for part in parts if part not in parsed.part("m-pump").text] == []
    [trends] = parsed.part("m-pump").unpacked("data-trends")
    assert trends["events"][0][1] == "onset 2025-01-21"
    assert trends["series"]["rise"]["alarms"][1][1] == f"act at {FITTED.act_rise:.1f} dB"
    assert "flat.wav" in parsed.part("again").text and not re.search(r"\b(nan|None)\b", parsed.text)
    assert steps == sorted(steps) and steps[-1] == (10, 10)


def test_a_history_alone_gives_the_same_page_and_the_order_of_its_status(
    report, measured, tmp_path
):
    history = cfdiag.History(tmp_path / "plant.db")
    recordings = [measured(on="fan", day=9), measured("outer", day=5), measured("outer", day=9)]
    table, fresh = report(recordings, history=history, as_of="2025-01-10")
    assert write_report(history, tmp_path / "kept.html", as_of="2025-01-10").equals(table)
    kept = Parsed((tmp_path / "kept.html").read_text("utf-8"))
    assert kept.part("summary").html == fresh.part("summary").html
    for column in "machine", "priority", "action", "rise":
        assert table[column].tolist() == history.status(as_of="2025-01-10")[column].tolist()
    assert kept.values("data-plot") == fresh.values("data-plot") != []
    with pytest.raises(cfdiag.Error, match="is the history"):
        write_report(history, history.path)


@pytest.mark.parametrize(
    ("readings", "priority", "said", "is_listed"),
    [
        ([("normal", 0), ("outer", 9)], "watch", "in one reading only", False),
        ([("outer", 0), ("dead", 9)], "plan", "No valid data since 2025-01-01", True),
        ([("normal", 0), ("dead", 1), ("dead", 2)], None, "No valid data since 2025-01-01", True),
        ([("dead", 0), ("normal", 9)], "ok", "No action", False),
        ([("normal", 0), ("dead", 9), ("normal", None)], None, "since 2025-01-01", True),
        ([("outer", 0), ("outer", 9), ("normal", None)], "plan", "has no date", False),
        ([("normal", 0), ("normal", 9), ("outer", None)], "watch", "has no date", False),
        ([("outer", None), *[("normal", None)] * 3], "ok", "with no date says plan", False),
    ],
)
def test_bad_and_undated_recordings_hide_nothing(
    report, measured, readings, priority, said, is_listed
):
    table, parsed = report(
        [
            measured(day=day, signal=DEAD) if what == "dead" else measured(what, day=day, seed=at)
            for at, (what, day) in enumerate(readings)
        ]
    )
    assert table["priority"].tolist() == [priority]
    assert said in parsed.part("summary").text and said in parsed.part("m-pump").text
    again = parsed.part("again")
    assert (again.tags.count("tr") - 1 if again else 0) == is_listed
    assert ("Old: " in parsed.text) == (("class", "card old") in parsed.attributes) == is_listed
    assert priority or not re.search(">99%", parsed.part("m-pump").text)


@pytest.mark.parametrize("days", [[150], [0, 365], [16, 23, 30]])
def test_a_machine_last_measured_long_before_the_rest_is_marked(report, measured, days):
    table, parsed = report([*(measured(day=day) for day in days), measured(on="fan")])
    assert table[["machine", "priority", "stale"]].to_numpy().tolist() == [
        ["fan", None, True],
        ["pump", "ok", False],
    ]
    assert "No valid data since 2025-01-01" in table["action"][0] and "Old: " in parsed.text


def test_a_repaired_or_stopped_machine_is_not_shown_as_ok(model, report, measured, tmp_path):
    history = cfdiag.History(tmp_path / "plant.db")
    history.diagnose(model, [measured("outer", day=day) for day in (0, 1)])
    history.diagnose(model, [measured(on="fan"), measured(on="fan", day=1, rpm=0)])
    history.repaired("pump")
    table, parsed = report(history, None, as_of="newest")
    actions = dict(zip(table["machine"], table["action"], strict=True))
    assert table["priority"].tolist() == [None, None]
    assert "repair 2025-01-02" in str(parsed.unpacked("data-trends"))
    assert actions["pump"].startswith("Repaired") and "stopped" in actions["fan"]


def test_each_point_has_its_trend_and_a_dead_one_is_not_hidden(report, measured):
    recordings = [measured("outer", day=day, point="DE") for day in (0, 1)]
    recordings += [measured(day=day, point="NDE") for day in (2, 3)]
    table, parsed = report([*recordings, measured(day=3, point="base", signal=DEAD)])
    assert table.loc[0, ["verdict", "point", "stale"]].tolist() == ["fault", "DE", True]
    assert "base: no valid data" in parsed.part("summary").text
    assert len(parsed.values("data-trends")) == 2


def test_no_rise_is_quoted_against_another_machine(report, measured):
    _, parsed = report([measured("outer", machine="new")])
    card = parsed.part("m-new").text
    assert "BPFO" in card and not re.search(r"\d dB|healthy baseline of", card)


def test_the_built_in_model_gives_priorities_and_plots(report, measured):
    loud = measured("imbalance", machine="blower", kw=55, mounting="rigid")
    table, parsed = report([measured(on="fan"), measured("outer"), loud], None)
    assert table["machine"].tolist() == ["blower", "pump", "fan"]
    assert table["priority"].tolist() == ["act", "plan", "ok"] and table["zone"][0] == "D"
    assert all(action in parsed.text for action in table["action"])
    assert "The built-in model answered" in parsed.text and not re.search(
        r"\b(nan|None)\b", parsed.text
    )


def test_of_one_priority_the_larger_rise_comes_first(report, measured):
    quiet = [measured(on=name) for name in ("pump", "fan")]
    for gains in (1, 2), (2, 1):
        pairs = zip(quiet, gains, strict=True)
        table, parsed = report(
            [replace(recording, signal=20 * n * recording.signal) for recording, n in pairs]
        )
        assert table["priority"].tolist() == ["act", "act"]
        assert table["machine"][0] == quiet[gains.index(2)].machine
        assert f"{table['rise'][0]:+.0f} dB" in parsed.text


def test_the_plots_use_the_bearing_that_the_model_remembers(report, measured):
    _, parsed = report([measured("outer", bearing=None, rpm=None)])
    assert "BPFI" in str(parsed.unpacked("data-plot")[0]["markers"]) and "1,500 rpm" in parsed.text


def test_a_missing_file_is_listed_under_its_machine(report, measured, tmp_path):
    np.save(tmp_path / "a.npy", measured("inner").signal)
    manifest = tmp_path / "manifest.csv"
    manifest.write_text("file,rate,machine,rpm\na.npy,12000,pump,1500\ngone.npy,12000,Fan,1500\n")
    table, parsed = report(manifest)
    assert table["machine"].tolist() == ["pump", "Fan"] and "gone.npy" in parsed.text


def test_bare_signals_and_odd_recordings_each_get_their_plots(report, measured):
    recording = measured("outer", machine=None)
    odd = [
        cfdiag.Recording(recording.signal, 12000),
        replace(recording, signal=recording.signal[::4], rate=3000),
        replace(recording, signal=recording.signal[:800]),
        replace(recording, signal=recording.signal.astype(float) * 1e-9 + 1e-3, gaps=(5000,)),
        replace(recording, rpm=30),
        replace(recording, rpm=90000),
        replace(recording, bearing=cfdiag.Bearing(bpfo=3.1), time=datetime(2025, 1, 1, tzinfo=UTC)),
    ]
    table, parsed = report([replace(x, signal=x.signal[at:]) for at, x in enumerate(odd)])
    assert len(table) == len(odd) and "All recordings, worst first" in parsed.text
    assert parsed.text.count("Whole spectrum") == (table["verdict"] != "bad data").sum() >= 6
    assert not re.search(r"\b(nan|inf|None)\b", parsed.text)


def test_a_model_of_health_alone_does_not_guess_normal(report, measured):
    healthy = simulate(conditions="normal", machines=["pump"], rpm=1500, random_state=0)
    model = cfdiag.Diagnoser(columns=["wavelet", "floor"]).fit(*healthy)
    recording = measured()
    whistle = (
        5
        * recording.signal.std()
        * np.sin(2 * np.pi * 1234 * np.arange(len(recording.signal)) / recording.rate)
    )
    table, parsed = report([replace(recording, signal=recording.signal + whistle[:, None])], model)
    assert table[["verdict", "condition"]].to_numpy().tolist() == [["unknown", "unexplained"]]
    assert "best guess" not in parsed.text and ">99%" not in parsed.text


def test_a_large_plant_gives_up_spectra_and_then_trends_and_says_so(
    model, measured, tmp_path, monkeypatch
):
    history, path = cfdiag.History(tmp_path / "plant.db"), tmp_path / "report.html"
    for n in range(6):
        days = range(30)
        history.diagnose(
            model,
            [measured("normal" if n < 4 else "outer", day=day, machine=f"m{n}") for day in days],
        )

    def written(room):
        monkeypatch.setattr(mailed, "MOST_BYTES", room)
        write_report(history, path, as_of="newest")
        assert path.stat().st_size <= room
        page = Parsed(path.read_text("utf-8"))
        assert {link[1:] for link in page.values("href") if link[0] == "#"} <= {*page.values("id")}
        return page, [
            n for n in range(6) if (part := page.part(f"m-m{n}")) and part.values("data-plot")
        ]

    whole, plotted = written(15_000_000)
    assert len(plotted) == len(whole.values("data-id")) == 6 and "leaves out" not in whole.text
    bare = path.stat().st_size - sum(len(whole.part(f"m-m{n}").html) for n in range(6))
    page, plotted = written(bare + 105_000)
    assert {4, 5} <= {
        *plotted
    } and f"the spectra of the last {6 - len(plotted)} machine" in page.text
    assert page.values("data-trends") == whole.values("data-trends")
    page, _ = written(bare + 20_000)
    assert "readings of each trend" in page.text and "the trends of the last" in page.text
    assert page.part("summary").tags.count("tr") == 7
    [full], [short] = (form.part("m-m5").unpacked("data-trends") for form in (whole, page))
    assert len(short["x"]) <= 12 and short["x"][-1] == full["x"][-1]
    assert max(short["series"]["velocity"]["values"]) == max(full["series"]["velocity"]["values"])


def test_the_models_work_is_limited(report, measured, monkeypatch):
    explained, explain = [], cfdiag.Diagnoser.explain
    monkeypatch.setattr(mailed, "MOST_EXPLAINED", 1)
    monkeypatch.setattr(cfdiag.Diagnoser, "explain", lambda *a: explained.append(a) or explain(*a))
    report([measured("outer", machine=str(n)) for n in range(3)])
    assert len(explained) == 1


def test_an_earlier_date_has_the_work_list_of_that_date(plant, report):
    plant.close(plant.findings()["id"][0])
    assert "No finding is on the list" in report(plant, None, as_of="2025-01-30")[1].text
    work = report(plant, None, as_of="2025-02-05")[1].part("work")
    assert [tags.split("|")[::2] for tags in work.values("data-tags")] == [["watch", "open"]] * 3


def test_no_folder_of_the_server_is_shown(report, measured, tmp_path):
    for name in "a", "b":
        (folder := tmp_path / "plant data" / name).mkdir(parents=True)
        np.save(folder / "x.npy", measured("outer", seed=ord(name)).signal)
    (folder / "cut.wav").write_bytes(b"RIFF")
    (manifest := folder / "list.csv").write_text(f"file,machine,rate\n{folder}/gone.npy,fan,9000\n")
    files = [*folder.parent.glob("*/x.npy"), folder / "cut.wav", manifest]
    _, page = report(gather(files, rate=12000, rpm=1500))
    [download] = [link for link in page.values("href") if link.startswith("data:text")]
    shown = page.html + base64.b64decode(download.split(",")[1]).decode()
    assert all(name in page.text for name in ("a/x.npy", "b/x.npy", "cut.wav", "gone.npy"))
    assert "plant data" not in shown and tmp_path.name not in shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        (r"C:\Plant data\a.wav: is cut at 3 mm/s", "a.wav: is cut at 3 mm/s"),
        (r"\\server\share\list.csv, row 2: ../../x/a.wav: gone", "list.csv, row 2: a.wav: gone"),
        ("week-1/a.wav: 3 m / s", "week-1/a.wav: 3 m / s"),
    ],
)
def test_folders_are_left_out_on_any_system(text, shown):
    assert without_folders(text) == shown


def test_joiners_stay_in_names_and_other_unseen_characters_are_spelt_out(report, measured):
    _, parsed = report([measured(machine="پمپ\u200cخانه क्\u200dष\u202e")])
    assert "پمپ\u200cخانه क्\u200dष\\u202e" in parsed.part("summary").text


def test_text_stays_text_and_nothing_is_fetched(tmp_path):
    recordings, labels = simulate(conditions=["normal", "outer"], machines=1, channels=2)
    text = {"machine": HOSTILE, "name": HOSTILE, "unit": HOSTILE, "notes": ["\x1b\udc80" + HOSTILE]}
    recordings = [
        replace(recording, **text, point=HOSTILE, channels=(HOSTILE, "b"))
        for recording in recordings
    ]
    model = cfdiag.Diagnoser().fit(
        recordings, [label.replace("outer", HOSTILE) for label in labels]
    )
    recordings += [cfdiag.Recording(DEAD, 12000, **text)]
    write_report(model, recordings, tmp_path / "report.html", title=HOSTILE)
    parsed = Parsed((tmp_path / "report.html").read_text("utf-8"))
    assert not {"img", "iframe"} & set(parsed.tags) and parsed.tags.count("script") == 2
    assert all(
        value.startswith(("#", "data:")) for name, value in parsed.attributes if name == "href"
    )
    assert parsed.text.count(HOSTILE) > 10 and "\x1b" not in parsed.text
    assert not re.search(r"url\(|@import|https?:", parsed.text)


def test_a_failure_leaves_the_old_page(model, measured, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    path = tmp_path / "report.html"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        write_report(model, [measured()], path, progress=interrupt)
    assert path.read_text() == "old" and list(tmp_path.iterdir()) == [path]
    (tmp_path / "heading.csv").write_text("fiel,rate\na.npy,12000\n")
    for arguments, message in [
        ((model, tmp_path / "manifets.csv", path), "no such file"),
        ((model, tmp_path / "heading.csv", path), "no recording can be read"),
        ((cfdiag.History(tmp_path / "plnat.db"), path), "no such history"),
        ((model, [measured()]), "give the page's file"),
        ((model, [], path), "no recordings"),
        ((cfdiag.Diagnoser(), [measured()], path), "not fitted"),
        (("plant.cfdiag", [measured()], path), "give a fitted"),
        ((model, [measured()], tmp_path / "nowhere" / "report.html"), "cannot be written"),
    ]:
        with pytest.raises(cfdiag.Error, match=message):
            write_report(*arguments)
    assert path.read_text() == "old"


def test_the_list_has_the_values_of_the_date_that_it_gives(report, measured):
    worn = [measured("outer", day=day, seed=day) for day in (0, 9, 18)]
    worn[-1] = replace(worn[-1], signal=30 * worn[-1].signal)
    velocity = cfdiag.pretrained().diagnose(worn[-1])["velocity"][0]
    table, parsed = report(worn)
    assert table["priority"].tolist() == ["plan"] and velocity > 20
    assert parsed.part("summary").text.count(f"{velocity:.1f} mm/s") == 2  # the action has it too
