// The first view: who reads whom, in every layer and head.

import { card, choose, download, fill, fixed, h, headGrid, note, range, roving, word } from "explorer/dom.js";
import { paint } from "explorer/paint.js";
import { live } from "explorer/source.js";
import { heat, lines, linksOf, matrix } from "explorer/weights.js";

const SCALE = range(101).map((step) => step / 100);

export async function patterns(page) {
  const { summary, state, set } = page;
  const pattern = summary.patterns[state.pattern];
  const pick = (index) =>
    set({ pattern: index, layer: index === summary.opening.pattern ? summary.opening.layer : 0, head: null });
  const controls = h(
    ".row",
    {},
    summary.patterns.length > 1 &&
      choose(
        "Show",
        summary.patterns.map(({ title }) => title),
        state.pattern,
        pick,
      ),
    choose("Between", ["words", "tokens"], +!state.words, (index) => set({ words: !index })),
  );
  const [all, one] = await Promise.all([pattern.heads * pattern.layers > 1 && page.part(overview), page.part(detail)]);
  const aligned = summary.alignment && state.pattern === summary.opening.pattern && alignment(summary.alignment);
  return [controls, h(".columns", {}, h("", {}, all, aligned), h(".grow", {}, one))];
}

const sketchSide = ({ heads }) => Math.max(Math.min(24 / (heads + 1), 3.4), 1.5); // in rem

// The pixels that the matrix may take, and whether the lines fit beside it.
function layOut(pattern, columns) {
  const rem = parseFloat(getComputedStyle(document.body).fontSize);
  const beside = Math.max((sketchSide(pattern) + 0.2) * (pattern.heads + 1) + 5, 21);
  const labels = pattern.queries === pattern.keys ? 13 : 18;
  const room = Math.max(document.body.clientWidth - (beside + labels) * rem, 300);
  const both = room - 19 * rem >= 32 * columns;
  return { both, width: both ? room - 19 * rem : room };
}

async function overview({ summary, state, set, ask }) {
  const pattern = summary.patterns[state.pattern];
  const { weights } = await ask("sketches", state.pattern);
  const cell = (layer, head) => {
    const values = Float32Array.from(weights.row(layer, head), (level) => (level === 255 ? NaN : level / 254));
    const title = `Layer ${layer}, ${head < pattern.heads ? `head ${head}` : "mean of the heads"}`;
    const pressed = layer === state.layer && head === (state.head ?? pattern.heads);
    const onclick = () => set({ layer, head: head < pattern.heads ? head : null });
    const properties = { id: `head-${layer}-${head}`, title, "aria-label": title, "aria-pressed": pressed, onclick };
    return h("button", properties, paint(values, weights.shape[3]));
  };
  const columns = pattern.heads + 1;
  const grid = roving(headGrid(pattern, columns, sketchSide(pattern), cell), columns);
  return card("All heads", note("Layers down, heads across."), h(".scroll", {}, grid));
}

async function detail({ summary, state, set, ask, attempt }) {
  const pattern = summary.patterns[state.pattern];
  const at = [state.pattern, state.layer, state.head ?? pattern.heads, +state.words];
  const { weights, writes } = await ask("matrix", ...at);
  const [queries, keys] = [pattern.queries, pattern.keys].map((side) => {
    const passage = summary.passages[side];
    return state.words ? passage.words.map(([text]) => text) : passage.tokens;
  });
  const numbers = pattern.heads > 0;
  const shown = numbers ? weights : { ...weights, values: weights.values.map((value) => 0.4 * value) };
  const readout = h(
    "p.readout",
    { "aria-live": "polite" },
    h("span.soft", {}, "Each row reads the columns. Point at a cell."),
  );
  const readers = writes.length > 0 ? writes.map((text) => text && `→ ${text.trimStart()}`) : queries;
  const [drawn, text] = [lines(linksOf(shown), readers, keys), h("")];
  let shownRow;
  const onpoint = (row, column) => {
    const weight = weights.row(row)[column];
    const verb = Number.isNaN(weight) ? " cannot read " : " reads ";
    const amount = numbers && !Number.isNaN(weight) && [" with weight ", h("b", {}, fixed(weight, 4))];
    fill(readout, h("b", {}, word(queries[row])), verb, h("b", {}, word(keys[column])), amount);
    if (row === shownRow) return;
    shownRow = row;
    drawn.only(row);
    if (keys.length > 80) fill(text, heat(weights.row(row), keys, numbers));
  };
  const { both, width } = layOut(pattern, keys.length);
  const grid = matrix(shown, queries, keys, { width, numbers, writes, onpoint });
  grid.onpointerleave = () => drawn.only((shownRow = undefined));
  const save = () => attempt(async () => download("attention.svg", (await ask("figure", ...at)).file, "image/svg+xml"));
  const legend = h(
    ".group.note",
    {},
    numbers && ["0", h(".scale", {}, paint(SCALE, SCALE.length)), "1"],
    weights.values.some(Number.isNaN) && [h(".swatch.masked"), numbers ? "masked" : "out of reach"],
    live && h("button", { onclick: save, style: "margin-left:1rem" }, "Save figure"),
  );
  const which = state.head === null ? `mean of ${pattern.heads} heads` : `head ${state.head}`;
  const title = pattern.heads * pattern.layers > 1 ? `${pattern.title}: layer ${state.layer}, ${which}` : pattern.title;
  const cells = h("", {}, h(".scroll", {}, grid), readout, legend);
  const either =
    !both &&
    h(
      ".row",
      {},
      choose("Draw", ["matrix", "lines"], +state.lines, (index) => set({ lines: index > 0 })),
    );
  const pictures = h(".columns", {}, (both || !state.lines) && cells, (both || state.lines) && drawn);
  const arrows = writes.length > 0 && " An arrow shows what that row is writing.";
  return card(title, note(pattern.note, arrows), either, pictures, text);
}

function alignment({ source, target, links, layer }) {
  const [left, right] = [target, source].map((words) => words.map(([text]) => text));
  const drawn = lines(
    links.map(([from, to]) => [to, from, 0.7]),
    left,
    right,
  );
  return card("Word alignment", note(`Each word's strongest source, in layer ${layer}.`), drawn);
}
