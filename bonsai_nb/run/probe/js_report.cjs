// What the reporters for Mocha and Jasmine share: they write the same report as the Python probe.
"use strict";
// Taken now, since a test may put something else in their place.
const { appendFileSync } = require("node:fs");
const { stringify } = JSON;
const report = process.env.BONSAI_REPORT;

const emit = (entry) => appendFileSync(report, `${stringify(entry)}\n`);
const seen = new Map();

function tested(name, outcome, error) {
  seen.set(name, (seen.get(name) ?? 0) + 1); // two tests may share a name
  const test = seen.get(name) > 1 ? `${name} #${seen.get(name)}` : name;
  const headline = `${error?.name ?? "AssertionError"}: ${error?.message}`.replace(/\s+/g, " ");
  const stack = String(error?.stack ?? "").slice(0, 2000);
  emit({ kind: "tested", test, outcome, message: error ? `${stack}\n${headline.slice(0, 900)}` : "" });
}

module.exports = { emit, tested };
