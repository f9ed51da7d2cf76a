// The trees that grew from other versions of the code: their list, and the bar over an open one.
import { whenChanged } from "./bars";
import { button, h } from "./dom";
import type { Overlay } from "./overlay";
import type { Store } from "./store";
import type { EarlierTree } from "./types";

export async function earlierMenu(store: Store, overlay: Overlay): Promise<void> {
  const trees = (await store.act<EarlierTree[]>("earlier"))?.value;
  if (!trees) return;
  const row = ({ root, time, about, nodes, passing }: EarlierTree) => {
    const when = new Date(time * 1000).toLocaleString([], {
      dateStyle: "short",
      timeStyle: "short",
    });
    const facts = `${nodes} node${nodes === 1 ? "" : "s"}, ${passing} PASS · ${when}`;
    const open = async () => (await store.act("show", { root })) && close();
    return button([h("span", {}, `#${root} ${about}`), h("small", {}, facts)], open, {
      class: "b-item",
    });
  };
  const close = overlay.dialog("Earlier trees", h("div", "b-list", trees.map(row)));
}

export function earlierBar(store: Store, signal: AbortSignal): HTMLElement {
  const element = h(
    "div",
    "b-earlier",
    h("span", {}, "This tree grew from earlier code. Select a fix to try it on the present code."),
    button("Back to the present tree", () => store.act("show", { root: null })),
  );
  const draw = () => {
    element.hidden = !store.head.isEarlier;
  };
  whenChanged(store, signal, () => store.head.isEarlier, draw);
  return element;
}
