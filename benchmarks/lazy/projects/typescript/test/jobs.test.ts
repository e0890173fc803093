import { expect, test } from "vitest";
import * as jobs from "../src/jobs";

function job(id: number, more: Partial<jobs.Job> = {}): jobs.Job {
  return { id, tenant: "acme", priority: 0, state: "queued", ...more };
}

test("lists a tenant's jobs", () => {
  expect(jobs.listJobs([job(1), job(2)], "acme").map((each) => each.id)).toEqual([1, 2]);
});

test("takes the first queued job", () => {
  expect(jobs.nextJob([job(1, { state: "done" }), job(2), job(3)])?.id).toBe(2);
});

test("gives one page", () => {
  expect(jobs.paginate([1, 2, 3, 4], 2, 2)).toEqual({ items: [3, 4], pages: 2 });
});
