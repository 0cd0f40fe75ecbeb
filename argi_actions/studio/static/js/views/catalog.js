// What the app can do.

import { capList } from "../caps.js";
import { h } from "../dom.js";
import { plain } from "../fields.js";
import { count } from "../format.js";
import { icon } from "../icons.js";
import { link } from "../loading.js";
import { empty, page, risks, searchBox } from "../parts.js";
import { drafts, state } from "../state.js";

const MOST_SHOWN = 100;

export function catalogView() {
  const query = drafts.get("search") ?? "";
  const words = query.toLowerCase().split(/\s+/);
  const { actions } = state.app;
  const found = actions.filter((action) => {
    const text = [
      action.name,
      action.description,
      ...action.examples,
      ...action.parameters.map(({ name }) => name),
    ]
      .join(" ")
      .toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const oninput = (event) => drafts.set("search", event.target.value);
  const search = searchBox("Search the actions", { placeholder: "Search", value: query, oninput });
  return page(
    "Actions",
    `A plan can call ${actions.length === 1 ? "this" : "these"} ${count(actions.length, "action")}, and nothing else.`,
    search,
    !query && capList(),
    found.length
      ? h(".catalog", found.slice(0, MOST_SHOWN).map(card))
      : empty("search", "No action matches", "Try fewer or other words."),
    found.length > MOST_SHOWN && h("p.hint", `Search to see the other ${found.length - MOST_SHOWN}.`),
  );
}

function card(action) {
  const example = (text) =>
    h(
      "a.chip",
      {
        href: link("chat"),
        title: "Try this in a new conversation",
        onclick: () => drafts.set("message/", text),
      },
      text,
    );
  return h(
    "article.card.action",
    { key: action.name },
    h("h2.code", action.name),
    h(
      ".chips",
      risks(action),
      action.undo && h("span.tag", icon("undo"), "can be undone"),
      action.idempotent && h("span.tag", icon("repeat"), "idempotent"),
    ),
    h("p.text", action.description),
    action.parameters.length > 0 && h("dl.parameters", action.parameters.map(parameter)),
    action.examples.length > 0 && h(".chips.tries", action.examples.slice(0, 2).map(example)),
  );
}

function parameter({ name, schema, required, grounded }) {
  const notes = [!required && "optional", grounded && "must be in the user's words"]
    .filter(Boolean)
    .join(", ");
  const { description } = plain(schema);
  return h(
    "div",
    h("dt.code", name),
    h(
      "dd",
      h("span.code", typeOf(schema, schema.$defs)),
      notes && h("small", notes),
      description && h("p.hint", description),
    ),
  );
}

function typeOf(given, defs, depth = 0) {
  const schema = plain(given, defs);
  const inner = (each) => (depth < 3 ? typeOf(each, defs, depth + 1) : "any");
  if (schema.enum)
    return [...schema.enum.slice(0, 8).map(String), ...(schema.enum.length > 8 ? ["…"] : [])].join(" | ");
  if (schema.branches) return schema.branches.map(inner).join(" | ");
  if (schema.type === "array") return `list of ${inner(schema.items)}`;
  if (schema.properties) return `{${Object.keys(schema.properties).join(", ")}}`;
  const bounds = { minimum: "≥", exclusiveMinimum: ">", maximum: "≤", exclusiveMaximum: "<" };
  const limits = Object.entries(bounds).flatMap(([key, sign]) =>
    key in schema ? `${sign}\u00a0${JSON.stringify(schema[key])}` : [],
  );
  return [schema.format ?? schema.type ?? "any", ...limits].join(", ");
}
