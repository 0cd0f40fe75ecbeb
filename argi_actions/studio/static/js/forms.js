// The forms of a plan: its open questions, and the arguments of one call.

import { focusNext, revise } from "./commands.js";
import { h } from "./dom.js";
import { changes, field } from "./fields.js";
import { button, errorOf } from "./parts.js";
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
  return h("form.form", { key, onsubmit, onkeydown, ...props }, content);
}

/** Show a form that was folded away, and put the cursor in it. */
export function open(key, mode = true) {
  drafts.set(key, mode);
  document.querySelector(`[data-form="${CSS.escape(key)}"] :is(input, select, textarea)`)?.focus();
}

export function close(key) {
  state.errors.delete(key);
  drafts.clear(key);
  document.querySelector(`[data-opens="${CSS.escape(key)}"]`)?.focus();
  focusNext();
}

export function questionForm(plan) {
  const key = `answers/${plan.id}`;
  const steps = plan.steps.filter((step) => step.questions);
  const asked = steps.flatMap((step) => step.questions);
  const named = steps.flatMap((step) =>
    step.questions.map((question) => {
      const alone = asked.filter((other) => other.name === question.name).length === 1;
      const name = alone ? question.name : `${step.id}.${question.name}`;
      const kept = question.keeps_value ? step.shown.args[question.name]?.value : undefined;
      const about = Object.values(step.args).find((value) => typeof value === "string");
      const control = field({
        key: `${key}/${name}`,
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

/** A field for each parameter of an action. Those in `linked` take a result, and keep it unless one is typed. */
export function argumentFields(key, action, args, linked = []) {
  const declared = actionNamed(action)?.parameters ?? [];
  const others = Object.keys(args).filter((name) => !declared.some((each) => each.name === name));
  return [...declared, ...others.map((name) => ({ name, schema: {} }))].map(({ name, schema, required }) => {
    const isLinked = linked.includes(name);
    const initial = isLinked ? undefined : args[name];
    const placeholder = isLinked ? "Keep the earlier step's result" : undefined;
    const spec = { key: `${key}/${name}`, label: name, schema, initial, placeholder };
    return {
      name,
      initial,
      control: field({ ...spec, required: required && initial !== undefined, optional: !required }),
    };
  });
}

export const editorKey = (plan, step) => `edit/${plan.id}/${step.id}`;

export function stepEditor(key, plan, step) {
  const shown = Object.entries(step.shown.args);
  const linked = shown.filter(([, each]) => !("value" in each)).map(([name]) => name);
  const args = Object.fromEntries(shown.map(([name, each]) => [name, each.value]));
  const named = argumentFields(key, step.action, args, linked);
  const onclose = () => close(key);
  const submit = () => {
    const values = Object.entries(changes(named)).map(([name, value]) => [`${step.id}.${name}`, value]);
    return values.length ? revise(key, plan, { values: Object.fromEntries(values) }) : onclose();
  };
  return form(
    key,
    { submit, onclose, class: "section", "aria-label": `Arguments of ${step.id}`, "data-form": key },
    named.map(({ control }) => control.view),
    errorOf(key),
    h(
      ".buttons",
      button("Save", { kind: "primary", mark: "check", busy: key }),
      button("Cancel", { onclick: onclose }),
    ),
  );
}
