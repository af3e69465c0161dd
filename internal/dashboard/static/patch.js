// Brings a page up to date, and leaves alone what has not changed: so a list keeps its
// scroll position, a form what has been typed, and the keyboard its place.

/** @param {HTMLElement} main @param {HTMLElement} next */
export function show(main, next) {
  const focused = document.activeElement;
  const isTwin = (/** @type {Element} */ e) => e.id === focused.id && e.getAttribute("href") === focused.getAttribute("href");
  const twins = () => [...main.querySelectorAll(focused.tagName)].filter(isTwin);
  const place = main.contains(focused) ? twins().indexOf(focused) : -1;
  const form = main.querySelector("form");

  patch(main, next);

  const newForm = main.querySelector("form");
  if (form && newForm && newForm !== form) newForm.replaceWith(form); // What is above it has changed.
  if (document.activeElement !== focused) twins()[place]?.focus({ preventScroll: true });
}

/** Makes the children of old equal to those of next. @param {Node} old @param {Node} next */
function patch(old, next) {
  const have = [...old.childNodes];
  const wanted = [...next.childNodes];
  for (const [i, node] of wanted.entries()) {
    if (i >= have.length) old.appendChild(node);
    else if (have[i].cloneNode().isEqualNode(node.cloneNode())) patch(have[i], node);
    else have[i].replaceWith(node);
  }
  for (const extra of have.slice(wanted.length)) extra.remove();
}
