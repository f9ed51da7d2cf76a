// Building elements. Strings become text nodes, so nothing from a user or a model is ever HTML.
import type { Verdict } from "./types";

export type Child = Node | string | number | null | undefined | false | Child[];
type Attributes = Record<
  string,
  string | number | boolean | null | undefined | ((event: never) => unknown)
>;

export function h<K extends keyof HTMLElementTagNameMap>(
  tag: K,
  attributes: Attributes | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[K] {
  return fill(dress(document.createElement(tag), attributes), ...children);
}

export function svg<K extends keyof SVGElementTagNameMap>(
  tag: K,
  attributes: Attributes | string = {},
  ...children: Child[]
): SVGElementTagNameMap[K] {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fill(dress(element, attributes), ...children);
}

export function dress<E extends Element>(element: E, attributes: Attributes | string): E {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function")
      element.addEventListener(name.slice(2), value as EventListener);
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/** Replaces the children. If the keyboard was on one of them, it stays on its successor. */
export function fill<E extends Element>(element: E, ...children: Child[]): E {
  const active = element.contains(document.activeElement) ? document.activeElement : null;
  const flat = (children as unknown[]).flat(Number.POSITIVE_INFINITY);
  const kept = flat.filter((child) => child != null && child !== false && child !== "");
  element.replaceChildren(...kept.map((child) => (child instanceof Node ? child : String(child))));
  if (active && active !== document.activeElement) {
    const name = (other: Element) => other.getAttribute("aria-label") ?? other.textContent;
    const buttons = [...element.querySelectorAll<HTMLElement>("button:enabled, summary, select")];
    const successor = buttons.find((other) => name(other) === name(active));
    const same = element.contains(active) ? (active as HTMLElement) : null;
    (same ?? successor)?.focus({ preventScroll: true });
  }
  return element;
}

/** A double click counts once, except on a button that is `data-repeats`. */
export function button(label: Child, run: () => unknown, more: Attributes = {}): HTMLButtonElement {
  const onclick = (event: MouseEvent) => (event.detail < 2 || more["data-repeats"]) && run();
  // If an update redraws it while it is held down, the browser reports no click.
  const onmousedown = (press: MouseEvent) => {
    const { left, right, top, bottom } = element.getBoundingClientRect();
    const release = ({ clientX: x, clientY: y }: MouseEvent) => {
      const isOver = left <= x && x <= right && top <= y && y <= bottom;
      if (isOver && !element.isConnected) onclick(press);
    };
    if (press.button === 0) addEventListener("mouseup", release, { once: true, capture: true });
  };
  const element = h("button", { type: "button", onclick, onmousedown, ...more }, label);
  return element;
}

const ICONS = {
  undo: "M6 3 3 6l3 3M3 6h6.5a3.5 3.5 0 0 1 0 7H7",
  redo: "m10 3 3 3-3 3M13 6H6.5a3.5 3.5 0 0 0 0 7H9",
  pin: "M6 2h4l-.5 4.5L12 9H4l2.5-2.5zM8 9v5",
  focus: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  fit: "M8 2v2.5M8 11.5V14M2 8h2.5M11.5 8H14M8 5a3 3 0 1 0 .01 0",
  plus: "M8 3v10M3 8h10",
  minus: "M3 8h10",
  close: "m4 4 8 8M12 4l-8 8",
  grid: "M2.5 2.5h11v11h-11zM8 2.5v11M2.5 8h11",
  more: "M2.5 4h11M2.5 8h11M2.5 12h11",
  lock: "M4 7h8v6.5H4zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
};

export function icon(name: keyof typeof ICONS): SVGElement {
  const attributes = { class: "b-icon", viewBox: "0 0 16 16", "aria-hidden": "true" };
  return svg("svg", attributes, svg("path", { d: ICONS[name] }));
}

export function iconButton(
  name: keyof typeof ICONS,
  label: string,
  run: () => unknown,
  more: Attributes = {},
) {
  const usual = { class: "b-quiet", "aria-label": label, title: label, "data-repeats": true };
  return button(icon(name), run, { ...usual, ...more });
}

const QUESTION = "M-2.2-1.8a2.2 2 0 1 1 2.9 1.9C.2.3 0 .6 0 1.2M0 3.7v.1";

/** Each verdict has a shape as well as a colour. */
export const MARKS: Record<Verdict, string> = {
  REPRODUCED: "M0-3.8a3.8 3.8 0 1 0 .01 0zM0 0v.1",
  NOT_REPRODUCED: "M-3.4 0h6.8",
  INCONCLUSIVE: QUESTION,
  PASS: "m-3.4 .2 2.3 2.4 4.5-5",
  PARTIAL: "M-3.8 .9C-2.6-2.2-1-1.6 0 0S2.6 2.2 3.8-.9",
  FAIL: "m-2.7-2.7 5.4 5.4m0-5.4-5.4 5.4",
  UNCHECKED: QUESTION,
  INVALID: "M0-3.8v4.6M0 3.6v.1",
};

export function pill(verdict: Verdict, text: string = verdict): HTMLElement {
  const mark = svg(
    "svg",
    { viewBox: "-6 -6 12 12", "aria-hidden": "true" },
    svg("path", { d: MARKS[verdict] }),
  );
  return h("span", { class: "b-pill", "data-verdict": verdict }, mark, text);
}

/** Text in which `backticks` mark code. */
export function prose(text: string): Child[] {
  return text.split(/`([^`\n]+)`/).map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

export function choice<T extends string>(
  label: string,
  options: Record<T, string>,
  current: T,
  choose: (value: T) => unknown,
) {
  const buttons = (Object.entries(options) as [T, string][]).map(([value, text]) =>
    button(text, () => choose(value), { "aria-pressed": String(value === current) }),
  );
  return h("div", { class: "b-choice", role: "group", "aria-label": label }, buttons);
}

export const ACTIVITY_NAMES: Record<string, string> = {
  root: "Root",
  fix: "Fix",
  tests: "Tests",
  refactor: "Refactor",
  exceptions: "Exceptions",
  edit: "Edit",
  reproduce: "Reproduce",
  agent: "Agent",
  reduce: "Reduce",
};
