"""Save a small model of each kind, with inputs and its output: `python -m tests.saved.make`.

Run it once for each new format version. The folders of released versions must never change: they
show that later releases still open those files. All the data is simulated.
"""

from pathlib import Path

import numpy as np

import cfdiag
from cfdiag.columns import DEFAULT_FAMILIES, Floor, Spectrum
from cfdiag.datasets import simulate
from cfdiag.modelfile import VERSION
from tests.tables.fans import fans

RATE, RPM = 4096, 1500
PUMP = {"bearing": cfdiag.Bearing(4.6964, 6.3036, 3.3489, 0.4269), "teeth": 30, "machine": "pump"}


def pump_recordings(signals):
    return [cfdiag.Recording(one, RATE, rpm=RPM, **PUMP) for one in signals]


class SavedDiagnoser:
    @staticmethod
    def made():
        def pump(conditions, count, seed):
            options = {"machines": ["pump"], "rate": RATE, "rpm": RPM, "random_state": seed}
            return simulate(conditions=conditions, per_condition=count, **options)

        fewer_bands = {"spectrum": Spectrum(96), "floor": Floor(32)}  # to keep the file small
        columns = [fewer_bands.get(name, name) for name in DEFAULT_FAMILIES]
        model = cfdiag.Diagnoser(columns=columns, rank=4).fit(*pump(["normal", "outer"], 4, 0))
        model.partial_fit(*pump("gear", 3, 1), severity=[2, 2, 2])
        tests, _ = pump(["normal", "outer", "gear"], 1, 2)
        return model, np.array([one.signal[:, 0] for one in tests], np.float16)

    @staticmethod
    def outputs(model, signals):
        """Of the taught conditions. A confidence follows fitted.json, and is left out."""
        table = model.diagnose(pump_recordings(signals[:3]))
        return {
            **{name: table[name].to_numpy(str) for name in ("verdict", "condition")},
            **{name: table[name].to_numpy(float) for name in ("novelty", "severity")},
            "cases": model.cases_[["id", "name", "label"]].to_numpy(str),
        }


class SavedFactorization:
    @staticmethod
    def made():
        rng = np.random.default_rng(0)
        ratings = rng.standard_normal((33, 2)) @ rng.standard_normal((2, 12))
        ratings[rng.random(ratings.shape) < 0.3] = np.nan
        return cfdiag.Factorization(rank=2, random_state=0).fit(ratings[:30]), ratings[30:]

    @staticmethod
    def outputs(model, rows):
        return {"completed": model.complete(rows), "predicted": model.predict([0, 29], [3, 11])}


class SavedVSFBP:
    @staticmethod
    def made():
        peaks = np.tile(np.eye(3).repeat(8, axis=1), (11, 1))
        spectra = peaks + 0.3 * np.random.default_rng(0).random(peaks.shape)
        network = cfdiag.VSFBP(n_features=6, random_state=0)
        return network.fit(spectra[:30], ["low", "middle", "high"] * 10), spectra[30:]

    @staticmethod
    def outputs(model, spectra):
        return {"features": model.transform(spectra), "labels": model.predict(spectra).astype(str)}


class SavedTableDiagnoser:
    @staticmethod
    def made():
        model = cfdiag.TableDiagnoser(rank=4).fit(*fans(count=10, missing=0.1))
        return model, fans(count=2, seed=1)[0].to_numpy()

    @staticmethod
    def outputs(model, rows):
        verdicts = model.diagnose(rows)["verdict"].to_numpy(str)
        return {"verdict": verdicts, "factors": model.transform(rows)}


KINDS = {
    "TableDiagnoser": SavedTableDiagnoser,
    "Diagnoser": SavedDiagnoser,
    "Factorization": SavedFactorization,
    "VSFBP": SavedVSFBP,
}

if __name__ == "__main__":
    folder = Path(__file__).with_name(f"format-{VERSION}")
    folder.mkdir(exist_ok=True)
    for kind, saved in KINDS.items():
        model, inputs = saved.made()
        model.save(folder / f"{kind}.cfdiag")
        np.savez_compressed(folder / f"{kind}.npz", inputs=inputs, **saved.outputs(model, inputs))
