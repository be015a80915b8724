"""Paired comparisons: did the same examples get worse, overall or in a slice?"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from pytest_connections._util.errors import UsageError
from pytest_connections.results.comparison import preference
from pytest_connections.results.measure import by_slice, measures, metric_measure
from pytest_connections.results.run import Against, Arm, Case, Comparison, headline_of
from pytest_connections.results.stats import classes, fixed
from pytest_connections.results.stats.inference import FixedSample, PairedScore, inference_for
from pytest_connections.results.stats.measures import Mean, Measure, by_example
from pytest_connections.results.wording import read_number


@dataclass(frozen=True)
class Pairing:
    """An arm and its cases, with the earlier cases to hold it against."""

    arm: Arm
    after: Sequence[Case]
    before: Sequence[Case]
    against: Against


def parse_margin(text: str) -> float:
    """Read the size of drop that is tolerated, such as "2%". Raises UsageError if it is not a rate below 1."""
    with suppress(ValueError):
        margin = read_number(text)
        if 0 <= margin < 1:
            return margin
    raise UsageError(f"The margin is a rate below 1, such as 0.02 or 2%, not {text!r}.")


def paired(measure: Measure, before: Sequence[Case], after: Sequence[Case]) -> PairedScore:
    """A score on the examples and repeats for which both sides have it.

    With more repeats on one side, a gain and a loss would not be equally likely by chance, as the tests assume.
    """
    earlier = {(case.key, case.repeat): case for case in measure.usable(before)}
    shared = [case for case in measure.usable(after) if (case.key, case.repeat) in earlier]
    return PairedScore(measure, [earlier[case.key, case.repeat] for case in shared], shared)


def changes_by_example(score: str, before: Sequence[Case], after: Sequence[Case]) -> dict[str, float]:
    """How far each example that both sides played has moved, by its key. `score` is "success" or "score"."""
    mean = Mean(score)
    shared = paired(mean, before, after)
    return dict(zip(by_example(shared.after), mean.differences(shared.before, shared.after), strict=True))


def compare(pairings: Sequence[Pairing], margin: float = 0.0) -> list[Comparison]:
    """Compare each pairing that has an example in common. They share one 5% chance of a false alarm equally."""
    found = (compare_one(pairing, fixed.ALPHA / len(pairings), margin) for pairing in pairings)
    return [comparison for comparison in found if comparison]


def compare_one(
    pairing: Pairing, alpha: float, margin: float, inference: FixedSample | None = None
) -> Comparison | None:
    """Test every score and slice of a pairing for a drop. Returns None if the two sides share no example.

    Args:
        pairing: The two sides.
        alpha: The chance of a false alarm, which all of its tests share.
        margin: A drop of this size or less is not a regression.
        inference: The statistics to use, if not those of the pairing's arm.
    """
    before, after = _with_true_scores(pairing), pairing.after
    arm = _observed_on_both_sides(pairing)
    headline = paired(metric_measure(arm, headline_of([*before, *after])), before, after)
    if not headline.values:
        return None
    watched = [paired(measure, before, after) for measure in _watched(arm, before, after)]
    wholes = _sliceable(arm, headline)  # the first is the headline itself
    has_preference = bool(arm.prefer) and pairing.against is Against.BASELINE_RUN
    preferred = [preference.preferred_score(before, after)] if has_preference else []
    ratios = [score for score in watched if score.measure.name in arm.ratios]
    others = [*wholes[1:], *watched, *preferred, *_slices([*wholes, *ratios])]
    lacking = _lacking([Mean("score"), *(score.measure for score in watched)], pairing)
    changes, undecided = (inference or inference_for(arm)).compare(headline, others, alpha, margin)

    ids = {case.key: case.id for case in after}
    moves = {key: round(move, 9) for key, move in changes_by_example(headline.measure.name, before, after).items()}
    largest_first = sorted(moves.items(), key=lambda item: -abs(item[1]))
    return Comparison(
        **arm.id._asdict(),
        against=pairing.against,
        changes=changes,
        lost=[ids[key] for key, move in largest_first if move < 0],
        gained=[ids[key] for key, move in largest_first if move > 0],
        undecided=undecided,
        preference=preference.tally(before, after) if has_preference else None,
        lacking={measure.name: count for measure, count in lacking.items()},
        remedy=next((measure.remedy for measure in lacking), ""),
    )


def _with_true_scores(pairing: Pairing) -> list[Case]:
    """The earlier cases, without the unscored misses if answers can score below 0.

    Such a miss's 0 would beat real answers, so a model that now answers would seem to have got worse.
    """
    unscored = set(map(id, Mean("score").lacking([*pairing.before, *pairing.after])))
    return [case for case in pairing.before if id(case) not in unscored]


def _observed_on_both_sides(pairing: Pairing) -> Arm:
    """The pairing's arm, with a score on its own scale if it left 0 to 1 on either side."""
    arm, seen = pairing.arm, pairing.arm.observed([*pairing.before, *pairing.after])
    return arm.model_copy(update={"own_scale": [*arm.own_scale, *seen.own_scale], "ratios": seen.ratios})


def _watched(arm: Arm, before: Sequence[Case], after: Sequence[Case]) -> Iterator[Measure]:
    """What is tested besides the headline: a classifier's F1, the declared scores, and counts with a direction."""
    of_arm = measures(arm)
    has_like_labels = classes.is_multi_label(before) == classes.is_multi_label(after)
    f1_names = classes.f1_names(arm, after) if has_like_labels else []
    for name in [*f1_names, *arm.scores, *arm.lower_is_better]:
        yield of_arm[name]


def _sliceable(arm: Arm, headline: PairedScore) -> list[PairedScore]:
    """The scores that are also tested in each slice: the headline, and `score` if it differs from `success`."""
    if all(case.scores["score"] == case.scores[headline.measure.name] for case in (*headline.before, *headline.after)):
        return [headline]
    return [headline, paired(metric_measure(arm, "score"), headline.before, headline.after)]


def _slices(wholes: Sequence[PairedScore]) -> Iterator[PairedScore]:
    """Each of these scores in each slice, apart from a slice that holds every example and so says nothing new."""
    for whole in wholes:
        earlier = {(case.key, case.repeat): case for case in whole.before}
        for (name, value), cases in by_slice(whole.after).items():
            if len(cases) < len(whole.after):
                yield PairedScore(whole.measure, [earlier[c.key, c.repeat] for c in cases], cases, f"{name}={value}")


def _lacking(tested: Sequence[Measure], pairing: Pairing) -> dict[Measure, int]:
    """How many of this side's cases lack each of these numbers. A comparison of the rest would hide them."""
    both_sides, after = [*pairing.before, *pairing.after], set(map(id, pairing.after))
    counts = {measure: sum(id(case) in after for case in measure.lacking(both_sides)) for measure in tested}
    return {measure: count for measure, count in counts.items() if count}
