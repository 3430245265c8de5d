"""Names the symptoms, which are columns that mean the same on every machine."""

IMPACTS = {
    "outer": "outer-race impacts (BPFO)",
    "inner": "inner-race impacts (BPFI)",
    "ball": "ball impacts (2 BSF)",
    "cage": "cage modulation (FTF)",
    None: "impacts at another order",
}
"""The impact symptom of each bearing part. Each is a probability, and needs no baseline."""

LINES = {
    "1x": 1.0,
    "2x": 0.4,
    "3x": 0.25,
    "harmonics": 0.15,
    "half orders": 0.1,
    "whirl": 0.2,
    "vane pass": 0.5,
    "gear mesh": 0.5,
    "mesh sidebands": 0.02,
    "belt": 0.2,
    "twice line": 0.3,
    "pole pass": 0.1,
}
"""Groups of spectral lines, with the mm/s RMS of one such line on a typical healthy machine.

"whirl" is oil whirl.
"""

NOISE = {"low noise": (10, 400), "mid noise": (500, 2500), "high noise": (3150, 20_000)}
"""Each is the median rise of the third octaves between these Hz, so a few tones cannot move it."""

HIGHEST_HARMONIC = 10.5
HIGH_BAND = "high band"
"""The largest rise, tones included, of any wide band above the shaft's `HIGHEST_HARMONIC`."""

KURTOSIS = "kurtosis"

SYMPTOMS = (*IMPACTS.values(), *LINES, *NOISE, HIGH_BAND, KURTOSIS)
COLUMN = {name: at for at, name in enumerate(SYMPTOMS)}
IS_IMPACT = [name in IMPACTS.values() for name in SYMPTOMS]
