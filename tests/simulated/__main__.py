import argparse
import contextlib
import threading
from pathlib import Path

from pytest_connections import read_puzzles
from tests.simulated import Player, Provider
from tests.simulated.player import BUNDLED

parser = argparse.ArgumentParser(
    prog="python -m tests.simulated", description="A simulated provider. Its scores are no model's."
)
parser.add_argument("--port", type=int, default=8000, help="0 picks a free one")
parser.add_argument("--puzzles", type=Path, default=BUNDLED, help="the puzzles that it can solve")
parser.add_argument("--skill", type=float, default=0.45, help="the chance that a guess is right")
parser.add_argument("--demo-bonus", type=float, default=0.06, help="what each demo adds to the skill")
parser.add_argument("--delay", type=float, default=0.1, help="mean seconds a call, log-normal")
parser.add_argument("--fault-rate", type=float, default=0.0, help="the share of requests that fail")
parser.add_argument("--capacity", type=int, help="answer 429 beyond this many calls at once")
parser.add_argument("--no-cost", action="store_true", help="report tokens only, as most providers do")
args = parser.parse_args()

player = Player(read_puzzles(args.puzzles).puzzles, skill=args.skill, demo_bonus=args.demo_bonus)
provider = Provider(player, port=args.port, delay=args.delay, fault_rate=args.fault_rate, capacity=args.capacity)
if args.no_cost:
    provider.cost_per_call = None
with provider, contextlib.suppress(KeyboardInterrupt):
    print(f"Simulated provider at {provider.url}", flush=True)
    threading.Event().wait()
