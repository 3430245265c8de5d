"""Puts an evaluation into words: what its figures promise, and the figures as plain text."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence

from cfdiag.cases import condition_key
from cfdiag.evaluation.groups import MACHINE, RECORDING, SPEED, STRETCH, TIME, Sample, Split
from cfdiag.evaluation.scores import HeldOutScores, Scores
from cfdiag.labels import label_key, printable

_WIDTH = 96
_MAX_LISTED = 10
_FEW_GROUPS = 5


def promise(split: Split, tested: Sequence[Sample]) -> str:
    if split.by == MACHINE:
        return (
            "Whole machines were held out, so the figures are for a machine that the model has "
            "never seen, built, mounted and measured like these. They promise nothing for another "
            "kind of machine, or for a fault that was not taught."
        )
    if split.by == STRETCH:
        return (
            "Each recording was both taught and tested, on different stretches. The figures show "
            "only that these recordings can be told apart. They do not show that a fault would be "
            "recognised in a new recording, and they are likely to flatter."
        )
    if split.by == RECORDING:
        because = f", not machines, because {split.reason}" if split.reason else ""
        text = (
            f"Whole recordings were held out{because}. The figures are for a new recording of a "
            "taught machine, at a speed and load like the taught ones. They promise nothing for a "
            "new machine, and they flatter if several recordings are cuts of one measurement."
        )
    else:
        what = {SPEED: "speed", TIME: "period"}.get(split.by, split.by)
        text = (
            f"Each {what} was held out whole, so the figures are for a {what} that was not taught. "
            "Machines were not kept apart as such, so the figures promise nothing for a new one."
        )
    conditions = defaultdict(set)
    for case in tested:
        conditions[label_key(case.machine or "")].add(condition_key(case.label))
    one_condition_each = "" not in conditions and all(
        len(found) == 1 for found in conditions.values()
    )
    if one_condition_each and len(set().union(*conditions.values())) > 1:
        text += " Each machine has one condition, so recognising the machine is enough to score."
    return text


def summary(result: HeldOutScores) -> str:
    rows = result.predictions
    groups, folds = rows["group"].nunique(), rows["fold"].nunique()
    what = "stretches" if result.by == STRETCH else result.noun
    grouped = f" in {groups:,} groups" if groups < len(rows) else ""
    sections = [
        [f"Held out by {result.by}: {len(rows):,} {what}{grouped}, {folds} folds"],
        _wrapped(result.promise if rows["taught"].any() else ""),
        *map(_wrapped, _warnings(result)),
        _figures(result),
        _by_condition(result),
        _confusion(result),
        _untaught(result),
        _left_out(result),
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)


def _warnings(result: HeldOutScores) -> Iterable[str]:
    rows, tested = result.predictions, len(result.confusion)
    if not tested:
        remedy = "Record each condition again, on another day or machine."
        if result.by == RECORDING:
            remedy += (
                " Until then, holding out by stretch shows whether the recordings differ at all."
            )
        yield (
            f"No accuracy can be measured: each condition has only one {result.by}, so holding it "
            "out leaves that condition untaught. What follows shows only how untaught conditions "
            f"are treated. {remedy}"
        )
    elif tested == 1:
        yield (
            f"Only one condition ({result.confusion.index[0]}) could be tested, so there is no "
            "balanced accuracy: a model that always gave that answer would never be wrong."
        )
    elif rows["group"].nunique() < _FEW_GROUPS and result.by != STRETCH:
        yield "With so few groups the interval is wide, however many recordings each has."
    if all(condition_key(label) != condition_key(result.healthy) for label in result.recall.index):
        yield (
            f"Nothing tested is labelled {result.healthy!r}, so false alarms and faults called "
            "normal are not measured. If the healthy label is another, name it."
        )
    elif tested and not result.false_alarms.of:
        yield (
            f"False alarms are not measured: holding out by {result.by} takes all the healthy "
            "recordings away at once. Add other healthy ones, or hold out by another column."
        )


def _figures(result: HeldOutScores) -> list[str]:
    both = result, result.baseline
    counts = {"Faults called normal": "faults_called_normal", "False alarms": "false_alarms"}
    if result.healthy_unknown.of:
        counts |= {"Healthy left as unknown": "healthy_unknown"}
    if result.unknown.of:
        counts |= {"All left as unknown": "unknown", "Wrong among the rest": "wrong_verdicts"}
    rows = [
        ["", "cfdiag", "baseline"],
        ["Balanced accuracy", *(_percent(scores.balanced_accuracy) for scores in both)],
        ["  95% interval", *map(_interval, both)],
        *(
            [title, *(str(getattr(scores, key)) for scores in both)]
            for title, key in counts.items()
        ),
    ]
    return [*_table(rows), f"The baseline is logistic regression on {result.baseline_input}."]


def _by_condition(result: HeldOutScores) -> list[str]:
    if not len(result.confusion) or len(result.recall) < 2:
        return []
    rows = result.predictions[result.predictions["taught"]]
    lines = [["Condition", "tested", "recall", "baseline", "unknown"]]
    for label, recall, baseline_recall in zip(
        result.recall.index, result.recall, result.baseline.recall, strict=True
    ):
        verdicts = rows["verdict"][rows["label"] == label]
        shares = [_percent(share, "untaught") for share in (recall, baseline_recall)]
        lines.append(
            [str(label), f"{len(verdicts):,}", *shares, f"{(verdicts == 'unknown').sum():,}"]
        )
    return _table(lines)


def _confusion(result: HeldOutScores) -> list[str]:
    counts = result.confusion
    if len(counts.columns) < 2:
        return []
    names, heads = list(map(str, counts.index)), list(map(str, counts.columns))
    key = ""
    if max(map(len, names)) + sum(len(head) + 2 for head in heads) > _WIDTH:
        key = ", ".join(f"{n} is {head}" for n, head in list(enumerate(heads, 1))[len(names) :])
        names = [f"{number:>2} {name}" for number, name in enumerate(names, 1)]
        heads = [str(number) for number in range(1, len(heads) + 1)]
    rows = [
        [name, *(f"{count:,}" if count else "." for count in row)]
        for name, row in zip(names, counts.to_numpy(), strict=True)
    ]
    title = "Confusion: the true condition by row, cfdiag's best guess by column"
    return [title, *_table([["", *heads], *rows]), *_wrapped(key)]


def _untaught(result: HeldOutScores) -> list[str]:
    lines = []
    rows = result.predictions[~result.predictions["taught"]]
    for label, verdicts in result.untaught.iterrows():
        of_label = rows[rows["label"] == label]
        groups = of_label["group"].unique()
        held = f"{result.by} {groups[0]}" if len(groups) == 1 else f"{len(groups)} groups"
        given = ", ".join(f"{count} {verdict}" for verdict, count in verdicts.items() if count)
        named = (of_label["condition"] == label).sum()
        lines.append(f"  {label} ({held}): {given}")
        lines[-1] += f"; {named} named correctly from its single faults" if named else ""
    title = "Missing from a training fold, so not in the accuracy. Their verdicts, ideally unknown:"
    return [title, *lines] if lines else []


def _left_out(result: HeldOutScores) -> list[str]:
    rows = result.left_out
    lines = [
        f"  {cause}" if name in cause else f"  {name}: {cause}"
        for name, cause in rows.head(_MAX_LISTED).itertuples(index=False)
    ]
    lines += [f"  and {len(rows) - _MAX_LISTED:,} more"] * (len(rows) > _MAX_LISTED)
    return [f"Left out ({len(rows):,}):", *lines] if lines else []


def _interval(scores: Scores) -> str:
    low, high = scores.interval
    return "" if math.isnan(low) else f"{100 * low:.1f} to {100 * high:.1f}"


def _percent(share: float, instead: str = "not measured") -> str:
    return instead if math.isnan(share) else f"{share:.1%}"


def _table(rows: Sequence[Sequence[str]]) -> list[str]:
    rows = [list(map(printable, row)) for row in rows if any(row[1:])]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return ["  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]) for row in rows]


def _wrapped(text: str) -> list[str]:
    return textwrap.wrap(text, _WIDTH)
