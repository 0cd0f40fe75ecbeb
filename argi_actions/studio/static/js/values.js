// Arguments, quotes and results: as tables, pictures and labelled lines where they have that shape.

import { path } from "./api.js";
import { h } from "./dom.js";
import { count, isObject, same, visible } from "./format.js";
import { icon } from "./icons.js";
import { drafts } from "./state.js";

const ROWS_AT_FIRST = 12;
const MORE_ROWS = 200;
const SHORT = 48;
const ONE_LINE = 24;
// Beside `columns` and `rows`, these say how many rows there were before the action cut them.
const ROW_COUNTS = ["row_count", "total_rows", "total_count"];
const NUMBER = /^-?[\d,]+(\.\d+)?(e[-+]?\d+)?%?$/;
const PICTURE = /^data:image\/(png|jpeg|gif|webp);base64,[\w+/=]+$/;

const json = (value) => visible(JSON.stringify(value));
const text = (value) => (typeof value === "string" ? visible(value) : json(value));

/** An argument of a plan, from the pieces that the server made of it. */
export const argument = ({ pieces }) =>
  pieces.map(([kind, words]) => (kind === "text" ? visible(words) : h(`span.${kind}`, visible(words))));

/** The arguments of an approval as they now stand. Those that differ from `before` are marked. */
export function argumentList({ args: proposed, edited_args: edited, labels }, before = proposed) {
  const shown = (name, value) => [
    same(value, before[name]) ? json(value) : h("mark", json(value)),
    Object.hasOwn(labels, name) && h("span.value-label", visible(labels[name])),
  ];
  const rows = Object.entries(edited ?? proposed).map(([name, value]) =>
    h(".row", h("dt", name), h("dd.code", shown(name, value))),
  );
  return rows.length > 0 && h("dl.rows", rows);
}

/** Where two values differ: [the path, what it was, what it is], as text. */
export function differences(before, after, at = []) {
  if (same(before, after)) return [];
  if ([before, after].every(isObject) || [before, after].every(Array.isArray)) {
    return Object.keys({ ...before, ...after }).flatMap((name) =>
      differences(before[name], after[name], [...at, Array.isArray(after) ? Number(name) + 1 : name]),
    );
  }
  const told = (value) => (value == null ? "none" : text(value));
  return [[visible(at.join(" › ")), told(before), told(after)]];
}

/**
 * `options`: a `key` for what the user unfolds, `whole` to fold nothing, and the `files` of the run `runId`.
 * With `before`, what differs from that earlier value is marked.
 */
export function result(value, options) {
  if (typeof value === "string" && PICTURE.test(value))
    return h("img.picture", { src: value, alt: "A picture in the result" });
  if (Array.isArray(value)) return list(value, options);
  if (!isObject(value))
    return marked(value, options, value === null ? h("span.none", "none") : h("span.text", text(value)));
  const { columns, rows, ...others } = value;
  if (
    Array.isArray(columns) &&
    Array.isArray(rows) &&
    rows.every((row) => Array.isArray(row) || isObject(row))
  ) {
    const inAll = ROW_COUNTS.map((name) => others[name]).find(Number.isInteger);
    const about = { ...inside(options, "rows"), inAll, truncated: others.truncated === true };
    return h(".stack", table(columns, rows, about), fields(others, options));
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
const inside = (options, name) => ({
  ...options,
  key: `${options.key}/${name}`,
  nested: true,
  ...("before" in options && { before: options.before?.[name] }),
});
const marked = (value, options, view) =>
  "before" in options && !same(value, options.before) ? h("mark", view) : view;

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

export function firstOf(items, { key, whole, first = ROWS_AT_FIRST }) {
  const most = whole ? Infinity : (drafts.get(`rows/${key}`) ?? first);
  const left = items.length - most;
  const label =
    left > MORE_ROWS
      ? `Show ${MORE_ROWS} more of ${items.length.toLocaleString("en")}`
      : `Show ${count(left, "more row")}`;
  const onclick = () => drafts.set(`rows/${key}`, most + MORE_ROWS);
  return [
    items.slice(0, most),
    left > 0 && h("button.more", { type: "button", harmless: true, onclick }, label),
  ];
}

function table(columns, rows, options) {
  const [shown, more] = firstOf(rows, options);
  const nameOf = (row, at) => (Array.isArray(row) ? at : columns[at]);
  const cells = shown.map((row) =>
    Array.isArray(row) ? row : columns.map((name) => (Object.hasOwn(row, name) ? row[name] : null)),
  );
  const kinds = columns.map((_, at) => {
    const filled = cells.flatMap((row) => (row[at] == null ? [] : text(row[at])));
    if (at > 0 && filled.length > 0 && filled.every((cell) => NUMBER.test(cell))) return "number";
    return filled.some((cell) => cell.length > ONE_LINE) ? "long" : "short";
  });
  const cell = (value, at, line) => {
    const view =
      value === null ? "" : PICTURE.test(text(value)) ? result(value, { key: options.key }) : text(value);
    return h(
      "td",
      { class: kinds[at] },
      marked(value, inside(inside(options, line), nameOf(shown[line], at)), view),
    );
  };
  const head = h(
    "tr",
    columns.map((name, at) => h("th", { scope: "col", class: kinds[at] }, text(name).replaceAll("_", " "))),
  );
  const body = cells.length
    ? cells.map((row, line) =>
        h(
          "tr",
          row.map((value, at) => cell(value, at, line)),
        ),
      )
    : h("tr", h("td.none", { colspan: columns.length }, "No rows"));
  // It scrolls sideways, which the keyboard can do only where it has the focus.
  const scroll = { tabindex: 0, role: "group", "aria-label": "Table" };
  return h(
    ".table",
    h(".table-scroll", scroll, h("table", h("thead", head), h("tbody", body))),
    more,
    cutNote(rows.length, options),
  );
}

function cutNote(given, { inAll, truncated }) {
  if (inAll > given)
    return h(
      "p.cut",
      `This result holds only the first ${given.toLocaleString("en")} of ${count(inAll, "row")}.`,
    );
  return truncated && h("p.cut", `This result was cut after ${count(given, "row")}.`);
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
