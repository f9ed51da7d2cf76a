// A reduction's curve, and the button that copies its snippet. The kernel makes the figure.
import { fill, h, svg } from "./dom";
import { hasPlotly, loadPlotly, type Plotly } from "./plotting";

interface Figure {
  data: { x: number[]; y: number[] }[];
  layout: object;
}

interface Model {
  get(name: "figure"): Figure;
  get(name: "snippet"): string;
  on(event: string, listener: (source: string) => void): void;
  send(message: string): void;
}

/** Shown until plotly.js arrives, which a busy kernel may take long to send. */
function sketch({ x, y }: Figure["data"][0]): SVGElement {
  const logs = y.map(Math.log);
  const [low, high] = [Math.min(...logs), Math.max(...logs)];
  const steps = logs.map((log, n) => {
    const across = (100 * x[n]) / Math.max(1, x[x.length - 1]);
    const down = 5 + (90 * (high - log)) / (high - low || 1);
    return n ? `H${across}V${down}` : `M0 ${down}`;
  });
  const line = { fill: "none", stroke: "#6f9a3c", "vector-effect": "non-scaling-stroke" };
  const box = { viewBox: "-1 0 102 100", preserveAspectRatio: "none", width: "100%", height: 240 };
  return svg("svg", box, svg("path", { ...line, "stroke-width": 2, d: steps.join("") }));
}

function render({ model, el }: { model: Model; el: HTMLElement }): void {
  const plot = h("div", { role: "img", "aria-label": "Size against runs" });
  const copy = h("button", { class: "jupyter-button", type: "button" }, "Copy snippet");
  const block = h("pre", { "aria-label": "Snippet" });
  const snippet = h("details", {}, h("summary", {}, "Snippet"), block);
  let plotly: Plotly | undefined;

  function draw(): void {
    const { data, layout } = structuredClone(model.get("figure"));
    if (plotly) plotly.react(plot, data, layout, { displayModeBar: false, responsive: true });
    else if (data) fill(plot, sketch(data[0]));
    block.textContent = model.get("snippet");
    copy.hidden = snippet.hidden = !block.textContent;
  }

  async function upgrade(source: string): Promise<void> {
    const loaded = await loadPlotly(async () => source);
    if (!plotly) plot.replaceChildren();
    plotly = loaded;
    draw();
  }

  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(model.get("snippet"));
      copy.textContent = "Copied";
    } catch {
      // A page that is not served securely has no clipboard.
      snippet.open = true;
      getSelection()?.selectAllChildren(block);
      copy.textContent = "Press Ctrl+C";
    }
  };
  model.on("change:figure", draw);
  model.on("change:snippet", draw);
  model.on("msg:custom", upgrade);
  fill(el, plot, copy, snippet);
  draw();
  if (hasPlotly()) upgrade("");
  else model.send("plotly");
}

export default { render };
