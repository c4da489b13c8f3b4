// The list of jobs. A row is made once and then kept up to date, so that it keeps the focus and its tick.

import { cancel, get, hasEnded } from "./api.js";
import { button, byId, capitalised, element } from "./dom.js";
import { occupy, showProblem, showReport } from "./result.js";

const PAGE = 20;
const MOST_LISTED = 1000;
const MOST_OVERLAID = 8;
const BUSY_MS = 1000;
const IDLE_MS = 10_000;

const rows = new Map();
let limit = PAGE;
let timer;
let turn = 0;

/** Lists the jobs now, and again from time to time while the page is in view. */
export async function refresh() {
  clearTimeout(timer);
  const own = ++turn;
  const page = await get(`v1/jobs?limit=${limit}`).catch((problem) => ({ items: [], problem }));
  if (own !== turn) return;
  const needsKey = page.problem?.status === 401;
  if (!page.problem || needsKey) draw(page.items);
  const note = page.problem ? `${page.problem.title}.` : page.items.length ? "" : "What you run is listed here.";
  byId("jobs-note").textContent = needsKey ? "Give a key to see your jobs." : note;
  byId("more-jobs").hidden = !page.next_cursor || limit >= MOST_LISTED;
  if (!document.hidden && !needsKey) timer = setTimeout(refresh, page.items.every(hasEnded) ? IDLE_MS : BUSY_MS);
}

function draw(jobs) {
  const listed = new Set(jobs.map(({ id }) => id));
  for (const [id, row] of rows) {
    if (!listed.has(id) && rows.delete(id)) row.item.remove();
  }
  let following = byId("jobs").firstChild;
  for (const job of jobs) {
    if (!rows.has(job.id)) rows.set(job.id, new Row(job));
    const row = rows.get(job.id);
    row.update(job);
    if (row.item === following) following = following.nextSibling;
    else byId("jobs").insertBefore(row.item, following);
  }
  allowOverlay();
}

class Row {
  constructor(job) {
    const title = [capitalised(job.kind), job.model?.name].filter(Boolean).join(" · ");
    const created = new Date(job.created_at);
    const isToday = created.toDateString() === new Date().toDateString();
    const time = isToday ? created.toLocaleTimeString() : created.toLocaleString();
    this.name = `${title}, ${time}`;
    this.tick = element("input", { type: "checkbox", ariaLabel: `Overlay ${this.name}`, onchange: allowOverlay });
    this.state = element("div", { className: "state" });
    this.action = button("", () => this.act());
    const about = element("div", {}, element("b", {}, title), element("p", { className: "note" }, [time, ...factsOf(job)].join(" · ")));
    this.item = element("li", {}, this.tick, about, this.state, this.action);
  }

  update(job) {
    this.job = job;
    const isRunning = job.status === "running";
    const status = !hasEnded(job) && job.cancel_requested ? "stopping" : job.status;
    const bar = isRunning ? [` ${Math.floor(100 * job.progress)}%`, element("progress", { value: job.progress, ariaLabel: "Progress" })] : [];
    this.state.replaceChildren(capitalised(status), ...bar);
    this.item.dataset.status = job.status;
    this.action.textContent = hasEnded(job) ? "Open" : "Cancel";
    this.action.ariaLabel = `${this.action.textContent} ${this.name}`;
    this.action.disabled = hasEnded(job) && job.kind === "batch" && !job.error;
    this.tick.disabled = !hasEnded(job) || ["batch", "compare"].includes(job.kind);
  }

  async act() {
    if (hasEnded(this.job)) return open([this.job]);
    await cancel(this.job).catch(showProblem);
    refresh();
  }
}

/** What tells a job from others of its kind and model. */
function factsOf({ method, model, options }) {
  const count = model?.state_count;
  const settings = Object.entries({ ...options, ...model?.parameters });
  return [
    method !== "auto" && method,
    count && `${count.toLocaleString("en")} state${count === 1 ? "" : "s"}`,
    ...settings.map(([name, value]) => (value === true ? name : `${name} ${value}`)),
  ].filter(Boolean);
}

const ticked = () => [...rows.values()].filter(({ tick }) => tick.checked).map(({ job }) => job);

function allowOverlay() {
  const count = ticked().length;
  byId("overlay").disabled = count < 2 || count > MOST_OVERLAID;
  byId("overlay").textContent = byId("overlay").disabled ? `Tick 2 to ${MOST_OVERLAID} to overlay` : `Overlay ${count} reports`;
}

const open = (jobs) => occupy((signal) => showReport(jobs, signal));

// Oldest first, so that a report says what changed since
byId("overlay").onclick = () => open(ticked().sort((a, b) => a.id.localeCompare(b.id)));
byId("more-jobs").onclick = () => {
  limit = Math.min(2 * limit, MOST_LISTED);
  refresh();
};
document.addEventListener("visibilitychange", refresh);
