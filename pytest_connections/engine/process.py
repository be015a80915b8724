"""What a run sets for the whole process while it lasts."""

import gc
import os
import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

# How many seconds the calls in flight are waited for after Ctrl-C, and after any other stop.
INTERRUPT_GRACE = 2.0
STOP_GRACE = 600.0
# The garbage collector's threshold during a run. Python's default is a few hundred or thousand.
ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def keep_dspy_offline() -> None:
    """Keep DSPy from downloading its price list, so that the only host contacted is the model's."""
    os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")


@contextmanager
def signals_as_interrupts() -> Iterator[None]:
    """Treat SIGTERM and SIGHUP like Ctrl-C in the block, so that a cancelled CI job still writes its run."""
    with ExitStack() as handlers:
        if threading.current_thread() is threading.main_thread():
            for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
                if signal.getsignal(number) is signal.SIG_DFL:  # keep a handler that the user or nohup has set
                    signal.signal(number, signal.default_int_handler)
                    handlers.callback(signal.signal, number, signal.SIG_DFL)
        yield


@contextmanager
def fewer_collections() -> Iterator[None]:
    """Make garbage collection rare in the block.

    At the default threshold it takes a sixth of the CPU time of a large run, or of importing DSPy.
    """
    thresholds = gc.get_threshold()
    if not 0 < thresholds[0] < ALLOCATIONS_BETWEEN_COLLECTIONS:  # it is off, or has been raised already
        yield
        return
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)
