// The versions that a bisection tried, as a line above the tree.
import { whenChanged } from "./bars";
import { fill, h } from "./dom";
import type { Store } from "./store";

const MARKS = { good: "✓", bad: "✕", skipped: "–" };
const SIGNS: Record<string, string> = { "+": "added", "-": "removed" };

export function bisectionLine(store: Store, signal: AbortSignal): HTMLElement {
  const element = h("div", "b-bisection");
  const draw = () => {
    const found = store.head.bisection;
    element.hidden = !found;
    if (!found) return;
    const versions = found.versions.map(({ title, state, reason }) =>
      h(
        "li",
        { "data-state": state, title: `${title}: ${reason || state}` },
        h("b", { role: "img", "aria-label": state }, MARKS[state]),
        h("span", {}, title),
      ),
    );
    const lines = (found.diff ?? "")
      .split("\n")
      .map((line) => h("div", { "data-line": SIGNS[line.charAt(0)] }, line));
    fill(
      element,
      h("ol", { "aria-label": "Versions tried, oldest first" }, versions),
      found.diff
        ? h("details", {}, h("summary", {}, found.summary), h("pre", {}, lines))
        : h("p", {}, found.summary ?? "Not finished yet."),
    );
  };
  whenChanged(store, signal, () => store.head.bisection, draw);
  return element;
}
