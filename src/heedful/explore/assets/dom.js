// Building elements. Strings only ever become text nodes, so nothing that a user or a model wrote is read as markup.

export function h(spec, properties = {}, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = ["svg", "path"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag || "div");
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(properties)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value !== undefined && (value !== false || name.startsWith("aria"))) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export const range = (count) => Array.from({ length: count }, (_, index) => index);
export const note = (...text) => h("p.note", {}, text);
export const card = (title, ...children) => h("section.card", {}, title && h("h2", {}, title), children);
export const fixed = (value, digits = 2) => value.toFixed(digits).replace("Infinity", "∞").replace("-", "−");
export const signed = (value, digits) => (value > 0 ? "+" : "") + fixed(value, digits);
export const bar = (share, kind = "") => h(`.bar${kind}`, { style: `width:${100 * share}%` });

// Leading spaces are shown, and a very long word is not.
export function word(text) {
  const spaced = text.replace(/^ +/, (spaces) => "·".repeat(spaces.length));
  const shown = spaced.replace(/^((?:\P{M}\p{M}*){24})\P{M}.+/su, "$1…");
  return h("bdi", { title: shown !== spaced && text }, shown);
}

export function percent(chance) {
  if (chance < 1 && chance > 0.99995) return ">99.99%";
  if (chance > 0 && chance < 0.00005) return "<0.01%";
  return `${(100 * chance).toFixed(chance < 0.01 || (chance > 0.99 && chance < 1) ? 2 : 1)}%`;
}

// One stop for the Tab key; the arrow keys move inside it. With `follows`, moving also chooses.
export function roving(group, columns = 0, follows = true) {
  const buttons = [...group.querySelectorAll("button")];
  const current = buttons.find((button) => button.ariaPressed === "true" || button.ariaSelected === "true");
  const stopAt = (stop) => buttons.forEach((button) => (button.tabIndex = button === stop ? 0 : -1));
  stopAt(current ?? buttons[0]);
  group.addEventListener("focusin", ({ target }) => buttons.includes(target) && stopAt(target));
  group.onkeydown = (event) => {
    const at = buttons.indexOf(event.target);
    const moves = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -columns, ArrowDown: columns };
    const move = { ...moves, Home: -at, End: buttons.length - 1 - at }[event.key];
    const next = move && buttons[at + move];
    if (!next || event.altKey) return;
    event.preventDefault();
    next.focus();
    if (follows) next.click();
  };
  return group;
}

// A row of buttons of which one is pressed. Their ids let the focus survive a redraw.
export function choose(name, labels, current, pick, spec = ".group") {
  const buttons = labels.map((label, index) =>
    h(
      "button",
      { type: "button", id: `${name}-${index}`, "aria-pressed": index === current, onclick: () => pick(index) },
      label,
    ),
  );
  const title = spec === ".group" && h("span.soft", {}, name);
  return roving(h(spec, { role: "group", "aria-label": name }, title, buttons));
}

// Layers down, heads across.
export function headGrid(pattern, columns, side, cell, spec = ".heads") {
  const labels = range(columns).map((head) => h("span.soft", {}, head < pattern.heads ? head : "mean"));
  const rows = range(pattern.layers).map((layer) => [
    h("span.soft", {}, layer),
    range(columns).map((head) => cell(layer, head)),
  ]);
  const style = `--side:${side}rem;grid-template-columns:auto repeat(${columns},${side}rem)`;
  return h(spec, { style, role: "group", "aria-label": pattern.title }, h("span"), labels, rows);
}

export function download(name, text, type) {
  const href = URL.createObjectURL(new Blob([text], { type }));
  h("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}
