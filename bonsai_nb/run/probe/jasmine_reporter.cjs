"use strict";
const { emit, tested } = require("./js_report.cjs");

const print = process.stdout.write.bind(process.stdout);

function ended(name, outcome, [failure]) {
  // Jasmine writes a thrown error's name into its message.
  const [, kind, message] = failure?.message.match(/^(?:(\w*Error): )?(.*)$/s) ?? [];
  tested(name, outcome, failure && { name: kind, message, stack: failure.stack });
  print(`${outcome}: ${name}\n${failure ? `${failure.message}\n${failure.stack}\n` : ""}`);
}

module.exports = class Reporter {
  jasmineStarted() {
    emit({ kind: "began" });
  }

  specDone({ fullName, status, failedExpectations }) {
    ended(fullName, ["passed", "failed"].includes(status) ? status : "skipped", failedExpectations);
  }

  suiteDone({ fullName, failedExpectations }) {
    if (failedExpectations.length) ended(fullName, "error", failedExpectations);
  }

  jasmineDone({ failedExpectations }) {
    if (failedExpectations.length) ended("the test session", "error", failedExpectations);
    emit({ kind: "finished" });
  }
};
