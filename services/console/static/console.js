// Every page works without this script. It adds local times, a few keys, and the overview's updates.

const REFRESH_MS = 2000;
const TIMEOUT_MS = 6000;

const timeStyles = {
  clock: new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" }),
  moment: new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit", second: "2-digit" }),
  distant: new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" }),
};

/** @param {ParentNode} root */
function showLocalTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const style = /** @type {keyof typeof timeStyles} */ (element.dataset.style ?? "distant");
    element.textContent = timeStyles[style].format(new Date(element.dateTime));
    element.title = element.dateTime;
  }
}

/** @param {string} selector */
function find(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/** @param {EventTarget | null} except */
function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) {
    if (!(except instanceof Node && menu.contains(except))) menu.removeAttribute("open");
  }
}

/** @param {KeyboardEvent} event */
function handleKey(event) {
  const target = /** @type {Element} */ (event.target);
  if (event.key === "/" && !event.ctrlKey && !event.metaKey && !target.closest("input, textarea, select")) {
    event.preventDefault();
    find("#search").focus();
  } else if (event.key === "Escape") {
    target.closest(".menu")?.querySelector("summary")?.focus();
    closeMenus(null);
  }
}

/**
 * Hides the figures, so that nobody takes them for current, or shows them again.
 * @param {string} why empty if they are current
 */
function setNotCurrent(why) {
  find("#not-current").hidden = !why;
  if (find("#not-current p").textContent !== why) find("#not-current p").textContent = why;
  document.body.classList.toggle("not-current", why !== "");
}

/** @param {Document} fresh */
function replaceLiveParts(fresh) {
  showLocalTimes(fresh);
  for (const part of document.querySelectorAll("[data-live]")) {
    const content = fresh.getElementById(part.id)?.innerHTML;
    // Rows must not move under someone who is about to choose one.
    const isInUse = part.querySelector("tbody:hover, a:focus-visible") !== null && !document.body.classList.contains("not-current");
    part.classList.toggle("paused", isInUse);
    if (content !== undefined && !isInUse && part.innerHTML !== content) part.innerHTML = content;
  }
}

async function refresh() {
  try {
    const response = await fetch(location.href, { headers: { "Sojourn-Refresh": "1" }, signal: AbortSignal.timeout(TIMEOUT_MS) });
    if (response.ok) {
      replaceLiveParts(new DOMParser().parseFromString(await response.text(), "text/html"));
      setNotCurrent("");
    } else if (response.status === 401 || response.status === 403) {
      setNotCurrent("You are no longer signed in. Reload the page to sign in again.");
    } else {
      setNotCurrent("The session store or the console is unavailable. The figures come back by themselves.");
    }
  } catch {
    setNotCurrent("The console is not answering. The figures come back by themselves.");
  }
}

async function keepRefreshing() {
  document.body.classList.add("refreshing");
  const pause = find("#pause");
  const isWanted = () => !document.hidden && pause.ariaPressed !== "true";
  pause.hidden = false;
  pause.addEventListener("click", () => {
    pause.ariaPressed = String(document.body.classList.toggle("paused"));
  });
  document.addEventListener("visibilitychange", () => isWanted() && refresh());
  for (;;) {
    await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    if (isWanted()) await refresh();
  }
}

showLocalTimes(document);
find("#time-zone").textContent = `your time zone, ${timeStyles.clock.resolvedOptions().timeZone}`;
document.addEventListener("keydown", handleKey);
document.addEventListener("click", (event) => closeMenus(event.target));
document.addEventListener("focusin", (event) => closeMenus(event.target));
// The browser's Back button can bring a page out of memory, as it was then.
window.addEventListener("pageshow", (event) => event.persisted && location.reload());

// A reload, or a colleague who gets the address, must not be told again that something has just been done.
const address = new URL(location.href);
if (address.searchParams.has("done")) {
  address.searchParams.delete("done");
  history.replaceState(null, "", address);
}
if (document.querySelector("[data-live]")) keepRefreshing();
