from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.checkpoints.checkpoint import Decoding
from heedful.errors import HeedfulError
from heedful.tasks.results import Translation
from heedful.tasks.rounds import run_rounds, together
from heedful.tasks.translate.attempts import AT_LIMIT, LOOP, SHORT, UNTRANSLATED
from heedful.tasks.translate.literals import missing_literals
from heedful.tasks.translate.loops import loops
from heedful.tasks.translate.predict import translate, translating
from heedful.tasks.translate.repair import IN_PIECES
from heedful.tasks.translate.segments import segment

FEE = "Hello {user}, your fee rose from Rs. 4,200 to Rs. 5,050 for %d seats."


def test_the_layout_is_kept_and_equal_sentences_are_translated_once(model, scripted):
    asked = scripted(lambda source, _: source.upper())
    texts = ["  One goes.  Two go.\tOne goes.\r\n\r\n-----\nTwo go. ", "", " ", "🙂", "12.5%", "https://example.org/a"]
    assert translate(model, texts) == [Translation(texts[0].upper()), *map(Translation, texts[1:])]
    assert asked == ["One goes.", "Two go."]


def test_the_prefix_goes_before_every_sentence(model, scripted):
    asked = scripted(lambda *_: "x")
    prefixed = replace(model, decoding=Decoding(prefix="to Hindi: "))
    translate(prefixed, ["One goes. Two go."])
    translate(prefixed, ["Three."], prefix="")
    assert asked == ["to Hindi: One goes.", "to Hindi: Two go.", "Three."]


def test_all_of_a_very_long_sentence_is_translated(model, scripted):
    asked = scripted(lambda source, _: source.upper())
    texts = ["One goes.", "", " ".join(f"school{number}" for number in range(3000)), "z" * 1000]
    assert translate(model, texts) == [Translation(text.upper()) for text in texts]
    assert {word for piece in asked if "school" in piece for word in piece.split()} == set(texts[2].split())


def test_a_long_sentence_is_split_at_its_clauses(model):
    text = ", ".join(["Raghav goes to school in Delhi"] * 30)
    (spans,), _ = segment(model, [text], "")
    assert len(spans) > 1 and all(text[start:end].endswith("Delhi,") for start, end in spans[:-1])


@given(
    st.lists(st.sampled_from(["a", "school ", ", ", ". ", "\n", " " * 90, "कि", "中" * 30, "e" + "\u0301" * 70, "1"]))
)
def test_segments_fit_and_hold_every_letter(model, parts):
    text = "".join(parts * 5)
    (spans,), sources = segment(model, [text], "go: ")
    pieces = [text[start:end] for start, end in spans]
    assert all(len(sources[piece]) <= model.network.config.input_limit and piece == piece.strip() for piece in pieces)
    assert list(filter(str.isalpha, "".join(pieces))) == list(filter(str.isalpha, text))


@pytest.mark.parametrize(
    ("first", "second", "expected"),
    [
        ("रद्द रद्द रद्द रद्द", "रद्द करें", Translation("रद्द करें")),
        ("", "रद्द करें", Translation("रद्द करें")),
        ("धीरे-धीरे", "x", Translation("धीरे-धीरे")),
        ("no no no", "no no no", Translation("no no no", [LOOP])),
        (" ", "\n", Translation("Cancel", [UNTRANSLATED])),
        ("one\r\ntwo\u2028three\n", "x", Translation("one two three")),
    ],
)
def test_loops_and_empty_output_are_retried_then_flagged(model, scripted, first, second, expected):
    scripted(lambda _, decoding: second if decoding.no_repeat_ngram else first)
    assert translate(model, ["Cancel"]) == [expected]


def test_lost_literals_come_back_where_the_model_puts_their_stand_ins(model, scripted):
    scripted(lambda source, _: " ".join(word for word in reversed(source.split()) if len(word) < 4))
    [result] = translate(model, ["pay 4,200 to {user} at https://a.org/x1 by 10:30"])
    assert result == Translation("10:30 by https://a.org/x1 at {user} to 4,200 pay")


def test_a_model_that_drops_every_number_translates_around_them(model, scripted):
    scripted(lambda source, _: "".join(filter(str.isalpha, source)).upper() + "।")
    assert translate(model, ["Pay 4,200 for %d seats"]) == [Translation("PAY 4,200 FOR %d SEATS।", [IN_PIECES])]


@given(
    st.lists(
        st.sampled_from(["go ", "to", " ", ", ", "4,200", "17", "{user}", "%d ", "www.a.org/7 ", "H1N1", "३५", "👩‍💻"])
    )
)
def test_no_literal_is_lost_unflagged_whatever_the_model_writes(model, parts):
    text = "".join(parts[:4])
    [result] = translate(model, [text])
    assert {f"missing {literal}" for literal in missing_literals(text, result.text)} <= set(result.flags)


def test_what_is_doubtful_is_flagged(model, scripted):
    asked = scripted(lambda *_: "दो सीटें")
    assert translate(model, ["2 seats"]) == [Translation("दो सीटें", ["missing 2"])]
    assert len(asked) == 1
    scripted(lambda *_: "राघव")
    assert translate(model, ["Raghav goes to school in Delhi " * 6])[0].flags == [SHORT]


def test_a_full_stop_that_replaces_a_danda_gets_a_space(model, scripted):
    scripted(lambda *_: "It came.")
    assert translate(replace(model, languages=("hi", "en")), ["बस आ गई।सब बैठ गए॥"])[0].text == "It came. It came."


@pytest.mark.parametrize(
    ("source", "output", "missing"),
    [
        (FEE, "{user} %d ४,२०० ५०५०", []),
        ("1,000,000 or 3.5", "10,00,000 oder 3,5", []),
        ("4,200", "4\u202f200", []),
        ("4 200 euros", "4,200 euros", []),
        ("3.5 and 12", "35 and 120", ["3.5", "12"]),
        ("2 by 2", "2", ["2"]),
        ("See https://a.org/x1?y=2.", "https://a.org/x1?y=2 देखें।", []),
        ("See www.a.org, or b@c.in", "www.a.org b @ c.in", ["b@c.in"]),
        ("{{name}} ${sum} %(n)s %1$s {}", "", ["{{name}}", "${sum}", "%(n)s", "%1$s", "{}"]),
        ("20% of it, 5%s", "20 5", []),
        ("$5 or ₹6", "5 € oder 6 रुपये", ["$"]),
        ("-5 or 3-4", "5 oder 3 bis 4", ["-5"]),
        ("@asha #rain --dry-run max_len f() <file>", "", ["@asha", "#rain", "--dry-run", "max_len", "f()", "<file>"]),
        ("a.org/help, b.csv, ~/x/y and/or C:\\a\\b.", "", ["a.org/help", "b.csv", "~/x/y", "C:\\a\\b"]),
        ("NW1 6XE, AB-123-X, COVID-19", "1 6 123 19", ["NW1 6XE", "AB-123-X"]),
    ],
)
def test_missing_literals(source, output, missing):
    assert missing_literals(source, output) == missing


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("Slowly", "वह धीरे-धीरे चला, धीरे-धीरे", False),
        ("Go", "in the house in the house", True),
        ("Go", "a b a b c", False),
        ("Go", "a b a b a b", True),
        ("Go", "Donaudampfdampfdampfdampfdampfdampf", True),
        ("No, no, no!", "Nein, nein, nein!", False),
        ("A billion", "1000000000", False),
    ],
)
def test_loops(source, output, expected):
    assert loops(source, output) == expected


def test_a_network_that_never_ends_is_bounded_and_flagged(model):
    texts = ["Cancel", "OUT OF STOCK", "Raghav goes to school in Delhi. " * 2]
    results = translate(model, texts)
    assert results == [translate(model, [text])[0] for text in texts]
    for text, result in zip(texts, results, strict=True):
        assert AT_LIMIT in result.flags and len(result.text.splitlines()) == 1 and len(result.text) < 40 * len(text)


def test_raw_gives_the_text_whole_and_returns_it_untouched(model, scripted):
    asked = scripted(lambda *_: "no no no\n")
    assert translate(model, ["One. Two 3.", " "], raw=True) == [Translation("no no no\n"), Translation()]
    assert asked == ["One. Two 3."]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"raw": True}, "at most 95"),
        ({"beam": 0}, "beam"),
        ({"format": "pdf"}, "The formats are text, html"),
        ({"format": "srt"}, "not subtitles"),
        ({"raw": True, "glossary": {}}, "no glossary"),
        ({"max_tokens": 0}, "max_tokens"),
        ({"prefix": "z" * 99}, "prefix"),
    ],
)
def test_mistakes_are_named(model, options, message):
    with pytest.raises(HeedfulError, match=message):
        translate(model, ["school " * 200], **options)


def test_a_long_translation_gets_more_room_and_no_ban(model, scripted):
    long = " ".join(f"{first}{second}" for first in "pq" for second in "uvwx")
    scripted(lambda _, decoding: "banned" if decoding.no_repeat_ngram else long, cut=True)
    assert len(model.tokenizer.encode([long])[0]) > 2 * (len(model.tokenizer.encode(["Delhi school"])[0]) + 6)
    assert translate(model, ["Delhi school"]) == [Translation(long)]


@pytest.mark.parametrize(
    ("text", "asked_again"),
    [
        ("the 1021st seat", "the 21st seat"),
        ("the 7,011th seat", "the 15th seat"),
        ("in 1947", "in 2010"),
        ("{name} has %d", "X1 has 23"),
        ("1 seat for $4,200", "1 seat for 23"),
    ],
)
def test_a_stand_in_has_the_grammar_of_what_it_hides(model, scripted, text, asked_again):
    asked = scripted(lambda source, _: source if source != text else "lost" + " 1" * text.startswith("1 "))
    assert translate(model, [text]) == [Translation(text)]
    assert asked[:2] == [text, asked_again]


def test_a_stand_in_of_another_kind_is_flagged(model, scripted):
    scripted(lambda source, _: source if source.startswith("23") else "7 seats")
    assert translate(model, ["1 seat", "{name} left"]) == [
        Translation("1 seat", ["grammar may not fit 1"]),
        Translation("{name} left", ["grammar may not fit {name}"]),
    ]


def test_the_fee_is_one_sentence_and_keeps_each_amount_once(model, scripted):
    asked = scripted(lambda source, _: " ".join(word for word in source.split() if len(word) < 4))
    [result] = translate(model, [FEE])
    assert asked[0] == FEE and not result.flags
    assert [result.text.count(each) for each in ("{user}", "4,200", "5,050", "%d")] == [1, 1, 1, 1]


@pytest.mark.parametrize(
    ("layout", "pieces"),
    [
        ("## 2. {}", 1),
        ("  - [x] {}", 1),
        ("> * {}", 1),
        ("b) {}", 1),
        ("🙂 {}", 1),
        ("| {} | 12 | {} |", 2),
        ("{}\t{}", 2),
        ("{}\\n{}", 2),
    ],
)
def test_the_layout_of_lists_and_tables_is_not_shown_to_the_model(model, scripted, layout, pieces):
    asked = scripted(lambda *_: "स्कूल")
    assert translate(model, [layout.format(*["to school"] * pieces)]) == [Translation(layout.format(*["स्कूल"] * pieces))]
    assert asked == ["to school"]


def test_capitals_and_titles_reach_the_model_in_the_case_that_it_knows(model, scripted):
    asked = scripted(lambda source, _: source)
    results = translate(model, ["RAGHAV GOES TO DELHI, {user}", "Raghav Goes To School", "WHO", "I met School."])
    assert asked == ["Raghav goes to Delhi, {user}", "Raghav goes to school", "WHO", "I met School."]
    assert results[0].text == "RAGHAV GOES TO DELHI, {user}"


def test_a_text_is_translated_the_same_alone_and_beside_long_and_odd_ones(model):
    texts = ["Cancel", "go to 4,200 <b>schools</b>", "school " * 200, "🙂", "OUT OF STOCK", "-----", "\0\u202e x"]
    assert translate(model, texts) == [translate(model, [text])[0] for text in texts]


def test_jobs_that_share_rounds_give_what_they_would_alone(model):
    texts = ["Pay 4,200.", "-----", "Raghav goes."]
    jobs = together([translating(model, [text]) for text in texts])
    assert run_rounds(model, jobs) == [translate(model, [text]) for text in texts]


def test_an_output_that_rambles_to_its_limit_goes_on_from_its_first_repeat_under_the_ban(model, scripted):
    rambling = " ".join(f"to school {letter}" for letter in "abcdefghijklmnop")
    asked = scripted(lambda _, decoding: "banned" if decoding.no_repeat_ngram else rambling, cut=True)
    assert translate(model, ["Delhi"]) == [Translation("to school a banned")] and len(asked) == 2


def test_rupees_stay_with_their_amount(model, scripted):
    scripted(lambda source, _: "राघव" if any(map(str.isdecimal, source)) else source.upper())
    assert translate(model, ["Pay Rs. 4,200 now"])[0].text == "PAY Rs. 4,200 NOW"
