// What the user can do. Each command is sent once at a time, and its failure is shown where it was given.

import { ApiError, get, path, post, remove } from "./api.js";
import { attached, encoded, moveFiles } from "./attachments.js";
import { openSession, refresh, replaceRoute } from "./loading.js";
import { tellIfTooLate, tellOutcome } from "./outcomes.js";
import { actionNamed, drafts, newId, remember, state, update } from "./state.js";
import { acts, steadily } from "./steady.js";

export const FILES_LOST =
  "The page was reloaded while your files were being sent. If no reply comes, edit the message and attach them again.";

export const AWAITING_REPLY = "Wait for the reply to your message.";

async function attempt(key, work) {
  if (state.busy.has(key)) return;
  state.busy.add(key);
  state.errors.delete(key);
  update();
  try {
    await work();
  } catch (error) {
    state.errors.set(key, error.message);
  }
  await refresh();
  state.busy.delete(key);
  update();
  // The place for the error may have gone, as when someone else decided first.
  if (state.errors.has(key) && !document.querySelector(`[data-error="${CSS.escape(key)}"]`)) {
    tell(state.errors.get(key), { tone: "bad" });
  }
  focusNext();
}

/**
 * When the control in use has gone, go on from whatever now needs the user. That is never a control that acts.
 * After `arriving` in a view, the focus also leaves the link in the sidebar that led there.
 */
export function focusNext({ arriving } = {}) {
  const active = document.activeElement;
  if (active !== document.body && !(arriving && active.matches("aside a"))) return;
  const places = [...document.querySelectorAll("[data-next]")].filter((place) => place.offsetParent && !acts(place));
  const best = places.sort((a, b) => a.dataset.next - b.dataset.next)[0];
  const field = best?.matches("form") && best.querySelector("input, select, textarea");
  // A stray space would tick a choice, and Enter would then send it.
  const target = field && !["radio", "checkbox"].includes(field.type) ? field : best;
  steadily(() => target?.focus({ preventScroll: state.route.view !== "chat" }));
}

export function tell(text, options = {}) {
  const toast = { text, ...options };
  update({ toast });
  setTimeout(() => state.toast === toast && update({ toast: null }), options.tone === "bad" ? 15000 : 6000);
}

function confirmed(title, text, verb) {
  return new Promise((answer) => update({ question: { title, text, verb, answer } }));
}

export function say(text) {
  const first = !state.route.id || !openSession();
  const id = state.route.id || newId();
  const box = `message/${state.route.id ?? ""}`;
  const files = attached(box).map(({ name }) => name);
  if (!(text.trim() || files.length) || drafts.get(`sending/${id}`)) return;
  moveFiles(box, `sending/${id}`);
  replaceRoute("chat", id);
  drafts.set(`sending/${id}`, { text, files, turn_id: newId(), first, turns: openSession()?.turns ?? 0 });
  return deliver(id);
}

async function send(id, { text, turn_id, files: names }) {
  if (!names?.length) return post(path`sessions/${id}/messages`, { text, turn_id });
  const files = await Promise.all(attached(`sending/${id}`).map(encoded));
  if (files.length) return post(path`sessions/${id}/attachments`, { text, turn_id, files });
  // A reload has forgotten the files. The message must not go without them, but it may have arrived.
  if (!(await hasArrived(id))) throw new ApiError(FILES_LOST, 0);
}

async function hasArrived(id) {
  const { turns } = drafts.get(`sending/${id}`);
  const session = await get(path`sessions/${id}`).catch(() => null);
  return session?.turns > turns;
}

/** Show the reply to a message whose files were forgotten, once the server has one. */
export async function lookForReply(id) {
  const isLost = () => state.errors.get(`say/${id}`) === FILES_LOST;
  // The user may take the message back during the request.
  if (isLost() && (await hasArrived(id)) && isLost()) await deliver(id);
}

/** Also after a reload: the turn's id makes it safe to send a message again. */
export async function deliver(id) {
  const { first, ...sending } = drafts.get(`sending/${id}`);
  await attempt(`say/${id}`, async () => {
    try {
      await send(id, sending);
      drafts.set(`sending/${id}`, sending);
      await refresh();
    } catch (error) {
      // A page that is being reloaded fails its requests too, so the message stays until it is known to be refused.
      if (error.status === 0 || error.status >= 500) throw error;
      takeBack(id, first);
      return state.errors.set(`message/${first ? "" : id}`, error.message);
    }
    moveFiles(`sending/${id}`, null);
    drafts.clear(`sending/${id}`);
  });
  // A message that was sent while this one was being wound up has had to wait for it.
  const next = drafts.get(`sending/${id}`);
  if (next && next.turn_id !== sending.turn_id) await deliver(id);
}

/** Put a message that was not taken back into the box. */
export function takeBack(id, first) {
  const { text } = drafts.get(`sending/${id}`);
  if (first && state.route.id === id) replaceRoute("chat");
  state.errors.delete(`say/${id}`);
  const box = `message/${first ? "" : id}`;
  moveFiles(`sending/${id}`, box);
  drafts.set(box, [text, drafts.get(box)].filter(Boolean).join("\n"));
  drafts.clear(`sending/${id}`);
}

export function revise(key, plan, changes) {
  const { id } = state.session;
  return attempt(key, async () => {
    const turn = await post(path`sessions/${id}/answers`, { plan_id: plan.id, ...changes });
    if (turn.plan.status === "ERROR" && !turn.superseded)
      throw new Error(turn.plan.steps.find((s) => s.kind === "error").message);
    // Until the session has been read again, its open plan may be another one, with a Run of its own.
    await refresh();
    if (state.route.id === id && !state.problem) replaceRoute("chat", id);
    drafts.clear(key);
  });
}

export async function dropStep(plan, step, dependents) {
  const others = `${new Intl.ListFormat("en").format(dependents)} ${dependents.length > 1 ? "use" : "uses"} its result, and will be dropped too.`;
  if (dependents.length && !(await confirmed(`Drop ${step.id}?`, others, "Drop them"))) return;
  await revise(`run/${plan.id}`, plan, { drop: [step.id, ...dependents] });
}

function taken(run, refused) {
  if (run.status === "REFUSED") throw new Error(`${refused} ${run.error}`);
  remember(run);
  return run;
}

/** With `notBefore`, a Date, the run waits for that time. */
export function execute(plan, notBefore) {
  return attempt(`run/${plan.id}`, async () => {
    update({ starting: plan.id });
    try {
      const run = await post(path`sessions/${state.session.id}/execute`, { plan_id: plan.id, not_before: notBefore });
      taken(run, "Refused, and nothing was run.");
    } finally {
      state.starting = null;
    }
  });
}

export async function discard(plan) {
  await attempt(`run/${plan.id}`, () => post(path`sessions/${state.session.id}/cancel`, { plan_id: plan.id }));
  // Another window may have run it just before.
  if (state.runs.has(plan.id)) tellIfTooLate(state.runs.get(plan.id));
}

export function command(key, runId, name, body = {}) {
  return attempt(key, async () => {
    const run = await post(path`runs/${runId}/${name}`, { ...body, session_id: openSession()?.id });
    // Steps may have run before, so this must not say that nothing was run.
    taken(run, "That was refused.");
    tellOutcome(run, name, body);
    drafts.clear(key);
  });
}

/** It asks first, because its button takes the place of Run, where an impatient second click lands. */
export async function cancelRun(key, run) {
  const text = "No further step starts. Steps that have finished stay done.";
  if (await confirmed("Cancel this run?", text, "Cancel the run")) await command(key, run.run_id, "cancel");
}

export async function undo(run) {
  const written = run.steps.filter((step) => step.writes && step.status === "SUCCEEDED");
  const lasting = [...new Set(written.map((step) => step.action))].filter((name) => !actionNamed(name)?.undo);
  const warning = lasting.length ? ` These have no undo, and stay done: ${lasting.join(", ")}.` : "";
  const text = `Finished writes are taken back, the last one first.${warning}`;
  if (await confirmed("Undo this run?", text, "Undo the run"))
    await command(`run/${run.run_id}`, run.run_id, "undo");
}

export async function deleteSession(id) {
  const text = "Its waiting runs are cancelled. Finished runs stay in the history.";
  if (!(await confirmed("Delete this conversation?", text, "Delete"))) return;
  await attempt(`delete/${id}`, async () => {
    replaceRoute("chat");
    await remove(path`sessions/${id}`);
  });
}
