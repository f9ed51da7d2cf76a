// The keyboard stays in the widget, and in a dialog.

const STOPS = "button, input, select, textarea, summary, [tabindex='0']";

function isUsable(element: Element): boolean {
  return element.isConnected && element.checkVisibility() && !element.matches(":disabled");
}

/** When the control that has the focus goes away, `home` gets it, and not the page. */
export function keepFocus(
  root: HTMLElement,
  home: HTMLElement | SVGElement,
  onChange: (check: () => void) => void,
): void {
  let last: Element | undefined;
  const check = () =>
    requestAnimationFrame(() => {
      if (!last || isUsable(last) || !isUsable(root)) return;
      const isLost = [document.body, last].includes(document.activeElement as Element);
      last = undefined;
      if (isLost) (isUsable(home) ? home : root).focus({ preventScroll: true });
    });
  root.addEventListener("focusin", ({ target }) => {
    last = target as Element;
  });
  root.addEventListener("focusout", ({ target }) =>
    // If it is still there, the user has gone elsewhere.
    queueMicrotask(() => {
      if (target === last && isUsable(target as Element)) last = undefined;
      else check();
    }),
  );
  for (const event of ["click", "keydown"]) root.addEventListener(event, check, { capture: true });
  onChange(check);
}

/** Tab goes round within `area`. */
export function wrapTab(area: HTMLElement, event: KeyboardEvent): void {
  if (event.key !== "Tab" || event.defaultPrevented) return;
  const stops = [...area.querySelectorAll<HTMLElement>(STOPS)].filter(isUsable);
  const [first, last] = event.shiftKey ? [stops.at(-1), stops[0]] : [stops[0], stops.at(-1)];
  if (event.target !== last) return;
  event.preventDefault();
  first?.focus();
}
