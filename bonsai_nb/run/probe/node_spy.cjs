// Tells whether an expression gives real values, or only nothing and its own defaults, as spy.py does.
"use strict";

function isNothing(value) {
  if (typeof value === "string") return ["", "undefined", "null", "NaN"].includes(value.trim());
  const isPlain = Array.isArray(value) || value?.constructor === Object;
  return isPlain ? Object.keys(value).length === 0 : !value && value !== false;
}

module.exports = (tell) => {
  const working = new Set();
  const empty = []; // which may yet be filled
  process.on("exit", () => {
    for (const [number, value] of empty) tell("spied", { number, is_default: isNothing(value) });
  });
  return (number, isUsed, value, defaults) => {
    if (working.has(number)) return value;
    let isDefault = false;
    try {
      isDefault = Boolean(isUsed) && (isNothing(value) || defaults().includes(value));
    } catch {
      // A default that is not set yet is not the one that was given.
    }
    if (!isDefault) working.add(number);
    else if (isNothing(value) && empty.length < 100) empty.push([number, value]);
    tell("spied", { number, is_default: isDefault });
    return value;
  };
};
