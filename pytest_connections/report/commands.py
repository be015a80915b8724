"""The commands that read saved runs. cli.py defines their arguments, and each returns its exit status."""

import shutil
import textwrap
from argparse import Namespace
from collections import Counter
from pathlib import Path

from pytest_connections._util.errors import UsageError
from pytest_connections._util.writing import write_whole
from pytest_connections.report import terminal
from pytest_connections.report.case_text import render_case
from pytest_connections.report.failures import listed_cases, render_failures
from pytest_connections.report.flips import flips_text
from pytest_connections.report.outputs import Outputs, check_writable
from pytest_connections.report.passages import TranscriptCollapser
from pytest_connections.report.review import review_run, with_current_reviews
from pytest_connections.report.tables import history as history_report
from pytest_connections.report.tables import sections
from pytest_connections.report.text import one_line
from pytest_connections.results.comparison.baseline import Baseline, check_baselines, check_fit_for_baseline
from pytest_connections.results.comparison.compare import parse_margin
from pytest_connections.results.comparison.diff import diff as diff_runs
from pytest_connections.results.gates import Gate, attach
from pytest_connections.results.history import trends
from pytest_connections.results.merge import merge
from pytest_connections.results.run import Against, EvalVerdict, Run, judged_arms
from pytest_connections.results.verdict import judge
from pytest_connections.results.wording import differing, listed
from pytest_connections.storage.baselines import read_baselines, update_baselines
from pytest_connections.storage.earlier import with_earlier, with_transcripts
from pytest_connections.storage.migrations import with_todays_keys
from pytest_connections.storage.run_file import kept_paths, read_run

# `show` reads this many other examples, to learn which text they all share and so can be folded.
_NEIGHBOURS = 20


def report(args: Namespace) -> int:
    """Merges runs, judges them again with the given gates and baselines, and prints and writes the reports."""
    folder = args.dir
    outputs = Outputs(args.json, args.html, args.markdown, args.mlflow)
    outputs.check(args.baseline)
    gates = [Gate.parse(text) for text in args.gate]
    names = args.runs or [_find(None, folder)]
    run = merge([(str(path), read_run(_find(path, folder))) for path in names])
    run = with_current_reviews(run, args.root)
    try:
        run = run.model_copy(update={"arms": attach(gates, run.arms, run.cases)})
    except UsageError:
        # In an incomplete run, a gate may match no case only because its slice is in a missing shard.
        if judge(run).verdict is not EvalVerdict.INCOMPLETE:
            raise
    baselines = read_baselines([_find(path, folder) for path in args.baseline], run.arms, updating=False)
    check_baselines(baselines, run.arms, run.cases, updating=False)
    margin = parse_margin(args.margin)
    if args.save_baseline:
        run = _save_baseline(run, args.save_baseline, baselines, margin, folder, accept_drop=args.accept_drop)
    elif args.accept_drop:
        raise UsageError("--eval-accept-drop needs a --save-baseline to save the drop to.")
    else:
        run = with_earlier(judge(run, baselines, margin), baselines, folder)
    problems = outputs.write(run)
    logged = outputs.log(run, " ".join(map(str, names)))
    print(terminal.render(run, verbose=args.verbose))
    for line in filter(None, [*problems, logged]):
        print(one_line(line))
    print(terminal.verdict_line(run))
    return (EvalVerdict.INCOMPLETE if problems else run.verdict).exit_status


def _save_baseline(
    run: Run, path: Path, baselines: list[Baseline], margin: float, folder: Path, *, accept_drop: bool
) -> Run:
    """Save the run, unless it drops from what the file holds, and return it judged.

    A failed threshold or test does not stop it, since saving is what the command was asked to do.
    """
    check_fit_for_baseline(run, "The run")
    check_writable(path)
    target = read_baselines([path], run.arms, updating=True)
    check_baselines(target, run.arms, run.cases, updating=True)
    judged = with_earlier(judge(run, target, margin, updating=True, accept_drop=accept_drop), target, folder)
    drops = [each for each in judged.comparisons if each.against is Against.BASELINE_RUN and each.has_failed]
    if drops and not accept_drop:
        print(one_line(f"The baseline {path} was not updated, since the run did not pass against it."))
        return judged
    print(one_line(update_baselines([path], run.model_copy(update={"verdict": EvalVerdict.PASSED}))[0]))
    if others := [each for each in baselines if each.path.resolve() != path.resolve()]:
        return with_earlier(judge(run, others, margin), others, folder)
    return judged if target[0].run.arms else judge(run)


def show(args: Namespace) -> int:
    """Prints one case with its calls. Without an id, lists the run's failed cases."""
    if args.id is None:
        return _list_failures(None, args.dir, full=args.full)
    if args.run is None and args.id.endswith(".json") and Path(args.id).is_file():
        return _list_failures(Path(args.id), args.dir, full=args.full)
    path = _find(args.run, args.dir)
    others: set[str] = set()

    def is_wanted(id: str, key: str) -> bool:
        if len(others) < _NEIGHBOURS:
            others.add(id)
        return id == args.id or id in others

    run = read_run(path, transcripts_of=is_wanted)
    matching = [case for case in run.cases if case.id == args.id]
    if not matching:
        ids = list(dict.fromkeys(case.id for case in run.cases))
        raise UsageError(f"{path} has no case {args.id}. It has {listed(ids) or 'none'}.")
    arms, collapser = {arm.id: arm for arm in run.arms}, TranscriptCollapser(run.cases)
    print("\n\n".join(render_case(case, arms.get(case.arm), collapser, full=args.full) for case in matching))
    if not any(case.detail or case.error for case in matching):
        print(*map(one_line, run.notes), sep="\n")
    return 0


def _list_failures(name: Path | None, folder: Path, *, full: bool) -> int:
    """Reads the scores first, and then only the transcripts of the cases that will be listed."""
    path = _find(name, folder)
    keys = {case.key for case in listed_cases(read_run(path, transcripts_of=lambda id, key: False), full=full)}
    run = read_run(path, transcripts_of=lambda id, key: key in keys)
    width = shutil.get_terminal_size((terminal.WIDTH, 0)).columns
    print(render_failures(run, width=width, full=full, run_argument=str(name or "")))
    return 0


def review(args: Namespace) -> int:
    """Asks for verdicts on a sample of a run's answers, in the terminal or as rows for a spreadsheet."""
    run = read_run(_find(args.run, args.dir))
    review_run(run, args.root, size=args.sample, as_sheet=args.sheet, task=args.task, model=args.model)
    return 0


def diff(args: Namespace) -> int:
    """Prints what differs between two runs, and each case that flipped."""
    folder = args.dir
    old_path, new_path = _find(args.old, folder), _find(args.new, folder)
    old, new = (read_run(path, transcripts_of=lambda id, key: False) for path in (old_path, new_path))
    keys = _flipped_keys(old, new)
    old, new = _with_calls(old, old_path, folder, keys), _with_calls(new, new_path, folder, keys)
    diffs = diff_runs(Baseline(args.old, with_todays_keys(old, new.arms)), new)
    if not diffs:
        raise UsageError(f"The runs share no task and model. {old_path} has {_arms(old)}. {new_path} has {_arms(new)}.")
    blocks = []
    for arm, differences, comparison in diffs:
        if comparison:
            blocks += [terminal.render_table(sections.changes(new, comparison)), flips_text(new, comparison)]
        else:
            said = differing(differences)
            blocks.append(one_line(f"{new.name_of(arm)}: no scored example is in both runs. What differs: {said}."))
    compared = [arm for arm, _, _ in diffs]
    blocks += [one_line(f"{new.name_of(arm)} is new.") for arm in judged_arms(new.arms) if arm not in compared]
    print("\n\n".join(filter(None, blocks)))
    return 0


def history(args: Namespace) -> int:
    """Prints each task's and model's results over the kept runs, and plots them if asked to."""
    folder = args.dir
    if args.last < 1:
        raise UsageError("--last takes a count of 1 or more.")
    kept = kept_paths(folder)
    runs, skipped = [], []
    for path in [_find(path, folder) for path in args.runs] or kept[-args.last :]:
        try:
            run = read_run(path, transcripts_of=lambda id, key: False)
        except UsageError as error:
            if args.runs:
                raise
            skipped.append(f"Skipped: {error}")
            continue
        for case in run.cases:  # many runs have to fit in memory
            case.detail, case.view, case.calls = {}, None, []
        runs.append((path.stem.rpartition("-")[2] if path in kept else str(path), run))
    found = trends(runs)
    if not found:
        raise UsageError("There is no run with a scored case. Name run files, or the eval folder with --dir.")
    if len(kept) > args.last and not args.runs:
        skipped.append(f"These are the last {args.last} of {len(kept)} runs. --last shows more.")
    if args.html:
        from pytest_connections.report import html

        _write(args.html, html.render_history(found, skipped))
    blocks = [terminal.render_table(history_report.table(trend)) for trend in found]
    print(*blocks, "\n".join([textwrap.fill(history_report.KEY, terminal.WIDTH), *map(one_line, skipped)]), sep="\n\n")
    return 0


def _find(name: Path | None, folder: Path) -> Path:
    """Finds a run by its file, or by the name that `history` gives it. With no name, finds the last kept run."""
    kept = kept_paths(folder)
    if name is None:
        if not kept:
            raise UsageError(f"There is no run in {folder / 'runs'}. Name a run file, or use --dir.")
        return kept[-1]
    if name.exists():
        return name
    return next((path for path in reversed(kept) if path.stem.endswith(f"-{name}")), name)


def _flipped_keys(old: Run, new: Run) -> set[str]:
    """The examples whose headline score is not the same in every play of the two runs."""
    cases = [case for case in (*old.cases, *new.cases) if case.error is None]
    graded = {case.task for case in cases if case.is_graded}
    scores = {(case.task, case.key, case.scores["score" if case.task in graded else "success"]) for case in cases}
    distinct = Counter((task, key) for task, key, _ in scores)
    return {key for (_, key), count in distinct.items() if count > 1}


def _with_calls(run: Run, path: Path, folder: Path, keys: set[str]) -> Run:
    """Returns the run with the transcripts of these examples, where they can be found.

    A kept run has them in the transcript store. A baseline has them in the kept run that it was made from.
    """
    if any(case.calls for case in run.cases):
        return run
    run = read_run(path, transcripts_of=lambda id, key: key in keys)
    return run if any(case.calls for case in run.cases) else with_transcripts(run, folder, keys)


def _arms(run: Run) -> str:
    return listed([f"{arm.task} on {arm.model}" for arm in judged_arms(run.arms)]) or "none"


def _write(path: Path, text: str) -> None:
    check_writable(path)
    try:
        write_whole(path, text)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from None
