import dspy
import numpy as np
import pydantic
import pytest
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from pytest_connections import ExtractionF1, Ratio


class Song(pydantic.BaseModel):
    artist: str | None = None
    year: int | None = None
    genres: list[str] = []


def scored(expected, found, **options):
    return ExtractionF1("out", **options)(dspy.Example(out=expected), dspy.Prediction(out=found))


@pytest.mark.parametrize(
    ("expected", "found", "right_found_expected"),
    [
        ({"artist": "Abba", "year": "1986"}, Song(artist=" Abba ", year=1986), (2, 2, 2)),
        ({"artist": "Abba", "year": 1986.0}, {"artist": "abba", "year": 1986, "album": ""}, (1, 2, 2)),
        (Song(genres=["pop", "disco"]), {"genres": {"disco", "rock", "pop"}}, (2, 3, 2)),
        ({"a": {"b": 0, "c": False}}, {"a": {"b": 0}, "c": False}, (1, 2, 2)),
        (["x", "x", "y"], ["x", "y", "y"], (2, 3, 3)),
        ([("a", "b")], [["b", "a"]], (0, 1, 1)),
        (
            [Song(artist="A", year=1), Song(artist="B", year=2)],
            [Song(artist="A", year=2), {"year": 2, "artist": "B"}],
            (1, 2, 2),
        ),
        ({"artist": "Abba"}, None, (0, 0, 1)),
        ({}, Song(), (0, 0, 0)),
    ],
)
def test_what_counts_as_a_value_and_as_a_match(expected, found, right_found_expected):
    right, said, true = right_found_expected
    result = scored(expected, found)
    assert (result.precision, result.recall) == (Ratio(right, said), Ratio(right, true))
    assert result.score == (2 * right / (said + true) if true else 1)


def test_the_sums_are_scikit_learns_micro_and_per_field_scores():
    rng = np.random.default_rng(0)
    sides = [[{name: rng.choice(["x", "y"]) for name in "abc" if rng.random() < 0.7} for _ in range(50)] for _ in "ep"]
    results = list(map(scored, *sides))
    binarizer = MultiLabelBinarizer().fit([[name + value for name in "abc" for value in "xy"]])
    true, said = (binarizer.transform([[k + v for k, v in each.items()] for each in side]) for side in sides)
    for prefix, labels in (("", None), ("b.", [2, 3])):
        ratios = [[each.get(prefix + name, Ratio(0, 0)) for each in results] for name in ("precision", "recall", "f1")]
        ours = [sum(r.numerator for r in parts) / sum(r.denominator for r in parts) for parts in ratios]
        assert ours == pytest.approx(precision_recall_fscore_support(true, said, labels=labels, average="micro")[:3])


def test_items_may_be_reported_by_one_of_their_fields_and_normalized():
    expected = [{"text": "Paris", "type": "place"}, {"text": "Ada", "type": "person"}]
    result = scored(expected, [{"text": "PARIS", "type": "place"}], by="type", normalize=str.casefold)
    assert (result["place.recall"], result["person.recall"]) == (Ratio(1, 1), Ratio(0, 1))


def test_several_output_fields_and_the_feedback():
    example, prediction = dspy.Example(name="Ada", born=1815), dspy.Prediction(name="Ada", born=1852, reasoning="…")
    result = ExtractionF1("name", "born")(example, prediction)
    assert (result["name.f1"], result.feedback) == (Ratio(2, 2), 'Missing: born="1815". Not in the label: born="1852".')


def test_it_follows_dspys_contracts():
    metric, example, half = ExtractionF1("out"), dspy.Example(out=["a", "b", "c"]), dspy.Prediction(out=["a"])
    assert (metric(example, half, trace=[]), metric(example, example, trace=[])) == (False, True)
    assert float(metric(example, half, [], "predict", [])) == 0.5


def test_a_miss_counts_against_recall_and_never_scores():
    metric = ExtractionF1("out")
    assert metric(dspy.Example(out=["a"]), None).recall == Ratio(0, 1)
    assert metric(dspy.Example(out=[]), None).score == 0


def test_a_label_that_could_never_match_is_an_error_and_not_a_score():
    with pytest.raises(TypeError, match="JSON text"):
        scored('{"a": 1}', {"a": 1})
    with pytest.raises(KeyError, match="the prediction has only slots"):
        ExtractionF1("out")(dspy.Example(out=1), dspy.Prediction(slots=1))
