// Every page works without this. It adds refreshing in place, the live log and the rule's preview.
"use strict";

const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function get(url) {
  const response = await fetch(url, { headers: { "X-Refresh": "1" }, signal: AbortSignal.timeout(30000) });
  if (!response.ok || response.redirected) throw new Error(response.statusText);
  return response;
}

// What a control does, by which it is found again among the new elements.
const purpose = (element) => element.form?.getAttribute("action") ?? element.getAttribute("href") ?? element.tagName;

let pressed = false;
addEventListener("pointerdown", () => (pressed = true));
for (const name of ["pointerup", "pointercancel", "contextmenu"]) addEventListener(name, () => (pressed = false));

// Left for the next time if it would spoil a click or a selection.
function replace(region, fresh) {
  if (!fresh || region.innerHTML === fresh.innerHTML) return;
  const selection = getSelection();
  if (pressed || (!selection.isCollapsed && selection.containsNode(region, true))) return;
  const focused = region.contains(document.activeElement) && purpose(document.activeElement);
  const scrolled = [...region.querySelectorAll("pre")].map((pre) => pre.scrollTop);
  region.replaceChildren(...fresh.childNodes);
  region.querySelectorAll("pre").forEach((pre, place) => (pre.scrollTop = scrolled[place] ?? 0));
  const controls = focused ? region.querySelectorAll("a:not([tabindex]), button, pre") : [];
  [...controls].find((control) => purpose(control) === focused)?.focus({ preventScroll: true });
}

async function keepFresh(seconds) {
  const stale = document.getElementById("stale");
  while (!document.querySelector("[data-settled]")) {
    await pause(seconds);
    if (document.hidden) continue;
    try {
      const page = parse(await (await get(location.href)).text());
      for (const region of document.querySelectorAll("[data-live]")) replace(region, page.getElementById(region.id));
      stale.hidden = true;
    } catch {
      stale.hidden = false;
    }
  }
}

async function follow(log) {
  const LONGEST = 4e6;
  let part = { position: log.dataset.position };
  log.scrollTop = log.scrollHeight;
  while (!part.complete) {
    await pause(0.5);
    try {
      part = await (await get(`${log.dataset.follow}?position=${part.position}`)).json();
    } catch {
      continue;
    }
    if (!part.text) continue;
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    log.append(part.text);
    if (log.textContent.length > LONGEST) log.textContent = `[...]${log.textContent.slice(-LONGEST / 2)}`;
    if (atEnd) log.scrollTop = log.scrollHeight;
  }
}

function previewAsTyped(input) {
  const preview = document.getElementById("preview");
  input.addEventListener("input", async () => {
    const text = input.value;
    await pause(0.15);
    if (text !== input.value) return;
    const html = await get(`${input.dataset.preview}&rule=${encodeURIComponent(text)}`)
      .then((response) => response.text())
      .catch(() => "The preview cannot be loaded.");
    if (text === input.value) preview.replaceChildren(...parse(html).body.childNodes);
  });
}

addEventListener("submit", (event) => {
  const question = event.target.dataset.ask;
  if (question && !confirm(question)) event.preventDefault();
});

const seconds = Number(document.body.dataset.refresh);
if (seconds) keepFresh(seconds);
document.querySelectorAll("[data-follow]").forEach(follow);
document.querySelectorAll("[data-preview]").forEach(previewAsTyped);
