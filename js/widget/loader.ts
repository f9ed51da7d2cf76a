// The small module that each session carries. It records even if the session is never shown.
import { type Model, Store } from "./store";

interface Library {
  mount(element: HTMLElement, store: Store, signal: AbortSignal): void;
}

interface Render {
  model: Model;
  el: HTMLElement;
  signal: AbortSignal;
  host: { getWidget(reference: unknown): Promise<{ exports: Library }> };
}

/** Other hosts' widget managers have only some of what JupyterLab's has. */
function inThisHost(model: Model, tell: (text: string) => void): Model {
  const manager = model.widget_manager;
  const interrupt = async () => tell("To stop a running cell here, use the cell's stop button.");
  return {
    get: (name) => model.get(name),
    on: (event, listener) => model.on(event, listener),
    send: (message) => model.send(message),
    widget_manager: {
      // VS Code has a context with no path, around a stand-in notebook that is never saved.
      context: manager?.context?.path ? manager.context : undefined,
      get kernel() {
        return manager?.kernel ?? { interrupt, status: "unknown" }; // Colab has none
      },
      get_model: async (id) => manager.get_model(id),
    },
  };
}

export default () => {
  let store: Store;
  return {
    initialize({ model }: { model: Model }) {
      store = new Store(inThisHost(model, (text) => store.tell({ text })));
    },
    async render({ model, el, host, signal }: Render) {
      const library = await host.getWidget(model.get("library"));
      library.exports.mount(el, store, signal);
    },
  };
};
