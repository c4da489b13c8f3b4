// The request's text, and each fault at its place in it.

import { button, byId, element } from "./dom.js";
import { outline, rangeAt } from "./json.js";

// Beyond this, lines are neither numbered nor marked, which would slow down typing.
const MOST_LINES = 3000;
const EXCERPT_BYTES = 2 ** 20;

const input = byId("text");

export function setText(text) {
  input.value = text;
  clearFaults();
}

export function clearFaults() {
  byId("faults").replaceChildren();
  input.removeAttribute("aria-invalid");
  draw([]);
}

input.addEventListener("input", () => draw([]));

/** Redraws the lines behind the text, with the first of these ranges that begins in each marked. */
function draw(ranges) {
  const lines = input.value.split("\n");
  if (lines.length > MOST_LINES) return byId("lines").replaceChildren(`${input.value}\n`);
  let offset = 0;
  const drawn = lines.map((line) => {
    const range = ranges.find(([start]) => start >= offset && start <= offset + line.length);
    const [start, end] = range?.map((position) => position - offset) ?? [];
    offset += line.length + 1;
    if (!range) return element("div", {}, line);
    return element("div", {}, line.slice(0, start), element("mark", {}, line.slice(start, end)), line.slice(end));
  });
  byId("lines").replaceChildren(...drawn);
}

/** Where a fault lies in the text as it is now, if it does. A file's options are its query's parameters. */
function rangeOf({ pointer, parameter, line }) {
  const text = input.value;
  if (line) {
    const lines = text.split("\n").slice(0, line);
    const end = lines.join("\n").length;
    return [end - lines.at(-1).trimStart().length, end];
  }
  if (pointer === undefined && parameter === undefined) return null;
  try {
    return rangeAt(outline(text), pointer ?? `/${parameter}`);
  } catch {
    return null;
  }
}

const lineAt = (position) => input.value.slice(0, position).split("\n").length;

function reveal(range) {
  const line = byId("lines").children[lineAt(range[0]) - 1];
  if (line) input.closest(".editor").scrollTop = line.offsetTop - 40;
}

function goTo(fault) {
  const range = rangeOf(fault) ?? [0, 0];
  input.focus();
  input.setSelectionRange(...range);
  reveal(range);
}

/** Lists a problem's faults below the text. With `file`, their lines and rows are that file's. */
export async function showFaults(problem, file) {
  const isInFile = (fault) => file && (fault.line || fault.row);
  const head = problem.errors.some((fault) => file && fault.line) ? await headOf(file) : [];
  const ranges = problem.errors.map((fault) => (isInFile(fault) ? null : rangeOf(fault)));
  const items = problem.errors.map((fault, at) => {
    if (isInFile(fault)) {
      const place = element("b", {}, `${file.name}, ${fault.line ? `line ${fault.line}` : `row ${fault.row}`}`);
      const excerpt = head[fault.line - 1]?.slice(0, 200);
      return element("li", {}, place, fault.detail, excerpt && element("code", {}, excerpt));
    }
    return element("li", {}, ranges[at] && button(`Line ${lineAt(ranges[at][0])}`, () => goTo(fault), "link"), fault.detail);
  });
  const unlisted = problem.count - items.length;
  const rest = unlisted > 0 && element("li", {}, `And ${unlisted.toLocaleString("en")} more.`);
  byId("faults").replaceChildren(element("h3", {}, problem.title), element("ul", {}, ...items, rest));
  const marked = ranges.filter(Boolean);
  draw(marked);
  if (marked.length) {
    input.setAttribute("aria-invalid", "true");
    reveal(marked[0]);
  }
  byId("faults").scrollIntoView({ block: "nearest" });
}

/** The whole lines at the start of a file. */
async function headOf(file) {
  const lines = (await file.slice(0, EXCERPT_BYTES).text()).split(/\r\n?|\n/);
  return file.size > EXCERPT_BYTES ? lines.slice(0, -1) : lines;
}
