// The page's one copy of plotly.js, whatever the number of widgets and notebooks.

export interface Plotly {
  react(element: HTMLElement, data: object[], layout: object, config: object): Promise<void>;
  purge(element: HTMLElement): void;
}

// The heatmaps and the curve are separate bundles, so they meet on the global object.
const key = Symbol.for("bonsai_nb.plotly");
const page = globalThis as { [key]?: Promise<Plotly> };

/** `source` asks the kernel for the library, and is called only if the page lacks it. */
export function loadPlotly(source: () => Promise<string>): Promise<Plotly> {
  page[key] ??= source().then(
    async (text) =>
      (await import(URL.createObjectURL(new Blob([text], { type: "text/javascript" })))).default,
    (error) => {
      page[key] = undefined;
      throw error;
    },
  );
  return page[key];
}

export const hasPlotly = () => page[key] !== undefined;
