"""Checks how well the shaft speed is found from a wrong one, and what a wrong speed costs."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

import cfdiag
from bench.clips import Clip, recordings, trained
from bench.common import Row, run_sections
from bench.protocols import PROTOCOLS, TITLES, balanced_accuracy, records
from cfdiag.columns import live_samples
from cfdiag.signals import measured

STATED_OVER_TRUE = 0.96, 1.04
TOLERANCE = 0.01


def with_speed_scaled(clips: list[Clip], share: float) -> list[cfdiag.Recording]:
    return recordings(replace(clip, rpm=clip.rpm and clip.rpm * share) for clip in clips)


def tallest_line(signal: np.ndarray, rate: float, low_rpm: float, high_rpm: float) -> float:
    """Return the tallest line in rpm, which is the speed on a rig whose 1x line stands alone."""
    centred = (signal - signal.mean(axis=0)) * np.hanning(len(signal))[:, None]
    power = (abs(np.fft.rfft(centred, 16 * len(signal), axis=0)) ** 2).sum(axis=1)
    rpm = 60 * np.fft.rfftfreq(16 * len(signal), 1 / rate)
    return float(rpm[np.where((low_rpm < rpm) & (rpm < high_rpm), power, 0).argmax()])


def outcomes(clips: list[Clip], truths: list[float]) -> str:
    counts: Counter[str] = Counter()
    for share in STATED_OVER_TRUE:
        for recording, truth in zip(with_speed_scaled(clips, share), truths, strict=True):
            speed, _ = measured(recording, *live_samples(recording))
            is_right = abs(speed.rpm / truth - 1) <= TOLERANCE
            counts[
                "not confirmed"
                if not speed.confirmed
                else "within 1%"
                if is_right
                else "further off"
            ] += 1
    total = counts.total()
    shares = (
        f"{counts[key] / total:.1%} {key}" for key in ("within 1%", "not confirmed", "further off")
    )
    return f"{', '.join(shares)} (of {total})"


def speed() -> Iterator[Row]:
    for name in "cwru", "cwru_fan", "mfpt", "uestc":
        clips = list(records(name))
        yield (
            f"The speed found from one 4% off, on `{name}`",
            outcomes(clips, [clip.rpm for clip in clips]),
        )
    lines = [tallest_line(c.signal, c.rate, 0.8 * c.rpm, 1.2 * c.rpm) for c in clips]
    apart = [line / clip.rpm - 1 for line, clip in zip(lines, clips, strict=True)]
    yield (
        "The 1x line of `uestc`, against its stated speed",
        f"{min(apart):+.1%} to {max(apart):+.1%}",
    )
    yield "The speed found on `uestc`, against that line", outcomes(clips, lines)


def wrong_speed() -> Iterator[Row]:
    """Score balanced accuracy with every test clip's rpm as stated, 3% low and 3% high."""
    for name, protocol in PROTOCOLS.items():
        scores = []
        for train, test in protocol():
            model = trained(train)
            guesses = (model.predict(with_speed_scaled(test, share)) for share in (1, 0.97, 1.03))
            scores.append([balanced_accuracy(test, guess) for guess in guesses])
        exact, low, high = np.mean(scores, axis=0)
        changes = f"{low - exact:+.2f} with the speed 3% low, {high - exact:+.2f} with it 3% high"
        yield f"{TITLES[name]}: accuracy", f"{exact:.2f}%; {changes}"


if __name__ == "__main__":
    run_sections(__doc__, ["Check", "Measured"], [speed, wrong_speed])
