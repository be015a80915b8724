"""The other side of a run's comparisons, so that a report can show before beside after."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections.results.comparison.baseline import Baseline, Match, matches
from pytest_connections.results.run import Against, Comparison, Run
from pytest_connections.storage.run_file import kept_paths, read_run


def with_earlier(run: Run, baselines: Sequence[Baseline], eval_folder: Path | None) -> Run:
    """The judged run, with the baselines' prompts and their side of each example that flipped."""
    found = {(match.arm.id, str(match.baseline.path)): match for match in matches(baselines, run.arms)}
    comparisons = []
    for comparison in run.comparisons:
        match = found.get((comparison.arm, comparison.earlier_name))
        if match and comparison.against is Against.BASELINE_RUN:
            comparisons.append(_filled(comparison, run, match, eval_folder))
        else:
            comparisons.append(comparison)
    return run.model_copy(update={"comparisons": comparisons})


def _filled(comparison: Comparison, run: Run, match: Match, eval_folder: Path | None) -> Comparison:
    flipped = {*comparison.lost, *comparison.gained}
    keys = {case.key for case in run.cases if case.arm == comparison.arm and case.id in flipped}
    cases = [case for case in match.before if case.key in keys]
    earlier = match.baseline.run.model_copy(update={"arms": [match.earlier], "cases": cases})
    if cases or match.earlier.program_id != match.arm.program_id:
        earlier = in_full(earlier, eval_folder, {case.id for case in cases})
    return comparison.model_copy(update={"earlier_prompt": earlier.arms[0].prompt, "earlier_cases": earlier.cases})


def in_full(baseline: Run, eval_folder: Path | None, ids: Collection[str] | None = None) -> Run:
    """A baseline with its prompts and transcripts (of `ids`), where the eval folder has the runs it was made from."""
    arms, cases = baseline.arms, baseline.cases
    for started in {baseline.source_of(arm).started for arm in arms}:
        made_then = {arm.id for arm in arms if baseline.source_of(arm).started == started}
        for path in kept_paths(eval_folder, started) if eval_folder else ():
            with suppress(UsageError):  # a damaged run is one that is not at hand
                full = read_run(path, transcripts_of=lambda id: ids is None or id in ids)
                prompts = {(arm.id, arm.program_id): arm.prompt for arm in full.arms if arm.id in made_then}
                played = {(c.play, c.success): c for c in full.cases if c.arm in made_then and c.detail}
                arms = [a.model_copy(update={"prompt": prompts.get((a.id, a.program_id), a.prompt)}) for a in arms]
                cases = [played.get((case.play, case.success), case) for case in cases]
    return baseline.model_copy(update={"arms": arms, "cases": cases})
