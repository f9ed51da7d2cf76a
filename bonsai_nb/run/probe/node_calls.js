/* Goes at the top of a file whose functions are watched, as one line. */
function __bonsaiWatch(path, name, plain) {
  const fs = process.getBuiltinModule ? process.getBuiltinModule("fs") : require("fs");
  const state = (globalThis.__bonsaiCalls ??= { depth: 0, count: 0 });
  const ordered = (_, value) => {
    if (typeof value === "number") return Number.isFinite(value) ? Number(value.toPrecision(12)) : String(value);
    if (typeof value === "bigint" || typeof value === "function") return String(value);
    if (value && ["Map", "Set"].includes(value[Symbol.toStringTag])) return [...value];
    const isRecord = value && typeof value === "object" && !Array.isArray(value);
    return isRecord ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value;
  };
  const spell = (value) => {
    try {
      return JSON.stringify(value, ordered) ?? "undefined";
    } catch {
      return "<circular>";
    }
  };
  const tell = (source, kind, whole) => {
    if (source.length > 400 || state.count++ > 2000) return;
    const isShort = whole.length <= 300;
    const hash = [...whole].reduce((sum, letter) => (Math.imul(sum, 31) + letter.codePointAt(0)) | 0, 0);
    const text = isShort ? whole : `${whole.slice(0, 200)}...`;
    const behaviour = { kind, text, digest: isShort ? whole : String(hash), is_literal: isShort, bases: [text] };
    const line = JSON.stringify({ kind: "returned", call: { path, source }, behaviour });
    state.report ??= JSON.parse(fs.readFileSync(process.env.BONSAI_TASK, "utf8")).report;
    fs.appendFileSync(state.report, `${line}\n`);
  };
  const apply = (target, self, given) => {
    if (state.depth) return Reflect.apply(target, self, given);
    const owner = name.includes(".") ? spell(self) : "";
    const source = `${name.replace(".", `(${owner}).`)}(${given.map(spell).join(", ")})`;
    const gave = (value) => (tell(source, "gives", spell(value)), value);
    const raised = (error) => {
      tell(source, "raises", error?.constructor?.name ?? "Error");
      throw error;
    };
    state.depth++;
    try {
      const value = Reflect.apply(target, self, given);
      return value?.[Symbol.toStringTag] === "Promise" ? value.then(gave, raised) : gave(value);
    } catch (error) {
      return raised(error);
    } finally {
      state.depth--;
    }
  };
  return typeof plain === "function" ? new Proxy(plain, { apply }) : plain;
}
