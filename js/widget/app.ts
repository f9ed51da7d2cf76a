// The workbench, put together. One hidden widget carries this for all of a kernel's sessions.
import "./app.css";
import "./tree.css";
import "./details.css";
import "./overlays.css";
import "./agent.css";
import "./bisection.css";
import "./question.css";
import { AgentView } from "./agent";
import { header, statusBar } from "./bars";
import { bisectionLine } from "./bisection";
import { type Commands, commandsOf } from "./commands";
import { DetailsView } from "./details";
import { button, dress, fill, h } from "./dom";
import { earlierBar } from "./earlier";
import { keepFocus } from "./focus";
import { startForm } from "./forms";
import { HeatmapView } from "./heatmap";
import { registry } from "./jupyter";
import { isEnabled, Overlay } from "./overlay";
import { Panes } from "./panes";
import { QuestionView } from "./question";
import { serveForm } from "./repository";
import type { Store } from "./store";
import { Toolbar } from "./toolbar";
import { TreeView } from "./tree";

function mount(element: HTMLElement, store: Store, signal: AbortSignal): void {
  if (store.head) {
    build(element, store, signal);
    return;
  }
  // After a page reload, the state comes from the kernel, which may be busy.
  fill(element, h("p", "b-waiting", "Waiting for the kernel…"));
  const once = new AbortController();
  store.subscribe(() => {
    if (!store.head || signal.aborted) return;
    once.abort();
    build(element, store, signal);
  }, once.signal);
}

function build(element: HTMLElement, store: Store, signal: AbortSignal): void {
  const overlay = new Overlay();
  const toolbar = new Toolbar(store, signal);
  const tree = new TreeView(
    store,
    (at) => overlay.menu([...commands.grow, ...commands.ofNode], at),
    signal,
  );
  const nodeButtons = () => {
    const isWorthKeeping = store.node?.verdict === "PASS" || store.selected === store.head.top;
    const primary = isWorthKeeping && commands.keeping.find(isEnabled);
    return commands.ofNode
      .filter(isEnabled)
      .map((each) => button(each.label, each.run, { class: each === primary ? "b-primary" : "" }));
  };
  const details = new DetailsView(store, nodeButtons, signal);
  const heatmap = new HeatmapView(store, signal);
  const question = new QuestionView(store, signal);
  const agent = new AgentView(store, signal);
  const panes = new Panes({
    tree: tree.element,
    details: details.element,
    agent: agent.element,
    heatmap: heatmap.element,
  });
  const showAgent = (show: boolean) => {
    panes.showAgent(show);
    dress(toolbar.agent, { "aria-pressed": String(show) });
  };
  const toggleAgent = () => {
    showAgent(!panes.hasAgent);
    if (panes.hasAgent) agent.input.focus({ preventScroll: true });
  };
  toolbar.agent.addEventListener("click", toggleAgent);
  const parts = { store, overlay, toolbar, tree, details, question, panes, toggleAgent };
  const commands: Commands = commandsOf(parts);
  void details.draw();

  const start = h("div", "b-form b-start");
  const pictureRule = h("style");
  const root = h(
    "div",
    {
      class: "bonsai",
      tabindex: -1,
      "data-session": store.head.name,
      // Without these, `d, d` here would delete the cell, and a right-click open Lab's menu.
      "data-lm-suppress-shortcuts": "true",
      "data-jp-suppress-context-menu": "true",
      oncontextmenu: (event: Event) => event.stopPropagation(),
      onkeydown: (event: KeyboardEvent) => onKey(event, store, commands, overlay),
    },
    pictureRule,
    header(store, commands, overlay, signal),
    earlierBar(store, signal),
    bisectionLine(store, signal),
    h("div", "b-main", toolbar.element, question.element, panes.element, start, overlay.element),
    statusBar(store, signal),
  );

  let runs = 0;
  const follow = () => {
    // The panel opens by itself for each new run, and otherwise stays as the user left it.
    const now = store.head.agent.runs.at(-1)?.id ?? (store.head.agent.open ? -1 : 0);
    if (now && now !== runs) showAgent(true);
    runs = now;
    const isEmpty = store.head.source === null;
    dress(root, { "data-empty": isEmpty, "data-live": store.isLive });
    toolbar.element.hidden = store.head.isEarlier;
    if (isEmpty !== start.hasChildNodes()) fill(start, isEmpty && startForm(store));
    // The still picture is for when there is no live tree.
    const picture = `img.bonsai-picture[alt="${CSS.escape(`The tree of ${store.head.name}`)}"]`;
    const own = `.bonsai[data-live][data-session="${CSS.escape(store.head.name)}"]`;
    const rule = `.jp-Notebook:has(${own}) .jp-OutputArea-child:has(${picture}) { display: none }`;
    if (pictureRule.textContent !== rule) pictureRule.textContent = rule;
  };
  store.subscribe((change) => change === "head" && follow(), signal);
  follow();
  fill(element, root);
  keepFocus(root, tree.canvas, (check) => store.subscribe(check, signal));
  serveForm(root, parts, signal);
}

function onKey(event: KeyboardEvent, store: Store, commands: Commands, overlay: Overlay): void {
  event.stopPropagation();
  const target = event.target as HTMLElement;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    if (event.key === "s" && store.context) {
      event.preventDefault();
      void store.context.save();
    }
    return;
  }
  if (target.closest("input, select, textarea, [contenteditable=true]")) {
    if (event.key === "Escape" && !target.closest(".b-form"))
      target.closest(".b-main")?.querySelector<SVGElement>(".b-canvas")?.focus();
    return;
  }
  const isScrolling = event.key.startsWith("Arrow") && target.closest(".b-panel, .b-agent-log");
  if (overlay.isOpen || isScrolling || !target.isConnected) return;
  const command = commands.all.find(({ keys }) => keys?.includes(event.key));
  if (!command) return;
  event.preventDefault();
  // A held key may walk the tree, but must not order a hundred branches.
  if (isEnabled(command) && (!event.repeat || event.key.startsWith("Arrow"))) command.run();
}

export default {
  initialize() {
    registry.mount = mount;
    registry.changes.dispatchEvent(new Event("change"));
    return { mount };
  },
};
