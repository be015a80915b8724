"""Finds the baseline's side of a run's comparisons, so that a report can show before beside after."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections.results.comparison.baseline import Baseline, Match, matches
from pytest_connections.results.run import Against, Arm, Case, Comparison, Run
from pytest_connections.storage.run_file import kept_paths, read_run

_NOT_IN_A_BASELINE = (
    "id",
    "detail",
    "view",
    "calls",
    "texts",
    "misses",
    "slices",
    "cost",
    "metric_cost",
    "seconds",
    "user_cost",
    "tool_calls",
    "dialogue",
)


def with_earlier(run: Run, baselines: Sequence[Baseline], eval_folder: Path | None) -> Run:
    """The run with each baseline's prompt, and its cases for the examples that flipped, added to the comparisons.

    Args:
        run: A run that has been judged against the baselines.
        baselines: Those baselines.
        eval_folder: Where to look for the transcripts of the baselines' cases, which a baseline does not hold.
    """
    found = {(match.arm.id, str(match.baseline.path)): match for match in matches(baselines, run.arms)}
    comparisons = []
    for comparison in run.comparisons:
        match = found.get((comparison.arm, comparison.earlier_name))
        if match and comparison.against is Against.BASELINE_RUN:
            comparisons.append(_with_earlier_side(comparison, run, match, eval_folder))
        else:
            comparisons.append(comparison)
    return run.model_copy(update={"comparisons": comparisons})


def _with_earlier_side(comparison: Comparison, run: Run, match: Match, eval_folder: Path | None) -> Comparison:
    flipped_ids = {*comparison.lost, *comparison.gained}
    after = run.cases_by_arm()[comparison.arm]
    ids = {case.key: case.id for case in after if case.id in flipped_ids}
    cases = [case.model_copy(update={"id": ids[case.key]}) for case in match.pairing(after).before if case.key in ids]
    earlier = match.baseline.run.model_copy(update={"arms": [match.earlier], "cases": cases})
    if cases or match.earlier.program_id != match.arm.program_id:
        earlier = with_transcripts(earlier, eval_folder, ids.keys())
    return comparison.model_copy(update={"earlier_prompt": earlier.arms[0].prompt, "earlier_cases": earlier.cases})


def with_transcripts(baseline: Run, eval_folder: Path | None, keys: Collection[str]) -> Run:
    """A baseline with its whole prompts, and the transcripts of the examples in `keys`.

    They come from the runs that the baseline was saved from, as far as the eval folder still has those.
    """
    arms, cases = [], []
    stored = baseline.cases_by_arm()
    for arm in baseline.arms:
        prompt = arm.prompt
        played: dict[object, Case] = {}
        for full in _source_runs(baseline, arm, eval_folder, keys):
            prompt = next((a.prompt for a in full.arms if (a.id, a.program_id) == (arm.id, arm.program_id)), prompt)
            played |= {case.play: case for case in full.cases if case.detail}
        arms.append(arm.model_copy(update={"prompt": prompt}))
        cases += [_with_transcript(case, played.get(case.play)) for case in stored[arm.id]]
    return baseline.model_copy(update={"arms": arms, "cases": cases})


def _source_runs(baseline: Run, arm: Arm, eval_folder: Path | None, keys: Collection[str]) -> Iterator[Run]:
    """The kept runs that a baseline's arm was saved from, with the transcripts of the examples in `keys`."""
    for path in kept_paths(eval_folder, baseline.source_of(arm).started) if eval_folder else ():
        with suppress(UsageError):  # a damaged run is treated like one that has been deleted
            yield read_run(path, transcripts_of=lambda id, key: key in keys)


def _with_transcript(case: Case, played: Case | None) -> Case:
    """A baseline's case with the transcript from the run that played it, if that gave the same answer.

    The case keeps its own scores, which may be those of today's metric.
    """
    if played is None or played.answer_id != case.answer_id:
        return case
    return case.model_copy(update={name: getattr(played, name) for name in _NOT_IN_A_BASELINE})
