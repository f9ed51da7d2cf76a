// The header, and the status bar with its progress and notices.
import type { Commands } from "./commands";
import { button, fill, h, icon, iconButton, prose } from "./dom";
import type { Overlay } from "./overlay";
import type { Store } from "./store";

const CHECK_LABELS = {
  given: "Check",
  inline: "Check: its own asserts",
  outputs: "Check: saved outputs",
  model: "Check: by a model",
  none: "Add a check",
};

/** Draws now, and again whenever what `watched` returns has changed. */
export function whenChanged(
  store: Store,
  signal: AbortSignal,
  watched: () => unknown,
  draw: () => void,
): void {
  let last = "";
  const update = () => {
    const now = JSON.stringify(watched());
    if (now === last) return;
    last = now;
    draw();
  };
  store.subscribe(update, signal);
  update();
}

export function header(
  store: Store,
  commands: Commands,
  overlay: Overlay,
  signal: AbortSignal,
): HTMLElement {
  const element = h("div", "b-header");
  const draw = () => {
    const {
      title,
      source,
      confinement,
      check,
      checkKind,
      model,
      connection,
      instructions,
      undo,
      redo,
      earlier,
    } = store.head;
    const state =
      model === "search" || connection?.ok ? "ready" : connection ? "failing" : "not tried";
    const more = iconButton("more", "More", () => {
      const { right, bottom } = more.getBoundingClientRect();
      overlay.menu([commands.palette, ...commands.files], { clientX: right, clientY: bottom });
    });
    fill(
      element,
      h("b", { class: "b-name", title: store.head.name }, title),
      h(
        "span",
        {
          class: "b-chip",
          title: "How runs are confined",
          "data-alarm": confinement === "not confined",
        },
        icon("lock"),
        confinement,
      ),
      source &&
        button(CHECK_LABELS[checkKind], commands.check.run, {
          class: "b-chip",
          title: check,
          disabled: !store.head.canRun,
          "data-alarm": checkKind === "none",
        }),
      earlier > 0 &&
        button(`${earlier} earlier node${earlier === 1 ? "" : "s"}`, commands.earlier.run, {
          class: "b-chip",
          title: "Open a tree that grew from another version of the code",
        }),
      h("span", "b-spacer"),
      instructions > 0 &&
        button("AGENTS.md", () => store.act("instructions", { load: true }), {
          class: "b-chip",
          title: "Loaded. Click to reload.",
        }),
      button(
        [
          h("i", { "data-state": state }),
          h("span", {}, model),
          state !== "ready" && h("small", {}, state),
        ],
        commands.model.run,
        {
          class: "b-model",
          "aria-label": `Model: ${model}, ${state}`,
          title: connection?.text,
        },
      ),
      h(
        "span",
        "b-row",
        iconButton("undo", "Undo", commands.undo.run, {
          disabled: !undo,
          title: `Undo ${undo ?? ""}`,
        }),
        iconButton("redo", "Redo", commands.redo.run, {
          disabled: !redo,
          title: `Redo ${redo ?? ""}`,
        }),
        iconButton("grid", "Heatmap", commands.heatmap.run, { disabled: !source }),
        more,
      ),
    );
  };
  whenChanged(
    store,
    signal,
    () => ({ ...store.head, jobs: null, notice: null, agent: null, best: null, top: null }),
    draw,
  );
  return element;
}

export function statusBar(store: Store, signal: AbortSignal): HTMLElement {
  const steps = h("div", "b-steps");
  const cancel = button("Cancel", () => store.cancel());
  const progress = h("div", "b-progress", h("span", "b-spinner"), steps, cancel);
  const notice = h("div", { class: "b-notice", role: "status" });

  const drawJobs = () => {
    const { jobs } = store.head;
    progress.hidden = jobs.length === 0;
    const lines = jobs.map((job) => [
      h("b", {}, job.title),
      Object.entries(job.steps)
        .slice(0, 6)
        .map(([step, state]) => h("span", "b-chip", `${step}: ${state}`)),
    ]);
    fill(steps, lines);
  };
  const drawNotice = () => {
    const { text = "", isError = false, action, canUndo } = store.notice ?? {};
    notice.hidden = !text;
    notice.dataset.error = String(isError);
    fill(
      notice,
      h("span", {}, prose(text)),
      action && button(action.label, action.run, { class: "b-primary" }),
      canUndo && button("Undo", () => store.act("undo"), { class: "b-link" }),
      iconButton("close", "Dismiss", () => store.tell(null)),
    );
  };
  whenChanged(store, signal, () => store.head.jobs, drawJobs);
  store.subscribe((change) => change === "notice" && drawNotice(), signal);
  drawNotice();
  return h("div", "b-status", progress, notice);
}
