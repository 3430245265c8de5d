"""Matches a recording's channels to the model's, by name or else by position."""

from functools import lru_cache

from cfdiag.errors import BadDataError
from cfdiag.labels import label_key

Names = tuple[str, ...] | None


@lru_cache(maxsize=256)
def match_channels(
    taught: Names, taught_count: int, given: Names, given_count: int
) -> tuple[tuple[int, ...] | None, tuple[str, ...]]:
    """Returns the recording's channel for each model channel (-1 if absent), and any notes.

    The first result is None when the channels are already in the model's order.
    """
    if taught_count == given_count == 1:
        return None, ()
    if taught and given:
        positions = {label_key(name): position for position, name in enumerate(given)}
        picks = tuple(positions.get(label_key(name), -1) for name in taught)
        if max(picks) >= 0 and len(positions) == given_count:
            unused = ", ".join(name for position, name in enumerate(given) if position not in picks)
            return picks, (f"the model has no channel called {unused}",) if unused else ()
    if given_count > taught_count:
        raise BadDataError(
            f"{given_count} channels{_listed(given)}, but the model was taught on "
            f"{taught_count}{_listed(taught)}; choose the channels to use"
        )
    by_position = f"channels{_listed(given)} matched by position to the model's{_listed(taught)}"
    if given_count == taught_count:
        return None, (by_position,) if taught and given else ()
    return (*range(given_count), *[-1] * (taught_count - given_count)), (by_position,)


def _listed(names: Names) -> str:
    return f" ({', '.join(names)})" if names else ""
