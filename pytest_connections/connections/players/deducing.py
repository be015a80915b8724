"""A solver that asks a model for the whole board, and does the logic itself."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

import dspy

from pytest_connections._util.errors import UsageError
from pytest_connections.connections.game import Game, Move, Verdict
from pytest_connections.connections.guesses import GuessReader, Named
from pytest_connections.connections.players import minilm
from pytest_connections.connections.players.adapter import NoGuessError
from pytest_connections.connections.players.belief import Belief, Words
from pytest_connections.connections.players.evidence import answer_scores
from pytest_connections.connections.players.solver import ConnectionsSolver, Turn
from pytest_connections.connections.puzzle import GROUP_SIZE
from pytest_connections.connections.rules import Rules
from pytest_connections.results.run.calls import Miss

WHOLE_BOARD = "a line for each group, surest first, with its four words separated by commas"


class Divide(dspy.Signature):
    """Play the word game Connections: divide all the available words into groups of four, using each word once.
    The words of a group share a theme: a category, a meaning or wordplay. Some words seem to fit several groups, but
    there is one solution. In the feedback, "one away" means that three words of that guess share a group."""

    available_words: str = dspy.InputField()
    history_feedback: str = dspy.InputField()
    guess: str = dspy.OutputField(desc=WHOLE_BOARD)


@dataclass(frozen=True)
class _Reply:
    """One reply of a model that was asked to divide the board.

    Attributes:
        text: The answer as it was written.
        reasoning: The reasoning that came with it.
        groups: Its usable groups. With none, the reply is unusable.
        is_whole: Whether the groups divide all the available words, and the reply holds nothing else.
        flaw: Why the reply had no answer, if it had none.
        trace_steps: The call's positions in DSPy's trace.
    """

    text: str
    reasoning: str = ""
    groups: list[Words] = field(default_factory=list)
    is_whole: bool = False
    flaw: Miss | None = None
    trace_steps: range = range(0)


# The replies to each ask, for the games in progress. A solver plays many games at once, so it holds none itself.
_ASKS: WeakKeyDictionary[Game, list[list[_Reply]]] = WeakKeyDictionary()


class DeducingSolver(ConnectionsSolver):
    """Asks for all the groups, then plays the likeliest one that the answers and the feedback allow.

    Each ask takes `samples` replies from the configured model, and as many from each of `other_models`.
    """

    most_asks = 2
    ask_again_below = 0.35  # the best guess's chance, once a guess has been wrong

    def __init__(self, rules: Rules | str = "classic", samples: int = 1, other_models: Sequence[dspy.LM] = ()) -> None:
        super().__init__(rules)
        minilm.check_installed("DeducingSolver")
        if samples < 1:
            raise UsageError(f"DeducingSolver needs at least one sample, not {samples}.")
        self.predict = dspy.ChainOfThought(Divide, rationale_field_type=str)
        self.samples = samples
        self.other_models = tuple(other_models)

    def _take_turn(self, game: Game) -> Turn:
        minilm.load()  # fail before a reply is paid for
        asks = _ASKS.setdefault(game, [])
        replies: list[_Reply] = []
        if self._should_ask(game, asks):
            replies = self._ask(game)
            asks.append(replies)
        text = "\n\n".join(reply.text for reply in replies)
        flaw = next((reply.flaw for reply in replies if reply.flaw), None)
        if replies and not any(reply.groups for reply in replies):
            problem = f"the reply was {flaw}" if flaw else f"no line has {GROUP_SIZE} different available words"
            return Turn((game.reject(text, problem),), replies[0].reasoning, text, flaw)

        answers = _usable(asks)
        groups, why = _choose(game, answers, latest=_usable(asks[-1:]))
        moves = game.play("\n".join(", ".join(group) for group in groups))
        reasoning = "\n\n".join([why, *map(_account, replies)])
        return Turn(tuple(moves), reasoning, text, flaw, trace_steps=_steps_of_right_answer(game, answers))

    def _should_ask(self, game: Game, asks: list[list[_Reply]]) -> bool:
        answers = _usable(asks)
        if not answers:
            return True
        if len(asks) >= self.most_asks or not game.mistakes:
            return False
        return _belief(game, answers).likeliest_group()[1] < self.ask_again_below

    def _ask(self, game: Game) -> list[_Reply]:
        models: list[dict[str, Any]] = [{}, *({"lm": model} for model in self.other_models)]
        # Without an id of its own, DSPy's cache would give a sample the first one's reply.
        samples: list[dict[str, Any]] = [{}, *({"config": {"rollout_id": n}} for n in range(1, self.samples))]
        return [self._reply(game, model | sample) for model in models for sample in samples]

    def _reply(self, game: Game, settings: dict[str, Any]) -> _Reply:
        history = [f"{n}. {move.guess} -> {move.feedback}" for n, move in enumerate(game.moves, start=1)]
        first_step = len(dspy.settings.trace or ())
        try:
            answer = self.guess(
                available_words=", ".join(game.available),
                history_feedback="\n".join(history) or "No guesses yet.",
                **settings,
            )
        except NoGuessError as error:
            return _Reply(error.reply, flaw=error.flaw)
        steps = range(first_step, len(dspy.settings.trace or ()))
        lines = GuessReader(game.puzzle.words).groups(answer.guess)
        groups = usable_groups(lines, game.available)
        is_whole = len(groups) == len(lines) and sorted(itertools.chain(*groups)) == game.available
        return _Reply(answer.guess, str(answer.get("reasoning") or ""), groups, is_whole, trace_steps=steps)


class AdvisingSolver(DeducingSolver):
    """Chooses guesses as `DeducingSolver` does, but leaves it to a person to play them. It serves one board."""

    def __init__(self) -> None:
        super().__init__("nyt")
        self._replies_after: dict[tuple[Move, ...], list[_Reply]] = {}

    def will_ask(self, game: Game) -> bool:
        """Whether `advise` will call the model in this state of the game."""
        moves = tuple(game.moves)
        return moves not in self._replies_after and self._should_ask(game, self._asks_up_to(moves))

    def advise(self, game: Game) -> tuple[Words, str] | None:
        """The group to play next and why, or None if the model has given no usable answer."""
        moves = tuple(game.moves)
        if self.will_ask(game):
            with dspy.context(adapter=self.adapter):
                self._replies_after[moves] = self._ask(game)
        asks = self._asks_up_to(moves)
        if not (answers := _usable(asks)):
            return None
        [group], why = _choose(game, answers, latest=_usable(asks[-1:]))
        return group, "\n".join([why, *map(_account, self._replies_after.get(moves, ()))])

    def _asks_up_to(self, moves: tuple[Move, ...]) -> list[list[_Reply]]:
        """Leaves out the replies that were given on feedback that the person has since taken back."""
        return [replies for before, replies in self._replies_after.items() if before == moves[: len(before)]]


def usable_groups(lines: list[list[Named]], available: Sequence[str]) -> list[Words]:
    """The lines of four different available words, each once. No other line is repaired."""
    named = dict.fromkeys(tuple(sorted(word.text for word in line)) for line in lines)
    return [group for group in named if len(group) == len(set(available).intersection(group)) == GROUP_SIZE]


def _usable(asks: list[list[_Reply]]) -> list[_Reply]:
    return [reply for replies in asks for reply in replies if reply.groups]


def _belief(game: Game, answers: list[_Reply]) -> Belief:
    words = game.puzzle.words
    belief = Belief(words, answer_scores(words, [answer.groups for answer in answers]))
    for move in game.moves:
        if move.verdict is Verdict.CORRECT:
            belief.right(move.words)
        elif move.verdict is Verdict.INCORRECT:
            belief.wrong(move.words, one_away=move.one_away)
    return belief


def _choose(game: Game, answers: list[_Reply], latest: list[_Reply]) -> tuple[list[Words], str]:
    """The groups to play, and why."""
    belief = _belief(game, answers)
    standing = _standing_answer(latest, belief)
    if game.rules.one_shot:
        if standing:
            return standing, "The answer as it was given."
        return belief.likeliest_division(), f"The likeliest way to divide the board. Usable answers: {len(answers)}."
    group, chance = belief.likeliest_group(among=standing)
    if standing:
        return [group], "The likeliest group of an answer that no feedback has refuted."
    return [group], f"The likeliest group, at {chance:.0%}. {_support(group, answers)}"


def _standing_answer(answers: list[_Reply], belief: Belief) -> list[Words]:
    """The whole answer that most replies give, until the feedback refutes it.

    The weights come from models that are seldom wholly right. They must not overrule one that usually is.
    """
    for groups, count in Counter(tuple(sorted(reply.groups)) for reply in answers if reply.is_whole).items():
        if 2 * count > len(answers) and belief.allows(groups):
            return list(groups)
    return []


def _support(group: Words, answers: list[_Reply]) -> str:
    """A sentence on how far the answers back a group."""
    answered = [given for answer in answers for given in answer.groups]
    if group in answered:
        return f"Answers that give it: {answered.count(group)} of {len(answers)}."
    nearest = max(answered, key=lambda given: len(set(group).intersection(given)))
    added, removed = sorted(set(group) - set(nearest)), sorted(set(nearest) - set(group))
    if len(added) == 1:
        return f"It is an answer's group with {added[0]} in place of {removed[0]}."
    return "No answer comes close to it: it follows from the feedback and how alike the words are."


def _account(reply: _Reply) -> str:
    """What a turn's reasoning says of one reply."""
    if not reply.groups:
        return f"Asked a model, whose reply was {reply.flaw or 'unusable'}."
    return f"Asked a model. {reply.reasoning}".strip()


def _steps_of_right_answer(game: Game, answers: list[_Reply]) -> range:
    """The trace steps of the first wholly right answer, which an optimizer may turn into a demo.

    Which answers were right is known only on the turn that wins.
    """
    if len(game.available) > GROUP_SIZE:
        return range(0)
    solution = {tuple(sorted(words)) for words in (game.available, *(group.words for group in game.found))}
    right = (answer.trace_steps for answer in answers if answer.is_whole and solution.issuperset(answer.groups))
    return next(right, range(0))
