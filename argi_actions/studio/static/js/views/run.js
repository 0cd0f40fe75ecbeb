// One run in full: its plan, what was asked, and who did what.

import { newArgumentsForm } from "../decisions.js";
import { h } from "../dom.js";
import { count, moment, plainly, visible } from "../format.js";
import { icon } from "../icons.js";
import { link } from "../loading.js";
import { panel } from "../panel.js";
import { empty, loading, when } from "../parts.js";
import { drafts, state } from "../state.js";
import { differences, firstOf } from "../values.js";

const EVENTS = {
  requested: "Requested",
  approval_requested: "Approval asked",
  approved: "Approved",
  approved_together: "Approved together",
  rejected: "Rejected",
  approval_expired: "Approval expired",
  approval_withdrawn: "Approval withdrawn",
  reapproved: "Asked again",
  step_started: "Started",
  step_succeeded: "Succeeded",
  step_failed: "Failed",
  step_in_doubt: "In doubt",
  resolved: "Resolved",
  retried: "Retried",
  resumed: "Resumed",
  cancelled: "Cancelled",
  run_failed: "The run failed",
  run_stalled: "The run stalled",
  run_blocked: "The run could not go on",
  undo_requested: "Undo asked",
  undo_started: "Undo started",
  undo_succeeded: "Undone",
  undo_failed: "Undo failed",
  undo_in_doubt: "Undo in doubt",
};
const FOUND = { succeeded: "It happened.", failed: "It did not happen." };

export function runView(id) {
  const run = state.runs.get(id);
  const list = drafts.get("list") ?? link("runs");
  if (state.problem?.status === 404) {
    const text = `${state.problem.message} A run may have been pruned, or belong to someone else.`;
    return empty("clock", "There is no such run", text, h("a.button", { href: list }, "All runs"));
  }
  if (!run) return loading();
  const title = [
    h("a.button.quiet.bare", { href: list, "aria-label": "All runs", title: "All runs" }, icon("back")),
    h("h1", { tabindex: -1, "data-next": 5, title: id }, "Run ", h("span.code", run.short_id)),
    h("h2.unseen", "Steps"),
  ];
  const about = [run.owner && ` · for ${run.owner}`, " · ", when(run.created_at)];
  return h(".run-page", { key: id }, panel({ plan: run.plan, run, title, about }), record(run));
}

function record(run) {
  const [entries, more] = firstOf(run.history, { key: `history/${run.run_id}`, first: 40 });
  const conversation =
    run.session_id && h("a", { href: link("chat", run.session_id, run.plan.id) }, "Open the conversation");
  return h(
    "section.run-record",
    { "aria-label": "Request and history", tabindex: 0 },
    newArgumentsForm(run),
    (run.request || conversation) &&
      h("div", h("h2", "Request"), run.request && h("p.text", visible(run.request)), conversation),
    h("div", h("h2", "History"), h("ol.timeline", entries.map(entry)), more),
  );
}

function entry({ at, kind, by, step_id: stepId, action, details }) {
  const edits = details.edited_args ? differences(details.args, details.edited_args) : [];
  const notes = [
    ...edits.map(([name, before, after]) => `${name}: was ${before}, now ${after}`),
    details.not_before && `To start at ${moment(details.not_before)}`,
    details.approval_ids && count(details.approval_ids.length, "call"),
    details.dropped_caps && `No longer held to: ${details.dropped_caps.join(", ")}`,
    FOUND[details.outcome],
    details.reason ?? details.error,
  ];
  return h(
    "li",
    h(
      "p",
      EVENTS[kind] ?? kind.replaceAll("_", " "),
      by && [" by ", h("strong", by)],
      details.role && ` (${details.role})`,
    ),
    h(
      "p.hint",
      stepId && [h("span.code", `${stepId} ${action}`), " · "],
      h("time", { datetime: at }, moment(at)),
    ),
    notes.filter(Boolean).map((note) => h("p.note", visible(plainly(note)))),
  );
}
