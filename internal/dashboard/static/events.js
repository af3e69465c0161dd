// Follows the server's events. Over HTTP/1.1 a browser opens only six connections to a server, and an
// event stream keeps one. So only the page that was used last has a stream, and it tells the other pages.
// If that page is closed or hidden, the others still poll.

const pages = new BroadcastChannel("controlplane-events");

/**
 * @param {() => void} onEvent
 * @returns {() => void} Opens the stream again, if this page should have it and it has failed.
 */
export function follow(onEvent) {
  /** @type {EventSource | null} */
  let stream = null;
  let takenAt = 0; // When this page took the stream over, or 0 if it has none.

  function connect() {
    if (takenAt === 0 || (stream && stream.readyState !== EventSource.CLOSED)) return;
    stream = new EventSource("/ui/events");
    for (const name of ["release", "rollout", "proxies", "freeze"]) {
      stream.addEventListener(name, () => {
        pages.postMessage({ event: name });
        onEvent();
      });
    }
  }

  function take() {
    takenAt = Date.now() + Math.random(); // The fraction settles a tie.
    pages.postMessage({ takenAt });
    connect();
  }

  function giveUp() {
    takenAt = 0;
    stream?.close();
  }

  const takeIfVisible = () => (document.hidden ? giveUp() : take());

  pages.addEventListener("message", ({ data }) => {
    if (data.event) onEvent();
    else if (data.takenAt > takenAt) giveUp();
  });
  document.addEventListener("visibilitychange", takeIfVisible);
  addEventListener("focus", takeIfVisible);
  takeIfVisible();
  return connect;
}
