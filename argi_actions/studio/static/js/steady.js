// The rule: no control that acts may move under the pointer, or take a key that was meant for something else.
//
// Every button acts, unless it is described as `harmless` or only toggles (aria-pressed, aria-expanded).
// What a button means is its label, and the `means` of itself and of all that it lies in.
// A button that is `held`, or lies in something that `holds` its buttons, has a reason why it cannot act yet.
// A press that is turned away is always explained beside the button.

const ACTING = "button:not([data-harmless], [aria-pressed], [aria-expanded])";
const PRESSABLE = "a, button:not([data-unavailable])";
// About the time that a person needs to notice a change, and to stop a finger.
const STEADY_MILLISECONDS = 500;
// Added for a control that takes the place of its like, as the next Drop does. That change is harder to notice.
const LOOKALIKE_MILLISECONDS = 1000;
const NOTE_MILLISECONDS = 4000;
const TREMOR_PIXELS = 4;
const JUST_CHANGED = "This has just changed, so nothing was done. Check it, then press again.";

/** For each acting control: its meaning and its box, and when each of them last changed. */
const known = new Map();
/**
 * The pointer is `aiming` from when it moves until the next press or key. It `hasTarget` once it has rested on
 * something that could be pressed. An `intruder` is a control that then took that target's place.
 * `lastVerb` is the first word of the control that it last pressed.
 */
const pointer = { x: -1, y: -1, aiming: false, hasTarget: false, pressedAt: 0, intruder: null, lastVerb: "" };
let settling, fading;

export const acts = (element) => element.matches(ACTING);
const controlAt = (target) => target?.closest?.(ACTING);
const holdOn = (control) => control.closest("[data-held]")?.dataset.held;
const covers = (box, { x, y }) => box.left <= x && x < box.right && box.top <= y && y < box.bottom;
const labelOf = (control) => control.getAttribute("aria-label") ?? control.textContent;
const verbOf = (control) => labelOf(control).trim().split(" ")[0];
const middle = (box) => ({ x: box.left + box.width / 2, y: box.top + box.height / 2 });

function meaningOf(control) {
  const parts = [labelOf(control)];
  for (let at = control; at; at = at.parentElement) parts.push(at.dataset.means ?? "");
  return parts.join("\n");
}

/** Make a change to the page, and hold back the controls that it brought, moved or gave another meaning. */
export function steadily(change) {
  measure();
  const under = pointer.aiming ? document.elementFromPoint(pointer.x, pointer.y) : null;
  const aimedAt = controlAt(under);
  pointer.hasTarget ||= Boolean(under?.closest(PRESSABLE));
  change();
  if (aimedAt?.isConnected && known.has(aimedAt)) keepInPlace(aimedAt);
  review();
}

/** The user's own scrolling surprises nobody. */
function measure() {
  for (const [control, seen] of known) seen.box = control.getBoundingClientRect();
}

function keepInPlace(control) {
  const drift = () => control.getBoundingClientRect().top - known.get(control).box.top;
  for (let at = control.parentElement; at && Math.abs(drift()) >= 1; at = at.parentElement)
    if (/auto|scroll/.test(getComputedStyle(at).overflowY)) at.scrollTop += drift();
}

function review() {
  // Laying out the page can be slow, and nobody has seen anything until that is done.
  document.body.getBoundingClientRect();
  const now = performance.now();
  for (const control of known.keys()) if (!control.isConnected || !acts(control)) known.delete(control);
  for (const control of document.querySelectorAll(ACTING)) {
    const [meaning, box] = [meaningOf(control), control.getBoundingClientRect()];
    const seen = known.get(control) ?? {};
    const changed = seen.meaning !== meaning;
    const moved = changed || (box.width > 0 && !covers(seen.box, middle(box)));
    const lookalike = moved && !pointer.aiming && covers(box, pointer) && verbOf(control) === pointer.lastVerb;
    const movedAt = now + (lookalike ? LOOKALIKE_MILLISECONDS : 0);
    known.set(control, { ...seen, meaning, box, ...(changed && { changedAt: now }), ...(moved && { movedAt }) });
    if (moved && pointer.aiming && pointer.hasTarget && covers(box, pointer)) pointer.intruder = control;
    if (changed) control.blur();
  }
  markUnsteady();
}

function markUnsteady() {
  let any = false;
  for (const [control, { movedAt }] of known) {
    const unsteady = performance.now() - movedAt < STEADY_MILLISECONDS;
    const unavailable = control.hasAttribute("data-unavailable") || holdOn(control);
    control.ariaDisabled = unsteady || unavailable ? "true" : null;
    any ||= unsteady;
  }
  clearTimeout(settling);
  if (any) settling = setTimeout(markUnsteady, 50);
}

/** Say beside a control why a press did nothing. */
export function explain(control, text) {
  const note = document.getElementById("held") ?? document.body.appendChild(document.createElement("p"));
  Object.assign(note, { id: "held", role: "alert", popover: "manual", textContent: text });
  note.togglePopover(true);
  const box = control.getBoundingClientRect();
  const below = box.bottom + 8 + note.offsetHeight < innerHeight;
  note.style.top = `${below ? box.bottom + 8 : box.top - 8 - note.offsetHeight}px`;
  note.style.left = `${Math.max(8, Math.min(box.left, innerWidth - note.offsetWidth - 8))}px`;
  clearTimeout(fading);
  fading = setTimeout(() => note.remove(), NOTE_MILLISECONDS);
}

function stop(event) {
  event.preventDefault();
  event.stopImmediatePropagation();
}

/** Keys end here too: Enter in a field clicks its form's button. */
function onClick(event) {
  const control = controlAt(event.target);
  if (!known.has(control)) return;
  const { changedAt, movedAt } = known.get(control);
  const pointed = event.detail > 0;
  // Left with the focus, a clicked button would take the next space that is typed.
  if (pointed) control.blur();
  if (event.detail > 1) return stop(event);
  const steadyFor = pointed ? pointer.pressedAt - movedAt : performance.now() - changedAt;
  const intruded = pointed && pointer.intruder === control;
  pointer.intruder = null;
  const unsteady = steadyFor < STEADY_MILLISECONDS || intruded;
  const objection = holdOn(control) ?? (unsteady && JUST_CHANGED);
  if (pointed) pointer.lastVerb = verbOf(control);
  if (!objection) return document.getElementById("held")?.remove();
  stop(event);
  explain(control, objection);
}

function onKey(event) {
  const control = controlAt(event.target);
  const chord = event.ctrlKey || event.metaKey;
  pointer.aiming = false;
  const presses = event.key === "Enter" ? chord || !event.target.matches("textarea") : event.key === " " && control;
  if (presses && event.repeat) stop(event);
  // Someone who types words believes that they are in a text box, and a space is coming.
  else if (/^\S$/u.test(event.key) && !chord) control?.blur();
}

/** Someone who fills in a form has seen it, so Enter may follow at once. */
function onInput({ target }) {
  for (const control of target.form?.elements ?? [])
    if (known.has(control)) known.get(control).changedAt = -Infinity;
}

function onMove({ clientX: x, clientY: y, target, pointerType }) {
  if (Math.hypot(x - pointer.x, y - pointer.y) <= TREMOR_PIXELS) return;
  Object.assign(pointer, { x, y, aiming: pointerType !== "touch", hasTarget: false });
  if (controlAt(target) !== pointer.intruder) pointer.intruder = null;
}

function onPress({ clientX: x, clientY: y, timeStamp }) {
  Object.assign(pointer, { x, y, aiming: false, pressedAt: timeStamp });
}

const listeners = { click: onClick, keydown: onKey, input: onInput, pointermove: onMove, pointerdown: onPress };
for (const [name, listener] of Object.entries(listeners)) addEventListener(name, listener, true);
document.addEventListener("scroll", measure, true);
// A picture that arrives pushes down what follows it.
document.addEventListener("load", review, true);
