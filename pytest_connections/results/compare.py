"""Paired comparisons: did the same examples get worse, overall or in a slice?"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import fmean

from pytest_connections.errors import UsageError
from pytest_connections.results import stats
from pytest_connections.results.measure import by_slice, plays_by_example
from pytest_connections.results.run import Against, Arm, Case, Change, Comparison
from pytest_connections.results.wording import read_number

Pairs = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Pairing:
    """An arm and its cases, with the earlier cases to hold it against."""

    arm: Arm
    after: Sequence[Case]
    before: Sequence[Case]
    against: Against
    differences: Sequence[str] = ()


def parse_margin(text: str) -> float:
    with suppress(ValueError):
        margin = read_number(text)
        if 0 <= margin < 1:
            return margin
    raise UsageError(f"The margin is a rate below 1, such as 0.02 or 2%, not {text!r}.")


def paired(before: Sequence[Case], after: Sequence[Case], score: str = "success") -> Pairs:
    """Each shared example's mean on both sides, over the repeats that both have.

    Unequal repeats would make a gain and a loss unequally likely, which the sign-flip test assumes away.
    """
    old, new = plays_by_example(before, score), plays_by_example(after, score)
    shared = {key: new[key].keys() & old[key].keys() for key in new if key in old}
    return {
        key: (fmean(old[key][r] for r in repeats), fmean(new[key][r] for r in repeats))
        for key, repeats in shared.items()
        if repeats
    }


def compare(pairings: Sequence[Pairing], margin: float = 0.0) -> list[Comparison]:
    """One 5% chance of a false alarm over everything, by weighted Bonferroni.

    The pairings share it equally. Within one, overall success has half, and the other rows share the rest.
    A pairing with no example in common gives no comparison.
    """
    comparisons = []
    for pairing in pairings:
        rows = list(_rows(pairing))
        if not rows:
            continue
        alpha = stats.ALPHA / len(pairings)
        others = len(rows) - 1
        alphas = [alpha / 2, *[alpha / 2 / others] * others] if others else [alpha]
        ids = {case.key: case.id for case in pairing.after}
        overall = rows[0][2]
        comparisons.append(
            Comparison(
                **pairing.arm.id._asdict(),
                against=pairing.against,
                changes=[_change(*row, share, margin) for row, share in zip(rows, alphas, strict=True)],
                lost=[ids[key] for key, (before, after) in overall.items() if after < before],
                gained=[ids[key] for key, (before, after) in overall.items() if after > before],
                differences=list(pairing.differences),
            )
        )
    return comparisons


def _rows(pairing: Pairing) -> Iterator[tuple[str, str, Pairs]]:
    success = paired(pairing.before, pairing.after)
    if not success:
        return
    yield "success", "", success
    graded = paired(pairing.before, pairing.after, "score")
    is_graded = bool(graded) and graded != success
    for score in ["score"] * is_graded + pairing.arm.scores:
        if pairs := paired(pairing.before, pairing.after, score):
            yield score, "", pairs
    for (name, value), cases in by_slice(pairing.after).items():
        for score, overall in [("success", success), *[("score", graded)] * is_graded]:
            pairs = {case.key: overall[case.key] for case in cases if case.key in overall}
            if 0 < len(pairs) < len(overall):
                yield score, f"{name}={value}", pairs


def _change(score: str, slice_name: str, pairs: Pairs, alpha: float, margin: float) -> Change:
    differences = [after - before for before, after in pairs.values()]
    p_drop = stats.p_of_drop(differences)
    return Change(
        score=score,
        slice=slice_name,
        examples=len(pairs),
        before=fmean(before for before, _ in pairs.values()),
        after=fmean(after for _, after in pairs.values()),
        interval=stats.paired_interval(differences),
        p_drop=p_drop,
        alpha=alpha,
        detectable=stats.detectable_drop(differences, alpha, margin),
        regressed=p_drop <= alpha and round(-fmean(differences), 9) > margin,
    )
