import { type Job, listJobs, nextJob } from "./jobs";

export function statusLine(jobs: Job[], tenant: string): string {
  const own = listJobs(jobs, tenant);
  return `${own.length} jobs, next: ${nextJob(own)?.id ?? "none"}`;
}
