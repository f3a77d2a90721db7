// Keeps the page in step with its address and with the server.
//
// It polls, because a browser gives a site only six connections, and an event stream would hold one for each tab.
"use strict";

const REFRESH_MS = 2000;
const byId = (id) => document.getElementById(id);
// Only the latest refresh may draw, so that a slow answer never overwrites a newer one.
let latest = 0;
let timer = null;
let isPressed = false;
// The reader has asked for something that has not been drawn yet.
let isOwed = false;
// The scroll position to return to, once there is something to scroll.
let returnsTo = history.state?.scrolled;

function say(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
  byId(id).hidden = !text;
}

// "Live" means that the page follows the clock, and that something is coming in.
function stateOf({ live, empty, now, synthetic, posts, feeds }) {
  if (byId("paused").checked) return "Paused";
  const ended = posts === "ended" ? ". No more posts are coming" : "";
  if (!live) return (empty ? "Empty" : `As of ${when(now)}`) + ended;
  if (synthetic || posts === "open") return "Live";
  const isPolling = feeds.some((feed) => feed.state !== "broken");
  return isPolling ? `Feeds are polled${ended}` : "Nothing is coming in";
}

function showStatus(status) {
  const { synthetic, feeds } = status;
  const broken = feeds.filter((feed) => feed.state === "broken").length;
  const state = stateOf(status);
  say("failure", "");
  say("state", broken ? `${state}. ${counted(broken, "feed")} failed: see Feeds.` : state);
  byId("state").className = broken ? "broken" : "";
  byId("synthetic").hidden = !synthetic;
}

function showFailure(error) {
  const causes = { TimeoutError: "The server takes too long to answer.", AbortError: "The server takes too long to answer.", TypeError: "The server cannot be reached." };
  say("failure", `${causes[error.name] ?? error.message} This page may be out of date. Trying again…`);
  say("state", "Not connected");
}

// New posts would push down the one that is being read. While the reader is among the posts, they wait behind a button.
function holdNewPosts(wantedPanes) {
  const shown = document.querySelector("#posts ul");
  const wanted = wantedPanes.find((pane) => pane.id === "posts");
  if (!shown?.firstChild || !wanted) return;
  const { top, bottom } = shown.getBoundingClientRect();
  const isScrolledTo = scrollY > 0 && top < innerHeight && bottom > 0;
  const items = [...wanted.querySelector("ul").children];
  const place = items.findIndex((item) => item.dataset.key === shown.firstChild.dataset.key);
  const isNew = (item) => ![...shown.children].some((old) => old.dataset.key === item.dataset.key);
  const waiting = items.slice(0, place < 0 ? items.length : place).filter(isNew).length;
  if (waiting === 0 || !(isScrolledTo || shown.matches(":hover") || isInUse(shown))) return;
  wanted.querySelector("ul").replaceWith(shown.cloneNode(true));
  const label = waiting === items.length ? "Show new posts" : `Show ${counted(waiting, "new post")}`;
  wanted.querySelector("h3").append(element("button", { class: "link", "data-new": "posts" }, label));
}

// If a button has made its list or its text longer, the focus goes to where the reader had got to.
function draw(parts, isAskedFor) {
  const button = isAskedFor ? document.activeElement.closest("[data-more]") : null;
  const grown = button?.previousElementSibling;
  const lastRead = grown?.lastElementChild;
  if (!isAskedFor) holdNewPosts(parts[1]);
  ["topics", "panes", "side"].forEach((id, place) => patch(byId(id), parts[place]));
  patch(byId("sections"), sectionButtons());
  if (grown) Object.assign(lastRead?.nextElementSibling ?? grown, { tabIndex: -1 }).focus({ preventScroll: true });
  if (returnsTo != null) scrollTo(0, returnsTo);
  returnsTo = null;
}

async function refresh(isAskedFor) {
  isOwed ||= isAskedFor;
  const own = ++latest;
  clearTimeout(timer);
  try {
    const status = await ask("status");
    const parts = await Promise.all([topics(status), panes(), side(status)]);
    if (own !== latest) return;
    showStatus(status);
    // Between a press and its release, a move would send the click elsewhere.
    if (isOwed || !(isPressed || byId("paused").checked)) draw(parts, isOwed);
    isOwed = false;
  } catch (error) {
    if (own !== latest) return;
    showFailure(error);
  }
  timer = setTimeout(() => document.hidden || refresh(false), REFRESH_MS);
}

let shownSubject = null;
const shownChoices = {};

function showAddress() {
  const valid = [...address()].filter(isValid);
  if (valid.length < [...address()].length) history.replaceState(history.state, "", `#${new URLSearchParams(valid)}`);
  const [topic, user, search] = ["topic", "user", "search"].map(chosen);
  const [kind, name] = topic ? ["", topic] : user ? ["User: ", user] : search ? ["Search: ", search] : ["", ""];
  document.querySelectorAll("[type=radio]").forEach((radio) => { radio.checked = chosen(radio.name) === radio.value; });
  // What another choice showed goes at once, even a row that is selected.
  if (shownChoices.period !== chosen("period")) byId("topics").replaceChildren(aside("Loading…"));
  if (shownChoices.sort !== chosen("sort") || shownSubject !== kind + name) byId("panes").replaceChildren(...(name ? [aside("Loading…")] : []));
  Object.assign(shownChoices, { period: chosen("period"), sort: chosen("sort") });
  if (shownSubject !== kind + name) {
    document.title = name ? `${kind}${name} · Trends` : "Trends";
    byId("subject").replaceChildren(kind, name ? isolated(name) : "Pick a topic to see its articles, comments and posts");
    byId("controls").hidden = !name;
    byId("paused").checked = false;
    byId("search").elements.search.value = search ?? "";
    if (shownSubject !== null) byId("subject").focus({ preventScroll: true });
    if (shownSubject !== null && name && returnsTo == null) reveal(byId("subject"));
    shownSubject = kind + name;
  }
  refresh(true);
}

// Brings an element to the top of the screen, unless it is near there already.
function reveal(target) {
  const { top } = target.getBoundingClientRect();
  if (top < 0 || top > innerHeight / 3) target.scrollIntoView();
}

function addressWith(name, value) {
  const changed = address();
  changed.set(name, value);
  return `#${changed}`;
}

addEventListener("change", ({ target }) => {
  if (target.type === "radio") location.hash = addressWith(target.name, target.value);
  if (target.id === "paused") refresh(false);
});
addEventListener("click", ({ target: { dataset } }) => {
  if (dataset?.section) {
    Object.assign(byId(dataset.section), { tabIndex: -1 }).focus({ preventScroll: true });
    reveal(byId(dataset.section));
  }
  if (dataset?.more) history.replaceState(history.state, "", addressWith(dataset.more, dataset.shown));
  if (dataset?.more || dataset?.new) refresh(true);
});
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  location.hash = addressOf({ search: event.target.elements.search.value });
});
addEventListener("hashchange", () => {
  returnsTo = history.state?.scrolled;
  showAddress();
});

// The browser would restore the scroll position before the lists have come. It also limits how often a page may write
// its history, so the position is noted only when scrolling pauses.
let noting = null;
history.scrollRestoration = "manual";
addEventListener("scroll", () => {
  clearTimeout(noting);
  // By then the reader may have gone to another view, whose position this is not.
  const view = location.hash;
  noting = setTimeout(() => returnsTo == null && location.hash === view && history.replaceState({ scrolled: scrollY }, ""), 100);
});
for (const type of ["pointerdown", "pointerup", "pointercancel", "contextmenu", "blur"]) {
  addEventListener(type, () => { isPressed = type === "pointerdown"; });
}
document.addEventListener("visibilitychange", () => document.hidden || refresh(false));
showAddress();
