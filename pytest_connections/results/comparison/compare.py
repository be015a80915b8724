"""Paired comparisons: did the same examples get worse, overall or in a slice?"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from statistics import fmean

from pytest_connections._util.errors import UsageError
from pytest_connections.results.measure import by_slice, plays_by_example
from pytest_connections.results.run import Against, Arm, Case, Change, Comparison, headline_of, is_rate
from pytest_connections.results.stats import classes, fixed, permutation, sequential
from pytest_connections.results.wording import read_number

# The early looks' part of a pairing's alpha, out of overall success's half. All of that half would stop a large drop
# a seventh sooner, but cost over twice as much power on small ones.
EARLY_SHARE = 0.3

Pairs = Mapping[str, tuple[float, float]]


@dataclass(frozen=True)
class Pairing:
    """An arm and its cases, with the earlier cases to hold it against."""

    arm: Arm
    after: Sequence[Case]
    before: Sequence[Case]
    against: Against

    @property
    def headline(self) -> str:
        """The score that sums up both sides. It is the mean score if either of them is graded."""
        return headline_of([*self.before, *self.after])


@dataclass(frozen=True)
class _Row:
    """One score to test, overall or in a slice. Macro F1 is no mean of `pairs`, and has `answered` too."""

    score: str
    pairs: Pairs
    slice: str = ""
    is_count: bool = False
    is_graded: bool = False
    lower_is_better: bool = False
    answered: Sequence[classes.Answered] = field(default_factory=list)

    @property
    def differences(self) -> list[float]:
        return [after - before for before, after in self.pairs.values()]

    def means(self) -> tuple[float, float]:
        if self.answered:
            return classes.macro_f1s(self.answered)
        return fmean(before for before, _ in self.pairs.values()), fmean(after for _, after in self.pairs.values())

    def is_worse_than(self, margin: float) -> bool:
        """A count's margin is a share of its earlier mean."""
        before, after = self.means()
        loss = after - before if self.lower_is_better else before - after
        return round(loss, 9) > round(margin * abs(before) if self.is_count else margin, 9)


def parse_margin(text: str) -> float:
    with suppress(ValueError):
        margin = read_number(text)
        if 0 <= margin < 1:
            return margin
    raise UsageError(f"The margin is a rate below 1, such as 0.02 or 2%, not {text!r}.")


def paired(before: Sequence[Case], after: Sequence[Case], score: str) -> Pairs:
    """Each shared example's mean on both sides, over the repeats that both have.

    Unequal repeats would make a gain and a loss unequally likely, which the sign-flip test assumes away.
    """
    old, new = plays_by_example(before, score), plays_by_example(after, score)
    shared = {key: new[key].keys() & old[key].keys() for key in new if key in old}
    return {
        key: (fmean([old[key][r] for r in repeats]), fmean([new[key][r] for r in repeats]))
        for key, repeats in shared.items()
        if repeats
    }


def compare(pairings: Sequence[Pairing], margin: float = 0.0) -> list[Comparison]:
    """The pairings share one 5% chance of a false alarm equally. One with no example in common is left out."""
    found = (compare_one(pairing, fixed.ALPHA / len(pairings), margin) for pairing in pairings)
    return [comparison for comparison in found if comparison]


def compare_one(pairing: Pairing, alpha: float, margin: float) -> Comparison | None:
    """By weighted Bonferroni: overall success has half of alpha, and the other rows share the rest."""
    if pairing.arm.stopped_early:
        return compare_so_far(pairing, alpha, margin)
    rows = list(_rows(pairing))
    if not rows:
        return None
    overall, *others = rows
    share = alpha / 2 if others else alpha
    if pairing.arm.could_stop_early and not overall.is_count:
        first = _change_after_looks(overall, share, alpha * EARLY_SHARE, margin)
    else:
        first = _change(overall, share, margin)
    return _comparison(pairing, overall, [first, *(_change(row, share / len(others), margin) for row in others)])


def compare_so_far(pairing: Pairing, alpha: float, margin: float) -> Comparison | None:
    """Overall success alone, by a test that holds whenever it is made.

    It is decided once a drop larger than the margin is certain, or is ruled out while no other row shows one.
    """
    row = _row(pairing, pairing.headline)
    if not row.pairs:
        return None
    alpha, differences = alpha * EARLY_SHARE, row.differences
    low, high = sequential.paired_interval(differences, alpha)
    p_drop = sequential.p_of_drop_so_far(differences)
    regressed = p_drop <= alpha and high < -margin
    ruled_out = margin > 0 and low > -margin and not any(each.is_worse_than(margin) for each in _rows(pairing))
    comparison = _comparison(pairing, row, [_tested(row, (low, high), p_drop, alpha, None, regressed)])
    comparison.undecided = not (regressed or ruled_out)
    return comparison


def _comparison(pairing: Pairing, overall: _Row, changes: list[Change]) -> Comparison:
    ids = {case.key: case.id for case in pairing.after}
    return Comparison(
        **pairing.arm.id._asdict(),
        against=pairing.against,
        changes=changes,
        lost=[ids[key] for key, (before, after) in overall.pairs.items() if after < before],
        gained=[ids[key] for key, (before, after) in overall.pairs.items() if after > before],
    )


def _row(pairing: Pairing, score: str) -> _Row:
    arm = pairing.arm
    values = {case.scores[score] for case in (*pairing.before, *pairing.after) if score in case.scores}
    return _Row(
        score,
        paired(pairing.before, pairing.after, score),
        is_count=score in (*arm.counts, *arm.own_scale) or not all(map(is_rate, values)),
        is_graded=not values <= {0, 1},
        lower_is_better=arm.lower_is_better.get(score, False),
    )


def _rows(pairing: Pairing) -> Iterator[_Row]:
    arm, before, after = pairing.arm, pairing.before, pairing.after
    headline, mean_score = _row(pairing, pairing.headline), _row(pairing, "score")
    if not headline.pairs:
        return
    sliceable = [headline] if mean_score.pairs == headline.pairs else [headline, mean_score]
    yield from sliceable
    if arm.has_macro_f1 and (answered := classes.answered(before, after)):
        yield _Row(classes.MACRO_F1, headline.pairs, answered=answered)
    for score in [*arm.scores, *arm.lower_is_better]:
        if (row := _row(pairing, score)).pairs:
            yield row
    for (name, value), cases in by_slice(after).items():
        for whole in sliceable:
            pairs = {case.key: whole.pairs[case.key] for case in cases if case.key in whole.pairs}
            if 0 < len(pairs) < len(whole.pairs):
                yield replace(whole, pairs=pairs, slice=f"{name}={value}")


def _change(row: _Row, alpha: float, margin: float) -> Change:
    differences, detectable = row.differences, None
    if row.answered:
        interval, p_drop = classes.paired_interval(row.answered), classes.p_of_drop(row.answered, alpha)
    elif row.is_count:
        gains = [-difference for difference in differences] if row.lower_is_better else differences
        interval, p_drop = fixed.paired_count_interval(differences), permutation.p_of_drop(gains, alpha)
    else:
        interval, p_drop = _rate_interval(row), permutation.p_of_drop(differences, alpha)
        detectable = fixed.detectable_drop(differences, alpha, margin)
    return _tested(row, interval, p_drop, alpha, detectable, p_drop <= alpha and row.is_worse_than(margin))


def _rate_interval(row: _Row) -> fixed.Interval:
    if row.is_graded and any(row.differences):
        low, high = fixed.paired_count_interval(row.differences)
        return max(-1.0, low), min(1.0, high)
    return fixed.paired_interval(row.differences)


def _change_after_looks(row: _Row, alpha: float, look_alpha: float, margin: float) -> Change:
    differences = row.differences
    p_drop = sequential.p_of_drop_after_looks(differences, look_alpha, alpha)
    detectable = fixed.detectable_drop(differences, alpha / 2, margin)  # errs large, for what the looks use up
    regressed = p_drop <= alpha and row.is_worse_than(margin)
    return _tested(row, _rate_interval(row), p_drop, alpha, detectable, regressed)


def _tested(
    row: _Row, interval: fixed.Interval, p_drop: float, alpha: float, detectable: float | None, regressed: bool
) -> Change:
    before, after = row.means()
    return Change(
        score=row.score,
        slice=row.slice,
        examples=len(row.pairs),
        before=before,
        after=after,
        interval=interval,
        p_drop=p_drop,
        alpha=alpha,
        detectable=detectable,
        regressed=regressed,
        is_count=row.is_count,
    )
