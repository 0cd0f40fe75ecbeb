// Drives the real @ag-ui/client and ai packages for the tests. Each line in is a command, and gets one line out.
import { createRequire } from "node:module";
import { createInterface } from "node:readline";

const require = createRequire(`${process.argv[2]}/`);
const { HttpAgent, buildResumeArray, isInterruptExpired } = require("@ag-ui/client");
const ai = require("ai");

let warnings = [];
console.warn = (...words) => warnings.push(words.join(" "));
console.error = () => {};

const AsyncFunction = (async () => {}).constructor;

/** Runs a block of the guide with `names` in place of its imports. Gives the value of `result`. */
function runBlock(code, names, result = "") {
  const body = `${code.replace(/^import .*/gm, "")}; return ${result}`;
  return new AsyncFunction(...Object.keys(names), body)(...Object.values(names));
}

/** Records each request, and breaks the connection once the client shows `dropAt`. */
class Connection {
  sent = [];
  dropAt = null;

  constructor(given) {
    this.given = given;
  }

  fetch = async (path, init) => {
    const url = new URL(path, this.given.url);
    this.sent.push(init.body ? JSON.parse(init.body) : null);
    const [response, dropAt] = [await fetch(url, init), this.dropAt];
    if (!dropAt) return response;
    const reader = response.body.getReader();
    let seen = "";
    const pull = async (stream) => {
      if (seen.includes(dropAt)) {
        while (!JSON.stringify(await this.view()).includes(dropAt)) await new Promise(setImmediate);
        await reader.cancel();
        return stream.error(new TypeError("network error"));
      }
      const { value } = await reader.read();
      seen += new TextDecoder().decode(value);
      stream.enqueue(value);
    };
    return new Response(new ReadableStream({ pull }, { highWaterMark: 0 }), response);
  };
}

class AgUiClient extends Connection {
  constructor({ url, thread, headers }) {
    super({ url, thread, headers });
    this.agent = new HttpAgent({ url, threadId: thread, headers, fetch: this.fetch });
  }

  async run(response) {
    const open = this.agent.pendingInterrupts;
    const resume = buildResumeArray(open, Object.fromEntries(open.map((each, n) => [each.id, response(n)])));
    const onRunErrorEvent = ({ event }) => void (this.error = event.message);
    await this.agent.runAgent({ resume }, { onRunErrorEvent });
  }

  say({ text, files }) {
    const parts = files.map(({ data, type, name }) => ({
      type: "image",
      source: { type: "data", value: data, mimeType: type },
      metadata: { filename: name },
    }));
    const content = files.length ? [{ type: "text", text }, ...parts] : text;
    this.agent.addMessage({ id: crypto.randomUUID(), role: "user", content });
    return this.run(() => ({ status: "cancelled" }));
  }

  answer = ({ values }) => this.run(() => ({ status: "resolved", payload: values }));
  decide = ({ decisions }) => this.run((n) => ({ status: "resolved", payload: decisions[n] }));

  /** The user gives each of `payloads` in turn. With `late`, they wait for an approval to expire first. */
  async guide({ code, payloads, late }) {
    const { fetch, given } = this;
    const Agent = function (options) {
      return new HttpAgent({ ...options, fetch });
    };
    const ask = async (interrupt) => {
      while (late && interrupt.expiresAt && !isInterruptExpired(interrupt)) await new Promise(setImmediate);
      return payloads.shift();
    };
    const names = { HttpAgent: Agent, isInterruptExpired, ask, threadId: given.thread, headers: given.headers };
    this.agent = await runBlock(code, names, "agent");
  }

  catch_up() {
    this.agent.pendingInterrupts = [];
    return this.run();
  }

  regenerate() {
    const { messages } = this.agent;
    this.agent.setMessages(messages.slice(0, messages.findLastIndex((each) => each.role === "user") + 1));
    return this.catch_up();
  }

  view() {
    const { messages, pendingInterrupts } = this.agent;
    const kinds = { input_required: "question", confirmation: "confirm", tool_call: "approval" };
    const outcome = ({ id }) => {
      const result = messages.find((each) => each.toolCallId === id);
      const value = result && JSON.parse(result.content);
      return !result ? {} : value?.error ? value : { result: value };
    };
    return {
      texts: messages.filter((each) => each.role === "assistant" && each.content).map((each) => each.content),
      typed: messages.filter((each) => each.role === "user").map((each) => each.content),
      open: pendingInterrupts.map(({ reason, message, responseSchema, metadata }) => ({
        kind: kinds[reason], message, schema: responseSchema, ...metadata,
      })),
      calls: messages.flatMap((each) => each.toolCalls ?? []).map((call) => ({
        action: call.function.name, args: JSON.parse(call.function.arguments || "null"), ...outcome(call),
      })),
      data: messages.filter((each) => each.role === "activity").map((each) => [each.activityType, each.content]),
    };
  }
}

class Chat extends ai.AbstractChat {}

class VercelClient extends Connection {
  constructor({ url, thread, headers }) {
    super({ url, thread, headers });
    this.useChat({
      id: thread,
      transport: new ai.DefaultChatTransport({ api: url, headers }),
      sendAutomaticallyWhen: (chat) =>
        ai.lastAssistantMessageIsCompleteWithApprovalResponses(chat) ||
        ai.lastAssistantMessageIsCompleteWithToolCalls(chat),
    });
  }

  /** The hook, without React. */
  useChat = ({ resume, ...options }) => {
    const state = {
      status: "ready",
      messages: [],
      pushMessage: (message) => state.messages.push(structuredClone(message)),
      replaceMessage: (index, message) => (state.messages[index] = structuredClone(message)),
      snapshot: structuredClone,
    };
    options.transport.fetch = this.fetch;
    this.chat = new Chat({
      ...options,
      state,
      onError: (error) => (this.error = error.message),
      onFinish: () => this.finished?.(),
    });
    this.loaded = resume && this.chat.resumeStream();
    return this.chat;
  };

  /** Loads the page. The user types `text`, if any, and gives each of `payloads` in turn. */
  async guide({ code, text, payloads }) {
    const names = { ai, useChat: this.useChat, threadId: this.given.thread, headers: this.given.headers };
    const { sendMessage, decide, answer } = await runBlock(code, names, "{ sendMessage, decide, answer }");
    await this.loaded;
    if (text) await sendMessage({ text });
    for (const payload of payloads) {
      const [part] = this.open;
      await this.respond(() => (part.approval ? decide(part, payload.approved) : answer(part, payload)));
    }
  }

  get open() {
    const waits = (part) =>
      part.state === "approval-requested" || (part.type === "tool-ask_user" && part.state === "input-available");
    return this.chat.lastMessage?.parts.filter(waits) ?? [];
  }

  /** The client sends a response by itself. The pause lets a wrongful second request show in `sent`. */
  async respond(give) {
    const finished = new Promise((resolve) => (this.finished = resolve));
    await give();
    await finished;
    await new Promise(setImmediate);
  }

  say({ text, files }) {
    const parts = files.map(({ data, type, name }) => ({
      type: "file", mediaType: type, filename: name, url: `data:${type};base64,${data}`,
    }));
    return this.chat.sendMessage({ text, files: parts });
  }

  answer = ({ values }) =>
    this.respond(() => this.chat.addToolOutput({ toolCallId: this.open[0].toolCallId, output: values }));

  decide = ({ decisions }) =>
    this.respond(async () => {
      for (const [n, part] of this.open.entries()) {
        await this.chat.addToolApprovalResponse({ id: part.approval.id, ...decisions[n] });
      }
    });

  catch_up = () => this.chat.resumeStream();
  regenerate = () => this.chat.regenerate();

  async view() {
    const { messages } = this.chat;
    if (messages.length) await ai.validateUIMessages({ messages }).catch((error) => console.warn(error.cause));
    const parts = messages.filter((each) => each.role === "assistant").flatMap((each) => each.parts);
    const kinds = { "tool-ask_user": "question", "tool-confirm_plan": "confirm" };
    const calls = new Map(parts.filter((p) => ai.isToolUIPart(p) && !kinds[p.type]).map((p) => [p.toolCallId, p]));
    return {
      texts: parts.filter((part) => part.type === "text").map((part) => part.text),
      open: this.open.map((part) => ({
        kind: kinds[part.type] ?? "approval", ...(part.approval?.descriptor ?? part.input),
      })),
      calls: [...calls.values()].map((part) => ({
        action: ai.getToolName(part),
        args: part.input,
        result: part.preliminary ? undefined : part.output,
        error: part.state === "output-denied" ? "rejected" : part.errorText,
      })),
      data: parts.filter((part) => part.type.startsWith("data-")).map((part) => [part.type.slice(5), part.data]),
    };
  }
}

const clients = new Map();
for await (const line of createInterface({ input: process.stdin })) {
  const { client: key, command, ...given } = JSON.parse(line);
  if (command === "open") clients.set(key, new { agui: AgUiClient, vercel: VercelClient }[given.protocol](given));
  const client = clients.get(key);
  Object.assign(client, { sent: [], error: null, dropAt: given.drop_at });
  warnings = [];
  try {
    await client[command]?.call?.(client, given);
  } catch (error) {
    client.error = error.message;
  }
  console.log(JSON.stringify({ ...(await client.view()), sent: client.sent, error: client.error, warnings }));
}
