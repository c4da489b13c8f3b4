// The pane that shows a job under way, a report, a simulation or what went wrong.

import { Problem, call, cancel, get, hasEnded } from "./api.js";
import { button, byId, element } from "./dom.js";

let latest = new AbortController();

/** Runs work that fills the pane, and stops the work that did so before. A problem is shown, or given to `refused`. */
export async function occupy(work, refused) {
  latest.abort();
  const { signal } = (latest = new AbortController());
  const asker = document.activeElement;
  try {
    await work(signal);
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Problem)) throw error;
    if (refused?.(error)) return clear("Nothing was run. The faults are listed below the request.");
    const details = error.errors.map(({ detail }) => element("li", {}, detail));
    show(error.title, element("div", { className: "faults" }, element("h3", {}, error.title), element("ul", {}, ...details)));
  }
  // Someone who has gone on to other things is left there.
  const hasWaited = [asker, document.body].includes(document.activeElement) && asker !== byId("text");
  if (!hasWaited || signal.aborted) return;
  byId("result-title").focus({ preventScroll: true });
  const { top } = byId("result").getBoundingClientRect();
  if (top < 0 || top > innerHeight / 2) byId("result").scrollIntoView();
}

export function clear(message) {
  latest.abort();
  show(message, element("p", { className: "empty" }, message));
}

function show(status, content, ...actions) {
  byId("status").textContent = status;
  byId("shown").replaceChildren(content);
  byId("result-actions").replaceChildren(...actions);
}

/** Shows that work is under way, and gives the bar. `stop` is by default to hang up, and null where nothing would. */
export function wait(message, stop = () => clear("Cancelled.")) {
  const bar = element("progress", { ariaLabel: "Progress" });
  show(message, element("p", { className: "empty" }, message, bar, stop && button("Cancel", stop)));
  return bar;
}

/** Follows a job to its end, and shows its report. */
export async function follow(job, signal) {
  let bar, status;
  while (!hasEnded(job)) {
    if (status !== job.status) {
      status = job.status;
      // Should this fail, the job goes on, and so does the bar.
      bar = wait(status === "queued" ? "Waiting for a worker…" : "Running…", () => cancel(job).catch(() => {}));
    }
    if (job.progress) bar.value = job.progress;
    job = await get(`v1/jobs/${job.id}`, { headers: { Prefer: "wait=1" }, signal });
  }
  await showReport([job], signal);
}

/** One job's report, or several drawn together. */
export async function showReport([job, ...others], signal) {
  wait("Drawing the report…");
  const query = others.length ? `?compare=${others.map(({ id }) => id).join(",")}` : "";
  const html = await call(`v1/jobs/${job.id}/report${query}`, { signal }).then(
    (response) => response.text(),
    (error) => Promise.reject(job.error && error.status === 409 ? new Problem(job.error) : error),
  );
  const frame = element("iframe", { title: "Report", src: "page/frame.html", sandbox: "allow-same-origin allow-modals" });
  const loaded = new Promise((resolve) => frame.addEventListener("load", resolve, { once: true }));
  const saveResult = async () => save(await (await call(`v1/jobs/${job.id}/result`)).blob(), `result-${job.id}.json`);
  show(
    "The report is ready.",
    frame,
    button("Save the report", () => save(new Blob([html], { type: "text/html" }), `report-${job.id}.html`)),
    ...(others.length ? [] : [button("Save as JSON", () => saveResult().catch((error) => occupy(() => Promise.reject(error))))]),
    button("Print", () => frame.contentWindow.print()),
  );
  await loaded;
  signal.throwIfAborted();
  // The service has escaped the report's text. The frame's sandbox and its policy each forbid scripts as well.
  const page = frame.contentDocument.documentElement;
  page.innerHTML = html;
  new ResizeObserver(() => (frame.style.height = `${Math.ceil(page.getBoundingClientRect().height) + 1}px`)).observe(page);
}

function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const number = (value, digits = 6) => Number(value).toLocaleString("en", { maximumSignificantDigits: digits });
const percent = (share) => `${number(100 * share, 3)}%`;

/** A mean, to the last of two digits of its standard error. */
function estimate(value, error) {
  const digits = Math.floor(Math.log10(Math.abs(value))) - Math.floor(Math.log10(error)) + 2;
  return `${number(value, Number.isFinite(digits) ? Math.min(Math.max(digits, 1), 12) : 6)} ± ${number(error, 2)}`;
}

function figures(title, named) {
  const items = named.map(([name, value]) => element("div", {}, element("dt", {}, name), element("dd", {}, value)));
  return named.length ? [element("h3", {}, title), element("dl", { className: "figures" }, ...items)] : [];
}

/** A simulation is no job, and so has no report. */
export function showSimulation(text) {
  const found = JSON.parse(text);
  const { probability, value } = found.quantiles;
  const warnings = [
    found.status !== "completed" && "Time ran out, so the figures rest on fewer episodes than were asked for.",
    found.cut_share > 0 && `${percent(found.cut_share)} of the episodes were cut at ${number(found.max_episode_steps, 21)} steps, and lack what would have followed.`,
    found.ignored_columns && `These columns of the file were not read: ${found.ignored_columns.join(", ")}.`,
    ...(found.warnings ?? []),
  ];
  const content = element(
    "div",
    {},
    ...warnings.filter(Boolean).map((warning) => element("p", { className: "warning" }, warning)),
    ...figures("An episode's discounted reward or cost", [
      ["Mean ± standard error", estimate(found.mean_return, found.std_error)],
      ["Standard deviation", number(found.std_return, 4)],
    ]),
    ...figures("Its quantiles", probability.map((share, at) => [percent(share), number(value[at])])),
    ...figures("Measures", Object.entries(found.measures ?? {}).map(([name, each]) => [name, estimate(each.value, each.std_error)])),
    ...figures("The run", [
      ["Episodes", number(found.episodes, 21)],
      ["Mean length", number(found.mean_length, 4)],
      ["Seed", text.match(/"seed":(\d+)/)[1]], // which may have more digits than a number here holds
    ]),
  );
  show("The simulation is ready.", content, button("Save as JSON", () => save(new Blob([text]), "simulation.json")));
}
