"""Runs evals on xdist's workers. Each has a channel to the controller, for its plan, its cases and what it spends.

Every run with workers loads this, even one with no evals, so slow imports wait until a worker has sent a plan.
"""

import math
from concurrent.futures import Future, wait
from contextlib import ExitStack, suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

import pytest
from xdist.scheduler import LoadScheduling

from pytest_connections._util.errors import UsageError
from pytest_connections.engine.process import INTERRUPT_GRACE, signals_as_interrupts
from pytest_connections.lm.stops import StopCause, Stopped
from pytest_connections.plugin import options

if TYPE_CHECKING:
    from pytest_connections.engine.collector import Collector
    from pytest_connections.lm.budget import Budget
    from pytest_connections.results.run import Case


class Controller:
    """The pytest plugin in xdist's controller. It holds the one collector and the one budget that all workers share."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._recording: tuple[Collector, Budget] | None = None
        self._workers_ended: list[Future[None]] = []
        self._until_the_end = ExitStack()
        config.add_cleanup(self._until_the_end.close)

    def pytest_configure_node(self, node: Any) -> None:
        """Give a new worker its channel, its share of the calls in flight, and the run's start time."""
        chosen = options.concurrency_of(self._config)
        node.workerinput["eval_channel"] = node.gateway.newchannel()
        node.workerinput["eval_slots"] = max(1, chosen.slots // node.workerinput["workercount"])
        node.workerinput["eval_started"] = chosen.started

    def pytest_xdist_make_scheduler(self, config: pytest.Config, log: Any) -> LoadScheduling | None:
        """In a run that has only evals, replace xdist's default scheduler with `_EqualShares`."""
        only_evals = options.concurrency_of(config).only_evals
        return _EqualShares(config, log) if only_evals and config.getoption("dist") == "load" else None

    def pytest_xdist_node_collection_finished(self, node: Any) -> None:
        """If the worker has sent a plan, start recording, and act on its messages from now on."""
        channel = node.workerinput["eval_channel"]
        try:
            opening = channel.receive(timeout=0)
        except (channel.TimeoutError, EOFError):
            return  # no evals
        from pytest_connections.results.run import Case

        collector, budget = self._recording = self._recording or self._start_recording(*opening)
        self._workers_ended.append(ended := Future[None]())
        actions: dict[str, Any] = {
            "end": lambda: ended.set_result(None),
            "budget": lambda message: channel.send(budget.answer(message)),
            "case": lambda text: collector.add(Case.model_validate_json(text)),
            "stop": lambda cause, text, whole: collector.stop(Stopped(StopCause(cause), text), whole_run=whole),
            "disqualify": collector.disqualify,
            "note": collector.note,
        }
        channel.setcallback(lambda message: actions[message[0]](*message[1:]), endmarker=("end",))

    def pytest_testnodedown(self, error: object) -> None:
        """When a worker has crashed, free the budget that was reserved for calls in flight."""
        if error and self._recording:
            self._recording[1].forget_reservations()

    @pytest.hookimpl(trylast=True)
    def pytest_keyboard_interrupt(self) -> None:
        """Give the workers time to report their calls in flight, which belong in the run's cost."""
        with suppress(KeyboardInterrupt):
            wait(self._workers_ended, INTERRUPT_GRACE + 1)

    def _start_recording(
        self, plan: str, case_of_test: dict[str, int], warnings: list[str]
    ) -> "tuple[Collector, Budget]":
        """Make the collector, the budget and the recorder, from what the first worker's `send_plan` sent."""
        from pytest_connections.engine.collector import Collector, Plan, secrets_of
        from pytest_connections.lm.budget import Budget
        from pytest_connections.plugin.recorder import Recorder
        from pytest_connections.plugin.terminal import TerminalProgress

        try:
            eval_config = options.read_eval_config(self._config)
            budget, secrets = Budget(eval_config.max_cost), secrets_of(eval_config)
            planned = Plan.model_validate_json(plan)
            collector = Collector(planned, eval_config, budget, secrets, TerminalProgress(self._config).say)
        except UsageError as error:
            raise pytest.UsageError(str(error)) from None
        Recorder(self._config, eval_config, planned, case_of_test, collector, collector.finish, secrets).start(warnings)
        self._until_the_end.enter_context(signals_as_interrupts())
        return collector, budget


class _EqualShares(LoadScheduling):
    """Hands each worker its whole share at once, so that it can play ahead."""

    def _send_tests(self, node: Any, num: int) -> None:
        super()._send_tests(node, max(num, math.ceil(len(self.collection or ()) / self.numnodes)))


class WorkerChannel:
    """A worker's end of its channel. It implements `Results`, and carries the messages of a `RemoteBudget`."""

    def __init__(self, session: pytest.Session) -> None:
        config = session.config
        self._session = session
        self._channel = config.workerinput["eval_channel"]  # type: ignore[attr-defined]
        # xdist's own plugin in the worker, which has the queue of tests to run.
        self._interactor: Any = next(p for p in config.pluginmanager.get_plugins() if hasattr(p, "torun"))
        self._assigned: set[int] = set()
        # Under work stealing, a queued test may yet go to another worker.
        self._owns_its_queue = config.known_args_namespace.dist != "worksteal"

    def send_plan(self, plan: str, case_of_test: dict[str, int], warnings: list[str]) -> None:
        """Send the plan as JSON, with the arguments that the controller needs for its `Recorder`."""
        self._channel.send((plan, case_of_test, warnings))

    def exchange(self, message: str) -> str:
        """Send a message to the run's budget, and wait for its answer."""
        self._channel.send(("budget", message))
        return str(self._channel.receive())

    def add(self, case: "Case") -> bool:
        """Send a case. It returns False, since a run with workers never stops early."""
        self._tell("case", case.model_dump_json())
        return False

    def stop(self, stopped: Stopped, *, whole_run: bool) -> None:
        """Send the reason that a case was not played."""
        self._tell("stop", str(stopped.cause), stopped.message, whole_run)

    def disqualify(self, reason: str) -> None:
        """Send a reason to fail the run."""
        self._tell("disqualify", reason)

    def note(self, text: str) -> None:
        """Send a sentence for the run's report."""
        self._tell("note", text)

    def _tell(self, *message: object) -> None:
        if not self._channel.isclosed():
            self._channel.send(message)

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        """Close the channel, which tells the controller that nothing more will come."""
        self._channel.close()

    def newly_assigned(self) -> list[pytest.Item]:
        """Return the tests that xdist has given this worker since the last call."""
        indexes = [self._interactor.item_index, self._interactor.nextitem_index]
        if self._owns_its_queue:
            with self._interactor.torun.lock() as queue:
                # Tests are added at the end, so the whole queue is read only if its last entries are new.
                newest = [index for index in islice(reversed(queue), 2) if isinstance(index, int)]
                if not self._assigned.issuperset(newest):
                    indexes += queue
        new = [index for index in dict.fromkeys(indexes) if isinstance(index, int) and index not in self._assigned]
        self._assigned.update(new)
        return [self._session.items[index] for index in new]
