// Calls to the server. The token lives in this tab's storage and travels only in a header.

export const token = {
  get: () => sessionStorage.getItem("token"),
  set: (value) => sessionStorage.setItem("token", value),
};

export const runPath = (id, rest = "") => `runs/${encodeURIComponent(id)}${rest}`;

export async function request(path, { headers, ...options } = {}) {
  const offline = document.getElementById("offline");
  let response;
  try {
    response = await fetch(`api/${path}`, {
      ...options,
      headers: { ...headers, Authorization: `Bearer ${token.get()}` },
    });
  } catch (error) {
    if (options.signal?.aborted) throw error;
    offline.textContent = "The server does not answer. What you see may be out of date.";
    throw new Error("The server does not answer. Check that `doggedly serve` is running.");
  }
  offline.textContent = "";
  if (response.ok) return response;
  if (response.status === 401 && token.get()) {
    sessionStorage.removeItem("token");
    dispatchEvent(new Event("signedout"));
  }
  const body = await response.json().catch(() => ({}));
  throw new Error(body.detail ?? `The server answered ${response.status}.`);
}

export const get = async (path) => (await request(path)).json();

export const getText = async (path) => (await request(path)).text();

export async function post(path, body = {}) {
  const headers = { "Content-Type": "application/json" };
  return (await request(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
}
