// The question pane: one call, what each branch does with it, and a place for the right answer.
import { button, dress, fill, h, iconButton } from "./dom";
import type { Store } from "./store";
import type { Option, Question } from "./types";

export class QuestionView {
  readonly element = h("section", { class: "b-asking", "aria-label": "Question" });
  private readonly typed = h("input", {
    "aria-label": "The right value",
    placeholder: "Or type the right value, or “raises ValueError”",
    spellcheck: "false",
  });
  /** The call that the user turned to. Without one, the pane shows only while the best is in doubt. */
  private chosen: string | undefined;
  private dismissed: string | undefined;
  private shown = "";

  constructor(
    private readonly store: Store,
    signal: AbortSignal,
  ) {
    store.subscribe((change) => {
      if (change === "selection" && store.focus && "call" in store.focus)
        this.chosen = store.focus.call;
      this.draw();
    }, signal);
    this.draw();
  }

  /** Looks harder for a difference, and shows the most telling. */
  async open(): Promise<void> {
    const found = await this.store.act<number>("distinguish");
    if (found?.value === 0) this.store.tell({ text: "No input tells the leading branches apart." });
    this.chosen = this.store.head.questions[0]?.call;
    this.draw();
  }

  private get question(): Question | undefined {
    const { questions, inDoubt } = this.store.head;
    const pressing = inDoubt && questions[0]?.call !== this.dismissed ? questions[0] : undefined;
    return questions.find(({ call }) => call === this.chosen) ?? pressing;
  }

  private draw(): void {
    const { store, question } = this;
    const { questions } = store.head;
    const key = JSON.stringify([question, questions.length, store.isLive]);
    if (key === this.shown) return;
    this.shown = key;
    dress(this.element, { hidden: !question });
    if (!question) return;

    const place = questions.indexOf(question);
    const turnTo = (call: string | undefined) => {
      this.chosen = call;
      this.draw();
    };
    const answer = async (given: { node: number } | { text: string }) => {
      if (await store.act("answer", { call: question.call, ...given })) this.typed.value = "";
    };
    const option = ({ text, nodes, canBeRight }: Option) =>
      h(
        "div",
        "b-option",
        button(h("code", {}, text), () => answer({ node: nodes[0] }), {
          disabled: !canBeRight || !store.isLive,
          title: canBeRight ? "This is right" : null,
        }),
        h(
          "span",
          {},
          nodes
            .slice(0, 6)
            .map((id) => button(`#${id}`, () => store.select(id), { class: "b-link" })),
          nodes.length > 6 && ` +${nodes.length - 6}`,
        ),
      );
    const submit = (event: Event) => {
      event.preventDefault();
      if (this.typed.value.trim()) void answer({ text: this.typed.value });
    };
    const close = () => {
      this.dismissed = questions[0].call;
      turnTo(undefined);
    };
    fill(
      this.element,
      h(
        "header",
        {},
        h("span", {}, "What should ", h("code", {}, question.call), " give?"),
        questions.length > 1 && h("small", {}, `${place + 1} of ${questions.length}`),
        questions.length > 1 &&
          button("Next", () => turnTo(questions[(place + 1) % questions.length].call), {
            class: "b-link",
            "data-repeats": true,
          }),
        iconButton("close", "Close the question", close),
      ),
      h(
        "div",
        "b-options",
        question.options.map(option),
        h("form", { onsubmit: submit }, this.typed, h("button", { type: "submit" }, "Answer")),
      ),
    );
  }
}
