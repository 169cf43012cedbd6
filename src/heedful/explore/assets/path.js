// The second view: one token, from its embedding to the scores.

import { choices } from "explorer/choices.js";
import { bar, card, choose, fixed, h, note, percent, range, word } from "explorer/dom.js";
import { scaleOf, strip } from "explorer/paint.js";

const MOST_KEYS = 24;

export async function path(page) {
  const { summary, state, set, ask } = page;
  const stack = summary.stacks[state.stack];
  const tokens = summary.passages[stack.side].tokens;
  const heads = summary.patterns.find((pattern) => pattern.stack === stack.name && pattern.heads)?.heads ?? 0;
  const token = Math.min(state.token, tokens.length - 1);
  const [layer, head] = [Math.min(state.layer, stack.layers - 1), Math.max(Math.min(state.head ?? 0, heads - 1), 0)];
  const controls = h(
    ".row",
    {},
    summary.stacks.length > 1 &&
      choose(
        "Stack",
        summary.stacks.map(({ name }) => name),
        state.stack,
        (at) => set({ stack: at }),
      ),
    stack.layers > 1 && choose("Layer", range(stack.layers), layer, (at) => set({ layer: at })),
    heads > 1 && choose("Head", range(heads), head, (at) => set({ head: at })),
  );
  const show = (view, ...at) =>
    page.part(async () => {
      const { stages } = await ask(view, state.stack, token, ...at);
      return Promise.all(stages.map((one) => draw(page, one, layer, head)));
    });
  const [entry, inside, exit] = await Promise.all([show("entry"), show("layer", layer), show("exit")]);
  const skipped = (count, where) =>
    count > 0 && note(`${count} more ${count > 1 ? "layers" : "layer"} of this form ${where}.`);
  const legend = note(
    "A strip is a vector: blue features are positive and orange ones negative. “·” is a leading space.",
  );
  return [
    h(
      ".card.pinned",
      {},
      choose("Token", tokens.map(word), token, (at) => set({ token: at }), ".chips"),
      h("p"),
      controls,
    ),
    card("Input", legend, entry),
    card(stack.layers > 1 ? `Layer ${layer}` : "Layer", skipped(layer, "before it"), inside),
    card("Output", skipped(stack.layers - 1 - layer, "first"), exit),
  ];
}

async function draw(page, one, layer, head) {
  if (one.section) return h("h3", {}, one.section);
  if (one.remark) return note(one.remark);
  if (one.vector) return stage(one.title, one.formula, vector(one.vector.values, one.rows), one.note);
  if (one.queries) return attention(page, one, layer, head);
  return stage(one.title, one.formula, choices(page.summary, one.step, await page.ask("step", one.step), 1));
}

function stage(title, formula, content, remark) {
  const about = h("", {}, h("b", {}, title), h("code", {}, formula), remark && note(remark));
  return h(".stage", { "data-stage": title }, about, h(".scroll", {}, content));
}

function vector(values, rows = 1) {
  const first = [...values.subarray(0, 6)].map((value) => fixed(value, 3)).join("   ");
  const shape = `1 × ${values.length}${rows > 1 ? ` of ${rows} × ${values.length}` : ""}`;
  const about = h("span.soft", {}, `length ${fixed(Math.hypot(...values))}  |  ${shape}`);
  return [strip(values), h(".values", {}, h("span.number", {}, first, values.length > 6 && "   …"), about)];
}

async function attention(page, one, layer, head) {
  const pattern = page.summary.patterns[one.pattern];
  const reading = await page.part(async () =>
    table(page, one, head, await page.ask("memory", one.pattern, layer, head)),
  );
  const which = pattern.heads > 1 ? `, head ${head}` : "";
  return [
    stage(`Query${which}`, one.formula, vector(one.queries.row(head))),
    stage(
      "Query against keys",
      "a = softmax(scores)",
      reading,
      "Each key's weight decides how much of its value is taken.",
    ),
    stage(`Message${which}`, "m = Σ a v", vector(one.messages.row(head))),
    pattern.heads > 1 &&
      stage("All messages", "[m₀ ; m₁ ; …]", vector(one.messages.values), `${pattern.heads} heads, side by side.`),
  ];
}

function table({ summary }, one, head, { keys, values }) {
  const tokens = summary.passages[summary.patterns[one.pattern].keys].tokens;
  const [products, scores, weights] = [one.products, one.scores, one.weights].map((all) => all.row(head));
  const readable = range(tokens.length).filter((key) => scores[key] > -Infinity);
  const shown = readable
    .toSorted((a, b) => weights[b] - weights[a])
    .slice(0, MOST_KEYS)
    .sort((a, b) => a - b);
  const [keyScale, valueScale] = [scaleOf(keys.values), scaleOf(values.values)];
  const rows = shown.map((key) =>
    h(
      "tr",
      {},
      h("td", {}, word(tokens[key])),
      h("td", {}, strip(keys.row(key), keyScale)),
      [fixed(products[key]), fixed(scores[key]), fixed(weights[key], 3)].map((text) => h("td.number", {}, text)),
      h("td", { style: "width:12%" }, bar(weights[key])),
      h("td", {}, strip(values.row(key), valueScale)),
      h(
        "td",
        {},
        strip(
          values.row(key).map((value) => value * weights[key]),
          valueScale,
        ),
      ),
    ),
  );
  const titles = ["token", "key k", "q · k", one.scoring, "weight a", "", "value v", "a v"];
  const heading = h(
    "tr",
    {},
    titles.map((title, at) => h(at >= 2 && at <= 4 ? "th.number" : "th", {}, title)),
  );
  const [hidden, masked] = [readable.length - shown.length, tokens.length - readable.length];
  const rest = 1 - shown.reduce((sum, key) => sum + weights[key], 0);
  return [
    h("table.keys", {}, heading, rows),
    hidden > 0 && note(`${hidden} weaker keys share the other ${percent(Math.max(rest, 0))}.`),
    masked > 0 && note(`${masked} masked: a score of −∞ gives a weight of 0.`),
  ];
}
