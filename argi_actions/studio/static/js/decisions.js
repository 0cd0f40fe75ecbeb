// What a run may ask of a person: an approval, new arguments, or the truth about a step in doubt.

import { path } from "./api.js";
import { capNotes } from "./caps.js";
import { cancelRun, command } from "./commands.js";
import { h } from "./dom.js";
import { changes, field } from "./fields.js";
import { listOf, same, visible } from "./format.js";
import { argumentFields, close, form, open, openEditor } from "./forms.js";
import { icon } from "./icons.js";
import { button, errorOf, notice, when } from "./parts.js";
import { actionNamed, drafts, state } from "./state.js";
import { argumentList, differences, result } from "./values.js";

const MOST_DIFFERENCES = 8;

/** Not by the approval's id, so that what was typed outlasts its being asked again. */
export const approvalKey = (run, { step_id, role }) => `approval/${run.run_id}/${step_id}/${role ?? "-"}`;
export const batchKey = (run, role) => `batch/${run.run_id}/${role ?? "-"}`;

/** What this role was shown last time, beside what it is shown now. Nothing may differ, as after an expiry. */
function changesSince(earlier, approval) {
  const found = {
    "the arguments": differences(earlier.edited_args ?? earlier.args, approval.args),
    "the quote": differences(earlier.quote, approval.quote),
  };
  const all = Object.values(found).flat();
  if (!all.length) return null;
  const line = ([name, before, after]) =>
    h("li", name && `${name}: `, "was ", h("del", before), ", now ", h("strong", after));
  return notice(
    "warn",
    `Changed since it was last asked: ${listOf(Object.keys(found).filter((part) => found[part].length))}.`,
    h(
      "ul.differences",
      all.slice(0, MOST_DIFFERENCES).map(line),
      all.length > MOST_DIFFERENCES && h("li", `and ${all.length - MOST_DIFFERENCES} more`),
    ),
  );
}

/** Where a call needs several roles: who has approved it as it now stands, and who is awaited. */
function approvers(run, approval) {
  const awaited = run.approvals.filter(({ step_id }) => step_id === approval.step_id);
  const given = run.decisions.filter(
    (each) =>
      each.step_id === approval.step_id &&
      each.status === "approved" &&
      same([each.edited_args ?? each.args, each.quote], [approval.args, approval.quote]) &&
      !awaited.some(({ role }) => role === each.role),
  );
  const byRole = new Map([...given, ...awaited].map((each) => [each.role ?? "anyone", each]));
  const line = (role) => {
    const { by } = byRole.get(role);
    return h(
      "li",
      { class: by && "good" },
      icon(by ? "check" : "clock"),
      h("span", `${role}: ${by ? `approved by ${by}` : "awaited"}`),
    );
  };
  return (
    byRole.size > 1 && h("ul.approvers", { "aria-label": "Approvers" }, [...byRole.keys()].sort().map(line))
  );
}

function edit(key, run, { id, action }) {
  const address = path`runs/${run.run_id}/choices/${id}`;
  const keep = (choices) => drafts.set(`${key}/choices`, choices);
  return openEditor(key, { action, address, keep, mode: "edit" });
}

/** On a run's own page. `inView` are arguments that are shown just above, which are not repeated. */
export function approvalForm(run, approval, inView) {
  const batch = run.batches?.find(({ approval_ids: ids }) => ids.at(-1) === approval.id);
  const members = batch && run.approvals.filter(({ id }) => batch.approval_ids.includes(id));
  return [decisionForm(run, approval, inView), batch && batchForm(run, members, { listed: true })];
}

export function decisionForm(run, approval, inView) {
  if (run.outdated?.includes(approval.id)) return askAgainForm(run, approval);
  const key = approvalKey(run, approval);
  const mode = drafts.get(key);
  const named =
    mode === "edit"
      ? argumentFields(`${key}/args`, approval.action, approval.args, [], drafts.get(`${key}/choices`))
      : [];
  const reason = field({ key: `${key}/reason`, label: "Reason", schema: { type: "string" } });
  const decide = (name, body) => command(key, run.run_id, name, { approval_id: approval.id, ...body });
  const submit = () => {
    if (mode === "reject") return decide("reject", { reason: reason.read() });
    const args = changes(named);
    if (mode === "edit" && !Object.keys(args).length)
      throw new Error("Nothing is changed. To approve it as it is, go back.");
    decide("approve", { args });
  };
  const onclose = () => mode && close(key);
  const earlier = run.decisions.findLast(
    ({ step_id, role }) => step_id === approval.step_id && role === approval.role,
  );
  const before = earlier ? (earlier.edited_args ?? earlier.args) : approval.args;
  const repeats = same(inView, approval.args) && same(before, approval.args);
  const back = button("Back", { harmless: true, onclick: onclose });
  const buttons = {
    edit: [button("Approve with changes", { kind: "primary", mark: "check", busy: key }), back],
    reject: [button("Reject the run", { kind: "danger", mark: "cross", busy: key }), back],
  }[mode] ?? [
    button("Approve", { kind: "primary", mark: "check", busy: key }),
    Object.keys(approval.args).length > 0 &&
      button("Edit", { mark: "pencil", busy: key, harmless: true, onclick: () => edit(key, run, approval) }),
    button("Reject", { mark: "cross", busy: key, harmless: true, onclick: () => open(key, "reject") }),
  ];
  // The refusal names this remedy when a later action or a cap has changed since the plan was made.
  const stale = state.errors.get(key)?.includes("reapprove()");
  return form(
    key,
    { key: approval.id, means: approval.id, submit, onclose, class: "section decision", "data-form": key },
    // Focus comes here and not to the button, so that a held key cannot approve.
    h(
      "p.decision-head",
      {
        tabindex: -1,
        "data-next": state.route.view !== "approvals" && 3,
        "data-opens": key,
        ...headingLevel(),
      },
      icon("shield"),
      approval.role ? `Needs approval by ${approval.role}` : "Needs approval",
      approval.expires_at && h("small", "expires ", when(approval.expires_at)),
    ),
    approvers(run, approval),
    capNotes(approval),
    earlier && changesSince(earlier, approval),
    mode === "edit"
      ? named.map(({ control }) => control.view)
      : !repeats && argumentList(approval, before),
    approval.quote !== null &&
      h(
        ".quote",
        { key: "quote" },
        h(
          "p.label",
          mode === "edit" ? "Quote before your edit. If it changes, you are asked again" : "Quote",
        ),
        result(approval.quote, { key, whole: true, ...(earlier && { before: earlier.quote }) }),
      ),
    mode === "reject" && reason.view,
    h(".buttons", { key: `buttons-${mode}` }, buttons),
    // Below the buttons, which stay where they were.
    errorOf(key),
    stale &&
      h(
        ".buttons",
        { key: "stale" },
        button("Ask again", {
          mark: "repeat",
          busy: key,
          onclick: () => command(key, run.run_id, "reapprove"),
        }),
      ),
  );
}

const headingLevel = () => ({ role: "heading", "aria-level": state.route.view === "approvals" ? 4 : 3 });

/** One decision on calls that are shown together. With `listed`, it lists them itself. */
export function batchForm(run, approvals, { listed } = {}) {
  const [ids, { role }] = [approvals.map(({ id }) => id), approvals[0]];
  const key = batchKey(run, role);
  const totals = run.batches.find(({ approval_ids }) => same(approval_ids, ids))?.totals ?? {};
  // It would approve them without the changes that are being typed.
  const editing = approvals.some((approval) => drafts.get(approvalKey(run, approval)));
  const call = ({ action, args, labels, quote }) =>
    h(
      "li.code",
      visible(
        `${action} ${JSON.stringify(args)}${quote === null ? "" : `, quoted at ${JSON.stringify(quote)}`}`,
      ),
      Object.values(labels).map((label) => h("span.value-label", visible(label))),
    );
  const sums = Object.entries(totals).map(([name, total]) =>
    h("li", `In all, ${visible(name)} comes to `, h("strong", total)),
  );
  const submit = () => command(key, run.run_id, "approve_all", { approval_ids: ids });
  return form(
    key,
    { means: ids, submit, class: "section decision batch" },
    h("p.decision-head", icon("shield"), `These ${ids.length} calls${role ? `, as ${role}` : ""}`),
    listed && h("ul.calls", approvals.map(call)),
    sums.length > 0 && h("ul", sums),
    h(
      ".buttons",
      button(`Approve all ${ids.length}`, {
        kind: "primary",
        mark: "check",
        busy: key,
        held: editing && "Finish or leave your edit first.",
      }),
    ),
    errorOf(key),
  );
}

/** The arguments that changed actions now require, and that the plan's unfinished steps lack. */
function lackingArguments(run) {
  const ended = ({ id }) =>
    run.steps.some((step) => step.id === id && ["SUCCEEDED", "SKIPPED"].includes(step.status));
  return run.plan.steps
    .filter((step) => !ended(step))
    .flatMap((step) =>
      (actionNamed(step.action)?.parameters ?? [])
        .filter(({ name, required }) => required && !(name in step.args))
        .map(({ name, schema }) => ({ stepId: step.id, name, schema })),
    );
}

/** For a run that cannot go on without new arguments, unless one of its approvals already asks for them. */
export const newArgumentsForm = (run) =>
  (!run.stopped || run.status === "EXPIRED") &&
  !run.outdated.length &&
  lackingArguments(run).length > 0 &&
  askAgainForm(run);

/** An action has changed since the run began, so the run cannot go on as it stands. */
function askAgainForm(run, approval) {
  const key = `outdated/${run.run_id}/${approval?.id}`;
  const lacking = lackingArguments(run).map(({ stepId, name, schema }) => {
    const label = run.plan.steps.length > 1 ? [name, h("small", stepId)] : name;
    return {
      stepId,
      name,
      control: field({ key: `${key}/${stepId}/${name}`, label, schema, required: true }),
    };
  });
  const submit = () => {
    const steps = Object.entries(Object.groupBy(lacking, ({ stepId }) => stepId));
    const args = Object.fromEntries(steps.map(([id, named]) => [id, changes(named)]));
    command(key, run.run_id, "reapprove", steps.length ? { args } : {});
  };
  return form(
    key,
    { submit, class: "section decision" },
    notice(
      "warn",
      approval
        ? "This action has changed since the approval was asked for."
        : "An action has changed since this was planned.",
    ),
    approval && argumentList(approval),
    lacking.map(({ control }) => control.view),
    h(
      ".buttons",
      button("Ask again", { kind: "primary", mark: "repeat", busy: key }),
      button("Cancel run", { busy: key, onclick: () => cancelRun(key, run) }),
    ),
    errorOf(key),
  );
}

const PAST = {
  approved: "Approved",
  rejected: "Rejected",
  expired: "The approval expired",
  withdrawn: "The approval was withdrawn",
};

export function pastDecision(decision) {
  const words = [
    PAST[decision.status],
    decision.by && [" by ", h("strong", decision.by)],
    decision.role && ` (${decision.role})`,
    decision.edited_args && ", with changes",
  ];
  return h(
    ".section.decided",
    h("p", icon("shield"), h("span", words), decision.decided_at && when(decision.decided_at)),
    decision.edited_args && argumentList(decision),
  );
}

const OUTCOMES = { "It happened": "succeeded", "It did not happen": "failed", "Run it again": "retry" };

export function resolveForm(run, step) {
  const key = `resolve/${run.run_id}/${step.id}/${step.attempt}`;
  const outcome = field({
    key: `${key}/outcome`,
    label: "Check the other system. What did you find?",
    choices: Object.keys(OUTCOMES),
    required: true,
  });
  // By the action's own type, so that a reference such as 48213 stays text.
  const schema = actionNamed(step.action)?.returns ?? undefined;
  const value = field({ key: `${key}/value`, label: "Its result", schema, hint: "Later steps may need it." });
  const happened = OUTCOMES[outcome.read()] === "succeeded" && schema?.type !== "null";
  const submit = () =>
    command(key, run.run_id, "resolve", {
      step_id: step.id,
      attempt: step.attempt,
      outcome: OUTCOMES[outcome.read()],
      value: happened ? value.read() : null,
    });
  return form(
    key,
    {
      submit,
      means: step.attempt,
      class: "section decision doubt",
      "aria-label": `Resolve ${step.id}`,
      "data-next": 3,
    },
    h("p.decision-head", headingLevel(), icon("alert"), "It is not known whether this took effect"),
    outcome.view,
    happened && value.view,
    h(".buttons", button("Resolve", { kind: "primary", mark: "check", busy: key })),
    errorOf(key),
  );
}
