"""A classifier's confusion matrix."""

import pytest
from playwright.sync_api import expect

from tests.report.html.reading import edges, ids, texts, words
from tests.report.made import run_of, ticket


def test_a_classifiers_rows_and_confusion_matrix(show):
    answers = [("bug", "bug"), ("bug", "refund"), ("bug", "refund"), ("refund", "refund"), ("refund", None)]
    page = show(run_of([ticket(n, *pair) for n, pair in enumerate(answers)], label="kind"))
    assert words(page, "#confusion tr") == ["bug refund (no class)", "bug 1 2 ·", "refund · 1 1"]
    page.get_by_label("bug taken for refund").click()
    assert words(page, ".case > summary") == [f"{n} Ticket {n} expected bug ✕ refund" for n in (1, 2)]
    page.get_by_label("bug taken for refund").click()
    assert len(ids(page)) == 5


def test_with_many_classes_the_commonest_mistakes_are_listed(show):
    cases = [ticket(n, f"c{n % 20}", "c1" if n % 20 == 7 else f"c{n % 20}") for n in range(40)]
    page = show(run_of(cases, label="kind"))
    page.get_by_text("c7 → c1 × 2").click()
    assert ids(page) == ["7", "27"]


def test_the_chosen_cell_is_named_above_the_list_and_can_be_cleared(show):
    page = show(run_of([ticket(1, "bug", "refund"), ticket(2, "refund", "refund")], label="kind"))
    expect(page.locator("#chosen-cell")).to_be_hidden()
    page.get_by_label("bug taken for refund").click()
    assert (words(page, "#chosen-cell b"), ids(page)) == (["Only where m took bug for refund"], ["1"])
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#chosen-cell")).to_be_hidden()
    expect(page.get_by_role("button", name="All")).to_be_focused()
    assert ids(page) == ["1", "2"]


@pytest.mark.parametrize(("classes", "buttons"), [(3, 6), (10, 20), (14, 14)])
def test_nothing_of_the_matrix_is_cut_off_on_a_phone(show, classes, buttons):
    names = [f"wrong_amount_of_cash_received_{number}" for number in range(classes)]
    pairs = [(name, predicted) for name in names for predicted in (name, None)]
    page = show(run_of([ticket(n, *pair) for n, pair in enumerate(pairs)], label="kind"), 390)
    assert page.locator("#confusion button").count() == buttons
    boxes = edges(page, "#confusion :is(th, button)")
    assert all(left >= 0 and right <= 390 and right - left > 15 for left, _, right, _ in boxes)


@pytest.mark.parametrize("labels", [[f"answer {n}" for n in range(8)], [("bug", "refund"), ("bug",)] * 4])
def test_free_text_and_several_labels_get_no_matrix(show, labels):
    page = show(run_of([ticket(n, label, labels[0]) for n, label in enumerate(labels)], label="kind"))
    assert (len(ids(page)), texts(page, "#confusion")) == (8, [""])
