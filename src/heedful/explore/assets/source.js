// Where answers come from: the server, or the data that a saved page holds.

export const data = JSON.parse(document.getElementById("data").textContent);
export const live = !data.answers;

// Rankings are small, many and slow, so other answers must not push them out.
const RANKINGS = { asked: new Map(), room: 4096 };
const OTHERS = { asked: new Map(), room: 48 };

export class NotSaved extends Error {
  message = "This part is not in the saved page. Run “heedful explore” on the model to see it.";
}

// Arrays arrive as bytes. `row(i, j)` gives what lies under those first indices.
function unpack(value) {
  if (Array.isArray(value)) return value.map(unpack);
  if (value === null || typeof value !== "object") return value;
  if (!value.shape) return Object.fromEntries(Object.entries(value).map(([name, part]) => [name, unpack(part)]));
  const text = atob(value.floats ?? value.bytes);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const [shape, values] = [value.shape, "floats" in value ? new Float32Array(bytes.buffer) : bytes];
  const row = (...indices) => {
    const size = shape.slice(indices.length).reduce((product, length) => product * length, 1);
    const start = size * indices.reduce((flat, index, axis) => flat * shape[axis] + index, 0);
    return values.subarray(start, start + size);
  };
  return { shape, values, row };
}

async function fromServer(view, body) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" }, body };
  const address = new URL(`explore/${view}`, location.origin + location.pathname);
  const response = await fetch(address, request).catch(() => {
    throw new Error("The server does not answer. Is it still running?");
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

async function fromPage(view, at) {
  const place = data.index[[view, ...at].join("/")];
  if (place === undefined) throw new NotSaved();
  return data.answers[place];
}

export function ask(subject, off, view, ...at) {
  const body = JSON.stringify({ subject, off, at });
  const key = view + body;
  const { asked, room } = ["heads", "words"].includes(view) ? RANKINGS : OTHERS;
  const answer = asked.get(key) ?? (live ? fromServer(view, body) : fromPage(view, at)).then(unpack);
  asked.delete(key);
  asked.set(key, answer);
  if (asked.size > room) asked.delete(asked.keys().next().value);
  answer.catch(() => asked.delete(key));
  return answer;
}
