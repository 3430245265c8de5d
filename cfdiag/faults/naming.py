"""Names the faults that explain a row of symptoms, one at a time, by non-negative fold-in."""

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
_LEAST_SIGNATURE_SHARE = 0.25  # of a signature's largest symptom
# a taught label may explain this much less than the best fault and still win
_LABEL_ALLOWANCE = 0.1


class Named(NamedTuple):
    """A fault that explains some of the symptoms.

    Attributes:
        main: the column of the fault's main symptom.
        symptoms: a mask of all the symptoms that the fault accounts for.
        rating: the size of the fault, in dB.
        confidence: the probability that the name is right.
    """

    condition: str
    main: int
    symptoms: np.ndarray
    rating: float
    confidence: float


def named_faults(
    symptoms: np.ndarray, signatures: Signatures, machine: Machine, taught: Container[str]
) -> list[Named]:
    """Returns the faults, likeliest first. Only the last may be less sure than `SURE_OF_FAULT`.

    A fault is a candidate if its main symptom is present and the machine may have its part. Once
    a fault is named, its symptoms are removed. A further fault then needs a different main symptom,
    large enough to call for work by itself.
    """
    is_impact = np.array(IS_IMPACT)
    present = symptoms >= np.where(is_impact, FAINT_IMPACTS, FITTED.watch_rise)
    unexplained = as_rises(symptoms)
    faults: list[Named] = []
    while len(faults) < _MOST_FAULTS and present.any():
        leading = _next_to_explain(symptoms, present, is_impact, is_first=not faults)
        candidates = np.flatnonzero(leading[signatures.main]).tolist()
        candidates = [index for index in candidates if _may_have(signatures, index, machine)]
        if not candidates:
            present &= ~leading
            continue
        shares = _explained_shares(unexplained, signatures.matrix)
        best = candidates[_preferred_candidate(candidates, shares[candidates], signatures, taught)]
        main = signatures.main[best]
        if is_impact[main]:
            # Once a bearing is clearly bad, a defect on its other race need only be likely.
            is_second_race = bool(faults) and is_impact[faults[0].main] and _IS_RACE[main]
            confidence = max(float(symptoms[main]), SURE_OF_FAULT * is_second_race)
        else:
            # Faults that the machine cannot have are rivals too: if one fits better, name nothing.
            rivals = shares[present[signatures.main] & _rival_mask(signatures, best)]
            lead = shares[best] - rivals.max(initial=EXPLAINED_SHARE)
            confidence = float(1 / (1 + np.exp(-NAMING_SHARPNESS * lead)))
        if confidence < SURE_OF_FAULT and faults:
            break
        explained = explained_symptoms(signatures, best)
        [rating] = fold_in_nonnegative(unexplained, signatures.matrix[best][:, None])
        faults.append(Named(signatures.conditions[best], main, explained, rating, confidence))
        if confidence < SURE_OF_FAULT:
            break
        unexplained = np.where(explained, np.nan, unexplained)
        present &= ~explained
        present &= is_impact | (symptoms >= FITTED.plan_rise + FITTED.line_allowance)
    return faults


def _next_to_explain(
    symptoms: np.ndarray, present: np.ndarray, is_impact: np.ndarray, *, is_first: bool
) -> np.ndarray:
    """Returns a mask of the symptoms that may be the next fault's main symptom.

    Clear impacts come first, because a bad bearing raises many other symptoms. Rises come next,
    and faint impacts last. Of several impacts, only the likeliest is taken.
    """
    least_chance = np.where(_IS_RACE & (not is_first), FAINT_IMPACTS, SURE_OF_FAULT)
    impacts = present & is_impact & (symptoms >= least_chance)
    if not impacts.any():
        if (rises := present & ~is_impact).any():
            return rises
        impacts = present
    return impacts & (symptoms == symptoms[impacts].max())


def explained_symptoms(signatures: Signatures, index: int) -> np.ndarray:
    """Returns a mask of the symptoms that a fault accounts for: of impacts, only its main one."""
    signature = signatures.matrix[index]
    is_large = signature >= _LEAST_SIGNATURE_SHARE * signature.max()
    return np.where(IS_IMPACT, np.arange(len(signature)) == signatures.main[index], is_large)


def as_rises(symptoms: np.ndarray) -> np.ndarray:
    """Puts all symptoms in dB, by scaling an impact's probability to the largest rise."""
    rises = np.where(IS_IMPACT, 0, symptoms).clip(min=0)
    return np.where(IS_IMPACT, symptoms * np.fmax.reduce(rises, initial=FITTED.plan_rise), rises)


def _explained_shares(rises: np.ndarray, signatures: np.ndarray) -> np.ndarray:
    """Returns the share of the squared rises that each signature explains by itself."""
    rises, signatures = rises[~np.isnan(rises)], signatures[:, ~np.isnan(rises)]
    projections, squared_norms = (signatures @ rises).clip(min=0), (signatures**2).sum(axis=1)
    return projections**2 / (squared_norms * (rises @ rises) + 1e-12)


def _rival_mask(signatures: Signatures, index: int) -> np.ndarray:
    """Returns a mask of the conditions that this one must explain the symptoms better than.

    A name from the table covers all faults with the same main symptom, so only the others are its
    rivals. The rivals of a plant's label are the plant's other labels.
    """
    if signatures.conditions[index] in signatures.table:
        return signatures.main != signatures.main[index]
    not_rivals = {signatures.conditions[index], *signatures.table}
    return np.array([name not in not_rivals for name in signatures.conditions])


def _may_have(signatures: Signatures, index: int, machine: Machine) -> bool:
    fault = signatures.table.get(signatures.conditions[index])
    return fault is None or fault.needs is None or machine.may_have(fault.needs)


def _preferred_candidate(
    candidates: list[int], shares: np.ndarray, signatures: Signatures, taught: Container[str]
) -> int:
    """Returns the position in `candidates` of the fault to name.

    Among the faults that share the best fault's main symptom, the plant's label is preferred. If
    the plant has several, such as three sizes of one defect, the symptoms cannot tell them apart,
    and the table's name is used.
    """
    names, best = [signatures.conditions[at] for at in candidates], int(shares.argmax())
    alike = np.flatnonzero(
        signatures.main[candidates] == signatures.main[candidates[best]]
    ).tolist()
    labels = [at for at in alike if names[at] in taught]
    in_table = [at for at in alike if names[at] in signatures.table]
    if len(labels) == 1 and shares[labels[0]] >= shares[best] - _LABEL_ALLOWANCE:
        return labels[0]
    return max(in_table or alike, key=shares.__getitem__)
