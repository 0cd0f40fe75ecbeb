// One node of the graph: a call, where its values came from, and how it went.

import { dropStep } from "./commands.js";
import { approvalForm, pastDecision, resolveForm } from "./decisions.js";
import { h } from "./dom.js";
import { count, describe, duration, visible } from "./format.js";
import { editStep, stepEditor } from "./forms.js";
import { icon } from "./icons.js";
import { badge, button, notice, risks } from "./parts.js";
import { editorKey } from "./revisions.js";
import { actionNamed, drafts, state } from "./state.js";
import { argument, firstOf, result } from "./values.js";

const SOURCES = {
  user: ["you said", "This value is in your own words."],
  owner: ["user said", "This value is in the words of the user who asked."],
  default: ["default", "The action's own default."],
  result: ["from a result", "This value comes from a step's result."],
  untrusted: ["untrusted", "This value comes from text that an outsider can write. Check it."],
  file: ["read from a file", "The model read this value from a file that you attached. Check it."],
  edited: ["edited", "An approver changed this value."],
  inferred: ["inferred", "The model chose this value: it is not in the request. Check it."],
};
// A step with many items shows the state that most needs attention.
const URGENCY = [
  "IN_DOUBT",
  "FAILED",
  "REJECTED",
  "STALLED",
  "RUNNING",
  "AWAITING_APPROVAL",
  "WAITING",
  "PENDING",
  "NOT_RUN",
  "SUCCEEDED",
  "UNDONE",
  "SKIPPED",
];

const ofRun = (status) => (status === "PENDING" ? "NOT_STARTED" : status);

/** A step whose worker has stopped is still stored as running. */
const asItStands = (record, run) =>
  run.status === "STALLED" && record.status === "RUNNING" ? { ...record, status: "STALLED" } : record;

const recordsOf = (step, run) =>
  (run?.steps ?? [])
    .filter(({ id }) => id === step.id || id.startsWith(`${step.id}[`))
    .map((record) => asItStands(record, run));

export function statusOf(step, run) {
  const records = recordsOf(step, run);
  return ofRun(URGENCY.find((each) => records.some((record) => record.status === each)));
}

/** The step with the values that its run gave it: those that an approver edited, and those from results. */
export function asCalled(step, run) {
  const own = (each) => each.step_id === step.id;
  const edits = run?.decisions.filter((each) => own(each) && each.edited_args) ?? [];
  const called = run?.steps.find(({ id }) => id === step.id)?.args;
  const values = run?.approvals.find(own)?.args ?? called ?? edits.at(-1)?.edited_args ?? {};
  const now = { ...step, args: { ...step.args }, sources: { ...step.sources } };
  now.shown = { ...step.shown, args: { ...step.shown.args } };
  for (const [name, value] of Object.entries(values)) {
    const [text, planned] = [JSON.stringify(value), step.shown.args[name]];
    const edited = edits.some(
      ({ args, edited_args: given }) => name in given && JSON.stringify(given[name]) !== JSON.stringify(args[name]),
    );
    if (!edited && !(called && planned?.uses.length)) continue;
    now.args[name] = value;
    now.shown.args[name] = { pieces: [["text", text]], uses: edited ? [] : planned.uses, value };
    if (!edited) continue;
    now.sources[name] = "edited";
    now.summary = null;
    now.labels = (run.approvals.find(own) ?? run.decisions.findLast(own)).labels;
  }
  return now;
}

export function stepNode(plan, planned, run, editable) {
  if (planned.kind === "error") return errorNode(planned);
  const step = asCalled(planned, run);
  const [records, status] = [recordsOf(step, run), statusOf(step, run)];
  const key = editorKey(plan, step);
  const editing = editable && drafts.get(key);
  const rows = [...flowRows(step), ...(editing ? [] : argumentRows(step, run))];
  return h(
    "article.node",
    {
      key: step.id,
      "data-step": step.id,
      "data-status": status ?? (step.questions && "PENDING"),
      "aria-label": `Step ${step.id}: ${step.action}`,
    },
    h(
      "header",
      h("span.step-id", { class: status && describe(status).tone }, step.id),
      h(
        ".step-name",
        h("h3.code", { title: actionNamed(step.action)?.description }, step.action),
        risks(step),
      ),
      h(
        ".step-end",
        status
          ? [records.length === 1 && timeTaken(records[0]), badge(status)]
          : editable && tools(key, plan, step),
      ),
    ),
    step.summary && h("p.section", visible(step.summary)),
    rows.length > 0 && h("dl.rows.section", rows),
    step.questions?.map(({ reason }) => reason && h(".section", notice("warn", visible(reason)))),
    editing && stepEditor(plan, step),
    outcomes(run, step, records),
  );
}

function errorNode(step) {
  const head = h(
    "header",
    h("span.step-id.bad", step.id || "!"),
    h(".step-name", h("h3.code", step.action ?? "The reply"), h("span.tag", step.code)),
  );
  return h(
    "article.node",
    { "data-status": "FAILED" },
    head,
    h(".section", notice("bad", visible(step.message))),
  );
}

function tools(key, plan, step) {
  const dependents = [];
  for (const later of plan.steps) {
    if (later.depends_on.some((id) => id === step.id || dependents.includes(id))) dependents.push(later.id);
  }
  const style = { kind: "quiet", bare: true };
  const takesArguments = actionNamed(step.action)?.parameters.length > 0;
  return [
    takesArguments &&
      button(`Edit ${step.id}`, {
        ...style,
        mark: "pencil",
        busy: key,
        "data-opens": key,
        onclick: () => editStep(plan, step),
      }),
    button(`Drop ${step.id}`, {
      ...style,
      mark: "trash",
      busy: `run/${plan.id}`,
      onclick: () => dropStep(plan, step, dependents),
    }),
  ];
}

function row(name, shown, source, { labels = [], lookups = [], isAnothers } = {}) {
  const [kind, title] = SOURCES[source === "user" && isAnothers ? "owner" : source] ?? [];
  const label = source === "result" && lookups.length ? `from ${lookups.join(", ")}` : kind;
  const origin = label && h("dd.source", { class: source === "file" ? "inferred" : source, title }, label);
  return h(
    ".row",
    { "data-uses": shown.uses.length > 0 && JSON.stringify(shown.uses) },
    h("dt", name),
    h("dd.code", argument(shown), labels.length > 0 && h("span.value-label", visible(labels.join(", ")))),
    origin,
  );
}

function* flowRows({ shown, items_source: source }) {
  if (shown.for_each) yield row([icon("repeat"), "for each"], shown.for_each, source);
  if (shown.when) yield row([icon("branch"), "only if"], shown.when, null);
}

function* argumentRows(step, run) {
  const isAnothers = Boolean(run?.owner && state.app.user.owner !== run.owner);
  for (const [name, value] of Object.entries(step.args)) {
    const source = step.sources[name] ?? "inferred";
    const labels = Object.entries(step.labels ?? {})
      .filter(([path]) => path.split(".")[0] === name)
      .map(([, label]) => label);
    if (value !== null || source !== "default")
      yield row(name, step.shown.args[name], source, { labels, lookups: step.origins?.[name], isAnothers });
  }
  for (const question of step.questions ?? []) {
    yield h(
      ".row",
      h("dt", question.name),
      h("dd", h("span.hole", question.question)),
      h("dd.source.missing", "missing"),
    );
  }
}

/** A step in doubt ends when someone resolves it, which says nothing of how long it took. */
function timeTaken({ started_at: start, finished_at: end, resolved_by: resolved }) {
  return start && end && !resolved && h("span.took", duration((new Date(end) - new Date(start)) / 1000));
}

const isActive = (record) => URGENCY.indexOf(record.status) < URGENCY.indexOf("PENDING");

/** Of a long for_each, the first items and any that need a look, so that neither those nor later steps are buried. */
function outcomes(run, step, records) {
  if (!run) return null;
  const matters = (record) =>
    isActive(record) || record.error || run.approvals.some(({ step_id }) => step_id === record.id);
  const [first, more] = firstOf(
    records.filter((record) => !matters(record)),
    { key: `items/${run.run_id}/${step.id}` },
  );
  return [
    records
      .filter((record) => matters(record) || first.includes(record))
      .map((record) => (record.id === step.id ? outcome(run, record, knownArgs(step)) : item(run, record))),
    more && h(".step-item", { key: "more" }, more),
  ];
}

/** The step's arguments, unless one of them takes a result. */
const knownArgs = (step) => (Object.values(step.shown.args).every((each) => "value" in each) ? step.args : null);

function outcome(run, record, inView) {
  const own = (approval) => approval.step_id === record.id;
  const key = `${run.run_id}/${record.id}`;
  const progress = record.status === "RUNNING" && state.progress.get(key);
  const value =
    record.value !== null && result(record.value, { key, runId: run.run_id, files: record.files });
  return [
    run.decisions.filter(own).map(pastDecision),
    progress &&
      h(
        ".section.progress",
        { key: "progress" },
        h("progress", progress.total ? { max: progress.total, value: progress.done ?? 0 } : {}),
        progress.message,
      ),
    record.error && h(".section", notice("bad", visible(record.error))),
    value && h(".section.result", { key: "result" }, value),
    !record.shown &&
      record.status === "SUCCEEDED" &&
      h("p.section.none", "This action keeps its result out of view."),
    record.resolved_by && resolution(run, record),
    run.approvals.filter(own).map((approval) => approvalForm(run, approval, inView)),
    record.status === "IN_DOUBT" && resolveForm(run, record),
  ];
}

/** A retry settles nothing: the step may be in doubt again. */
function resolution(run, { id, resolved_by: by }) {
  const latest = run.history.findLast(({ step_id, kind }) => step_id === id && ["resolved", "retried"].includes(kind));
  const [mark, words] = latest?.kind === "retried" ? ["repeat", "Retried by "] : ["check", "Resolved by "];
  return h(".section.decided", h("p", icon(mark), h("span", words, h("strong", by))));
}

/** One item of a for_each. It is folded away, unless it needs a look. */
function item(run, record) {
  const key = `item/${run.run_id}/${record.id}`;
  const urgent = isActive(record) && record.status !== "RUNNING";
  const unfolded = drafts.get(key) ?? urgent;
  const values = Object.values(
    record.args ?? run.approvals.find(({ step_id }) => step_id === record.id)?.args ?? {},
  ).map((value) => visible(JSON.stringify(value)));
  const head = h(
    "button.item-head",
    { type: "button", "aria-expanded": String(unfolded), onclick: () => drafts.set(key, !unfolded) },
    icon("next"),
    h("span.code.faint", record.id),
    h("span.code.item-args", values.join(", ")),
    badge(ofRun(record.status)),
  );
  return h(".step-item", { key: record.id }, head, unfolded && outcome(run, record));
}

export function summary(plan) {
  const calls = plan.steps.filter((step) => step.kind !== "error");
  const writes = calls.filter((step) => step.writes).length;
  const inferred = calls
    .flatMap((step) => [...Object.values(step.sources), step.items_source])
    .filter((each) => each === "inferred").length;
  const read = calls.flatMap((step) => Object.values(step.sources)).filter((each) => each === "file").length;
  const parts = [
    count(calls.length, "step"),
    writes ? count(writes, "write") : "reads only",
    inferred && count(inferred, "inferred value"),
    read && `${count(read, "value")} from a file`,
  ];
  if (plan.is_answer) return "Nothing was changed";
  return plan.status === "ERROR" ? "Nothing was run" : parts.filter(Boolean).join(" · ");
}
