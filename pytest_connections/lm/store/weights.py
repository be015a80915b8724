"""Tells apart the weights that a server has held under one name, so that none is scored with another's replies."""

import itertools
import threading
import time
import uuid
from typing import NamedTuple

from pytest_connections._util.hashing import fingerprint
from pytest_connections.lm.notices import Notices
from pytest_connections.lm.providers.route import Route
from pytest_connections.lm.providers.served_model import Reading
from pytest_connections.lm.store.claims import Claims
from pytest_connections.lm.store.database import Probe, ReplyStore

# A reading that matches no stored one is taken this many times in all, to see how much the server's answers vary.
MOST_READINGS = 3


class _Finding(NamedTuple):
    """`is_provisional` means that the server showed nothing, perhaps because it was still starting."""

    weights: str | None
    is_provisional: bool


class WeightsTracker:
    """Finds out which weights are behind each model of a run. A stored reply is reused only under the same weights.

    Args:
        store: Where readings are kept from run to run.
        claims: Lets one process at a time probe a server.
        notices: Where to say that a probe could not tell.
    """

    def __init__(self, store: ReplyStore, claims: Claims, notices: Notices) -> None:
        self._store = store
        self._claims = claims
        self._notices = notices
        self._run_started = time.time()
        self._findings: dict[Route, _Finding] = {}
        self._lock = threading.Lock()

    def weights_of(self, route: Route) -> str | None:
        """Return a fingerprint of the model's weights, or None if its provider shows nothing of them.

        The server is asked when this is first needed, so after any fixture has started it. If it showed nothing, it is
        asked once more after its first reply.
        """
        if self._should_ask(route):
            with self._lock:
                if self._should_ask(route):
                    self._findings[route] = self._ask(route)
        return self._findings[route].weights

    def _should_ask(self, route: Route) -> bool:
        finding = self._findings.get(route)
        return finding is None or (finding.is_provisional and route.health.replies > 0)

    def _ask(self, route: Route) -> _Finding:
        has_replied = route.health.replies > 0
        served = route.look_up()
        if not (served.weights and served.needs_probe):
            return _Finding(served.weights, is_provisional=served.weights is None and not has_replied)
        with self._claims.claim(fingerprint("probe", route.endpoint), route.deadline):
            if weights := self._match_by_probe(route, served.weights):
                return _Finding(weights, is_provisional=False)
        if has_replied:
            self._notices.warn(
                f"The replies of {route.name} are reused only by `--eval-replies replay`. Its server gives no log "
                "probabilities at /completions, so nothing would show that its weights have changed."
            )
        return _Finding(uuid.uuid4().hex, is_provisional=not has_replied)  # No other run's replies will match this.

    def _match_by_probe(self, route: Route, listing: str) -> str | None:
        """Return the fingerprint of known weights that read the same, or else a new one. None if the probe fails."""
        known = self._store.probes(route.endpoint, listing)
        # Another worker of this run has probed already. Its calls now load the server, which could disturb a reading.
        if recent := [probe for probe in known if self._run_started <= probe.seen <= time.time()]:
            return recent[0].weights
        weights_by_reading = {probe.reading: probe.weights for probe in known}
        readings: list[Reading] = []
        while len(readings) < MOST_READINGS and not weights_by_reading.keys() & readings:
            if (reading := route.probe()) is None:
                return None
            readings.append(reading)
        if readings[-1] in weights_by_reading:
            weights, to_save = weights_by_reading[readings[-1]], readings[-1:]
        elif nearest := _match_within_noise(readings, known):
            self._notices.warn(
                f"The server of {route.name} is busy, so its weights cannot be compared exactly. They differ from an "
                "earlier run's by less than its answers vary, so that run's replies are reused. If you have replaced "
                "the weights, run again while the server is idle."
            )
            # These readings are not saved, since a near match must never become an exact one.
            weights, to_save = nearest.weights, [nearest.reading]
        else:
            weights, to_save = fingerprint(listing, readings), readings
        for reading in to_save:
            self._store.save_probe(route.endpoint, listing, Probe(reading, weights, time.time()))
        return weights


def _match_within_noise(readings: list[Reading], known: list[Probe]) -> Probe | None:
    """Return the stored probe nearest to the readings, if it is as near as they are to each other.

    vLLM's numbers depend on what else it is computing. Readings that agree exactly match nothing this way.
    """
    noise = max(itertools.starmap(_distance, itertools.combinations(readings, 2)))

    def distance_to(probe: Probe) -> float:
        return min(_distance(probe.reading, reading) for reading in readings)

    nearest = min(known, key=distance_to, default=None)
    return nearest if nearest and noise > 0 and distance_to(nearest) <= noise else None


def _distance(first: Reading, second: Reading) -> float:
    return max(abs(a - b) for a, b in zip(first, second, strict=False))
