// A JSON Schema as form controls. What is typed lives in `drafts`, so it outlasts a redraw and a reload.
// Each function gives { view, read }. read() gives undefined for a blank, and throws if it cannot be read.

import { parse } from "./api.js";
import { h } from "./dom.js";
import { isObject, visible } from "./format.js";
import { button } from "./parts.js";
import { drafts } from "./state.js";

const MOST_PILLS = 5;
const DEEPEST = 4;
const INPUT_TYPES = { date: "date", time: "time", "date-time": "datetime-local", email: "email", uri: "url" };

const same = (a, b) => JSON.stringify(a) === JSON.stringify(b);
const wording = (value) =>
  typeof value === "string"
    ? value
    : typeof value === "boolean"
      ? value
        ? "Yes"
        : "No"
      : JSON.stringify(value);

/** The label that the app or a look-up gave to the choice at `index`, or else the value itself. */
const labelOf = ({ labels }, value, index) => visible(labels?.[index] ?? wording(value));

/** The schema without references and without its null branch. */
export function plain(schema, defs = schema?.$defs ?? {}, depth = 0) {
  if (!isObject(schema) || depth > DEEPEST) return {};
  const { $ref, anyOf, oneOf, ...own } = schema;
  if ($ref) return { ...plain(defs[$ref.split("/").pop()], defs, depth + 1), ...own };
  if (Array.isArray(own.type)) {
    const types = own.type.filter((type) => type !== "null");
    own.type = types.length === 1 ? types[0] : undefined;
  }
  if ("const" in own) own.enum = [own.const];
  const branches = (anyOf ?? oneOf ?? [])
    .map((each) => plain(each, defs, depth + 1))
    .filter((each) => each.type !== "null");
  if (branches.length === 1) return { ...branches[0], ...own };
  if (branches.length && branches.every((each) => each.enum))
    return { enum: branches.flatMap((each) => each.enum), ...own };
  // A decimal is a number or its text, and only the text keeps every digit.
  if (same(branches.map((each) => each.type).sort(), ["number", "string"])) return { type: "string", ...own };
  return branches.length ? { branches, ...own } : own;
}

/** `spec`: key, label, schema, and perhaps name, initial, required, hint, placeholder, choices or suggestions, and their labels. */
export function field(spec) {
  const defs = spec.defs ?? spec.schema?.$defs ?? {};
  const schema = plain(spec.schema, defs);
  const full = { depth: 0, ...spec, schema, defs, id: `field-${encodeURIComponent(spec.key)}` };
  const { view, read, grouped } = controlFor(full)(full);
  const hint = spec.hint ?? schema.description;
  const label = [spec.label, (spec.optional ?? !spec.required) && h("small", "optional")];
  const about = hint && h("p.hint", { id: `${full.id}-hint` }, hint);
  return {
    read,
    view: grouped
      ? h("fieldset.field", { key: spec.name ?? spec.key }, h("legend", label), about, view)
      : h(".field", { key: spec.name ?? spec.key }, h("label", { for: full.id }, label), about, view),
  };
}

function controlFor({ schema, defs, choices, depth }) {
  if (schema.type === "array" && depth < DEEPEST && isObject(schema.items) && !schema.prefixItems) {
    return choices?.length || plain(schema.items, defs).enum ? several : repeated;
  }
  if (choices?.length || schema.enum || schema.type === "boolean") return oneOf;
  if (schema.properties && depth < DEEPEST && !schema.additionalProperties) return group;
  return ["string", "integer", "number"].includes(schema.type) ? typed : freeForm;
}

function common({ id, key, required, placeholder, hint, schema }, shown) {
  return {
    id,
    required,
    placeholder,
    value: drafts.get(key) ?? shown,
    oninput: (event) => drafts.set(key, event.target.value),
    "aria-describedby": (hint ?? schema.description) && `${id}-hint`,
  };
}

/** A value that was not touched goes back exactly as it came. */
function reader({ key, initial }, convert) {
  return () =>
    drafts.get(key) === undefined ? initial : drafts.get(key) === "" ? undefined : convert(drafts.get(key));
}

function typed(spec) {
  const { schema, initial, key, suggestions = [] } = spec;
  const props = common(spec, initial == null ? "" : wording(initial));
  props.placeholder ??= schema.examples?.length ? `For example: ${wording(schema.examples[0])}` : null;
  const offer = (each, index) =>
    h(
      "button.chip",
      { type: "button", harmless: true, onclick: () => drafts.set(key, wording(each)) },
      labelOf(spec, each, index),
    );
  const offers =
    suggestions.length > 0 && h(".chips", h("span.hint", "Did you mean"), suggestions.map(offer));
  if (schema.type !== "string") {
    const whole = schema.type === "integer";
    const past = (bound, step) => (bound == null ? null : bound + (whole ? step : 0));
    const [min, max] = [
      schema.minimum ?? past(schema.exclusiveMinimum, 1),
      schema.maximum ?? past(schema.exclusiveMaximum, -1),
    ];
    if (min != null && max != null) props.placeholder ??= `${min} to ${max}`;
    const view = h("input", { type: "number", step: whole ? 1 : "any", min, max, ...props });
    return {
      view: [view, offers],
      read: reader(spec, (text) => (Math.abs(text) > Number.MAX_SAFE_INTEGER ? text : Number(text))),
    };
  }
  const long = schema.maxLength > 200 || initial?.length > 80 || initial?.includes?.("\n");
  // A browser's picker cannot show a time that has a zone or a fraction.
  const type = (initial && schema.format?.endsWith("time") ? null : INPUT_TYPES[schema.format]) ?? "text";
  const view = long
    ? h("textarea", { rows: 3, ...props })
    : h("input", { type, autocomplete: "off", ...props });
  return { view: [view, offers], read: reader(spec, (text) => text) };
}

function freeForm(spec) {
  const { schema, initial, label } = spec;
  const structured = ["object", "array"].includes(schema.type);
  const props = common(spec, initial === undefined ? "" : JSON.stringify(initial, null, 2));
  const convert = (text) => {
    try {
      return parse(text);
    } catch {
      if (structured || /^\s*[[{]/.test(text)) throw new Error(`${label}: this is not valid JSON.`);
      return text;
    }
  };
  const placeholder = props.placeholder ?? (structured ? `A JSON ${schema.type}` : "Text or JSON");
  return {
    view: h("textarea.code", { rows: structured ? 4 : 2, spellcheck: "false", ...props, placeholder }),
    read: reader(spec, convert),
  };
}

function oneOf(spec) {
  const { schema, choices, initial, key, required, id } = spec;
  const all = choices?.length ? choices : (schema.enum ?? [true, false]);
  const options = all.filter((each) => each !== null);
  const labels = all.map((each, index) => labelOf(spec, each, index)).filter((_, index) => all[index] !== null);
  // A draft holds the option and not its place, since the options may change.
  const codes = options.map((each) => JSON.stringify(each));
  const props = common(spec, JSON.stringify(initial));
  if (!codes.includes(props.value)) props.value = "";
  const read = reader(spec, (code) => options[codes.indexOf(code)]);
  if (options.length > MOST_PILLS || !required) {
    const blank = h("option", { value: "" }, spec.placeholder ?? (required ? "Choose…" : "Not set"));
    return {
      read,
      view: h(
        "select",
        props,
        blank,
        labels.map((label, index) => h("option", { value: codes[index] }, label)),
      ),
    };
  }
  const pill = (label, index) => {
    const onchange = () => drafts.set(key, codes[index]);
    return h(
      "label.pill",
      h("input", { type: "radio", name: id, required, checked: props.value === codes[index], onchange }),
      label,
    );
  };
  return { read, grouped: true, view: h(".chips", labels.map(pill)) };
}

function several(spec) {
  const { schema, defs, choices, initial, key, required } = spec;
  const options = choices?.length ? choices : plain(schema.items, defs).enum;
  const chosen = drafts.get(key) ?? initial ?? [];
  const box = (each, index) => {
    const others = chosen.filter((one) => !same(one, each));
    const onchange = (event) => drafts.set(key, event.target.checked ? [...others, each] : others);
    return h(
      "label.pill",
      h("input", { type: "checkbox", checked: others.length < chosen.length, onchange }),
      labelOf(spec, each, index),
    );
  };
  return {
    grouped: true,
    view: h(".chips", options.map(box)),
    read: () => drafts.get(key) ?? initial ?? (required ? [] : undefined),
  };
}

function repeated({ schema, defs, initial, key, depth, required }) {
  const slots = drafts.get(key) ?? (initial ?? (required ? [undefined] : [])).map((_, at) => at);
  const items = slots.map((slot, at) =>
    field({
      key: `${key}/${slot}`,
      label: `Item ${at + 1}`,
      schema: schema.items,
      initial: initial?.[slot],
      required: true,
      defs,
      depth: depth + 1,
    }),
  );
  const row = (item, at) => {
    const onclick = () => {
      drafts.clear(`${key}/${slots[at]}`);
      drafts.set(key, slots.toSpliced(at, 1));
    };
    return h(
      ".item",
      { key: slots[at] },
      item.view,
      button(`Remove item ${at + 1}`, { kind: "quiet", mark: "cross", bare: true, onclick }),
    );
  };
  const add = () =>
    drafts.set(key, [...slots, Math.max(initial?.length ?? 0, ...slots.map((slot) => slot + 1))]);
  return {
    grouped: true,
    view: h(".nested", items.map(row), button("Add an item", { mark: "plus", kind: "small", harmless: true, onclick: add })),
    read: () => (items.length || required || initial ? items.map((item) => item.read()) : initial),
  };
}

function group({ schema, defs, initial, key, depth, required }) {
  const members = Object.entries(schema.properties).map(([name, member]) => {
    const needed = required && schema.required?.includes(name);
    return [
      name,
      field({
        key: `${key}/${name}`,
        label: name,
        schema: member,
        initial: initial?.[name],
        required: needed,
        defs,
        depth: depth + 1,
      }),
    ];
  });
  const read = () => {
    const values = Object.fromEntries(members.map(([name, member]) => [name, member.read()]));
    const filled = Object.values(values).some((value) => value !== undefined);
    return filled ? { ...initial, ...values } : required ? {} : undefined;
  };
  return {
    grouped: true,
    view: h(
      ".nested",
      members.map(([, member]) => member.view),
    ),
    read,
  };
}

/** The values that differ from how they began, by name. One that was emptied becomes null. */
export function changes(named) {
  const changed = named.filter(({ control, initial }) => !same(control.read() ?? null, initial ?? null));
  return Object.fromEntries(changed.map(({ name, control }) => [name, control.read() ?? null]));
}
