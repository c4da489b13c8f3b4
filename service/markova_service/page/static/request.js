// A draft is an operation, the editor's text and perhaps a file. This turns one into a call, a command or a program.

import { Problem, key, root } from "./api.js";
import { asPython, outline } from "./json.js";

export const OPERATIONS = {
  solve: 'Finds the best policy. Give a "discount", a "horizon" or "average": true.',
  evaluate: 'Values a policy exactly. Give a criterion, and a "policy", a "policy_rule" or a stored "policy_name".',
  simulate: 'Plays a "policy", a "policy_rule" or a stored "policy_name" many times, to show the spread.',
  learn: 'Learns a policy from samples of a "model", or from a "log". Give a "discount", and perhaps "steps".',
  compare: 'Sets "policies" beside the best one, under each of some "scenarios". Give a criterion too.',
};

const ARROW = "application/vnd.apache.arrow.stream";
export const FILE_TYPES = {
  ".csv": "text/csv",
  ".tsv": "text/csv",
  ".txt": "text/csv",
  ".xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
  ".parquet": "application/vnd.apache.parquet",
  ".arrows": ARROW,
  ".arrow": ARROW,
  ".feather": ARROW,
};

export const suffixOf = (file) => file.name.toLowerCase().match(/\.[^.]*$/)?.[0];

/** Where to post what. With a file, the text's fields go in the query. */
export function callOf({ operation, text, file, isLog }) {
  if (!file) return { path: `v1/${operation}`, type: "application/json", body: text };
  const query = queryOf(objectOf(text));
  if (isLog) query.set("file", "log");
  return { path: `v1/${operation}?${query}`, type: FILE_TYPES[suffixOf(file)], body: file };
}

function objectOf(text) {
  let tree;
  try {
    tree = outline(text.trim() || "{}");
  } catch (error) {
    throw Problem.of("The text is not valid JSON", error.message, { line: Number(error.message.match(/line (\d+)/)?.[1]) || 1 });
  }
  if (!tree.isObject) throw Problem.of("The text is not an object", 'Give one such as {"discount": 0.95}.', { line: 1 });
  return tree;
}

function queryOf(options) {
  const plain = (node) => (node.text[0] === '"' ? JSON.parse(node.text) : node.text);
  const items = (node) => (node.isArray ? [...node.children.values()] : [node]);
  const query = new URLSearchParams();
  for (const [name, node] of options.children) {
    let values = node.text === "null" ? [] : items(node).map(plain);
    if (name === "columns" && node.isObject) {
      values = [...node.children].flatMap(([column, headers]) => items(headers).map((each) => `${column}:${plain(each)}`));
    } else if (node.isArray && items(node).some((item) => item.isObject)) {
      values = [`[${values.join(",")}]`];
    }
    for (const value of values) query.append(name, value);
  }
  return query;
}

const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

export function asCurl(draft) {
  const { path, type } = callOf(draft);
  // The key itself stays off the screen, and out of the shell's history.
  const curl = key.get() ? 'curl -s -H "Authorization: Bearer $MARKOVA_API_KEY"' : "curl -s";
  let end = "JSON";
  while (draft.text.includes(end)) end += "_";
  const body = draft.file ? `@${quoted(`./${draft.file.name}`)}` : `@- <<'${end}'\n${draft.text.trimEnd()}\n${end}`;
  const post = (flags) => `${curl} ${quoted(root + path)}${flags} \\\n  -H 'Content-Type: ${type}' --data-binary ${body}`;
  if (draft.operation !== "learn") return post("");
  const job = `${quoted(root.slice(0, -1))}"$JOB"`;
  return [
    `start() {\n${post(" --fail-with-body -o /dev/stderr -w '%header{location}'")}\n}`,
    "JOB=$(start) &&",
    `${curl} ${job} -H 'Prefer: wait=3600' -o /dev/null &&`,
    `${curl} ${job}/result`,
  ].join("\n");
}

export function asProgram({ operation, text, file, isLog }) {
  const request = objectOf(text);
  const method = operation === "learn" && (file ? isLog : request.children.has("log")) ? "learn_from_log" : operation;
  return [
    "from markova_client import Client",
    "",
    `request = ${asPython(request.text)}`,
    "",
    `with Client(${JSON.stringify(root)}) as client:${key.get() ? "  # which reads MARKOVA_API_KEY" : ""}`,
    `    result = client.${method}(${file ? `${JSON.stringify(file.name)}, ` : ""}**request)`,
    `print(${operation === "simulate" ? "result" : "result.document"})`,
  ].join("\n");
}
