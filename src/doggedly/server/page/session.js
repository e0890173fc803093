// What a tab remembers: the token, its place and unsent text. All of it goes when the tab is closed.

// A link that is opened in a new tab starts with nothing, so it asks the other tabs for the token.
const tabs = new BroadcastChannel("doggedly");
let refused = null;

export const token = {
  get: () => sessionStorage.getItem("token"),
  ask: () => tabs.postMessage(null),
  set(value) {
    sessionStorage.setItem("token", value);
    tabs.postMessage(value);
  },
  drop() {
    refused = token.get();
    sessionStorage.removeItem("token");
    dispatchEvent(new Event("signedout"));
  },
};

tabs.onmessage = ({ data }) => {
  if (!data && token.get()) tabs.postMessage(token.get());
  if (!data || token.get() || data === refused) return;
  sessionStorage.setItem("token", data);
  dispatchEvent(new Event("signedin"));
};

// JSON.parse would round 1234567890123456789, so such a number is kept as its own digits.
export const parseExactly = (text) =>
  JSON.parse(text, (_, value, { source }) =>
    typeof value === "number" && Math.abs(value) > Number.MAX_SAFE_INTEGER ? JSON.rawJSON(source) : value,
  );

export const memory = (key) => ({
  get: () => parseExactly(sessionStorage.getItem(`kept:${key}`)),
  drop: () => sessionStorage.removeItem(`kept:${key}`),
  set(value) {
    try {
      sessionStorage.setItem(`kept:${key}`, JSON.stringify(value));
    } catch {
      // The storage is full. The text is still in its field.
    }
  },
});

// Keeps what is typed in a form until it has been sent. A plan's or a call's editor keeps its own.
export function remembered(key, form) {
  const kept = memory(key);
  const controls = [...form.querySelectorAll("input, textarea, select")].filter(
    (each) => !each.closest(".editor"),
  );
  const part = (control) => (control.type === "checkbox" ? "checked" : "value");
  const before = kept.get();
  if (before?.length === controls.length) controls.forEach((each, n) => (each[part(each)] = before[n]));
  form.addEventListener("input", () => kept.set(controls.map((each) => each[part(each)])));
  form.addEventListener("sent", kept.drop);
  return form;
}
