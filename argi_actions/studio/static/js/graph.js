// The plan as a graph. Steps go down the page in the order that they run, and data flows along the side.

import { h, patch } from "./dom.js";
import { stepNode } from "./step.js";

const CORNER = 8;

/** A write runs alone. Reads that follow each other, and do not use each other, may run together. */
function stages(steps) {
  const found = [];
  for (const step of steps) {
    const last = found.at(-1);
    const joins =
      step.writes === false &&
      last?.every((other) => other.writes === false && !step.depends_on.includes(other.id));
    if (joins) last.push(step);
    else found.push([step]);
  }
  return found;
}

export function graph(plan, run, editable) {
  const stage = (steps) => {
    const nodes = steps.map((step) => stepNode(plan, step, run, editable));
    const together = steps.length > 1;
    return h(
      "li.stage",
      { class: together && "together", key: steps[0].id || null },
      together && h("p.stage-label", "These may run together"),
      nodes,
    );
  };
  const flows = plan.steps.some((step) => step.depends_on.length);
  return h(
    ".graph",
    { key: "graph", class: flows && "flows", after: watch },
    h("ol", { "aria-label": "Steps" }, stages(plan.steps).map(stage)),
    h("svg.edges", { drawsItself: true, "aria-hidden": "true" }),
  );
}

const resizes = new ResizeObserver((entries) => entries.forEach(({ target }) => drawEdges(target)));

function watch(element) {
  resizes.disconnect();
  resizes.observe(element);
  drawEdges(element);
}

/** An arrow from each step to every row that uses its result. Arrows that would overlap get a lane each. */
function drawEdges(element) {
  const frame = element.getBoundingClientRect();
  const point = (part, down) => {
    const box = part.getBoundingClientRect();
    return { x: box.right - frame.left + 1, y: box.top - frame.top + Math.min(down, box.height / 2) };
  };
  const rows = [...element.querySelectorAll("[data-uses]")];
  const bundles = [...element.querySelectorAll("[data-step]")]
    .map((node) => ({
      from: point(node.firstChild, 24),
      to: rows
        .filter((row) => JSON.parse(row.dataset.uses).includes(node.dataset.step))
        .map((row) => ({ x: point(row.closest(".node"), 0).x - 1, y: point(row, 15).y })),
    }))
    .filter(({ to }) => to.length)
    .map((bundle) => ({ ...bundle, end: bundle.to.at(-1).y }))
    .sort((a, b) => a.end - a.from.y - (b.end - b.from.y));
  const lanes = [];
  for (const bundle of bundles) {
    const free = lanes.findIndex((lane) =>
      lane.every((other) => other.end < bundle.from.y || bundle.end < other.from.y),
    );
    bundle.lane = free < 0 ? lanes.push([]) - 1 : free;
    lanes[bundle.lane].push(bundle);
  }
  const edge = element.firstChild.getBoundingClientRect().right - frame.left;
  const room = frame.width - edge;
  const arrows = bundles.map(({ from, to, lane }) => {
    const x = edge + 12 + ((room - 12) * (lane + 1)) / (lanes.length + 1);
    const line = (end) =>
      `M${from.x} ${from.y}H${x - CORNER}q${CORNER} 0 ${CORNER} ${CORNER}V${end.y - CORNER}q0 ${CORNER} ${-CORNER} ${CORNER}H${end.x + 2}m5 -4.5l-5 4.5l5 4.5`;
    return h("g", h("path", { d: to.map(line).join("") }), h("circle", { cx: from.x, cy: from.y, r: 3.5 }));
  });
  patch(element.lastChild, arrows);
}
