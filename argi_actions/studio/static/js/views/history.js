// The runs, and one run in full.

import { h } from "../dom.js";
import { actionsOf, statusOfRun } from "../format.js";
import { icon } from "../icons.js";
import { FILTERS, link, refresh, showMore } from "../loading.js";
import { panel } from "../panel.js";
import { badge, button, empty, loading, page, segments, when } from "../parts.js";
import { drafts, state } from "../state.js";

export function historyView() {
  if (state.route.id) return oneRun(state.route.id);
  const filter = drafts.get("filter") ?? "All";
  const choose = (chosen) => {
    state.history = null;
    drafts.set("filter", chosen);
    refresh();
  };
  return page(
    "Runs",
    "The record of everything that was run, the newest first.",
    segments("Status", Object.keys(FILTERS), filter, choose),
    content(filter),
  );
}

function content(filter) {
  if (!state.history) return loading();
  const { runs, more } = state.history;
  if (runs.length || more)
    return h(
      ".cards",
      h("ol.card.run-list", runs.map(row)),
      more && button("Show more", { onclick: () => showMore("history") }),
    );
  if (filter !== "All") return empty("clock", "No runs match", "Try another filter.");
  return empty(
    "clock",
    "No runs yet",
    "Ask for something in the chat, and run its plan.",
    h("a.button.primary", { href: link("chat") }, "Go to the chat"),
  );
}

function row(run) {
  const names = actionsOf(run.plan);
  const chain = h(
    "ol.chain",
    names.slice(0, 4).map((name) => h("li.code", name)),
    names.length > 4 && h("li", `${names.length - 4} more`),
  );
  const meta = h(
    "span.run-meta",
    run.owner && h("span", run.owner),
    h("span.code", run.run_id.slice(0, 8)),
    when(run.created_at),
  );
  return h(
    "li",
    { key: run.run_id },
    h("a", { href: link("runs", run.run_id) }, h("span", badge(statusOfRun(run))), chain, meta, icon("next")),
  );
}

function oneRun(id) {
  const run = state.runs.get(id);
  if (state.problem?.status === 404) {
    return empty(
      "clock",
      "There is no such run",
      "It may have been pruned, or belong to someone else.",
      h("a.button", { href: link("runs") }, "All runs"),
    );
  }
  if (!run) return loading();
  const title = [
    h(
      "a.button.quiet.bare",
      { href: link("runs"), "aria-label": "All runs", title: "All runs" },
      icon("back"),
    ),
    h("h1", { tabindex: -1, "data-next": 5, title: id }, "Run ", h("span.code", id.slice(0, 8))),
  ];
  return panel({
    plan: run.plan,
    run,
    title,
    about: [run.owner && ` · for ${run.owner}`, " · ", when(run.created_at)],
  });
}
