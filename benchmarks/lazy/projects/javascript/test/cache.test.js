import assert from "node:assert/strict";
import { test } from "node:test";
import { Cache } from "../src/cache.js";

test("keeps a value", () => {
  const cache = new Cache();
  cache.set("a", 1);
  assert.equal(cache.get("a"), 1);
});

test("drops the oldest entry when full", () => {
  const cache = new Cache({ limit: 2 });
  for (const key of ["a", "b", "c"]) cache.set(key, key);
  assert.deepEqual([cache.get("a"), cache.get("b"), cache.get("c")], [undefined, "b", "c"]);
});
