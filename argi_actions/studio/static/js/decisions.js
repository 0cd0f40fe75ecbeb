// What a run may ask of a person: an approval, or the truth about a step in doubt.

import { command } from "./commands.js";
import { h } from "./dom.js";
import { changes, field } from "./fields.js";
import { argumentFields, close, form, open } from "./forms.js";
import { icon } from "./icons.js";
import { button, errorOf, notice, when } from "./parts.js";
import { actionNamed, drafts } from "./state.js";
import { argumentList, result } from "./values.js";

const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** It may be nothing, as when an approval is asked again because it expired. */
function changedSince(earlier, approval) {
  return [
    !same(earlier.edited_args ?? earlier.args, approval.args) && "the arguments",
    !same(earlier.quote, approval.quote) && "the quote",
    earlier.role !== approval.role && "who may approve",
  ].filter(Boolean);
}

/** `inView` are arguments that are shown just above. If the approval's are the same, they are not repeated. */
export function approvalForm(run, approval, inView) {
  if (run.outdated?.includes(approval.id)) return outdatedForm(run, approval);
  const key = `approval/${run.run_id}/${approval.id}`;
  const mode = drafts.get(key);
  const named = mode === "edit" ? argumentFields(`${key}/args`, approval.action, approval.args) : [];
  const reason = field({ key: `${key}/reason`, label: "Reason", schema: { type: "string" } });
  const decide = (name, body) => command(key, run.run_id, name, { approval_id: approval.id, ...body });
  const submit = () =>
    mode === "reject"
      ? decide("reject", { reason: reason.read() })
      : decide("approve", { args: changes(named) });
  const onclose = () => mode && close(key);
  const earlier = run.decisions.findLast((past) => past.step_id === approval.step_id);
  const changed = earlier ? changedSince(earlier, approval) : [];
  const repeats = same(inView, approval.args);
  const back = button("Back", { onclick: onclose });
  const buttons = {
    edit: [button("Approve with changes", { kind: "primary", mark: "check", busy: key }), back],
    reject: [button("Reject the run", { kind: "danger", mark: "cross", busy: key }), back],
  }[mode] ?? [
    button("Approve", { kind: "primary", mark: "check", busy: key }),
    Object.keys(approval.args).length > 0 &&
      button("Edit", { mark: "pencil", busy: key, onclick: () => open(key, "edit") }),
    button("Reject", { mark: "cross", busy: key, onclick: () => open(key, "reject") }),
  ];
  return form(
    key,
    {
      submit,
      onclose,
      class: "section decision",
      "aria-label": `Approval of ${approval.action}`,
      "data-form": key,
    },
    // Focus comes here and not to the button, so that a held key cannot approve.
    h(
      "h4",
      { tabindex: -1, "data-next": 3, "data-opens": key },
      icon("shield"),
      approval.role ? `Needs approval by ${approval.role}` : "Needs approval",
      approval.expires_at && h("small", "expires ", when(approval.expires_at)),
    ),
    changed.length > 0 && notice("warn", `Changed since it was last asked: ${changed.join(", ")}.`),
    mode === "edit" ? named.map(({ control }) => control.view) : !repeats && argumentList(approval.args),
    approval.quote !== null &&
      h(".quote", { key: "quote" }, h("h5", "Quote"), result(approval.quote, { key, whole: true })),
    changed.includes("the quote") &&
      h(
        ".quote",
        { key: "earlier-quote" },
        h("h5", "Earlier quote"),
        result(earlier.quote, { key: `${key}/earlier`, whole: true }),
      ),
    mode === "reject" && reason.view,
    errorOf(key),
    h(".buttons", { key: `buttons-${mode}` }, buttons),
  );
}

/** The action has changed since this was asked, so it cannot be approved as it stands. */
function outdatedForm(run, approval) {
  const key = `outdated/${run.run_id}/${approval.id}`;
  const stepId = approval.step_id.split("[")[0];
  const planned = run.plan.steps.find(({ id }) => id === stepId).args;
  const lacking = (actionNamed(approval.action)?.parameters ?? [])
    .filter(({ name, required }) => required && !(name in planned))
    .map(({ name, schema }) => ({
      name,
      control: field({ key: `${key}/${name}`, label: name, schema, required: true }),
    }));
  const submit = () =>
    command(key, run.run_id, "reapprove", lacking.length ? { args: { [stepId]: changes(lacking) } } : {});
  return form(
    key,
    { submit, class: "section decision", "aria-label": `Outdated approval of ${approval.action}` },
    notice("warn", "This action has changed since the approval was asked for."),
    argumentList(approval.args),
    lacking.map(({ control }) => control.view),
    errorOf(key),
    h(
      ".buttons",
      button("Ask again", { kind: "primary", mark: "repeat", busy: key }),
      button("Cancel the run", { busy: key, onclick: () => command(key, run.run_id, "cancel") }),
    ),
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
    decision.edited_args && ", with changes",
  ];
  return h(
    ".section.decided",
    h("p", icon("shield"), h("span", words), decision.decided_at && when(decision.decided_at)),
    decision.edited_args && argumentList(decision.edited_args),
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
  const value = field({ key: `${key}/value`, label: "Its result", hint: "Later steps may need it." });
  const happened = OUTCOMES[outcome.read()] === "succeeded";
  const submit = () =>
    command(key, run.run_id, "resolve", {
      step_id: step.id,
      attempt: step.attempt,
      outcome: OUTCOMES[outcome.read()],
      value: happened ? value.read() : null,
    });
  return form(
    key,
    { submit, class: "section decision doubt", "aria-label": `Resolve ${step.id}`, "data-next": 3 },
    h("h4", icon("alert"), "It is not known whether this took effect"),
    outcome.view,
    happened && value.view,
    errorOf(key),
    h(".buttons", button("Resolve", { kind: "primary", mark: "check", busy: key })),
  );
}
