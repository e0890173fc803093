// Shows the view that the address names.

import { token } from "./api.js";
import { field, fill, form, h, problem, quiet } from "./dom.js";
import { runList } from "./list.js";
import { runView } from "./run.js";
import { startForm } from "./start.js";

const main = document.querySelector("main");
let leaving = new AbortController();

function signIn(refused) {
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  function send() {
    token.set(input.value.trim());
    show();
  }
  return h(
    "section",
    { class: "narrow" },
    h("h1", { tabindex: -1 }, "Sign in"),
    quiet("Give the token that the server printed when it started, or its DOGGEDLY_TOKEN."),
    refused && problem(new Error("The server refused that token.")),
    form(send, field("Token", input), h("button", { class: "primary" }, "Sign in")),
  );
}

function view(signal, refused) {
  if (!token.get()) return signIn(refused);
  const [, section, id] = location.hash.split("/");
  if (section === "runs" && id) return runView(decodeURIComponent(id), signal);
  return section === "new" ? startForm() : runList(signal);
}

async function show(event) {
  if (location.hash.startsWith("#token=")) {
    token.set(location.hash.slice("#token=".length));
    history.replaceState(null, "", "#/");
  }
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  let content;
  try {
    content = await view(signal, event?.type === "signedout");
  } catch (error) {
    content = [h("h1", { tabindex: -1 }, "This cannot be shown"), problem(error)];
  }
  if (signal.aborted) return;
  const heading = fill(main, content).querySelector("h1");
  document.title = `${heading.textContent} · doggedly`;
  scrollTo(0, 0);
  heading.focus({ preventScroll: true });
}

addEventListener("hashchange", show);
addEventListener("signedout", show);
show();
