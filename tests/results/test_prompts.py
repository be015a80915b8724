"""The diff of two programs' prompts, and how it reads."""

import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections.report.prompt_diff import as_markdown, as_text
from pytest_connections.results.prompts import Prompt, diff_prompts, folded, read_prompts, to_yaml, word_diff


def text(instructions="Answer.", demos=(), name="qa"):
    demos = [{"rules": "Be brief.\nBe right.", "question": f"Question {n}?", "answer": n} for n in demos]
    return to_yaml(
        folded({name: Prompt(signature="rules, question -> answer", instructions=instructions, demos=demos)})
    )


def test_a_sentence_comes_first_and_demos_are_whole():
    shown = as_text(diff_prompts(text(demos=[1, 2, 3]), text(demos=[4, 5, 6, 7])))
    assert shown.splitlines()[0] == (
        "qa: instructions unchanged; 4 demos added, 3 removed, 0 kept; "
        "instructions and demos grew from about 134 to 178 tokens."
    )
    assert "qa, removed demo 3 of 3:\n- question: Question 3?\n- answer: 3\n" in shown
    assert "qa, added demo 1 of 4:\n+ question: Question 4?\n+ answer: 4\n" in shown
    assert shown.count("Be brief.") == 1


def test_instructions_get_a_word_diff():
    shown = as_text(diff_prompts(text("Always give full names."), text("Never give full names. Ever.")))
    assert "[-Always -]{+Never +}give full names.{+ Ever.+}" in shown


def test_rewritten_instructions_are_shown_whole():
    old, new = "Read the question and give a number.", "Act as the host of a quiz.\nKeep the answer short."
    assert as_text(diff_prompts(text(old), text(new))).split("\n\n")[1:] == [
        "qa, old instructions:\n- Read the question and give a number.",
        "qa, new instructions:\n+ Act as the host of a quiz.\n+ Keep the answer short.",
    ]


def test_a_long_addition_is_no_rewrite():
    shown = as_text(diff_prompts(text("Be brief."), text("Be brief." + " And be right." * 9)))
    assert "Be brief.{+ And be right." in shown


def test_order_repeats_and_whole_predictors_are_changes():
    def sentences(before, after):
        return [each.sentence.partition("; instructions and")[0] for each in diff_prompts(before, after).predictors]

    assert sentences(text(demos=[1, 2]), text(demos=[2, 1])) == ["instructions unchanged; 2 demos in a new order"]
    assert sentences(text(demos=[1]), text(demos=[1, 1])) == ["instructions unchanged; 1 demo added, 0 removed, 1 kept"]
    assert sentences(text(), text(name="other")) == ["a new predictor", "no longer in the program"]


def test_the_format_alone_is_no_change():
    new = text(demos=[1, 2])
    old = yaml.safe_dump({name: prompt.model_dump() for name, prompt in read_prompts(new).items()})
    assert (old.count("Be brief."), new.count("Be brief.")) == (2, 1)
    assert not diff_prompts(old, new).changed


def test_values_that_are_only_equal_are_not_shared():
    prompt = Prompt(signature="a -> b", instructions="", demos=[{"a": 1}, {"a": True}])
    assert repr(read_prompts(to_yaml(folded({"p": prompt})))["p"]) == repr(prompt)


def test_no_text_can_close_the_markdown_fence():
    lines = as_markdown(diff_prompts(text(), text("````\n<script>"))).splitlines()
    assert (lines[2], lines[-1]) == ("```````diff", "```````")


@given(st.text("ab \t\n"), st.text("ab \t\n"))
def test_a_word_diff_holds_both_texts(before, after):
    spans = word_diff(before, after)
    assert "".join(span.text for span in spans if span.kind != "added") == before
    assert "".join(span.text for span in spans if span.kind != "removed") == after
