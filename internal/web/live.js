// @ts-check
// Keeps a page current: fetches it again, and changes only what differs. The pages work without it.

const TIMEOUT_MS = 10_000;

/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const figures = byId("figures");
const notice = byId("connection");
const pauseButton = byId("pause");

let paused = false;
let timer = 0;
let request = new AbortController();

/** @param {Node} node */
function keyOf(node) {
  return node.nodeName + " " + (node instanceof HTMLElement ? (node.dataset.key ?? node.id) : "");
}

/**
 * Makes a node like another. Nodes that stay keep their focus, and folds stay as the reader left them.
 * @param {Node} node
 * @param {Node} model
 */
function update(node, model) {
  if (!(node instanceof Element && model instanceof Element)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  if (node.isEqualNode(model)) return;
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !model.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of model.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }

  const spare = Map.groupBy(node.childNodes, keyOf);
  const children = [...model.childNodes].map((wanted) => {
    const child = spare.get(keyOf(wanted))?.shift();
    if (child) update(child, wanted);
    return child ?? wanted;
  });
  for (const child of [...spare.values()].flat()) child.remove();
  let next = node.firstChild;
  for (const child of children) {
    if (child === next) next = child.nextSibling;
    else node.insertBefore(child, next);
  }
}

/**
 * Makes a change, then scrolls so that most of what was in view is where it was.
 * @param {() => void} change
 */
function keepingPlace(change) {
  const focused = document.activeElement;
  const inView = [...figures.querySelectorAll("h2, p, tbody > tr, li")]
    .map((element) => ({ element, box: element.getBoundingClientRect() }))
    .filter(({ box }) => scrollY > 0 && box.bottom > 0 && box.top < innerHeight);
  change();
  const shifts = inView
    .filter(({ element }) => element.getClientRects().length > 0)
    .map(({ element, box }) => element.getBoundingClientRect().top - box.top)
    .sort((a, b) => a - b);
  if (shifts.length > 0) scrollBy(0, shifts[shifts.length >> 1]);
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true });
}

/**
 * @param {string} text
 * @param {boolean} lost
 */
function say(text, lost = false) {
  const full = text && `${text} These figures are from ${figures.dataset.time}.`;
  if (notice.textContent !== full) notice.textContent = full;
  notice.hidden = !text;
  document.body.classList.toggle("lost", lost);
}

/** Says why the figures must stand still, if they must. */
function hold() {
  if (paused) return "Paused.";
  const selection = getSelection();
  return selection && !selection.isCollapsed && figures.contains(selection.anchorNode) ? "Paused while text is selected." : "";
}

/** @param {AbortSignal} signal */
async function fetchPage(signal) {
  // Not location.href, which fetch refuses if it has a login in it.
  const response = await fetch(location.origin + location.pathname + location.search, { signal });
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  return { page, status: response.status };
}

/** @param {boolean} asked whether the reader is waiting for it, which overrides a pause */
async function refresh(asked = false) {
  clearTimeout(timer);
  request.abort();
  const { signal } = (request = new AbortController());
  if (asked || !(document.hidden || hold())) {
    const answer = await fetchPage(AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)])).catch(() => null);
    if (signal.aborted) return;
    show(answer, asked);
  } else if (hold()) {
    say(hold());
  }
  timer = setTimeout(refresh, Number(figures.dataset.refresh));
}

/**
 * @param {{page: Document, status: number} | null} answer
 * @param {boolean} asked
 */
function show(answer, asked) {
  if (!answer) return say("The exporter is not answering. Check that it is running; this page keeps trying.", true);
  const { page, status } = answer;
  if (!page.getElementById(figures.id)) return say(`The exporter is not answering: HTTP ${status} came in place of this page. Reload to see why.`, true);
  if (asked || !hold()) {
    keepingPlace(() => {
      for (const part of [figures, byId("polled")]) update(part, page.getElementById(part.id) ?? part);
    });
    document.title = page.title;
  }
  say(hold());
}

pauseButton.hidden = false;
pauseButton.addEventListener("click", () => {
  paused = !paused;
  pauseButton.textContent = paused ? "Resume" : "Pause";
  if (!paused) getSelection()?.removeAllRanges();
  refresh();
});

const filter = document.forms.namedItem("filter");
filter?.addEventListener("submit", (event) => event.preventDefault());
filter?.addEventListener("input", () => {
  const query = new URLSearchParams(location.search);
  if (filter.q.value) query.set("q", filter.q.value);
  else query.delete("q");
  history.replaceState(null, "", "?" + query);
  refresh(true);
});

document.addEventListener("visibilitychange", () => refresh());
timer = setTimeout(refresh, Number(figures.dataset.refresh));
