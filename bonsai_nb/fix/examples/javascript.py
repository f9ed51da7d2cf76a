"""Writes an example as a trial for Node, and with its plan as a test."""

import json
import re
from collections.abc import Iterator

from bonsai_nb.core.paths import ONLY_DIFFERS
from bonsai_nb.fix.examples.example import Example
from bonsai_nb.fix.examples.library import Library
from bonsai_nb.fix.examples.matching import is_literal
from bonsai_nb.fix.examples.plan import ANY_ERROR, Claim, Plan, Refusal
from bonsai_nb.languages.snippets import TopLevel, free_names, indented

_RUN = """\
const root = process.cwd();

// What a shell command prints. It must not crash.
function run(command) {
  const options = { shell: true, encoding: "utf8", env: { ...process.env, ROOT: root } };
  const done = childProcess.spawnSync(command, { ...options, timeout: SECONDS * 1000 });
  run.status = done.status;
  if (/^\\s+at .*:\\d+:\\d+/m.test(done.stderr)) throw new Error(done.stderr);
  return done.stdout + done.stderr;
}"""
_PRINTED = """\
async function printedBy(work) {
  const log = console.log;
  let printed = "";
  console.log = (...values) => (printed += `${util.format(...values)}\\n`);
  try {
    await work();
  } finally {
    console.log = log;
  }
  return printed;
}"""
_IS_SLIP = """\
// JavaScript raised it, and no `new TypeError()` or the like made it.
function isSlip(error) {
  const frame = /^ +at (?:.*[(])?(?:file:..)?([/].*?):([0-9]+):([0-9]+)/m;
  const [, file, row, column] = String(error?.stack).match(frame) ?? [];
  const lines = file && fs.existsSync(file) ? fs.readFileSync(file, "utf8").split("\\n") : [];
  const isMade = /^(new |[A-Za-z]*Error[(])/.test((lines[row - 1] ?? "").slice(column - 1));
  const isMissing = /^ReferenceError|is not a constructor$|Cannot find module/.test(String(error));
  return isMissing || (["TypeError", "RangeError"].includes(error?.constructor?.name) && !isMade);
}"""
_TRIAL = """\
let __step = 0, __printed = "";
console.log = (...values) => { __printed += __util.format(...values) + "\\n"; };
const __cut = (text) => text.length > 2000 ? text.slice(0, 1000) + "…" + text.slice(-1000) : text;
function __tell(found) {
  const line = JSON.stringify({ step: __step++, printed: __cut(__printed), ...found });
  __fs.writeSync(1, "\\n" + MARK + line + "\\n");
  __printed = "";
}
function __value(value) {
  const text = __cut(__util.format("%s", typeof value === "string" ? value : __util.inspect(value)));
  __tell({ text, repr: __cut(__util.inspect(value)), is_text: typeof value === "string" });
}
function __error(error) {
  const errors = [...new Set([error?.name, error?.constructor?.name, "Error"])].filter(Boolean);
  const is_own = /bonsai_repro_steps/.test(String(error?.stack).match(/^ +at .*/m)?.[0] ?? "");
  __tell({ errors, message: __cut(String(error?.message ?? error)), is_own, is_slip: isSlip(error) });
}
process.on("uncaughtException", (error) => { __step = Math.min(__step, LAST); __error(error); process.exit(); });"""
_BUILT_IN = {"assert": "node:assert", "childProcess": "node:child_process", "fs": "node:fs"}
_BUILT_IN |= {"os": "node:os", "path": "node:path", "util": "node:util", "test": "node:test"}
_BUILT_IN["vm"] = "node:vm"


def suffix_for(example: Example, library: Library) -> str:
    imports = [step.code for step in example.steps if step.kind == "import"]
    if any(line.startswith("import") for line in imports):
        return ".js" if library.is_module else ".mjs"
    return ".cjs" if library.is_module else ".js"


def _loading(name: str, module: str, is_module: bool) -> str:
    if is_module:
        return f'import {name} from "{module}";'
    return f'const {name} = require("{module}");'


def _with_imports(text: str, is_module: bool, has_globals: bool = False) -> str:
    """The modules of Node's that our own lines use."""
    needed = free_names(text, "javascript").keys() - ({"test"} if has_globals else set())
    lines = [_loading(n, module, is_module) for n, module in _BUILT_IN.items() if n in needed]
    if is_module and "require" in needed:
        lines.append('import { createRequire } from "node:module";')
        lines.append("const require = createRequire(import.meta.url);")
    return "\n".join([*lines, text]) + "\n"


def _folder(example: Example) -> Iterator[str]:
    if example.needs_a_folder:
        yield 'process.chdir(fs.mkdtempSync(path.join(os.tmpdir(), "example-")));'
    for name, data in example.files.items():
        if "/" in name:
            yield f"fs.mkdirSync(path.dirname({json.dumps(name)}), {{ recursive: true }});"
        yield f'fs.writeFileSync({json.dumps(name)}, {json.dumps(data.decode("latin-1"))}, "latin1");'


def _closed(code: str) -> str:
    return code if code.endswith(";") else f"{code};"


def trial_script(example: Example, library: Library, mark: str) -> str:
    is_module = any(s.kind == "import" and s.code.startswith("import") for s in example.steps)
    top = [_loading(f"__{name}", f"node:{name}", is_module) for name in ("fs", "util")]
    top.append(
        _TRIAL.replace("MARK", json.dumps(mark)).replace("LAST", str(len(example.steps) - 1))
    )
    top.append(_IS_SLIP.replace("fs.", "__fs."))
    body = list(_folder(example))
    for step in example.steps:
        if step.kind == "import":
            top.append(_closed(step.code))
            body.append("__tell({});")
        elif step.expression and example.is_session:
            body.append(
                f"try {{ __value({step.expression}); }} catch (error) {{ __error(error); }}"
            )
        elif step.expression:
            body.append(f"__value({step.expression});")
        else:
            body.append(f"{_closed(step.code)}\n__tell({{}});")
    top += [_RUN.replace("SECONDS", "0")] if example.is_shell else []
    text = "\n".join([*top, "(async () => {", *body, "})().catch(__error);"])
    return library.relocated(_with_imports(text, is_module), "")


def write_test(example: Example, plan: Plan, library: Library, folder: str, runner: str) -> str:
    """`runner` is the project's: "jest", "vitest", or anything else for Node's own."""
    imports = [_closed(step.code) for step in example.steps if step.kind == "import"]
    is_module = any(line.startswith("import") for line in imports)
    kept = {
        n: s for n, s in enumerate(example.steps) if n not in plan.left_out and s.kind != "import"
    }
    if example.defines_tests:
        parts = [step.code for step in kept.values()]
    else:
        body = _steps(kept, plan)
        if plan.seconds and not example.is_shell:  # a test's own timeout cannot stop a loop
            limit = f"{{ timeout: {int(plan.seconds * 1000)} }}"
            work = _block("const work = async () => {", body, "};")
            body = [work, f'await vm.runInNewContext("work()", {{ work }}, {limit});']
        if example.needs_a_folder:
            back = ["} finally {", "  process.chdir(before);", "}"]
            body = [
                "const before = process.cwd();",
                _block("try {", [*_folder(example), *body], "\n".join(back)),
            ]
        name = ONLY_DIFFERS if plan.only_differs else "example"
        parts = [_RUN.replace("SECONDS", str(plan.seconds))] if example.is_shell else []
        parts += [_IS_SLIP] if "isSlip" in "".join(body) else []
        parts += [_PRINTED] if "printedBy" in "".join(body) else []
        parts.append(_block(f'test("{name}", async () => {{', body, "});"))
    if runner == "vitest" and is_module and not re.search("vitest|node:test", "".join(imports)):
        imports.insert(0, 'import { expect, test } from "vitest";')
    has_globals = runner == "jest" and not is_module
    text = "\n\n".join(filter(None, ["\n".join(imports), *parts]))
    return library.relocated(_with_imports(text, is_module, has_globals), folder)


def _matcher(refusal: Refusal) -> str:
    if refusal.message:
        name, message = json.dumps(refusal.error), json.dumps(refusal.message)
        is_right = f"error.name === {name} && error.message === {message}"
        return f"(error) => {{ assert.ok({is_right}, `It gets ${{error}}`); return true; }}"
    if refusal.error != ANY_ERROR:
        return f"{{ name: {json.dumps(refusal.error)} }}"
    kind, message = refusal.instead_of or ("", "")
    said = "error?.message ?? error" if message else "error"
    is_new = f" && !String({said}).startsWith({json.dumps(message or kind)})" if kind else ""
    if refusal.is_optional and message:  # a better message may begin as this one does
        is_new = f' && String({said}).split("\\n")[0] !== {json.dumps(message)}'
    # Node's own message would quote the error on a line by itself, as if the test had crashed.
    return f"(error) => {{ assert.ok(!isSlip(error){is_new}, `It gets ${{error}}`); return true; }}"


def _steps(kept: dict[int, TopLevel], plan: Plan) -> list[str]:
    claims = {claim.steps.start: claim for claim in (*plan.expected, *plan.reported)}
    is_gathered = len(plan.reported) > 1 or plan.is_one_of
    lines = ["const results = [];"] if is_gathered else []
    others = []
    pending = dict(kept)
    while pending:
        number = min(pending)
        step = pending.pop(number)
        claim = claims.get(number)
        if refusal := next((each for each in plan.refusals if number in each.steps), None):
            inner = [step, *(pending.pop(n) for n in refusal.steps if n in pending)]
            work = [f"await {s.expression};" if s.expression else _closed(s.code) for s in inner]
            closing = f"}}, {_matcher(refusal)});"
            opening = "await assert.rejects(async () => {"
            if refusal.is_optional:
                opening, closing = "await (async () => {", f"}})().catch({_matcher(refusal)});"
            lines.append(_block(opening, work, closing))
            continue
        if claim is None:
            lines.append(_closed(step.code))
            continue
        subject = step.expression
        if claim.form == "printed":
            inner = [step, *(pending.pop(n) for n in claim.steps if n in pending)]
            subject = _block(
                "(await printedBy(async () => {", [_closed(s.code) for s in inner], "}))"
            )
        left, right = _sides(claim, subject)
        if is_gathered:
            lines.append(f"results.push({left});")
            others.append(right)
        elif (
            claim.form == "either" and claim.text.startswith(("[", "{")) and is_literal(claim.text)
        ):
            # It may be data or JSON, and there is no result yet to tell which.
            right = f"[{claim.text}, {json.dumps(claim.text)}]"
            lines.append(f"const actual = {subject};")
            is_same = "(right) => util.isDeepStrictEqual(actual, right)"
            lines.append(f"assert.ok({right}.some({is_same}), util.inspect(actual));")
        elif claim.relation == "has the line":
            lines.append(f"assert.ok({left}.split('\\n').includes({json.dumps(claim.text)}));")
        elif claim.relation in ("holds", "holds the lines"):
            left = left if claim.relation == "holds" else f'"\\n" + {left} + "\\n"'
            lines.append(f"assert.match({left}, new RegExp({json.dumps(re.escape(claim.text))}));")
        else:
            lines.append(
                f"assert.{'notDeepStrictEqual' if plan.reported else 'deepStrictEqual'}({left}, {right});"
            )
    if plan.is_one_of:
        lines.append(
            f"assert.ok(results.some((r) => util.isDeepStrictEqual(r, {others[0]})), util.inspect(results));"
        )
    elif is_gathered:
        lines.append(f"assert.notDeepStrictEqual(results, [{', '.join(others)}]);")
    return lines


def _sides(claim: Claim, subject: str) -> tuple[str, str]:
    if claim.form == "value":
        return subject, claim.text
    if claim.form != "printed" and not claim.is_text:
        subject = f"util.{'inspect' if claim.form == 'repr' else 'format'}({subject})"
    if claim.relation == "is the file":
        return f'{subject}.replace(/\\n+$/, "")', json.dumps(claim.text)
    if claim.relation == "has the words of":
        return f"{subject}.trim().split(/\\s+/)", json.dumps(claim.text.split())
    return f"{subject}.trim()" if claim.is_stripped else subject, json.dumps(claim.text)


def _block(opening: str, body: list[str], closing: str) -> str:
    return "\n".join([opening, *(indented(code, "  ", "javascript") for code in body), closing])
