// Calls to the server. The token travels only in a header.

import { parseExactly, token } from "./session.js";

export const runPath = (id, rest = "") => `runs/${encodeURIComponent(id)}${rest}`;

export async function request(path, { headers, ...options } = {}) {
  const offline = document.getElementById("offline");
  const sent = token.get();
  let response;
  try {
    response = await fetch(`api/${path}`, {
      ...options,
      headers: { ...headers, Authorization: `Bearer ${sent}` },
    });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    offline.textContent = "The server does not answer. What you see may be out of date.";
    throw new Error("The server does not answer. Check that `doggedly serve` is running.");
  }
  offline.textContent = "";
  if (response.ok) return response;
  if (response.status === 401 && sent && sent === token.get()) token.drop();
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The server answered ${response.status}.`);
}

export const getText = async (path) => (await request(path)).text();

export const get = async (path) => parseExactly(await getText(path));

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
