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

export default () => {
  let store: Store;
  return {
    initialize({ model }: { model: Model }) {
      store = new Store(model);
    },
    async render({ model, el, host, signal }: Render) {
      const library = await host.getWidget(model.get("library"));
      library.exports.mount(el, store, signal);
    },
  };
};
