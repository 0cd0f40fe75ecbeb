// Starts the page, and keeps it in step with the address, the keyboard and the server.

import { get } from "./api.js";
import { deliver, focusNext } from "./commands.js";
import { patch } from "./dom.js";
import { followShownRun, readRoute, refresh } from "./loading.js";
import { shell } from "./shell.js";
import { drafts, onChange, settings, state, update } from "./state.js";

const MILLISECONDS_BETWEEN_READS = 4000;

function draw() {
  document.documentElement.dataset.theme = settings.get("theme") ?? "";
  patch(document.getElementById("root"), shell());
  followShownRun();
}

async function arrive() {
  const before = state.route;
  const route = readRoute();
  if (route.view === "chat" && !route.plan && route.id !== before.id && before.id) drafts.clear("pane");
  update({ route, problem: null });
  if (route.view === "chat" && drafts.get(`sending/${route.id}`)) deliver(route.id);
  await refresh();
  focusNext();
}

function onKey(event) {
  const typing = event.target.closest("input, textarea, select");
  const held = event.ctrlKey || event.metaKey;
  if (state.question) return;
  // Not while a correction is being typed: the plan would run without it.
  if (event.key === "Enter" && held && !event.target.closest(".form") && !event.target.value) {
    const run = document.getElementById("run");
    if (run?.offsetParent) run.click();
    event.preventDefault();
  } else if (event.key === "/" && !typing && !held && state.route.view === "chat") {
    drafts.set("pane", "Chat");
    document.getElementById("message")?.focus();
    event.preventDefault();
  }
}

async function keepFresh() {
  if (!document.hidden && ![401, 403, 404].includes(state.problem?.status)) await refresh();
  setTimeout(keepFresh, MILLISECONDS_BETWEEN_READS);
}

async function start() {
  settings.open("settings");
  onChange(draw);
  try {
    state.app = await get("app");
  } catch (problem) {
    return update({ problem });
  }
  drafts.open(`${location.pathname}:${state.app.name}:${state.app.user.name}`);
  addEventListener("hashchange", arrive);
  addEventListener("keydown", onKey);
  document.addEventListener("visibilitychange", () => (document.hidden ? followShownRun() : refresh()));
  await arrive();
  setTimeout(keepFresh, MILLISECONDS_BETWEEN_READS);
}

start();
