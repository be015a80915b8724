"""Writes the simulated provider's replies."""

import random
import re
import zlib
from pathlib import Path

import pytest_connections

BUNDLED = Path(pytest_connections.__file__).parent / "connections" / "bundled"


def field(name, prompt):
    return prompt.partition(f"<{name}>\n")[2].partition(f"\n</{name}>")[0]


def tagged(**fields):
    return "\n\n".join(f"<{name}>\n{value}\n</{name}>" for name, value in fields.items())


class Player:
    """Guesses right with the chance `skill`. The same messages get the same reply until `salt` changes.

    With `salt=None`, every reply is a new draw.
    """

    def __init__(self, puzzles, skill=0.45, demo_bonus=0.0, salt=0):
        self.skill = skill
        self.demo_bonus = demo_bonus
        self.salt = salt
        self._random = random.Random(0)
        self._boards = {}
        for puzzle in puzzles:
            for subset in range(1, 16):
                groups = [group.words for bit, group in enumerate(puzzle.groups) if subset >> bit & 1]
                self._boards[", ".join(sorted(word for group in groups for word in group))] = groups

    def __call__(self, messages):
        prompt = messages[-1]["content"]
        digest = zlib.crc32(repr((self.salt, messages)).encode())
        wanted = re.findall(r"`(\w+)` \(", messages[0]["content"].partition("Your output fields are")[2])
        fields = {name: f"Simulated {name} {digest}." for name in wanted}
        if "guess" in fields and (groups := self._boards.get(field("available_words", prompt))):
            rng = self._random if self.salt is None else random.Random(digest)
            skill = self.skill + self.demo_bonus * sum(message["role"] == "assistant" for message in messages)
            fields["guess"] = self._guess(groups, rng, skill, "You have one reply" in prompt)
        return tagged(**fields)

    def _guess(self, groups, rng, skill, all_at_once):
        groups = [list(group) for group in rng.sample(groups, len(groups))]
        if rng.random() >= skill and len(groups) > 1:
            ours, theirs = rng.randrange(4), rng.randrange(4)
            groups[0][ours], groups[1][theirs] = groups[1][theirs], groups[0][ours]
        return "\n".join(", ".join(group) for group in (groups if all_at_once else groups[:1]))
