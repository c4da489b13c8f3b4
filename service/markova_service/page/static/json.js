// Reads JSON as text, so that places are known and numbers keep every digit.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[^\s"{}[\],:]+|[{}[\]]/g;

/** The tree of valid JSON: each node's `start`, `end`, `text` and `children` by key. Else it throws a SyntaxError. */
export function outline(text) {
  JSON.parse(text);
  const tokens = text.matchAll(TOKEN);
  const next = () => tokens.next().value;

  function node(first, start = first.index) {
    const isObject = first[0] === "{";
    const isArray = first[0] === "[";
    const children = new Map();
    let last = first;
    while ((isObject || isArray) && !"]}".includes((last = next())[0])) {
      if (isObject) children.set(JSON.parse(last[0]), node(next(), last.index));
      else children.set(String(children.size), node(last));
    }
    const end = last.index + last[0].length;
    // A member starts at its key. Of an object or an array, only the opening is worth marking.
    const opening = isObject || isArray ? first.index + 1 : end;
    return { start, opening, text: text.slice(first.index, end), isObject, isArray, children };
  }

  return node(next());
}

/** The range that an RFC 6901 pointer names, or else that of the nearest thing that holds it. */
export function rangeAt(tree, pointer) {
  let found = tree;
  for (const step of pointer.split("/").slice(1)) {
    const child = found.children.get(step.replaceAll("~1", "/").replaceAll("~0", "~"));
    if (!child) break;
    found = child;
  }
  return [found.start, found.opening];
}

/** The same value as a Python literal, laid out as it was written. */
export function asPython(text) {
  const words = { true: "True", false: "False", null: "None" };
  return text.replace(TOKEN, (token) => (token[0] === '"' ? JSON.stringify(JSON.parse(token)) : (words[token] ?? token)));
}
