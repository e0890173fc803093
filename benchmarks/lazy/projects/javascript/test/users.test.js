import assert from "node:assert/strict";
import { test } from "node:test";
import * as users from "../src/users.js";

const ada = { name: "Ada", email: "ada@example.com" };

function memoryStore(rows = []) {
  return {
    rows,
    findByEmail: async (email) => rows.find((row) => row.email === email),
    insert: async (user) => ({ ...user, id: rows.push(user) }),
  };
}

test("names what is missing", () => {
  assert.deepEqual(users.validateUser({}), ["name is required", "email is required"]);
});

test("stores a valid user", async () => {
  assert.equal((await users.createUser(memoryStore(), ada)).id, 1);
});

test("a profile has the name", () => {
  assert.equal(users.publicProfile({ ...ada, id: 1 }).name, "Ada");
});
