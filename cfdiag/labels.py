"""Compares labels and names without regard to letter case or outer spaces."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache

POINT_SEPARATOR = "\N{NO-BREAK SPACE}/\N{NO-BREAK SPACE}"  # it reads well, and nobody types it
_JOINERS = "\u200c\u200d"  # unseen, but part of the spelling of Persian and Hindi words


def label_key(text: object) -> str:
    """What all spellings of a label have in common."""
    return str(text).strip().casefold()


def name_key(name: object) -> str:
    """As `label_key`, and whatever the spaces within. The number 7.0 is 7."""
    name = int(name) if isinstance(name, float) and name.is_integer() else name
    return " ".join(unicodedata.normalize("NFKC", label_key(name)).split())


def unify_labels(labels: Iterable[str | None]) -> list[str | None]:
    """Each label under the first spelling seen, without outer spaces. Blank ones become None."""
    spellings: dict[str, str | None] = {"": None}
    return [
        None if label is None else spellings.setdefault(label_key(label), str(label).strip())
        for label in labels
    ]


def printable(text: object) -> str:
    """Text with its control characters spelt out, so that it cannot steer a terminal."""
    if (text := str(text)).isprintable():
        return text
    return "".join(
        character if character.isprintable() or character in _JOINERS else ascii(character)[1:-1]
        for character in text
    )


@lru_cache(maxsize=2**14)  # loading a model asks for each case's several times
def place_key(machine: str | None, point: str | None) -> str:
    """What names one measuring point of one machine. It is empty if neither is named."""
    return label_key(machine or "") + (f"{POINT_SEPARATOR}{label_key(point)}" if point else "")
