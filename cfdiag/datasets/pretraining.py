"""Fit the built-in marks on a simulated fleet: `python -m cfdiag.datasets.pretraining`.

Each recording is a row of the joint matrix: what it shows over its machine's baseline, then its
condition ratings. SGD factorizes the observed cells. A condition's mark is what the factors predict
for a user who has rated that condition and no other.
"""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from cfdiag.bearing import Bearing
from cfdiag.datasets.simulator import simulate
from cfdiag.diagnosis import pretrained
from cfdiag.factor import Factorization
from cfdiag.model import MARKS_FILE
from cfdiag.recording import Recording

PARTS = "outer", "inner", "ball", "cage"
FAULTS = (*PARTS, "imbalance", "misalignment", "looseness", "gear", "electrical")
CONDITIONS = (*FAULTS, "bearing")
_MACHINES = 240
_CONDITION_WEIGHT = 30.0  # spreads: a label pins its ratings
_LEAST_MARK = 0.5  # spreads: less is a leak from other conditions


def fleet(machines: int, seed: int) -> Iterator[tuple[list[Recording], list[str]]]:
    """For each machine, its healthy recordings and then some with one or two faults."""
    rng = np.random.default_rng(seed)
    for number in range(machines):
        pair = "+".join(rng.choice(FAULTS[3:], 1).tolist() + rng.choice(PARTS[:3], 1).tolist())
        labels = ["normal", "normal", *FAULTS, pair, str(rng.choice(PARTS[:3]))]
        recordings, _ = simulate(
            conditions=labels,
            per_condition=1,
            machines=[f"fleet {seed} {number}"],
            rate=float(rng.choice([12000, 25600])),
            duration=float(rng.choice([2, 4])),
            channels=int(rng.choice([1, 1, 3])),
            severity=np.exp(rng.normal(0, 0.35, len(labels))),
            noise=rng.uniform(0.1, 0.6),
            hum=bool(rng.random() < 0.2),
            blades=int(rng.integers(3, 12)) if rng.random() < 0.3 else None,
            random_state=rng,
        )
        # With the wrong geometry, a bearing's defect is at none of the orders that are given.
        orders = np.array(recordings[-1].bearing.orders) * 1.13  # type: ignore[union-attr]
        recordings[-1] = replace(recordings[-1], bearing=Bearing(*orders))
        nameplate = rng.uniform(0.97, 1.03)
        yield (
            [replace(r, rpm=(r.rpm or 0) * nameplate) for r in recordings],
            [*labels[:-1], "bearing"],
        )


def fitted_marks(machines: int = _MACHINES, seed: int = 0) -> dict[str, dict[str, float]]:
    knowledge, rises, ratings = pretrained().knowledge_, [], []
    for recordings, labels in fleet(machines, seed):
        evidence = knowledge.evidence(recordings)
        rises.append(knowledge.marks.rise(evidence, evidence[:2].mean(axis=0)))
        ratings += [[one in label.split("+") for one in CONDITIONS] for label in labels]
    spreads, count = np.sqrt(knowledge.marks.variances), len(CONDITIONS)
    joint = np.hstack([np.concatenate(rises) / spreads, _CONDITION_WEIGHT * np.array(ratings)])
    engine = Factorization(count, 200, 1e-4, biases=False, init="spectral", random_state=seed)
    users = np.hstack([np.full((count, len(spreads)), np.nan), _CONDITION_WEIGHT * np.eye(count)])
    marks: Any = engine.fit(joint).complete(users)[:, : len(spreads)]
    return {
        condition: {
            name: round(float(size * spread), 3)
            for name, size, spread in zip(knowledge.marks.names, mark, spreads, strict=True)
            if size > _LEAST_MARK
        }
        for condition, mark in zip(CONDITIONS, marks, strict=True)
    }


if __name__ == "__main__":
    MARKS_FILE.write_text(json.dumps(fitted_marks(), indent=1) + "\n", "utf-8")
