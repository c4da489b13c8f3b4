// Calls the public API. The key lives in this tab's session storage, and travels only in a header.

export const root = new URL(".", location.href).href;

export const key = {
  get: () => sessionStorage.getItem("key"),
  set: (secret) => (secret ? sessionStorage.setItem("key", secret) : sessionStorage.removeItem("key")),
};

/** Fires `unauthorized` when the service wants a key, or another one. */
export const service = new EventTarget();

/** An RFC 9457 problem document, from the service or made in its likeness. */
export class Problem extends Error {
  constructor({ title, status, errors, error_count }) {
    super(errors[0].detail);
    Object.assign(this, { title, status, errors, count: error_count ?? errors.length });
  }

  static of(title, detail, place = {}) {
    return new Problem({ title, errors: [{ detail, ...place }] });
  }
}

/** The response, if it is a success. Else it throws a `Problem`, or the reason for which `signal` was aborted. */
export async function call(path, { headers = {}, ...options } = {}) {
  const secret = key.get();
  const authorization = secret ? { Authorization: `Bearer ${secret}` } : {};
  let response;
  try {
    response = await fetch(root + path, { ...options, cache: "no-store", headers: { ...headers, ...authorization } });
  } catch {
    options.signal?.throwIfAborted();
    const advice = options.body instanceof File ? " If the file has changed since you chose it, choose it again." : "";
    throw Problem.of("The service did not answer", `Check that it is running, and try again.${advice}`);
  }
  if (response.ok) return response;
  if (response.status === 401 && secret === key.get()) service.dispatchEvent(new Event("unauthorized"));
  const isProblem = response.headers.get("Content-Type")?.startsWith("application/problem+json");
  throw isProblem ? new Problem(await response.json()) : Problem.of("The request failed", `The status was ${response.status}.`);
}

export const get = async (path, options) => (await call(path, options)).json();

export const hasEnded = (job) => job.ended_at !== null;

export const cancel = (job) => call(`v1/jobs/${job.id}/cancel`, { method: "POST" });
