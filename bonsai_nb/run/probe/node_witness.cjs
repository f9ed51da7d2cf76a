// Loaded into every Node of a run. It reports what the Python probe's audit.py and counts.py do.
"use strict";
const fs = require("node:fs");
const { join, relative, resolve } = require("node:path");
const { fileURLToPath } = require("node:url");

const { appendFileSync, readFileSync, existsSync } = fs;
const copy = process.env.BONSAI_COPY;
const asked = process.env.BONSAI_WITNESS;
const task = asked && existsSync(asked) && JSON.parse(readFileSync(asked, "utf8"));
const told = new Set();
let test = "";

function tell(kind, fields) {
  const line = `${JSON.stringify({ kind, ...fields })}\n`;
  if (told.has(line) || told.size > 2000) return;
  told.add(line);
  appendFileSync(task.report, line);
}

function projectPath(name) {
  const path = String(name).startsWith("file:") ? fileURLToPath(name) : String(name);
  const inner = relative(copy, resolve(path));
  const isOutside = path.startsWith("node:") || /^\.\.|(^|\/)node_modules\//.test(inner);
  return isOutside ? "" : inner;
}

/** The nearest file of the project on the stack, unless a package stands in between. */
function caller() {
  const files = new Error().stack.matchAll(/(?:file:\/\/)?(\/[^\n()]+?):\d+:\d+/g);
  const nearest = [...files].find(([whole, path]) => path !== __filename && !/node:/.test(whole) && existsSync(path));
  return nearest ? projectPath(decodeURI(nearest[1])) : "";
}

const attempt = (action, target, by, is_missing) => tell("attempt", { action, target, test, by, is_missing });

/** A proxy keeps what `util.promisify` looks for on the function. */
function before(owner, name, listener) {
  owner[name] = new Proxy(owner[name], {
    apply(plain, self, given) {
      try {
        listener.apply(self, given);
      } catch {
        // It would be thrown in the user's code.
      }
      return Reflect.apply(plain, self, given);
    },
  });
}

function onRead(action) {
  return (file) => {
    if (typeof file === "number" || /\.[cm]?[jt]sx?$|\/node_modules\//.test(file)) return;
    const path = String(file).startsWith("file:") ? fileURLToPath(file) : resolve(String(file));
    const [inner, by] = [projectPath(path), caller()];
    if (!by) return;
    if (!inner || !existsSync(path)) attempt(action, path, by, !existsSync(path));
    else if (action === "read") tell("opened", { path: inner, by });
  };
}

function audit() {
  const net = require("node:net");
  before(fs, "readFileSync", onRead("read"));
  before(fs, "readFile", onRead("read"));
  before(fs.promises, "readFile", onRead("read"));
  before(fs, "existsSync", onRead("find"));
  before(net.Server.prototype, "listen", function () {
    this.once("listening", () => attempt("serve", `localhost:${this.address()?.port}`, ""));
  });
  before(net.Socket.prototype, "connect", (...given) => {
    const [first, second] = given.flat();
    const { port, host } = typeof first === "object" ? first : { port: first, host: second };
    const target = `${typeof host === "string" ? host : "localhost"}:${port}`;
    if (Number(port)) attempt("connect", target, caller());
  });
  for (const name of ["spawn", "spawnSync", "exec", "execSync", "execFile", "execFileSync"]) {
    before(require("node:child_process"), name, () => caller() && attempt("spawn", "", caller()));
  }
  before(process, "exit", (status) => {
    const found = [...new Error().stack.matchAll(/(?:file:\/\/)?(\/[^\n()]+?):(\d+):\d+/g)];
    const frames = found.map(([, path, line]) => [projectPath(decodeURI(path)) || null, Number(line)]);
    if (status) tell("stack", { test: "the command", phase: "exit", type: "SystemExit", frames: frames.reverse() });
  });
  before(process, "dlopen", (_, file) => tell("loaded", { language: "node", native: [projectPath(file) || file] }));
  require("node:module").syncBuiltinESMExports();
}

/** Under `node --test` each file is a process, whose tests are resources that run in turn. */
function followTests() {
  const { createHook, executionAsyncResource } = require("node:async_hooks");
  const file = projectPath(process.argv[1]);
  createHook({
    before() {
      const resource = executionAsyncResource();
      if (resource.constructor?.name === "Test" && resource.parent) test = `${file}::${resource.name}`;
    },
  }).enable();
}

function count(paths) {
  const session = new (require("node:inspector").Session)();
  const [scripts, raised] = [new Map(), []];
  session.connect();
  session.on("Debugger.scriptParsed", ({ params }) => {
    if (/^(file:|\/)/.test(params.url)) scripts.set(params.scriptId, projectPath(params.url));
  });
  session.on("Debugger.paused", ({ params }) => {
    for (const { location } of raised.length < 10000 ? params.callFrames : []) {
      const type = params.data?.className ?? "";
      raised.push([scripts.get(location.scriptId), location.lineNumber + 1, location.columnNumber, type, 1]);
    }
    session.post("Debugger.resume");
  });
  session.post("Debugger.enable");
  session.post("Debugger.setPauseOnExceptions", { state: "all" });
  session.post("Profiler.enable");
  session.post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  process.on("exit", () =>
    session.post("Profiler.takePreciseCoverage", (_, coverage) => {
      for (const path of paths) {
        const loaded = coverage.result.filter((script) => scripts.get(script.scriptId) === path);
        const own = raised.filter(([file]) => file === path).map((found) => found.slice(1));
        const spans = loaded.length ? spansOf(path, loaded.at(-1)) : [];
        tell("counted", { test: "", path, spans: spans ?? [], raised: own, is_whole: !!spans });
      }
    }),
  );
}

/** As lines and columns. Nothing if other text ran, as under Jest. */
function spansOf(path, script) {
  const text = readFileSync(join(copy, path), "utf8");
  const ranges = script.functions.flatMap((found) => found.ranges);
  const surplus = ranges[0].endOffset - text.length;
  const added = `\n\n//# sourceURL=${script.url}`.length; // by Node's own type stripping
  if (![0, -1, added, added - "file://".length].includes(surplus)) return null;
  const starts = [0, ...[...text.matchAll(/\n/g)].map((found) => found.index + 1)];
  const place = (offset) => {
    const line = starts.findLastIndex((start) => start <= offset);
    return [line + 1, offset - starts[line]];
  };
  return ranges.map((range) => [...place(range.startOffset), ...place(range.endOffset), range.count]);
}

const isLauncher = /[\\/](npm|npx|pnpm|yarn|corepack)(-cli)?(\.c?js)?$/.test(process.argv[1] ?? "");
const isRunner = process.execArgv.includes("--test") && !process.env.NODE_TEST_CONTEXT;
if (task && !isLauncher && !isRunner) {
  audit();
  tell("loaded", { language: "node" });
  if (process.env.NODE_TEST_CONTEXT) followTests();
  if (task.witness.has_spies) globalThis.__bonsai_spy__ = require("./node_spy.cjs")(tell);
  const counted = task.witness.counted.filter((path) => /\.[cm]?[jt]sx?$/.test(path));
  const canCount = process.features.inspector && require("node:worker_threads").isMainThread;
  if (counted.length && canCount) count(counted);
}
