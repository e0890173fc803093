// Shows the view that the address names.

import { field, fill, form, h, problem, quiet } from "./dom.js";
import { runList } from "./list.js";
import { runView } from "./run.js";
import { memory, token } from "./session.js";
import { startForm } from "./start.js";

const main = document.querySelector("main");
const place = memory("place");
let leaving = new AbortController();

function signIn(refused) {
  const input = h("input", { type: "password", required: true, autocomplete: "off", pattern: "[ -~]+" });
  function send() {
    token.set(input.value.trim());
    show();
  }
  token.ask();
  return h(
    "section",
    { class: "narrow" },
    h("h1", { tabindex: -1 }, "Sign in"),
    quiet("Give the token that the server printed when it started, or its DOGGEDLY_TOKEN."),
    refused && problem(new Error("The server refused that token. A restart may have made a new one.")),
    form(send, field("Token", input), h("button", { class: "primary" }, "Sign in")),
  );
}

function view(signal, refused) {
  if (!JSON.rawJSON) throw new Error("This browser is too old to keep long numbers exact. Update it.");
  if (!token.get()) return signIn(refused);
  const [, section, id] = location.hash.split("?")[0].split("/");
  if (section === "runs" && id) return runView(decodeURIComponent(id), signal);
  return section === "new" ? startForm() : runList(signal);
}

async function show(event) {
  if (location.hash.startsWith("#token=")) {
    token.set(location.hash.slice("#token=".length));
    history.replaceState(null, "", place.get() ?? "#/");
  }
  place.set(location.hash || "#/");
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  let content;
  try {
    content = await view(signal, event?.type === "signedout");
  } catch (error) {
    const again = h("p", {}, h("button", { onclick: () => show() }, "Try again"));
    content = [h("h1", { tabindex: -1 }, "This cannot be shown"), problem(error), again];
  }
  if (signal.aborted) return;
  const heading = fill(main, content).querySelector("h1");
  document.title = `${heading.textContent} · doggedly`;
  const { scroll = 0, link } = history.state ?? {};
  ([...main.querySelectorAll("a")].find((each) => each.hash === link) ?? heading).focus({
    preventScroll: true,
  });
  scrollTo(0, scroll);
}

// So that Back returns to the link that was followed.
function noteThePlace({ target }) {
  const link = target.closest("a")?.hash;
  if (link) history.replaceState({ scroll: scrollY, link }, "");
}

history.scrollRestoration = "manual";
addEventListener("click", noteThePlace);
for (const type of ["hashchange", "signedout", "signedin"]) addEventListener(type, show);
show();
