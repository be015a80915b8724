"""The sentences at the top of the page: each task's main result, and the notes that may explain it."""

from pytest_connections.report.tables.lifts import against_accepted, change_in_words
from pytest_connections.report.tables.notes import caveats, gathered
from pytest_connections.report.tables.sections import arm_label
from pytest_connections.results.leaderboard import Rank, Standing, comparable_tasks, standings
from pytest_connections.results.run import Against, Comparison, Program, Run
from pytest_connections.results.wording import counted, estimated, values_before_and_after, within_or_beyond_noise


def facts(run: Run) -> list[str]:
    """States the main results: what optimizing gained, and which model leads.

    There are none for a run that did not measure the model it names, or for the pilot run of an estimate.
    """
    if run.unmeasured or run.estimate:
        return []
    sentences = []
    task_groups = comparable_tasks(run)
    for tasks in task_groups:
        prefix = f"{', '.join(tasks)}: " if len(task_groups) > 1 else ""
        lifts = [each for each in run.comparisons if each.task in tasks and each.against is Against.BASELINE_PROGRAM]
        if lifts:
            sentences.append(prefix + _largest_lift(lifts, run))
        sentences += [sentence for task in tasks for sentence in against_accepted(run, task)]
        ranked = standings(run, *tasks)
        if len(ranked) > 1 or (ranked and not lifts):  # a lone model's score is already in the sentence on its lift
            sentences.append(prefix + _leader(ranked, run, with_task=len(tasks) > 1))
    return sentences


def _largest_lift(lifts: list[Comparison], run: Run) -> str:
    lift = max(lifts, key=lambda each: each.changes[0].after - each.changes[0].before)
    overall = lift.changes[0]
    before, after = values_before_and_after(overall)
    subject = run.name_of(lift) if overall.score == "success" else f"the mean score of {run.name_of(lift)}"
    among = f" It is the largest lift of {len(lifts)}." if len(lifts) > 1 else ""
    noise = within_or_beyond_noise(overall)
    return f"Optimizing took {subject} from {before} to {after}: {change_in_words(overall)}, {noise}.{among}"


def _leader(ranked: list[Standing], run: Run, *, with_task: bool) -> str:
    leader, *others = ranked
    name = f"{leader.arm.task} on {arm_label(leader.arm, run)}" if with_task else arm_label(leader.arm, run)
    if leader.score == "success":
        result = f"{estimated(leader.rate)} {leader.arm.words.tally}"
    else:
        result = f"a mean score of {estimated(leader.rate)}"
    if not others:
        return f"{name}: {result}, on {counted(leader.rate.examples, 'example')}."
    close = sum(each.position is Rank.WITHIN_NOISE for each in others)
    if not close:
        lead = "clearly ahead"
    elif len(others) == 1:
        lead = "within noise of the other"
    else:
        lead = f"{close} of the {len(others)} others within noise of it"
    return f"{name} leads with {result}, {lead}."


def notes(run: Run) -> list[str]:
    """Lists what may lie behind the results, such as errors, cut-off replies and examples that were left out."""
    cases = run.cases_by_arm()
    has_compiled = any(arm.program is Program.COMPILED for arm in run.arms)
    by_name = [
        (run.name_of(arm) + (f" ({arm.program})" if has_compiled else ""), caveats(arm, cases[arm.id]))
        for arm in run.arms
    ]
    return gathered(by_name) + run.notes


def progress(run: Run) -> str:
    """Says how many cases were played, and out of how many if some were not."""
    planned = sum(arm.selected - arm.skipped for arm in run.arms)
    if len(run.cases) < planned:
        return f"Only {len(run.cases):,} of {counted(planned, 'case')} were played"
    return counted(len(run.cases), "case")
