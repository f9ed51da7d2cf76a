// What opens over the workbench: menus, the command palette, and forms.
import { button, type Child, dress, fill, h, iconButton } from "./dom";
import { wrapTab } from "./focus";

export interface Command {
  label: string;
  run(): unknown;
  keys?: string[];
  /** False while it makes no sense. */
  when?(): boolean;
}

export const isEnabled = (command: Command) => command.when?.() ?? true;

export class Overlay {
  readonly element = h("div", { class: "b-overlay", hidden: true });
  private returnTo: HTMLElement | SVGElement | null = null;
  private isForm = false;
  /** Forms that something else has opened over. Each comes back when that closes. */
  private covered: HTMLElement[] = [];

  constructor() {
    // A stray click must not throw away what was typed into a form.
    this.element.addEventListener(
      "pointerdown",
      (e) => e.target === this.element && !this.isForm && this.close(),
    );
    this.element.addEventListener("keydown", (event) => {
      const target = event.target as HTMLElement;
      if (event.key === "Escape") this.close();
      wrapTab(this.element, event);
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!step || this.isForm) return;
      event.preventDefault();
      const stops = [...this.element.querySelectorAll<HTMLElement>("input, button:enabled")];
      stops.at((stops.indexOf(target) + step) % stops.length)?.focus();
    });
  }

  get isOpen(): boolean {
    return !this.element.hidden;
  }

  open(content: HTMLElement, isForm = false): void {
    if (!this.isOpen) this.returnTo = document.activeElement as HTMLElement;
    else if (this.isForm) this.covered.push(this.element.firstElementChild as HTMLElement);
    const label = content.getAttribute("aria-label");
    this.covered = this.covered.filter((form) => form.getAttribute("aria-label") !== label);
    this.show(content, isForm);
  }

  private show(content: HTMLElement, isForm: boolean): void {
    this.isForm = isForm;
    fill(dress(this.element, { hidden: false, "data-form": isForm }), content);
    const first =
      content.querySelector<HTMLElement>(".cm-content, input") ??
      content.querySelector("button:enabled");
    first?.focus({ preventScroll: true });
  }

  /** Closes the top one, or the one given: by the time the kernel answers a form, it may be under another, or gone. */
  close(content = this.element.firstElementChild): void {
    this.covered = this.covered.filter((form) => form !== content);
    if (!this.isOpen || content !== this.element.firstElementChild) return;
    const form = this.covered.pop();
    if (form) {
      this.show(form, true);
      return;
    }
    this.element.hidden = true;
    fill(this.element);
    if (this.returnTo?.isConnected) this.returnTo.focus({ preventScroll: true });
  }

  /** Returns what closes this dialog, and no other. */
  dialog(title: string, content: Child, isForm = false): () => void {
    const head = h(
      "div",
      "b-dialog-head",
      h("b", {}, title),
      iconButton("close", "Close", () => this.close()),
    );
    const attributes = {
      class: isForm ? "b-dialog b-form" : "b-dialog",
      role: "dialog",
      "aria-modal": "true",
      "aria-label": title,
    };
    const dialog = h("div", attributes, head, content);
    this.open(dialog, isForm);
    return () => this.close(dialog);
  }

  menu(commands: Command[], at: { clientX: number; clientY: number }): void {
    const menu = h(
      "div",
      { class: "b-menu", role: "menu" },
      commands.filter(isEnabled).map((c) => this.item(c, "menuitem")),
    );
    this.open(menu);
    const area = this.element.getBoundingClientRect();
    const within = (place: number, room: number) => `${Math.max(4, Math.min(place, room - 4))}px`;
    menu.style.left = within(at.clientX - area.left, area.width - menu.offsetWidth);
    menu.style.top = within(at.clientY - area.top, area.height - menu.offsetHeight);
  }

  palette(commands: Command[]): void {
    const list = h("div", { class: "b-list", role: "listbox" });
    const filter = () => {
      const words = input.value.toLowerCase().split(" ");
      const found = commands.filter(
        (c) => isEnabled(c) && words.every((word) => c.label.toLowerCase().includes(word)),
      );
      fill(
        list,
        found.length
          ? found.map((c) => this.item(c, "option"))
          : h("p", "b-empty", "No such command."),
      );
    };
    const onkeydown = (event: KeyboardEvent) => {
      if (event.key !== "Enter") return;
      event.preventDefault();
      list.querySelector("button")?.click();
    };
    const input = h("input", {
      placeholder: "Type a command",
      "aria-label": "Command",
      oninput: filter,
      onkeydown,
    });
    filter();
    this.dialog("Commands", [input, list]);
  }

  private item({ label, run, keys }: Command, role: string): HTMLElement {
    const choose = () => {
      this.close();
      run();
    };
    const key = keys?.[0]
      .replace("ArrowLeft", "←")
      .replace("ArrowRight", "→")
      .replace("ArrowUp", "↑");
    return button([h("span", {}, label), key && h("kbd", { "aria-hidden": "true" }, key)], choose, {
      class: "b-item",
      role,
    });
  }
}
