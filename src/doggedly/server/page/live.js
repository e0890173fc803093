// Keeping a view up to date until its signal says that the person has left it.

import { getText, request, runPath } from "./api.js";

// Calls `work` now and then. The function that it returns cuts the current pause short.
export function repeat(work, milliseconds, signal) {
  let wake = () => {};
  let hurry = false;
  (async () => {
    while (!signal.aborted) {
      hurry = false;
      if (!document.hidden) await work().catch(() => {}); // the bar says when the server is away
      if (hurry) continue;
      await new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, milliseconds);
      });
    }
  })();
  return () => {
    hurry = true;
    wake();
  };
}

const parsed = (lines) =>
  lines.filter((line) => line.startsWith("data:")).map((line) => JSON.parse(line.slice(5)));

export const loggedSoFar = async (id, after) =>
  parsed((await getText(runPath(id, `/events?follow=false&after=${after}`))).split("\n"));

// EventSource cannot send a token, so the stream is read here. `onEvents` gets each event once, in order.
export function follow(id, onEvents, signal) {
  let last = 0;
  async function read() {
    // A browser has only six connections to a server, so a hidden tab gives its own back.
    const hidden = new AbortController();
    const until = AbortSignal.any([signal, hidden.signal]);
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: until });
    try {
      const response = await request(runPath(id, "/events"), {
        headers: { "Last-Event-ID": last },
        signal: until,
      });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      let rest = "";
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        const lines = (rest + chunk.value).split("\n");
        rest = lines.pop();
        const events = parsed(lines);
        if (events.length) {
          last = events.at(-1).id;
          onEvents(events);
        }
      }
    } finally {
      hidden.abort();
    }
  }
  return repeat(read, 2000, signal);
}
