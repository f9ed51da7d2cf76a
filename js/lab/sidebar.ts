// The sidebar: the active notebook's sessions, and a second view of one of them.
import { Widget } from "@lumino/widgets";
import { fill, h } from "../widget/dom";
import { METADATA_KEY, registry } from "../widget/jupyter";
import type { Store } from "../widget/store";
import type { Tracker } from "./types";

const STYLE = `
.bonsai-sidebar { display: flex; flex-direction: column; min-width: 280px !important;
  background: var(--jp-layout-color1); color: var(--jp-ui-font-color1); font-size: var(--jp-ui-font-size1) }
.bonsai-sessions { flex: none; padding: 8px; border-bottom: 1px solid var(--jp-border-color2) }
.bonsai-sessions select { width: 100%; height: 28px; border: 1px solid var(--jp-border-color2); border-radius: 6px;
  background: var(--jp-layout-color1); color: inherit; font: inherit; font-weight: 600 }
.bonsai-sessions p { margin: 8px 4px; color: var(--jp-ui-font-color2); line-height: 1.5 }
.bonsai-second-view { flex: 1; min-height: 0 }`;

export class Sidebar extends Widget {
  private readonly list = h("div", "bonsai-sessions");
  private readonly chosen = new WeakMap<object, string>();
  private readonly view = h("div", "bonsai-second-view");
  private shown: { store: Store; end: AbortController } | undefined;

  constructor(private readonly tracker: Tracker) {
    super();
    this.id = "bonsai-sidebar";
    this.addClass("bonsai-sidebar");
    document.head.append(h("style", {}, STYLE));
    fill(this.node, this.list, this.view);
    tracker.currentChanged.connect(() => {
      this.refresh();
      void tracker.currentWidget?.context.ready.then(() => this.refresh());
    });
    registry.changes.addEventListener("change", () => this.refresh());
    this.refresh();
  }

  /** The running session that the sidebar shows, and that the cell commands take their node from. */
  get store(): Store | undefined {
    const context = this.tracker.currentWidget?.context;
    const running = this.running();
    const name = context && this.chosen.get(context);
    return name ? running.get(name) : [...running.values()].at(-1);
  }

  /** Running a cell again makes a new session of the same name; the newest one counts. */
  private running(): Map<string, Store> {
    const context = this.tracker.currentWidget?.context;
    const own = [...registry.stores].filter((store) => store.context === context && store.head);
    return new Map(own.map((store) => [store.head.name, store]));
  }

  private refresh(): void {
    const panel = this.tracker.currentWidget;
    const saved = panel?.context.model?.getMetadata(METADATA_KEY) as
      | { sessions?: object }
      | undefined;
    const [running, store] = [this.running(), this.store];
    const names = [...new Set([...running.keys(), ...Object.keys(saved?.sessions ?? {})])];
    const current = store?.head.name ?? (panel && this.chosen.get(panel.context));
    const option = (name: string) =>
      h(
        "option",
        { value: name, selected: name === current },
        running.has(name) ? name : `${name} (not running)`,
      );
    const onchange = (event: Event) => {
      if (panel) this.chosen.set(panel.context, (event.target as HTMLSelectElement).value);
      this.refresh();
    };
    const advice = !panel
      ? "Open a notebook to see its bonsai sessions."
      : names.length
        ? "Run this session's cell to see its tree here."
        : "No sessions yet. Choose “Fix this cell” in a cell's toolbar, or run bonsai.Session(code, check).";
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
