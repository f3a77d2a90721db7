"use strict";

const PAGE = 20;
const POSTS_SHOWN = 50;
const byId = (id) => document.getElementById(id);
const chosen = () => new URLSearchParams(location.hash.slice(1));
let stream = null;
// Answers for an earlier choice are dropped.
let choice = 0;

// All text goes in through `append`, so none of it is ever read as markup.
function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function link(href, ...children) {
  return Object.assign(element("a", "", ...children), { href });
}

function outsideLink(url, text) {
  return /^https?:\/\//i.test(url) ? Object.assign(link(url, text), { rel: "noopener noreferrer" }) : text;
}

const userLink = (name) => (name ? link(`#${new URLSearchParams({ user: name })}`, name) : "anonymous");
const when = (time) => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;

async function ask(route, parameters = {}) {
  const response = await fetch(`${route}?${new URLSearchParams(parameters)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// A list that is drawn again keeps the keyboard's place in it.
function fill(id, items, emptyText) {
  const list = byId(id);
  const focused = list.contains(document.activeElement) && document.activeElement.href;
  const scrolled = list.scrollTop;
  list.replaceChildren(...(items.length ? items : [element("li", "empty", emptyText)]));
  [...list.querySelectorAll("a")].find((found) => found.href === focused)?.focus({ preventScroll: true });
  list.scrollTop = scrolled;
}

function trendLine(history) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const line = document.createElementNS(svg.namespaceURI, "polyline");
  const most = Math.max(1, ...history);
  svg.setAttribute("viewBox", `0 0 ${history.length - 1} 1`);
  svg.setAttribute("preserveAspectRatio", "none");
  svg.setAttribute("width", "100%");
  svg.setAttribute("aria-hidden", "true");
  line.setAttribute("points", history.map((count, step) => `${step},${1 - count / most}`).join(" "));
  svg.append(line);
  return svg;
}

function topicItem({ word, count, history }) {
  const entry = link(`#${new URLSearchParams({ topic: word })}`, word, element("span", "aside", count.toLocaleString()), trendLine(history));
  if (chosen().get("topic") === word) entry.setAttribute("aria-current", "true");
  return element("li", "", entry);
}

function commentItem(comment) {
  const about = comment.url ? [" · on ", outsideLink(comment.url, comment.title ?? comment.url)] : [];
  const facts = element("p", "aside", userLink(comment.from), ` · ${counted(comment.like_count, "like")} · ${when(comment.time)}`, ...about);
  return element("li", "", element("p", "", comment.message), facts);
}

function articleItem({ url, title, description, time, comments }, place) {
  const label = comments.length < PAGE ? counted(comments.length, "comment") : `The ${PAGE} newest comments`;
  const thread = element("details", "", element("summary", "", label), element("ul", "", ...comments.map(commentItem)));
  thread.open = place === 0;
  const summary = description.length > 300 ? `${description.slice(0, 300)}…` : description;
  const heading = element("p", "title", outsideLink(url, title));
  return element("li", "", heading, element("p", "", summary), element("p", "aside", when(time)), comments.length ? thread : "");
}

function postItem({ user, text, time }) {
  return element("li", "", element("p", "", text), element("p", "aside", userLink(user), ` · ${when(time)}`));
}

// `load` gives a page of items from an offset on.
async function showPaged(own, load, emptyText, offset = 0) {
  const items = await load(offset);
  if (own !== choice) return;
  offset ? byId("articles").append(...items) : fill("articles", items, emptyText);
  byId("more").hidden = items.length < PAGE;
  byId("more").onclick = () => showPaged(own, load, emptyText, offset + PAGE).catch(complain);
}

function showTopic(req, own) {
  const articles = async (offset) => (await ask("comments", { req, offset, limit: PAGE })).map(articleItem);
  let posts = [];
  const draw = () => byId("paused").checked || fill("posts", posts.map(postItem), "No post has this word yet. New ones appear here as they come.");
  const add = (some) => {
    const all = new Map([...some, ...posts].map((post) => [`${post.time} ${post.user} ${post.text}`, post]));
    posts = [...all.values()].sort((a, b) => b.time - a.time).slice(0, POSTS_SHOWN);
  };
  let drawing = null;
  stream = new EventSource(`events?${new URLSearchParams({ req })}`);
  stream.onmessage = (event) => {
    add([JSON.parse(event.data)]);
    drawing ??= setTimeout(() => { drawing = null; if (own === choice) draw(); }, 200);
  };
  // Asked once the stream is open, so that no post falls between the two.
  stream.onopen = () => ask("tweets", { req, limit: POSTS_SHOWN }).then((some) => { add(some); if (own === choice) draw(); }, complain);
  byId("paused").onchange = draw;
  return showPaged(own, articles, "No article has this word.");
}

function showUser(req, own) {
  return showPaged(own, async (offset) => {
    const user = await ask("user", { req, offset, limit: PAGE });
    if (own === choice && !offset) fill("posts", user.tweets.map(postItem), "No posts on any topic.");
    return user.comments.map(commentItem);
  }, "No comments.");
}

function showChoice(takesFocus) {
  const [topic, user] = [chosen().get("topic"), chosen().get("user")];
  choice += 1;
  stream?.close();
  byId("subject").textContent = topic ?? user ?? "Pick a topic to see its articles, comments and posts";
  byId("first").textContent = topic ? "Articles and comments" : "Comments";
  byId("panes").hidden = !topic && !user;
  byId("pausing").hidden = !topic;
  byId("paused").checked = false;
  for (const id of ["articles", "posts"]) fill(id, [], "Loading…");
  if (takesFocus) byId("subject").focus();
  if (topic || user) (topic ? showTopic(topic, choice) : showUser(user, choice)).catch(complain);
}

function feedItems(feeds) {
  const broken = feeds.filter((feed) => feed.state === "broken");
  const shown = broken.slice(0, PAGE).map((feed) => element("li", "broken", `${feed.url}: ${feed.error}`));
  return feeds.length ? [element("li", "", `${feeds.length - broken.length} of ${counted(feeds.length, "feed")} work.`), ...shown] : [];
}

function complain() {
  byId("state").textContent = "The server does not answer. Trying again…";
}

async function refresh() {
  const req = document.querySelector("[name=period]:checked").value;
  const [topics, users, spam, status] = await Promise.all([ask("trends", { req }), ask("user_likes"), ask("spam"), ask("status")]);
  const advice = req === "topicsalltime" ? "Serve with --feeds, or run trends import." : "Try a longer period. For an archive, serve with --as-of latest.";
  const ranked = (name, number) => element("li", "", element("span", "", name), element("span", "aside", number));
  fill("topics", topics.map(topicItem), `No articles in this period. ${advice}`);
  fill("users", users.map((user) => ranked(userLink(user.pseudo), user.likes.toLocaleString())), "No comments yet.");
  fill("spam", spam.map((entry) => ranked(entry.message, `${entry.num.toLocaleString()}×`)), "No message has been posted twice.");
  fill("feeds", feedItems(status.feeds), "No feed is polled.");
  byId("synthetic").hidden = !status.synthetic;
  const state = status.live ? "Live" : `As of ${when(status.now)}`;
  if (byId("state").textContent !== state) byId("state").textContent = state;
}

const update = () => refresh().catch(complain);
byId("periods").onchange = update;
addEventListener("hashchange", () => { showChoice(true); update(); });
setInterval(() => document.hidden || update(), 3000);
showChoice(false);
update();
