// The agent's panel: a conversation step by step, what waits for approval, and a box to write in.
import { button, type Child, dress, fill, h, pill, prose } from "./dom";
import type { Store } from "./store";
import { DIFF_LINES, diffView, empty, folded } from "./tabs";
import type { AgentRun, AgentStep } from "./types";

export class AgentView {
  readonly element: HTMLElement;
  readonly input = h("textarea", {
    "aria-label": "Message",
    rows: 2,
    onkeydown: (event: KeyboardEvent) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      void this.send();
    },
  });
  private readonly asks = h("input", { type: "checkbox" });
  private readonly attempts = h("input", {
    type: "number",
    min: 1,
    max: 64,
    value: 1,
    "aria-label": "Attempts",
    title: "Separate attempts, to compare",
  });
  private readonly attemptsLabel = h("label", {}, "×", this.attempts);
  private readonly sendButton = button("Send", () => this.send(), { class: "b-primary" });
  private readonly bar = h("div", "b-agent-bar");
  private readonly log = h("div", { class: "b-agent-log", role: "log", tabindex: 0 });
  private readonly target = h("div", "b-facts");
  /** Which conversation is shown: the newest, an earlier one, or none, for a new task. */
  private choice: "latest" | "new" | number = "latest";
  private runs: AgentRun[] = [];
  private fork: { run: number; step: number } | null = null;
  private readonly opened = new Map<string, Child>();
  private newest = 0;
  private shown = "";

  constructor(
    private readonly store: Store,
    signal: AbortSignal,
  ) {
    const asks = h("label", { title: "Approve each diff and command" }, this.asks, "Ask first");
    const row = h("div", "b-row", asks, this.attemptsLabel, h("span", "b-spacer"), this.sendButton);
    const composer = h("div", "b-composer", this.target, this.input, row);
    this.element = h("div", "b-agent", this.bar, this.log, composer);
    store.subscribe(() => void this.draw(), signal);
    void this.draw();
  }

  private get last(): AgentRun | undefined {
    return this.runs.at(-1);
  }

  private choose(choice: AgentView["choice"]): void {
    [this.choice, this.fork] = [choice, null];
    void this.draw();
  }

  private async draw(force = false): Promise<void> {
    const { store } = this;
    const { agent } = store.head;
    const newest = agent.runs.at(-1)?.id ?? 0;
    if (newest !== this.newest) [this.newest, this.choice, this.fork] = [newest, "latest", null];
    const verdicts = [...store.nodes.values()].filter((n) => n.activity === "agent");
    const key = JSON.stringify([
      agent,
      this.choice,
      this.fork,
      store.selected,
      store.isLive,
      store.head.applied,
      verdicts.map((node) => node.verdict),
    ]);
    if (key === this.shown && !force) return;
    const before = this.shown && JSON.parse(this.shown)[0];
    if (agent.asks !== before?.asks) this.asks.checked = agent.asks;
    this.shown = key;

    const { choice } = this;
    const asked =
      typeof choice === "number" && store.ask<AgentRun[]>("conversation", { run: choice });
    const runs = asked ? await asked.catch(() => []) : choice === "new" ? [] : (agent.latest ?? []);
    if (key !== this.shown) return;
    const isSame = runs.at(-1)?.id === this.last?.id;
    if (!isSame && runs.at(-1)?.interactive) this.asks.checked = true;
    this.runs = runs;

    const { log } = this;
    const isAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    const invitation = "Give the agent a task, or ask about the code. It works in a copy.";
    fill(log, runs.length ? runs.map((run) => this.run(run)) : empty(invitation));
    if ((isAtEnd && !force) || !isSame) log.scrollTop = log.scrollHeight;
    this.drawControls();
  }

  private drawControls(): void {
    const { store, last, fork } = this;
    const options = store.head.agent.runs.map(({ id, task, state }) =>
      h("option", { value: id, selected: id === last?.id }, `${id} · ${state} · ${task}`),
    );
    const onchange = (event: Event) => {
      const id = Number((event.target as HTMLSelectElement).value);
      this.choose(!id ? "new" : id === store.head.agent.latest?.at(-1)?.id ? "latest" : id);
    };
    const startAfresh = () => {
      this.choose("new");
      this.input.focus();
    };
    fill(
      this.bar,
      h("b", {}, "Agent"),
      options.length > 0 && [
        h("select", { "aria-label": "Run", onchange }, h("option", { value: 0 }, "–"), options),
        button("New task", startAfresh),
      ],
    );
    const cancel = button("Cancel the fork", () => this.choose(this.choice), { class: "b-link" });
    fill(
      this.target,
      fork
        ? [`Forks from step ${fork.step} of run ${fork.run}`, cancel]
        : !last && `Starts from #${store.selected}`,
    );
    this.attemptsLabel.hidden = Boolean(last);
    const isRejecting = !fork && last?.pending;
    this.input.placeholder = isRejecting
      ? "Or say what to do instead"
      : last
        ? "Say what to do next"
        : "What should it do?";
    dress(this.sendButton, { disabled: !store.isLive || (last?.state === "running" && !fork) });
  }

  private run(run: AgentRun): Child {
    const { store } = this;
    const sum = (field: "sent" | "reused" | "written") =>
      run.steps.reduce((total, step) => total + step[field], 0);
    const tokens = tokenFacts({
      sent: sum("sent"),
      reused: sum("reused"),
      written: sum("written"),
    });
    const canApply =
      run === this.last &&
      run.node !== null &&
      store.head.canApply &&
      store.head.applied !== run.node;
    const verdict = run.node === null ? "" : store.nodes.get(run.node)?.verdict;
    const isGood = run.ok && (verdict === "PASS" || verdict === "UNCHECKED");
    const apply = () => store.act("act", { verb: "apply", node: run.node });
    const resume = () => store.act("resume", { run: run.id, interactive: this.asks.checked });
    return [
      h("div", "b-task", run.task),
      run.steps.map((step) => this.step(run, step)),
      run.state &&
        !["running", "waiting"].includes(run.state) &&
        h(
          "div",
          { class: "b-ending", "data-ok": run.ok },
          h("p", "b-prose", run.state !== "answered" && h("b", {}, run.state), prose(run.summary)),
          h(
            "div",
            "b-row",
            canApply && button(`Apply #${run.node}`, apply, { class: isGood ? "b-primary" : "" }),
            run.canResume && button("Go on", resume),
            h("span", "b-facts", tokens),
          ),
        ),
    ];
  }

  private step(run: AgentRun, step: AgentStep): Child {
    const { store } = this;
    const key = `${run.id}:${step.number}`;
    const node = step.node === null ? undefined : store.nodes.get(step.node);
    const [tool, ...rest] = step.title.split(" ");
    const title = [h("small", {}, step.number), h("b", {}, tool), h("span", {}, rest.join(" "))];
    return h(
      "div",
      { class: "b-step", "data-step": step.number },
      step.thought && h("p", "b-thought", step.thought),
      h(
        "div",
        "b-call",
        button(title, () => this.toggle(key, run, step), {
          class: "b-quiet",
          title: step.title,
          "aria-label": `Step ${step.number}: ${step.title}`,
          "aria-expanded": String(this.opened.has(key)),
        }),
        node &&
          button(pill(node.verdict, `#${node.id}`), () => store.select(node.id), {
            class: "b-link",
            "aria-label": `Select node ${node.id}, ${node.verdict}`,
          }),
      ),
      step.failure && h("p", "b-failure", prose(step.failure)),
      this.opened.get(key),
      run === this.last && run.pending === step.number && this.question(run),
    );
  }

  private question(run: AgentRun): Child {
    // A diff that its view would cut short is shown plain, as all of it is being approved.
    const isDiff =
      run.summary.startsWith("diff --git ") && run.summary.split("\n").length <= DIFF_LINES;
    return h(
      "div",
      { class: "b-question", role: "group", "aria-label": "Waiting for approval" },
      isDiff ? diffView(run.summary) : h("pre", {}, run.summary),
      h(
        "div",
        "b-row",
        button("Approve", () => this.decide(run, true), { class: "b-primary" }),
        button("Reject", () => this.decide(run, false)),
      ),
    );
  }

  private decide(run: AgentRun, approved: boolean, reason = "") {
    const decision = { approved, reason, interactive: this.asks.checked };
    return this.store.act("decide", { run: run.id, step: run.pending, ...decision });
  }

  private async toggle(key: string, run: AgentRun, step: AgentStep): Promise<void> {
    if (!this.opened.delete(key)) {
      type Texts = Record<"result" | "prompt", string>;
      const texts = await this.store.act<Texts>("step", { run: run.id, step: step.number });
      if (!texts) return;
      const fork = () => {
        this.fork = { run: run.id, step: step.number };
        this.input.focus();
        void this.draw();
      };
      const facts = h("span", "b-facts", tokenFacts(step));
      this.opened.set(key, [
        folded("Result", texts.value.result, true),
        folded("What was sent", texts.value.prompt),
        h("div", "b-row", step.finished && button("Fork from here", fork), facts),
      ]);
    }
    await this.draw(true);
  }

  private async send(): Promise<void> {
    const { store, last, fork, input } = this;
    const text = input.value.trim();
    if (!text || this.sendButton.disabled) return;
    const known = this.newest;
    const interactive = this.asks.checked;
    input.value = "";
    const from = fork ?? (last && { run: last.id, step: null });
    const sent = await (!fork && last?.pending
      ? this.decide(last, false, text)
      : from
        ? store.act("reply", { ...from, text, interactive })
        : store.act("agent", {
            node: store.selected,
            task: text,
            n: Number(this.attempts.value),
            interactive,
          }));
    // It was refused before it became a run, so the words are not lost.
    if (!sent && this.newest === known && !input.value) input.value = text;
  }
}

function tokenFacts({ sent, reused, written }: Pick<AgentStep, "sent" | "reused" | "written">) {
  const count = (value: number) => value.toLocaleString("en");
  const facts = [
    sent > 0 && `${count(sent)} tokens in${reused ? ` (${count(reused)} reused)` : ""}`,
    written > 0 && `${count(written)} ${sent ? "" : "tokens "}out`,
  ];
  return facts.filter(Boolean).join(" · ");
}
