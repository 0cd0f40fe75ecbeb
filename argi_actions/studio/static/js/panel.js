// A plan with its run, if it has one: the status, what can be done next, and the graph or the trace.

import { AWAITING_REPLY, cancelRun, command, discard, execute, revise, undo } from "./commands.js";
import { h } from "./dom.js";
import { moment, statusOfRun, visible } from "./format.js";
import { open, scheduleForm, scheduleKey } from "./forms.js";
import { graph } from "./graph.js";
import { isSmallTalk, link, UNFINISHED } from "./loading.js";
import { badge, button, empty, errorOf, notice, segments } from "./parts.js";
import { editorKey, lineage } from "./revisions.js";
import { actionNamed, drafts, state } from "./state.js";
import { summary } from "./step.js";
import { trace } from "./trace.js";

/** Where a plan stands, as a session sees it. */
export function standing(plan, session) {
  if (state.runs.has(plan.id)) return statusOfRun(state.runs.get(plan.id));
  if (state.starting === plan.id) return "RUNNING";
  if (plan.is_answer) return "ANSWERED";
  if (plan.status === "ERROR") return isSmallTalk(plan) ? "NO_ACTION" : "ERROR";
  if (plan.id === session.current) return plan.status;
  if (session.parked.includes(plan.id)) return "PARKED";
  return Object.values(session.plans).some((other) => other.revises === plan.id && other.status !== "ERROR")
    ? "REVISED"
    : "CLOSED";
}

export function panel({ plan, run, session, title, about }) {
  const status = run ? statusOfRun(run) : standing(plan, session);
  const key = `run/${run?.run_id ?? plan.id}`;
  const tab = drafts.get(`tab/${plan.id}`) ?? "Graph";
  const editable = status === "READY" || status === "PENDING";
  const earlier = session?.current && session.current !== plan.id;
  // Until a message has been answered, this may not be the plan that the user wants.
  const sending = Boolean(session && drafts.get(`sending/${session.id}`));
  const held = sending ? AWAITING_REPLY : isEdited(plan) && "Save or cancel your edit first.";
  const holds = sending && run && AWAITING_REPLY;
  const stopping = run?.stopped && UNFINISHED.includes(run.status);
  const notes = [
    status === "READY" && drafts.get(scheduleKey(plan)) && scheduleForm(plan, held),
    errorOf(key),
    earlier &&
      h(
        "p.earlier",
        "This is not the open plan. ",
        h("a", { href: link("chat", session.id) }, "Go to the open one"),
      ),
    run?.error && status !== "SCHEDULED" && !run.steps.some((step) => step.error) && notice("plain", visible(run.error)),
    stopping && notice("plain", "The run was stopped, so no further step starts. One that has begun must still end, or be resolved."),
    status === "FAILED" && run.not_undone.length > 0 && notice("warn", visible(run.error)),
    status === "SCHEDULED" && notice("plain", `It will run at ${moment(run.not_before)}.`),
    status === "STALLED" &&
      notice("warn", "Its worker stopped before the run ended. Resuming repeats no finished step."),
    plan.warnings.map((warning) => notice("warn", visible(warning))),
  ];
  const steps = isSmallTalk(plan)
    ? empty("chat", plan.is_answer ? "Answer" : "Nothing to do", visible(plan.message || plan.steps[0].message))
    : graph(plan, run, editable);
  return h(
    "section.panel",
    { "aria-label": "Plan", key: "panel", means: plan.id },
    h(
      "header.panel-head",
      h(
        ".panel-title",
        h("div", title, h("span", { role: "status" }, badge(status))),
        h("p", summary(plan), about),
      ),
      segments("View", ["Graph", "Trace"], tab, (chosen) => drafts.set(`tab/${plan.id}`, chosen)),
      h(".buttons", { holds }, run ? runButtons(key, run) : planButtons(key, plan, status, held)),
    ),
    h(
      ".canvas",
      { key: `${lineage(plan, session).at(-1).id}/${tab}`, class: tab === "Graph" && "dotted", holds, tabindex: tab === "Trace" && 0 },
      h(".notes", notes),
      tab === "Graph" ? steps : trace(plan, session),
    ),
  );
}

const isEdited = (plan) => plan.steps.some((step) => drafts.get(editorKey(plan, step)));

function planButtons(key, plan, status, held) {
  const later = scheduleKey(plan);
  const shortcut = { title: "Ctrl+Enter", "aria-keyshortcuts": "Control+Enter Meta+Enter", id: "run" };
  const scheduling = drafts.get(later) && "Schedule the run, or cancel that first.";
  return [
    ["READY", "PENDING", "PARKED"].includes(status) && button("Discard", { busy: key, onclick: () => discard(plan) }),
    status === "PARKED" && button("Take it up", { busy: key, onclick: () => revise(key, plan, {}) }),
    status === "READY" && [
      button("Schedule", { mark: "clock", busy: key, "data-opens": later, onclick: () => open(later), held }),
      button("Run", {
        kind: "primary",
        mark: "play",
        busy: key,
        onclick: () => execute(plan),
        ...shortcut,
        held: held || scheduling,
      }),
    ],
  ];
}

function runButtons(key, run) {
  const give = (label, name, mark) =>
    button(label, { kind: "primary", mark, busy: key, onclick: () => command(key, run.run_id, name) });
  // A key of its own, as a run can be cancelled while the call that started it is still under way.
  const cancelling = `cancel/${run.run_id}`;
  const undoable = run.steps.some(
    (step) => step.writes && step.status === "SUCCEEDED" && actionNamed(step.action)?.undo,
  );
  const repeatable =
    !run.stopped && run.steps.some((step) => step.status === "IN_DOUBT" && actionNamed(step.action)?.idempotent);
  // The executor's refusal names this remedy when an action has changed since the plan was made.
  const rebind =
    run.status === "EXPIRED" ||
    (UNFINISHED.includes(run.status) && run.error?.includes("reapprove")) ||
    [...state.errors].some(([at, text]) => at.includes(run.run_id) && text.includes("reapprove"));
  return [
    ((UNFINISHED.includes(run.status) && !run.stopped) || run.status === "EXPIRED") &&
      button("Cancel run", { busy: cancelling, onclick: () => cancelRun(cancelling, run) }),
    undoable &&
      !UNFINISHED.includes(run.status) &&
      button("Undo", { mark: "undo", busy: key, onclick: () => undo(run) }),
    (["QUEUED", "STALLED", "WAITING"].includes(statusOfRun(run)) || repeatable) &&
      give("Resume", "resume", "play"),
    rebind && give("Ask again", "reapprove", "repeat"),
  ];
}
