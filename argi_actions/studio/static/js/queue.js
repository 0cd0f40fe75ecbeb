// The approvals that the inbox has shown, in the order in which it showed them.

import { get, path } from "./api.js";
import { state } from "./state.js";

/** Each is { key, runId, approvals }: the approvals of one run that were first seen together. */
let groups = [];
/** The latest that is known of each of their runs. */
const runs = new Map();
const gone = new Set();

export function forgetQueue() {
  groups = [];
  runs.clear();
  gone.clear();
}

/** Replies can overtake each other, and an approval that is closed never opens again. */
function learn(run) {
  const known = runs.get(run.run_id);
  if (!known || (known.updated_at <= run.updated_at && known.decisions.length <= run.decisions.length))
    runs.set(run.run_id, run);
}

/** The groups, each with its `run` and its `cards`. Approvals that are new are added at the end. */
export function queue() {
  if (!state.inbox || state.entering) return null;
  state.inbox.runs.forEach(learn);
  const shown = new Set(groups.flatMap((group) => group.approvals.map(({ id }) => id)));
  for (const runId of runs.keys()) {
    if (state.runs.has(runId)) learn(state.runs.get(runId));
    const approvals = runs.get(runId).approvals.filter(({ id }) => !shown.has(id));
    if (approvals.length) groups.push({ key: approvals[0].id, runId, approvals });
  }
  return groups.map(({ key, runId, approvals }) => {
    const run = runs.get(runId);
    const open = new Set(gone.has(runId) ? [] : run.approvals.map(({ id }) => id));
    return { key, run, cards: approvals.map((approval) => ({ approval, open: open.has(approval.id) })) };
  });
}

/** Find out what became of the runs that were shown, may still change, and are not among the `listed`. */
export async function followUp(listed, unfinished) {
  const missing = [...runs.values()].filter(
    ({ run_id: id, status }) =>
      unfinished.includes(status) && !gone.has(id) && !listed.some((run) => run.run_id === id),
  );
  for (const { run_id: id } of missing) {
    try {
      const run = await get(path`runs/${id}`);
      if (runs.has(id)) learn(run);
    } catch (error) {
      if (error.status !== 404) throw error;
      gone.add(id);
    }
  }
}
