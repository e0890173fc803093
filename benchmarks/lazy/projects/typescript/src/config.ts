export interface Config {
  workers: number;
  retry: { attempts: number; delay: string };
}

export const DEFAULTS: Config = { workers: 4, retry: { attempts: 3, delay: "5s" } };

export function loadConfig(text: string): Config {
  return { ...DEFAULTS, ...JSON.parse(text) };
}
