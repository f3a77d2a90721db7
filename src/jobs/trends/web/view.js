// What the page shows for the view in its address, and what it asks the server for that.
"use strict";

const PAGE = 20;
const FIRST_COMMENTS = 3;
const MAX_LIMIT = 1000;
// No address makes a list longer than this.
const MAX_SHOWN = 10000;
// A longer text is cut until the reader asks for all of it.
const MAX_DESCRIPTION = 300;
const MAX_SPAM = 100;
const TIMEOUT_MS = 5000;
const DEFAULTS = { period: "topics1h", sort: "newest" };
const CAPTIONS = {
  topics1h: "Uses in the last hour's titles. Each line shows the last 24 hours.",
  topics12h: "Uses in the last 12 hours' titles. Each line shows the last 12 days.",
  topicsalltime: "Uses in all titles. Each line runs from the first article until now.",
  rising: "Uses in the last 12 hours' titles, most above their usual first. Each line shows the last 12 days.",
};

const address = () => new URLSearchParams(location.hash.slice(1));
const chosen = (name) => address().get(name) ?? DEFAULTS[name];
const shownOf = (name, first) => Math.min(MAX_SHOWN, Number(chosen(`n.${name}`)) || first);
const when = (time) => new Date(time * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
const counted = (number, noun) => `${number.toLocaleString()} ${noun}${number === 1 ? "" : "s"}`;
const aside = (...children) => element("p", { class: "aside" }, ...children);
// A user's text has its own direction, which must not reach the words around it.
const paragraph = (...children) => element("p", { dir: "auto", class: "text" }, ...children);
const isolated = (text) => element("bdi", {}, text);

// Whether a part of an address is one that the page could have written.
function isValid([name, value]) {
  if (name === "period") return Object.hasOwn(CAPTIONS, value);
  if (name === "sort") return ["newest", "likes"].includes(value);
  return name.startsWith("n.") ? /^[1-9]\d*$/.test(value) : true;
}

// The address of another subject, which keeps the period and the order.
function addressOf(subject) {
  const kept = [...address()].filter(([name]) => name in DEFAULTS);
  return `#${new URLSearchParams([...kept, ...Object.entries(subject)])}`;
}

const userLink = (user) => (user ? element("a", { href: addressOf({ user }) }, isolated(user)) : "anonymous");
const outsideLink = (url, text) => (/^https?:\/\//i.test(url) ? element("a", { href: url, rel: "noopener noreferrer" }, text) : text);

async function ask(route, parameters = {}) {
  const response = await fetch(`${route}?${new URLSearchParams(parameters)}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!response.ok) throw new Error(`The server answers with error ${response.status}.`);
  return response.json();
}

// A list with as many items as the address asks for, and a button for more. `load` gives a page of them.
async function list(name, { load, draw, empty, first = PAGE, more = "Show more" }) {
  const shown = shownOf(name, first);
  const items = [];
  for (let isWhole = false; !isWhole && items.length <= shown; ) {
    const limit = Math.min(MAX_LIMIT, shown + 1 - items.length);
    const page = await load({ offset: items.length, limit });
    items.push(...page);
    isWhole = page.length < limit;
  }
  const drawn = await Promise.all(items.slice(0, shown).map(draw));
  const button = element("button", { "data-more": `n.${name}`, "data-shown": shown + PAGE }, more);
  return [element("ul", {}, drawn), items.length > shown && shown < MAX_SHOWN ? button : "", items.length || !empty ? "" : aside(empty)];
}

// The start of a long text, and a button for the rest. The address keeps the choice, under a hash of the text.
function clipped(text, most) {
  const characters = [...text];
  const name = `text${characters.reduce((hash, each) => (Math.imul(hash, 31) + each.codePointAt(0)) >>> 0, 0)}`;
  if (characters.length <= most || chosen(`n.${name}`)) return element("div", {}, paragraph(text));
  const button = element("button", { class: "link", "data-more": `n.${name}`, "data-shown": characters.length }, "Read all");
  return element("div", {}, paragraph(`${characters.slice(0, most).join("")}…`), button);
}

const section = async (id, heading, content) => element("section", { id, "data-key": id, tabindex: -1 }, element("h3", {}, heading), await content);

function topicItem({ word, count, history }) {
  const most = Math.max(1, ...history);
  const line = element("polyline", { points: history.map((uses, step) => `${step},${1 - uses / most}`).join(" ") });
  const label = `Its uses over time, at most ${most}`;
  const chart = element("svg", { viewBox: `0 0 ${history.length - 1} 1`, preserveAspectRatio: "none", role: "img", "aria-label": label }, line);
  const link = { href: addressOf({ topic: word }), "aria-current": chosen("topic") === word ? "true" : null };
  return element("li", { "data-key": word }, element("a", link, isolated(word), element("span", { class: "aside" }, count.toLocaleString()), chart));
}

function commentItem({ from, message, like_count: likes, time, url, title }) {
  const about = url ? [" · on ", outsideLink(url, isolated(title ?? url))] : [];
  const facts = aside(userLink(from), ` · ${counted(likes, "like")} · ${when(time)}`, about);
  return element("li", { "data-key": `${time} ${from} ${message}` }, paragraph(message), facts);
}

async function articleItem({ url, title, description, time, comments }) {
  // An article comes with its first page of comments.
  const load = (page) => (page.offset + page.limit <= PAGE ? comments.slice(0, page.limit) : ask("comments", { req: url, org: "thread", sort: chosen("sort"), ...page }));
  const thread = await list(url, { load, draw: commentItem, first: FIRST_COMMENTS, more: "More comments" });
  const heading = element("p", { dir: "auto", class: "title" }, outsideLink(url, title));
  return element("li", { "data-key": url }, heading, clipped(description, MAX_DESCRIPTION), aside(when(time)), element("div", { class: "thread" }, thread));
}

function postItem({ id, user, text, time }) {
  return element("li", { "data-key": id }, paragraph(text), aside(userLink(user), ` · ${when(time)}`));
}

function panes() {
  const [topic, user, search, sort] = ["topic", "user", "search", "sort"].map(chosen);
  const pane = (id, heading, draw, load, empty) => section(id, heading, list(id, { load, draw, empty }));
  const found = (org) => (page) => ask("search", { req: search, org, sort, ...page });
  const own = (part) => async (page) => (await ask("user", { req: user, sort, ...page }))[part];
  const mostLiked = (page) => ask("comments", { req: topic, org: "flat", sort, ...page });
  return Promise.all(topic ? [
    ...(sort === "likes" ? [pane("comments", "Most liked comments", commentItem, mostLiked, "No comments.")] : []),
    pane("articles", "Articles and comments", articleItem, (page) => ask("comments", { req: topic, sort, ...page }), "No article has this word."),
    pane("posts", "Posts", postItem, (page) => ask("tweets", { req: topic, ...page }), "No post has this word yet. New ones appear here as they come."),
  ] : user ? [
    pane("comments", "Comments", commentItem, own("comments"), "No comments."),
    pane("posts", "Posts", postItem, own("tweets"), "No posts on any topic."),
  ] : search ? [
    pane("articles", "Articles", articleItem, found("articles"), "No article has all these words."),
    pane("comments", "Comments", commentItem, found("comments"), "No comment has all these words."),
    pane("posts", "Posts", postItem, found("tweets"), "No post has all these words."),
  ] : []);
}

// A button for each section that there is, so that none is far away.
function sectionButtons() {
  const names = { choice: "Topics", articles: "Articles", comments: "Comments", posts: "Posts", users: "Users", spam: "Spam", feeds: "Feeds" };
  const button = ({ id }) => {
    const accesskey = Object.keys(names).indexOf(id) + 1;
    // The bar stays in sight, and the button above the posts does not.
    const hasNew = document.querySelector(`[data-new=${id}]:not([data-section])`);
    const attributes = { "data-key": id, "data-section": id, "data-new": hasNew ? id : null, accesskey };
    return element("button", attributes, names[id], hasNew ? " (new)" : "");
  };
  return [...document.querySelectorAll("#choice, section")].map(button);
}

async function topics(status) {
  const found = await ask("trends", { req: chosen("period") });
  const advice = status.live ? "Try a longer one, or serve an archive with --as-of latest." : "Try a longer one.";
  const none = chosen("period") === "rising" ? "No word is above its usual in the last 12 hours." : `No topics in this period. ${advice}`;
  const empty = status.empty ? "There are no articles yet. Serve with --feeds, or run trends import." : none;
  return [aside(found.length ? CAPTIONS[chosen("period")] : empty), element("ol", {}, found.map(topicItem))];
}

async function feedList({ feeds }) {
  const inState = (...states) => feeds.filter((feed) => states.includes(feed.state));
  const [working, waiting, broken] = [inState("ok", "unchanged"), inState("waiting"), inState("broken")];
  const summary = `${working.length} of ${counted(feeds.length, "feed")} answered, ${waiting.length} not yet, and ${broken.length} failed.`;
  const draw = ({ url, error }) => element("li", { class: "broken", "data-key": url }, isolated(url), `: ${error}`);
  return [aside(feeds.length ? summary : "No feed is polled."), ...await list("feeds", { load: ({ offset, limit }) => broken.slice(offset, offset + limit), draw })];
}

function side(status) {
  const ranked = (key, name, number) => element("li", { class: "ranked", "data-key": key }, name, element("span", { class: "aside" }, number));
  const user = ({ pseudo, likes }) => ranked(pseudo, userLink(pseudo), likes.toLocaleString());
  const repeated = ({ message, num }) => ranked(message, clipped(message, MAX_SPAM), `${num.toLocaleString()}×`);
  return Promise.all([
    section("users", "Most liked users", list("users", { load: (page) => ask("user_likes", page), draw: user, first: 10, empty: "No comments yet." })),
    section("spam", "Spam", list("spam", { load: (page) => ask("spam", page), draw: repeated, first: 5, empty: "No message has been posted twice." })),
    section("feeds", "Feeds", feedList(status)),
  ]);
}
