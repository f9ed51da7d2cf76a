// What the tree does for the repository form around it: the table's links, and the model menu.
import { whenChanged } from "./bars";
import type { Parts } from "./commands";
import type { Tab } from "./details";
import { modelMenu } from "./models";

export function serveForm(root: HTMLElement, parts: Parts, signal: AbortSignal): void {
  const { store, details, overlay } = parts;
  // A view is built before it is in the page, so only the event can tell which form is around it.
  const onClick = ({ target }: Event) => {
    const link = (target as Element).closest<HTMLElement>(".bonsai-form [data-node][data-tab]");
    if (!link?.closest(".bonsai-form")?.contains(root)) return;
    store.select(Number(link.dataset.node));
    details.show(link.dataset.tab as Tab);
    root.scrollIntoView({ block: "nearest" });
  };
  document.addEventListener("click", onClick, { signal });

  const openModels = () => {
    if (!store.head.wantsModels || root.closest(".bonsai-sidebar")) return;
    modelMenu(store, overlay);
    requestAnimationFrame(() => root.scrollIntoView({ block: "nearest" }));
  };
  whenChanged(store, signal, () => store.head.wantsModels, openModels);
}
