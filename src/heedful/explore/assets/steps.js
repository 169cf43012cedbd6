// The third view: the model's choices, one at a time.

import { choices, stepLabel } from "explorer/choices.js";
import { card, choose, fill, h, note, range, word } from "explorer/dom.js";
import { data, live } from "explorer/source.js";
import { heat } from "explorer/weights.js";

export async function steps(page) {
  const { summary, state, set } = page;
  if (!summary.steps.length) return note("This is a bare encoder: it gives each token a state, and chooses nothing.");
  const step = Math.min(state.step, summary.steps.length - 1);
  const writes = summary.temperatures.length > 1;
  const chips = choose(
    "Step",
    summary.steps.map((one) => stepLabel(summary, one)),
    step,
    (at) => set({ step: at }),
    ".chips",
  );
  [...chips.children].slice(0, summary.firstAnswer).forEach((chip) => chip.classList.add("given"));
  if (summary.task === "generate") chips.prepend(h("span.soft", {}, word(summary.steps[0].about)));
  const [options, looked] = await Promise.all([
    page.part(() => chosen(page, step, writes)),
    page.part(() => attention(page, step)),
  ]);
  return [
    card("", chips, h("p"), note(explanation(summary, writes)), live && writes && reference(page)),
    h(".columns", {}, h(".grow", {}, options), h(".grow", {}, looked)),
  ];
}

function explanation({ given, beam, sampledAt, firstAnswer, thresholds }, writes) {
  if (thresholds.length) return "Each label is decided by itself: the text has all those that reach their thresholds.";
  if (!writes) return "An encoder makes all its choices in one pass, rather than one after another.";
  if (given !== null)
    return "Teacher forcing: each step is fed the reference so far, whatever the model would have chosen.";
  const search = beam > 1 ? ` A beam of ${beam} found this output, so a token need not be its step's likeliest.` : "";
  const sampled = sampledAt ? ` This output was sampled at T = ${sampledAt}.` : "";
  return `Each step is fed the tokens before it.${firstAnswer ? " The dashed ones are the prompt." : ""}${search}${sampled}`;
}

async function chosen({ summary, state, ask, trace }, step, writes) {
  const answer = await ask("step", step);
  const before = summary.steps.slice(summary.firstAnswer, step).map((one) => one.chosen);
  const editable = live && writes && step >= summary.firstAnswer;
  const rewrite = (forced, more) => {
    const limit = summary.task === "generate" ? { max_tokens: forced.length + data.generatedTokens } : {};
    trace({ ...state.subject, output: null, temperature: null, seed: null, forced, ...limit, ...more }, { step });
  };
  const table = h("");
  const draw = () =>
    fill(table, choices(summary, step, answer, state.temperature, editable && ((id) => rewrite([...before, id]))));
  draw();
  if (!writes) return card(["The label for ", word(summary.steps[step].about)], table);
  const shown = h("b.number", {}, state.temperature.toFixed(1));
  const oninput = ({ target }) => {
    state.temperature = summary.temperatures[target.value];
    fill(shown, state.temperature.toFixed(1));
    draw();
  };
  const value = summary.temperatures.indexOf(state.temperature);
  const slider = h("input", { id: "temperature", type: "range", max: summary.temperatures.length - 1, value, oninput });
  const onclick = () => rewrite(before, { temperature: state.temperature, seed: Math.floor(Math.random() * 2 ** 31) });
  const sample = editable && h("button", { id: "sample", onclick }, "Sample from here");
  return card(
    ["After ", word(summary.steps[step].about)],
    h(".row", {}, h("label.group", {}, h("span.soft", {}, "Temperature T"), slider, shown), sample),
    table,
    editable && note("Click a token to write it here. The model carries on from it."),
  );
}

async function attention({ summary, state, ask }, step) {
  const side = summary.stacks.at(-1).side;
  const usable = summary.patterns[state.pattern].queries === side;
  const [index, layer, head] = usable
    ? [state.pattern, state.layer, state.head]
    : [summary.opening.pattern, summary.opening.layer, null];
  const pattern = summary.patterns[index];
  const { weights } = await ask("matrix", index, layer, head ?? pattern.heads, 0);
  const which = `${pattern.title}, layer ${layer}, ${head === null ? "mean of the heads" : `head ${head}`}. Choose another under Patterns.`;
  const { position } = summary.steps[step];
  const mean = (_, key) => range(weights.shape[0]).reduce((sum, at) => sum + weights.row(at)[key], 0) / weights.shape[0];
  const row = summary.averaged ? weights.row(position).map(mean) : weights.row(position);
  return card(
    ["What ", summary.averaged ? "the average token" : word(summary.passages[side].tokens[position]), " reads"],
    note(pattern.heads * pattern.layers > 1 ? which : pattern.note),
    heat(row, summary.passages[pattern.keys].tokens, pattern.heads > 0),
  );
}

function reference({ summary, state, trace }) {
  const label = summary.task === "translate" ? "A reference translation" : "A continuation of your own";
  const field = h("input.grow", {
    id: "reference",
    dir: "auto",
    placeholder: label,
    "aria-label": label,
    value: summary.given ?? "",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    trace({ ...state.subject, forced: null, output: field.value || null }, {});
  };
  return h("form.group", { onsubmit }, field, h("button", { id: "force" }, "Feed it"));
}
