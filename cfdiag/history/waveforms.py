"""Stores the waveforms behind findings, so that they can be taught after their files have gone."""

import json
import sqlite3

import numpy as np

from cfdiag.priors import SAME_RATE
from cfdiag.recording import Recording
from cfdiag.register import FACTS, facts_from_state, facts_state

_MAX_VALUES = 2**19  # a longer recording is cut short
_KEPT_PER_SETTING = 3  # at each point, beside the waveforms that findings refer to
_JSON_FIELDS = "rate", "name", "machine", "point", "direction", "channels", "bits"
_SAME_SETTING = f"""
    SELECT kept.id FROM readings AS given
    JOIN waveforms ON waveforms.place = given.place JOIN readings AS kept ON kept.id = reading
    WHERE given.id = ? AND kept.direction IS given.direction
    AND abs(kept.sample_rate / given.sample_rate - 1) <= {SAME_RATE}"""

Packed = tuple[str, bytes]


def packed(recording: Recording) -> Packed:
    """Pack the facts as JSON, and the channels and any tachometer as columns of float32."""
    count = _MAX_VALUES // recording.signal.shape[1]
    columns = [
        values[:count] for values in (recording.signal, recording.tacho) if values is not None
    ]
    facts = facts_state({name: value for name in FACTS if (value := getattr(recording, name))})
    about = {name: getattr(recording, name) for name in _JSON_FIELDS} | {
        "time": recording.time and recording.time.isoformat(),
        "gaps": [at for at in recording.gaps if at < count],
    }
    text = json.dumps([facts, about, recording.signal.shape[1], recording.tacho is not None])
    with np.errstate(over="ignore"):
        return text, np.column_stack(columns).astype("<f4", copy=False).tobytes()


def keep(db: sqlite3.Connection, reading: int, place: int, waveform: Packed) -> None:
    db.execute("INSERT INTO waveforms VALUES (?, ?, ?, ?)", (reading, place, *waveform))
    db.execute(
        f"DELETE FROM waveforms WHERE reading IN ({_SAME_SETTING} ORDER BY kept.time DESC "
        f"LIMIT -1 OFFSET {_KEPT_PER_SETTING}) AND NOT EXISTS "
        "(SELECT 1 FROM log WHERE log.reading = waveforms.reading) AND NOT EXISTS "
        "(SELECT 1 FROM findings WHERE findings.reading = waveforms.reading)",
        (reading,),
    )


def recordings_of(db: sqlite3.Connection, reading: int | None, most: int) -> list[Recording]:
    """Load up to `most` recordings: a reading's, then earlier ones of its direction and rate."""
    rows = db.execute(
        f"SELECT about, samples FROM waveforms WHERE reading IN ({_SAME_SETTING} "
        f"AND kept.time <= given.time ORDER BY kept.time DESC LIMIT {most})",
        (reading,),
    )
    return [_unpacked(*row) for row in rows]


def _unpacked(text: str, samples: bytes) -> Recording:
    facts, about, channels, has_tacho = json.loads(text)
    columns = np.frombuffer(samples, "<f4").reshape(-1, channels + has_tacho)
    tacho = columns[:, -1] if has_tacho else None
    return Recording(columns[:, :channels], tacho=tacho, **facts_from_state(facts), **about)
