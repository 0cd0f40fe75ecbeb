// The address says what to show, and this keeps it fresh.

import { follow, get, path } from "./api.js";
import { statusOfRun } from "./format.js";
import { followUp } from "./queue.js";
import { drafts, remember, state, update } from "./state.js";

const VIEWS = ["chat", "approvals", "runs", "actions"];
const PAGE = 50;
export const UNFINISHED = ["QUEUED", "RUNNING", "STALLED", "AWAITING_APPROVAL", "WAITING", "IN_DOUBT"];
export const FILTERS = {
  All: [],
  "Needs attention": ["AWAITING_APPROVAL", "WAITING", "IN_DOUBT", "STALLED", "QUEUED"],
  "In doubt": ["IN_DOUBT"],
  Stalled: ["STALLED"],
  Scheduled: ["SCHEDULED"],
  Succeeded: ["SUCCEEDED"],
  Stopped: ["FAILED", "REJECTED", "EXPIRED", "CANCELLED", "UNDONE"],
};
/** In hours. */
export const PERIODS = {
  "Last hour": 1,
  "Last 24 hours": 24,
  "Last 7 days": 7 * 24,
  "Last 30 days": 30 * 24,
};

/** "#/chat/SESSION/PLAN", "#/approvals", "#/runs?FILTERS", "#/runs/RUN" or "#/actions". */
export function readRoute() {
  try {
    const [place, filters] = location.hash.slice(2).split("?");
    const [view, id, plan] = place.split("/").map(decodeURIComponent);
    const query = Object.fromEntries(new URLSearchParams(filters));
    if (VIEWS.includes(view)) return { view, id, plan, query };
  } catch {
    // A damaged address leads to the start.
  }
  return { view: "chat", query: {} };
}

export const link = (...parts) => `#/${parts.filter(Boolean).map(encodeURIComponent).join("/")}`;

/** Without its blank values. */
const queryOf = (pairs) => String(new URLSearchParams(pairs.filter(([, value]) => value)));

export const runsLink = (query) => [link("runs"), queryOf(Object.entries(query))].filter(Boolean).join("?");

function replaceAddress(address) {
  history.replaceState(null, "", address);
  state.route = readRoute();
}

export const replaceRoute = (...parts) => replaceAddress(link(...parts));

export function replaceQuery(query) {
  replaceAddress(runsLink(query));
  update();
}

/** About `most` runs with one of `statuses`, as the page names them, and the id after which more follow. */
async function listRuns(statuses, most, { after, ...filters } = {}) {
  const stored = statuses.map((status) => ["status", status === "SCHEDULED" ? "WAITING" : status]);
  const runs = [];
  let next = after;
  do {
    const page = await get(
      `runs?${queryOf([...stored, ...Object.entries({ ...filters, limit: PAGE, after: next })])}`,
    );
    runs.push(...page.runs.filter((run) => !statuses.length || statuses.includes(statusOfRun(run))));
    next = page.next;
  } while (next && runs.length < most);
  return { runs, next, more: Boolean(next) };
}

/** The page of runs that the address asks for. `named` is the run whose id is the whole search. */
async function findRuns({ q = "", status, action, owner, since, after }) {
  const [address, text] = [location.hash, q.trim()];
  const filters = {
    text,
    action,
    owner: owner?.trim(),
    since: Object.hasOwn(PERIODS, since) && new Date(Date.now() - PERIODS[since] * 3600e3).toISOString(),
    // The address keeps the start of every page so far, which is the way back to newer runs.
    after: after && decodeURIComponent(after.split(" ").at(-1)),
  };
  try {
    const found = await listRuns(Object.hasOwn(FILTERS, status) ? FILTERS[status] : [], PAGE, filters);
    if (text && !found.runs.length && !after)
      found.runs = (await get(`runs?${queryOf([["id", text]])}`)).runs;
    const named = found.runs.filter((run) =>
      [run.run_id, run.short_id].some((id) => [text, text.toLowerCase()].includes(id)),
    );
    return { ...found, address, named: named.length === 1 && named[0].run_id };
  } catch (error) {
    if (![404, 422].includes(error.status)) throw error;
    return { address, error: error.message };
  }
}

const listed = { inbox: PAGE, sessions: 0 };

export function showMore(list) {
  listed[list] = list === "sessions" ? state.sessions.length + 1 : listed[list] + PAGE;
  return refresh();
}

async function listSessions() {
  const sessions = [];
  let next = null;
  do {
    const page = await get(next ? path`sessions?after=${next}` : "sessions");
    sessions.push(...page.sessions);
    next = page.next;
  } while (next && sessions.length < listed.sessions);
  return { sessions, moreSessions: Boolean(next) };
}

/** The conversations in which the words of the sidebar's search were said, or null without a search. */
export async function findSessions() {
  const typed = state.sessionSearch;
  const isCurrent = () => typed === state.sessionSearch;
  const found = typed.trim() ? [] : null;
  let after = null;
  while (found && found.length < PAGE && isCurrent()) {
    const page = await get(`sessions?${queryOf(Object.entries({ q: typed.trim(), after }))}`);
    found.push(...page.sessions);
    if (!(after = page.next)) break;
  }
  if (isCurrent()) update({ foundSessions: found });
}

async function listInbox({ view }) {
  const inbox = await listRuns(["AWAITING_APPROVAL"], listed.inbox);
  if (view === "approvals") await followUp(inbox.runs, UNFINISHED);
  return { inbox };
}

async function forRoute({ view, id, query }) {
  if (view === "chat" && id) {
    // The session is made by its first message.
    if (drafts.get(`sending/${id}`)?.first) return {};
    const session = await get(path`sessions/${id}`);
    Object.values(session.runs).forEach(remember);
    return { session };
  }
  if (view === "runs" && id) {
    const run = await get(path`runs/${id}`);
    remember(run);
    return run.run_id === id ? {} : { fullId: run.run_id };
  }
  return view === "runs" ? { history: await findRuns(query) } : {};
}

let asked = 0;
let shown = 0;
let sessionsAreStale = true;

/** A `routine` read leaves out the list of conversations. For a user with no owner, that reads every session. */
export async function refresh({ routine } = {}) {
  const turn = ++asked;
  sessionsAreStale ||= !routine;
  const { route } = state;
  const outcomes = await Promise.allSettled([
    forRoute(route),
    sessionsAreStale ? listSessions() : {},
    listInbox(route),
    listRuns(["IN_DOUBT", "STALLED"], PAGE).then((trouble) => ({ trouble })),
    state.caps && route.view !== "actions" ? {} : get("caps"),
  ]);
  const place = ({ view, id, query }) => JSON.stringify([view, id, query]);
  if (turn < shown || place(route) !== place(state.route)) return;
  shown = turn;
  const problem = outcomes.find((outcome) => outcome.reason)?.reason ?? null;
  const { fullId, ...found } = Object.assign({ problem }, ...outcomes.map((outcome) => outcome.value));
  if (found.sessions && turn === asked) sessionsAreStale = false;
  if (fullId) replaceRoute("runs", fullId);
  update(found);
}

export const openSession = () =>
  state.session?.id === state.route.id && state.route.view === "chat" ? state.session : null;

/** The plan beside the chat: the one in the address, else the open one, else the latest. */
export function shownPlan() {
  const session = openSession();
  if (!session) return null;
  const latest = session.transcript
    .map((entry) => entry.plan_id ?? entry.run_id)
    .findLast((id) => session.plans[id]);
  const planned = session.transcript.findLast((entry) =>
    isWorthShowing(session.plans[entry.plan_id]),
  )?.plan_id;
  const ids = [state.route.plan, session.current, planned, latest];
  return ids.map((id) => Object.hasOwn(session.plans, id) && session.plans[id]).find(Boolean) ?? null;
}

export const isSmallTalk = (plan) => plan.steps.some((step) => step.code === "no_action");
const isWorthShowing = (plan) => plan && !isSmallTalk(plan);

let following = null;

/** Keep one stream open, for the run on view. A browser allows a site only a few connections. */
export function followShownRun() {
  const id = state.route.view === "runs" ? state.route.id : shownPlan()?.id;
  const live =
    id && !document.hidden && (state.starting === id || UNFINISHED.includes(state.runs.get(id)?.status));
  if (live && following?.id === id) return;
  following?.stop();
  following = null;
  if (!live) return;
  const stop = follow(id, {
    run(run) {
      remember(run);
      update();
    },
    progress(progress) {
      state.progress.set(`${id}/${progress.step_id}`, progress);
      update();
    },
  });
  following = { id, stop };
}
