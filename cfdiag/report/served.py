"""Serves the report as a WSGI application, which shows live data and takes decisions."""

import secrets
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from flask import Flask, Response, abort, redirect, request
from werkzeug.exceptions import HTTPException

from cfdiag.diagnosis import Diagnoser
from cfdiag.errors import Error, FileError
from cfdiag.history import History, When
from cfdiag.history.history import as_of_for
from cfdiag.history.tracking import FindingRow
from cfdiag.history.writing import key_of
from cfdiag.report.cards import card_of
from cfdiag.report.fleet import Machine, latest_shown, machines_of
from cfdiag.report.page import TITLE, Page, plotting_script, policy, script
from cfdiag.report.panel import panel_of
from cfdiag.report.readings import reading_of
from cfdiag.report.wording import without_folders
from cfdiag.report.worklist import work_csv

_LOCAL_HOSTS = ["127.0.0.1", "localhost"]
_MAX_FORM_BYTES = 100_000
_CACHE_SECONDS = 60  # points turn stale as time passes, even if the file does not change
_ROWS, _MAX_IN_TREND = 30, 10_000
_HEADERS = {
    "Content-Security-Policy": policy("'self'")
    + "; connect-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


class ModelFile(NamedTuple):
    """`current` loads the model from its file. `editing` lends the model out and then saves it."""

    current: Callable[[], Diagnoser]
    editing: Callable[[], AbstractContextManager[Diagnoser]]


def application(
    history: History, model: ModelFile | None = None, title: str = TITLE, as_of: When = None
) -> Flask:
    app, site = Flask(__name__, static_folder=None), _Site(history, model, title, as_of)
    app.config.update(TRUSTED_HOSTS=_LOCAL_HOSTS, MAX_CONTENT_LENGTH=_MAX_FORM_BYTES)
    app.get("/")(site.overview)
    app.get("/work.csv")(site.work_list)
    app.get("/machine")(site.machine)
    app.post("/machine")(site.decide)
    app.get("/reading")(site.reading)
    app.get("/page.js", endpoint="page")(lambda: _script(script()))
    app.get("/plotly.js", endpoint="plotly")(lambda: _script(plotting_script()))
    app.register_error_handler(HTTPException, site.refuse)
    app.register_error_handler(Error, site.refuse)
    app.after_request(_with_headers)
    return app


class _Site:
    def __init__(self, history: History, model: ModelFile | None, title: str, as_of: When) -> None:
        self._history, self._model, self._as_of = history, model, as_of
        self._page = Page(title, is_live=True)
        self._cache: tuple[tuple, list[Machine]] | None = None
        # Another site can make a browser post here, but cannot read this from the page.
        self._token = secrets.token_urlsafe()

    def overview(self) -> str:
        machines = self._machines()
        return self._page.whole([self._page.overview(machines, "work.csv")], machines=machines)

    def work_list(self) -> Response:
        headers = {"Content-Disposition": "attachment; filename=work-list.csv"}
        return Response(work_csv(self._machines()), mimetype="text/csv", headers=headers)

    def machine(self, problem: str | None = None) -> str:
        """Show one point of a machine in full. After a `problem`, the form keeps what was typed."""
        model, as_of = self._model and self._model.current(), as_of_for(self._as_of)
        machine = self._requested_machine()
        point = machine.point(request.args.get("point")) or machine.lead
        with self._history.transaction() as db:
            card = card_of(db, point, latest_shown(as_of), _ROWS, _MAX_IN_TREND)
            reading_id = request.args.get("reading", type=int)
            wanted = [
                *(reading for reading in card.choices if reading.id == reading_id),
                point.shown,
            ]
            wanted += card.choices[:1]
            if shown := next((reading for reading in wanted if reading in card.choices), None):
                card.panels.append(panel_of(db, shown, model))
        form = {"token": self._token, "teaches": bool(model), "typed": request.form}
        form |= {"problem": problem, "user": _proxy_user(), "seen": _finding_version}
        form["labels"] = _labels(model) if model else []
        article = self._page.render("machine.html", machine=machine, cards=[card], form=form)
        return self._page.whole([article], machines=[machine], of_one=True)

    def reading(self) -> str:
        with self._history.transaction() as db:
            reading = reading_of(db, request.args.get("id", type=_sqlite_integer))
            if not (reading and reading.has_spectra):
                abort(404, "That reading has no spectra any more: it was thinned or forgotten.")
            return self._page.render("reading.html", panel=panel_of(db, reading))

    def decide(self) -> Any:
        if _is_from_another_site():
            abort(403, "Changes are taken only from this page itself.")
        token = request.form.get("token", "")
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            problem = (
                "Nothing was changed, because that page was not from this server as it runs now."
            )
            return self.machine(f"{problem} Check the finding, and try again."), 403
        self._cache = None  # some file systems keep the time of a change only to two seconds
        findings = {str(finding["id"]): finding for finding in self._requested_machine().findings}
        if (finding := findings.get(request.form.get("id", ""))) is None:
            abort(404, "This machine has no such finding.")
        if request.form.get("seen") != _finding_version(finding):
            problem = "Nothing was changed, because this finding has changed since you opened it."
            return self.machine(f"{problem} Check it, and try again."), 409
        try:
            self._apply(finding["id"], request.form)
        except Error as error:
            problem = without_folders(str(error))
            return self.machine(f"That could not be done: {problem}."), _status_of(error)
        self._cache = None
        return redirect(f"machine?{request.query_string.decode('latin-1')}", 303)

    def refuse(self, error: Exception) -> tuple[str, int]:
        if isinstance(error, HTTPException):
            message, status = error.description or "", error.code or 500
        else:
            message, status = without_folders(str(error)), _status_of(error)
        # The title may name the plant, and the request may be another site's.
        return Page("cfdiag").render("refusal.html", message=message), status

    def _apply(self, number: int, form: Mapping[str, str]) -> None:
        def typed(name: str) -> str | None:
            return form.get(name, "").strip() or None

        history, decision = self._history, form.get("decision")
        about = {"note": typed("note"), "work_order": typed("work_order")}
        about["by"] = _proxy_user() or typed("by")
        teaching = self._model.editing if self._model and typed("teach") else nullcontext
        if decision == "acknowledge":
            history.acknowledge(number, **about)
        elif decision == "annotate":
            history.annotate(number, **about)
        elif decision == "close":
            history.close(number, time=typed("time"), **about)
        elif decision == "reject":
            with teaching() as model:
                history.reject(number, model=model, **about)
        elif decision == "confirm":
            with teaching() as model:
                history.confirm(number, typed("label"), model=model, **about)
        else:
            abort(400, "Choose acknowledge, reject, confirm, close or annotate.")

    def _machines(self) -> list[Machine]:
        """Cache the machines until the file changes, so that moving between points is quick."""
        with self._history.transaction() as db:  # holds off writers while the file is checked
            file = self._history.path.stat()
            stamp = file.st_ino, file.st_size, file.st_mtime_ns, time.monotonic() // _CACHE_SECONDS
            if (cache := self._cache) is None or cache[0] != stamp:
                cache = self._cache = stamp, machines_of(db, as_of_for(self._as_of))
        return cache[1]

    def _requested_machine(self) -> Machine:
        key = key_of(request.args.get("name"))
        found = (machine for machine in self._machines() if machine.key == key)
        return next(found, None) or abort(404, "This history has no machine of that name.")


def _finding_version(finding: FindingRow) -> str:
    """Identify a finding's state, so that nobody silences a change that they have not seen."""
    return ascii([finding[name] for name in ("state", "priority", "condition")]).replace(" ", "")


def _is_from_another_site() -> bool:
    """Prefer the browser's Sec-Fetch-Site header, since a proxy changes the origin."""
    if site := request.headers.get("Sec-Fetch-Site"):
        return site != "same-origin"
    return request.headers.get("Origin") not in (None, request.host_url.rstrip("/"))


def _proxy_user() -> str | None:
    return request.headers.get("Remote-User")


def _labels(model: Diagnoser) -> list[str]:
    knowledge = model.knowledge_
    return sorted(str(label) for label in knowledge.labels if label != knowledge.healthy_label)


def _sqlite_integer(text: str) -> int:
    return int(text) % 2**63


def _status_of(error: Exception) -> int:
    return 503 if isinstance(error, FileError) else 400


def _script(text: str) -> Any:
    response = Response(text, mimetype="text/javascript")
    response.add_etag()
    return response.make_conditional(request)


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    return response
