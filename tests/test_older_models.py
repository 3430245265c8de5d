"""A model that an earlier release saved goes on working, although its cases have only ratings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cfdiag
from cfdiag import modelfile
from cfdiag.datasets import simulate
from cfdiag.errors import FileError
from cfdiag.signals import CENTRES_HZ
from tests.saved import make

SAVED = Path(make.__file__).parent
GONE = [["defects", {}], ["impacts", {}], ["shaft", {}]]
GONE_COLUMNS = 19  # on each channel, before its level


def pump(conditions, seed, count=2, **options):
    options |= {"machines": ["pump"], "per_condition": count, "duration": 2}
    return simulate(conditions=conditions, random_state=seed, **options)


def louder(recordings, decibels):
    return [replace(one, signal=one.signal * 10 ** (decibels / 20)) for one in recordings]


def state_in(version):
    return modelfile.read(SAVED / f"format-{version}" / "Diagnoser.cfdiag", {"Diagnoser": dict})


def through_format_2(model):
    """As if the last release had saved it, with no evidence of impacts."""
    state = model.state()
    cases, ratings = state["cases"], [state["cases"]["ratings"], *state["cases"]["other_ratings"]]
    for index, (layout, block) in enumerate(zip(model.layouts_, state["blocks"], strict=True)):
        at = layout.levels.repeat(GONE_COLUMNS)
        state["layouts"][index]["families"] += GONE
        ratings[index] = np.insert(ratings[index], at, 0, axis=1)
        guide = block["guide"]
        for factors in [block["factors"], *([guide["factors"]] if guide else [])]:
            for name in "hiss", "scale", "trend", "loadings":
                factors[name] = np.insert(factors[name], at, 0, axis=0)
        if guide:
            guide |= {name: np.insert(guide[name], at, 0, axis=1) for name in ("counts", "totals")}
            guide["places"] = [[*key, step] for *key, _, step in guide["places"]]
    cases["ratings"], *cases["other_ratings"] = ratings
    del state["signatures"], state["rows"], cases["measurements"], cases["direction"]
    return cfdiag.Diagnoser.from_state(state)


@pytest.mark.parametrize("version", [1, 2])
class TestSavedFiles:
    @pytest.fixture
    def model(self, version):
        return cfdiag.load(SAVED / f"format-{version}" / "Diagnoser.cfdiag")

    @pytest.fixture
    def recordings(self, version):
        """Health, an outer race, a gear, and misalignment, which was never taught."""
        with np.load(SAVED / f"format-{version}" / "Diagnoser.npz") as recorded:
            return make.pump_recordings(recorded["inputs"].astype(np.float32))

    def test_it_keeps_its_cases_ratings_and_settings(self, version, model):
        before, ratings = state_in(version), model.joint_matrix()
        for name in "id", "name", "machine", "label", "severity", "rpm":
            assert_array_equal(model.cases_[name].tolist(), before["cases"][name])
        kept = model.layout_.width - 1
        assert_array_equal(ratings.iloc[:, :kept], before["cases"]["ratings"][:, :kept])
        assert_array_equal(ratings["overall level"], before["cases"]["ratings"][:, -1])
        assert model.rank == 4 and model.layout_.span("spectrum").size == 96

    def test_health_is_ok_and_taught_and_untaught_faults_need_work(self, model, recordings):
        healthy, *faulty = model.diagnose(recordings)["priority"]
        assert healthy == "ok" and {*faulty} <= {"plan", "act"}

    def test_a_rise_is_measured(self, model, recordings):
        before, after = model.diagnose([recordings[0], *louder(recordings[:1], 14)])["rise"]
        assert abs(before) < 3 and after - before == pytest.approx(14, abs=0.5)

    def test_it_ingests_refits_and_is_saved_again(self, model, recordings, tmp_path):
        path, options = tmp_path / "plant.cfdiag", {"rate": make.RATE, "rpm": make.RPM}
        model.partial_fit(*pump("inner", 9, 4, **options)).refit().save(path)
        back = cfdiag.load(path)
        tried, labels = pump(["normal", "inner", "outer"], 8, **options)
        assert len(back.cases_) == 15 and back.predict(tried).tolist() == labels
        assert back.diagnose(recordings).equals(model.diagnose(recordings))

    def test_ratings_of_the_wrong_width_are_refused(self, version, tmp_path):
        state = state_in(version)
        state["cases"]["ratings"] = state["cases"]["ratings"][:, 1:]
        modelfile.write(tmp_path / "old", "Diagnoser", state)
        with pytest.raises(FileError, match="not a usable model: an array has shape"):
            cfdiag.load(tmp_path / "old")


def test_format_2_keeps_the_facts_and_the_impacts_of_its_cases():
    model = cfdiag.Diagnoser.from_state(state_in(2))
    for case in model.snapshot()[1]:
        assert case.facts["teeth"] == (30,) and case.facts["unit"] == "g"
        orders = [60 * comb.hz / case.rpm for comb in case.measurement.combs or ()]
        assert orders == pytest.approx([case.facts["bearing"].bpfo] * (case.label == "outer"))


def test_impacts_that_few_cases_of_a_condition_had_are_not_kept():
    state = state_in(2)
    state["cases"]["label"][4] = "gear"  # one outer-race case among three of a gear
    cases = cfdiag.Diagnoser.from_state(state).snapshot()[1]
    assert {case.label for case in cases if case.measurement.combs} == {"outer"}


def as_velocity(one):
    signal = 9810 / one.rate * np.cumsum(one.signal - one.signal.mean(), axis=0)
    return replace(one, signal=signal, unit="mm/s")


def on_three_axes(one):
    signal = np.column_stack([one.signal, 0 * one.signal, 3 * one.signal[::-1]])
    return replace(one, signal=signal, channels=("x", "y", "z"), unit=None)


@pytest.mark.parametrize(
    "change",
    [
        lambda one: replace(one, rpm=None),
        lambda one: replace(one, unit=None),
        lambda one: replace(one, signal=9.81 * one.signal, unit="m/s²"),
        lambda one: replace(one, signal=one.signal / 10, unit="V", sensitivity="100 mV/g"),
        as_velocity,
        on_three_axes,
    ],
    ids=["no speed", "no unit", "another unit", "a sensitivity", "velocity", "a dead axis"],
)
def test_a_rebuilt_baseline_has_the_levels_of_a_measured_one(change):
    (taught, labels), (tried, _) = pump("normal", 0, 4), pump("normal", 1)
    model = cfdiag.Diagnoser().fit([replace(taught[0], machine="fan")], ["normal"])  # sets the unit
    model.partial_fit([change(one) for one in taught[1:]], labels[1:])
    older, tried = through_format_2(model), [change(one) for one in tried]
    own, rebuilt = (one.snapshot()[1][-1].measurement for one in (model, older))
    assert rebuilt.is_rebuilt and (rebuilt.scale, rebuilt.alive) == (own.scale, own.alive)
    middle = (CENTRES_HZ > 300) & (CENTRES_HZ < 2000)
    assert_allclose(10 * np.log10(rebuilt.bands / own.bands)[:, middle], 0, atol=2)
    assert (older.diagnose(tried)["priority"] == "ok").all()
    assert (older.diagnose(louder(tried, 16))["priority"] == "act").all()


def test_a_risen_line_is_named_against_a_rebuilt_baseline():
    older = through_format_2(cfdiag.Diagnoser().fit(*pump("normal", 0, 4)))
    tried, labels = pump(["imbalance", "misalignment"], 1)
    assert older.diagnose(tried)["condition"].tolist() == labels


def test_random_knocks_are_not_normal_although_a_rebuilt_baseline_has_no_kurtosis():
    rng = np.random.default_rng(0)
    quiet, other = rng.standard_normal((2, 24000))
    knocks = other + 12 * (rng.random(24000) < 0.004)
    taught, *tried = (cfdiag.Recording(x / x.std(), 12000) for x in (quiet, other, knocks))
    table = through_format_2(cfdiag.Diagnoser().fit([taught], ["normal"])).diagnose(tried)
    assert table["priority"].tolist() == ["ok", "watch"] and "kurtosis" in table["note"][1]


def test_two_layouts_and_unlabelled_cases_match_as_they_did():
    (taught, labels), (tried, _) = pump(["normal", "outer"], 0, 3), pump(["normal", "outer"], 1)
    slow = [replace(on_three_axes(one), rate=3000, machine="fan") for one in taught]
    unlabelled, _ = pump(["normal", "outer"], 2)
    model = cfdiag.Diagnoser().fit(taught + slow + unlabelled, labels * 2 + [None] * 4)
    older = through_format_2(model)
    guessed = [
        one.knowledge_.layout_models[0].pseudo_labels.sums_by_speed for one in (model, older)
    ]
    assert len(older.layouts_) == 2 and guessed[0].keys() == guessed[1].keys()
    for place, sums in guessed[0].items():
        assert_array_equal(guessed[1][place].totals, sums.totals)
    before, after = (one.diagnose(tried + slow) for one in (model, older))
    assert_allclose(after["novelty"], before["novelty"])
    assert after["condition"].equals(before["condition"])


def test_ingesting_a_case_again_measures_it_in_full():
    taught, labels = pump(["normal", "outer"], 0)
    older = through_format_2(cfdiag.Diagnoser().fit(taught, labels)).partial_fit(taught[:3])
    assert [case.measurement.is_rebuilt for case in older.snapshot()[1]] == [False] * 3 + [True]
    assert older.cases_["label"].tolist() == labels


@pytest.mark.parametrize("columns", [["wavelet"], []])
def test_a_model_without_a_spectrum_calls_nothing_normal_until_it_has_a_new_baseline(columns):
    state = state_in(2)
    old = cfdiag.Diagnoser.from_state(state).layout_
    [layout], kept = state["layouts"], np.isin(old.family_of[:-1], columns)
    layout["families"] = [one for one in layout["families"] if one in GONE or one[0] in columns]
    kept = np.append(kept, [True] * (GONE_COLUMNS + 1))
    state["cases"]["ratings"] = state["cases"]["ratings"][:, kept]
    state["blocks"] = None
    older = cfdiag.Diagnoser.from_state(state)
    tried, _ = pump("normal", 1, 5, rate=make.RATE, rpm=make.RPM)
    assert older.diagnose(tried[:1])["verdict"][0] == "unknown"
    assert older.reset_baseline("pump", tried[1:]).diagnose(tried[:1])["rise"][0] < 3
