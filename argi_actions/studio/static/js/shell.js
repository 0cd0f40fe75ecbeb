// What surrounds every view: the navigation, and the messages that float above it.

import { h } from "./dom.js";
import { plainly } from "./format.js";
import { icon } from "./icons.js";
import { findSessions, link, showMore } from "./loading.js";
import { afterTyping, button, counter, empty, loading, searchBox } from "./parts.js";
import { settings, state, update } from "./state.js";
import { catalogView } from "./views/catalog.js";
import { chatView } from "./views/chat.js";
import { historyView } from "./views/history.js";
import { inboxView } from "./views/inbox.js";

const SHORT_LIST = 10;
const VIEWS = {
  chat: { label: "Chat", mark: "chat", draw: chatView },
  approvals: { label: "Approvals", mark: "shield", draw: inboxView },
  runs: { label: "Runs", mark: "clock", draw: historyView },
  actions: { label: "Actions", mark: "grid", draw: catalogView },
};

export function shell() {
  const { app, problem, route } = state;
  if (problem && (!app || [401, 403].includes(problem.status))) return shutOut(problem);
  if (!app) return loading();
  const waiting = state.inbox?.runs.flatMap((run) => run.approvals).length ?? 0;
  document.title = `${waiting ? `(${waiting}) ` : ""}${VIEWS[route.view].label} · ${app.name} · argi studio`;
  const trouble =
    problem &&
    problem.status !== 404 &&
    h("p.banner", { role: "alert" }, icon("alert"), `${problem.message} Trying again…`);
  return h(
    ".shell",
    h(
      "button.button.skip",
      { type: "button", harmless: true, onclick: () => document.querySelector("main").focus() },
      "Skip to the content",
    ),
    sidebar(waiting),
    h("main", { tabindex: -1 }, trouble, VIEWS[route.view].draw()),
    h(".toasts", { role: "status" }, state.toast && toast(state.toast)),
    state.question && dialog(state.question),
  );
}

function shutOut({ status, message }) {
  const again = button("Try again", { harmless: true, onclick: () => location.reload() });
  const refused = status === 401 || status === 403;
  return h(
    "main.alone",
    empty(
      refused ? "lock" : "alert",
      refused ? "This studio is private" : "The studio could not start",
      message,
      again,
    ),
  );
}

function sidebar(waiting) {
  const { app, route, sessions } = state;
  const place = ([view, { label, mark }]) => {
    const href = link(view, view === "chat" && sessions.find(({ id }) => id === state.session?.id)?.id);
    const troubled = view === "runs" && state.trouble?.runs.length;
    const number =
      view === "approvals"
        ? counter(waiting, state.inbox?.more)
        : counter(troubled, state.trouble?.more, "bad");
    return h(
      "a",
      {
        href,
        "aria-current": route.view === view && "page",
        title: troubled > 0 && "Some runs are in doubt or stalled",
      },
      icon(mark),
      h("span.label", label),
      number,
    );
  };
  const conversation = ({ id, title }) =>
    h(
      "li",
      { key: id },
      h(
        "a",
        { href: link("chat", id), title, "aria-current": route.view === "chat" && route.id === id && "true" },
        title,
      ),
    );
  const listed = state.foundSessions ?? sessions;
  const oninput = (event) => {
    update({ sessionSearch: event.target.value });
    afterTyping(() => findSessions().catch((problem) => update({ problem })));
  };
  return h(
    "aside.sidebar",
    h(
      ".brand",
      h("img", { src: "static/logo.svg", alt: "" }),
      h("div", h("strong", app.name), h("small", "argi studio")),
    ),
    h("nav.places", { "aria-label": "Views" }, Object.entries(VIEWS).map(place)),
    h(
      "nav.conversations",
      { "aria-label": "Conversations" },
      h(
        "header",
        "Conversations",
        h(
          "a.button.quiet.bare",
          { href: link("chat"), "aria-label": "New conversation", title: "New conversation" },
          icon("plus"),
        ),
      ),
      (sessions.length > SHORT_LIST || state.sessionSearch) &&
        searchBox("Search the conversations", {
          placeholder: "Search",
          value: state.sessionSearch ?? "",
          oninput,
        }),
      listed.length
        ? h("ul", listed.map(conversation))
        : h("p.hint", state.foundSessions ? "None match" : "None yet"),
      state.moreSessions &&
        !state.foundSessions &&
        h(
          "button.more",
          { type: "button", harmless: true, onclick: () => showMore("sessions") },
          "Show older conversations",
        ),
    ),
    h(
      "footer",
      h("span.avatar", [...app.user.name][0]),
      h("span.who", app.user.name),
      button("Switch between light and dark", {
        kind: "quiet",
        mark: "theme",
        bare: true,
        harmless: true,
        onclick: switchTheme,
      }),
    ),
  );
}

/** Switching back to what the system has goes on following the system. */
function switchTheme() {
  if (settings.get("theme")) settings.clear("theme");
  else settings.set("theme", matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark");
}

function toast({ text, tone, href }) {
  const dismiss = button("Dismiss", {
    kind: "quiet",
    mark: "cross",
    bare: true,
    harmless: true,
    onclick: () => update({ toast: null }),
  });
  return h(
    ".toast",
    { class: tone },
    icon(tone && tone !== "good" ? "alert" : "check"),
    h("span", plainly(text)),
    href && h("a", { href }, "View"),
    dismiss,
  );
}

function dialog({ title, text, verb, answer }) {
  const end = (value) => (event) => event.target.closest("dialog").close(value);
  const onclose = (event) => {
    update({ question: null });
    answer(event.target.returnValue === "yes");
  };
  const show = (element) => {
    if (!element.dataset.shown) element.showModal();
    element.dataset.shown = "yes";
  };
  return h(
    "dialog",
    { onclose, after: show, "aria-label": title },
    h("h2", title),
    h("p", text),
    h(
      ".buttons",
      button("Keep", { harmless: true, onclick: end("") }),
      button(verb, { kind: "danger", onclick: end("yes") }),
    ),
  );
}
