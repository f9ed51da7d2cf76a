// The sidebar: the active notebook's sessions, and a second view of one of them.
import { Widget } from "@lumino/widgets";
import { fill, h } from "../widget/dom";
import { METADATA_KEY, registry } from "../widget/jupyter";
import type { Store } from "../widget/store";
import { sessionOf } from "./fixing";
import type { Tracker } from "./types";

interface Saved {
  id: string;
  kind: string;
  source?: string;
  main?: string;
  files?: Record<string, { splices: [number, number, string][] }>;
}

/** As the kernel would give it: a cell's session goes by the cell. */
function titleOf(name: string, events: Saved[]): string {
  const root = events.findLast((event) => event.kind === "planted");
  const bytes = root?.source === "cell" && root.files?.[root.main ?? ""]?.splices[0]?.[2];
  if (!bytes) return name;
  const code = new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
  return code.match(/^\s*([^#\s].{0,59})/m)?.[1] ?? name;
}

export class Sidebar extends Widget {
  private readonly list = h("div", "bonsai-sessions");
  private readonly chosen = new WeakMap<object, string>();
  private readonly view = h("div", "bonsai-second-view");
  private shown: { store: Store; end: AbortController } | undefined;

  constructor(private readonly tracker: Tracker) {
    super();
    this.id = "bonsai-sidebar";
    this.addClass("bonsai-sidebar");
    fill(this.node, this.list, this.view);
    tracker.currentChanged.connect(() => {
      this.refresh();
      void tracker.currentWidget?.context.ready.then(() => this.refresh());
    });
    tracker.activeCellChanged.connect(() => {
      const panel = tracker.currentWidget;
      const own = panel?.content.activeCell && sessionOf(panel.content.activeCell.model);
      if (!own) return;
      this.chosen.set(panel.context, own.head.name);
      this.refresh();
    });
    registry.changes.addEventListener("change", () => this.refresh());
    this.refresh();
  }

  /** The running session that the sidebar shows. */
  get store(): Store | undefined {
    const context = this.tracker.currentWidget?.context;
    const running = this.running();
    const name = context && this.chosen.get(context);
    return name ? running.get(name) : [...running.values()].at(-1);
  }

  /** Of sessions with one name the newest counts, or among twin cells the selected one's. */
  private running(): Map<string, Store> {
    const panel = this.tracker.currentWidget;
    const own = [...registry.stores].filter(
      ({ context, head }) => context === panel?.context && head,
    );
    const selected = panel?.content.activeCell && sessionOf(panel.content.activeCell.model);
    return new Map(
      [...own, ...(selected ? [selected] : [])].map((store) => [store.head.name, store]),
    );
  }

  private refresh(): void {
    const panel = this.tracker.currentWidget;
    const saved = panel?.context.model?.getMetadata(METADATA_KEY) as
      | { sessions?: Record<string, Saved[]> }
      | undefined;
    const [running, store] = [this.running(), this.store];
    const logs = new Map(
      Object.entries(saved?.sessions ?? {}).filter(([, events]) => Array.isArray(events)),
    );
    // Loading a session goes on with it under another name, and one tree is listed once.
    const isContinued = (name: string) => {
      const last = logs.get(name)?.at(-1)?.id;
      const goesOn = ([other, events]: [string, Saved[]]) =>
        other !== name && other.startsWith("loaded-") && events.some((event) => event.id === last);
      return [...logs].some(goesOn);
    };
    const names = [...new Set([...running.keys(), ...logs.keys()])].filter(
      (name) => running.has(name) || !isContinued(name),
    );
    const current = store?.head.name ?? (panel && this.chosen.get(panel.context));
    const option = (name: string) =>
      h(
        "option",
        { value: name, selected: name === current },
        running.get(name)?.head.title ?? `${titleOf(name, logs.get(name) ?? [])} (not running)`,
      );
    const onchange = (event: Event) => {
      if (panel) this.chosen.set(panel.context, (event.target as HTMLSelectElement).value);
      this.refresh();
    };
    const advice = !panel
      ? "Open a notebook to see its bonsai sessions."
      : names.length
        ? "Run this session's cell to see its tree here."
        : "No sessions yet. Click “Fix this cell” under a cell that has raised, or run bonsai.Session(code, check).";
    fill(
      this.list,
      names.length > 0 && h("select", { "aria-label": "Session", onchange }, names.map(option)),
      !store && h("p", {}, advice),
    );

    if (this.shown?.store === store) return;
    this.shown?.end.abort();
    this.shown = undefined;
    fill(this.view);
    if (!store || !registry.mount) return;
    this.shown = { store, end: new AbortController() };
    registry.mount(this.view, store, this.shown.end.signal);
  }
}
