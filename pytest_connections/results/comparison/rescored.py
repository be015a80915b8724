"""Gives a baseline's cases the scores of today's metric, so that a comparison is of like with like.

The metric was called while the run was played (see engine/rescoring.py). This module only reads what was recorded.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean
from typing import NamedTuple

from pytest_connections.results.gist import answer_of
from pytest_connections.results.run import Case, headline_of
from pytest_connections.results.run.answers import Rescored, Rescoring, WhyStored, without_type_tags
from pytest_connections.results.stats.classes import true_labels

CasePair = tuple[Case, Case]
"""A baseline's case, and today's case of the same example and repeat."""


class _ScoredAgain(NamedTuple):
    """An answer from a baseline that today's metric has scored.

    Attributes:
        old: The baseline's case.
        new: Today's case of the same example.
        scores: What today's metric gave the old answer.
        before_play: What it gave that answer before the program ran, if it was asked then. Such an answer is a control.
    """

    old: Case
    new: Case
    scores: dict[str, float]
    before_play: dict[str, float] | None

    @property
    def change(self) -> float:
        return _change(self.old.scores, self.scores)

    @property
    def is_lowered(self) -> bool:
        return any(value < self.old.scores.get(name, value) for name, value in self.scores.items())


def rescore(before: Sequence[Case], after: Sequence[Case]) -> tuple[list[Case], Rescoring]:
    """The baseline's cases that were played again, with today's scores where the run has them, and an account of that.

    A case that has today's scores also has today's labels. The others are returned as they were stored.
    """
    pairs = paired_cases(before, after)
    distrust = _reason_to_distrust(pairs)
    renamed = _renamed_classes(pairs)
    cases = []
    stored: Counter[WhyStored] = Counter()
    for old, new in pairs:
        if old.labels_id != new.labels_id and new.expected is not None and renamed.intersection(true_labels(old)):
            # Under the class's new name every old answer would be wrong, and so low a baseline would hide any drop.
            # The case keeps its old labels, which leaves it out of the comparison.
            cases.append(old)
        elif not distrust and (rescored := _todays_scores(old, new)):
            cases.append(_with_scores(old, rescored, new))
        else:
            cases.append(old)
            stored[distrust or (WhyStored.NOT_SCORED if old.answer_id else WhyStored.NO_ANSWER)] += 1
    changes = [] if distrust is WhyStored.READS_STATE else metric_changes(pairs)
    return cases, Rescoring(
        stored=stored,
        moved=_moved([old for old, _ in pairs], cases),
        rose=sum(change > 0 for change in changes),
        fell=sum(change < 0 for change in changes),
    )


def paired_cases(before: Sequence[Case], after: Sequence[Case]) -> list[CasePair]:
    """The plays that were scored on both sides."""
    earlier = {(case.key, case.repeat): case for case in before if case.error is None}
    return [(old, new) for new in after if new.error is None and (old := earlier.get((new.key, new.repeat)))]


def metric_changes(pairs: Sequence[CasePair]) -> list[float]:
    """The change in each score that moved while its answer and labels stayed the same, as only the metric can cause."""
    changes = []
    for old, new in pairs:
        if old.labels_id not in ("", new.labels_id):
            continue
        rescored = _todays_scores(old, new) or (_as_rescored(new) if _reads_the_same(old, new) else None)
        if rescored and (change := _change(old.scores, rescored.scores)):
            changes.append(change)
    return changes


def _todays_scores(old: Case, new: Case) -> Rescored | None:
    """What today's metric gives the old answer, if the run shows that."""
    if not old.answer_id:
        return None
    if old.answer_id == new.answer_id:
        return _as_rescored(new)
    if old.answer == {}:  # the model gave no answer, which scores nothing under any metric
        return _as_rescored(old)
    return new.rescored.get(old.answer_id)


def _renamed_classes(pairs: Sequence[CasePair]) -> set[str]:
    """The classes that several examples had in the baseline, and that none has now."""
    examples = {old.key: old for old, _ in pairs}.values()
    before = Counter(name for case in examples for name in true_labels(case))
    return {name for name, count in before.items() if count > 1}.difference(*(true_labels(new) for _, new in pairs))


def _reads_the_same(old: Case, new: Case) -> bool:
    """Whether an old answer that could not be scored again is, as far as can be seen, the same as today's."""
    if not new.answer:
        return False
    if old.answer:  # its class may have moved, or the metric may now take a transcript that it lacks
        return bool(
            without_type_tags(old.answer) == without_type_tags({key: new.answer.get(key) for key in old.answer})
        )
    if old.answer_id or new.view:  # a view's summary, such as "2 of 4 groups", is not the answer
        return False
    summary = answer_of(old)
    return bool(summary) and "…" not in summary and summary == answer_of(new)


def _reason_to_distrust(pairs: Sequence[CasePair]) -> WhyStored | None:
    """Why today's scores for the old answers must not be used, if they must not.

    A metric may read what the program left in a database or a file. It would then give an old answer the score of
    today's work, and every drop would be hidden. The controls show this: they are old answers that were also scored
    before the program ran. They show nothing if the program does nothing, or if an earlier run left the same state,
    so a metric that lowers the baseline is believed only if the other answers bear it out.
    """
    answers = [
        _ScoredAgain(old, new, rescored.scores, new.controls.get(old.answer_id))
        for old, new in pairs
        if old.answer != {} and (rescored := _todays_scores(old, new))
    ]
    if any(each.before_play not in (None, each.scores) for each in answers):
        return WhyStored.READS_STATE
    if not any(each.is_lowered for each in answers):
        return None
    if all(each.before_play is None for each in answers):  # the run was played without this baseline
        return WhyStored.NOT_SCORED
    is_believed = _has_a_control_with_credit(answers) and not _lowers_only_changed_answers(answers)
    return None if is_believed else WhyStored.UNCONFIRMED


def _has_a_control_with_credit(answers: Sequence[_ScoredAgain]) -> bool:
    """Whether any control got a good score before the program ran, which shows that the metric reads the answer.

    The lowest score seen, such as 1 out of 5, shows nothing, unless the baseline itself never scored higher.
    """
    lowest = min(each.scores["score"] for each in answers)
    best_stored = max(each.old.scores["score"] for each in answers)
    controls = [each.scores["score"] for each in answers if each.before_play is not None]
    return any(score > lowest or score >= best_stored for score in controls)


def _lowers_only_changed_answers(answers: Sequence[_ScoredAgain]) -> bool:
    """Whether the baseline lost score only where the program now answers otherwise, with the labels as they were.

    A stricter metric would be expected to lower some of the good answers that are the same today as well.
    """
    lowest = min(each.scores["score"] for each in answers)
    same_labels = [each for each in answers if each.old.labels_id == each.new.labels_id]
    unchanged = [each for each in same_labels if each.old.answer_id == each.new.answer_id]
    return (
        sum(each.change for each in same_labels) < 0
        and not any(each.change for each in unchanged)
        and any(each.scores["score"] > lowest for each in unchanged)
    )


def _as_rescored(case: Case) -> Rescored:
    return Rescored.model_construct(scores=case.scores, ratios=case.ratios, predicted=case.predicted)


def _with_scores(old: Case, rescored: Rescored, new: Case) -> Case:
    success = rescored.scores["success"] == 1 if "success" in rescored.scores else None
    labels = {"labels_id": new.labels_id, "expected": new.expected}
    return old.model_copy(update={"success": success, **dict(rescored), **labels})


def _change(was: dict[str, float], now: dict[str, float]) -> float:
    """The change in success, or if there is none, in the score."""
    changes = [round(now[name] - was[name], 9) for name in ("success", "score") if name in was and name in now]
    return next(filter(None, changes), 0.0)


def _moved(stored: Sequence[Case], rescored: Sequence[Case]) -> tuple[float, float] | None:
    """The baseline's headline score as it was stored and as it is now, or None if the two are the same."""
    if not stored:
        return None
    headline = headline_of([*stored, *rescored])
    was, now = (fmean(case.scores[headline] for case in cases) for cases in (stored, rescored))
    return (was, now) if round(now - was, 9) else None
