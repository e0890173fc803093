import { expect, test } from "vitest";
import * as config from "../src/config";

test("fills in defaults", () => {
  expect(config.loadConfig('{"workers": 8}')).toEqual({ workers: 8, retry: { attempts: 3, delay: "5s" } });
});
