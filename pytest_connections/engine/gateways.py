"""Opens the gateway that a config describes: for a run, or for a command that calls one model outside any run."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import dspy

from pytest_connections.engine.collector import prepare_eval_folder, secrets_of
from pytest_connections.engine.planning.config import Config, read_config
from pytest_connections.engine.planning.project import find_project
from pytest_connections.engine.planning.variants import helper_settings
from pytest_connections.engine.process import INTERRUPT_GRACE
from pytest_connections.lm.budget import Budget, RemoteBudget
from pytest_connections.lm.gateway import Gateway
from pytest_connections.lm.policy import Policy
from pytest_connections.lm.providers.models import given_name, make_lm
from pytest_connections.lm.providers.prices import parse_prices
from pytest_connections.lm.providers.settings import parse_settings
from pytest_connections.lm.secrets import Secrets
from pytest_connections.runtime.attribution import attributing_calls
from pytest_connections.runtime.call_log import CallLog, under_test
from pytest_connections.storage.folder_lock import folder_in_use

# The keys of a project's config that say how to call a model. The others are about runs.
_OPTIONS_FOR_CALLS = ("api_base", "dir", "lm", "max_cost", "patience", "price", "replies")


def open_gateway(
    config: Config,
    budget: Budget | RemoteBudget,
    secrets: Secrets,
    *,
    tested: Sequence[dspy.BaseLM],
    others: Iterable[dspy.BaseLM] = (),
) -> Gateway:
    """Returns the gateway. Raises `UsageError` for a model that could not be called.

    Args:
        config: Says where replies are stored, and how calls are made.
        budget: What each call is charged to.
        secrets: What must not be stored or shown.
        tested: The models that the user named, to which a price without a model's name applies.
        others: Any more that will be called, such as judges.
    """
    prepare_eval_folder(config)
    secrets.add_environment()
    policy = Policy(
        store=config.dir / "replies.sqlite",
        slots=config.concurrency,
        since=config.replies_since,
        offline=config.replies == "replay",
        api_base=config.api_base,
        patience=config.patience,
        prices=parse_prices(config.price, [given_name(lm) for lm in tested]),
        batch=config.batch and not config.estimate,
        fresh=config.replies == "fresh",
        helper_settings=helper_settings(config),
    )
    gateway = Gateway(policy, budget, secrets)
    for lm in (*tested, *others):
        gateway.check(lm)
    return gateway


@contextmanager
def calling(model: str, *, api_base: str | None, eval_folder: Path | None) -> Iterator[CallLog]:
    """Makes a model DSPy's model for the block, with its calls retried, capped and stored as a run's are.

    It yields the log of the calls.

    Args:
        model: The model, as `--model` takes it.
        api_base: Its server, or None for that of the project's config.
        eval_folder: Where replies are stored, or None for the project's folder.
    """
    root, configured = find_project(Path.cwd())
    typed = {"model": model, "api_base": api_base, "dir": eval_folder}
    config = read_config(typed, {name: configured.get(name) for name in _OPTIONS_FOR_CALLS}, (), Path.cwd(), root=root)
    lm = under_test(make_lm(model, parse_settings(config.lm), config.api_base))
    gateway = open_gateway(config, Budget(config.max_cost), secrets_of(config), tested=[lm])
    log = CallLog(gateway, lm)
    with folder_in_use(config.dir), attributing_calls(log), log.recording():
        try:
            yield log
        finally:
            gateway.close(INTERRUPT_GRACE)
