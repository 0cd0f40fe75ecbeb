// The forms of a plan: its open questions, and the arguments of one call.

import { get, path } from "./api.js";
import { execute, focusNext, revise } from "./commands.js";
import { h } from "./dom.js";
import { changes, field } from "./fields.js";
import { button, errorOf } from "./parts.js";
import { answersKey, editorKey } from "./revisions.js";
import { actionNamed, drafts, state, update } from "./state.js";

/** `key` names its drafts, its command and its error. With `onclose`, Escape leaves it. */
export function form(key, { submit, onclose, ...props }, ...content) {
  const onsubmit = (event) => {
    event.preventDefault();
    try {
      submit();
    } catch (error) {
      state.errors.set(key, error.message);
      update();
    }
  };
  const onkeydown = (event) => event.key === "Escape" && onclose?.();
  return h("form.form", { key, onsubmit, onkeydown, tabindex: -1, ...props }, content);
}

/** Show a form that was folded away, and put the cursor in it. */
export function open(key, mode = true) {
  drafts.set(key, mode);
  document.querySelector(`[data-form="${CSS.escape(key)}"] :is(input, select, textarea)`)?.focus();
}

export function close(key) {
  state.errors.delete(key);
  drafts.clear(key);
  // The button that opened it only opens it again.
  document.querySelector(`[data-opens="${CSS.escape(key)}"]`)?.focus();
  focusNext();
}

export function questionForm(plan) {
  const key = answersKey(plan);
  const steps = plan.steps.filter((step) => step.questions);
  const asked = steps.flatMap((step) => step.questions);
  const named = steps.flatMap((step) =>
    step.questions.map((question) => {
      const alone = asked.filter((other) => other.name === question.name).length === 1;
      const name = alone ? question.name : `${step.id}.${question.name}`;
      const kept = question.keeps_value ? step.shown.args[question.name]?.value : undefined;
      const about = Object.values(step.args).find((value) => typeof value === "string");
      const control = field({
        key: `${key}/${step.id}/${question.name}`,
        label: [question.question, plan.steps.length > 1 && h("small", about ?? step.action)],
        schema: question.schema,
        hint: question.reason ?? undefined,
        initial: question.suggested ?? kept,
        required: true,
        // After a near miss the choices are only the closest, and others are valid too.
        [question.reason ? "suggestions" : "choices"]: question.choices,
        labels: question.labels,
      });
      return { name, control };
    }),
  );
  const submit = () => revise(key, plan, { values: changes(named) });
  return form(
    key,
    { submit, class: "questions", "aria-label": "Missing values", "data-next": 1 },
    named.map(({ control }) => control.view),
    errorOf(key),
    h(
      ".buttons",
      button("Continue", { kind: "primary", mark: "check", busy: key }),
      h("span.hint", "or answer in your own words"),
    ),
  );
}

/**
 * A field for each parameter of an action. Those in `linked` take a result, and keep it unless one is typed.
 * `offered` has { choices, labels } for those whose choices are live.
 */
export function argumentFields(key, action, args, linked = [], offered = {}) {
  const declared = actionNamed(action)?.parameters ?? [];
  const others = Object.keys(args).filter((name) => !declared.some((each) => each.name === name));
  return [...declared, ...others.map((name) => ({ name, schema: {} }))].map(({ name, schema, required, labelled }) => {
    const isLinked = linked.includes(name);
    const initial = isLinked ? undefined : args[name];
    const placeholder = isLinked ? "Keep the earlier step's result" : undefined;
    const spec = { key: `${key}/${name}`, name, label: name, schema, initial, placeholder, ...labelled, ...offered[name] };
    return {
      name,
      initial,
      control: field({ ...spec, required: required && initial !== undefined, optional: !required }),
    };
  });
}

const liveChoices = new Map();

const choicesAddress = (plan, step) => path`sessions/${state.session.id}/choices/${plan.id}/${step.id}`;
const hasLiveChoices = (action) => actionNamed(action)?.parameters.some((each) => each.live_choices);

/** Without its choices a value is typed, and checked when it is saved. */
const fetchChoices = (address) => get(address).then(({ choices }) => choices, () => ({}));

/** Open an editor once `keep` has been given its choices, so that no field changes its kind while it is typed in. */
export async function openEditor(key, { action, address, keep, mode }) {
  if (hasLiveChoices(action)) {
    state.busy.add(key);
    update();
    keep(await fetchChoices(address));
    state.busy.delete(key);
  }
  open(key, mode);
}

export function editStep(plan, step) {
  const address = choicesAddress(plan, step);
  const keep = (choices) => liveChoices.set(address, choices);
  return openEditor(editorKey(plan, step), { action: step.action, address, keep });
}

/** An editor that is still open after a reload, or on a revised plan, has to fetch them again. */
function choicesFor(plan, step) {
  const address = choicesAddress(plan, step);
  if (!liveChoices.has(address) && hasLiveChoices(step.action)) {
    liveChoices.set(address, {});
    fetchChoices(address).then((choices) => {
      liveChoices.set(address, choices);
      update();
      focusNext();
    });
  }
  return liveChoices.get(address);
}

export function stepEditor(plan, step) {
  const key = editorKey(plan, step);
  const shown = Object.entries(step.shown.args);
  const linked = shown.filter(([, each]) => !("value" in each)).map(([name]) => name);
  const args = Object.fromEntries(shown.map(([name, each]) => [name, each.value]));
  const named = argumentFields(key, step.action, args, linked, choicesFor(plan, step));
  const onclose = () => close(key);
  const submit = () => {
    const values = Object.entries(changes(named)).map(([name, value]) => [`${step.id}.${name}`, value]);
    return values.length ? revise(key, plan, { values: Object.fromEntries(values) }) : onclose();
  };
  return form(
    key,
    { submit, onclose, key: "editor", class: "section", "aria-label": `Arguments of ${step.id}`, "data-form": key, "data-next": 2 },
    named.map(({ control }) => control.view),
    errorOf(key),
    h(
      ".buttons",
      button("Save", { kind: "primary", mark: "check", busy: key }),
      button("Cancel", { onclick: onclose }),
    ),
  );
}

export const scheduleKey = (plan) => `schedule/${plan.id}`;

/** `held` is the reason why the plan cannot run yet, if there is one. */
export function scheduleForm(plan, held) {
  const key = scheduleKey(plan);
  const time = field({
    key: `${key}/time`,
    label: "Run it at",
    schema: { type: "string", format: "date-time" },
    hint: `In your time zone, ${Intl.DateTimeFormat().resolvedOptions().timeZone}. The plan is checked again then.`,
    required: true,
  });
  const onclose = () => close(key);
  const submit = () => {
    const start = new Date(time.read());
    if (!(start > Date.now())) throw new Error("That time has passed. Choose a later one.");
    state.errors.delete(key);
    execute(plan, start);
  };
  return form(
    key,
    { submit, onclose, class: "questions", "aria-label": "Schedule", "data-form": key },
    time.view,
    errorOf(key),
    h(
      ".buttons",
      button("Schedule the run", { kind: "primary", mark: "clock", busy: `run/${plan.id}`, held }),
      button("Cancel", { onclick: onclose }),
    ),
  );
}
