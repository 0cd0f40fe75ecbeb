// The JSON API. Addresses are relative, so the page works wherever it is mounted.

export class ApiError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const UNREACHABLE = "The server cannot be reached. Is it still running?";

/** JSON.parse would round a long id or amount, and what is approved must be what was sent. */
export function parse(text) {
  return JSON.parse(text, (_, value, found) => {
    const rounded =
      typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(found?.source);
    return rounded ? JSON.rawJSON(found.source) : value;
  });
}

/** A template tag that escapes each id in an address. */
export function path(parts, ...ids) {
  return String.raw(parts, ...ids.map(encodeURIComponent));
}

async function request(method, address, body) {
  let response, text;
  try {
    const headers = body ? { "content-type": "application/json" } : {};
    response = await fetch(`api/${address}`, { method, headers, body: body && JSON.stringify(body) });
    text = await response.text();
  } catch {
    throw new ApiError(UNREACHABLE, 0);
  }
  const data = response.headers.get("content-type")?.includes("json") ? parse(text) : null;
  if (response.ok && data) return data;
  throw new ApiError(
    data?.error ?? `The server's answer could not be read (${response.status}).`,
    response.status,
  );
}

export const get = (address) => request("GET", address);
export const post = (address, body) => request("POST", address, body);
export const remove = (address) => request("DELETE", address);

/** Follow a run. `handlers` are by event name. Gives the function that stops it. */
export function follow(runId, handlers) {
  const source = new EventSource(path`api/runs/${runId}/events`);
  source.addEventListener("end", () => source.close());
  for (const [name, handle] of Object.entries(handlers)) {
    source.addEventListener(name, (event) => handle(parse(event.data)));
  }
  return () => source.close();
}
