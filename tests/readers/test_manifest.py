import csv
import pickle
from datetime import UTC, datetime

import numpy as np
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cfdiag
from cfdiag.errors import InputWarning
from cfdiag.labels import label_key, unify_labels
from cfdiag.readers import gather, read_manifest


@pytest.fixture
def save(tmp_path, signal):
    def save_signal(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            np.save(tmp_path / name, signal)

    return save_signal


def names(manifest):
    return [source.name for source in manifest.recordings.sources]


def test_labels_keep_their_first_spelling():
    assert label_key(" Inner ") == label_key("INNER")
    typed = ["Inner ", "inner", None, " ", "NA", "007", "INNER"]
    assert unify_labels(typed) == ["Inner", "Inner", None, None, "NA", "007", "Inner"]


@settings(max_examples=100)
@given(
    labels=st.lists(
        st.sampled_from(["NA", "007", "inner+outer", 'a, "b"; c', "Lüfter", ""]), min_size=1
    ),
    separator=st.sampled_from([",", ";", "\t", "xlsx"]),
    case=st.sampled_from([str.lower, str.upper, " {} ".format, str.title]),
    rate=st.sampled_from(["12000", "12 kHz", "12k", "12000.0 Hz", "1.2E+04", "12 000"]),
    date=st.sampled_from(
        ["%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%d %b %Y %H:%M"]
    ),
    order=st.permutations(range(6)),
    title=st.sampled_from([[], [["Plant survey"], []], [["File", "survey.csv"], ["Rows", "3"]]]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    slash=st.sampled_from("/\\"),
)
def test_any_usual_manifest_reads_the_same(
    tmp_path_factory, labels, separator, case, rate, date, order, title, encoding, slash
):
    moment, rpm = datetime(2024, 3, 15, 14, 30), "1797,5" if separator == ";" else "1797.5"
    rows = [[case(name) for name in ("file", "label", "rate", "rpm", "time")] + ["site"]]
    for at, label in enumerate(labels):
        rows.append([f"runs{slash}{at}.wav", f"{label} ", rate, rpm, moment.strftime(date), "012"])
    rows = [*title, *([row[at] for at in order] for row in rows), [""] * 6]
    path = tmp_path_factory.getbasetemp() / ("list.xlsx" if separator == "xlsx" else "list.csv")
    if separator == "xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append(row)
        book.save(path)
    else:
        with path.open("w", encoding=encoding, newline="") as file:
            csv.writer(file, delimiter=separator).writerows(rows)

    for manifest in (read_manifest(path), gather(path)):
        assert manifest.labels == [label or None for label in labels]
        assert manifest.table["site"].tolist() == ["012"] * len(labels)
        for at, source in enumerate(manifest.recordings.sources):
            assert source.path == str(path.parent / "runs" / f"{at}.wav")
            assert (source.rate, source.rpm, source.time) == (12000, 1797.5, moment)


def test_every_column_reaches_the_recording(write, save, signal):
    save("a.npy")
    header = "file,label,Rate (kHz),channel,rpm,machine,severity,bearing,bpfo,teeth,Load"
    rows = ["a.npy,Inner,12,1+2,1797,P1,7,6205,3.6,23+41,2", "a.npy,inner ,,3,,p1,,,,,3"]
    manifest = read_manifest(write([header, *rows]), rate=8000, rpm=900, channel="1")
    first, second = manifest.recordings
    np.testing.assert_array_equal(np.hstack([first.signal, second.signal]), signal)
    assert (first.rate, first.rpm, first.teeth, first.name) == (
        12000,
        1797,
        (23, 41),
        "a.npy [1+2]",
    )
    assert (first.bearing.bpfo, first.bearing.bpfi) == (3.6, pytest.approx(5.415, abs=0.01))
    assert (second.rate, second.rpm, second.bearing, second.machine) == (8000, 900, None, "P1")
    assert (manifest.labels, manifest.severity) == (["Inner", "Inner"], [7, None])
    assert manifest.table["Load"].tolist() == [2, 3]
    assert manifest.table["rate"].tolist() == [12000, 8000]


def test_only_the_file_column_is_needed(write):
    manifest = read_manifest(write(["file", "a.wav", "a.wav"]))
    assert (manifest.labels, manifest.severity) == ([None, None], None)
    assert names(manifest) == ["a.wav", "a.wav #2"]


def test_sources_travel_and_fail_only_when_read(write, save, tmp_path, monkeypatch):
    save("a.npy")
    write(["file,rate", "a.npy,1000", "", "gone.npy,1000"])
    monkeypatch.chdir(tmp_path)
    recordings = pickle.loads(pickle.dumps(read_manifest("export.csv").recordings))
    monkeypatch.chdir(tmp_path.parent)
    assert recordings[0].signal.shape == (600, 3)
    with pytest.raises(cfdiag.Error, match=r"export\.csv, row 4: .*gone\.npy: no such file"):
        recordings[1]


def test_paths_written_on_windows(write, save):
    save("survey/Runs/A.npy", "survey/b.npy")
    rows = [r".\runs\a.NPY", r"C:\Users\me\survey\b.npy", r"D:\old\Runs\A.npy", r"C:\other\b.npy"]
    recordings = read_manifest(write(["file", *rows], "survey/list.csv"), rate=1000).recordings
    assert [len(recording.signal) for recording in recordings[:3]] == [600] * 3
    with pytest.raises(cfdiag.Error, match="no such file"):
        recordings[3]  # a file of the same name in another folder is not taken for it


@pytest.mark.parametrize(
    ("times", "first"),
    [
        (["01/02/2024", "13/02/2024"], datetime(2024, 2, 1)),
        (["01/02/2024", "02/13/2024"], datetime(2024, 1, 2)),
        (["01.02.2024"], datetime(2024, 2, 1)),
        (["01.02.2025", "12.25.2024"], datetime(2025, 1, 2)),
        (["24-03-01", "99-03-15"], datetime(2024, 3, 1)),
        (["15/03/24", "15/03/99"], datetime(2024, 3, 15)),
        (["1. 2. 2024, 9:05 Uhr"], datetime(2024, 2, 1, 9, 5)),
        (["2/13/2024 12:05:01.5 AM"], datetime(2024, 2, 13, 0, 5, 1, 500_000)),
        (["February 1st, 2024 at 3 pm"], datetime(2024, 2, 1, 15)),
        (["1-Feb-24", "2024-02-02"], datetime(2024, 2, 1)),
        (["Thu Feb  1 09:05:00 2024"], datetime(2024, 2, 1, 9, 5)),
        (["Thu, 01 Feb 2024 09:05:00 +0100"], datetime(2024, 2, 1, 8, 5, tzinfo=UTC)),
        (["2024-02-01 09:05 UTC"], datetime(2024, 2, 1, 9, 5, tzinfo=UTC)),
        (["2024年2月1日 9:05"], datetime(2024, 2, 1, 9, 5)),
        (["2024/2/1 9:05"], datetime(2024, 2, 1, 9, 5)),
        (["2004.02.12.10.32.39"], datetime(2004, 2, 12, 10, 32, 39)),
        (["45323.5"], datetime(2024, 2, 1, 12)),
        (["1706745600000"], datetime(2024, 2, 1, tzinfo=UTC)),
        (["2024-02-01T05:30+05:30", "2024-07-01T00:00Z"], datetime(2024, 2, 1, tzinfo=UTC)),
    ],
)
def test_dates(write, times, first):
    manifest = read_manifest(write(["file,time", *(f'a.wav,"{time}"' for time in times)]))
    assert manifest.recordings.sources[0].time == first


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (
            ["file,rate", "a,fast", "b,1000", "c,-1"],
            r"row 2: rate is 'fast'.*\nrow 4: rate is '-1'",
        ),
        (["file;rate", "a;12,000"], "row 2.*thousands or decimals"),
        (["file,rpm", "a,1.750"], "row 2.*thousands or decimals"),
        (["file,time", "a,01/02/2024"], "row 2.*day or the month"),
        (["file,time", "a,24-03-01"], "row 2.*the year, the day or the month"),
        (["file,time", "a,24.03.01", "b,24.03.15"], "row 2.*the year, the day or the month"),
        (["file,time", "a,13/02/2024", "b,02/13/2024"], "row 2.*differ in their order"),
        (["file,time", "a,13/02/2024", "b,31/02/2024"], "row 3.*not a date"),
        (["file,time", "a,2024-02-01 25:00"], "row 2.*not a time of day"),
        (["file,time", "a,March"], "row 2.*lacks the day"),
        (["file,time", "a,2024-01-01", "b,2024-01-02T00:00Z"], "row 3.*time zone"),
        (["file,label", ",inner"], "row 2: names no file"),
        (["file,severity", "a,0,5"], "row 2: has 3 cells"),
        (["file,teeth", "a,2.5"], "row 2.*whole numbers"),
        (["file,bearing", "a,ZZ9"], "row 2.*not in the catalogue"),
        (["file,label,Label", "a,b,c"], "two 'label' columns"),
        (["name,label", "a,b"], "no `file` column"),
        (["file,label"], "lists no recordings"),
    ],
)
def test_errors_name_the_row(write, lines, cause):
    with pytest.raises(cfdiag.Error, match=rf"export\.csv: .*{cause}"):
        read_manifest(write(lines))


def test_a_sheet_with_real_dates_and_a_merged_label(tmp_path):
    book = openpyxl.Workbook()
    sheet = book.create_sheet("list")
    for row in [["file", "label", "time"], ["a", 7, datetime(2024, 2, 1, 9)], ["b"], ["c"]]:
        sheet.append(row)
    sheet.merge_cells("B2:B3")
    book.save(tmp_path / "list.xlsx")
    manifest = read_manifest(tmp_path / "list.xlsx")
    assert manifest.labels == ["7", "7", None]
    assert manifest.recordings.sources[0].time == datetime(2024, 2, 1, 9)


def test_a_folder_with_a_subfolder_a_condition(tmp_path, save, write):
    save("inner/10.npy", "inner/2.npy", "normal/day 1/2.npy", "normal/.hidden.npy")
    write(["About"], "README.txt"), write(["picture"], "inner/plot.png")
    with pytest.warns(InputWarning, match=r"passed over 1 file: .* not read \(\.png\)"):
        manifest = read_manifest(tmp_path, rate=1000)
    (tmp_path / "inner/plot.png").unlink()
    assert names(manifest) == ["inner/2.npy", "inner/10.npy", "normal/day 1/2.npy"]
    assert manifest.labels == ["inner", "inner", "normal"]
    assert manifest.recordings[2].rate == 1000
    write(["file,label", "inner/2.npy,outer"], "manifest.csv")
    assert read_manifest(tmp_path).labels == ["outer"]
    assert gather(tmp_path).labels == ["outer", None, None]


def test_gather_takes_any_mix_and_defers_bad_files(tmp_path, save, write, signal, monkeypatch):
    save("a.npy", "new/b.npy")
    write(["file,label,rate", "a.npy,inner,500"], "list.csv")
    write(["File,run4.dat", "x,y", *(f"{x},{y}" for x, y, _ in signal)], "signal.csv")
    write(["not a workbook"], "bad.xlsx")
    monkeypatch.chdir(tmp_path)
    manifest = gather(["signal.csv", "list.csv", "new", "gone.csv", "bad.xlsx"], rate=1000)
    assert names(manifest) == ["signal.csv", "a.npy", "new/b.npy", "gone.csv", "bad.xlsx"]
    assert manifest.labels == [None, "inner", None, None, None]
    assert [recording.rate for recording in manifest.recordings[:3]] == [1000, 500, 1000]
    for source in manifest.recordings.sources[3:]:
        with pytest.raises(cfdiag.Error, match=source.name):
            source.read()


def test_an_empty_folder_is_an_error(tmp_path):
    for reader in (gather, read_manifest):
        with pytest.raises(cfdiag.Error, match="no signal files"):
            reader(tmp_path)
