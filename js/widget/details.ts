// The details pane: the selected node's verdict, what can be done with it, and the tabs.
import type { EditorView } from "@codemirror/view";
import { ACTIVITY_NAMES, button, type Child, choice, dress, fill, h, pill, prose } from "./dom";
import { editor } from "./editor";
import type { Store } from "./store";
import * as views from "./tabs";
import type { Details, SourceFile, Test } from "./types";
import { valuesView } from "./values";

export const TABS = [
  "Code",
  "Diff",
  "Reasoning",
  "Result",
  "Values",
  "Similarity",
  "Metrics",
  "Report",
  "Log",
] as const;
export type Tab = (typeof TABS)[number];

export class DetailsView {
  readonly element: HTMLElement;
  private readonly title = h("div", "b-title");
  private readonly reason = h("div", "b-reason");
  private readonly buttons = h("div", "b-row");
  private readonly tabs = h("div", { class: "b-tabs", role: "tablist" });
  private readonly panel = h("div", { class: "b-panel", role: "tabpanel", tabindex: 0 });
  private chosenTab: Tab | undefined;
  private chosenAgainst?: "parent" | "root";
  private path = "";
  private code: EditorView | undefined;
  private shown = "";

  constructor(
    private readonly store: Store,
    private readonly nodeButtons: () => Child,
    signal: AbortSignal,
  ) {
    this.element = h(
      "div",
      "b-details",
      h("div", "b-summary", this.title, this.reason, this.buttons),
      this.tabs,
      this.panel,
    );
    this.tabs.addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (!step) return;
      event.stopPropagation();
      const { offered } = this;
      this.show(offered[(offered.indexOf(this.tab) + step + offered.length) % offered.length]);
      this.tabs.querySelector<HTMLElement>("[aria-selected=true]")?.focus();
    });
    store.subscribe((change) => {
      if (change === "selection" && store.focus && !("call" in store.focus))
        this.chosenTab = "other" in store.focus ? "Diff" : "Result";
      const isStale =
        change === "similarity"
          ? this.tab === "Similarity"
          : change === "notice" && this.tab === "Log";
      void this.draw(isStale);
    }, signal);
    signal.addEventListener("abort", () => this.code?.destroy());
  }

  get offered(): Tab[] {
    const { hasReports, canRun } = this.store.head;
    return TABS.filter((tab) => (tab !== "Report" || hasReports) && (tab !== "Values" || canRun));
  }

  private get tab(): Tab {
    const chosen = this.offered.find((tab) => tab === this.chosenTab);
    return chosen ?? (this.store.node?.parent == null ? "Code" : "Diff");
  }

  show(tab: Tab): void {
    this.chosenTab = tab;
    if (tab === "Similarity") void this.store.compare();
    void this.draw();
  }

  /** What goes into cells is the whole chain of mends, so that is what their diff shows first. */
  private get against(): "parent" | "root" {
    const hasCells = ["cell", "notebook"].includes(this.store.head.source ?? "");
    return this.chosenAgainst ?? (hasCells ? "root" : "parent");
  }

  /** The file that the Code tab shows. */
  async file(details: Details): Promise<SourceFile | undefined> {
    const own = details.files.find((file) => file.path === this.path);
    if (own) return own;
    const other = details.otherPaths.includes(this.path) ? this.path : undefined;
    const path = other ?? (details.files.length ? undefined : details.otherPaths[0]);
    if (path) return this.store.ask<SourceFile>("file", { node: details.id, path });
    return /^(tests|reproduce)$/.test(this.store.node?.activity ?? "")
      ? details.files.at(-1)
      : details.files[0];
  }

  async draw(force = false): Promise<void> {
    const { store, tab } = this;
    const { node, head } = store;
    if (!node) return;
    const log = tab === "Log" && store.nodes.size;
    const key = JSON.stringify([
      node,
      tab,
      this.against,
      this.path,
      store.focus,
      head.best,
      head.applied,
      head.top,
      head.answers,
      node.isDue && head.jobs.length,
      Boolean(store.replaced),
      head.undo,
      store.isLive,
      log,
    ]);
    if (key === this.shown && !force) return;
    this.shown = key;

    const activity = [ACTIVITY_NAMES[node.activity] ?? node.activity, node.strategy]
      .filter(Boolean)
      .join(" · ");
    const tags = [node.id === head.best && "best", node.id === head.applied && "applied"];
    tags.push(node.duplicateOf !== null && `same as ${node.duplicateOf}`);
    fill(
      this.title,
      h("b", {}, `#${node.id}`),
      pill(node.verdict),
      h("span", {}, activity),
      tags.map((tag) => tag && h("span", "b-tag", tag)),
    );
    fill(this.buttons, this.nodeButtons());
    const tabButton = (name: Tab) =>
      button(name, () => this.show(name), {
        role: "tab",
        "aria-selected": String(name === tab),
        tabindex: name === tab ? 0 : -1,
      });
    fill(this.tabs, this.offered.map(tabButton));

    const waiting = setTimeout(() => {
      if (key !== this.shown) return;
      fill(this.reason);
      fill(this.panel, views.empty("Waiting for the kernel…"));
    }, 300);
    try {
      const details = await store.details(node);
      const content = await this.content(tab, details);
      if (key !== this.shown) return;
      const warning =
        details.made.warning &&
        h("p", { class: "b-warning", role: "alert" }, `⚠ ${details.made.warning}`);
      fill(this.reason, prose(details.reason), warning);
      fill(dress(this.panel, { "aria-label": tab, "data-node": node.id }), content);
    } catch (error) {
      if (key === this.shown) fill(this.panel, views.empty((error as Error).message));
    } finally {
      clearTimeout(waiting);
    }
  }

  private async content(tab: Tab, details: Details): Promise<Child> {
    const { store } = this;
    const { focus } = store;
    switch (tab) {
      case "Code":
        return this.codeView(details);
      case "Diff": {
        if (focus && "other" in focus) {
          const { diff } = await store.ask<{ diff: string }>("pair", {
            one: details.id,
            other: focus.other,
          });
          const back = button("Back", () => store.select(details.id), { class: "b-link" });
          return [
            h("p", "b-facts", `From #${details.id} to #${focus.other} `, back),
            views.diffView(diff, store.head.fileNames),
          ];
        }
        if (store.node?.parent === null)
          return views.empty("This is the root: nothing has changed yet.");
        const choose = (against: "parent" | "root") => {
          this.chosenAgainst = against;
          void this.draw();
        };
        return [
          choice(
            "Compare with",
            { parent: "Against parent", root: "Against root" },
            this.against,
            choose,
          ),
          views.diffView(
            this.against === "parent" ? details.diffParent : details.diffRoot,
            store.head.fileNames,
          ),
        ];
      }
      case "Reasoning":
        return views.reasoningView(details);
      case "Result": {
        const test =
          focus && "test" in focus
            ? store.ask<Test>("test", { node: details.id, name: focus.test })
            : undefined;
        return views.resultView(store, details, await test);
      }
      case "Values":
        return valuesView(store);
      case "Similarity":
        return views.similarityView(store);
      case "Metrics":
        return views.metricsView(store, details.id);
      case "Report":
        return views.reportView(store, details.id);
      case "Log":
        return views.logView(store);
    }
  }

  private async codeView(details: Details): Promise<Child> {
    const key = this.shown;
    const file = await this.file(details);
    if (!file || key !== this.shown) return views.empty("There is no source file to show.");
    const paths = [...details.files.map(({ path }) => path), ...details.otherPaths];
    const pick = (event: Event) => {
      this.path = (event.target as HTMLSelectElement).value;
      void this.draw();
    };
    const options = paths.map((path) => h("option", { selected: path === file.path }, path));
    this.code?.destroy();
    this.code = editor(file.code.replace(/\n$/, ""), { ...file, label: file.path });
    return [
      paths.length > 1 && h("select", { "aria-label": "File", onchange: pick }, options),
      file.covered.length > 0 && h("p", "b-facts", "The added tests run the marked lines."),
      this.code.dom,
    ];
  }
}
