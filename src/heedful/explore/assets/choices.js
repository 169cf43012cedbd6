// What the model could choose at one step, and how likely each choice is.

import { bar, fixed, h, percent, word } from "explorer/dom.js";

// `pick`, if given, makes each choice a button.
export function choices(summary, step, answer, temperature, pick) {
  const level = Math.max(summary.temperatures.indexOf(temperature), 0);
  const [chances, rest] = [answer.chances.row(level), answer.rest.values[level]];
  const writes = summary.temperatures.length > 1;
  const several = summary.thresholds.length > 0;
  const rows = answer.choices.map(({ id, name }, at) => {
    const chosen = several ? chances[at] >= summary.thresholds[id] : id === summary.steps[step].chosen;
    const label = pick ? h("button", { id: `choice-${id}`, onclick: () => pick(id) }, word(name)) : word(name);
    return h(
      chosen ? "tr.chosen" : "tr",
      {},
      h("td", {}, label, chosen && h("span", { role: "img", "aria-label": "chosen" }, " ✓")),
      h("td.number", {}, fixed(answer.scores.values[at])),
      h("td.number", {}, percent(chances[at])),
      several && h("td.number.soft", {}, percent(summary.thresholds[id])),
      h("td", {}, bar(chances[at])),
    );
  });
  const others = answer.others > 0 &&
    !several && [
      h("td", { colspan: 2 }, `the other ${answer.others.toLocaleString("en")}`),
      h("td.number", {}, percent(rest)),
      h("td", {}, bar(rest, ".faint")),
    ];
  const formula = several ? "sigmoid(z)" : writes && temperature !== 1 ? "softmax(z / T)" : "softmax(z)";
  const titles = [
    h("th", {}, writes ? "next token" : "label"),
    h("th.number", {}, "score z"),
    h("th.number", {}, formula),
    several && h("th.number", {}, "needs"),
    h("th"),
  ];
  return h("table.choices", {}, h("tr", {}, titles), rows, others && h("tr.soft", {}, others));
}

// A step as a chip: the token that it writes, or a word with its tag.
export function stepLabel({ task }, { about, name }) {
  return task === "tag" ? [word(about), h("small", {}, name)] : word(name);
}
