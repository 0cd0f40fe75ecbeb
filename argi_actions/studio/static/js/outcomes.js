// What became of an approval or a command. It is read from the run's record, and never from what was clicked.

import { tell } from "./commands.js";
import { describe, plainly, statusOfRun, visible } from "./format.js";
import { link } from "./loading.js";
import { state } from "./state.js";

const TROUBLE = ["FAILED", "IN_DOUBT", "STALLED"];
const NOW = {
  SUCCEEDED: "The run succeeded.",
  FAILED: "The run failed.",
  IN_DOUBT: "It is not known whether a step took effect.",
  STALLED: "The run has stalled.",
  CANCELLED: "The run was cancelled.",
  EXPIRED: "The run has expired.",
  REJECTED: "The run was rejected.",
  UNDONE: "The run was undone.",
  RUNNING: "The run is going.",
  AWAITING_APPROVAL: "The run needs another approval.",
};

const standing = (run) => NOW[run.status] ?? `The run is ${describe(statusOfRun(run)).label.toLowerCase()}.`;
const cause = (run) => (run.status === "FAILED" && run.error ? ` ${plainly(visible(run.error))}` : "");

const isAbout = (decision) => (other) => other.step_id === decision.step_id && other.role === decision.role;

/** The open approval that asks again for what `decision` was about. */
export const askedAgain = (run, decision) => run.approvals.find(isAbout(decision));

/** { text, tone } for an approval that is closed. It is green only if this user approved and all went well. */
export function outcomeOf(run, decision) {
  const mine = decision.by === state.app.user.name;
  const who = mine ? "you" : decision.by;
  const again = askedAgain(run, decision);
  const latest = run.decisions.findLast(isAbout(decision));
  // What became of the run then rests on that later decision, and not on this one.
  const replaced = latest.id !== decision.id;
  const awaited = run.approvals.filter(({ step_id, role }) => step_id === decision.step_id && role);
  const tried = run.steps.some(({ id, started_at }) => id === decision.step_id && started_at);
  const next = again
    ? `It ${tried ? "" : "has not run, and "}is asked again.`
    : replaced
      ? "It was then asked again."
      : awaited.length
        ? `It still needs ${awaited.map(({ role }) => role).join(" and ")}.`
        : standing(run) + cause(run);
  switch (decision.status) {
    case "expired":
      return { tone: "warn", text: `Not approved: it expired first.${again ? " It is asked again." : ""}` };
    case "withdrawn":
      return { tone: "warn", text: `Not approved: it was withdrawn. ${next}` };
    case "rejected": {
      const reason = decision.reason ? `: ${visible(decision.reason)}` : ".";
      return {
        tone: mine ? "plain" : "warn",
        text: `${mine ? "Rejected" : "Already rejected"} by ${who}${reason}`,
      };
    }
    default: {
      const how = decision.edited_args ? ", with changes" : "";
      const stopped = again || replaced || run.stopped || run.status === "UNDONE";
      const own = stopped ? "warn" : run.status === "SUCCEEDED" ? "good" : "plain";
      return {
        tone: TROUBLE.includes(run.status) ? "bad" : mine ? own : "warn",
        text: `${mine ? "Approved" : "Already approved"} by ${who}${how}. ${next}`,
      };
    }
  }
}

/** After a request to stop a run, which may have ended first. */
export function tellIfTooLate(run) {
  if (["SUCCEEDED", "FAILED"].includes(run.status))
    tell(`It was too late to stop it. ${standing(run)}`, { tone: "warn" });
}

/** After a command. The inbox says it on the card, and elsewhere the run shows it, unless it went another way. */
export function tellOutcome(run, name, { approval_id: id, approval_ids: ids = [id] }) {
  if (name === "cancel") return tellIfTooLate(run);
  if (state.route.view === "approvals") return;
  const surprise = run.decisions
    .filter((decision) => ids.includes(decision.id))
    .find(({ by, status }) => by !== state.app.user.name || (status === "rejected") !== (name === "reject"));
  if (!surprise) return;
  const { text, tone } = outcomeOf(run, surprise);
  tell(text, { tone, href: state.route.view === "chat" && link("runs", run.run_id) });
}
