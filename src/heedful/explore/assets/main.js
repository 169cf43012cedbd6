// The page's state, and the frame around the four views.

import { download, fill, h, roving } from "explorer/dom.js";
import { readPalette } from "explorer/paint.js";
import { path } from "explorer/path.js";
import { patterns } from "explorer/patterns.js";
import { ask, data, live, NotSaved } from "explorer/source.js";
import { steps } from "explorer/steps.js";
import { whatIf } from "explorer/whatif.js";

const VIEWS = [
  ["Patterns", patterns],
  ["One token’s path", path],
  ["Step by step", steps],
  ["What if", whatIf],
];
const EXAMPLE = "Raghav goes to school in Delhi";

const element = (id) => document.getElementById(id);
const state = { view: 0, words: true, lines: false, temperature: 1, off: [], subject: null };
let drawings = 0; // a slow answer must not be drawn over a newer one

const set = (changes) => render(Object.assign(state, changes));
const askEdited = (...question) => ask(state.subject, live ? state.off : [], ...question);
const askOriginal = (...question) => ask(state.subject, [], ...question);

async function attempt(action) {
  fill(element("message"));
  element("view").ariaBusy = true;
  try {
    if ((await action()) === "overtaken") return;
  } catch (error) {
    fill(element("message"), error.message);
  }
  element("view").ariaBusy = false;
}

// With `kept`, the text is the same as before, so the chosen head and the edits still apply.
function trace(subject, kept) {
  const drawing = ++drawings;
  return attempt(async () => {
    const summary = await ask(subject, [], "summary");
    if (drawing !== drawings) return "overtaken";
    const entity = summary.steps.findIndex(({ name }) => !["O", "OTHER"].includes(name));
    const step = summary.task === "tag" ? Math.max(entity, 0) : summary.firstAnswer;
    const fresh = { ...summary.opening, head: null, stack: summary.stacks.length - 1, off: [] };
    set({ ...(kept ? {} : fresh), subject, step, token: summary.steps[step]?.position ?? 0, ...kept });
    return "overtaken";
  });
}

function render() {
  const drawing = ++drawings;
  const current = () => drawing === drawings;
  return attempt(async () => {
    readPalette();
    const summary = await askEdited("summary");
    const { layers, heads } = summary.patterns[state.pattern];
    if (state.view !== 1 && state.layer >= layers) state.layer = 0;
    if (state.view !== 1 && state.head >= heads) state.head = null;
    let later;
    const page = {
      summary,
      state,
      set,
      trace,
      attempt,
      ask: askEdited,
      askOriginal,
      afterwards: (work) => (later = work),
    };
    page.part = (draw) =>
      draw(page).catch((error) => {
        if (error instanceof NotSaved) return h("p.missing", {}, error.message);
        throw error;
      });
    const content = await VIEWS[state.view][1](page);
    if (!current()) return "overtaken";
    const focused = document.activeElement.id;
    fill(element("view"), content);
    frame(summary);
    for (const chip of document.querySelectorAll(".chips:not(.switches) [aria-pressed=true]")) {
      chip.parentNode.scrollTop = chip.offsetTop - chip.parentNode.clientHeight / 2;
    }
    if (focused) (element(focused) ?? element(`view-${state.view}`)).focus({ preventScroll: true });
    later?.(current);
  });
}

function frame(summary) {
  const generates = summary.task === "generate";
  const input = (generates || !live) && h("bdi.input", {}, summary.text);
  const output = summary.output && [
    !generates && h("span.soft", {}, " → "),
    h("span.output", { dir: "auto" }, summary.output),
  ];
  const undo = h("button", { id: "restore", onclick: () => set({ off: [] }) }, "Undo");
  const edits = state.off.length > 0 && [`${state.off.length} switched off${live ? ", in every view" : ""} `, undo];
  fill(element("edits"), edits || (summary.edits > 0 && "Traced with edits to the model"));
  fill(
    element("result"),
    h("p.text", {}, input, output, summary.unfinished && h("span.soft", {}, " … (reached the length limit)")),
  );
  element("result").firstChild.scrollTop = element("result").firstChild.scrollHeight; // the output comes last
  const tabs = VIEWS.map(([title], view) =>
    h(
      "button",
      { id: `view-${view}`, role: "tab", "aria-selected": view === state.view, onclick: () => set({ view }) },
      title,
    ),
  );
  fill(element("tabs"), roving(h("", { role: "tablist", "aria-label": "Views" }, tabs)));
  if (live) element("chat").parentNode.hidden = !summary.canChat;
}

function header() {
  const dark = matchMedia("(prefers-color-scheme: dark)");
  const redraw = () => state.subject && render();
  const switchTheme = () => {
    const style = document.documentElement.style;
    style.colorScheme = (style.colorScheme ? style.colorScheme === "dark" : dark.matches) ? "light" : "dark";
    redraw();
  };
  dark.onchange = redraw;
  const save = () =>
    state.subject && attempt(async () => download("explorer.html", (await askEdited("page")).file, "text/html"));
  const names = data.models.map(({ name, task }) => h("option", {}, task ? `${name} (${task})` : name));
  const onchange = () => element("ask").requestSubmit();
  const model =
    names.length > 1 ? h("select", { id: "model", "aria-label": "Model", onchange }, names) : names[0].textContent;
  fill(
    element("header"),
    h("h1", {}, "Heedful"),
    h("span.soft.model", {}, model),
    live && h("button", { id: "save", onclick: save }, "Save page"),
    h("button", { id: "theme", onclick: switchTheme }, "Light / dark"),
  );
}

// `heedful explore` puts the text and options that it was given after the address's #.
function form() {
  let opening = {};
  try {
    opening = { ...JSON.parse(decodeURIComponent(location.hash.slice(1))) };
  } catch {
    // an ordinary visit
  }
  const onkeydown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    element("ask").requestSubmit();
  };
  const text = h(
    "textarea",
    { id: "text", rows: 1, dir: "auto", "aria-label": "Text", onkeydown },
    opening.text ?? EXAMPLE,
  );
  const chat = h("input", { id: "chat", type: "checkbox", checked: opening.chat === true });
  fill(element("ask"), text, h("label", { hidden: true }, chat, " chat"), h("button.primary", {}, "Explore"));
  element("ask").onsubmit = (event) => {
    event.preventDefault();
    const { name, task } = data.models[element("model")?.selectedIndex ?? 0];
    const options = task === "generate" ? { max_tokens: data.generatedTokens, chat: chat.checked || null } : {};
    trace({ ...options, ...opening, model: name, text: text.value });
    opening = { prefix: opening.prefix, ...(opening.max_tokens && { max_tokens: opening.max_tokens }) };
  };
  element("ask").requestSubmit();
}

document.onkeydown = (event) => {
  const typing = event.target.matches("textarea, input, select") || event.ctrlKey || event.metaKey || event.altKey;
  if (!typing && state.subject && VIEWS[event.key - 1]) set({ view: event.key - 1 });
};
header();
const leftOut =
  data.leftOut?.length > 0 && ` To stay small and quick, this page leaves out ${data.leftOut.join("; ")}.`;
fill(element("footer"), "Keys: 1 to 4 choose a view; arrows move among heads, tokens and cells.", leftOut);
if (live) form();
else trace({});
