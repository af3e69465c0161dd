// Keeps the page current: it is fetched anew at each event, and every few seconds for what
// has none. While that fails, the page says so.

import { follow } from "./events.js";
import { show } from "./patch.js";

const pollMs = 3000;
const pauseMs = 400; // Between fetches, however many events come.
const timeoutMs = 6000;
const longestPressMs = 10_000; // A browser does not report the end of every press.

const main = document.querySelector("main");
const lost = document.getElementById("lost");
const asOf = document.getElementById("as-of");

const sleep = (/** @type {number} */ ms) => new Promise((resolve) => setTimeout(resolve, ms));

let shown = main.innerHTML;
let due = false;
let wake = () => {};
let pressedUntil = 0;

function prompt() {
  due = true;
  wake();
}

/** @param {string} why Empty while the page is live. */
function setLost(why) {
  const text = why && `Not live: ${why}. What you see is from ${asOf.textContent}. Trying again…`;
  document.body.classList.toggle("lost", why !== "");
  if (lost.textContent !== text) lost.textContent = text;
}

// A click is lost if its target is replaced or moves between the press and the release.
async function endOfPress() {
  while (performance.now() < pressedUntil) await sleep(50);
}

async function refresh() {
  let response, text;
  try {
    response = await fetch(location.href, { signal: AbortSignal.timeout(timeoutMs) });
    text = await response.text();
  } catch {
    return setLost("the server does not answer");
  }
  if (response.redirected) return location.assign(response.url);
  const page = new DOMParser().parseFromString(text, "text/html");
  const next = page.querySelector("main");
  const fetchedAt = page.getElementById("as-of");
  if (!fetchedAt || response.status >= 500) return setLost(next?.querySelector(".note")?.textContent ?? `the server answers ${response.status}`);

  await endOfPress();
  if (next.innerHTML !== shown) {
    if (!getSelection().isCollapsed) return setLost("text is selected"); // Someone is copying a NACK.
    shown = next.innerHTML;
    show(main, next);
  }
  document.title = page.title;
  asOf.textContent = fetchedAt.textContent;
  setLost("");
  reconnect();
}

addEventListener("pointerdown", () => (pressedUntil = performance.now() + longestPressMs), { capture: true });
for (const name of ["pointerup", "pointercancel", "contextmenu"]) {
  addEventListener(name, () => (pressedUntil = performance.now() + 100), { capture: true }); // The click follows the release.
}
document.addEventListener("visibilitychange", prompt);

const reconnect = follow(prompt);
for (;;) {
  if (!due) await Promise.race([sleep(pollMs), new Promise((resolve) => (wake = resolve))]);
  due = false;
  if (!document.hidden) await refresh();
  await sleep(pauseMs);
}
