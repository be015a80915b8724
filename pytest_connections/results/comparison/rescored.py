"""Gives a baseline's cases the scores of today's metric, so that a comparison is of like with like.

The metric was called while the run was played (see engine/rescoring.py). This module only reads what was recorded.
"""

from collections import Counter
from collections.abc import Sequence
from statistics import fmean

from pytest_connections.results.answers import Rescored, Rescoring, WhyStored
from pytest_connections.results.gist import answer_of
from pytest_connections.results.run import Case, headline_of

CasePair = tuple[Case, Case]
"""A baseline's case, and today's case of the same example and repeat."""


def rescore(before: Sequence[Case], after: Sequence[Case]) -> tuple[list[Case], Rescoring]:
    """The baseline's cases that were played again, with today's scores where the run has them, and an account of that.

    A case that has today's scores also has today's labels. The others are returned as they were stored.
    """
    pairs = paired_cases(before, after)
    distrust = _reason_to_distrust(pairs)
    cases = []
    stored: Counter[WhyStored] = Counter()
    for old, new in pairs:
        rescored = None if distrust else _todays_scores(old, new)
        if rescored:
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
        rescored = _as_rescored(new) if _has_same_summary(old, new) else _todays_scores(old, new)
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


def _has_same_summary(old: Case, new: Case) -> bool:
    """Whether a case with no stored answer has a summary that spells the answer out, and is the same today."""
    if old.answer_id or not new.answer or new.view:  # a view's summary, such as "2 of 4 groups", is not the answer
        return False
    summary = answer_of(old)
    return bool(summary) and "…" not in summary and summary == answer_of(new)


def _reason_to_distrust(pairs: Sequence[CasePair]) -> WhyStored | None:
    """Why today's scores for the old answers must not be used, if they must not.

    A metric may read what the program left in a database or a file. It would then give an old answer the score of
    today's work, and every drop would be hidden. The controls show this: they are old answers that were also scored
    before the program ran.
    """
    is_confirmed = is_lowered = False
    for old, new in pairs:
        rescored = _todays_scores(old, new)
        if rescored is None:
            continue
        is_lowered |= any(value < old.scores.get(name, value) for name, value in rescored.scores.items())
        if (before_play := new.controls.get(old.answer_id)) is not None:
            if before_play != rescored.scores:
                return WhyStored.READS_STATE
            is_confirmed |= before_play["score"] != 0
    return WhyStored.UNCONFIRMED if is_lowered and not is_confirmed else None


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
    if not stored:
        return None
    headline = headline_of([*stored, *rescored])
    was, now = (fmean(case.scores[headline] for case in cases) for cases in (stored, rescored))
    return (was, now) if round(now - was, 9) else None
