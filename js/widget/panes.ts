// The tree, details, agent and heatmap panes, their splitters, and giving one of them all the room.
import { dress, h, iconButton } from "./dom";

export type Pane = "tree" | "details" | "agent" | "heatmap";

export class Panes {
  readonly element: HTMLElement;
  private readonly toggles = new Map<Pane, HTMLElement>();

  constructor(contents: Record<Pane, HTMLElement>) {
    const pane = (name: Pane) => {
      const toggle = iconButton("focus", `Focus on the ${name}`, () => this.focus(name), {
        class: "b-quiet b-focus",
        "aria-pressed": "false",
      });
      this.toggles.set(name, toggle);
      return h(
        "section",
        { class: "b-pane", "data-pane": name, "aria-label": name },
        contents[name],
        toggle,
      );
    };
    const upper = h(
      "div",
      "b-upper",
      pane("tree"),
      splitter("Resize the tree", 48),
      pane("details"),
      pane("agent"),
    );
    this.element = h("div", "b-panes", upper, splitter("Resize the heatmap", 62), pane("heatmap"));
  }

  get hasHeatmap(): boolean {
    return this.element.hasAttribute("data-heatmap");
  }

  showHeatmap(show: boolean): void {
    dress(this.element, { "data-heatmap": show });
    if (this.element.dataset.focus && show !== (this.element.dataset.focus === "heatmap"))
      this.focus(undefined);
  }

  get hasAgent(): boolean {
    return this.element.hasAttribute("data-agent");
  }

  showAgent(show: boolean): void {
    dress(this.element, { "data-agent": show });
    if (this.element.dataset.focus && show !== (this.element.dataset.focus === "agent"))
      this.focus(undefined);
  }

  focus(name: Pane | undefined): void {
    const next = this.element.dataset.focus === name ? undefined : name;
    dress(this.element, {
      "data-focus": next,
      "data-heatmap": this.hasHeatmap || next === "heatmap",
    });
    for (const [pane, toggle] of this.toggles)
      dress(toggle, { "aria-pressed": String(pane === next) });
  }
}

/** Sets the share of its parent that the element before it takes. */
function splitter(label: string, initial: number): HTMLElement {
  let share = initial;
  const set = (value: number) => {
    share = Math.round(Math.min(85, Math.max(15, value)));
    (element.previousElementSibling as HTMLElement).style.setProperty("--share", `${share}%`);
    dress(element, { "aria-valuenow": share });
  };
  const element: HTMLElement = h("div", {
    class: "b-splitter",
    role: "separator",
    tabindex: 0,
    "aria-label": label,
    "aria-valuenow": share,
    onpointerdown: (event: PointerEvent) => element.setPointerCapture(event.pointerId),
    onpointermove: ({ pointerId, clientX, clientY }: PointerEvent) => {
      if (!element.hasPointerCapture(pointerId)) return;
      const { left, top, width, height } = (
        element.parentElement as HTMLElement
      ).getBoundingClientRect();
      const isUpright = element.offsetHeight > element.offsetWidth;
      set(100 * (isUpright ? (clientX - left) / width : (clientY - top) / height));
    },
    onkeydown: (event: KeyboardEvent) => {
      const step = { ArrowLeft: -5, ArrowUp: -5, ArrowRight: 5, ArrowDown: 5 }[event.key];
      if (!step) return;
      event.preventDefault();
      event.stopPropagation();
      set(share + step);
    },
  });
  return element;
}
