// The heatmap pane. The kernel makes the figure; this themes it and shares the selection.
import { choice, fill, h } from "./dom";
import { loadPlotly, type Plotly } from "./plotting";
import { lastOnly, type Store } from "./store";
import { empty } from "./tabs";

type Kind = "text" | "behaviour" | "tests" | "inputs";
type Label = number | string;

interface Figure {
  data: object[];
  layout: { meta: { rows: Label[]; columns: number[] } };
}

type Plot = HTMLElement & {
  on(
    event: string,
    listener: (click: { points: { pointIndex: [number, number] }[] }) => void,
  ): void;
  removeAllListeners(event: string): void;
};

const ROW = 15;
const MARGINS = 80;

export class HeatmapView {
  readonly element: HTMLElement;
  private readonly kinds = h("div", "b-row");
  private readonly note = h("div");
  private readonly plot = h("div", "b-plot");
  private readonly frame = h("div", "b-plot-frame", this.plot);
  private readonly last = lastOnly();
  private kind: Kind = "tests";
  private drawn: { plotly: Plotly; figure: Figure } | undefined;
  private isStale = true;
  private asked = "";
  private timer = 0;

  constructor(
    private readonly store: Store,
    signal: AbortSignal,
  ) {
    this.element = h("div", "b-heatmap", this.kinds, this.note, this.frame);
    store.subscribe((change) => {
      if (change === "selection") void this.paint();
      const asked = JSON.stringify(store.head.questions);
      if (change !== "tree" && asked === this.asked) return;
      this.asked = asked;
      this.isStale = true;
      clearTimeout(this.timer);
      this.timer = window.setTimeout(() => this.paint(), 200);
    }, signal);
    const resizes = new ResizeObserver(() => this.paint());
    resizes.observe(this.frame);
    // JupyterLab names the theme before its colours have loaded.
    const themes = new MutationObserver(() => setTimeout(() => this.paint(), 400));
    themes.observe(document.body, { attributeFilter: ["data-jp-theme-name"] });
    signal.addEventListener("abort", () => {
      resizes.disconnect();
      themes.disconnect();
      this.drawn?.plotly.purge(this.plot);
    });
    this.show(this.kind);
  }

  show(kind: Kind): void {
    [this.kind, this.isStale] = [kind, true];
    const names = {
      tests: "Node by test",
      inputs: "Branch by input",
      text: "Leaves by text",
      behaviour: "Leaves by behaviour",
    };
    fill(
      this.kinds,
      choice("Heatmap", names, kind, (next) => this.show(next)),
    );
    void this.paint();
  }

  private async paint(): Promise<void> {
    const { store, kind } = this;
    if (!this.frame.clientWidth) return; // the pane is closed
    if (this.isStale) {
      this.isStale = false;
      try {
        const library = loadPlotly(() => store.ask<string>("plotly"));
        const asked = store.ask<Figure>("heatmap", { by: kind });
        const [plotly, figure] = await this.last(Promise.all([library, asked]));
        if (kind !== this.kind) return;
        this.drawn = { plotly, figure };
        fill(this.note);
      } catch (error) {
        this.drawn?.plotly.purge(this.plot);
        this.drawn = undefined;
        fill(this.note, empty((error as Error).message));
      }
    }
    if (!this.drawn) return;
    const { plotly, figure } = this.drawn;
    const { rows, columns } = figure.layout.meta;
    const { color, fontFamily } = getComputedStyle(this.element);
    const column = columns.indexOf(store.selected as number);
    const outline = {
      type: "rect",
      x0: column - 0.5,
      x1: column + 0.5,
      y0: -0.5,
      y1: rows.length - 0.5,
    };
    const layout = {
      ...structuredClone(figure.layout),
      width: this.frame.clientWidth,
      // With many rows the pane scrolls, as plotly would leave labels out.
      height: Math.max(this.frame.clientHeight, MARGINS + ROW * rows.length),
      font: { color, family: fontFamily, size: 11 },
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      shapes: column < 0 ? [] : [{ ...outline, line: { color, width: 2 } }],
    };
    await plotly.react(this.plot, figure.data, layout, { displayModeBar: false });
    const plot = this.plot as HTMLElement as Plot;
    plot.dataset.kind = kind;
    plot.removeAllListeners("plotly_click");
    plot.on("plotly_click", ({ points: [{ pointIndex }] }) => {
      const row = rows[pointIndex[0]];
      const node = columns[pointIndex[1]];
      if (typeof row === "number") store.select(node, { other: row });
      else store.select(node, kind === "inputs" ? { call: row } : { test: row });
    });
  }
}
