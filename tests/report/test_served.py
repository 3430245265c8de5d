"""The served page: what it takes, from whom, and what it keeps to itself."""

import csv
import html
import io
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlencode

import pytest

import cfdiag
from cfdiag.cli import models
from cfdiag.report.served import ModelFile, application
from tests.report.pages import GEARBOX, PUMP, Parsed


@pytest.fixture
def client(plant):
    path = plant.path.with_suffix(".cfdiag")
    model = ModelFile(models.Current(path), partial(models.editing, path))
    return application(plant, model, as_of="newest").test_client()


def form_of(client, machine, at=0):
    """Its address, and its hidden fields."""
    address = "/machine?" + urlencode({"name": machine})
    form = client.get(address).text.split('class="controls decision"')[1 + at]
    fields = re.findall(r'type="hidden" name="(\w+)" value="(.*?)"', form)
    return address, {name: html.unescape(value) for name, value in fields}


def state_of(history, machine=GEARBOX):
    return history.findings(all=True).set_index("machine").loc[machine]


@pytest.mark.parametrize(
    ("decision", "state"),
    [
        ("acknowledge", "acknowledged"),
        ("reject", "rejected"),
        ("confirm", "confirmed"),
        ("close", "closed"),
        ("annotate", "open"),
    ],
)
def test_each_decision_is_kept_with_its_note(client, plant, decision, state):
    address, fields = form_of(client, GEARBOX)
    typed = {"decision": decision, "note": "seen <b>", "work_order": "WO-7", "by": "shift B"}
    answer = client.post(address, data=fields | typed)
    assert answer.status_code == 303 and answer.location == address[1:]
    assert state_of(plant)[["state", "notes", "work_order"]].tolist() == [state, "seen <b>", "WO-7"]
    assert (
        plant.log()["by"].iloc[-1] == "shift B"
        and "(seen <b>)" in Parsed(client.get(address).text).text
    )
    assert len(cfdiag.load(plant.path.with_suffix(".cfdiag")).classes_) == 1


def test_what_is_confirmed_is_what_the_model_learns(client, plant):
    address, fields = form_of(client, GEARBOX)
    typed = {"decision": "confirm", "label": "chipped tooth", "teach": "on", "by": "typed"}
    client.post(address, data=fields | typed, headers={"Remote-User": "signed in"})
    assert "chipped tooth" in cfdiag.load(plant.path.with_suffix(".cfdiag")).classes_
    assert plant.log()[["by", "change"]].iloc[-1].tolist() == [
        "signed in",
        "confirmed as chipped tooth, and taught",
    ]
    assert '<option value="chipped tooth">' in client.get(address).text


@pytest.mark.parametrize(
    ("changes", "headers", "status"),
    [
        ({"token": ""}, {}, 403),
        ({"token": "gäss"}, {}, 403),
        ({}, {"Sec-Fetch-Site": "cross-site"}, 403),
        ({}, {"Sec-Fetch-Site": "same-site"}, 403),
        ({}, {"Origin": "http://other.example"}, 403),
        ({}, {"Host": "other.example"}, 400),
        ({"id": "99"}, {}, 404),
        ({"decision": "delete"}, {}, 400),
        ({"note": "x" * 200_000}, {}, 413),
    ],
)
def test_changes_come_only_from_its_own_page(client, plant, changes, headers, status):
    address, fields = form_of(client, GEARBOX)
    answer = client.post(address, data=fields | {"decision": "close"} | changes, headers=headers)
    assert answer.status_code == status and state_of(plant)["state"] == "open"


def test_it_works_behind_a_proxy(client, plant):
    address, fields = form_of(client, GEARBOX)
    headers = {"Origin": "https://plant.example", "Sec-Fetch-Site": "same-origin"}
    client.post(address, data=fields | {"decision": "close"}, headers=headers)
    assert state_of(plant)["state"] == "closed"
    for page in "/", address:
        parsed = Parsed(client.get(page).text)
        assert not any(
            link.startswith(("/", "http")) for link in parsed.values("href") + parsed.values("src")
        )


@pytest.mark.parametrize(
    "host", ["other.example", "127.0.0.1.other.example:8000", "other.localhost"]
)
def test_another_sites_host_is_shown_nothing(client, host):
    for address in "/", "/work.csv", "/reading?id=1", "/machine?name=mill":
        answer = client.get(address, headers={"Host": host})
        assert answer.status_code == 400 and "mill" not in answer.text
    assert "frame-ancestors 'none'" in client.get("/").headers["Content-Security-Policy"]


def test_a_finding_that_changed_meanwhile_is_shown_again_and_the_note_is_not_lost(client, plant):
    address, fields = form_of(client, GEARBOX)
    plant.confirm(fields["id"])
    answer = client.post(address, data=fields | {"decision": "reject", "note": "new duty"})
    assert answer.status_code == 409 and 'value="new duty"' in answer.text
    assert state_of(plant)["state"] == "confirmed"


def test_a_refusal_names_its_cause_and_no_folder(client, plant, tmp_path):
    address, fields = form_of(client, GEARBOX)
    answer = client.post(address, data=fields | {"decision": "close", "time": "2999-01-01"})
    assert answer.status_code == 400 and "future" in answer.text
    plant.path.with_suffix(".cfdiag").unlink()
    answer = client.post(address, data=fields | {"decision": "confirm", "teach": "on"})
    assert "done: plant.cfdiag: cannot be read" in answer.text and str(tmp_path) not in answer.text
    assert state_of(plant)["state"] == "open"
    plant.path.unlink()
    answer = client.get("/")
    assert (
        answer.status_code == 503 and "plant.db" in answer.text and str(tmp_path) not in answer.text
    )


@pytest.mark.parametrize(
    "address", ["/machine", "/machine?name=gone", "/reading", f"/reading?id={10**30}", "/static/x"]
)
def test_what_is_not_there_is_said_so(client, address):
    assert client.get(address).status_code == 404


def test_no_change_is_lost_beside_other_writers(client, plant, model, measured):
    address, fields = form_of(client, GEARBOX)

    def write(n):
        if n % 3 == 0:
            return plant.diagnose(model, [measured(day=n)])
        if n % 3 == 1:
            return plant.annotate(fields["id"], f"note {n}")
        typed = {"decision": "annotate", "note": f"note {n}"}
        return client.application.test_client().post(address, data=fields | typed)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(write, range(18)))
    assert {*state_of(plant)["notes"].split("; ")} == {f"note {n}" for n in range(18) if n % 3}
    assert len(plant.readings("pump")) == 6 and ">pump<" in client.get("/").text


def test_the_work_list_is_a_spreadsheets(client, plant):
    first = plant.findings().iloc[0]
    plant.acknowledge(first["id"], note="=cmd()", work_order="WO-1")
    answer = client.get("/work.csv")
    rows = list(csv.DictReader(io.StringIO(answer.data.decode("utf-8-sig"))))
    assert [row["id"] for row in rows] == [*map(str, plant.findings()["id"]), ""]
    assert {row["machine"] for row in rows} == {GEARBOX, PUMP, "mill"}
    assert [rows[0][name] for name in ("state", "notes", "action")] == [
        "acknowledged",
        "'=cmd()",
        first["action"],
    ]
    assert rows[-1]["priority"] == "no data" and rows[-1]["action"].startswith("Measure again")
