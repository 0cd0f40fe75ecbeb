// Small pieces that every view uses.

import { h } from "./dom.js";
import { ago, describe, moment, plainly } from "./format.js";
import { icon } from "./icons.js";
import { state } from "./state.js";

export function badge(status) {
  const { label, tone, mark } = describe(status);
  return h(`span.badge.${tone}`, icon(mark), label);
}

/** Whether a step or an action writes, and whether it needs approval. */
export function risks({ writes, approval, role }) {
  const needs = approval === "maybe" ? "may need approval" : role ? `approval by ${role}` : "needs approval";
  return [
    writes ? h("span.tag.writes", icon("bolt"), "writes") : h("span.tag.reads", icon("eye"), "reads"),
    approval !== "never" && h("span.tag.guarded", icon("shield"), needs),
  ];
}

/** `busy` is the key of the command that the button gives. It stays focusable while that is under way. */
export function button(label, { kind = "", mark, busy, onclick, bare, held, ...props }) {
  const waiting = state.busy.has(busy);
  const click = (event) => (waiting ? event.preventDefault() : onclick?.(event));
  return h(
    "button.button",
    {
      type: onclick ? "button" : "submit",
      class: `${kind} ${bare ? "bare" : ""}`.trim(),
      key: label,
      onclick: click,
      held: held || (waiting && "Your last request is still under way."),
      ...(bare && { "aria-label": label, title: label }),
      ...props,
    },
    mark && icon(waiting && kind === "primary" ? "spinner" : mark),
    !bare && label,
  );
}

export const notice = (tone, ...content) =>
  h(`.notice.${tone}`, icon(tone === "good" ? "check" : "alert"), h("div", content.map(plainly)));

export function errorOf(key) {
  const text = state.errors.get(key);
  return (
    text &&
    h(
      ".notice.bad",
      { role: "alert", "data-error": key, key: "error" },
      icon("alert"),
      h("div", plainly(text)),
    )
  );
}

export function empty(mark, title, text, ...more) {
  return h(
    ".empty",
    { key: title },
    h(".empty-mark", icon(mark)),
    h("h2", title),
    text && h("p", text),
    more,
  );
}

export const loading = () =>
  h(".empty.loading", { role: "status", "aria-label": "Loading", key: "loading" }, icon("spinner"));

export const when = (time) => h("time", { datetime: time, title: moment(time) }, ago(time));

/** `numberOf(option)` may give a count to show beside it. */
export function segments(label, options, chosen, choose, numberOf) {
  const one = (option) =>
    h(
      "button",
      { type: "button", "aria-pressed": String(option === chosen), onclick: () => choose(option) },
      option,
      numberOf?.(option),
    );
  return h(".segments", { role: "group", "aria-label": label }, options.map(one));
}

/** How many things need a person. It is nothing when none do. */
export const counter = (number, more, tone) =>
  number > 0 && h("span.count", { class: tone }, `${number}${more ? "+" : ""}`);

const MILLISECONDS_TO_TYPE = 250;
let typing;

/** Search once the user pauses, and not at every key. */
export function afterTyping(search) {
  clearTimeout(typing);
  typing = setTimeout(search, MILLISECONDS_TO_TYPE);
}

export function searchBox(label, props) {
  return h("label.search", icon("search"), h("input", { type: "search", "aria-label": label, ...props }));
}

export function page(title, text, tools, ...content) {
  const heading = h("div", h("h1", { tabindex: -1, "data-next": 9 }, title), h("p", text));
  return h(".page", { key: title }, h(".page-body", h("header.page-head", heading, tools), content));
}
