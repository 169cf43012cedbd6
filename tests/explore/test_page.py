"""The page in Chromium: what it shows must be what the trace holds."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from heedful.cli.explore import explore
from heedful.explore.edits import switch_off

TEXT = "Raghav goes to school"
HOSTILE = "</script><img src=x onerror=alert(1)> $data <!--"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")

pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs Chromium on the PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--disable-component-update", "--disable-gpu"]
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=flags)


@pytest.fixture
def page(browser, address):
    """Fails the test if a script throws, or if anything is fetched from elsewhere."""
    page, faults = browser.new_page(viewport={"width": 1500, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("request", lambda request: request.url.startswith((address, "file:", "data:")) or faults.append(request))
    yield page
    page.close()
    assert faults == []


def settle(page, message=""):
    expect(page.locator("#view")).to_have_attribute("aria-busy", "false")
    expect(page.locator("progress")).to_have_count(0)
    if message:
        expect(page.locator("#message")).to_contain_text(message)
    else:
        expect(page.locator("#message")).to_be_empty()


def click(page, selector):
    page.dispatch_event(selector, "click")
    settle(page)


def enter(page, address, name, text=TEXT, message=""):
    page.goto(f"{address}/explore")
    page.fill("#text", text)
    listed = [label.split()[0] for label in page.locator("#model option").all_text_contents()]
    page.select_option("#model", index=listed.index(name))
    settle(page, message)


def numbers(page, selector):
    texts = " ".join(page.locator(selector).all_inner_texts()).replace("−", "-").replace("…", "").replace("<", "")
    return [float(text.rstrip("%")) for text in texts.split()]


@pytest.mark.parametrize("name", ["tagger-bert", "cls", "decoder-llama", "grafted", "rnn-attention"])
def test_all_four_views_show_the_traces_numbers(page, address, tiny, name):
    enter(page, address, name)
    trace = tiny(name).trace(TEXT, **({"max_tokens": 8} if tiny(name).task == "generate" else {}))
    pattern, step = trace.patterns[-1], len(trace.steps) - trace.run.answers
    where = (pattern.stack, 0, pattern.kind)

    if pattern.heads > 1:
        click(page, "#head-0-0")
    weights = trace.attention(0, 0, stack=pattern.stack, kind=pattern.kind, words=True)
    assert page.locator(".matrix .keys > span").all_inner_texts() == weights.labels["keys"]
    page.focus("#cells")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    assert float(page.inner_text(".readout").split()[-1]) == pytest.approx(weights[1, 1], abs=6e-5)
    page.keyboard.press("ArrowRight")
    assert ("cannot read" in page.inner_text(".readout")) == (name == "decoder-llama")

    page.keyboard.press("2")
    settle(page)
    click(page, "#Token-1")
    shown = numbers(page, "[data-stage=Embedding] .number")
    assert shown == pytest.approx(trace[pattern.stack, 0, "input", "embeddings"][1, :6], abs=6e-4)
    rows = np.reshape(numbers(page, "table.keys >> nth=-1 >> td.number"), (-1, 3))
    assert rows[:, 1] == pytest.approx(trace[(*where, "scores")][0, 1, : len(rows)], abs=6e-3)
    assert rows[:, 2] == pytest.approx(trace[(*where, "weights")][0, 1, : len(rows)], abs=6e-4)
    assert rows[:, 0] * pattern.config.score_scale == pytest.approx(rows[:, 1], abs=0.02)

    click(page, "#view-2")
    click(page, f"#Step-{step}")
    shown = numbers(page, ".choices td:nth-child(3):not(:has(.bar))")
    assert shown[:4] == pytest.approx([100 * chance for _, chance in trace.top(step, 4)], abs=0.06)

    click(page, "#view-3")
    head, effect = trace.rank_heads(step=0)[0]
    assert numbers(page, "#head-ranking td:nth-child(3)")[0] == pytest.approx(100 * effect, abs=0.06)
    assert page.locator("#word-ranking td").first.inner_text() == trace.rank_words(step=0)[0][0].text
    click(page, f"#switch-{trace.heads.index(head)}")
    expected = [100 * trace.chances[0], 100 * (trace.chances[0] + effect)]
    assert numbers(page, "#compared .chosen .number") == pytest.approx(expected, abs=0.06)
    assert "".join(page.locator("#result .output").all_text_contents()) == trace.edited(switch_off(head)).output


def test_temperature_picking_and_teacher_forcing(page, address, tiny):
    enter(page, address, "transformer")
    click(page, "#view-2")
    page.fill("#temperature", "5")
    squared = tiny("transformer").trace(TEXT).probabilities[0] ** 2
    assert numbers(page, ".choices td:nth-child(3) >> nth=0") == pytest.approx(
        [100 * squared.max() / squared.sum()], abs=0.06
    )
    other = page.locator(".choices tr:not(.chosen) button").first
    label = other.inner_text()
    other.click()
    expect(page.locator("#Step-0")).to_have_text(label)
    click(page, "#sample")
    page.fill("#reference", "राघव स्कूल")
    page.press("#reference", "Enter")
    expect(page.locator("[aria-label=Step] button")).to_have_text(["·राघव", "·स्कूल", "[समाप्त]"])


@pytest.mark.parametrize(
    ("name", "said"), [("window", "last 3 tokens"), ("pooled-prefix", "mean of all"), ("bare", "Full")]
)
def test_models_without_attention_or_an_answer(page, address, name, said):
    enter(page, address, name)
    assert said in page.inner_text("#view")
    for view in range(1, 4):
        click(page, f"#view-{view}")


@pytest.mark.parametrize(("text", "message"), [(" ", "no text"), ("to " * 300, "at most 95")], ids=["empty", "long"])
def test_unfit_text_gets_a_message(page, address, text, message):
    enter(page, address, "cls", text, message)


def test_several_labels_are_ticked_and_a_mean_reads_with_all_its_tokens(page, address, tiny):
    enter(page, address, "several")
    click(page, "#view-2")
    assert set(page.locator(".choices .chosen bdi").all_inner_texts()) == set(tiny("several").classify(TEXT).labels)
    read = 100 * tiny("several").trace(TEXT).attention(0).values.mean(0)
    assert numbers(page, ".heat small") == pytest.approx(read, abs=0.06)


def test_the_keyboard_alone_switches_a_head_off(page, address):
    enter(page, address, "cls", "to school to Delhi")
    page.focus("#cells")
    page.keyboard.press("4")
    expect(page.locator("#view-3")).to_be_focused()
    settle(page)
    assert set(page.locator("#word-ranking small").all_inner_texts()) == {" at the start", " after school"}
    for key in ("Tab", "End", "Shift+Tab"):  # the grid is one stop, wherever in it the focus is
        page.keyboard.press(key)
    expect(page.locator("#view-3")).to_be_focused()
    for key in ("Tab", "ArrowUp", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#switch-1")).to_have_attribute("aria-pressed", "true")
    expect(page.locator("#switch-1")).to_be_focused()


def test_a_saved_page_works_alone_and_hostile_text_stays_text(page, tiny, tmp_path):
    tiny("cls").save(tmp_path / "<img src=x>")
    explore(str(tmp_path / "<img src=x>"), HOSTILE, tmp_path / "page.html")
    page.goto((tmp_path / "page.html").as_uri())
    settle(page)
    assert page.inner_text("#result").startswith(HOSTILE) and "<img src=x>" in page.inner_text("header")
    for control in ("#view-1", "#view-2", "#view-3", "#switch-0"):
        click(page, control)
        assert page.locator("img, .missing").count() == 0
    assert "</script><img src=x>" in page.inner_text("#compared")


def test_several_traces_share_a_notebook(page, tiny):
    page.set_content("".join(tiny("cls").trace(text)._repr_html_() for text in ("to school", '"in" Delhi')))
    first, second = (page.locator("iframe").nth(number).content_frame for number in range(2))
    second.locator("#view-1").dispatch_event("click")
    expect(second.locator("[data-stage=Embedding]")).to_have_count(1)
    expect(first.locator(".matrix .keys > span")).to_have_text(["[CLS]", "to", "school"])
