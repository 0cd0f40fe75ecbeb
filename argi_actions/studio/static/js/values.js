// Arguments, quotes and results: as tables, pictures and labelled lines where they have that shape.

import { path } from "./api.js";
import { h } from "./dom.js";
import { count, isObject, visible } from "./format.js";
import { icon } from "./icons.js";
import { drafts } from "./state.js";

const ROWS_AT_FIRST = 12;
const MORE_ROWS = 200;
const SHORT = 48;
const NUMBER = /^-?[\d,]+(\.\d+)?(e[-+]?\d+)?%?$/;
const PICTURE = /^data:image\/(png|jpeg|gif|webp);base64,[\w+/=]+$/;

const json = (value) => visible(JSON.stringify(value));
const text = (value) => (typeof value === "string" ? visible(value) : json(value));

/** An argument of a plan, from the pieces that the server made of it. */
export const argument = ({ pieces }) =>
  pieces.map(([kind, words]) => (kind === "text" ? visible(words) : h(`span.${kind}`, visible(words))));

/** The arguments of a call that is known in full, where nothing is a reference any more. */
export function argumentList(args) {
  const rows = Object.entries(args).map(([name, value]) =>
    h(".row", h("dt", name), h("dd.code", json(value))),
  );
  return rows.length > 0 && h("dl.rows", rows);
}

/** `options`: a `key` for what the user unfolds, `whole` to fold nothing, and the `files` of the run `runId`. */
export function result(value, options) {
  if (typeof value === "string" && PICTURE.test(value))
    return h("img.picture", { src: value, alt: "A picture in the result" });
  if (Array.isArray(value)) return list(value, options);
  if (!isObject(value)) return value === null ? h("span.none", "none") : h("span.text", text(value));
  const { columns, rows, ...others } = value;
  if (
    Array.isArray(columns) &&
    Array.isArray(rows) &&
    rows.every((row) => Array.isArray(row) || isObject(row))
  ) {
    return h(".stack", table(columns, rows, options), fields(others, options));
  }
  const file = fileOf(value, options);
  if (!file) return fields(value, options) || h("span.none", "empty");
  const { path: _, ...rest } = value;
  return h(".stack", attachment(file, options.runId), fields(rest, options));
}

const isBlank = (value) => value === null || (typeof value === "object" && !Object.keys(value).length);
const isShortList = (value) =>
  Array.isArray(value) &&
  value.length > 0 &&
  json(value).length <= SHORT &&
  value.every((item) => typeof item !== "object");
const fileOf = (value, { files }) => isObject(value) && files?.find((file) => file.path === value.path);
const inside = (options, name) => ({ ...options, key: `${options.key}/${name}`, nested: true });

function fields(object, options) {
  const entries = Object.entries(object).filter(
    ([, value]) => options.whole || (options.nested ? !isBlank(value) : value !== null),
  );
  const field = ([name, value]) => {
    const block =
      isObject(value) ||
      (Array.isArray(value) && !isShortList(value)) ||
      (typeof value === "string" && (value.length > SHORT || value.includes("\n")));
    return h(
      ".fact",
      { class: block && "wide" },
      h("dt", visible(name).replaceAll("_", " ")),
      h("dd", result(value, inside(options, name))),
    );
  };
  return entries.length > 0 && h("dl.facts", entries.map(field));
}

function list(items, options) {
  if (!items.length) return h("span.none", "none");
  if (isShortList(items) && !options.whole) return h("span.text", items.map(text).join(", "));
  if (items.every((item) => isObject(item) && !fileOf(item, options) && !Array.isArray(item.rows))) {
    const names = new Set(
      items.flatMap((item) => Object.keys(item).filter((name) => options.whole || item[name] !== null)),
    );
    if (names.size) return table([...names], items, options);
  }
  const [shown, more] = firstOf(items, options);
  const plain = items.every((item) => !isObject(item) && !Array.isArray(item));
  return [
    h(
      plain ? "ul.bullets" : "ul.stack",
      shown.map((item, at) => h("li", result(item, inside(options, at)))),
    ),
    more,
  ];
}

export function firstOf(items, { key, whole }) {
  const most = whole ? Infinity : (drafts.get(`rows/${key}`) ?? ROWS_AT_FIRST);
  const left = items.length - most;
  const label =
    left > MORE_ROWS
      ? `Show ${MORE_ROWS} more of ${items.length.toLocaleString("en")}`
      : `Show ${count(left, "more row")}`;
  const onclick = () => drafts.set(`rows/${key}`, most + MORE_ROWS);
  return [items.slice(0, most), left > 0 && h("button.more", { type: "button", onclick }, label)];
}

function table(columns, rows, options) {
  const [shown, more] = firstOf(rows, options);
  const cells = shown.map((row) =>
    Array.isArray(row) ? row : columns.map((name) => (Object.hasOwn(row, name) ? row[name] : null)),
  );
  const align = columns.map((_, at) => {
    const filled = cells.map((row) => row[at]).filter((cell) => cell != null);
    return {
      class: at > 0 && filled.length > 0 && filled.every((cell) => NUMBER.test(text(cell))) && "number",
    };
  });
  const cell = (value, at) =>
    h(
      "td",
      align[at] ?? {},
      value === null ? "" : PICTURE.test(text(value)) ? result(value, options) : text(value),
    );
  const head = h(
    "tr",
    columns.map((name, at) => h("th", { scope: "col", ...align[at] }, text(name).replaceAll("_", " "))),
  );
  const body = cells.length
    ? cells.map((row) => h("tr", row.map(cell)))
    : h("tr", h("td.none", { colspan: columns.length }, "No rows"));
  return h(".table", h(".table-scroll", h("table", h("thead", head), h("tbody", body))), more);
}

function attachment(file, runId) {
  const href = path`api/runs/${runId}/files/${file.id}`;
  const size = file.size < 1e6 ? `${Math.ceil(file.size / 1e3)} kB` : `${(file.size / 1e6).toFixed(1)} MB`;
  return [
    file.picture &&
      h(
        "a",
        { href, target: "_blank", title: "Open at full size" },
        h("img.picture", { src: href, alt: file.name }),
      ),
    h(
      "a.file",
      { href, download: file.name, title: file.path },
      icon("download"),
      h("span", visible(file.name)),
      h("small", size),
    ),
  ];
}
