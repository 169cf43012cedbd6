// Numbers as colours: one pixel for each, which the style sheet enlarges.

import { fixed, h } from "explorer/dom.js";

let palette;

export function readPalette() {
  const read = (name) => {
    const sample = document.body.appendChild(h("span", { style: `color:var(--${name})` }));
    const colour = getComputedStyle(sample).color.match(/\d+/g).map(Number);
    sample.remove();
    return colour;
  };
  palette = { zero: read("card"), positive: read("blue"), negative: read("orange") };
}

const strength = (value) => Math.min(Math.abs(value), 1) ** 0.7;

function mix(value) {
  const [end, share] = [value < 0 ? palette.negative : palette.positive, strength(value)];
  return palette.zero.map((start, channel) => start + (end[channel] - start) * share);
}

export const textOn = (value) => `color:var(--${strength(value) > 0.62 ? "card" : "ink"})`;
export const shade = (value) => `background:rgb(${mix(value)});${textOn(value)}`;

// Values from −1 to 1. NaN stays transparent, so that the hatching behind it shows.
export function paint(values, columns) {
  const canvas = h("canvas", { width: columns, height: values.length / columns });
  const image = new ImageData(columns, values.length / columns);
  values.forEach((value, at) => {
    if (Number.isNaN(value)) return;
    image.data.set(mix(value), 4 * at);
    image.data[4 * at + 3] = 255;
  });
  canvas.getContext("2d").putImageData(image, 0, 0);
  return canvas;
}

// A few huge features would leave all others blank, so the scale is that of the nineteenth twentieth.
export function scaleOf(values) {
  const sizes = values.map(Math.abs).sort();
  return sizes[Math.floor(0.95 * sizes.length)] || sizes.at(-1) || 1;
}

export function strip(values, scale = scaleOf(values)) {
  const onpointermove = ({ currentTarget: element, offsetX }) => {
    const at = Math.max(0, Math.min(Math.floor((offsetX / element.clientWidth) * values.length), values.length - 1));
    element.title = `feature ${at}: ${fixed(values[at], 4)}`;
  };
  return h(
    ".strip",
    { onpointermove },
    paint(
      values.map((value) => value / scale),
      values.length,
    ),
  );
}
