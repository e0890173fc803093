export interface Job {
  id: number;
  tenant: string;
  priority: number;
  state: "queued" | "running" | "done" | "failed";
}

export function listJobs(jobs: Job[], tenant: string): Job[] {
  return jobs.filter((job) => job.tenant === tenant);
}

export function nextJob(jobs: Job[]): Job | undefined {
  return jobs.find((job) => job.state === "queued");
}

export function paginate<T>(items: T[], page: number, size: number): { items: T[]; pages: number } {
  const start = (page - 1) * size;
  return { items: items.slice(start, start + size), pages: Math.floor(items.length / size) };
}
