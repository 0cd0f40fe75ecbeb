// Each change to a plan makes a new plan. What was typed for the old one goes on to the new one.

import { drafts, state } from "./state.js";

export const editorKey = (plan, step) => `edit/${plan.id}/${step.id}`;
export const answersKey = (plan) => `answers/${plan.id}`;

/** The plan, and then those that it came from. */
export function lineage(plan, session) {
  const plans = [];
  for (let each = plan; each && !plans.includes(each); each = session?.plans[each.revises]) plans.push(each);
  return plans;
}

/** A model may number the steps afresh, so the same call counts for more than the same id. */
function successor(step, earlier, plan) {
  const call = ({ action, args }) => JSON.stringify([action, args]);
  const alike = plan.steps.filter((each) => call(each) === call(step));
  const changed = plan.steps.filter((each) => !earlier.steps.some((old) => call(old) === call(each)));
  const inPlace = (each) => each.id === step.id && each.action === step.action;
  const hadTwin = earlier.steps.some((old) => old !== step && call(old) === call(step));
  return alike.find(inPlace) ?? (hadTwin ? null : alike[0]) ?? changed.find(inPlace);
}

/** A form that is being sent has done its job, and is not carried. */
export function carryDrafts(session) {
  const open = session?.plans[session.current];
  if (!open) return;
  const plans = lineage(open, session).reverse();
  plans.slice(1).forEach((plan, at) => {
    const earlier = plans[at];
    for (const step of earlier.steps) {
      const [editor, answers] = [editorKey(earlier, step), `${answersKey(earlier)}/${step.id}`];
      const next = (drafts.has(editor) || drafts.has(answers)) && successor(step, earlier, plan);
      if (!next) continue;
      if (!state.busy.has(editor)) drafts.move(editor, editorKey(plan, next));
      if (!state.busy.has(answersKey(earlier))) drafts.move(answers, `${answersKey(plan)}/${next.id}`);
    }
  });
}
