// The executor's caps, and how much of each this user has used.

import { h } from "./dom.js";
import { count } from "./format.js";
import { state } from "./state.js";

const WHOSE = { owner: "for each owner", tenant: "for each tenant", all: "for everyone together" };
const UNITS = { day: 86400, hour: 3600, minute: 60 };

function period({ per }) {
  if (typeof per === "string") return `a ${per}`;
  const [unit, length] = Object.entries(UNITS).find(([, each]) => per % each === 0) ?? ["second", 1];
  return `in ${count(per / length, unit)}`;
}

const rule = (cap, { max, over }) =>
  over ? `Past ${max} ${period(cap)}, ${over} must approve.` : `At most ${max} ${period(cap)}.`;

export function capList() {
  return state.caps?.length > 0 && h("section.card.caps", h("h2", "Caps"), h("ul", state.caps.map(row)));
}

function row(cap) {
  const { max } = cap.limits.at(-1);
  return h(
    "li",
    h("span.code", cap.name),
    h(
      "span",
      cap.limits.map((limit) => rule(cap, limit)).join(" "),
      cap.per !== "run" && ` Counted ${WHOSE[cap.by]}.`,
    ),
    cap.used !== null &&
      h(
        "span.used",
        h("progress", { max, value: cap.used, "aria-label": `Use of ${cap.name}` }),
        `${cap.used} of ${max} used`,
      ),
  );
}

/** The caps that ask this approval's role about its action. */
export function capNotes({ action, role }) {
  return (state.caps ?? [])
    .filter((cap) => cap.actions.includes(action))
    .flatMap((cap) =>
      cap.limits
        .filter(({ over }) => over && over === role)
        .map((limit) => h("p.hint", `Cap on ${cap.name}: ${rule(cap, limit)}`)),
    );
}
