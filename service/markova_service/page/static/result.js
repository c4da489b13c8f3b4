// The pane that shows a job under way, a report, or what went wrong.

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
    if (refused?.(error)) return clear("There is no result. The faults are listed below the request.");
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

export const showProblem = (problem) => occupy(() => Promise.reject(problem));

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
  const saveResult = async () => save(await (await call(`v1/jobs/${job.id}/result`)).blob(), `result-${job.id}.json`);
  const saving = others.length ? [] : [button("Save as JSON", () => saveResult().catch(showProblem))];
  await showPage(html, `report-${job.id}.html`, signal, ...saving);
}

export async function showPage(html, fileName, signal, ...actions) {
  const frame = element("iframe", { title: "Report", src: "page/frame.html", sandbox: "allow-same-origin allow-modals" });
  const loaded = new Promise((resolve) => frame.addEventListener("load", resolve, { once: true }));
  const saving = button("Save the report", () => save(new Blob([html], { type: "text/html" }), fileName));
  show("The report is ready.", frame, saving, ...actions, button("Print", () => frame.contentWindow.print()));
  await loaded;
  signal.throwIfAborted();
  // The service has escaped the report's text. The frame's sandbox and its policy each forbid scripts as well.
  const page = frame.contentDocument.documentElement;
  page.innerHTML = html;
  const fit = () => (frame.style.height = `${Math.ceil(page.getBoundingClientRect().height) + 1}px`);
  fit();
  new ResizeObserver(fit).observe(page);
}

function save(blob, name) {
  const link = element("a", { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
