// Starts the page, and keeps it in step with the address, the keyboard and the server.

import { get, UNREACHABLE } from "./api.js";
import { deliver, focusNext, lookForReply } from "./commands.js";
import { patch } from "./dom.js";
import { followShownRun, readRoute, refresh } from "./loading.js";
import { forgetQueue } from "./queue.js";
import { shell } from "./shell.js";
import { drafts, onChange, settings, state, update } from "./state.js";
import { explain } from "./steady.js";

const MILLISECONDS_BETWEEN_READS = 4000;
const BACK_AGAIN =
  "The server is back, and this page is up to date. If what you sent does not show, send it again.";

function draw() {
  document.documentElement.dataset.theme = settings.get("theme") ?? "";
  patch(document.getElementById("root"), shell());
  followShownRun();
}

async function arrive() {
  const before = state.route;
  const route = readRoute();
  if (route.view === "chat" && !route.plan && route.id !== before.id && before.id) drafts.clear("pane");
  // The inbox starts from a fresh list, so that none of its cards is closed or moves as it is first read.
  const entering = route.view !== before.view;
  if (entering) forgetQueue();
  const history = route.view === "runs" && state.history?.address !== location.hash ? null : state.history;
  update({ route, problem: null, history, entering });
  if (route.view === "chat" && drafts.get(`sending/${route.id}`)) deliver(route.id);
  await refresh();
  update({ entering: false });
  focusNext({ arriving: true });
}

function onKey(event) {
  const typing = event.target.closest("input, textarea, select");
  const held = event.ctrlKey || event.metaKey;
  if (state.question) return;
  if (event.key === "Enter" && held && !event.target.closest(".form")) {
    event.preventDefault();
    const run = document.getElementById("run");
    if (!run?.offsetParent) return;
    // The plan would run without the correction that is being typed.
    if (event.target.value) explain(run, "Send or clear your message first.");
    else run.click();
  } else if (event.key === "/" && !typing && !held && state.route.view === "chat") {
    drafts.set("pane", "Chat");
    document.getElementById("message")?.focus();
    event.preventDefault();
  }
}

/** Read everything again. If the server answers, it is no longer true that it cannot be reached. */
async function readAgain(options) {
  const lost = [...state.errors.keys()].filter((key) => state.errors.get(key) === UNREACHABLE);
  await lookForReply(state.route.id);
  await refresh(options);
  if (state.problem) return;
  for (const key of lost) if (state.errors.get(key) === UNREACHABLE) state.errors.set(key, BACK_AGAIN);
  update({ toast: state.toast?.text === UNREACHABLE ? null : state.toast });
}

async function keepFresh() {
  if (!document.hidden && ![401, 403, 404].includes(state.problem?.status)) await readAgain({ routine: true });
  setTimeout(keepFresh, MILLISECONDS_BETWEEN_READS);
}

async function start() {
  settings.open("settings");
  onChange(draw);
  try {
    state.app = await get("app");
  } catch (problem) {
    if (![401, 403].includes(problem.status)) setTimeout(start, MILLISECONDS_BETWEEN_READS);
    return update({ problem });
  }
  drafts.open(`${location.pathname}:${state.app.name}:${state.app.user.name}`);
  addEventListener("hashchange", arrive);
  addEventListener("keydown", onKey);
  document.addEventListener("visibilitychange", () => (document.hidden ? followShownRun() : readAgain()));
  await arrive();
  setTimeout(keepFresh, MILLISECONDS_BETWEEN_READS);
}

start();
