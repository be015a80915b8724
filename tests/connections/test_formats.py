import csv
import datetime
import io
import json
import subprocess
import sys

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from pytest_connections._util.errors import UsageError
from pytest_connections.connections.formats import Skipped, read_puzzles
from pytest_connections.connections.formats.fields import NAMES
from pytest_connections.connections.formats.records import MAX_BYTES
from pytest_connections.connections.puzzle import Color

FIRST = {
    "Trees": ["OAK", "ELM", "ASH", "FIR"],
    "Nothing doing": ["NO", "NA", "NULL", "FALSE"],
    "Numbers, in films": ["007", "20,000", "1.50", "2001"],
    'Said with "tea"': ["POT", "CAFÉ", "M&M", "绿茶"],
}
SECOND = {
    "Fish": ["COD", "EEL", "RAY", "GAR"],
    "Metals": ["TIN", "IRON", "GOLD", "LEAD"],
    "Coins": ["DIME", "CENT", "EURO", "PESO"],
    "Sun___": ["DAY", "SET", "DIAL", "BURN"],
}
COLORS = list(Color)
WORD_HEADER = ["Game ID", "Puzzle Date", "Word", "Group Name", "Group Level"]
GROUP_HEADER = ["Game #", "Date", "True Topic", "Level", "Word 1", "Word 2", "Word 3", "Word 4"]


@pytest.fixture
def read(tmp_path):
    def read(name, content):
        if not isinstance(content, str | bytes):
            content = json.dumps(content)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_puzzles(tmp_path / name)

    return read


def board(puzzle):
    return {group.name: list(group.words) for group in puzzle.groups}


def boards(found):
    return [board(puzzle) for puzzle in found.puzzles]


def colors(puzzle):
    return [group.color for group in puzzle.groups]


def ids(found):
    return [puzzle.id for puzzle in found.puzzles]


def record(groups, **fields):
    return {**fields, "groups": [{"name": name, "words": words} for name, words in groups.items()]}


def numbered(count):
    """As many different boards as a test needs."""
    return [{name: [f"{word}{n}" for word in words] for name, words in SECOND.items()} for n in range(count)]


def levelled(groups):
    return [(level, name, words) for level, (name, words) in enumerate(groups.items())]


def word_rows(groups, id="7", date="2024-01-31"):
    return [[id, date, words[i], name, level] for i in range(4) for level, name, words in levelled(groups)]


def group_rows(groups, id="7", date="2024-01-31"):
    return [[id, date, name, level, *words] for level, name, words in levelled(groups)]


def table(*rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return text.getvalue()


each_table = pytest.mark.parametrize(
    ("header", "rows"), [(WORD_HEADER, word_rows), (GROUP_HEADER, group_rows)], ids=["words", "groups"]
)

# Layouts

ANSWERS = [{"level": level, "group": name, "members": words} for level, name, words in levelled(FIRST)]
COLORED = [{"name": name, "color": COLORS[n].value, "words": words} for n, name, words in levelled(FIRST)]
BY_NAME = {name: {"level": level, "members": words} for level, name, words in levelled(FIRST)}
CARDS = [{"title": name, "cards": [{"content": word} for word in words]} for name, words in FIRST.items()]
HEAD = {"id": 7, "date": "2024-01-31"}
LAYOUTS = {
    "groups.yml": yaml.safe_dump({"puzzles": [{**HEAD, "groups": COLORED}]}),
    "answers.json": [{**HEAD, "answers": ANSWERS}],
    "2024-01-31.json": {"id": 7, "groups": BY_NAME, "startingGroups": []},
    "cards.jsonl": {"id": 7, "print_date": "2024-01-31", "categories": CARDS},
    "by-date.json": {"2024-01-31": {"gameId": 7, "groups": COLORED}},
    "by-id.json": {"puzzles": {"7": {"date": "2024-01-31", "groups": COLORED}}},
    "by-colour.json": {**HEAD, "groups": {g["color"]: {"name": g["name"], "words": g["words"]} for g in COLORED}},
    "wrapped.json": {**HEAD, "data": {"solution": {"groups": COLORED}}},
    "rows.json": [dict(zip(WORD_HEADER, row, strict=True)) for row in word_rows(FIRST)],
    "words.csv": table(WORD_HEADER, *word_rows(FIRST)),
    "groups.CSV": table(GROUP_HEADER, *group_rows(FIRST)),
    "groups.txt": table(GROUP_HEADER, *group_rows(FIRST), delimiter="\t"),
    "word-four-times.csv": table([*GROUP_HEADER[:4], *["Word"] * 4], *group_rows(FIRST)),
    "one-cell.csv": table([*GROUP_HEADER[:4], "Words"], *([*r[:4], ", ".join(r[4:])] for r in group_rows(FIRST))),
    "pandas.csv": table([*GROUP_HEADER[:4], "members"], *([*r[:4], r[4:]] for r in group_rows(FIRST, id="7.0"))),
}


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_puzzle(read, name):
    [puzzle] = read(name, LAYOUTS[name]).puzzles
    assert (puzzle.id, puzzle.date) == ("7", datetime.date(2024, 1, 31))
    assert board(puzzle) == FIRST
    assert colors(puzzle) == COLORS


@pytest.mark.parametrize(
    "content",
    [
        [record(FIRST)["groups"], record(SECOND)["groups"]],
        [*record(FIRST)["groups"], *record(SECOND)["groups"]],
        [{"groups": FIRST}, {"groups": SECOND}],
        f"{json.dumps(record(FIRST))}\n\n{json.dumps(record(SECOND))}\n",
    ],
    ids=["lists of groups", "a list of groups", "words by name", "lines"],
)
def test_bare_layouts(read, content):
    assert boards(read("p.json", content)) == [FIRST, SECOND]


def test_themes_to_words_alone_in_a_list_or_under_dates(read):
    assert boards(read("p.json", FIRST)) == [FIRST]
    assert boards(read("p.json", [FIRST, SECOND])) == [FIRST, SECOND]
    assert boards(read("p.jsonl", f"{json.dumps(FIRST)}\n{json.dumps(SECOND)}")) == [FIRST, SECOND]
    found = read("p.yml", yaml.safe_dump({"2024-05-01": FIRST, "2024-05-02": SECOND}))
    assert (ids(found), boards(found)) == (["2024-05-01", "2024-05-02"], [FIRST, SECOND])
    assert colors(found.puzzles[0]) == [None] * 4


@pytest.mark.parametrize("theme", ["GAMES", "Categories", "WORDS", "Date", "TAGS", "CARDS", "Color", "SOLUTIONS"])
@pytest.mark.parametrize("saved", [lambda p: p, lambda p: [p], lambda p: {"2024-05-01": p}])
def test_a_theme_may_have_the_name_of_a_field(read, theme, saved):
    puzzle = {theme if name == "Fish" else name: words for name, words in SECOND.items()}
    assert boards(read("p.json", saved(puzzle))) == [puzzle]


def test_themes_to_words_beside_details(read):
    [puzzle] = read("p.json", {**HEAD, "tags": ["easy"], **FIRST}).puzzles
    assert (puzzle.id, puzzle.date, puzzle.tags, board(puzzle)) == ("7", datetime.date(2024, 1, 31), ("easy",), FIRST)


def test_a_theme_that_lacks_a_word_is_reported(read):
    found = read("p.json", {"2024-05-01": FIRST, "2024-05-02": SECOND | {"Fish": ["COD"]}})
    assert found.skipped == [Skipped("2024-05-02", "not four by four: its groups have 1, 4, 4, 4 words")]


def test_unquoted_yaml_is_text(read):
    [puzzle] = read(
        "p.yaml",
        """
        id: 007
        date: null
        difficulty: 4.0
        groups:
          - {name: NO, words: [NO, ON, yes, null]}
          - {name: Numbers, words: [007, 1.50, 1e3, 12:30]}
          - {name: Others, words: [TRUE, ~, 2024-01-31, .inf]}
          - {name: Padded, words: [" A ", B  C, d, E]}
        """,
    ).puzzles
    assert (puzzle.id, puzzle.date, puzzle.difficulty) == ("007", None, "4.0")
    assert board(puzzle) == {
        "NO": ["NO", "ON", "yes", "null"],
        "Numbers": ["007", "1.50", "1e3", "12:30"],
        "Others": ["TRUE", "~", "2024-01-31", ".inf"],
        "Padded": ["A", "B  C", "d", "E"],
    }


def test_yaml_documents_aliases_and_merges(read):
    text = (
        f"usual: &usual {{difficulty: easy, id: 0}}\npuzzles: [{{<<: *usual, id: 1, groups: {FIRST}}}]\n"
        f"---\ngroups: {SECOND}\n---\n"
    )
    assert [(p.id, p.difficulty) for p in read("p.yml", text).puzzles] == [("1", "easy"), ("2", None)]


def test_json_numbers_stay_as_written(read):
    text = json.dumps(record(FIRST)).replace('"1.50"', "1.50").replace('"2001"', "2001")
    assert boards(read("p.json", text)) == [FIRST]


def test_tags_are_the_union_in_one_spelling(read):
    tagged = record(FIRST, tags=["words", "Easy"])
    tagged["groups"][0]["tags"] = "nature, words"
    found = read("p.json", [tagged, record(SECOND, tag="EASY.")])
    assert [puzzle.tags for puzzle in found.puzzles] == [("Easy", "nature", "words"), ("Easy",)]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([3, 2, 1, 0], COLORS[::-1]),
        ([1, 2, 3, 4], COLORS),
        (["Yellow", "GREEN.", " blue", "red"], [*COLORS[:3], None]),
        ([0, 1.0, "2", None], [*COLORS[:3], None]),
        ([None, 1, 2, 3], [None] * 4),
        ([0, 0, 1, 1], [None] * 4),
        ([-1] * 4, [None] * 4),
        ([None] * 4, [None] * 4),
    ],
)
def test_colors(read, levels, expected):
    answers = [group | {"level": level} for group, level in zip(ANSWERS, levels, strict=True)]
    assert colors(read("p.json", {"answers": answers}).puzzles[0]) == expected


def test_order_is_no_level_in_categories_without_cards(read):
    assert colors(read("p.json", {"categories": record(FIRST)["groups"]}).puzzles[0]) == [None] * 4


def test_a_difficulty_column_is_the_puzzles_or_each_groups(read):
    header = [name.replace("Level", "Difficulty") for name in GROUP_HEADER]
    rated = [[*row[:3], "3.5", *row[4:]] for row in group_rows(SECOND, id="8")]
    first, second = read("p.csv", table(header, *group_rows(FIRST), *rated)).puzzles
    assert (first.difficulty, colors(first)) == (None, COLORS)
    assert (second.difficulty, colors(second)) == ("3.5", [None] * 4)


# Ids, folders and what is left out


def test_an_id_falls_back_on_the_date_then_the_file_then_the_position(read):
    a, b, c = numbered(3)
    found = read("p.json", [record(a, id="007"), record(b, date="2024/06/03"), record(c)])
    assert ids(found) == ["007", "2024-06-03", "3"]
    assert ids(read("picnic.json", record(a))) == ["picnic"]
    assert ids(read("nyt_20240603.json", record(a))) == ["2024-06-03"]
    assert ids(read("saved-2024-06-03.json", [record(a), record(b)])) == ["1", "2"]


def test_a_folder_is_read_by_name(tmp_path):
    a, b, c = numbered(3)
    (tmp_path / "c").mkdir()
    for name, groups in {"c/deep.json": c, "b.yml": b, "a.json": a, "d.json": a}.items():
        (tmp_path / name).write_text(json.dumps(record(groups)))
    for name in ["._a.json", "~$a.csv", "LICENSE.txt", "README.md"]:
        (tmp_path / name).write_text("not a puzzle")
    found = read_puzzles(tmp_path)
    assert ids(found) == ["a", "b", "deep"]
    assert found.duplicates == [Skipped("d", "the same puzzle as a")]


@pytest.mark.parametrize(
    ("unplayable", "reason"),
    [
        (record(SECOND | {"Fish": ["COD", "EEL", "RAY"]}), "not four by four"),
        (record(SECOND | {"Fish": ["COD", "EEL", "RAY", "tin"]}), "is repeated"),
        (record(SECOND | {"Fish": ["COD", "EEL", "RAY", float("nan")]}), "no text"),
        (record(SECOND | {"Fish": [{"image_alt_text": word} for word in SECOND["Fish"]]}), "pictures"),
        ({"status": "ERROR", "date": "never"}, "no groups"),
        (None, "no groups"),
    ],
)
def test_an_unplayable_puzzle_is_skipped(read, unplayable, reason):
    found = read("p.json", [record(FIRST), unplayable])
    [skipped] = found.skipped
    assert boards(found) == [FIRST]
    assert skipped.id == "2"
    assert reason in skipped.reason


def test_describe(read):
    reordered = {name.upper(): words[::-1] for name, words in reversed(FIRST.items())}
    puzzles = [
        {**HEAD, "answers": ANSWERS},
        record(SECOND, id=7, date="2023-12-01"),
        record(numbered(1)[0]),
        record(reordered, id=9),
        record({"Trees": FIRST["Trees"]}, id=10),
    ]
    assert read("p.json", puzzles).describe().splitlines() == [
        "5 puzzles: 3 to play, 1 skipped, 1 doubled",
        "Dates: 2023-12-01 to 2024-01-31 (1 without a date)",
        "Colours: known for 1 of 3",
        "Ids that different puzzles share: 7",
        "Skipped:",
        "  10: not four by four: its groups have 4 words",
        "Doubled, and played once:",
        "  9: the same puzzle as 7",
    ]


def test_a_file_with_nothing_playable_is_no_error(read):
    found = read("p.json", record({"Trees": FIRST["Trees"]}))
    assert found.describe().startswith("1 puzzle: 0 to play, 1 skipped")


# Tables

SAVED = {
    "bom": lambda rows: "\ufeff" + table(*rows),
    "crlf": lambda rows: table(*rows, lineterminator="\r\n"),
    "cr": lambda rows: table(*rows, lineterminator="\r"),
    "semicolons": lambda rows: "sep=;\n" + table(*rows, delimiter=";"),
    "tabs": lambda rows: table(*rows, delimiter="\t"),
    "quoted": lambda rows: table(*rows, quoting=csv.QUOTE_ALL).replace('","', '", "'),
    "header": lambda rows: table([f" {name.upper().replace(' ', '_')} " for name in rows[0]], *rows[1:]),
    "title": lambda rows: table(["Word groups; my own"], [], *rows),
    "empty rows": lambda rows: table(*rows[:3], [], [" "], *rows[3:], [""] * 9),
    "header again": lambda rows: table(*rows[:3], rows[0], *rows[3:]),
    "other columns": lambda rows: table(*(["x", *row, ""] for row in rows)),
    "reversed columns": lambda rows: table(*(row[::-1] for row in rows)),
    "sorted": lambda rows: table(rows[0], *sorted(rows[1:], key=lambda row: str(row[3]))),
}


@each_table
@pytest.mark.parametrize("saved", SAVED)
def test_a_spreadsheets_habits_change_nothing(read, header, rows, saved):
    clean = [header, *rows(FIRST), *rows(SECOND, id="8")]
    found = read("p.csv", SAVED[saved](clean))
    assert {p.id: board(p) for p in found.puzzles} == {"7": FIRST, "8": SECOND}
    assert not found.skipped


@each_table
def test_rows_without_words_are_listed(read, header, rows):
    found = read("p.csv", table(header, ["Week one"], *rows(FIRST)))
    assert boards(found) == [FIRST]
    assert "Ignored rows without words: line 2" in found.describe()


@each_table
@pytest.mark.parametrize("key", [("7", "2024-01-31"), ("7", ""), ("", "2024-01-31"), ("", "")])
def test_puzzles_that_share_an_id_or_date_or_have_neither_stay_apart(read, header, rows, key):
    assert boards(read("p.csv", table(header, *rows(FIRST, *key), *rows(SECOND, *key)))) == [FIRST, SECOND]


@each_table
def test_a_broken_puzzle_does_not_take_its_namesake_with_it(read, header, rows):
    [other] = numbered(1)
    found = read("p.csv", table(header, *rows(FIRST)[1:], *rows(other, id="8"), *rows(SECOND)))
    assert boards(found) == [other, SECOND]
    assert [skipped.id for skipped in found.skipped] == ["7"]


@each_table
def test_rows_that_do_not_divide_into_boards_are_not_guessed(read, header, rows):
    found = read("p.csv", table(header, *rows(FIRST, "", "")[1:], *rows(SECOND, "", "")))
    assert not found.puzzles
    assert "from line 2 on. If they are several puzzles, give each its own id" in found.skipped[0].reason


def test_interleaved_puzzles_of_one_id_are_not_mixed(read):
    by_level = sorted(group_rows(FIRST) + group_rows(SECOND), key=lambda row: row[3])
    found = read("p.csv", table(GROUP_HEADER, *by_level))
    assert (len(found.puzzles), len(found.skipped)) == (0, 1)


def test_shuffled_words_of_one_id_are_not_mixed(read):
    first, second = word_rows(FIRST), word_rows(SECOND)
    found = read("p.csv", table(WORD_HEADER, *first[:8], *second, *first[8:]))
    assert (len(found.puzzles), len(found.skipped)) == (0, 1)


def test_merged_cells(read):
    rows = [
        [id if level == i == 0 else "", "", word, "" if i else name, "" if i else level]
        for id, groups in [("7", FIRST), ("8", SECOND)]
        for level, name, words in levelled(groups)
        for i, word in enumerate(words)
    ]
    found = read("p.csv", table(WORD_HEADER, *rows))
    assert (ids(found), boards(found)) == (["7", "8"], [FIRST, SECOND])


@pytest.mark.parametrize(("written", "count"), [("Tres", 1), ("Nothing doing", 4)])
def test_levels_tell_groups_apart_where_names_do_not(read, written, count):
    [puzzle] = read("p.csv", table(WORD_HEADER, *word_rows(FIRST)).replace("Trees", written, count)).puzzles
    assert [list(group.words) for group in puzzle.groups] == list(FIRST.values())


# Dates


def dated(*dates):
    return [record(groups, date=date) for groups, date in zip(numbered(len(dates)), dates, strict=True)]


@pytest.mark.parametrize(
    "written",
    [
        *("2024-01-31", "2024/1/31", "20240131", "2024-01-31T23:30:00-05:00", "2024年1月31日", "45322"),
        *("31.01.2024", "1/31/2024 0:00", "1/31/24", "31 Jan 2024", "Wednesday, January 31st, 2024"),
    ],
)
def test_date_spellings(read, written):
    assert ids(read("p.json", dated(written))) == ["2024-01-31"]


@pytest.mark.parametrize(
    ("dates", "first"),
    [
        (["01/02/2024", "13/02/2024"], "2024-02-01"),
        (["1/2/2024", "02/13/2024"], "2024-01-02"),
        (["25-Jun-24", "3-Jul-24"], "2024-06-25"),
        (["02/02/2024"], "2024-02-02"),
    ],
)
def test_other_dates_settle_an_ambiguous_one(read, dates, first):
    assert ids(read("p.json", dated(*dates)))[0] == first


@pytest.mark.parametrize("others", [[], ["2024-02-13"], ["13.02.2024"], ["13/02/2024", "02/14/2024"]])
def test_an_unsettled_date_is_refused(read, others):
    message = r"record 1: the date '01/02/2024' could be 2024-01-02 or 2024-02-01.*YYYY-MM-DD"
    with pytest.raises(UsageError, match=message):
        read("p.json", dated("01/02/2024", *others))


# Refusals

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))
REFUSED = {
    "empty.csv": (" \n", "the file is empty"),
    "none.json": ("[]", "holds no puzzles"),
    "header.csv": (table(WORD_HEADER), "holds no puzzles"),
    "sheet.xlsx": ("PK", "CSV UTF-8"),
    "windows.csv": ("Word,Group\nCAFÉ,Places".encode("cp1252"), "line 2: not UTF-8.*Save the file as UTF-8"),
    "wide.csv": ("Word,Group".encode("utf-16"), "line 1: not UTF-8"),
    "tiles.json": ({"tiles": ["A"]}, r"line 1: unknown layout.*\['tiles'\].*accepted layouts"),
    "columns.csv": ("Word,Score\nA,1", "line 1: no header.*'Word,Score'.*accepted layouts"),
    "twice.csv": ("Word,Group,group\nA,B,C", "line 1: two columns are called 'Group'"),
    "comma.csv": ("Group,Word\n\nSums,20,000", "line 3: 3 cells under 2 column names"),
    "quote.csv": ('Group,Word\nA,"B\nC,D', "line 2: not valid CSV"),
    "date.csv": (table(WORD_HEADER, *word_rows(FIRST, date="June 2024")), "line 2: 'June 2024' is not a date"),
    "date.yml": (f"puzzles:\n- date: 2024-02-30\n  groups: {SECOND}", "line 2: '2024-02-30' is not a date"),
    "cut.jsonl": ('{"id": 1}\n{"id": ', "line 2, column 8: not valid JSON"),
    "key.json": ('{"groups": [], "groups": []}', "line 1: the key 'groups' is repeated"),
    "key.yml": ("- id: 1\n  id: 2", "line 2: the key 'id' is repeated"),
    "tab.yml": ("puzzles:\n\t- id: 1", "line 2: not valid YAML"),
    "control.yml": ("id: é\nname: \x00", "line 2: not valid YAML"),
    "star.yml": ("words: [*NSYNC]", r"line 1: YAML reads \*NSYNC as an alias"),
    "bang.yml": ("words: [!WOW NOW]", "line 1: YAML reads '!WOW' as a tag"),
    "loop.yml": ("puzzles: &all [*all]", "line 1: .* alias"),
    "bomb.yml": (BOMB, r"line \d+: aliases stand for over"),
    "deep.yml": ("[" * 200_000, "line 1: .*nest"),
    "deep-block.yml": ("- " * 200_000, "line 1: nested too deeply"),
    "deep.json": ("[" * 200_000, "line 1: nested too deeply"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_refusal_names_the_file_the_place_and_the_cause(read, name):
    content, message = REFUSED[name]
    with pytest.raises(UsageError, match=f"(?s){name}.*{message}"):
        read(name, content)


def test_paths_with_nothing_to_read(tmp_path):
    with pytest.raises(UsageError, match=r"missing\.csv: cannot be read"):
        read_puzzles(tmp_path / "missing.csv")
    with pytest.raises(UsageError, match="the folder has no puzzle files"):
        read_puzzles(tmp_path)


def test_the_size_limit_covers_a_whole_folder(tmp_path):
    for name in ["a.json", "b.json"]:
        with (tmp_path / name).open("wb") as file:
            file.truncate(MAX_BYTES // 2 + 1)
    with pytest.raises(UsageError, match="over the limit of 50 MB"):
        read_puzzles(tmp_path)


FIELD_NAMES = st.sampled_from([names[0] for names in NAMES.values()] + ["categories", "cards", "word1", "7"])
ANY_DATA = st.recursive(
    st.none() | st.booleans() | st.floats() | st.text(max_size=8) | st.sampled_from([COLORED, BY_NAME, CARDS]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(FIELD_NAMES, inner, max_size=4),
    max_leaves=12,
)
ANY_TABLE = st.text('ab1,;"\n [', max_size=60).map(lambda body: "id,date,group,words\n" + body)


@given(suffix=st.sampled_from(["json", "yml", "csv"]), text=ANY_DATA.map(json.dumps) | ANY_TABLE | st.text())
def test_any_file_is_read_or_refused_by_name(tmp_path_factory, suffix, text):
    path = tmp_path_factory.getbasetemp() / f"any.{suffix}"
    path.write_text(text, encoding="utf-8")
    try:
        outcome = read_puzzles(path).describe()
    except UsageError as error:
        outcome = str(error)
    assert outcome.startswith(str(path)) or " to play, " in outcome


def test_importing_the_reader_loads_nothing_slow():
    code = "import sys, pytest_connections.connections.formats; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"dspy", "pytest", "yaml"} & set(loaded)


# Real files


@pytest.mark.parametrize(
    ("name", "playable", "skipped", "doubled", "colored"),
    [
        ("kaggle.csv", 625, [], [], 625),
        ("matsonj.yml", 41, [], [], 41),
        ("eyefyre.json", 1162, ["660"], [], 830),
        ("hf_tm21cy.json", 652, [], [], 0),
        ("nyt_v1_daily", 7, ["672"], [], 7),
        ("nyt_v2_2026-09-14.json", 1, [], [], 1),
        ("nyt_v2_bonus_3x3.json", 0, ["1270"], [], 0),
        ("csymes_v2like.jsonl", 1168, [], [], 1168),
        ("globalgroup_en.csv", 299, [], [Skipped("133", "the same puzzle as 74")], 0),
        ("globalgroup_zh.csv", 300, [], [], 0),
    ],
)
def test_real_files(real_data, name, playable, skipped, doubled, colored):
    found = read_puzzles(real_data / "puzzles" / name)
    assert len(found.puzzles) == playable
    assert [entry.id for entry in found.skipped] == skipped
    assert found.duplicates == doubled
    assert sum(all(colors(puzzle)) for puzzle in found.puzzles) == colored


@pytest.mark.parametrize(
    ("name", "message"),
    [("wyolum_tiles_only.json", "unknown layout"), ("broken_v1_literal_newlines.json", "not valid JSON")],
)
def test_real_files_that_are_refused(real_data, name, message):
    with pytest.raises(UsageError, match=message):
        read_puzzles(real_data / "puzzles" / name)


@pytest.mark.parametrize(
    ("name", "other_words"),
    [
        ("kaggle.csv", []),
        ("matsonj.yml", []),
        ("eyefyre.json", ["2023-07-19", "2024-09-20"]),
        ("hf_tm21cy.json", ["2023-07-19", "2023-12-12", "2024-09-20"]),
    ],
)
def test_real_copies_agree_on_identity(real_data, name, other_words):
    archive = {puzzle.identity for puzzle in read_puzzles(real_data / "puzzles/csymes_v2like.jsonl").puzzles}
    copy = read_puzzles(real_data / "puzzles" / name).puzzles
    assert sorted(str(puzzle.date) for puzzle in copy if puzzle.identity not in archive) == other_words
