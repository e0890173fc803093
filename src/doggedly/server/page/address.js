// A view's choices, such as its filter or its tab, kept in the address after a question mark.

import { memory } from "./session.js";

export const chosen = () => new URLSearchParams(location.hash.split("?")[1]);

export function choose(choices) {
  const query = new URLSearchParams(choices.filter(([, value]) => value)).toString();
  const address = `${location.hash.split("?")[0] || "#/"}${query && `?${query}`}`;
  history.replaceState(null, "", address);
  memory("place").set(address);
}
