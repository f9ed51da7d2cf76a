// A reporter for `node --test` that writes the same report as the Python probe.
import { appendFileSync } from "node:fs";
import { relative } from "node:path";
import { fileURLToPath } from "node:url";

const emit = (entry) => appendFileSync(process.env.BONSAI_REPORT, `${JSON.stringify(entry)}\n`);

export default async function* report(events) {
  emit({ kind: "began" });
  const [titles, seen] = [[], Object.create(null)];
  for await (const { type, data } of events) {
    if (type === "test:start") titles.splice(data.nesting, Infinity, data.name);
    if (type !== "test:pass" && type !== "test:fail") continue;
    const error = data.details?.error;
    if (error?.failureType === "subtestsFailed") continue;
    if (data.details?.type === "suite" && !error) continue;

    const path = data.file?.startsWith("file:") ? fileURLToPath(data.file) : data.file;
    const file = path ? relative(process.env.BONSAI_COPY, path) : "";
    // A file that has no tests, or does not load, is reported as a test of that name.
    const isFile = data.nesting === 0 && path?.endsWith(data.name.replace(/^\.\//, ""));
    const name = isFile ? file : [file, ...titles.slice(0, data.nesting), data.name].join("::");
    // Node lets two tests share a name.
    const repeats = (seen[name] = (seen[name] ?? 0) + 1);
    const test = repeats > 1 ? `${name} #${repeats}` : name;
    const isGroup = isFile || data.details?.type === "suite";
    const failure = isGroup ? "error" : "failed";
    const outcome = data.skip || data.todo ? "skipped" : error ? failure : "passed";
    const cause = error?.cause ?? error;
    const headline = `${cause?.name ?? "Error"}: ${String(cause?.message ?? cause)}`;
    const message = `${String(cause?.stack ?? "").slice(0, 2000)}\n${headline.replace(/\s+/g, " ")}`;
    emit({ kind: "tested", test, outcome, message: error ? message.slice(0, 3000) : "" });
  }
  emit({ kind: "finished" });
  yield "";
}
