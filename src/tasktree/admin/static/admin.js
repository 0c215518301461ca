// Every page works without this. It adds refreshing in place, the live log, the rule's preview, quicker questions and better line breaks.
"use strict";

const BANNERS_EVERY = 5;
const page = document.body.dataset;
const pause = (seconds) => new Promise((resolve) => setTimeout(resolve, seconds * 1000));
const parse = (html) => markBreaks(new DOMParser().parseFromString(html, "text/html"));

// A browser takes a path or a long name for one word, and breaks it at any letter. This marks where its parts begin.
function markBreaks(root) {
  const PART = /(?<=[^\s/][/._])(?=[\p{L}\p{N}])|(?<=\p{Ll})(?=\p{Lu})/u;
  const walker = root.createTreeWalker(root.body, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) if (/\S{20}/.test(walker.currentNode.data)) texts.push(walker.currentNode);
  for (const text of texts) {
    if (text.length > 10000 || text.parentElement.closest("#log, svg, select, noscript")) continue;
    const fits = text.parentElement.closest("h1") ? 20 : 32;
    const nodes = [""];
    for (const word of text.data.split(/(\s+)/)) {
      const folders = word.length >= 20 ? word.split(/(?<=\w\/)(?=\w)/) : [word];
      const [first, ...rest] = folders.flatMap((name) => (name.length > fits ? name.split(PART) : [name]));
      nodes[nodes.length - 1] += first;
      for (const part of rest) nodes.push(root.createElement("wbr"), part);
    }
    if (nodes.length > 1) text.replaceWith(...nodes);
  }
  return root;
}

class SessionEnded extends Error {}

async function get(url) {
  const response = await fetch(url, { headers: { "X-Refresh": page.id }, signal: AbortSignal.timeout(15000) });
  if (response.redirected) throw new SessionEnded();
  if (response.ok) return response;
  throw new Error("refused", { cause: parse(await response.text()).querySelector(".banner.error")?.textContent });
}

// The notes at the foot of the window, which say why the page may be out of date.
const notes = Object.fromEntries([...document.querySelectorAll("#freshness > p")].map((note) => [note.id, note]));
const failures = new Map();

function report(source, error) {
  error ? failures.set(source, error) : failures.delete(source);
  showNotes();
}

// The regions of the latest refresh that could not be shown yet.
let waiting = [];

const alarmsIn = (root) => [...root.querySelectorAll("[data-alarm]")].map((each) => each.textContent.trim());

function showNotes() {
  const [failure] = failures.values();
  const ended = failure instanceof SessionEnded;
  notes.ended.hidden = !ended;
  notes.stale.hidden = !failure || ended;
  notes.stale.lastElementChild.textContent = failure?.cause ?? "The server does not answer; the agent may be down.";
  // An alarm cannot wait until the pointer has moved away, so a note stands in for it.
  const shown = alarmsIn(document);
  const [alarm, ...more] = waiting.flatMap(alarmsIn).filter((text) => !shown.includes(text));
  const text = alarm ? alarm.slice(0, 300) + (more.length ? ` (And ${more.length} more.)` : "") : "";
  if (notes.alarm.lastElementChild.textContent !== text) notes.alarm.lastElementChild.textContent = text;
  notes.alarm.hidden = !alarm;
  notes.paused.hidden = !waiting.length;
  // The style sheet withdraws "All is well" while there is any doubt.
  if (failure) page.doubt = ended || failure.cause ? "stale" : "silent";
  else if (alarm || document.querySelector("#banners [data-alarm]")) page.doubt = "alarm";
  else delete page.doubt;
}

// Makes `node` equal to `fresh` while keeping the nodes that it has, and with them focus, selection and scrolling.
function update(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeName !== fresh.nodeName) return node.replaceWith(fresh.cloneNode(true));
  if (!(node instanceof Element)) return void (node.data = fresh.data);
  for (const name of node.getAttributeNames()) if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of fresh.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const old = [...node.childNodes];
  fresh.childNodes.forEach((child, index) => (old[index] ? update(old[index], child) : node.append(child.cloneNode(true))));
  old.slice(fresh.childNodes.length).forEach((child) => child.remove());
}

// What `update` would turn a node of the region into.
function successor(node, region, fresh) {
  if (node === region) return fresh;
  const parent = successor(node.parentNode, region, fresh);
  return parent?.nodeName === node.parentNode.nodeName ? parent.childNodes[[...node.parentNode.childNodes].indexOf(node)] : null;
}

let pointedAt = null;
addEventListener("pointerover", (event) => (pointedAt = event.target));
addEventListener("pointerout", () => (pointedAt = null));

function controlsInUse() {
  const pointed = pointedAt?.closest("a, button") ?? pointedAt?.closest("td.actions")?.querySelector("button");
  const focused = document.activeElement?.closest("[data-live] :is(a, button)");
  return [pointed, focused].filter((control) => control?.isConnected && !control.disabled);
}

function selectedText(region) {
  const selection = getSelection();
  if (selection.isCollapsed || !selection.containsNode(region, true)) return [];
  const walker = document.createTreeWalker(region, NodeFilter.SHOW_TEXT);
  const found = [];
  while (walker.nextNode()) if (selection.containsNode(walker.currentNode, true)) found.push(walker.currentNode);
  return found;
}

const purpose = (control) => control?.closest?.("form")?.getAttribute("action") ?? control?.getAttribute?.("href");

// Returns false, and leaves the region as it was, if the change would alter selected text,
// or would move a control under the pointer or the focus or make it do something else.
function updateUnlessInUse(region, fresh) {
  if (region.isEqualNode(fresh)) return true;
  const controls = controlsInUse();
  const keepsPurpose = (control) => {
    const next = successor(control, region, fresh);
    return next?.nodeName === control.nodeName && purpose(next) === purpose(control);
  };
  if (!controls.filter((control) => region.contains(control)).every(keepsPurpose)) return false;
  if (!selectedText(region).every((text) => text.isEqualNode(successor(text, region, fresh) ?? null))) return false;
  const before = region.cloneNode(true);
  const boxes = controls.map((control) => control.getBoundingClientRect());
  update(region, fresh);
  const moved = controls.some((control, index) => {
    const box = control.getBoundingClientRect();
    return !control.disabled && Math.hypot(box.left - boxes[index].left, box.top - boxes[index].top) > 3;
  });
  if (moved) update(region, before);
  return !moved;
}

function showWaiting() {
  waiting = waiting.filter((fresh) => {
    const region = document.getElementById(fresh.id);
    return region && !updateUnlessInUse(region, fresh);
  });
  showNotes();
}

const becomesVisible = () => new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));

async function keepFresh() {
  setInterval(() => waiting.length && showWaiting(), 500);
  for (;;) {
    // A page may carry its pace in a region, to slow down once its job has finished.
    const seconds = Number((document.querySelector("[data-live][data-refresh]") ?? document.body).dataset.refresh);
    await pause(seconds || BANNERS_EVERY);
    if (document.hidden) await becomesVisible();
    try {
      waiting = [...parse(await (await get(seconds ? page.address : page.banners)).text()).querySelectorAll("[data-live]")];
      showWaiting();
      report("page", null);
    } catch (error) {
      report("page", error);
    }
  }
}

async function follow(log) {
  const LONGEST = 4e6;
  const [closed, open] = log.children;
  let part = { position: log.dataset.position, complete: "complete" in log.dataset };
  log.scrollTop = log.scrollHeight;
  for (;;) {
    await pause(part.complete ? 10 : 0.5); // A finished job may be run again, which adds to its log.
    if (document.hidden) await becomesVisible();
    try {
      part = await (await get(`${log.dataset.follow}?position=${part.position}`)).json();
      report("log", null);
    } catch (error) {
      report("log", error);
      continue;
    }
    const atEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    if (part.text) closed.append(part.text);
    if (open.textContent !== part.open_line) open.textContent = part.open_line;
    if (part.text && closed.textContent.length > LONGEST) closed.textContent = `[...]${closed.textContent.slice(-LONGEST / 2)}`;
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
  for (const example of document.querySelectorAll(".examples button")) {
    example.addEventListener("click", () => {
      input.value = example.textContent;
      input.dispatchEvent(new Event("input"));
      input.focus();
    });
  }
}

// A form's `ask` field makes the server ask first. Asking here saves that round trip.
addEventListener("submit", (event) => {
  const form = event.target;
  if (!form.elements.ask) return;
  if (confirm(form.elements.ask.value)) form.addEventListener("formdata", ({ formData }) => formData.delete("ask"), { once: true });
  else event.preventDefault();
});

// Over a quick link, the second click of a double click lands on the next page, where Disable has become Enable.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("form[method=post] button") && event.preventDefault());

// A page that comes back from the browser's cache has old facts, and forms that have already been used.
addEventListener("pageshow", (event) => event.persisted && page.address && location.replace(page.address));

markBreaks(document);
document.querySelector(".refusal")?.scrollIntoView({ block: "center" });
if (page.banners) keepFresh();
document.querySelectorAll("[data-follow]").forEach(follow);
document.querySelectorAll("[data-preview]").forEach(previewAsTyped);
