// Live updates and the schedule preview. Every page works without this file.

const pollMillis = 2000;
const keptLogLines = 2000;

const byId = (id) => document.getElementById(id);

// load builds on location.origin, since fetch refuses a URL that has a user and password in it.
async function load(path, query) {
  const url = new URL(path, location.origin + location.pathname);
  url.search = query;
  const response = await fetch(url, { signal: AbortSignal.timeout(20000) });
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

// morph makes a node equal to a fresh one in place, which keeps focus, selection and scrolling.
// A node with a data-key is never reused for another, so a focused link keeps its target.
function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  if (fresh.childElementCount === 0) {
    if (node.childElementCount > 0 || node.textContent !== fresh.textContent) node.textContent = fresh.textContent;
    return;
  }
  morphChildren(node, fresh);
}

function morphChildren(node, fresh) {
  const wanted = new Set([...fresh.children].map(identity));
  for (const child of [...node.children]) {
    if (!wanted.has(identity(child))) child.remove();
  }
  let next = node.firstChild;
  for (const child of [...fresh.childNodes]) {
    // Text is not worth skipping an element for, but an element is worth skipping text for.
    while (child.nodeType === Node.ELEMENT_NODE && next?.nodeType === Node.TEXT_NODE) {
      next = next.nextSibling;
      (next?.previousSibling ?? node.lastChild).remove();
    }
    if (next && identity(next) === identity(child)) {
      morph(next, child);
      next = next.nextSibling;
    } else {
      node.insertBefore(child, next);
    }
  }
  while (next?.nextSibling) next.nextSibling.remove();
  next?.remove();
}

function extendLog(log, fresh) {
  const following = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  log.append(...fresh.children);
  log.dataset.offset = fresh.dataset.offset;
  while (log.childElementCount > keptLogLines) log.firstElementChild.remove();
  if (following) log.scrollTop = log.scrollHeight;
}

// refresh returns why the page could not be updated, or "".
async function refresh() {
  const query = new URLSearchParams(location.search);
  const log = byId("log");
  if (log) {
    query.set("shard", log.dataset.shard);
    query.set("offset", log.dataset.offset);
  }
  const { response, page } = await load("", query);
  if (document.querySelector("[data-reload]")) {
    if (response.status !== 503) location.reload();
    return "";
  }
  if (!response.ok) return page.querySelector(".failure h1")?.textContent ?? `The server answered ${response.status}`;
  for (const part of document.querySelectorAll("[data-live]")) morph(part, page.getElementById(part.id));
  if (log) extendLog(log, page.getElementById("log"));
  return "";
}

async function keepLive(toggle) {
  const isOn = () => toggle.ariaPressed === "true";
  toggle.hidden = false;
  toggle.addEventListener("click", () => (toggle.ariaPressed = String(!isOn())));
  for (let took = 0; ; ) {
    // A page that is costly to make, such as a search of many jobs, is asked for less often.
    await new Promise((resolve) => setTimeout(resolve, Math.min(Math.max(pollMillis, 10 * took), 15000)));
    if (document.hidden || !isOn()) continue;
    const start = performance.now();
    const problem = await refresh().catch(() => "The console does not answer");
    took = problem ? 0 : performance.now() - start;
    const stale = byId("stale");
    const message = problem && `${problem}. This page may be out of date.`;
    if (stale.textContent !== message) stale.textContent = message;
    stale.hidden = !problem;
  }
}

function previewAsTyped(form) {
  const inputs = ["when", "schedule", "zone"];
  let timer;
  form.addEventListener("input", (event) => {
    if (!inputs.includes(event.target.name)) return;
    clearTimeout(timer);
    const mine = (timer = setTimeout(async () => {
      const query = new URLSearchParams(inputs.map((name) => [name, form.elements[name].value]));
      const result = await load("preview", query).catch(() => null);
      if (mine !== timer) return;
      byId("preview").replaceChildren(...(result?.response.ok ? result.page.body.children : ["The preview is unavailable."]));
    }, 200));
  });
}

if (byId("log")) byId("log").scrollTop = byId("log").scrollHeight;
if (byId("editor")) previewAsTyped(byId("editor"));
if (byId("live")) keepLive(byId("live"));
