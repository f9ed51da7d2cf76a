// One session's state in the browser, shared by all its views. It draws nothing and decides nothing.
import { type CellModel, type Context, outputsOf, registry, WIDGET_VIEW } from "./jupyter";
import { findCell, record, repaint } from "./notebook";
import type { Answer, Details, Head, Measure, Message, Summary, Update } from "./types";

export interface Model {
  get(name: string): unknown;
  on(event: string, listener: (message: Message) => void): void;
  send(message: object): void;
  widget_manager: {
    context?: Context;
    kernel?: { interrupt(): Promise<void>; status: string } | null;
    get_model(id: string): Promise<{ comm_live: boolean }>;
  };
}

export type Change = "tree" | "head" | "selection" | "similarity" | "notice";

export interface Notice {
  text: string;
  isError?: boolean;
  action?: { label: string; run(): void };
  canUndo?: boolean;
  /** The kernel's id for it, which it withdraws when it is no longer true. */
  id?: number;
}

/** What "Put back" takes back. */
export interface Replaced {
  node: number;
  edits: { id: string; was: string; now: string }[];
  hasModules: boolean;
}

export class Refusal extends Error {
  constructor(readonly answer: Answer) {
    super(answer.error);
  }
}

/** The kernel answers in any order. Of the requests that pass one gate, only the last settles. */
export function lastOnly(): <T>(request: Promise<T>) => Promise<T> {
  let last: unknown;
  return (request) => {
    last = request;
    return request.finally(() => request !== last && new Promise(() => {}));
  };
}

export class Store {
  readonly nodes = new Map<number, Summary>();
  readonly context: Context | undefined;
  readonly widgetId: string;
  head!: Head;
  selected: number | null = null;
  /** A heatmap's cell: a second node to compare with, one test, or one call. */
  focus: { other: number } | { test: string } | { call: string } | null = null;
  measure: Measure = "text";
  similarity = new Map<number, number>();
  notice: Notice | null = null;
  isLive = true;
  /** The id of the cell that the session is about. It stays that through edits and moves. */
  owner: string | undefined;
  replaced: Replaced | undefined;
  /** What was typed into a form that was closed without being submitted. */
  readonly drafts = new Map<string, string>();
  /** Until the user selects something, the selection follows the agent, or the top node. */
  private isChosen = false;
  private number = 0;
  private readonly lastComparison = lastOnly();
  private acting = new Set<string>();
  private readonly cache = new Map<number, Details>();
  private readonly waiting = new Map<string, (answer: Answer) => void>();
  private readonly listeners = new Set<(change: Change) => void>();

  constructor(private readonly model: Model) {
    this.context = model.widget_manager?.context;
    this.widgetId = model.get("widget_id") as string;
    const takeEarly = () => {
      const early = model.get("early") as Update;
      if (early.head) this.update({ ...early, whole: true });
    };
    takeEarly();
    model.on("change:early", takeEarly);
    model.on("msg:custom", (message) => this.receive(message));
    model.on("comm:close", () => this.disconnect());
    this.context?.sessionContext.kernelChanged.connect(() => this.disconnect());
    this.context?.sessionContext.statusChanged.connect((_, status) => {
      if (/restarting|dead|terminating/.test(status)) this.disconnect();
    });
    // A notebook that was saved with its widgets brings them back without their kernel.
    model.widget_manager?.get_model(this.widgetId).then(
      (own) => own.comm_live || this.disconnect(),
      () => {},
    );
    registry.stores.add(this);
    registry.changes.dispatchEvent(new Event("change"));
    this.greet();
  }

  subscribe(listener: (change: Change) => void, signal: AbortSignal): void {
    this.listeners.add(listener);
    signal.addEventListener("abort", () => this.listeners.delete(listener));
  }

  get node(): Summary | undefined {
    return this.selected === null ? undefined : this.nodes.get(this.selected);
  }

  childrenOf(id: number | null): Summary[] {
    return [...this.nodes.values()].filter((node) => node.parent === id);
  }

  // Talking to the kernel

  ask<T = void>(intent: string, args: object = {}): Promise<T> {
    const id = Math.random().toString(36).slice(2);
    return new Promise((resolve, reject) => {
      const settle = (answer: Answer) =>
        answer.error === undefined ? resolve(answer.value as T) : reject(new Refusal(answer));
      if (!this.isLive) return settle({ type: "answer", id, error: GONE });
      this.waiting.set(id, settle);
      this.model.send({ intent, id, arguments: args });
    });
  }

  /** Like `ask`, for what the user did: a refusal is shown, and a question gets a button. */
  async act<T = void>(intent: string, args: object = {}): Promise<{ value: T } | undefined> {
    const deed = JSON.stringify([intent, args]);
    const { acting } = this;
    if (acting.has(deed)) return undefined; // it was asked for twice, and is under way
    acting.add(deed);
    const isBusy = this.model.widget_manager?.kernel?.status === "busy";
    this.tell(isBusy ? { text: "Waiting for the running cell to finish…" } : null);
    const waiting = this.notice;
    try {
      const value = await this.ask<T>(intent, args);
      if (this.notice === waiting) this.tell(null);
      return { value };
    } catch (error) {
      const { answer, message } = error as Refusal;
      const action = this.wayOut(answer, intent, args);
      this.tell({ text: message, action, isError: !answer.consent && !answer.cancelled });
      return undefined;
    } finally {
      acting.delete(deed);
    }
  }

  private wayOut({ consent, outdated }: Answer, intent: string, args: object): Notice["action"] {
    if (consent) {
      const run = async () => (await this.act("consent")) && this.act(intent, args);
      return { label: consent === "trust" ? "Trust and run" : "Download", run };
    }
    if (!outdated || !("node" in args)) return undefined;
    return { label: "Try it there", run: () => this.carry(args.node as number) };
  }

  async carry(node: number | null): Promise<void> {
    const grown = await this.act<number>("carry", { node });
    if (grown) this.select(grown.value);
  }

  /** Resolves once the running cell and every job have ended. */
  async settled(): Promise<void> {
    await this.ask("ping").catch(() => {});
    const once = new AbortController();
    await new Promise<void>((resolve) => {
      const check = () => this.head.jobs.length === 0 && resolve();
      this.subscribe(check, once.signal);
      check();
    });
    once.abort();
  }

  cancel(): void {
    void this.ask("cancel").catch(() => {});
    // A running cell keeps the kernel from hearing that, so its job is stopped by an interrupt.
    if (this.head.jobs.some((job) => !job.clicked))
      void this.model.widget_manager.kernel?.interrupt();
  }

  async details(node: Summary): Promise<Details> {
    const known = this.cache.get(node.id);
    if (known?.stamp === node.stamp) return known;
    const details = await this.ask<Details>("details", { node: node.id });
    this.cache.set(node.id, details);
    return details;
  }

  private greet(): void {
    this.model.send({ intent: "hello", records: Boolean(this.context?.model.setMetadata) });
  }

  private receive(message: Message): void {
    if (message.type === "answer") {
      this.waiting.get(message.id)?.(message);
      this.waiting.delete(message.id);
    } else if (message.type === "picture") {
      if (this.context) repaint(this.context, message.data);
    } else if (message.whole || message.number === this.number + 1) {
      this.update(message);
    } else {
      this.greet(); // an update was lost, so start over
    }
  }

  private update(update: Update): void {
    const before = this.head;
    this.number = update.number;
    this.head = update.head;
    if (this.context && update.events?.length && update.version) {
      if (!record(this.context, this.head.name, update.version, update.events)) {
        this.tell({ text: UNRECORDED, isError: true });
      }
    }
    const fallback = this.node?.parent;
    if (update.whole) this.nodes.clear();
    for (const id of update.removed) this.nodes.delete(id);
    for (const node of update.nodes) this.nodes.set(node.id, node);
    for (const details of update.details ?? []) this.cache.set(details.id, details);

    const isReshaped = update.whole || update.nodes.length > 0 || update.removed.length > 0;
    if (!this.node || !this.isChosen) {
      const { agent, top } = this.head;
      const choices = [this.isChosen ? fallback : null, agent.follow, top, ...this.nodes.keys()];
      this.selected = choices.find((id) => id != null && this.nodes.has(id)) ?? null;
    }
    // Work that is seen to be done may be asked for again, though its answer is still on the way.
    if (!this.head.jobs.length) this.acting = new Set();
    if (isReshaped) this.emit("tree");
    if (isReshaped && this.isChosen) void this.compare();
    // The kernel reads every node's text once. In a large tree, let that be before the first click.
    else if (update.whole && this.nodes.size > LARGE)
      this.ask("similarity", { node: this.selected, by: "text" }).catch(() => {});
    this.emit("head");
    const notice = this.head.notice;
    if (notice && notice.id !== before?.notice?.id) this.tell(notice);
    else if (!notice && this.notice?.id) this.tell(null);
    const owner = this.owner;
    if (this.context && this.head.cell) this.owner ??= findCell(this.context, this.head.cell)?.id;
    if (update.whole || before?.title !== this.head.title || owner !== this.owner)
      registry.changes.dispatchEvent(new Event("change"));
  }

  private disconnect(): void {
    if (!this.isLive) return;
    this.isLive = false;
    for (const [id, settle] of this.waiting) settle({ type: "answer", id, error: GONE });
    this.waiting.clear();
    registry.stores.delete(this);
    registry.changes.dispatchEvent(new Event("change"));
    if (this.head) this.head = { ...this.head, jobs: [] };
    this.emit("head");
    this.tell({ text: GONE });
  }

  // What is only in the browser

  select(id: number, focus: Store["focus"] = null): void {
    if (!this.nodes.has(id)) return;
    [this.selected, this.focus, this.isChosen] = [id, focus, true];
    this.emit("selection");
    void this.compare();
  }

  async compare(measure = this.measure): Promise<void> {
    const node = this.selected;
    this.measure = measure;
    const isWorthIt = node !== null && this.nodes.size > 1;
    const request = isWorthIt
      ? this.ask<[number, number][]>("similarity", { node, by: measure })
      : Promise.resolve([]);
    const pairs = await this.lastComparison(request).catch(() => []);
    if (node !== this.selected) return;
    this.similarity = new Map(pairs);
    this.emit("similarity");
  }

  tell(notice: Notice | null): void {
    this.notice = notice;
    this.emit("notice");
  }

  private emit(change: Change): void {
    for (const listener of this.listeners) listener(change);
  }

  /** The cell that shows this session. */
  get cell(): CellModel | undefined {
    const shows = (cell: CellModel) =>
      outputsOf(cell).some(
        ({ data }) => (data?.[WIDGET_VIEW] as { model_id?: string })?.model_id === this.widgetId,
      );
    return [...(this.context?.model.cells ?? [])].findLast(shows);
  }
}

const LARGE = 200;
const GONE = "This view has no kernel. Run its cell again to go on; the tree is in the record.";
const UNRECORDED =
  "The record in this notebook's metadata is damaged or newer, so it was left as it is. " +
  "New work is kept in the journal only.";
