// The bar that grows branches: activity, count, hint, and pinned combinations.
import { ACTIVITY_NAMES, button, dress, fill, h, iconButton } from "./dom";
import type { Store } from "./store";
import type { Activity } from "./types";

export const ACTIVITIES: Activity[] = ["fix", "tests", "refactor", "exceptions"];
const PINS = "bonsai_nb.pins";

export interface Spawn {
  activity: Activity;
  n: number;
}

export class Toolbar {
  readonly element: HTMLElement;
  last: Spawn | undefined;
  private readonly count = h("input", {
    type: "number",
    min: 1,
    max: 64,
    value: 4,
    "aria-label": "Branches",
    title: "Branches",
  });
  readonly hint = h("input", {
    class: "b-hint",
    placeholder: "Hint (optional). Enter runs Fix.",
    "aria-label": "Hint",
    onkeydown: (event: KeyboardEvent) =>
      event.key === "Enter" && !event.isComposing && this.spawn(this.current("fix")),
  });
  readonly agent = h(
    "button",
    { type: "button", class: "b-grow", "data-activity": "agent", "aria-pressed": "false" },
    h("i"),
    "Agent",
  );
  private readonly writeTests = h("input", { type: "checkbox" });
  private readonly pinned = h("span", "b-pins");

  constructor(
    private readonly store: Store,
    signal: AbortSignal,
  ) {
    const buttons = ACTIVITIES.map((activity) =>
      button([h("i"), ACTIVITY_NAMES[activity]], () => this.spawn(this.current(activity)), {
        class: activity === "fix" ? "b-grow b-primary" : "b-grow",
        "data-activity": activity,
      }),
    );
    const reduce = button([h("i"), ACTIVITY_NAMES.reduce], () => this.reduce(), {
      class: "b-grow",
      "data-activity": "reduce",
      title: "Shrink the code while it fails in the same way",
    });
    const option = h(
      "label",
      { title: "The model writes tests first, and its fixes are ranked by them" },
      this.writeTests,
      "Model writes tests",
    );
    const pin = iconButton("pin", "Pin the last activity with this count", () => this.pin());
    const target = h("span");
    const count = h("label", {}, "×", this.count, target);
    this.element = h(
      "div",
      { class: "b-toolbar", role: "toolbar" },
      buttons,
      count,
      this.hint,
      option,
      this.pinned,
      pin,
      reduce,
      this.agent,
    );

    const draw = () => {
      option.hidden = store.head.checkKind !== "none" || store.head.model === "search";
      reduce.hidden = !this.canReduce();
      target.textContent = `on #${store.selected}`;
      ACTIVITIES.forEach((activity, index) => {
        const obstacle = this.obstacle(activity);
        dress(buttons[index], {
          disabled: Boolean(obstacle),
          title: obstacle ?? `Grow on node ${this.parentFor(activity)}`,
        });
      });
    };
    store.subscribe(draw, signal);
    draw();
    this.drawPins();
  }

  /** Why an activity is not on offer. The kernel has the last word; this only saves a click. */
  obstacle(activity: Activity): string | undefined {
    const { node, isLive } = this.store;
    if (!node || !isLive) return "There is no running session";
    if (!this.store.head.canRun) return "This tree is from the record, and can only be read";
    const isLocked = activity !== "fix" && node.parent === null && node.verdict !== "PASS";
    return isLocked
      ? "Fix comes first: this opens up on a root only when its check passes"
      : undefined;
  }

  canReduce(): boolean {
    const { node, isLive } = this.store;
    return isLive && this.store.head.canRun && ["FAIL", "REPRODUCED"].includes(node?.verdict ?? "");
  }

  async reduce(): Promise<void> {
    const last = await this.store.act<number>("reduce", { node: this.store.selected });
    if (last) this.store.select(last.value);
  }

  /** A PASS has nothing left to fix, so Fix with no hint gives it more siblings instead. */
  private parentFor(activity: Activity): number | undefined {
    const { node } = this.store;
    const isDone = activity === "fix" && node?.verdict === "PASS" && !this.hint.value.trim();
    return (isDone ? node.parent : null) ?? node?.id;
  }

  current(activity: Activity = "fix"): Spawn {
    return { activity, n: Number(this.count.value) };
  }

  async spawn(spawn: Spawn): Promise<void> {
    const { store } = this;
    const node = this.parentFor(spawn.activity);
    this.last = spawn;
    const writeTests = this.writeTests.checked && spawn.activity === "fix";
    await store.act<number[]>("grow", {
      node,
      ...spawn,
      hint: this.hint.value,
      write_tests: writeTests,
    });
  }

  get pins(): Spawn[] {
    try {
      return JSON.parse(localStorage.getItem(PINS) ?? "[]");
    } catch {
      return []; // a sandboxed frame has no storage
    }
  }

  pin(): void {
    const spawn = this.current(this.last?.activity);
    this.setPins([...this.without(spawn), spawn].slice(-9));
  }

  private without({ activity, n }: Spawn): Spawn[] {
    return this.pins.filter((pin) => pin.activity !== activity || pin.n !== n);
  }

  private setPins(pins: Spawn[]): void {
    localStorage.setItem(PINS, JSON.stringify(pins));
    this.drawPins();
  }

  private drawPins(): void {
    const chip = (pin: Spawn, index: number) => {
      const label = `${ACTIVITY_NAMES[pin.activity]} ×${pin.n}`;
      return h(
        "span",
        { class: "b-pin", "data-activity": pin.activity },
        button([h("i"), label], () => this.spawn(pin), {
          class: "b-quiet",
          title: `Key ${index + 1}`,
        }),
        iconButton("close", `Unpin ${label}`, () => this.setPins(this.without(pin))),
      );
    };
    fill(this.pinned, this.pins.map(chip));
  }
}
