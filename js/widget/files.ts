// Export and import by button.
import { h } from "./dom";
import { registry } from "./jupyter";
import { cellWith } from "./notebook";
import type { Store } from "./store";

// The server closes the connection on a message much larger than this.
const UPLOAD_BYTES = 8_000_000;

export async function exportFile(store: Store, suffix: ".json" | ".ipynb"): Promise<void> {
  const text = await store.act<string>("export", { suffix });
  if (!text) return;
  const href = URL.createObjectURL(new Blob([text.value], { type: "application/json" }));
  h("a", { href, download: store.head.name + suffix }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** An import gets a cell of its own, so that Run All opens it again. */
export function importFile(store: Store): void {
  const load = async () => {
    const file = input.files?.[0];
    if (!file) return;
    if (file.size > UPLOAD_BYTES) {
      return store.tell({
        text: `${file.name} is too large for this button. Use bonsai.load(path).`,
        isError: true,
      });
    }
    const cell = await store.act<string>("load", { text: await file.text(), filename: file.name });
    if (!cell) return;
    if (!store.context)
      return store.tell({ text: `Imported. Open it with this cell:\n${cell.value}` });
    void registry.runCell?.(store.context, cellWith(store.context, cell.value, store.cell));
    store.tell({ text: `Imported ${file.name}. A cell of its own opens it.` });
  };
  const input: HTMLInputElement = h("input", {
    type: "file",
    accept: ".json,.ipynb",
    onchange: load,
  });
  input.click();
}
