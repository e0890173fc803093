// Node's module hooks for isolation.cjs. Before Node 22.15 they run in a thread of their own.
"use strict";
const MARK = "doggedly=";
const resolved = new Map();
let generation, kept;

exports.initialize = (data) => void ({ generation, kept } = data);

exports.resolve = (specifier, context, next) => {
  const parent = context.parentURL ?? "";
  // A runner imports its own parts by name, and what the tests ask for by its path.
  const isRunners = kept.test(parent) && !/^(file:|\/)/.test(specifier);
  if (isRunners || [...context.conditions].includes("require")) return next(specifier, context);
  const key = `${parent.split("?")[0]} ${specifier}`;
  const marked = (found) => {
    if (!found.url.startsWith("file:") || kept.test(found.url) || found.url.includes(MARK))
      return { ...found, shortCircuit: true };
    if (found.url.includes("/node_modules/")) resolved.set(key, found);
    const url = `${found.url}${found.url.includes("?") ? "&" : "?"}${MARK}${Atomics.load(generation, 0)}`;
    return { ...found, url, shortCircuit: true };
  };
  const found = resolved.get(key) ?? next(specifier, context);
  return found.then ? found.then(marked) : marked(found);
};
