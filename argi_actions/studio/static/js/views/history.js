// The list of runs. Its search, its filters and its page are in the address.

import { h } from "../dom.js";
import { plainly, statusOfRun, visible } from "../format.js";
import { icon } from "../icons.js";
import { FILTERS, link, PERIODS, refresh, replaceQuery, runsLink } from "../loading.js";
import {
  afterTyping,
  badge,
  counter,
  empty,
  loading,
  notice,
  page,
  searchBox,
  segments,
  when,
} from "../parts.js";
import { drafts, state } from "../state.js";
import { runView } from "./run.js";

const CALLS_IN_A_ROW = 3;

export function historyView() {
  if (state.route.id) return runView(state.route.id);
  return page(
    "Runs",
    "What was asked and done, the newest first.",
    null,
    filters(state.route.query),
    content(),
  );
}

function filters(query) {
  const choose = (changes) => (location.hash = runsLink({ ...query, after: null, ...changes }));
  // Typing makes no entries in the browser's history.
  const typed = (name) => (event) => {
    replaceQuery({ ...query, after: null, [name]: event.target.value });
    afterTyping(refresh);
  };
  const select = (name, label, any, options) =>
    h(
      "select",
      {
        "aria-label": label,
        value: query[name] ?? "",
        onchange: (event) => choose({ [name]: event.target.value }),
      },
      h("option", { value: "" }, any),
      options.map((value) => h("option", { value }, value)),
    );
  const actions = new Set([...state.app.actions.map(({ name }) => name), query.action].filter(Boolean));
  const troubled = (label) =>
    ["In doubt", "Stalled"].includes(label) &&
    counter(state.trouble?.runs.filter(({ status }) => FILTERS[label].includes(status)).length, false, "bad");
  return h(
    "form.filters",
    { role: "search", onsubmit: openById },
    searchBox("Search the runs", {
      placeholder: "Search by words, or a run's id",
      value: query.q ?? "",
      oninput: typed("q"),
      onkeydown: (event) => event.key === "Enter" && openById(event),
    }),
    state.app.user.reviewer &&
      h("input", {
        "aria-label": "Owner",
        placeholder: "Any owner",
        value: query.owner ?? "",
        oninput: typed("owner"),
      }),
    select("action", "Action", "Any action", [...actions]),
    select("since", "Period", "Any time", Object.keys(PERIODS)),
    segments(
      "Status",
      Object.keys(FILTERS),
      query.status ?? "All",
      (status) => choose({ status: status !== "All" && status }),
      troubled,
    ),
  );
}

/** Enter opens the run whose id was typed. */
async function openById(event) {
  event.preventDefault();
  await refresh();
  const id = state.history?.named;
  if (id && state.history.address === location.hash) location.hash = link("runs", id);
}

function content() {
  if (!state.history) return loading();
  const { runs, next, error, address } = state.history;
  const { query } = state.route;
  if (error) return notice("warn", error);
  if (!runs.length && !query.after) return nothing(query);
  const earlier = query.after?.split(" ") ?? [];
  const turn = (label, pages) =>
    h("a.button", { href: runsLink({ ...query, after: pages.join(" ") }), key: label }, label);
  return h(
    ".cards",
    { key: address, after: (element) => keepScroll(element, address) },
    runs.length ? h("ol.card.run-list", runs.map(row)) : empty("clock", "There are no older runs"),
    (next || query.after) &&
      h(
        "nav.buttons.pages",
        { "aria-label": "Pages" },
        query.after && turn("Newer", earlier.slice(0, -1)),
        h("span.hint", `Page ${earlier.length + 1}`),
        next && turn("Older", [...earlier, encodeURIComponent(next)]),
      ),
  );
}

const scrolled = new Map();

/** Back from a run finds the list where it was left. */
function keepScroll(element, address) {
  if (element.dataset.placed) return;
  element.dataset.placed = "yes";
  const scroller = element.closest(".page");
  scroller.scrollTop = scrolled.get(address) ?? 0;
  scroller.onscroll = () => element.isConnected && scrolled.set(address, scroller.scrollTop);
}

function nothing(query) {
  if (Object.keys(query).length) {
    const text = "A search finds whole words of the request and the arguments, or a run's id.";
    return empty("search", "No runs match", text, h("a.button", { href: link("runs") }, "Show all runs"));
  }
  const toChat = h("a.button.primary", { href: link("chat") }, "Go to the chat");
  return empty("clock", "No runs yet", "Ask for something in the chat, and run its plan.", toChat);
}

/** A call with the values that it had. A plan's own words for it would hide an approver's edit. */
function call(run, step) {
  const records = run.steps.filter(({ id }) => id === step.id || id.startsWith(`${step.id}[`));
  const edit = run.decisions.findLast((each) => each.step_id === step.id && each.edited_args);
  const skipped =
    records.length > 0 && records.every(({ status }) => ["NOT_RUN", "SKIPPED", "REJECTED"].includes(status));
  const args =
    records[0]?.args ??
    edit?.edited_args ??
    run.approvals.find(({ step_id }) => step_id === records[0]?.id)?.args ??
    step.args;
  const values = Object.entries(args)
    .filter(
      ([name, value]) =>
        value !== null &&
        (edit || step.sources[name] !== "default") &&
        (args !== step.args || typeof value !== "object"),
    )
    .map(
      ([name, value]) =>
        (!edit && step.labels?.[name]) || (typeof value === "string" ? value : JSON.stringify(value)),
    );
  const words =
    step.summary && !edit && records.length < 2
      ? visible(step.summary)
      : [
          h("span.code", step.action),
          " ",
          records.length > 1 ? `× ${records.length}` : visible(values.join(", ")),
        ];
  return h("li", words, skipped && h("span.faint", " (not run)"));
}

/** What the run waits for, or why it stopped. */
function remark(run) {
  const status = statusOfRun(run);
  if (status === "SCHEDULED") return ["Starts ", when(run.not_before)];
  if (status === "WAITING" && run.not_before && run.steps.every((step) => step.status === "PENDING"))
    return ["It was due ", when(run.not_before), ", and no worker has started it"];
  if (status === "AWAITING_APPROVAL")
    return `Waits for ${[...new Set(run.approvals.map(({ role }) => role ?? "an approver"))].join(" and ")}`;
  return run.error && status !== "CANCELLED" && visible(plainly(run.error));
}

function row(run) {
  const { steps } = run.plan;
  const note = remark(run);
  const what = h(
    ".run-words",
    run.request && h("p.run-request", visible(run.request)),
    h(
      "ol.chain",
      steps.slice(0, CALLS_IN_A_ROW).map((step) => call(run, step)),
      steps.length > CALLS_IN_A_ROW && h("li", `${steps.length - CALLS_IN_A_ROW} more`),
    ),
    note && h("p.hint", note),
  );
  const meta = h(
    "span.run-meta",
    run.owner && h("span", run.owner),
    h("span.code", run.short_id),
    when(run.created_at),
  );
  return h(
    "li",
    { key: run.run_id },
    h(
      "a",
      { href: link("runs", run.run_id), onclick: () => drafts.set("list", location.hash) },
      h("span", badge(statusOfRun(run))),
      what,
      meta,
      icon("next"),
    ),
  );
}
