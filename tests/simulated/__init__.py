"""A simulated model provider on loopback. It knows the answers, so its scores say nothing about any model.

Start it by hand with `python -m tests.simulated --help`.
"""

from tests.simulated.player import Player
from tests.simulated.server import FAULTS, Provider, Raw

__all__ = ["FAULTS", "Player", "Provider", "Raw"]
