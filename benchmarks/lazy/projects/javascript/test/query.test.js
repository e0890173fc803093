import assert from "node:assert/strict";
import { test } from "node:test";
import { parseQuery, stringifyQuery } from "../src/query.js";

test("reads pairs", () => {
  assert.deepEqual(parseQuery("?a=1&b=two%20words"), { a: "1", b: "two words" });
});

test("a key with no value is empty", () => {
  assert.deepEqual(parseQuery("debug"), { debug: "" });
});

test("writes pairs", () => {
  assert.equal(stringifyQuery({ a: 1, q: "x&y" }), "a=1&q=x%26y");
});
