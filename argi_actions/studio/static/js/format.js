// Words for statuses and times.

const STATUSES = {
  READY: ["Ready", "good", "check"],
  PENDING: ["Needs an answer", "warn", "ask"],
  ERROR: ["Cannot run", "bad", "cross"],
  QUEUED: ["Queued", "plain", "clock"],
  RUNNING: ["Running", "accent", "spinner"],
  STALLED: ["Stalled", "warn", "pause"],
  AWAITING_APPROVAL: ["Awaiting approval", "warn", "pause"],
  WAITING: ["Paused", "warn", "pause"],
  IN_DOUBT: ["In doubt", "bad", "alert"],
  SUCCEEDED: ["Succeeded", "good", "check"],
  FAILED: ["Failed", "bad", "cross"],
  REJECTED: ["Rejected", "bad", "cross"],
  EXPIRED: ["Expired", "plain", "clock"],
  CANCELLED: ["Cancelled", "plain", "dash"],
  UNDONE: ["Undone", "plain", "undo"],
  SKIPPED: ["Skipped", "plain", "dash"],
  NOT_RUN: ["Not run", "plain", "dash"],
  // These are the page's own.
  NOT_STARTED: ["Waiting", "plain", "clock"],
  CLOSED: ["Closed", "plain", "dash"],
  REVISED: ["Revised", "plain", "pencil"],
  PARKED: ["Set aside", "plain", "pause"],
  SCHEDULED: ["Scheduled", "plain", "clock"],
  ANSWERED: ["Answered", "good", "check"],
  NO_ACTION: ["Nothing to do", "plain", "dash"],
  SUCCESS: ["Accepted", "good", "check"],
  PARSE_FAILED: ["Unreadable", "bad", "cross"],
  VALIDATION_FAILED: ["Invalid", "bad", "cross"],
  MODEL_FAILED: ["Model failed", "bad", "cross"],
  ABSTAINED: ["Abstained", "plain", "dash"],
};

export function describe(status) {
  const [label, tone, mark] = STATUSES[status] ?? [status, "plain", "dash"];
  return { label, tone, mark };
}

export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export function duration(seconds) {
  if (seconds < 1) return `${Math.max(1, Math.round(seconds * 1000))} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

export const moment = (time) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function ago(time) {
  const seconds = (new Date(time) - Date.now()) / 1000;
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ];
  const [unit, length] = units.find(([, each]) => Math.abs(seconds) >= each) ?? [];
  if (!unit) return seconds > 5 ? "in under a minute" : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.trunc(seconds / length), unit);
}

/** Characters that hide or reorder text are written out, so that what is read is what runs. */
export function visible(text) {
  const hidden = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u200b\u202a-\u202e\u2066-\u2069\ufeff]/g;
  return text.replace(hidden, (each) => `\\u${each.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !JSON.isRawJSON?.(value);

/** A run's status. One that waits for its time is not stuck, so it has a name of its own. */
export const statusOfRun = (run) =>
  run.status === "WAITING" && new Date(run.not_before) > Date.now() ? "SCHEDULED" : run.status;

export const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

export const listOf = (items) => new Intl.ListFormat("en").format(items);

// The library tells a programmer what to call. On the page, the remedy is a button.
const REMEDIES = [
  [
    /Call reapprove\(\) with args=.*, or cancel the run\./,
    "Fill it in and choose “Ask again”, or cancel the run.",
  ],
  [/Call reapprove\(\) to bind the run to today's tools/, "Choose “Ask again” to go on with today's actions"],
  [/Call reapprove\(\)/, "Choose “Ask again”"],
  [/call reapprove\(\)/, "choose “Ask again”"],
  [/To call it once more, pass attempt=\d+\./, "To call it once more, choose “Run it again”."],
  [
    /(?:Attempt \d+ of )?(\S+) is not in doubt, so there is nothing to resolve\..*/,
    "$1 had already been resolved, so your answer was not recorded. See the run's history.",
  ],
  [/Pass it in context=(, or [^.]*)?\./, "The app's developer must supply it."],
  [/(To run it again, g|G)ive a new run_id\./, "Ask for it again, to get a new plan."],
  [/as "succeeded" or "failed"\./, "with “It happened” or “It did not happen”."],
];

/** A message of the library, in the page's terms. Anything but text is given back as it is. */
export const plainly = (text) =>
  typeof text === "string" ? REMEDIES.reduce((told, [call, words]) => told.replace(call, words), text) : text;
