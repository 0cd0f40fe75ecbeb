// Everything that the page knows. The server holds what matters, and `drafts` what is not sent yet.

export const state = {
  app: null,
  route: { view: "chat" },
  sessions: [],
  session: null,
  runs: new Map(),
  inbox: null,
  history: null,
  progress: new Map(),
  busy: new Set(),
  errors: new Map(),
  starting: null,
  problem: null,
  toast: null,
  question: null,
};

let draw = () => {};
export const onChange = (listener) => (draw = listener);

export function update(changes = {}) {
  Object.assign(state, changes);
  draw();
}

/** Replies can overtake each other, and a run never goes back. */
export function remember(run) {
  const known = state.runs.get(run.run_id);
  if (run.updated_at && !(known?.updated_at > run.updated_at)) state.runs.set(run.run_id, run);
}

export const actionNamed = (name) => state.app.actions.find((action) => action.name === name);

export function newId() {
  return Array.from(crypto.getRandomValues(new Uint8Array(8)), (byte) =>
    byte.toString(16).padStart(2, "0"),
  ).join("");
}

/** Values that outlast a reload. Where the browser refuses storage, they last as long as the page. */
class Kept {
  #values = new Map();
  #area;
  #name;

  constructor(area) {
    this.#area = area;
  }

  open(name) {
    this.#name = `argi-studio:1:${name}`;
    try {
      this.#values = new Map(JSON.parse(window[this.#area].getItem(this.#name)));
    } catch {
      this.#values = new Map();
    }
  }

  get(key) {
    return this.#values.get(key);
  }

  set(key, value) {
    this.#values.set(key, value);
    this.#save();
    draw();
  }

  /** Whether there is a value at this key, or under it. */
  has(key) {
    return this.#under(key).length > 0;
  }

  /** Rename a key, and those under it. It does not redraw, so a view may call it. */
  move(from, to) {
    for (const each of this.#under(from)) {
      this.#values.set(to + each.slice(from.length), this.#values.get(each));
      this.#values.delete(each);
    }
    this.#save();
  }

  /** Forget a key, and those under it. */
  clear(key) {
    for (const each of this.#under(key)) this.#values.delete(each);
    this.#save();
    draw();
  }

  #under(key) {
    return [...this.#values.keys()].filter((each) => each === key || each.startsWith(`${key}/`));
  }

  #save() {
    try {
      window[this.#area].setItem(this.#name, JSON.stringify([...this.#values]));
    } catch {
      // Full or forbidden: the values are still in memory.
    }
  }
}

export const drafts = new Kept("sessionStorage");
export const settings = new Kept("localStorage");
