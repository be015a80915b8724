"""What a reader must know to trust a table, in sentences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from pytest_connections.results.judging.accuracy import review_command
from pytest_connections.results.judging.schema import PREFERENCE_PREDICTOR
from pytest_connections.results.measure import metric_measure
from pytest_connections.results.run import Arm, Case, Comparison, is_rate
from pytest_connections.results.run.answers import WhyStored
from pytest_connections.results.run.calls import Asker, Miss
from pytest_connections.results.stats.measures import Mean
from pytest_connections.results.wording import amount, counted, differing, listed, percent

LONGEST_TALLIED_TEXT = 40
MOST_TALLIED_TEXTS = 6

_WHY_STORED = {
    WhyStored.NO_ANSWER: "the baseline does not hold their answers",
    WhyStored.NOT_SCORED: "this run could not score their old answers",
    WhyStored.READS_STATE: "the metric reads more than the answer",
    WhyStored.UNCONFIRMED: "the metric may read more than the answer",
}


def caveats(arm: Arm, cases: Sequence[Case]) -> list[str]:
    """The notes on one arm: which cases it played, what went wrong in its calls, and its errors."""
    return [
        *_on_unchecked_judge(arm, cases),
        *_on_selection(arm, cases),
        *_on_calls(cases),
        *_on_gaps_in_scores(arm, cases),
        *_on_texts(cases),
        *_on_errors(cases),
    ]


def _on_unchecked_judge(arm: Arm, cases: Sequence[Case]) -> Iterator[str]:
    """A note if a judge model gave verdicts that no person has reviewed, since those are only its opinion."""
    if not arm.judge or (arm.reviews and arm.reviews.has_verdicts):
        return
    predictors = {call.predictor for case in cases for call in case.calls if call.asker is Asker.METRIC}
    if predictors - {PREFERENCE_PREDICTOR}:  # comparing an answer with the baseline's gives it no verdict
        yield f"the judge's verdicts are unchecked. Run: {review_command()}"


def _on_selection(arm: Arm, cases: Sequence[Case]) -> Iterator[str]:
    if arm.origin:
        yield f"played the compiled program in {arm.origin}."
    if arm.is_rerun:
        yield f"a rerun of {arm.selected} of {arm.collected} cases, picked by how they did last time: no fair sample."
    elif arm.selected < arm.collected:
        yield f"only {arm.selected} of {arm.collected} cases were selected, and the gates see only those."
    if arm.skipped:
        yield f"{arm.skipped} of {arm.selected} cases were skipped, and the gates do not see them."
    if arm.left_out:
        yield f"{counted(arm.left_out, 'example')} left out: a compile saw them or gives them away."
    if arm.stopped_early:
        yield f"stopped early, after {len(cases)} of {arm.selected} cases. The intervals allow for that."
    elif len(cases) < arm.selected - arm.skipped:
        yield f"only {len(cases)} of {arm.selected} cases are in{', so the rates may be biased' if cases else ''}."


def _on_calls(cases: Sequence[Case]) -> Iterator[str]:
    calls = [call for case in cases for call in case.calls if call.asker is Asker.PROGRAM]
    for predictor, model in sorted({(call.predictor, call.model) for call in calls if not call.under_test}):
        yield f"{predictor or 'a call outside any predictor'} has its own model, {model}."
    misses: Counter[str] = Counter()
    for case in cases:
        misses.update(case.misses)
    mishaps = []
    if misses:
        mishaps.append("misses: " + ", ".join(f"{count} {cause}" for cause, count in misses.most_common()))
    if second_tries := sum(call.second_try for call in calls):
        mishaps.append(f"{second_tries:,} second {'try' if second_tries == 1 else 'tries'}")
    raised = [count for case in cases if (count := sum(call.tool_errors for call in case.calls))]
    if raised:
        mishaps.append(f"tools raised {counted(sum(raised), 'time')}, in {counted(len(raised), 'case')}")
    if mishaps:
        advice = " Raise the limit with --eval-lm max_tokens=N." if Miss.CUT_OFF in misses else ""
        yield f"{'; '.join(mishaps)}.{advice}"


def _on_gaps_in_scores(arm: Arm, cases: Sequence[Case]) -> Iterator[str]:
    """Where a miss makes a figure look better than it is, because the metric did not score it."""
    for name in (name for name in (*arm.scores, *arm.counts) if name in arm.ratios or name in arm.lower_is_better):
        measure = metric_measure(arm, name)
        if lacking := measure.lacking(cases):
            yield f"{name} leaves out {counted(len(lacking), 'case')}. {measure.remedy}."
            break
    if (score := Mean("score")).lacking(cases):
        yield f"the mean score is too high. {score.remedy}."


def _on_texts(cases: Sequence[Case]) -> Iterator[str]:
    """A tally for each of the metric's text fields in which a short text repeats, such as the kind of a failure."""
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for case in cases:
        for name, text in case.texts.items():
            if text.strip():
                tallies[name][" ".join(text.split())] += 1
    for name, tally in tallies.items():
        short = [(text, count) for text, count in tally.most_common() if len(text) <= LONGEST_TALLIED_TEXT]
        if short and short[0][1] > 1:
            shown = short[:MOST_TALLIED_TEXTS]
            parts = [f"{count:,} {text}" for text, count in shown]
            if others := tally.total() - sum(count for _, count in shown):
                parts.append(counted(others, "other"))
            yield f"the metric's {name}: {', '.join(parts)}."


def _on_errors(cases: Sequence[Case]) -> Iterator[str]:
    for error, count in Counter(case.error for case in cases if case.error).most_common(3):
        yield f"{counted(count, 'error')}: {error}"


def on_comparison(comparison: Comparison) -> list[str]:
    """What differs from a baseline, and what was not compared."""
    differences = [*comparison.differences, "some labels"] if comparison.relabelled else comparison.differences
    notes = [f"What differs: {differing(differences)}."]
    if comparison.unrecorded:
        notes.append(f"Not recorded by an old release, so not checked: {listed(comparison.unrecorded)}.")
    notes += _on_rescoring(comparison)
    if comparison.relabelled:
        notes.append(f"{counted(comparison.relabelled, 'example')} left out: the labels have changed.")
    if comparison.unpaired:
        notes.append(f"{counted(comparison.unpaired, 'example')} left out: not in the baseline.")
    return notes


def _on_rescoring(comparison: Comparison) -> Iterator[str]:
    rescoring = comparison.rescoring
    changed = rescoring.rose + rescoring.fell
    if rescoring.moved:
        is_own_scale = comparison.changes[0].is_count or not all(map(is_rate, rescoring.moved))
        was, now = map(amount if is_own_scale else percent, rescoring.moved)
        yield f"The metric now gives the baseline {now}, not {was}."
    elif changed:
        yield f"The metric has changed: it gives {counted(changed, 'unchanged answer')} another score."
    for why, count in rescoring.stored.items():
        yield f"Compared by the stored scores of {counted(count, 'case')}: {_WHY_STORED[why]}."
    if rescoring.stored and rescoring.fell and comparison.regressions:
        yield "If this drop only comes from a stricter metric, accept it with --snapshot-update --eval-accept-drop."


def gathered(notes: Sequence[tuple[str, list[str]]]) -> list[str]:
    """Merges the notes of several arms, given with each arm's name, so that each note is said once.

    A note follows the names of the arms that it is about, unless it is about all of them. If there is only one arm, a
    note that starts in lower case is no sentence by itself, and so follows that arm's name.
    """
    about: dict[str, dict[str, None]] = defaultdict(dict)
    for name, its_notes in notes:
        for note in its_notes:
            about[note][name] = None
    everyone = {name for name, _ in notes}
    lines = []
    for note, names in about.items():
        if names.keys() != everyone:
            lines.append(f"{listed(list(names), 3)}: {note}")
        elif len(everyone) > 1 or note[0].isupper():
            lines.append(note)
        else:
            lines.append(f"{next(iter(names))}: {note}")
    return lines
