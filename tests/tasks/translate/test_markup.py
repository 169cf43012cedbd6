import html
import re
from collections import Counter
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heedful.tasks.translate.page_tags import tokens_of
from heedful.tasks.translate.placing import GUESSED
from heedful.tasks.translate.predict import translate


def translated(model, text, format="html", **options):
    return translate(model, [text], format=format, **options)[0].text


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        ("<p>Ravi saw <b>red cars</b> today.</p>", "<p>TODAY <b>CARS RED</b> SAW RAVI.</p>"),
        ("<a href=x>old <i>men</i></a> sell <B>cars</B>", "<B>CARS</B> SELL <a href=x><i>MEN</i> OLD</a>"),
        ("<p>\n  Ravi\n  goes.\n</p>\n", "<p>\n  GOES RAVI.\n</p>\n"),
        ("<b>Ravi goes. Asha</b> runs.", "<b>GOES RAVI. RUNS</b> ASHA."),
        ("run <code>a &lt; b. C</code> now", "NOW <code>a &lt; b. C</code> RUN"),
        ("meet <span translate=no>Old <b>Tom</b></span> now", "NOW <span translate=no>Old <b>Tom</b></span> MEET"),
        ("say <i lang=fr>bon jour</i> now", "NOW <i lang=fr>bon jour</i> SAY"),
        ("has 12 m<sup>2</sup> free", "FREE m<sup>2</sup> 12 HAS"),
        ("Ravi goes.<sup>[1]</sup> Asha runs.", "GOES RAVI.<sup>[1]</sup> RUNS ASHA."),
        ("<i class=icon></i> go home<br>come back", "<i class=icon></i> HOME GO<br>BACK COME"),
        ("<a>go home</a> <a>about us</a>", "<a>HOME GO</a> <a>US ABOUT</a>"),
        ("<span>low price</span><span>Buy now</span>", "<span>PRICE LOW</span><span>NOW BUY</span>"),
        ("caf&eacute; &amp; bar &lt;3", "&lt;3 BAR &amp; CAFÉ"),
        ("<img alt='a \"b\" c' src=a.png>", '<img alt="C &quot;B&quot; A" src=a.png>'),
        ("<input placeholder=name value=keep>", '<input placeholder="NAME" value=keep>'),
        ("<title>a <b c</title>", "<title>C &lt;B A</title>"),
        ("<li translate=no>keep me<li>go home", "<li translate=no>keep me<li>HOME GO"),
        (
            "<div translate=no>keep me<p translate=yes>go home</p></div>",
            "<div translate=no>keep me<p translate=yes>HOME GO</p></div>",
        ),
    ],
)
def test_pages(model, backwards, page, expected):
    backwards()
    assert translated(model, page) == expected


@pytest.mark.parametrize(
    "page",
    [
        "<script>if (a<b) write('<p>go home</p>')</script><style>a > b {}</style>",
        "<pre>go <b title='keep me'>home</b></pre><textarea>go home</textarea><!-- go <b>home -->",
        "<p class='x notranslate'>go <img alt='keep me'>home</p><svg><text>go home</text></svg>",
        "<td>&nbsp;</td><td>4,200&#160;&euro;</td><p><code>go home</code></p>",
    ],
)
def test_what_is_not_for_translation_is_untouched(model, backwards, page):
    asked = backwards()
    assert translated(model, page) == page and not asked


@pytest.mark.parametrize(
    ("page", "target", "expected"),
    [
        ("<html lang=en-GB><head><meta charset=latin1>", "hi", '<html lang="hi"><head><meta charset="utf-8">'),
        ("<!doctype html><html>", "ur", '<!doctype html><html lang="ur" dir="rtl"><meta charset="utf-8"/>'),
        (
            "<html lang=en><meta http-equiv=Content-Type content='text/html; charset=cp1252'>",
            None,
            '<html lang=""><meta http-equiv=Content-Type content="text/html; charset=utf-8">',
        ),
    ],
)
def test_the_page_declares_its_new_language_and_encoding(model, page, target, expected):
    assert translated(replace(model, languages=target and ("en", target)), page) == expected


def test_the_models_output_stays_text(model, scripted):
    written = '</p><script>x</script>" onclick="y'
    scripted(lambda *_: written)
    assert (
        translated(model, "<p title=go>go</p>")
        == f'<p title="{html.escape(written)}">{html.escape(written, False)}</p>'
    )


def test_a_guess_is_flagged_with_its_sentence(model, scripted):
    scripted(lambda source, _: "एक दो तीन" if source == "go to school" else "zzz")
    [result] = translate(model, ["go <b>to</b> school"], format="html")
    assert result.flags == [f"{GUESSED}: 'go to school'"] and re.search(r"<b>\S+</b>", result.text)


class Tags(HTMLParser):
    """Lists each element with its ancestors, and fails on tags that cross."""

    def __init__(self, page):
        super().__init__()
        self.path, self.found, self.text = [], Counter(), ""
        self.feed(page)
        self.close()

    def handle_starttag(self, name, attributes):
        self.found[(*self.path, name) if name != "code" else name] += 1  # code is a word, which a pair may take in
        self.path += [name] * (name not in ("br", "img"))

    def handle_endtag(self, name):
        assert self.path.pop() == name

    def handle_data(self, text):
        self.text += text


WORDS = st.sampled_from(
    ["go ", "home", " red cars ", ". ", "Ravi", ", ", " ", "<br>", "<img>", " 42 ", "<code>x</code>"]
)
PAGES = st.recursive(
    WORDS,
    lambda inner: st.builds(
        lambda name, parts: f"<{name}>{''.join(parts)}</{name}>",
        st.sampled_from(["b", "a", "span", "div", "i"]),
        st.lists(inner, max_size=5),
    ),
    max_leaves=20,
)


@given(st.lists(PAGES, max_size=4).map("".join), st.sampled_from([str.upper, lambda text: text[::-1], lambda _: "x"]))
def test_every_element_keeps_its_parent_whatever_the_model_writes(model, scripted_in_module, page, answer):
    scripted_in_module[0](lambda source, _: answer(source))
    before, after = Tags(page), Tags(translated(model, page))
    assert after.found == before.found and not after.path
    assert after.text.count("42") >= before.text.count("42")


SOUP = st.lists(
    st.sampled_from([*"<>/=\"' \n&*_`[]()|\\", "b", "go", "<b>", "</b>", "<!--", "<pre>", "<p ", "lang", "\U00100000"])
)


@given(SOUP.map("".join))
def test_tokens_add_up_to_the_page(page):
    assert "".join(token.spelling for token in tokens_of(page)) == page


@given(SOUP.map("".join), st.sampled_from(["text", "html", "markdown", "srt"]))
def test_broken_markup_loses_no_word(model, scripted_in_module, text, format):
    scripted_in_module[0](lambda source, _: source)
    text = "1\n00:00:01,000 --> 00:00:02,000\n" * (format == "srt") + text
    assert translated(model, text, format).lower().count("go") == text.count("go")


def test_thousands_of_nested_tags_are_kept(model, backwards):
    backwards()
    assert translated(model, "<b>" * 3000 + "go home" + "</b>" * 3000) == "<b>" * 3000 + "HOME GO" + "</b>" * 3000


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("buy **red books** before `a. B | c`", "`a. B | c` BEFORE **BOOKS RED** BUY"),
        ("see [old men](https://a.org/x_(1)) today", "TODAY [MEN OLD](https://a.org/x_(1)) SEE"),
        ("click <0>here</0> now", "NOW <0>HERE</0> CLICK"),
        ("add 2 * 3 * 4", "4 * 3 * 2 ADD"),
    ],
)
def test_markup_in_plain_text(model, backwards, text, expected):
    backwards()
    assert translated(model, text, "text") == expected


def test_markdown(model, backwards):
    backwards()
    kept = "```py\nprint('go home')\n```\n\n    go home\n\n[ref]: https://a.org 'go home'\n"
    layout = "---\ntitle: go home\n---\n# {0}\n\n> {1}\n\n|{0}|5|\n|-|-:|\n\n<p>{0}</p>\n\n" + kept
    text = layout.format("go home", "Ravi goes\n> to school.").replace("\n", "\r\n")
    assert translated(model, text, "markdown") == layout.format("HOME GO", "SCHOOL TO GOES RAVI.").replace("\n", "\r\n")


SRT = (
    "1\n00:00:01,000 --> 00:00:03,000\n{}\n\n"
    "2\n00:00:03,100 --> 00:00:05,000 X1:40\n{}\n\n"
    "3\n00:00:05,000 --> 00:00:06,000\n\n"
    "4\n00:00:06,000 --> 00:00:07,000\n{}\n"
)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_sentence_is_translated_whole_and_shared_among_its_cues(model, backwards, newline):
    asked = backwards()
    text = SRT.format("one two\nsix ten", "red car.", "{\\an8}- <i>Go home.</i>\n- Come back.")
    expected = SRT.format("CAR RED\nTEN SIX", "TWO ONE.", "{\\an8}- <i>HOME GO.</i>\n- BACK COME.")
    assert translated(model, text.replace("\n", newline), "srt") == expected.replace("\n", newline)
    assert asked == ["one two six ten red car.", "Go home.", "Come back."]


CUES = st.lists(st.sampled_from(["go", "home.", "<i>red cars</i>", "- Ravi", "42"]), min_size=1, max_size=3).map(
    "\n".join
)


@given(st.tuples(CUES, CUES, CUES), st.sampled_from([str.upper, lambda _: "x", lambda _: "a\n\n1 --> b"]))
def test_cues_keep_their_numbers_and_times_and_none_is_empty(model, scripted_in_module, cues, answer):
    scripted_in_module[0](lambda source, _: answer(source))
    result = translated(model, SRT.format(*cues), "srt")
    assert re.fullmatch(re.escape(SRT).replace(r"\{\}", r".+(?:\n.+)*"), result) and result.count("-->") == 4


def test_webvtt(model, backwards):
    backwards()
    layout = "WEBVTT\n\nNOTE go home\n\nfirst cue\n00:01.000 --> 00:02.000 line:0\n<v Ravi>{}\n\n"
    layout += "last cue\n00:09.000 --> 00:10.000\n{}\n"
    text = layout.format("tea &amp; milk.", "Go home.")
    assert translated(model, text, "vtt") == layout.format("MILK &amp; TEA.", "HOME GO.")


def test_a_short_link_still_finds_its_address(model, backwards):
    backwards()
    text = "see [old men] or `[old men]`[^1]\n\n[Old men]: https://a.org\n"
    assert translated(model, text, "markdown") == (
        "`[old men]` OR [MEN OLD][old men] SEE[^1]\n\n[Old men]: https://a.org\n"
    )


def test_a_language_that_is_not_known_is_flagged(model):
    [result] = translate(replace(model, languages=None), ["<html lang=en>"], format="html")
    assert [flag[:18] for flag in result.flags] == ["lang is left empty"]
