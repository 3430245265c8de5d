"""The contract that every family keeps, and what each one's columns mean."""

from copy import deepcopy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cfdiag
from cfdiag import columns, modelfile
from cfdiag.columns import DEFAULT_FAMILIES, Column, Family
from cfdiag.datasets import simulate

BEARING = cfdiag.Bearing(bpfo=3.5848, bpfi=5.4152, bsf=2.3568, ftf=0.3983)
KNOWN = {"rpm": 1800, "bearing": BEARING, "teeth": (23, 41)}
RPM = 1650
RATES = [12000, 25600, 48828]
MODEL = {"model_rate": 12000, "top": 4800}


class Crest(Family):
    """A family as a user would write it: a crest factor over the usual one."""

    name = "crest"
    usual = np.ones(1)

    def columns(self, rate, top):
        return [Column("crest factor")]

    def fit(self, batches, labels):
        self.usual = np.array([np.median(abs(batches[0].samples).max(axis=1))], float)
        return self

    def transform(self, windows):
        return np.log(abs(windows.samples).max(axis=1, keepdims=True) / self.usual)


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def tone(hz, rate):
    return np.sin(2 * np.pi * hz * np.arange(rate) / rate)


@pytest.fixture(scope="module")
def signals():
    recordings, _ = simulate(machines=1, per_condition=1, rpm=RPM, random_state=0)
    return np.array([recording.signal[:, 0] for recording in recordings])


@pytest.fixture(scope="module", params=[*DEFAULT_FAMILIES, "vsf", "crest"])
def family(request, signals, windows_of):
    new = columns.LearnedFeatures(8) if request.param == "vsf" else Family.named(request.param)()
    return new.fit([windows_of(signals, **KNOWN)], list("aaabbbb"))


class TestContract:
    def test_it_rates_each_column_that_it_names(self, family, signals, windows_of):
        names = [column.name for column in family.columns(12000, 6000)]
        ratings = family.transform(windows_of(signals, **KNOWN))
        assert ratings.shape == (len(signals), len(set(names)))
        assert np.isfinite(ratings).all()

    @pytest.mark.parametrize("known", [{}, KNOWN, KNOWN | {"rpm": 6}, KNOWN | {"rpm": 90000}])
    @pytest.mark.parametrize(("rate", "length"), [(12000, 256), (2000, 101), (48828, 9001)])
    def test_what_cannot_be_measured_is_nan(self, family, windows_of, rate, length, known):
        ratings = family.transform(windows_of(noise(2, length), rate, model_rate=12000, **known))
        assert ratings.shape == (2, len(family.columns(12000, 6000)))
        assert not np.isinf(ratings).any()

    def test_a_window_is_rated_alike_in_any_batch(self, family, signals, windows_of):
        speeds = [1800, np.nan, 900, 900, 3000, np.nan, 1800]
        windows = windows_of(signals, **KNOWN | {"rpm": speeds})
        alone = [family.transform(windows.select([row])) for row in range(len(windows))]
        assert_allclose(family.transform(windows), np.vstack(alone), atol=2e-3)

    def test_offset_sign_and_gain_change_nothing(self, family, signals, windows_of):
        changed = family.transform(windows_of(-300 * (signals + signals.std()), **KNOWN))
        assert_allclose(changed, family.transform(windows_of(signals, **KNOWN)), atol=5e-3)

    def test_it_leaves_what_families_share_unchanged(self, family, signals, windows_of):
        windows = windows_of(signals, **KNOWN)
        shared = "samples", "spectrum", "power", "log_power", "envelopes", "shaft_hz", "teeth"
        before = {name: deepcopy(getattr(windows, name)) for name in shared}
        family.transform(windows)
        for name, values in before.items():
            assert_array_equal(getattr(windows, name), values)

    def test_its_state_survives_a_model_file(self, family, signals, windows_of, tmp_path):
        modelfile.write(tmp_path / "family", "family", family.state())
        back = modelfile.read(tmp_path / "family", {"family": Family.named(family.name).from_state})
        windows = windows_of(signals, **KNOWN)
        assert_array_equal(back.transform(windows), family.transform(windows))


@pytest.fixture
def most_raised(windows_of):
    """The column that a signal raises most over faint noise, among those that a test keeps."""

    def find(family, signal, rate, keep=lambda column: True):
        hiss = 0.05 * noise(rate)
        quiet, loud = family.transform(windows_of([hiss, hiss + signal], rate, **MODEL, **KNOWN))
        rises = zip(loud - quiet, family.columns(12000, 4800), strict=True)
        return max((rise for rise in rises if keep(rise[1])), key=lambda rise: rise[0])[1]

    return find


@pytest.mark.parametrize("rate", RATES)
class TestTones:
    @pytest.mark.parametrize("hz", [280, 1410, 4400])
    @pytest.mark.parametrize("name", ["spectrum", "wavelet"])
    def test_a_tone_lands_at_its_hz(self, most_raised, rate, hz, name):
        family = Family.named(name)()
        first, second, *_ = family.columns(12000, 4800)
        assert abs(most_raised(family, tone(hz, rate), rate).hz - hz) <= second.hz - first.hz

    def test_a_resonance_raises_the_floor_at_its_hz(self, most_raised, rate):
        band = np.fft.irfft(np.fft.rfft(noise(rate)) * (abs(np.arange(rate // 2 + 1) - 3000) < 40))
        assert most_raised(columns.Floor(), 10 * band, rate).hz == pytest.approx(3000, abs=40)

    @pytest.mark.parametrize("order", [0.5, 1, 2, 7.5])
    def test_a_tone_lands_at_its_order(self, most_raised, rate, order):
        assert most_raised(columns.Orders(), tone(30 * order, rate), rate).order == order

    def test_a_mesh_tone_lands_at_its_gear(self, most_raised, rate):
        mesh = tone(2 * 41 * 30 * 1.003, rate)  # the stated speed is a little off
        assert most_raised(columns.GearMesh(), mesh, rate).name == "gear 2 mesh x2"

    def test_a_beat_lands_at_its_hz_and_order(self, most_raised, rate):
        beat, envelope = tone(3000, rate) * (1 + 0.8 * tone(105, rate)), columns.Envelope()
        in_hz = most_raised(envelope, beat, rate, lambda column: column.hz > 0)
        assert in_hz.hz == pytest.approx(105, abs=15)
        assert most_raised(envelope, beat, rate, lambda column: column.order > 0).order == 3.5

    def test_bursts_are_impulsive_in_their_band(self, most_raised, rate):
        bursts = tone(3000, rate) * np.exp(
            -(((np.arange(rate) / rate % 0.05 - 0.025) / 0.002) ** 2)
        )
        column = most_raised(columns.Impulsiveness(), bursts, rate)
        assert column.name == "kurtosis 2400-3600 Hz"


@pytest.mark.parametrize("name", ["wavelet", "spectrum", "floor"])
def test_bands_above_nyquist_are_missing_not_zero(windows_of, name):
    family = Family.named(name)()
    [ratings] = family.transform(windows_of(noise(5000), 5000, model_rate=12000))
    hz = np.array([column.hz for column in family.columns(12000, 6000)])
    assert np.isnan(ratings[hz > 2500]).all()
    assert np.isfinite(ratings[hz < 2300]).all()


@pytest.mark.parametrize(
    ("name", "unknown"),
    [
        ("orders", {"rpm": np.nan}),
        ("mesh", {"rpm": np.nan}),
        ("mesh", {"teeth": ()}),
    ],
)
def test_columns_are_missing_without_what_they_need(windows_of, name, unknown):
    windows = windows_of(noise(12000), **KNOWN | unknown)
    assert np.isnan(Family.named(name)().transform(windows)).all()


@pytest.fixture(scope="module")
def taught():
    return simulate(conditions=["normal", "outer"], machines=1, random_state=0)


@pytest.mark.parametrize("settings", [{"columns": ["floor", Crest()]}, {"vsf": True}])
def test_a_model_with_a_learning_family_is_saved_and_loaded(taught, tmp_path, settings):
    recordings, labels = taught
    model = cfdiag.Diagnoser(**settings).fit(recordings, labels)
    model.save(tmp_path / "model")
    back = cfdiag.load(tmp_path / "model")
    assert {"crest factor", "VSF-BP feature 1"} & set(back.joint_matrix())
    assert back.predict(recordings).tolist() == labels
    assert back.diagnose(recordings).equals(model.diagnose(recordings))


def test_fitting_leaves_the_family_that_was_passed_unfitted(taught):
    given = Crest()
    [fitted] = cfdiag.Diagnoser(columns=[given]).fit(*taught).layout_.families
    assert given.usual == 1 != fitted.usual


def test_a_family_that_is_not_defined_is_named_on_loading(taught, tmp_path):
    state = cfdiag.Diagnoser(columns=["floor", Crest()]).fit(*taught).state()
    state["layouts"][0]["families"][1][0] = "cepstrum"
    modelfile.write(tmp_path / "model", "Diagnoser", state)
    with pytest.raises(cfdiag.Error, match="'cepstrum'"):
        cfdiag.load(tmp_path / "model")


def test_a_family_that_miscounts_its_columns_is_refused(taught):
    class Miscounted(Crest):
        def columns(self, rate, top):
            return [Column("one"), Column("two")]

    with pytest.raises(cfdiag.Error, match="number of columns"):
        cfdiag.Diagnoser(columns=[Miscounted()]).fit(*taught)
