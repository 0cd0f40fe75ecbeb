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

export const actionsOf = (plan) => plan.steps.flatMap((step) => step.action ?? []);
