// The fourth view: what the answer owes to each head and each word.

import { stepLabel } from "explorer/choices.js";
import { bar, card, choose, fill, h, headGrid, note, percent, range, roving, signed, word } from "explorer/dom.js";
import { shade } from "explorer/paint.js";
import { live, NotSaved } from "explorer/source.js";

const [LISTED_HEADS, LISTED_WORDS] = [8, 60];
const ONE_POINT = 0.01; // no scale is finer, so a change too small to matter does not look large

export async function whatIf(page) {
  const { summary, state, set } = page;
  if (!summary.steps.length) return note("This is a bare encoder: it has no answer that could change.");
  const original = await page.askOriginal("summary");
  const answer = original.steps.slice(original.firstAnswer);
  const step = Math.max(0, Math.min(state.step - original.firstAnswer, answer.length - 1));
  const toggle = (number) => {
    const others = state.off.filter((other) => other !== number);
    set({ off: others.length < state.off.length ? others : [...(live ? others : []), number] });
  };
  const about = { ...page, original, step, toggle, chance: original.chances.values[step], name: answer[step].name };
  const pick = (at) => set({ step: original.firstAnswer + at });
  const chips = choose(
    "Answer",
    answer.map((one) => stepLabel(summary, one)),
    step,
    pick,
    ".chips",
  );
  const [heads, words] = [rankHeads(about), rankWords(about)];
  const compared = await page.part(() => comparison(about));
  page.afterwards(async (current) => {
    await heads.load(current);
    await words.load(current);
  });
  return [
    answer.length > 1 && card("", note("Choose the part of the answer to explain."), chips),
    h(".columns.halves", {}, heads.element, h(".grow", {}, compared, words.element, live && blocking(about))),
  ];
}

async function comparison({ state, original, step, askOriginal }) {
  const { steps, output } = await askOriginal("compare", ...state.off);
  const { choices, before, after } = steps[step];
  const edited = state.off.length > 0;
  const rows = choices.map(({ id, name }, at) =>
    h(
      id === original.steps[original.firstAnswer + step].chosen ? "tr.chosen" : "tr",
      {},
      h("td", {}, word(name)),
      h("td.number", {}, percent(before.values[at])),
      edited && h("td.number", {}, percent(after.values[at])),
      h("td", {}, edited && bar(before.values[at], ".faint"), bar(after.values[at])),
    ),
  );
  const heading = h("tr", {}, h("th"), h("th.number", {}, "as it is"), edited && h("th.number", {}, "edited"), h("th"));
  const said = (title, text) => h("p", {}, h("span.soft", {}, title), h("span.output", { dir: "auto" }, text));
  const outcome =
    output === original.output
      ? note(original.given === null ? "The answer stays the same." : "A reference is fed, so only its odds change.")
      : [said("Before: ", original.output), said("Now: ", output)];
  return card(
    "The prediction",
    edited ? outcome : note("Click a head to switch it off."),
    h("table.choices", { id: "compared" }, heading, rows),
  );
}

// Results come a few heads or words at a time, and each is drawn as it arrives.
function gradually(status, questions, askOriginal, arrived) {
  return async (current) => {
    try {
      for (const [done, question] of questions.entries()) {
        if (!current()) return;
        fill(status, h("progress", { max: questions.length, value: done, "aria-label": "Measuring" }));
        arrived((await askOriginal(...question)).chances);
      }
      fill(status);
    } catch (error) {
      fill(status, h(error instanceof NotSaved ? "p.note" : "p.missing", {}, error.message));
    }
  };
}

function effects(ranked, chance) {
  const largest = Math.max(...ranked.map(({ change }) => Math.abs(change)), ONE_POINT);
  const rows = ranked.map(({ label, change }) =>
    h(
      "tr",
      {},
      h("td", {}, label),
      h("td.number.soft", {}, percent(chance + change)),
      h("td.number", {}, signed(100 * change, largest > ONE_POINT ? 1 : 3)),
      h("td", {}, bar(Math.abs(change) / largest, change < 0 ? ".down" : "")),
    ),
  );
  return h(
    "table",
    {},
    h("tr", {}, h("th", {}, "without"), h("th.number", {}, "becomes"), h("th.number", {}, "points"), h("th")),
    rows,
  );
}

const byEffect = (one, other) => Math.abs(other.change) - Math.abs(one.change);

function rankHeads({ original, state, step, chance, name, toggle, askOriginal }) {
  const [status, list, heads] = [h(""), h("", { id: "head-ranking" }), []];
  const attending = original.patterns.filter((pattern) => pattern.heads);
  const grids = attending.map((pattern) => {
    const cell = (layer, head) => {
      const number = heads.length;
      const label = `${attending.length > 1 ? `${pattern.title}: layer` : "Layer"} ${layer}, head ${head}`;
      const off = state.off.includes(number);
      const properties = {
        id: `switch-${number}`,
        title: label,
        "aria-label": label,
        "aria-pressed": off,
        onclick: () => toggle(number),
      };
      heads.push({ label, off, button: h("button", properties, off && "off") });
      return heads[number].button;
    };
    const grid = headGrid(pattern, pattern.heads, pattern.heads > 6 ? 2.2 : 3, cell, ".heads.switches");
    return h(
      "",
      {},
      attending.length > 1 && h("h3", {}, pattern.title),
      h(".scroll", {}, roving(grid, pattern.heads, false)),
    );
  });
  const questions = original.headPasses.map((at) => ["heads", ...at]);
  let measured = 0;
  const load = gradually(status, questions, askOriginal, (chances) => {
    for (const row of range(chances.shape[0])) heads[measured++].change = chances.row(row)[step] - chance;
    const known = heads.filter(({ change }) => change !== undefined).sort(byEffect);
    const largest = Math.max(Math.abs(known[0].change), ONE_POINT);
    for (const { button, change, off, label } of known) {
      button.style = shade(change / largest);
      button.title = button.ariaLabel = `${label}: ${percent(chance)} becomes ${percent(chance + change)}`;
      if (!off) fill(button, Math.abs(change) >= Math.max(0.005, largest / 10) && signed(100 * change, 0));
    }
    fill(list, effects(known.slice(0, LISTED_HEADS), chance));
  });
  const about = note(
    "Points of probability that ",
    h("b", {}, word(name)),
    " loses (orange) or gains (blue) with one head off.",
    " Layers down, heads across.",
  );
  about.style.maxWidth = "28rem";
  return { load, element: heads.length > 0 && card("Heads", about, h(".columns", {}, grids), status, h("p"), list) };
}

function rankWords({ original, step, chance, name, askOriginal }) {
  const [status, list, known, { removable }] = [h(""), h(".ranking", { id: "word-ranking" }), [], original];
  const texts = removable.map(([text]) => text);
  const label = (at) => {
    const repeated = texts.indexOf(texts[at]) !== texts.lastIndexOf(texts[at]);
    return [word(texts[at]), repeated && h("small.soft", {}, at ? [" after ", word(texts[at - 1])] : " at the start")];
  };
  const questions = original.wordPasses.map((first) => ["words", first]);
  const load = gradually(status, questions, askOriginal, (chances) => {
    for (const row of range(chances.shape[0]))
      known.push({ label: label(known.length), change: chances.row(row)[step] - chance });
    const ranked = known.filter(({ change }) => !Number.isNaN(change)).sort(byEffect);
    fill(list, effects(ranked.slice(0, LISTED_WORDS), chance));
  });
  const about = note(
    "The probability of ",
    h("b", {}, word(name)),
    ` (${percent(chance)} as it is) with one word left out of the input.`,
  );
  return { load, element: removable.length > 0 && card("Words", about, status, list) };
}

function blocking({ original, state, toggle }) {
  const { side, start, stop } = original.input;
  if (!original.patterns.some((pattern) => pattern.heads && pattern.keys === side)) return null;
  const first = original.patterns.reduce((count, pattern) => count + pattern.heads * pattern.layers, start);
  const chips = original.passages[side].tokens.slice(start, stop).map((text, at) => {
    const number = first + at;
    return h(
      "button",
      { id: `switch-${number}`, "aria-pressed": state.off.includes(number), onclick: () => toggle(number) },
      word(text),
    );
  });
  return card(
    "Block a token",
    note("It stays in the input, but no head may read it."),
    roving(h(".chips.switches", {}, chips), 0, false),
  );
}
