// How a plan was made: its attempts by tier, its tokens and time, and its prompt.

import { get, path } from "./api.js";
import { h } from "./dom.js";
import { count, duration, visible } from "./format.js";
import { badge, empty, loading, notice } from "./parts.js";
import { update } from "./state.js";

const number = (value) => value.toLocaleString("en");
const sum = (items, of) => items.reduce((total, item) => total + of(item), 0);

/** A form's answers call no model, so the making of such a plan is that of the one it revises. */
function origin(plan, session) {
  let found = plan;
  while (found && !found.metrics.attempts.length)
    found = found.revises !== found.id && session?.plans[found.revises];
  return found;
}

export function trace(plan, session) {
  const made = origin(plan, session);
  if (!made && plan.program) return h(".trace", { key: "trace" }, program(plan));
  if (!made)
    return empty(
      "plan",
      "No model was called for this plan",
      "It was bound from a document, or revised from an earlier plan.",
    );
  const { attempts, prompt_tokens: parts } = made.metrics;
  const tokens = (name) => sum(attempts, (attempt) => attempt.usage[name]);
  const tile = (label, value, note) => h(".tile", h("dt", label), h("dd", value), note && h("dd.hint", note));
  const [input, output] = [tokens("input_tokens"), tokens("output_tokens")];
  return h(
    ".trace",
    { key: "trace" },
    made !== plan &&
      h("p.hint", "This revision needed no model call. These are the figures of the plan that it came from."),
    h(
      "dl.tiles",
      tile("Model", attempts.find((attempt) => attempt.outcome === "SUCCESS")?.model ?? "none"),
      tile(
        "Attempts",
        attempts.length,
        `in ${count(new Set(attempts.map((attempt) => attempt.tier)).size, "tier")}`,
      ),
      tile(
        "Tokens",
        number(input + output),
        input + output ? `${number(input)} in, ${number(output)} out` : "none reported",
      ),
      tile("Time", duration(sum(attempts, (attempt) => attempt.duration))),
    ),
    program(plan.program ? plan : made),
    h("section.card", h("h3", "Attempts"), h("ol", attempts.map(attemptRow))),
    promptParts(parts),
    session?.prompts.includes(made.id) && promptText(session.id, made.id),
  );
}

/** The program that the model wrote, and what it read while planning. */
function program({ program: source, lookups = [] }) {
  return [
    source && h("section.card", h("h3", "Program"), h(".prompt", h("pre", visible(source)))),
    lookups.length > 0 &&
      h(
        "section.card",
        h("h3", "Look-ups", h("small", count(lookups.length, "call"))),
        h("ol", lookups.map(lookupRow)),
      ),
  ];
}

function lookupRow({ action, args = {}, error, duration: seconds }) {
  const given = Object.entries(args).map(([name, value]) => `${name}=${JSON.stringify(value)}`);
  return h(
    "li.attempt.lookup",
    h(
      "div",
      h("span.code", visible(`${action}(${given.join(", ")})`)),
      h("span.took", seconds != null && duration(seconds)),
      badge(error ? "FAILED" : "SUCCEEDED"),
    ),
    error && h("p.text", visible(error)),
  );
}

function attemptRow({ tier, attempt, model, outcome, error, duration: seconds, usage }) {
  const tokens = usage.input_tokens + usage.output_tokens;
  const figures = [tokens && count(tokens, "token"), duration(seconds)].filter(Boolean).join(" · ");
  return h(
    "li.attempt",
    h(
      "div",
      h("span.tag", `Tier ${tier + 1}`),
      h("span.code", model),
      h("span.hint", `attempt ${attempt}`),
      h("span.took", figures),
      badge(outcome),
    ),
    error && h("p.text", visible(error)),
  );
}

function promptParts(parts) {
  const entries = Object.entries(parts).filter(([, tokens]) => tokens);
  const total = sum(entries, ([, tokens]) => tokens);
  const bar = ([name, tokens]) =>
    h(
      ".share",
      h("span", name),
      h("progress", { max: total, value: tokens, "aria-label": name }),
      h("span.took", number(tokens)),
    );
  return (
    total > 0 &&
    h(
      "section.card",
      h("h3", "Prompt size", h("small", `about ${count(total, "token")}`)),
      h(".shares", entries.map(bar)),
    )
  );
}

let fetched = {};

function promptText(sessionId, planId) {
  if (fetched.planId !== planId) {
    const mine = (fetched = { planId });
    get(path`sessions/${sessionId}/prompts/${planId}`)
      .then(
        ({ messages }) => (mine.messages = messages),
        (error) => (mine.error = error.message),
      )
      .then(() => update());
  }
  const message = ({ role, content }) => h(".prompt", h("span.tag", role), h("pre", visible(content)));
  const body = fetched.error ? notice("bad", fetched.error) : (fetched.messages?.map(message) ?? loading());
  return h(
    "section.card",
    h("h3", "Prompt", h("small", "as written for a chat model's first attempt")),
    body,
  );
}
