"""Which faults explain a row of symptoms: the engine's non-negative fold-in, a fault at a time."""

from collections.abc import Container
from typing import NamedTuple

import numpy as np

from cfdiag.factor import fold_in_nonnegative
from cfdiag.faults.signatures import Signatures
from cfdiag.fitted import FITTED
from cfdiag.machine import Machine
from cfdiag.priors import EXPLAINED_SHARE, FAINT_IMPACTS, NAMING_SHARPNESS, SURE_OF_FAULT
from cfdiag.symptoms import IMPACTS, IS_IMPACT, SYMPTOMS

_IS_RACE = np.isin(SYMPTOMS, [IMPACTS["outer"], IMPACTS["inner"]])
_MOST_FAULTS = 3
_PART_OF_A_SIGNATURE = 0.25  # of its largest symptom
_AS_GOOD = 0.1  # share of the rises that a taught label may leave, beyond the table's name


class Named(NamedTuple):
    """A fault, the columns of its main symptom and of all of them, its rating in dB, and the
    chance that it is the right name."""

    condition: str
    main: int
    symptoms: np.ndarray
    rating: float
    confidence: float


def named_faults(
    symptoms: np.ndarray, signatures: Signatures, machine: Machine, taught: Container[str]
) -> list[Named]:
    """The likeliest first. All but the last have a confidence of `SURE_OF_FAULT` or more.

    A fault is offered where its main symptom shows, and the machine may have its part. Impacts
    come first, since a bad bearing raises much else. Each fault then takes its symptoms with it,
    so a further one needs a main symptom of its own, which would call for work even alone.
    """
    is_impact, mains = np.array(IS_IMPACT), signatures.main
    least = np.where(is_impact, FAINT_IMPACTS, FITTED.watch_rise)
    shows = symptoms >= least
    left = as_rises(symptoms)
    found: list[Named] = []
    while len(found) < _MOST_FAULTS and shows.any():
        wanted = (
            shows
            & is_impact
            & (symptoms >= np.where(_IS_RACE & bool(found), FAINT_IMPACTS, SURE_OF_FAULT))
        )
        wanted = wanted if wanted.any() else shows & ~is_impact
        wanted = wanted if wanted.any() else shows
        if is_impact[wanted].any():
            wanted &= symptoms == symptoms[wanted].max()
        offered = np.flatnonzero(wanted[mains]).tolist()
        offered = [at for at in offered if _may_have(signatures, at, machine)]
        if not offered:
            shows &= ~wanted
            continue
        shares = _explained(left, signatures.matrix)
        best = _preferred(offered, shares[offered], signatures, taught)
        signature, main = signatures.matrix[offered[best]], mains[offered[best]]
        if is_impact[main]:
            # Once a bearing is plainly bad, its other race's defect need only be likely.
            is_second = bool(found) and is_impact[found[0].main] and _IS_RACE[main]
            confidence = max(float(symptoms[main]), SURE_OF_FAULT * is_second)
        else:
            # What looks more like a fault that the machine cannot have is unexplained.
            rivals = shares[shows[mains] & _are_rivals(signatures, offered[best])]
            lead = shares[offered[best]] - rivals.max(initial=EXPLAINED_SHARE)
            confidence = float(1 / (1 + np.exp(-NAMING_SHARPNESS * lead)))
        if confidence < SURE_OF_FAULT and found:
            break
        own = symptoms_given(signatures, offered[best])
        [rating] = fold_in_nonnegative(left, signature[:, None])
        found.append(Named(signatures.conditions[offered[best]], main, own, rating, confidence))
        if confidence < SURE_OF_FAULT:
            break
        left, shows = np.where(own, np.nan, left), shows & ~own
        shows &= is_impact | (symptoms >= FITTED.plan_rise + FITTED.line_allowance)
    return found


def symptoms_given(signatures: Signatures, at: int) -> np.ndarray:
    """For each symptom, whether this fault accounts for it. Of the impacts, only its main one."""
    signature = signatures.matrix[at]
    is_large = signature >= _PART_OF_A_SIGNATURE * signature.max()
    return np.where(IS_IMPACT, np.arange(len(signature)) == signatures.main[at], is_large)


def as_rises(symptoms: np.ndarray) -> np.ndarray:
    """In dB throughout: certain impacts count as much as the largest rise."""
    rises = np.where(IS_IMPACT, 0, symptoms).clip(min=0)
    return np.where(IS_IMPACT, symptoms * np.fmax.reduce(rises, initial=FITTED.plan_rise), rises)


def _explained(rises: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """The share of the squared rises that each signature would account for, folded in alone."""
    rises, signatures = rises[~np.isnan(rises)], signatures[:, ~np.isnan(rises)]
    pulls, sizes = (signatures @ rises).clip(min=0), (signatures**2).sum(axis=1)
    return pulls**2 / (sizes * (rises @ rises) + 1e-12)


def _are_rivals(signatures: Signatures, at: int) -> np.ndarray:
    """The table's name is true of all the faults with its main symptom, so only the rest count
    against it. A plant's own label must stand out from the plant's other labels."""
    if signatures.conditions[at] in signatures.table:
        return signatures.main != signatures.main[at]
    own = {signatures.conditions[at], *signatures.table}
    return np.array([name not in own for name in signatures.conditions])


def _may_have(signatures: Signatures, at: int, machine: Machine) -> bool:
    fault = signatures.table.get(signatures.conditions[at])
    return fault is None or fault.needs is None or machine.may_have(fault.needs)


def _preferred(
    offered: list[int], shares: np.ndarray, signatures: Signatures, taught: Container[str]
) -> int:
    """Among faults with the best one's main symptom, a plant's own label comes first. Where it has
    several, such as three sizes of one defect, the symptoms cannot tell which: the table's stands.
    """
    names, best = [signatures.conditions[at] for at in offered], int(shares.argmax())
    alike = np.flatnonzero(signatures.main[offered] == signatures.main[offered[best]]).tolist()
    labels = [at for at in alike if names[at] in taught]
    stated = [at for at in alike if names[at] in signatures.table]
    if len(labels) == 1 and shares[labels[0]] >= shares[best] - _AS_GOOD:
        return labels[0]
    return max(stated or alike, key=shares.__getitem__)
