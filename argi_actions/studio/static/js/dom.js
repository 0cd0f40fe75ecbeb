// Views describe elements with h(), and patch() makes the page match. A string only ever becomes a text
// node or an attribute's value, so nothing that a user, a model or a result says can be markup.

import { steadily } from "./steady.js";

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked"]);
const described = new WeakMap();

/**
 * h("button.primary", { onclick }, "Run"). `key` names a child, and `after(element)` runs once it is drawn.
 * `harmless`, `held`, `holds` and `means` are explained in steady.js.
 */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const first = children[0];
  const hasProps = first?.constructor === Object;
  const { harmless, held, holds, means, ...props } = hasProps ? children.shift() : {};
  if (harmless) props["data-harmless"] = true;
  if (held) Object.assign(props, { "data-held": held, title: held, "aria-disabled": "true" });
  if (holds) props["data-held"] = holds;
  if (means) props["data-means"] = JSON.stringify(means);
  // steady.js sets aria-disabled too, for a moment.
  if (props["aria-disabled"]) props["data-unavailable"] = true;
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Description(tag || "div", props, children.flat(Infinity));
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

export function patch(parent, ...children) {
  const change = () => {
    const hooks = [];
    patchChildren(parent, children.flat(Infinity), hooks);
    for (const hook of hooks) hook();
  };
  // A drawing holds no controls.
  if (parent.namespaceURI === SVG) change();
  else steadily(change);
}

function patchChildren(parent, children, hooks) {
  const old = new Map([...parent.childNodes].map((node) => [described.get(node)?.key, node]));
  const wanted = [];
  children.forEach((child, index) => {
    if (child == null || child === false || child === "") return;
    const key = child instanceof Description ? `${child.tag}:${child.props.key ?? index}` : `text:${index}`;
    wanted.push({ child, key, node: old.get(key) ?? create(parent, child) });
    old.delete(key);
  });
  const kept = new Set(wanted.map(({ node }) => node));
  for (const node of [...parent.childNodes]) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const { child, key, node } of wanted) {
    // A node that stays where it is keeps its focus and its scroll position.
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
    if (child instanceof Description) update(node, child, hooks);
    else if (node.data !== String(child)) node.data = String(child);
    described.set(node, { key, props: child.props });
  }
}

function create(parent, child) {
  if (!(child instanceof Description)) return document.createTextNode("");
  const drawn = child.tag === "svg" || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(element, { props, children }, hooks) {
  const before = described.get(element)?.props ?? {};
  if (!props.drawsItself) patchChildren(element, children, hooks);
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (name === "after") hooks.push(() => value?.(element));
    else if (name === "key" || name === "drawsItself") continue;
    // What a handler gives is dropped, since false would cancel the event.
    else if (name.startsWith("on")) element[name] = (event) => void value?.(event);
    else if (PROPERTIES.has(name)) {
      if (element[name] !== value) element[name] = value ?? "";
    } else if (value == null || value === false) element.removeAttribute(name);
    else if (value !== before[name]) element.setAttribute(name, value === true ? "" : value);
  }
}
