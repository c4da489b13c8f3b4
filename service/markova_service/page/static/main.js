// Joins the parts: choosing what to run, running it, and the key.

import { Problem, call, get, key, service } from "./api.js";
import { byId, capitalised, element } from "./dom.js";
import { clearFaults, setText, showFaults } from "./editor.js";
import { refresh } from "./jobs.js";
import { outline } from "./json.js";
import { FILE_TYPES, OPERATIONS, asCurl, asProgram, callOf, suffixOf } from "./request.js";
import { clear, follow, occupy, showPage, wait } from "./result.js";

const MOST_EDITED_BYTES = 2 ** 21;
const FIRST_EXAMPLE = "Move cars";
const FILE_OPTIONS = '{"discount": 0.95}\n';

const form = byId("request");
const picker = byId("example");
// A draft for each entry of the picker. Each keeps its edits while another is looked at.
const drafts = [];
const draft = () => drafts[picker.value];

function addDraft(group, title, added) {
  const listed = [...picker.children].find(({ label }) => label === group);
  const options = listed ?? picker.appendChild(element("optgroup", { label: group }));
  options.append(element("option", { value: drafts.push(added) - 1 }, title));
}

function showDraft() {
  const { operation, text, file, isLog } = draft();
  byId("is-log").checked = Boolean(isLog);
  form.elements.operation.value = operation;
  byId("chosen").hidden = !file;
  byId("file-name").textContent = file?.name ?? "";
  setText(text);
  takeEdits();
}

function takeEdits() {
  Object.assign(draft(), { operation: form.elements.operation.value, text: byId("text").value });
  byId("log-choice").hidden = draft().operation !== "learn";
  draft().isLog = draft().operation === "learn" && byId("is-log").checked;
  byId("hint").textContent = OPERATIONS[draft().operation];
  for (const [id, write] of [["curl", asCurl], ["python", asProgram]]) {
    try {
      byId(id).textContent = write(draft());
    } catch (problem) {
      byId(id).textContent = `# ${problem.title}.`;
    }
  }
}

/** A table is sent as it is. JSON goes into the editor, as a request or as the model of one. */
async function chooseFile(file) {
  const chosen = { operation: draft().operation, text: draft().file ? draft().text : FILE_OPTIONS, file, isLog: draft().isLog };
  if (suffixOf(file) === ".json" && file.size <= MOST_EDITED_BYTES) {
    const text = await file.text();
    Object.assign(chosen, { text: isModel(text) ? `{"discount": 0.95,\n "model": ${text.trim()}}\n` : text, file: null });
  } else if (!FILE_TYPES[suffixOf(file)]) {
    const detail = `Choose a table (${Object.keys(FILE_TYPES).join(", ")}), or a .json file of up to 2 MB.`;
    return showFaults(Problem.of(`${file.name} cannot be used here`, detail));
  }
  addDraft("Your files", file.name, chosen);
  picker.value = drafts.length - 1;
  showDraft();
}

function isModel(text) {
  try {
    const { isObject, children } = outline(text);
    return isObject && !children.has("model") && !children.has("log");
  } catch {
    return false;
  }
}

function run() {
  const sent = { ...draft() };
  let isAccepted = false;
  let file = null; // once it has been sent, a fault's line is the file's
  clearFaults();
  occupy(
    async (signal) => {
      const { path, type, body } = callOf(sent);
      const isJob = sent.operation !== "simulate";
      const headers = { "Content-Type": type, ...(isJob ? { Prefer: "respond-async" } : { Accept: "text/html" }) };
      file = sent.file;
      if (isJob) wait("Checking the request…", null);
      else wait("Simulating…");
      const response = await call(path, { method: "POST", headers, body, signal });
      isAccepted = true;
      if (!isJob) return showPage(await response.text(), "simulation.html", signal);
      refresh();
      await follow(await response.json(), signal).finally(refresh);
    },
    (problem) => {
      // A job may meet a fault of the model as it runs. Its place is only known in the text that was sent.
      const hasPlace = !isAccepted || (!file && problem.errors.some(({ pointer }) => pointer));
      return hasPlace && draft().text === sent.text && showFaults(problem, file);
    },
  );
}

function useKey(secret) {
  key.set(secret);
  byId("key").value = "";
  byId("key-form").hidden = true;
  byId("forget-key").hidden = !secret;
  clearFaults();
  clear("Pick an example, or write a model of your own, and press Run.");
  takeEdits();
  refresh();
}

service.addEventListener("unauthorized", () => {
  const note = key.get() ? "The service does not know that key." : "This service needs a key.";
  byId("key-note").textContent = `${note} It is kept until you close this tab.`;
  if (!byId("key-form").hidden) return;
  byId("key-form").hidden = false;
  byId("key").focus();
});

for (const operation of Object.keys(OPERATIONS)) {
  const radio = element("input", { type: "radio", name: "operation", value: operation, className: "unseen" });
  byId("operations").append(element("label", {}, radio, element("span", {}, capitalised(operation))));
}
for (const { group, title, operation, text, file } of await get("page/examples.json")) {
  addDraft(group, title, { operation, text, file: file && new File([file.text], file.name) });
  if (title.startsWith(FIRST_EXAMPLE)) picker.value = drafts.length - 1;
}

picker.onchange = showDraft;
byId("text").oninput = byId("operations").onchange = byId("is-log").onchange = takeEdits;
byId("file").accept = [...Object.keys(FILE_TYPES), ".json"].join();
byId("file").onchange = async ({ target }) => {
  if (target.files.length) await chooseFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again, once it is mended
};
byId("remove-file").onclick = () => {
  draft().file = null;
  showDraft();
  byId("text").focus();
};
form.onsubmit = (event) => {
  event.preventDefault();
  run();
};
form.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  run();
});
for (const copier of document.querySelectorAll("[data-copies]")) {
  copier.onclick = () => {
    const code = byId(copier.dataset.copies);
    // The selection shows what was copied, and serves where the page may not write to the clipboard.
    getSelection().selectAllChildren(code);
    navigator.clipboard?.writeText(code.textContent).catch(() => {});
  };
}
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  useKey(byId("key").value.trim());
  picker.focus();
};
byId("forget-key").onclick = () => useKey(null);
byId("forget-key").hidden = !key.get();

showDraft();
refresh();
