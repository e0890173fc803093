import assert from "node:assert/strict";
import { test } from "node:test";
import * as files from "../src/files.js";

test("finds a file in the folder", () => {
  assert.equal(files.resolveFile("/srv/public", "/app.js"), "/srv/public/app.js");
});

test("knows common types", () => {
  assert.equal(files.contentType("a.css"), "text/css");
  assert.equal(files.contentType("a.bin"), "application/octet-stream");
});
