// Every approval that waits. A card keeps its place and its size until the user clears the list: a new
// approval goes to the end, and one that is closed says so where it stood.

import { approvalKey, batchForm, batchKey, decisionForm } from "../decisions.js";
import { h } from "../dom.js";
import { count, visible } from "../format.js";
import { link, refresh, showMore } from "../loading.js";
import { askedAgain, outcomeOf } from "../outcomes.js";
import { button, empty, errorOf, loading, notice, page, when } from "../parts.js";
import { forgetQueue, queue } from "../queue.js";
import { actionNamed, state } from "../state.js";
import { argumentList, result } from "../values.js";

export function inboxView() {
  const groups = queue();
  const closed = groups?.some((group) => group.cards.some((card) => !card.open));
  const clear = button("Clear decided", {
    disabled: !closed,
    harmless: true,
    onclick: () => {
      forgetQueue();
      refresh();
    },
  });
  return page(
    "Approvals",
    "What you approve is what runs: these arguments, at this quote.",
    clear,
    content(groups),
  );
}

function content(groups) {
  if (!groups) return loading();
  const waits = groups.some((group) => group.cards.some((card) => card.open));
  return h(
    ".cards",
    groups.map(section),
    state.inbox.more
      ? button("Show more", { harmless: true, onclick: () => showMore("inbox") })
      : !waits &&
          empty(
            "shield",
            "Nothing is waiting",
            "When a run reaches an action that needs approval, it pauses and appears here.",
          ),
  );
}

/** The calls of one run that were asked together. */
function section({ key, run, cards }) {
  const byRole = Map.groupBy(cards, ({ approval }) => approval.role);
  return h(
    "section.asked",
    { key },
    h(
      "header",
      h("h2", run.request ? visible(run.request) : `A run of ${count(run.plan.steps.length, "step")}`),
      h(
        "p.request-meta",
        run.owner && h("span", "for ", h("strong", run.owner)),
        when(cards[0].approval.requested_at),
        h("a", { href: link("runs", run.run_id) }, "View the run ", h("span.code", run.short_id)),
      ),
    ),
    cards.map((each) => card(run, each)),
    [...byRole].map(([role, members]) => members.length > 1 && batch(run, role, members)),
  );
}

/** Once it is closed, an element stays as high as it was, and takes the focus that its controls had. */
function holdPlace(open, key) {
  return (element) => {
    const { dataset, style } = element;
    if (open) {
      style.setProperty("--height-when-open", `${element.getBoundingClientRect().height}px`);
      dataset.focused = element.contains(document.activeElement) || state.busy.has(key);
    } else if (dataset.focused === "true") {
      if (document.activeElement === document.body) element.focus({ preventScroll: true });
      dataset.focused = false;
    }
  };
}

function card(run, { approval, open }) {
  const about = actionNamed(approval.action)?.description.split("\n")[0];
  return h(
    "article.node",
    {
      key: approval.id,
      id: `approval-${approval.id}`,
      class: open ? "request" : "closed",
      tabindex: open ? -1 : 0,
      after: holdPlace(open, approvalKey(run, approval)),
    },
    h("header", h("h3.code", approval.action), about && h("p", about)),
    open ? decisionForm(run, approval) : record(run, approval),
  );
}

function record(run, approval) {
  const decision = run.decisions.find(({ id }) => id === approval.id);
  const { tone, text } = decision
    ? outcomeOf(run, decision)
    : { tone: "warn", text: "This run is no longer there." };
  const again = decision && askedAgain(run, decision);
  const goThere = () => document.getElementById(`approval-${again.id}`)?.focus();
  return h(
    ".section.form",
    { key: "record" },
    h(
      ".outcome",
      { role: "status" },
      notice(
        tone,
        text,
        again && [
          " ",
          h("button.link", { type: "button", harmless: true, onclick: goThere }, "Go to the new one"),
        ],
      ),
    ),
    argumentList(decision?.edited_args ? decision : approval, approval.args),
    approval.quote !== null &&
      h(".quote", h("p.label", "Quote when it was asked"), result(approval.quote, { key: approval.id })),
    !again && errorOf(approvalKey(run, approval)),
  );
}

function batch(run, role, members) {
  const waiting = members.filter(({ approval, open }) => open && !run.outdated.includes(approval.id));
  const open = waiting.length > 1;
  return h(
    ".node",
    {
      key: `batch/${role}`,
      class: !open && "closed",
      tabindex: -1,
      after: holdPlace(open, batchKey(run, role)),
    },
    open
      ? batchForm(
          run,
          waiting.map(({ approval }) => approval),
        )
      : h("p.section.none", { key: "none" }, "No calls are left to approve together."),
  );
}
