"""Knowing when it does not know: new faults, noise, other machines, compounds and reasons."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

from cfdiag import Diagnoser
from cfdiag.datasets import simulate
from cfdiag.errors import InputError

pytestmark = pytest.mark.slow


def parts(labels):
    return [set(label.split("+")) for label in labels]


@pytest.mark.parametrize("fault", ["gear", "misalignment"])
def test_an_untaught_fault_gets_its_built_in_name_and_is_more_novel(model, pump, fresh, fault):
    table = model.diagnose(pump(fault, each=5)[0])
    sure = table[table["verdict"] == "fault"]
    assert len(sure) >= 4 and (table["condition"] == fault).all()
    assert sure["note"].str.contains("new on this machine").all()
    assert table["novelty"].min() > model.diagnose(fresh[0])["novelty"].max()


def test_healthy_only_passes_health(healthy_only, pump):
    assert (healthy_only.diagnose(pump("normal", each=20)[0])["verdict"] == "normal").mean() >= 0.95


@pytest.mark.parametrize("part", ["inner", "outer", "ball"])
def test_healthy_only_names_the_part_given_speed_and_bearing(healthy_only, pump, part):
    recordings, labels = pump(part, duration=2)
    table = healthy_only.diagnose(recordings)
    assert table["condition"].tolist() == labels
    assert (table["verdict"] == "fault").all()
    blind = healthy_only.diagnose([replace(one, bearing=None, machine=None) for one in recordings])
    assert (blind["verdict"] == "fault").all() and (blind["condition"] == "bearing").all()


def test_without_a_healthy_label_nothing_is_normal(pump):
    model = Diagnoser().fit(*pump("inner", "outer", each=6, seed=0))
    assert (model.diagnose(pump("normal")[0])["verdict"] == "unknown").all()


@pytest.mark.parametrize("unknown", [{"rpm": None}, {"bearing": None}, {"machine": None}], ids=str)
def test_what_is_not_known_is_done_without(model, fresh, unknown):
    assert model.predict([replace(one, **unknown) for one in fresh[0]]).tolist() == fresh[1]


@pytest.mark.parametrize("pole", [0, 0.9, -0.7], ids=["white", "rumble", "hiss"])
def test_noise_that_training_did_not_have(pump, pole):
    conditions, rng = ("normal", "inner", "outer", "gear"), np.random.default_rng(0)
    model = Diagnoser().fit(*pump(*conditions, each=8, seed=0))
    recordings, labels = pump(*conditions, each=5)
    noisy = []
    for one in recordings:
        noise = lfilter([1], [1, -pole], rng.standard_normal(one.signal.shape), axis=0)
        noisy.append(replace(one, signal=one.signal + noise * one.signal.std() / noise.std()))
    assert model.score(noisy, labels) >= 0.9
    assert "normal" not in model.diagnose(noisy[5:])["verdict"].tolist()


def test_noise_regimes_cost_nothing_on_clean_recordings(model, taught, fresh):
    plain = Diagnoser(noise_regimes=False).fit(*taught)
    assert plain.diagnose(fresh[0]).equals(model.diagnose(fresh[0]))


@pytest.mark.parametrize("named", [True, False])
def test_an_unfamiliar_machine_is_scored_from_what_transfers_and_says_so(model, pump, named):
    recordings, labels = pump(
        "inner", "outer", machines=["fan", "mill", "press"], rate=25600, duration=4
    )
    table = model.diagnose(
        [replace(one, machine=one.machine if named else None) for one in recordings]
    )
    assert (table["condition"] == labels).mean() >= 0.85
    assert table["note"].str.contains("unfamiliar machine").all()
    assert "normal" not in table["verdict"].tolist()


def test_an_unfamiliar_machine_without_speed_or_bearing_gets_no_sure_answer(model, pump):
    recordings, _ = pump(machines=["fan", "mill"])
    bare = [replace(one, rpm=None, bearing=None, machine=None) for one in recordings]
    assert (model.diagnose(bare)["verdict"] == "unknown").all()


def test_a_taught_compound_comes_back_as_written_and_rates_both_parts(pump):
    conditions = "normal", "inner", "outer", "outer+inner"
    model = Diagnoser().fit(*pump(*conditions, each=6, seed=0))
    recordings, labels = pump(*conditions)
    ratings = model.predict_ratings(recordings)
    assert model.diagnose(recordings)["condition"].tolist() == labels
    assert [set(ratings.columns[row > 0.5]) for row in ratings.to_numpy()] == parts(labels)


@pytest.mark.parametrize("pair", ["inner+outer", "imbalance+outer"])
def test_a_pair_never_taught_together_is_named_from_its_parts(model, pump, pair):
    recordings, labels = pump(pair, each=10, duration=4)
    named = parts(model.diagnose(recordings)["condition"])
    assert np.mean(np.equal(named, parts(labels))) >= 0.8
    assert set(model.predict(recordings)) <= set(model.classes_)


def test_severity_is_empty_when_no_grades_were_given(model, fresh):
    assert model.diagnose(fresh[0])["severity"].isna().all()


def test_severity_follows_the_grades_given_and_not_the_amplitude(pump):
    recordings, labels = pump("outer", each=12, seed=0, severity=np.repeat([0.4, 1, 2.5], 4))
    others, their_labels = pump("normal", "inner", each=4, seed=0)
    grades = [*np.repeat([30, 20, 10], 4), *[None] * 8]  # the user's scale may run either way
    model = Diagnoser().fit(recordings + others, labels + their_labels, severity=grades)
    new, _ = pump("outer", severity=[0.4, 1, 2.5])
    for gain in 1, 2:
        table = model.diagnose([replace(one, signal=gain * one.signal) for one in new])
        assert table["severity"].tolist() == pytest.approx([30, 20, 10], abs=2)
    assert model.diagnose(pump("normal", "inner")[0])["severity"].isna().all()


@pytest.mark.parametrize("machine", ["pump", "fan"])
@pytest.mark.parametrize("condition", ["normal", "outer", "gear", "inner+outer"])
@pytest.mark.parametrize("which", ["model", "healthy_only"])
def test_contributions_add_up_to_the_rating(request, pump, which, condition, machine):
    model = request.getfixturevalue(which)
    [recording], _ = pump(condition, each=1, machines=[machine])
    why, [row] = model.explain(recording), model.diagnose(recording).itertuples()
    assert (why.verdict, why.condition, why.note) == (row.verdict, row.condition, row.note)
    assert why.contributions["contribution"].sum() == pytest.approx(why.rating)
    assert why.contributions["contribution"].is_monotonic_decreasing
    assert len(why.unusual) > 0 if row.verdict == "unknown" else why.unusual.empty
    assert row.verdict in str(why)


def test_reasons_are_in_hz_orders_and_channel_names(triaxial, pump):
    [recording], _ = pump("imbalance", each=1, channels=3)
    why = triaxial.explain(recording)
    top = why.contributions.iloc[0]
    assert why.runner_up in set(triaxial.classes_) - {"imbalance"}
    assert why.runner_up_rating < why.rating
    assert top["order"] == pytest.approx(1, abs=0.3)
    assert top["hz"] == pytest.approx(top["order"] * recording.rpm / 60)
    assert top["channel"] in ("horizontal", "vertical")
    assert f"1x ({recording.rpm / 60:.1f} Hz) rose from" in str(why)


def test_the_nearest_cases_are_confirmed_ones_by_name(own, taught, fresh):
    own.partial_fit(fresh[0][6:9])  # of the same fault, but not confirmed
    recording = taught[0][20]
    nearest = own.explain(recording).nearest
    assert nearest["name"][0] == recording.name
    assert (nearest["label"] == "outer").all()
    assert nearest["distance"].is_monotonic_increasing


def test_a_new_tone_is_unknown_and_found_at_its_hz(model, fresh):
    healthy = fresh[0][0]
    whine = 2 * healthy.signal.std() * np.sin(2 * np.pi * 4321 * np.arange(12000) / 12000)
    why = model.explain(replace(healthy, signal=healthy.signal[:, 0] + whine))
    assert why.verdict == "unknown"
    assert why.unusual["hz"][0] == pytest.approx(4321, abs=100)


def test_an_explanation_prints_names_as_text(model, fresh):
    assert "\x1b" not in str(model.explain(replace(fresh[0][0], name="\x1b[2Jpump")))


def test_explain_takes_one_recording(model, fresh):
    with pytest.raises(InputError, match="one recording, not 12"):
        model.explain(fresh[0])


@pytest.mark.parametrize("gain", [1, 3])
def test_a_reason_says_how_many_db_a_band_rose_over_the_baseline(healthy_only, pump, gain):
    [one], _ = pump("normal", each=1, duration=8)
    spectrum, hz = np.fft.rfft(one.signal[:, 0]), np.fft.rfftfreq(len(one.signal), 1 / 12000)
    raised = np.fft.irfft(spectrum * np.where(hz > 3000, 10, gain))

    why = healthy_only.explain(replace(one, signal=raised))
    band = why.changes.query("symptom == 'band'").iloc[0]
    assert band["rise"] == pytest.approx(20, abs=3) and "4,490 Hz rose from" in str(why)
    lines = why.changes.query("symptom == 'velocity'")["rise"]
    assert lines.tolist() == pytest.approx([9.5] * (gain > 1), abs=2)


def test_with_health_alone_taught_the_reasons_are_where_it_differs(healthy_only, pump):
    [one], _ = pump("normal", each=1)
    whine = 2 * one.signal.std() * np.sin(2 * np.pi * 4321 * np.arange(12000) / 12000)
    top = healthy_only.explain(replace(one, signal=one.signal[:, 0] + whine)).contributions.iloc[0]
    assert top["hz"] == pytest.approx(4321, abs=200) and top["change"] > 5


def test_no_rise_is_quoted_against_another_machine(model, pump):
    why = model.explain(pump("outer", each=1, machines=["fan"])[0][0])
    assert why.contributions["change"].isna().all() and why.changes.empty


@pytest.mark.parametrize("samples", [800, 2048])
def test_a_short_healthy_clip_is_no_fault(pump, samples):
    model = Diagnoser().fit(*simulate(random_state=0))
    recordings, _ = simulate(conditions="normal", random_state=1)
    clips = [replace(one, signal=one.signal[:samples]) for one in recordings]
    assert "fault" not in model.diagnose(clips)["verdict"].tolist()


@pytest.mark.parametrize("share", [0.5, 0.75, 1.5, 2])
def test_a_healthy_machine_at_another_speed_is_no_fault(share):
    model = Diagnoser().fit(*simulate(random_state=0))
    speeds = [share * one.rpm for one in simulate(conditions="normal", random_state=1)[0]]
    recordings, _ = simulate(conditions="normal", rpm=speeds, random_state=1)
    recordings = [replace(one, kind="reciprocating") for one in recordings]  # it has no limits
    assert "fault" not in model.diagnose(recordings)["verdict"].tolist()


def test_a_loose_match_is_no_fault_where_health_was_never_taught(pump):
    def record(conditions, seed):
        return pump(*conditions, each=4, seed=seed, machines=3)

    faults = ["imbalance", "gear", "outer"]
    model = Diagnoser().fit(*record(faults, 0))
    assert "fault" not in model.diagnose(record(["normal"], 1)[0])["verdict"].tolist()
    assert (model.diagnose(record(faults, 1)[0])["verdict"] == "fault").mean() > 0.8
