from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import dates
from matplotlib.figure import Figure
from scipy.signal import welch

import cfdiag
from cfdiag import report
from cfdiag.datasets import simulate


def axes():
    return Figure().subplots()


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def red_markers(ax):
    red = [text for text in ax.texts if text.get_color() == "#c2362b"]
    return {text.get_text().rsplit(" ", 3)[0]: text.xy[0] for text in red}


def test_the_spectrum_is_welchs_in_physical_units(measured):
    recording = measured("outer")
    hz, decibels = report.plot_spectrum(recording, ax=axes()).lines[0].get_data()
    bins, density = welch(recording.signal[:, 0], recording.rate, nperseg=1024)
    assert abs(np.median(decibels - np.interp(hz, bins, 10 * np.log10(density)))) < 0.5


def test_the_baseline_is_the_machines_own_and_shows_a_change_of_level(model, measured):
    recording = measured(on="fan")
    ax = report.plot_spectrum(replace(recording, signal=10 * recording.signal), model, ax=axes())
    hz, decibels = ax.lines[0].get_data()
    top = pd.DataFrame(ax.collections[0].get_paths()[0].vertices).groupby(0)[1].max()
    assert np.median(decibels - top[hz]) == pytest.approx(20, abs=1.5)
    assert legend(ax)[0] == "healthy baseline"
    borrowed = report.plot_spectrum(replace(recording, machine="new"), model, ax=axes())
    assert legend(borrowed)[0] == "healthy baseline of fan (another machine)"


@pytest.mark.parametrize(("fault", "name"), [("outer", "BPFO"), ("inner", "BPFI")])
def test_the_red_marker_stands_on_the_envelopes_line(measured, fault, name):
    recording = measured(fault)
    ax = report.plot_envelope_spectrum(recording, ax=axes())
    orders, heights = ax.lines[0].get_data()
    red = red_markers(ax)
    assert list(red) == [name, f"2nd {name}", f"3rd {name}"]
    [label] = [text.get_text() for text in ax.texts if text.get_text().startswith(name)]
    assert label.endswith(f" Hz, {red[name]:.2f}×") and "depth RMS (%)" in ax.get_ylabel()
    assert float(label.split()[1]) == pytest.approx(25 * red[name], rel=0.01)
    assert red[name] == pytest.approx(getattr(recording.bearing, name.lower()), rel=0.01)
    assert heights[abs(orders / red[name] - 1) < 0.02].max() > 5 * np.median(heights)


def test_the_markers_follow_the_measured_speed(measured):
    recording = measured("outer")
    ax = report.plot_envelope_spectrum(replace(recording, rpm=1.03 * recording.rpm), ax=axes())
    assert "1× is 25.0 Hz" in ax.get_xlabel()
    assert red_markers(ax)["BPFO"] == pytest.approx(recording.bearing.bpfo, rel=0.01)


def test_impacts_of_an_unknown_bearing_are_marked_with_their_order(measured):
    recording = measured("outer")
    ax = report.plot_envelope_spectrum(replace(recording, bearing=None), ax=axes())
    orders = [n * recording.bearing.bpfo for n in (1, 2, 3)]
    assert list(red_markers(ax).values()) == pytest.approx(orders, rel=0.01)


def test_each_point_has_its_own_baseline_and_trend(measured):
    near, far = measured(point="DE"), measured(on="fan", machine="pump", point="NDE")
    model = cfdiag.Diagnoser().fit([near, far], ["normal"] * 2)
    for recording in near, far:
        ax = report.plot_spectrum(recording, model, ax=axes())
        assert legend(ax)[0] == "healthy baseline"
    third = report.plot_spectrum(replace(far, point="base"), model, ax=axes())
    assert legend(third)[0] == "healthy baseline of pump, NDE (another point)"
    with pytest.raises(cfdiag.Error, match="points: DE, NDE"):
        report.plot_trend([near, far], model)
    trend = report.plot_trend([near, far], model, point="nde", ax=axes())
    assert trend.lines[0].get_ydata()[0] == pytest.approx(far.signal.std(), rel=0.05)


def test_the_waveform_holds_the_peak_of_the_chosen_channel():
    signal = np.random.default_rng(0).normal(size=(50_000, 2))
    signal[40_000, 1] = 50
    recording = cfdiag.Recording(signal, 10_000, channels=("de", "fe"))
    times, values = report.plot_waveform(recording, channel="FE", ax=axes()).lines[0].get_data()
    assert times[values.argmax()] == 4 and times[-1] - times[0] < 0.5
    assert (
        len(report.plot_waveform(recording, seconds=99, ax=axes()).lines[0].get_xdata()) == 50_000
    )


def test_the_trend_is_the_rms_over_real_dates(model, measured):
    history = [measured("outer", day=9), measured(day=1), measured(on="fan")]
    ax = report.plot_trend(history, model, machine="PUMP", ax=axes())
    days, levels = ax.lines[1].get_data()
    assert days.tolist() == dates.date2num([history[1].time, history[0].time]).tolist()
    assert levels == pytest.approx([history[1].signal.std(), history[0].signal.std()], rel=0.05)
    assert legend(ax) == ["healthy level", "normal", "fault"]


def test_the_trend_goes_back_through_the_models_cases(measured):
    taught = [measured(day=0), measured("inner", day=1)]
    model = cfdiag.Diagnoser().fit(taught, ["normal", "inner"])
    assert "past cases" in legend(report.plot_trend([measured("outer", day=5)], model, ax=axes()))


def test_ratings_loss_and_matrices_show_the_models_numbers(model, measured):
    recording = measured("inner")
    bars = report.plot_ratings(recording, model, ax=axes())
    ratings = model.predict_ratings(recording).iloc[0].sort_values(ascending=False)
    assert [bar.get_width() for bar in bars.patches] == pytest.approx(ratings.tolist())
    assert bars.get_yticklabels()[0].get_text() == "inner"
    losses = report.plot_loss(model, ax=axes()).lines[0].get_ydata()
    assert list(losses) == list(model.loss_history_)
    columns, conditions = report.plot_joint_matrix(model, ax=axes()).images
    assert (
        np.hstack([columns.get_array(), conditions.get_array()]).shape == model.joint_matrix().shape
    )
    points = report.plot_factor_map(model, ax=axes()).collections
    assert sum(len(dots.get_offsets()) for dots in points) == len(model.joint_matrix())
    counts = pd.DataFrame([[3, 1], [0, 4]], ["a", "b"], ["a", "b"])
    assert [t.get_text() for t in report.plot_confusion(counts, ax=axes()).texts] == ["3", "1", "4"]


def test_dollars_and_underscores_stay_text():
    odd = r"_a $\broken{$"
    recordings, labels = simulate(conditions=["normal", "outer"], machines=[odd, "b"], channels=2)
    recordings = [replace(recording, unit=odd, channels=(odd, "b")) for recording in recordings]
    labels = [label.replace("outer", odd) for label in labels]
    model, recording = cfdiag.Diagnoser().fit(recordings, labels), recordings[0]
    figure = Figure()
    calls = [
        (report.plot_waveform, recording),
        (report.plot_spectrum, replace(recording, machine="new"), model),
        (report.plot_ratings, recording, model),
        (report.plot_trend, recordings[:8], model),
        (report.plot_joint_matrix, model),
        (report.plot_confusion, cfdiag.evaluate(recordings, labels)),
        (report.plot_factor_map, model),
    ]
    for (plot, *arguments), ax in zip(calls, figure.subplots(len(calls)), strict=True):
        assert plot(*arguments, ax=ax) is ax
    figure.draw_without_rendering()  # as mathematics, the label would fail to parse
    assert r"_a \$\broken{\$" in legend(ax)


def test_errors_name_the_remedy(model, measured):
    recording, dead = measured(), measured(signal=np.zeros(12000))
    for call, message in [
        (lambda: report.plot_waveform(recording, channel=0), "position from 1 to 1"),
        (lambda: report.plot_spectrum(model, recording), "Recording first"),
        (lambda: report.plot_spectrum(dead), "dead or stuck"),
        (lambda: report.plot_envelope_spectrum(dead), "dead or stuck"),
        (lambda: report.plot_ratings(dead, model), "dead or stuck"),
        (lambda: report.plot_trend([recording, measured(on="fan")], model), "machines: pump, fan"),
        (lambda: report.plot_trend([recording], model, quantity="heat"), "choose from level"),
        (lambda: report.plot_factor_map(model, factors=(0, 1)), "two numbers from 1"),
        (lambda: report.plot_confusion(model), "give an evaluation"),
        (lambda: report.plot_loss(cfdiag.Diagnoser()), "give a fitted"),
    ]:
        with pytest.raises(cfdiag.Error, match=message):
            call()
