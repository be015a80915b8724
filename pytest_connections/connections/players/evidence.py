"""How much each four words look like a group: by the words themselves, and by what models have answered.

A feature has a value for every group in `subsets(len(words))`. A score is their sum, weighted by weights.json, which
benchmarks/fit_deduction.py writes. Fit again after any change to a feature.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from pytest_connections.connections.players import minilm
from pytest_connections.connections.players.belief import Floats, Words, subsets
from pytest_connections.connections.puzzle import GROUP_SIZE, fold

WEIGHTS_FILE = Path(__file__).with_name("weights.json")

Features = dict[str, Floats]
Answer = Sequence[Words]  # a model's groups, in its order

_PHRASES = ("{}", "to {}", "a {}", "{}s")  # each brings out other senses of a word
_SEPARATORS = (",", "or", "[SEP]")


@lru_cache(maxsize=1024)
def word_scores(words: Words) -> Floats:
    """A score for each possible group, from the words alone."""
    return weighted(word_features(words), weights()["words"])


def answer_scores(words: Words, answers: Sequence[Answer]) -> Floats:
    """A score for each possible group, from the words and the answers that models gave."""
    return weighted(answer_features(words, answers), weights()["answers"])


def strongest_evidence(words: Words, group: Words) -> str:
    """A sentence on what, in the words themselves, does most for a group's score. Empty if nothing speaks for it."""
    folded = [fold(word) for word in words]
    position = subsets(len(words)).tolist().index(sorted(map(words.index, group)))
    partners = Counter(partner for word in group for partner in _partners().get(fold(word), ()))
    sentences = {
        "What speaks most for it is the words' meanings.": _meaning(folded),
        "What speaks most for it is the words' form, such as their length or ending.": _spelling(folded),
    }
    for partner, count in partners.most_common(1):
        if count > 1:
            sentences[f"{count} of its words make a compound with {partner.upper()}."] = _compounds(folded)
    scores = {sentence: weighted(features, weights()["words"]) for sentence, features in sentences.items()}
    gains = {sentence: values[position] - values.mean() for sentence, values in scores.items()}
    strongest = max(gains, key=gains.__getitem__)
    return strongest if gains[strongest] > 0 else ""


@cache
def weights() -> dict[str, dict[str, float]]:
    """The fitted weight of each feature, for scores by the "words" and by the "answers"."""
    return dict(json.loads(WEIGHTS_FILE.read_bytes()))


def weighted(features: Features, by: Mapping[str, float]) -> Floats:
    """The sum of the features, each multiplied by its weight in `by`."""
    return np.asarray(sum(by[name] * values for name, values in features.items()))


def word_features(words: Words) -> Features:
    """The features that come from the words' meaning, spelling and compounds."""
    folded = [fold(word) for word in words]
    return _meaning(folded) | _spelling(folded) | _compounds(folded)


def answer_features(words: Words, answers: Sequence[Answer]) -> Features:
    """The features that come from models' answers.

    A group that a model gave is evidence for itself, and for the groups that are a word or two away from it.
    """
    groups, own_scores = subsets(len(words)), word_scores(words)
    features: Features = defaultdict(lambda: np.zeros(len(groups)), {"the words' own score": own_scores})
    weight = 1 / math.sqrt(len(answers))  # models make the same mistakes, so four answers count as two
    for answer in answers:
        is_tidy = len({word for group in answer for word in group}) == len(answer) * GROUP_SIZE
        for place, answered in enumerate(answer):
            shared = np.array([word in answered for word in words])[groups].sum(axis=1)
            plausibility = own_scores[shared.argmax()] - own_scores.mean()
            for count in (4, 3, 2):
                evidence = weight * (shared == count)
                features[f"shares {count}"] += evidence
                features[f"shares {count}, by the answered group's own score"] += evidence * plausibility
                features[f"shares {count}, by its place in the answer"] += evidence * place
                features[f"shares {count}, in an answer that repeats no word"] += evidence * is_tidy
    return features


def _meaning(words: list[str]) -> Features:
    """Features for how close a group's words are in the embedding model."""
    model, count = minilm.load(), len(words)
    phrased = model.embed([phrase.format(word) for phrase in _PHRASES for word in words])
    by_phrase = np.array([_similarity(vectors) for vectors in phrased.reshape(len(_PHRASES), count, -1)])
    listed = np.zeros_like(phrased[:count])
    # Words that stand close in a list come out alike, so the board is read in several orders.
    for step, separator in zip((1, 3, 5, 7, 11, 13), _SEPARATORS * 2, strict=True):
        order = np.argsort(np.arange(1, count + 1) * step % 17)
        listed[order] += model.embed_together([words[index] for index in order], separator)
    views = {"listed": _similarity(listed), "alone": by_phrase.mean(axis=0), "in the closest sense": by_phrase.max(0)}

    features = {}
    for name, similarity in views.items():
        pairs = _pairs(similarity)
        features[f"mean similarity, {name}"] = pairs.mean(axis=0)
        features[f"least similarity, {name}"] = pairs.min(axis=0)
        features[f"greatest similarity, {name}"] = pairs.max(axis=0)
    overall = views["listed"] + views["alone"]
    np.fill_diagonal(overall, -np.inf)
    ranks = np.log1p(np.argsort(np.argsort(-overall, kind="stable")))
    features["mean rank as neighbours"] = _pairs(ranks + ranks.T).mean(axis=0)
    features["worst rank as neighbours"] = _pairs(ranks + ranks.T).max(axis=0)
    for level in (0.0, 0.2):  # a wordplay group's words are merely unrelated, so low similarities count for less
        features[f"similarity above {level}"] = (_pairs(overall) - level).clip(min=0).mean(axis=0)
    return features


def _similarity(vectors: Floats) -> Floats:
    """Cosines, less each word's mean, so that a word that is close to everything is in no group for that reason."""
    vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = np.einsum("ik,jk->ij", vectors, vectors)
    np.fill_diagonal(cosines, 0)
    means = cosines.sum(axis=1) / (len(cosines) - 1)
    return np.asarray(cosines - means[:, None] - means + means.mean())


def _pairs(matrix: Floats) -> Floats:
    """A column for each group: the values of its six pairs of words."""
    first, second = subsets(len(matrix)).T[subsets(GROUP_SIZE, 2).T]
    return np.asarray(matrix[first, second])


def _spelling(words: list[str]) -> Features:
    """Features for how much a group's words differ in form. Those of a real group tend to be alike."""
    ranks = _ranks()
    traits: dict[str, list[float]] = {
        "length": [math.log(len(word)) for word in words],
        "rarity": [math.log(300 + ranks.get(word, 2 * len(ranks))) for word in words],
        "being a phrase": [" " in word for word in words],
        "being plural": [word.endswith("s") and not word.endswith("ss") for word in words],
        "having digits or marks": [not word.replace(" ", "").isalpha() for word in words],
        "having under three letters": [len(word) < 3 for word in words],
        "being a compound": [bool(_halves(word)) for word in words],
        "making compounds": [math.log1p(len(_partners().get(word, ()))) for word in words],
    }
    for ending in ("ing", "ed", "er", "y"):
        traits[f"ending in -{ending}"] = [word.endswith(ending) for word in words]
    members = subsets(len(words)).T
    return {f"spread in {name}": np.array(values, dtype=float)[members].std(axis=0) for name, values in traits.items()}


def _compounds(words: list[str]) -> Features:
    """The most words that make a compound with one other word, as FOOT, BASE and SNOW do with BALL."""
    makers = defaultdict(list)
    for index, word in enumerate(words):
        for partner in _partners().get(word, ()):
            makers[partner].append(index)
    members = subsets(len(words)).T
    most = np.ones(members.shape[1])
    for indices in makers.values():
        if len(indices) > 1:
            most = np.maximum(most, np.isin(members, indices).sum(axis=0))
    return {"two share a compound": 1.0 * (most == 2), "three or four share a compound": (most - 2).clip(min=0)}


@cache
def _ranks() -> dict[str, int]:
    """Each known word's place in the vocabulary, where common words come first."""
    return {word: rank for rank, word in enumerate(minilm.load().vocabulary)}


@cache
def _partners() -> dict[str, list[str]]:
    """The words that each word makes a compound with. For "foot" they are "_ball", "bare_" and so on."""
    partners = defaultdict(list)
    for compound in _ranks():
        for head, tail in _halves(compound):
            partners[head].append(f"_{tail}")
            partners[tail].append(f"{head}_")
    return partners


def _halves(word: str) -> list[tuple[str, str]]:
    """The ways to cut a word into two known words."""
    known = _ranks()
    return [(word[:at], word[at:]) for at in range(3, len(word) - 2) if word[:at] in known and word[at:] in known]
