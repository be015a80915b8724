"""The plots of scores and of costs."""

import pytest

from pytest_connections.report import html
from pytest_connections.report.html.score_plots import Axis
from tests.report.html.reading import edges, texts
from tests.report.made import case, run_of, ticket


def test_a_rate_is_drawn_where_it_lies_with_its_interval_and_gate(show):
    page = show(run_of([case(n, n < 5) for n in range(20)], gates=["success>=10%"]))
    assert texts(page, "figure h3") == ["Rates"]
    row = page.locator(".row")
    assert "25.0% (11.2 to 46.9)" in row.inner_text()
    assert row.locator(".dot").get_attribute("cx") == "25.00%"
    assert [row.locator(".interval").get_attribute(end) for end in ("x1", "x2")] == ["11.19%", "46.87%"]
    assert row.locator(".gate").get_attribute("x1") == "10.00%"


def test_several_models_are_plotted_by_cost_score_and_slice(show):
    cases = [
        case(n, model == "good", model, cost=0.1, scores={"blue": 1}, slices={"year": [str(n % 2)], "same": ["x"]})
        for model in ("bad", "good")
        for n in range(20)
    ]
    page = show(run_of(cases, scores=["blue"]))
    assert texts(page, "figure h3") == ["Success", "Success against cost", "By score", "Success by year"]
    assert texts(page, "figure:first-child :is(.label, small)") == ["good", "leader", "bad", "behind the leader"]


def test_a_gate_is_not_drawn_beside_a_rate_that_it_did_not_judge(show):
    page = show(run_of([case(1, True, "a"), case(1, True, "b"), case(2, False, "b")], gates=["success>=90%"]))
    assert [row.locator(".gate").count() for row in page.locator(".row").all()] == [1, 0]


def test_many_slices_are_cut_to_the_largest(show):
    page = show(run_of([case(n, slices={"tag": [f"tag{min(n, 29)}"]}) for n in range(40)]))
    assert texts(page, "figure h3")[-1] == "Success by tag, in the 12 largest of 30 slices"
    assert "tag29" in texts(page, ".label")


def test_an_unknown_cost_is_named_and_not_plotted_as_free(show):
    costs = {"free": 0.0, "cheap": 0.01, "dear": 1.0, "unpriced": None}
    page = show(run_of([case(1, True, model, cost=cost) for model, cost in costs.items()]))
    places = page.locator(".costs .dot").evaluate_all("all => all.map(e => [e.textContent, e.getAttribute('cx')])")
    assert {name.partition(":")[0]: x for name, x in places} == {"free": "0.00%", "cheap": "25.00%", "dear": "75.00%"}
    assert "Cost unknown: unpriced." in page.locator("#plots").inner_text()


@pytest.mark.parametrize("costs", [(None, None), (0.5, None), (0.0, 0.0)])
def test_there_is_no_cost_plot_without_costs_to_compare(costs):
    run = run_of([case(1, True, model, cost=cost) for model, cost in zip("ab", costs, strict=True)])
    assert "Success against cost" not in html.render(run)


def test_a_drop_is_plotted_before_and_after_and_named_in_words(show):
    baseline = run_of([case(n, True) for n in range(20)])
    row = show(run_of([case(n, n < 5) for n in range(20)], baseline)).locator(".row.drop")
    assert "100.0% → 25.0%" in row.inner_text()
    assert "DROP -75.0" in row.inner_text()
    assert [row.locator(mark).get_attribute("cx") for mark in (".before", ".dot")] == ["100.00%", "25.00%"]


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("right", [0, 8, 10])
def test_the_numbers_of_like_models_cover_no_dot_and_no_other_number(show, width, right):
    costs = [0.010, 0.010, 0.011, 0.012, 0.02, 0.095, 0.099]
    cases = [case(n, n < right, f"m{m}", cost=cost) for m, cost in enumerate(costs) for n in range(10)]
    page = show(run_of(cases), width)
    numbers, dots = edges(page, ".costs .number"), edges(page, ".costs .dot")

    def overlap(one, other):
        return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]

    assert texts(page, ".costs .number") == list("1234567")
    assert not [one for at, one in enumerate(numbers) for other in numbers[:at] + dots if overlap(one, other)]
    [(left, top, right_edge, bottom)] = edges(page, "figure:has(.costs)")
    assert all(left < box[0] and top < box[1] and box[2] < right_edge and box[3] < bottom for box in numbers)


@pytest.mark.parametrize(
    ("values", "labels"),
    [
        ([1, 5], "1 2 3 4 5"),
        ([3, 97], "0 20 40 60 80 100"),
        ([-0.3, 0.1], "-0.3 -0.2 -0.1 0 0.1"),
        ([4], "3 3.5 4 4.5 5"),
    ],
)
def test_an_axis_covers_its_values_with_round_ticks(values, labels):
    assert [label for _, label in Axis.covering(values).ticks] == labels.split()


def test_a_ratio_is_plotted_as_the_ratio_of_its_sums(show):
    cases = [case(1, ratios={"recall": (1, 1)}), case(2, ratios={"recall": (1, 9)})]
    row = show(run_of(cases, scores=["recall"])).locator(".row", has_text="recall")
    assert row.locator(".dot").get_attribute("cx") == "20.00%"


def test_several_labels_are_plotted_with_both_f1_scores(show):
    page = show(run_of([ticket(n, ("bug", "refund"), ("bug",)) for n in range(6)], label="kind"))
    assert texts(page, ".row .label") == ["success", "macro_f1", "micro_f1"]
