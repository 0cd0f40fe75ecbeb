// The address says what to show, and this keeps it fresh.

import { follow, get, path } from "./api.js";
import { drafts, remember, state, update } from "./state.js";

const VIEWS = ["chat", "approvals", "runs", "actions"];
const PAGE = 50;
export const UNFINISHED = ["QUEUED", "RUNNING", "STALLED", "AWAITING_APPROVAL", "WAITING", "IN_DOUBT"];
export const FILTERS = {
  All: [],
  "Needs attention": ["AWAITING_APPROVAL", "WAITING", "IN_DOUBT", "STALLED", "QUEUED"],
  Succeeded: ["SUCCEEDED"],
  Stopped: ["FAILED", "REJECTED", "EXPIRED", "CANCELLED", "UNDONE"],
};

/** "#/chat/SESSION/PLAN", "#/approvals", "#/runs/RUN" or "#/actions". */
export function readRoute() {
  try {
    const [view, id, plan] = location.hash.slice(2).split("/").map(decodeURIComponent);
    if (VIEWS.includes(view)) return { view, id, plan };
  } catch {
    // A damaged address leads to the start.
  }
  return { view: "chat" };
}

export const link = (...parts) => `#/${parts.filter(Boolean).map(encodeURIComponent).join("/")}`;

export function replaceRoute(...parts) {
  history.replaceState(null, "", link(...parts));
  state.route = readRoute();
}

/** Up to `most` runs, in pages. */
async function listRuns(statuses, most) {
  const runs = [];
  let next = null;
  do {
    const query = new URLSearchParams([["limit", PAGE], ...statuses.map((status) => ["status", status])]);
    if (next) query.set("after", next);
    const page = await get(`runs?${query}`);
    runs.push(...page.runs);
    next = page.next;
  } while (next && runs.length < most);
  return { runs, more: Boolean(next) };
}

const listed = { inbox: PAGE, history: PAGE };

export function showMore(list) {
  listed[list] += PAGE;
  return refresh();
}

async function forRoute({ view, id }) {
  if (view === "chat" && id) {
    // The session is made by its first message.
    if (drafts.get(`sending/${id}`)?.first) return {};
    const session = await get(path`sessions/${id}`);
    Object.values(session.runs).forEach(remember);
    return { session };
  }
  if (view === "runs" && id) remember(await get(path`runs/${id}`));
  else if (view === "runs")
    return { history: await listRuns(FILTERS[drafts.get("filter") ?? "All"], listed.history) };
  return {};
}

let asked = 0;
let shown = 0;

export async function refresh() {
  const turn = ++asked;
  const { route } = state;
  const [own, ...shared] = await Promise.allSettled([
    forRoute(route),
    get("sessions"),
    listRuns(["AWAITING_APPROVAL"], listed.inbox).then((inbox) => ({ inbox })),
  ]);
  if (turn < shown || route.view !== state.route.view || route.id !== state.route.id) return;
  shown = turn;
  const outcomes = [own, ...shared];
  const problem = outcomes.find((outcome) => outcome.reason)?.reason ?? null;
  update(Object.assign({ problem }, ...outcomes.map((outcome) => outcome.value)));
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
