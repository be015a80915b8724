"""Reads the baselines that a run names, and saves a run over them."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections._util.writing import write_whole
from pytest_connections.results.comparison.baseline import (
    Baseline,
    Match,
    check_fit_for_baseline,
    how_to_save,
    matches,
    obstacle_to_update,
    target_baselines,
)
from pytest_connections.results.comparison.rescored import paired_cases
from pytest_connections.results.run import Arm, EvalVerdict, Run, Source, judged_arms
from pytest_connections.results.wording import listed
from pytest_connections.storage.baseline_file import dump_baseline, in_file_order, settings_of
from pytest_connections.storage.migrations import with_todays_keys
from pytest_connections.storage.run_file import read_run


def read_baselines(paths: Iterable[Path], arms: Sequence[Arm] = (), *, updating: bool) -> list[Baseline]:
    """Read baseline files. A file that is named twice is read once.

    Args:
        paths: The files.
        arms: Today's arms, under whose keys the baselines' examples are put.
        updating: Whether the run will be saved over them. A missing file is then an empty baseline.

    Raises:
        UsageError: A file is missing, damaged, or holds a run that cannot be a baseline.
    """
    baselines = []
    for path in {path.resolve(): _shown_path(path) for path in paths}.values():
        if path.exists():
            run = with_todays_keys(read_run(path), arms)
            check_fit_for_baseline(run, str(path))
        elif updating:
            run = Run(started=datetime.now(UTC), arms=[], cases=[])
        else:
            raise UsageError(f"Cannot read the run file {path}: it does not exist. {how_to_save(path)}")
        baselines.append(Baseline(path, run))
    return baselines


def _shown_path(path: Path) -> Path:
    """The path from the current folder, since reports name the file and are read on other machines."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def update_baselines(paths: Iterable[Path], run: Run) -> list[str]:
    """Save a run that was judged with `updating`, if it passed, and return a sentence about each file.

    The files are read again, since another run may have added to them meanwhile. Raises `OSError` if one cannot be
    written.
    """
    if run.verdict is not EvalVerdict.PASSED:
        return [f"The baseline {_shown_path(path)} was not updated, since the run did not pass." for path in paths]
    baselines = read_baselines(paths, run.arms, updating=True)
    cases, found = run.cases_by_arm(), matches(baselines, run.arms)
    arms = [arm for arm in judged_arms(run.arms) if not obstacle_to_update(baselines, found, arm, cases[arm.id])]
    sentences = []
    for baseline in baselines:
        its_arms = [arm for arm in arms if baseline in target_baselines(baselines, found, arm)]
        replaced = [match for match in found if match.baseline is baseline and match.arm in its_arms]
        sentences.append(_update(baseline, run, its_arms, replaced))
    return sentences


def _update(baseline: Baseline, run: Run, arms: Sequence[Arm], replaced: Sequence[Match]) -> str:
    """Write `arms` of the run to the file, in place of the arms that they were compared with. The others stay."""
    if not arms:
        return f"This run has nothing for the baseline {baseline.path}."
    old = baseline.run
    replaced_ids = {match.earlier.id for match in replaced}
    kept = [arm for arm in judged_arms(old.arms) if arm.id not in replaced_ids]
    old_cases, new_cases = old.cases_by_arm(), run.cases_by_arm()
    before = {match.arm.id: match.before for match in replaced}
    updated = Run(
        started=run.started,
        arms=[arm.model_copy(update={"source": old.source_of(arm)}) for arm in kept]
        + [arm.model_copy(update={"source": _source_to_save(run, arm, replaced)}) for arm in arms],
        cases=[case for arm in kept for case in old_cases[arm.id]]
        + [case for arm in arms for case in in_file_order(new_cases[arm.id], before.get(arm.id, []))],
    )
    text = dump_baseline(updated)
    if text == dump_baseline(old):
        return f"The baseline {baseline.path} is up to date."
    write_whole(baseline.path, text)
    saved = listed([f"{arm.task} on {arm.model}" for arm in arms], 5)
    gone = sorted({match.earlier.model for match in replaced if match.earlier.model != match.arm.model})
    return f"Saved {saved} as the baseline {baseline.path}{f', in place of {listed(gone)}' if gone else ''}."


def _source_to_save(run: Run, arm: Arm, replaced: Sequence[Match]) -> Source:
    """The date and commit to record. The old ones stay for as long as the settings and the old answers do.

    Otherwise two branches that each add examples would both change this line, and could not be merged.
    """
    match = next((match for match in replaced if match.arm.id == arm.id), None)
    if match and settings_of(match.earlier) == settings_of(arm):
        pairs = paired_cases(match.before, run.cases_by_arm()[arm.id])
        if pairs and all(
            old.answer_id == new.answer_id and (old.answer_id or old.scores == new.scores) for old, new in pairs
        ):
            return match.baseline.run.source_of(match.earlier)
    return run.source_of(arm)
