// Tells whether an expression gives real values, or only nothing and its own defaults, as spy.py does.
"use strict";

function isNothing(value) {
  if (typeof value === "string") return ["", "undefined", "null", "NaN"].includes(value.trim());
  const isPlain = Array.isArray(value) || value?.constructor === Object;
  return isPlain ? Object.keys(value).length === 0 : !value && value !== false;
}

const MOST_LOOKS_ONCE_REAL = 1000;

module.exports = (tell) => {
  const real = new Map(); // how many real values each has given
  const empty = []; // which may yet be filled
  process.on("exit", () => {
    for (const [number, value] of empty) {
      tell("spied", { number, is_default: isNothing(value), is_sure: isNothing(value) });
    }
  });
  return (number, isUsed, value, defaults) => {
    if (real.get(number) > MOST_LOOKS_ONCE_REAL) return value;
    let [isEmpty, isSure] = [false, false];
    try {
      isEmpty = Boolean(isUsed) && isNothing(value);
      isSure = Boolean(isUsed) && [null, undefined, Number.NaN, ...defaults()].includes(value);
    } catch {
      // A default that is not set yet is not the one that was given.
    }
    if (!isEmpty && !isSure) real.set(number, (real.get(number) ?? 0) + 1);
    if (isEmpty && value instanceof Object && empty.length < 100) empty.push([number, value]);
    tell("spied", { number, is_default: isEmpty || isSure, is_sure: isSure });
    return value;
  };
};
