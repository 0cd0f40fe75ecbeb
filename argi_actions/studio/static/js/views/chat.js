// The conversation, and beside it the plan.

import { attachButton, attached, fileList, takesFiles, tray } from "../attachments.js";
import { AWAITING_REPLY, deleteSession, deliver, FILES_LOST, say, takeBack } from "../commands.js";
import { h } from "../dom.js";
import { describe, plainly, visible } from "../format.js";
import { questionForm } from "../forms.js";
import { icon } from "../icons.js";
import { isSmallTalk, link, openSession, showMore, shownPlan } from "../loading.js";
import { panel, standing } from "../panel.js";
import { badge, button, empty, errorOf, loading, segments } from "../parts.js";
import { carryDrafts } from "../revisions.js";
import { drafts, state } from "../state.js";
import { explain } from "../steady.js";
import { asCalled, statusOf } from "../step.js";

const STEPS_ON_A_CARD = 6;
const NEXT = {
  READY: "Nothing has run yet. Check the plan, then run it.",
  AWAITING_APPROVAL: "It is paused until someone approves.",
  SCHEDULED: "It will run when its time comes. Until then it can be cancelled.",
  WAITING: "A step has paused. Resume the run once what it waits for is done.",
  IN_DOUBT: "Someone must check whether a step took effect.",
  ERROR: "Nothing was run. Open it to see why.",
};
// Focus in the message box would bring up a touch screen's keyboard.
const HAS_KEYBOARD = !matchMedia("(pointer: coarse)").matches;

const MORE = "\0more";
const boxKey = () => `message/${state.route.id ?? ""}`;

export function chatView() {
  const [session, plan] = [openSession(), shownPlan()];
  if (state.problem?.status === 404) {
    const text = "It was deleted, or the server kept it in memory and has restarted.";
    return empty(
      "chat",
      "This conversation is gone",
      text,
      h("a.button.primary", { href: link("chat") }, "Start a new one"),
    );
  }
  carryDrafts(session);
  const pane = plan ? (drafts.get("pane") ?? "Chat") : "Chat";
  const title = h("h2", { tabindex: -1, "data-next": 5 }, "Plan");
  return h(
    ".workspace",
    { key: "chat", "data-pane": pane, ...takesFiles(boxKey()) },
    head(session, plan, pane),
    h("section.chat", { "aria-label": "Chat" }, log(session, plan), composer(session)),
    plan ? panel({ plan, run: state.runs.get(plan.id), session, title }) : blankPanel(),
  );
}

function head(session, plan, pane) {
  const current = state.sessions.find(({ id }) => id === state.route.id);
  const option = ({ id, title }) => h("option", { value: id, key: id }, title);
  const onchange = ({ target: { value } }) => (value === MORE ? showMore("sessions") : (location.hash = link("chat", value)));
  return h(
    "header.chat-head",
    { means: session?.id },
    h("h1", { tabindex: -1, "data-next": 8 }, current?.title ?? (session ? "Conversation" : "New conversation")),
    h(
      "select",
      { "aria-label": "Conversation", value: current?.id ?? session?.id ?? "", onchange },
      option({ id: "", title: "New conversation" }),
      session && !current && option({ id: session.id, title: "This conversation" }),
      state.sessions.map(option),
      state.moreSessions && option({ id: MORE, title: "List older conversations…" }),
    ),
    plan && segments("Pane", ["Chat", "Plan"], pane, (chosen) => drafts.set("pane", chosen)),
    session &&
      button("Delete this conversation", {
        kind: "quiet",
        mark: "trash",
        bare: true,
        onclick: () => deleteSession(session.id),
      }),
  );
}

function log(session, plan) {
  const { id } = state.route;
  const sending = drafts.get(`sending/${id}`);
  if (!id || (session && !session.transcript.length && !sending)) return welcome();
  if (!session && !sending) return loading();
  const entries = session?.transcript ?? [];
  const current = session?.plans[session.current];
  // Once the turn has been taken, the transcript has the message too.
  const waiting = sending && (session?.turns ?? 0) <= sending.turns;
  const asking = !waiting && current?.status === "PENDING";
  const messages = entries.map((entry, at) =>
    message(entry, at, session, plan, asking && at === entries.length - 1),
  );
  return h(
    ".log",
    { key: id, after: (element) => keepAtEnd(element, `${session?.turns}/${waiting}/${drafts.get("pane")}`) },
    h("div", { role: "log", "aria-label": "Messages" }, h("ol", messages, waiting && userMessage(sending, "sending"))),
    waiting && underWay(id, sending),
    asking && questionForm(current),
  );
}

function keepAtEnd(element, mark) {
  if (element.dataset.mark !== mark) element.scrollTop = element.scrollHeight;
  element.dataset.mark = mark;
}

function underWay(id, sending) {
  const error = errorOf(`say/${id}`);
  if (!error) return h("p.thinking", { role: "status", key: "thinking" }, icon("spinner"), "Planning…");
  const edit = button("Edit the message", { onclick: () => takeBack(id, sending.first) });
  const again = button("Send again", { kind: "primary", onclick: () => deliver(id) });
  return h(".form", error, h(".buttons", state.errors.get(`say/${id}`) !== FILES_LOST && again, edit));
}

const userMessage = ({ text, files }, key) => h("li.message.user", { key }, fileList(files), visible(text));

function message(entry, at, session, shown, formFollows) {
  if (entry.role === "user") return userMessage(entry, at);
  const id = entry.plan_id ?? entry.run_id;
  const plan = session.plans[id];
  // A plan that was refused has no run.
  if (entry.run_id && !state.runs.has(id))
    return h("li.message.assistant", { key: at }, h("p", plainly(visible(entry.text))));
  // A run is reported on the card of its plan, which stays up to date.
  if (
    entry.run_id &&
    plan &&
    session.transcript.slice(0, at).some((other) => (other.plan_id ?? other.run_id) === id)
  )
    return null;
  const said = entry.run_id && plan ? "" : wordsOf(entry, plan, formFollows);
  return h(
    "li.message.assistant",
    { key: at },
    said && h("p", plainly(visible(said))),
    plan && card(plan, session, plan === shown),
  );
}

/** The reply, less what the card or the form says better. */
function wordsOf({ text }, plan, formFollows) {
  const repeated = plan?.status === "READY" || (plan?.status === "PENDING" && formFollows);
  return repeated ? text.replace(plan.wording, "").trim() : text;
}

function card(plan, session, selected) {
  const props = {
    href: link("chat", session.id, plan.id),
    "aria-current": selected && "true",
    "data-next": selected && 6,
  };
  const show = (tab) => () => {
    drafts.set("pane", "Plan");
    drafts.set(`tab/${plan.id}`, tab);
  };
  const why = plan.is_answer ? "This is an answer, and nothing was changed." : "Nothing was planned.";
  if (isSmallTalk(plan))
    return (
      plan.metrics.attempts.length > 0 &&
      h("a.why", { ...props, onclick: show("Trace") }, `${why} See the trace`)
    );
  const status = standing(plan, session);
  const calls = plan.steps.filter((step) => step.kind !== "error");
  const left = calls.length - STEPS_ON_A_CARD;
  const brief = status === "REVISED";
  return h(
    "a.plan-card",
    { ...props, class: brief && "brief", onclick: show("Graph") },
    h(
      ".plan-card-head",
      icon("plan"),
      h("strong", brief ? "Earlier plan" : "Plan"),
      badge(status),
      icon("next"),
    ),
    !brief &&
      calls.length > 0 &&
      h(
        "ol.outline",
        calls.slice(0, STEPS_ON_A_CARD).map((step) => outline(step, state.runs.get(plan.id))),
        left > 0 && h("li.hint", `and ${left} more`),
      ),
    NEXT[status] && h("p.hint", NEXT[status]),
  );
}

function outline(planned, run) {
  const step = asCalled(planned, run);
  const status = statusOf(step, run) ?? (step.questions && "PENDING");
  const { tone, mark, label } = status ? describe(status) : { tone: "plain", mark: "dot" };
  const given = Object.entries(step.args).filter(
    ([name, value]) => step.sources[name] !== "default" && typeof value !== "object",
  );
  const values = given.map(([name, value]) => visible(step.labels?.[name] ?? String(value))).join(", ");
  return h(
    "li",
    { class: tone, title: label },
    icon(mark),
    step.summary ? h("span", visible(step.summary)) : [h("span.code", step.action), h("span.faint", values)],
  );
}

function welcome() {
  const own = state.app.actions.flatMap((action) => action.examples.slice(0, 1));
  const examples = (state.app.examples.length ? state.app.examples : own).slice(0, 5);
  const example = (text) =>
    h("button.example", { type: "button", onclick: () => say(text) }, h("span", text), icon("next"));
  return h(
    ".log.welcome",
    { key: "welcome" },
    h("h2", "What would you like to do?"),
    h("p", "Say it in your own words. You will see the whole plan first, and nothing runs until you say so."),
    examples.length
      ? h(".examples", examples.map(example))
      : h("a", { href: link("actions") }, "See what this app can do"),
  );
}

function composer(session) {
  const key = boxKey();
  const text = drafts.get(key) ?? "";
  const sending = drafts.get(`sending/${state.route.id}`);
  const blank = !(text.trim() || attached(key).length);
  const blocked = blank || sending || (state.route.id && !session);
  const onsubmit = (event) => {
    event.preventDefault();
    if (sending && !blank) explain(event.target, AWAITING_REPLY);
    if (blocked || event.repeat) return;
    say(text);
    drafts.clear(key);
  };
  const onkeydown = (event) => {
    if (event.key === "Enter" && !(event.shiftKey || event.ctrlKey || event.metaKey || event.isComposing))
      onsubmit(event);
  };
  const placeholder = session?.current ? "Reply, or ask something new" : "Ask for something";
  const oninput = (event) => drafts.set(key, event.target.value);
  const kbd = (name) => h("kbd", name);
  return h(
    "form.composer",
    { onsubmit, key: "composer" },
    tray(key),
    h(
      ".composer-box",
      attachButton(key),
      h("textarea", {
        id: "message",
        rows: 1,
        "aria-label": "Message",
        "data-next": HAS_KEYBOARD && 4,
        value: text,
        placeholder,
        oninput,
        onkeydown,
      }),
      button("Send", { kind: "primary", mark: "send", bare: true, "aria-disabled": blocked && "true" }),
    ),
    h(
      "p.keys",
      h("span", kbd("Enter"), " send"),
      h("span", kbd("Ctrl"), kbd("Enter"), " run the plan"),
      h("span", kbd("/"), " type"),
    ),
  );
}

function blankPanel() {
  const point = (mark, title, text) =>
    h("li", h(".empty-mark", icon(mark)), h("div", h("strong", title), h("p", text)));
  const points = h(
    "ol.tour",
    point("plan", "See the whole plan", "Every step, which of them write, and where each value came from."),
    point("pencil", "Fill in and correct", "Missing values become a form. Edit an argument, or drop a step."),
    point("shield", "Run it, with approval", "Watch each step as it goes. Risky ones wait for a person."),
  );
  return h("section.panel.blank", { "aria-label": "Plan" }, h(".canvas.dotted", points));
}
