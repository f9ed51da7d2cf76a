// With the reporter option only=PATH, the tests of other files are left out, and their hooks kept.
"use strict";
const { relative, resolve } = require("node:path");
const { emit, tested } = require("./js_report.cjs");

const copy = process.env.BONSAI_COPY;
const fileOf = (test) => (test.file ? relative(copy, test.file) : "");
const nameOf = (test) => [fileOf(test), ...test.titlePath()].filter(Boolean).join("::");

module.exports = function Reporter(runner, options) {
  const only = options.reporterOptions?.only;
  const isWanted = (test) => !only || !test.file || test.file === resolve(only);
  runner.suite.suites = runner.suite.suites.filter(isWanted);
  runner.suite.tests = runner.suite.tests.filter(isWanted);

  const print = process.stdout.write.bind(process.stdout);
  const ended = (outcome) => (test, error) => {
    if (!isWanted(test) && test.type !== "hook") return;
    tested(nameOf(test), error && test.type === "hook" ? "error" : outcome, error);
    print(`${outcome}: ${test.fullTitle()}\n${error ? `${error.stack ?? error}\n` : ""}`);
  };
  runner.on("start", () => emit({ kind: "began" }));
  runner.on("pass", ended("passed"));
  runner.on("pending", ended("skipped"));
  runner.on("fail", ended("failed"));
  runner.on("end", () => emit({ kind: "finished" }));
};
