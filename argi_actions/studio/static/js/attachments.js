// Pictures and PDFs for the next message. They are too large for `drafts`, so a reload forgets them.

import { h } from "./dom.js";
import { visible } from "./format.js";
import { icon } from "./icons.js";
import { button, errorOf } from "./parts.js";
import { state, update } from "./state.js";

const held = new Map();
const megabytes = (bytes) => `${Math.ceil(bytes / 1e5) / 10} MB`;
const KINDS = "PNG, JPEG, GIF, WebP or PDF";

/** `key` is that of the text which the files go with. */
export const attached = (key) => held.get(key) ?? [];

export function moveFiles(from, to) {
  if (to) held.set(to, [...attached(from), ...attached(to)]);
  held.delete(from);
  state.errors.delete(from);
}

function limits() {
  const { max_files: most, max_bytes: each, max_total_bytes: total } = state.app.attachments;
  return `Up to ${most} files (${KINDS}), ${megabytes(each)} each and ${megabytes(total)} in all.`;
}

function objection(file, others) {
  const { media_types: types, max_files: most, max_bytes: each, max_total_bytes: total } = state.app.attachments;
  if (!types.includes(file.type)) return `it is not a ${KINDS} file`;
  if (!file.size) return "it is empty";
  if (file.size > each) return `it is ${megabytes(file.size)}, and the limit is ${megabytes(each)}`;
  if (others.length >= most) return `a message takes at most ${most} files`;
  const together = others.reduce((sum, other) => sum + other.size, file.size);
  return together > total && `a message takes at most ${megabytes(total)} of files`;
}

export function attach(key, files) {
  const refusals = [];
  for (const file of files) {
    const why = objection(file, attached(key));
    if (why) refusals.push(`${visible(file.name)} was not attached: ${why}.`);
    else held.set(key, [...attached(key), file]);
  }
  if (refusals.length) state.errors.set(key, refusals.join("\n"));
  else state.errors.delete(key);
  update();
}

/** A file as the API takes it. */
export function encoded(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, media_type: file.type, data: reader.result.split(",")[1] });
    reader.onerror = () => reject(new Error(`${file.name} could not be read. Attach it again.`));
    reader.readAsDataURL(file);
  });
}

/** The props of an element on which files may be dropped or pasted. */
export function takesFiles(key) {
  const take = (event, { files }) => {
    if (!files.length) return;
    event.preventDefault();
    attach(key, files);
  };
  return {
    ondragover: (event) => event.dataTransfer.types.includes("Files") && event.preventDefault(),
    ondrop: (event) => take(event, event.dataTransfer),
    // Cells copied from a spreadsheet come with a picture of themselves, but the text is what is meant.
    onpaste: (event) => event.clipboardData.types.includes("text/plain") || take(event, event.clipboardData),
  };
}

export function attachButton(key) {
  const onchange = ({ target }) => {
    attach(key, target.files);
    target.value = "";
    document.getElementById("message").focus();
  };
  return [
    h("input", { type: "file", id: "files", hidden: true, multiple: true, accept: state.app.attachments.media_types.join(), onchange }),
    button("Attach pictures or PDFs", {
      kind: "quiet",
      mark: "clip",
      bare: true,
      harmless: true,
      title: `Attach, paste or drop files. ${limits()}`,
      onclick: () => document.getElementById("files").click(),
    }),
  ];
}

/** `extra(index)` may add to each. */
export const fileList = (names, extra) =>
  names?.length > 0 &&
  h("ul.attached", names.map((name, at) => h("li", icon("clip"), h("span", visible(name)), extra?.(at))));

/** What will go with the next message, and what was refused. */
export function tray(key) {
  const files = attached(key);
  const remover = (at) => {
    const onclick = () => {
      held.set(key, files.toSpliced(at, 1));
      state.errors.delete(key);
      update();
    };
    return button(`Remove ${files[at].name}`, { kind: "quiet", mark: "cross", bare: true, onclick });
  };
  const names = files.map(({ name }) => name);
  return (
    (files.length > 0 || state.errors.has(key)) &&
    h(".tray", { key: "tray" }, errorOf(key), fileList(names, remover), h("p.hint", limits()))
  );
}
