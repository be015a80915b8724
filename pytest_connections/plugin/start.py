"""Puts a run together, in the process that will play it."""

from collections import Counter

import pytest

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.config import Config
from pytest_connections.engine.session import Remote, Session
from pytest_connections.engine.variants import Job
from pytest_connections.lm.budget import RemoteBudget
from pytest_connections.lm.secrets import Secrets
from pytest_connections.plugin.fixtures import Lookahead
from pytest_connections.plugin.player import Player
from pytest_connections.plugin.progress import TerminalProgress
from pytest_connections.plugin.recorder import Recorder
from pytest_connections.results.wording import counted


def start(
    session: pytest.Session, tests: dict[pytest.Item, Job], config: Config, secrets: Secrets, *, only_free: bool
) -> None:
    """Open the run's session, and register the plugins that play and record it. Raises `UsageError` for bad usage."""
    host, jobs = session.config, list(dict.fromkeys(tests.values()))
    channel = None
    if hasattr(host, "workerinput"):
        from pytest_connections.plugin.workers import WorkerChannel

        if config.needs_one_process:
            raise UsageError(
                "--optimize, --eval-stop-early, --eval-estimate and --eval-batch need one process. "
                "Use a plain -n N, without auto, --maxprocesses or --tx, on the eval's folder."
            )
        host.pluginmanager.register(channel := WorkerChannel(session))
    if config.stop_early and any(host.getoption(name, False) for name in ("lf", "failedfirst", "stepwise")):
        raise UsageError("--eval-stop-early needs the cases in their seeded order. Leave out --lf, --ff and --sw.")
    unassigned = iter(list(session.items))
    harmless = " ".join(config.harmless_fixtures).split()
    lookahead = Lookahead(tests, harmless, channel.newly_assigned if channel else lambda: unassigned)
    lookahead.refuse_two_settings()
    obstacles = Counter(filter(None, map(lookahead.obstacle, tests)))
    if config.batch and obstacles:
        raise UsageError(f"--eval-batch needs all cases to advance together, but {next(iter(obstacles))}")
    notices = [f"{counted(count, 'case')} run one at a time: {why}" for why, count in obstacles.items() if count > 1]

    run = Session(
        jobs,
        config,
        secrets,
        TerminalProgress(host),
        choose_optimizer=lambda recipe: host.hook.pytest_eval_optimizer(recipe=recipe),
        remote=Remote(channel, RemoteBudget(channel.exchange)) if channel else None,
        may_stop=bool(host.getoption("maxfail") or host.getoption("stepwise", False)),
        only_free=only_free,
        is_rerun=host.getoption("lf", False) or host.getoption("stepwise", False),
    )
    host.pluginmanager.register(Player(session, tests, lookahead, run, secrets))
    position = {job: index for index, job in enumerate(jobs)}
    case_of_test = {item.nodeid: position[job] for item, job in tests.items()}
    if run.collector:
        Recorder(host, config, run.plan, case_of_test, run.collector, run.finish, secrets).start(notices)
    elif channel:
        channel.send_plan(run.plan.model_dump_json(), case_of_test, notices)
