"""Reads baseline files, and writes them anew."""

from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections._util.writing import write_whole
from pytest_connections.results.comparison.baseline import (
    Baseline,
    check_fit_for_baseline,
    how_to_save,
    obstacle_to_update,
    target_baselines,
)
from pytest_connections.results.run import Arm, Run, Verdict, judged_arms
from pytest_connections.results.wording import listed
from pytest_connections.storage.run_file import dump_run, read_run


def read_baselines(paths: Iterable[Path], *, updating: bool) -> list[Baseline]:
    baselines = []
    for path in {path.resolve(): _as_typed(path) for path in paths}.values():
        if path.exists():
            run = read_run(path)
            check_fit_for_baseline(run, str(path))
        elif updating:
            run = Run(started=datetime.now(UTC), arms=[], cases=[])
        else:
            raise UsageError(f"Cannot read the run file {path}: it does not exist. {how_to_save(path)}")
        baselines.append(Baseline(path, run))
    return baselines


def _as_typed(path: Path) -> Path:
    """Reports name the file, and are read on other machines."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def update_baselines(paths: Iterable[Path], run: Run) -> list[str]:
    """Save a run that was judged with `updating` and passed, and say what was done. Other arms are kept.

    The files are read again, since another run may have added to them meanwhile. It can raise `OSError`.
    """
    if run.verdict is not Verdict.PASSED:
        return [f"The baseline {_as_typed(path)} was not updated, since the run did not pass." for path in paths]
    baselines = read_baselines(paths, updating=True)
    cases = run.cases_by_arm()
    arms = [arm for arm in judged_arms(run.arms) if not obstacle_to_update(baselines, arm, cases[arm.id])]
    return [_update(each, [arm for arm in arms if each in target_baselines(baselines, arm)], run) for each in baselines]


def _update(baseline: Baseline, arms: list[Arm], run: Run) -> str:
    if not arms:
        return f"This run has nothing for the baseline {baseline.path}."
    old = baseline.run
    kept = {(arm.task, arm.model): arm for arm in judged_arms(old.arms)}
    cases = old.cases_by_arm()
    played = run.cases_by_arm()
    entries = {
        name: (arm.model_copy(update={"source": old.source_of(arm)}), cases[arm.id]) for name, arm in kept.items()
    }
    entries |= {(arm.task, arm.model): (arm, played[arm.id]) for arm in arms}
    new = Run(
        verdict=Verdict.PASSED,
        started=run.started,
        versions=run.versions,
        commit=run.commit,
        branch=run.branch,
        arms=[arm for arm, _ in entries.values()],
        cases=[case for _, its_cases in entries.values() for case in its_cases],
    )
    if _content(new) == _content(old):
        return f"The baseline {baseline.path} is up to date."
    write_whole(baseline.path, dump_run(new, as_baseline=True))
    return f"Saved {listed([f'{arm.task} on {arm.model}' for arm in arms], 5)} as the baseline {baseline.path}."


def _content(run: Run) -> object:
    """What a comparison reads. A new date, commit or wording alone is no reason to change a committed file."""
    arms = [arm.model_dump(exclude={"source", "prompt", "data_keys"}) for arm in run.arms]
    return arms, [(case.play, case.id, case.labels_id, case.predicted, case.scores) for case in run.cases]
