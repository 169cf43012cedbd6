// Three pictures of attention weights: a matrix, lines between words, and one row as shaded text.

import { fill, fixed, h, percent, range, word } from "explorer/dom.js";
import { paint, shade, textOn } from "explorer/paint.js";

const MOST_LINES = 600;

// `width` is the room for the cells, in pixels, and `writes`, unless empty, is what each row goes on to write.
// `onpoint(row, column)` hears the pointer and the arrow keys.
export function matrix(weights, queries, keys, { width, numbers, writes, onpoint }) {
  const [rows, columns] = weights.shape;
  const labelled = Math.max(rows, columns) <= 80;
  const fitting = Math.max(Math.floor(width / columns), labelled ? 14 : 1);
  const cell = Math.min(fitting, 46, labelled ? Infinity : Math.ceil(900 / rows));
  const labels = (spec, texts, inner) => h(spec, {}, labelled && texts.map((text) => h("span", {}, inner(text))));
  const left = labels(".queries", queries, word);
  const top = labels(".keys", keys, (text) => h("bdi", {}, h("span", {}, word(text).textContent)));
  const cursor = h(".cursor", { hidden: true }, h("span"));
  const written = [];
  if (numbers && cell >= 26) {
    weights.values.forEach((value, at) => {
      if (!(value >= 0.045)) return;
      const style = `left:${(at % columns) * cell}px;top:${Math.floor(at / columns) * cell}px;${textOn(value)}`;
      written.push(h("span", { style, "data-at": at }, fixed(value).replace(/^0/, "")));
    });
  }
  let now = [0, 0];
  const point = (row, column) => {
    now = [Math.max(0, Math.min(row, rows - 1)), Math.max(0, Math.min(column, columns - 1))];
    cursor.hidden = false;
    cursor.style.top = `${now[0] * cell}px`;
    cursor.firstChild.style.left = `${now[1] * cell}px`;
    [left, top].forEach((side, axis) =>
      [...side.children].forEach((label, at) => label.classList.toggle("now", at === now[axis])),
    );
    onpoint(...now);
  };
  const properties = {
    id: "cells",
    tabindex: 0,
    role: "application",
    "aria-label": "Attention matrix. The arrow keys move from cell to cell.",
    style: `width:${columns * cell}px;height:${rows * cell}px`,
    onpointermove: (event) => point(Math.floor(event.offsetY / cell), Math.floor(event.offsetX / cell)),
    onfocus: () => point(...now),
    onkeydown: (event) => {
      const move = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
      if (!move) return;
      event.preventDefault();
      point(now[0] + move[0], now[1] + move[1]);
      cursor.firstChild.scrollIntoView({ block: "nearest", inline: "nearest" });
    },
  };
  const cells = h(".cells", properties, paint(weights.values, columns), written, cursor);
  const right = labels(".queries.writes", writes, (text) => text && ["→ ", word(text)]);
  return h(".matrix", { style: `--cell:${cell}px` }, h("span"), top, h("span"), left, cells, right);
}

// `links` are [left, right, weight]. The element's `only(row)` shows one word's lines, or with no row the strongest.
export function lines(links, queries, keys) {
  const count = Math.max(queries.length, keys.length);
  const drawing = h("svg", {
    viewBox: `0 0 1 ${count}`,
    preserveAspectRatio: "none",
    style: `height:${1.75 * count}rem`,
  });
  const strongest = links.toSorted((one, other) => other[2] - one[2]);
  const only = (row) => {
    const shown = strongest.filter(([from]) => row === undefined || from === row).slice(0, MOST_LINES);
    const paths = shown.map(([from, to, weight]) => {
      const d = `M0 ${from + 0.5}C.4 ${from + 0.5} .6 ${to + 0.5} 1 ${to + 0.5}`;
      return h("path", { d, "stroke-width": 1 + 2.5 * weight, opacity: weight ** 0.8 });
    });
    fill(drawing, paths);
    [...left.children].forEach((label, at) => label.classList.toggle("now", at === row));
  };
  const sources = queries.map((text, row) => h("span", { onpointerenter: () => only(row) }, word(text)));
  const left = h("", { onpointerleave: () => only() }, sources);
  only();
  return Object.assign(
    h(
      ".lines",
      {},
      left,
      drawing,
      h(
        "",
        {},
        keys.map((text) => h("span", {}, word(text))),
      ),
    ),
    { only },
  );
}

export function linksOf(weights) {
  const [rows, columns] = weights.shape;
  return range(rows).flatMap((row) =>
    range(columns).flatMap((column) => {
      const weight = weights.values[row * columns + column];
      return weight > 0.01 ? [[row, column, weight]] : [];
    }),
  );
}

export function heat(row, keys, numbers) {
  const chips = keys.map((text, at) =>
    Number.isNaN(row[at])
      ? h("span.masked.soft", {}, word(text), h("small", {}, "masked"))
      : h(
          "span",
          { style: shade(numbers ? row[at] : 0.4) },
          word(text),
          h("small", {}, numbers ? percent(row[at]) : "read"),
        ),
  );
  return h(".chips.heat", {}, chips);
}
