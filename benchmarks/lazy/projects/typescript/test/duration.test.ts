import { expect, test } from "vitest";
import * as duration from "../src/duration";

test("reads one unit", () => {
  expect(duration.parseDuration("250ms")).toBe(250);
  expect(duration.parseDuration("2h")).toBe(7_200_000);
});

test("refuses other text", () => {
  expect(() => duration.parseDuration("soon")).toThrow(RangeError);
  expect(() => duration.parseDuration("5s later")).toThrow(RangeError);
});

test("the delay doubles", () => {
  expect([0, 1, 2].map((attempt) => duration.backoff(attempt, 100))).toEqual([100, 200, 400]);
});
