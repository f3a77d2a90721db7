//! The trends page in Chromium.

use serde_json::{Value, json};

use crate::browser::Browser;
use crate::command::{Scratch, number, signal, wait_until};
use crate::trends::{Server, imported};

const TAB: char = '\u{e004}';
const ENTER: char = '\u{e007}';
const RIGHT: char = '\u{e014}';
const SERVE: &str = "serve --db db --as-of latest";

struct Page {
    browser: Browser,
    server: Server,
    scratch: Scratch,
}

impl Page {
    fn open(width: u32, view: &str) -> Self {
        let scratch = imported();
        let server = Server::start(&scratch, SERVE);
        let browser = Browser::start(width);
        browser.visit(&format!("http://{}/#{view}", server.address));
        Self { browser, server, scratch }
    }

    fn value(&self, expression: &str) -> Value {
        self.browser.script(&format!("return {expression}"))
    }

    fn sees(&self, id: &str, text: &str) {
        let shown = format!(
            "document.getElementById('{id}')?.checkVisibility() ? document.getElementById('{id}').innerText : ''"
        );
        wait_until(&format!("{id} shows {text}"), || self.value(&shown).as_str().unwrap().contains(text));
    }

    fn import(&self, kind: &str, table: String) {
        self.scratch.write("more.csv", table).run(&format!("trends import --db db --{kind} more.csv")).ok();
    }
}

#[test]
#[ignore = "needs Chromium"]
fn on_a_phone_the_keyboard_reaches_a_topic_and_hostile_text_stays_text() {
    let mut page = Page::open(380, "");
    page.sees("topics", "storm");
    // After the title, the search field and its button comes the button that leads to the topics.
    page.browser.press(&String::from_iter([TAB, TAB, TAB, TAB, ENTER, TAB, RIGHT]));
    page.sees("topics", "election");
    page.browser.press(&String::from_iter([TAB, ENTER]));
    page.sees("posts", "What a STORM!");
    assert!(number(&page.value("document.getElementById('subject').getBoundingClientRect().top")) < 200.0);
    page.value("scrollTo(0, 0)");
    page.server.post(r#"{"id":9,"user":"<u>eve</u>","text":"<b>storm</b> is over","time":"2024-03-01 12:05"}"#);
    ["<b>storm</b> is over", "<u>eve</u>"].into_iter().for_each(|text| page.sees("posts", text));
    ["<img src=x> Storm", "<script>x</script>", "<i>ann</i>"].into_iter().for_each(|text| page.sees("articles", text));
    assert_eq!(page.value("document.body.querySelectorAll('img, script, b, i, u').length"), 0);
    let outside = "[...document.links].map(link => link.href).filter(href => !href.startsWith(location.origin))";
    assert_eq!(page.value(outside), json!(["https://a.example/1", "https://a.example/3"]));
    assert_eq!(page.value("[innerWidth, document.documentElement.scrollWidth]"), json!([380, 380]));
    page.value("document.querySelector('[type=search]').focus()");
    page.browser.press(&format!("buy{ENTER}"));
    page.sees("comments", "buy now");
}

#[test]
#[ignore = "needs Chromium"]
fn reload_and_back_give_the_same_view_and_updates_leave_the_reader_alone() {
    let page = Page::open(1280, "period=topics12h&sort=likes&topic=storm");
    let articles = |range: std::ops::Range<i64>| {
        let rows = range
            .map(|number| format!("https://a.example/n{number},Storm number{number},{}\n", 1_709_294_500 + number));
        page.import("articles", "url,title,time\n".to_owned() + &rows.collect::<String>());
    };
    articles(0..30);
    page.sees("articles", "number29");
    page.value("document.querySelector('#articles > button').click()");
    page.sees("articles", "Storm hits");
    page.value("(window.held = document.querySelector('[href$=n5]')).focus(), getSelection().selectAllChildren(held)");
    let top = || number(&page.value("held.getBoundingClientRect().top"));
    let was_at = top();
    articles(30..33);
    page.sees("articles", "number32");
    assert_eq!(page.value("[document.activeElement === held, `${getSelection()}`]"), json!([true, "Storm number5"]));
    assert!((top() - was_at).abs() < 2.0);

    let view =
        "[document.title, [...document.querySelectorAll(':checked')].map(input => input.value), Math.round(scrollY / 10),
        [...document.querySelectorAll('.title')].map(title => title.innerText)]";
    wait_until("the position is noted", || page.value("history.state?.scrolled === scrollY") == true);
    let before = page.value(view);
    assert_eq!(
        (&before[0], &before[1], before[3].as_array().unwrap().len()),
        (&json!("storm · Trends"), &json!(["topics12h", "likes"]), 36)
    );
    page.browser.reload();
    wait_until("a reload gives the same view", || page.value(view) == before);
    page.value("document.querySelector('#users a').click()");
    page.sees("subject", "User: <i>ann</i>");
    page.value("history.back()");
    wait_until("Back gives the same view", || page.value(view) == before);
}

#[test]
#[ignore = "needs Chromium"]
fn a_hung_or_stopped_server_shows_and_the_page_heals() {
    let mut page = Page::open(380, "topic=storm");
    page.sees("state", "As of");
    signal("STOP", page.server.child.id());
    page.value("location.hash = 'topic=election'");
    page.sees("failure", "takes too long");
    page.sees("state", "Not connected");
    signal("CONT", page.server.child.id());
    page.sees("articles", "Old election");
    assert_eq!(page.value("document.getElementById('failure').hidden"), true);
    // The page still looks for the server that this replaces.
    page.server = Server::start(&page.scratch, "serve --db empty --as-of latest");
    page.sees("failure", "cannot be reached");
    assert_eq!(page.value("scrollTo(0, 500), Math.round(document.getElementById('failure').getBoundingClientRect().bottom) <= innerHeight"), true);
    page.browser.visit(&format!("http://{}/", page.server.address));
    page.sees("topics", "There are no articles yet");
    page.sees("state", "Empty");
}

#[test]
#[ignore = "needs Chromium"]
fn ten_tabs_all_work() {
    let mut page = Page::open(1280, "topic=storm");
    for _ in 1..10 {
        page.browser.open_tab();
        page.browser.visit(&format!("http://{}/#topic=storm", page.server.address));
        page.sees("posts", "What a STORM!");
    }
    page.server.post("the storm in the tenth tab");
    page.sees("posts", "tenth tab");
}

#[test]
#[ignore = "needs Chromium"]
fn arabic_and_hebrew_run_from_the_right_and_the_dark_page_is_legible() {
    let page = Page::open(380, "topic=ferries");
    page.import(
        "comments",
        "url,from,message,likes,time\nhttps://a.example/1,שרה,\"مرحبا!\nשלום\",7,2024-03-01 12:30\n".to_owned(),
    );
    page.sees("articles", "مرحبا!\nשלום");
    let order = "const [text, facts] = document.querySelector('.thread li').children, range = new Range();
        range.setStart(facts.childNodes[1], 3), range.setEnd(facts.childNodes[1], 4);
        return [getComputedStyle(text).direction, facts.firstChild.getBoundingClientRect().right < range.getBoundingClientRect().left]";
    assert_eq!(page.browser.script(order), json!(["rtl", true]));
    for scheme in ["light", "dark"] {
        page.browser.emulate("screen", scheme);
        let found = page.browser.script_with(include_str!("page.js"), json!([380, scheme]));
        let is_about_a_report = |fault: &&Value| {
            fault.as_str().is_some_and(|fault| fault.ends_with("itself") || fault.ends_with("vanished"))
        };
        assert_eq!(
            found["faults"].as_array().unwrap().iter().find(|fault| !is_about_a_report(fault)),
            None,
            "{scheme}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_view_that_was_asked_for_replaces_the_old_one_whole() {
    let page = Page::open(1280, "period=topics1&sort=best&n.users=-4&search=storm");
    page.sees("articles", "Storm hits");
    assert_eq!(
        page.value("[location.hash, document.getElementById('failure').hidden]"),
        json!(["#search=storm", true])
    );
    let rows = ["old storm,90,2024-03-01 10:00", "new storm,80,2024-03-01 12:00"];
    let rows = rows.map(|row| format!("https://a.example/1,eve,{row}\n")).concat();
    page.import("comments", format!("url,from,message,likes,time\n{rows}"));
    let first_comment = || page.value("document.querySelector('#comments .text')?.innerText");
    wait_until("the newest is first", || first_comment() == "new storm");
    page.value("document.querySelector('[value=likes]').click()");
    wait_until("the most liked is first", || first_comment() == "old storm");
    page.value("location.hash = 'period=topicsalltime&sort=likes&topic=storm'");
    page.sees("comments", "Most liked comments");
    assert_eq!(first_comment(), "old storm");

    page.sees("topics", "election");
    page.value("getSelection().selectAllChildren(document.getElementById('topics')), document.querySelector('[value=topics1h]').click()");
    page.sees("topics", "last hour");
    assert!(!page.value("document.getElementById('topics').innerText").as_str().unwrap().contains("election"));
}

#[test]
#[ignore = "needs Chromium"]
fn long_texts_open_and_new_posts_wait_for_the_reader() {
    let mut page = Page::open(1280, "topic=storm");
    let description = "calm ".repeat(80) + "finally";
    page.import(
        "articles",
        format!("url,title,description,time\nhttps://a.example/9,Storm,{description},2024-03-01 12:00\n"),
    );
    page.sees("articles", "Read all");
    page.value("document.querySelector('#articles .link').click()");
    page.sees("articles", "finally");

    page.value("getSelection().selectAllChildren(document.querySelector('#posts .text'))");
    page.server.post("a later storm");
    page.sees("posts", "Show 1 new post");
    assert!(!page.value("document.getElementById('posts').innerText").as_str().unwrap().contains("a later storm"));
    page.value("document.querySelector('[data-new]').click()");
    page.sees("posts", "a later storm");
}

#[test]
#[ignore = "needs Chromium"]
fn the_header_says_live_only_while_posts_can_come_and_show() {
    let scratch = imported();
    let server = Server::start(&scratch, "serve --db db");
    let browser = Browser::start(1280);
    browser.visit(&format!("http://{}/#topic=storm", server.address));
    let mut page = Page { browser, server, scratch };
    for state in ["Live", "Paused"] {
        page.sees("state", state);
        page.value("document.getElementById('paused').click()");
    }
    drop(page.server.child.stdin.take());
    page.sees("state", "Nothing is coming in");
}
