// The model menu.
import { button, fill, h, prose } from "./dom";
import type { Overlay } from "./overlay";
import { lastOnly, type Store } from "./store";
import { empty } from "./tabs";
import type { Offer } from "./types";

export function modelMenu(store: Store, overlay: Overlay): void {
  const status = h("div");
  const list = h("div", "b-list", empty("Listing…"));
  const remember: HTMLInputElement = h("input", { type: "checkbox" });
  const choose = async (model: string, url = "") =>
    (await store.act("choose", { model, url, remember: remember.checked })) && close();

  const row = (offer: Offer) => {
    if (!offer.name) return h("p", "b-facts", prose(offer.note));
    const pick = button(
      [h("span", {}, offer.name), h("small", {}, offer.note)],
      () => choose(offer.name, offer.url),
      {
        class: "b-item",
        "aria-current": String(offer.name === store.head.model),
      },
    );
    const download = async () => {
      close();
      if (await store.act("download", { model: offer.name })) await choose(offer.name);
    };
    const fetch =
      offer.needs_download &&
      button("Download", download, { "aria-label": `Download ${offer.name}` });
    return h("div", "b-offer", pick, fetch);
  };

  const last = lastOnly();
  const refresh = async (look: boolean) => {
    const refused = (error: Error): Offer[] => {
      store.tell({ text: error.message, isError: true });
      return [];
    };
    const offers = await last(store.ask<Offer[]>("models", { look })).catch(refused);
    const groups = [...Map.groupBy(offers, (offer) => offer.source)];
    fill(
      list,
      groups.map(([source, group]) => [h("h4", {}, source), group.map(row)]),
    );
  };

  const then = (intent: string, args: object) => async () => {
    await store.act(intent, args);
    drawStatus();
  };
  const drawStatus = () => {
    const { connection, instructions, model } = store.head;
    fill(
      status,
      h(
        "p",
        { class: "b-facts", role: "status" },
        h("b", {}, model),
        ": ",
        connection?.text ?? "not tried yet.",
      ),
      h(
        "div",
        "b-row",
        button("Test", then("test_model", { reconnect: false })),
        button("Reconnect", then("test_model", { reconnect: true })),
        button("Look for local servers", () => refresh(true)),
        button(
          instructions ? "Reload AGENTS.md" : "Load AGENTS.md",
          then("instructions", { load: true }),
        ),
        instructions > 0 && button("Forget AGENTS.md", then("instructions", { load: false })),
      ),
    );
  };

  const other: HTMLInputElement = h("input", {
    placeholder: "Or type a name: anthropic:ID, ollama:ID, PATH.gguf",
    "aria-label": "Model name",
    onkeydown: (event: KeyboardEvent) => event.key === "Enter" && choose(other.value.trim()),
  });

  const address: HTMLInputElement = h("input", {
    placeholder: "http://gpu-box:8080/v1",
    "aria-label": "Server address",
  });
  const key: HTMLInputElement = h("input", {
    type: "password",
    autocomplete: "off",
    placeholder: "Key, if it needs one",
    "aria-label": "Server key",
  });
  const add = async () => {
    const added = await store.act<string>("add_server", { url: address.value, key: key.value });
    if (!added) return;
    address.value = "";
    key.value = "";
    await refresh(false);
    const headings = [...list.querySelectorAll("h4")];
    headings.find((h4) => h4.textContent === added.value)?.scrollIntoView({ block: "nearest" });
  };

  drawStatus();
  const close = overlay.dialog("Model", [
    status,
    h("label", "b-facts", remember, " Use the model that I choose for new sessions too"),
    list,
    other,
    h("div", "b-row b-add-server", address, key, button("Add server", add)),
  ]);
  void refresh(false);
}
