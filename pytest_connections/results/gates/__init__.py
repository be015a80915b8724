"""Gates: thresholds such as `success[year=2025]>=40%` or `p95(seconds)<=2`.

gate.py reads and writes one, fitting.py gives each arm its own before any is played, and checking.py decides them.
required.py checks the examples that must succeed.
"""

from pytest_connections.results.gates.checking import judge_gates
from pytest_connections.results.gates.fitting import attach, misfit_shown_by
from pytest_connections.results.gates.gate import Gate

__all__ = ["Gate", "attach", "judge_gates", "misfit_shown_by"]
