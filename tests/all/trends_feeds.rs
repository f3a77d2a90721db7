//! The poller, against real HTTP servers on loopback.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tiny_http::{Header, Request, Response};

use crate::command::{Scratch, eventually};
use crate::trends::Server;

struct Site {
    url: String,
    asked: Arc<Mutex<Vec<String>>>,
}

impl Site {
    /// Its feeds link to `other`.
    fn start(other: &str) -> Self {
        let (server, asked, other) =
            (tiny_http::Server::http("127.0.0.1:0").unwrap(), Arc::<Mutex<Vec<String>>>::default(), other.to_owned());
        let site = Self { url: format!("http://{}", server.server_addr()), asked: asked.clone() };
        std::thread::spawn(move || {
            let mut unanswered = Vec::new();
            for request in server.incoming_requests() {
                asked.lock().unwrap().push(request.url().to_owned());
                if request.url() == "/slow" { unanswered.push(request) } else { answer(request, &other) }
            }
        });
        site
    }

    fn count(&self, path: &str) -> usize {
        self.asked.lock().unwrap().iter().filter(|asked| *asked == path).count()
    }
}

fn answer(request: Request, other: &str) {
    let rss = |items: &str| {
        let spaces = r#"xmlns:wfw="http://wellformedweb.org/CommentAPI/" xmlns:dc="http://purl.org/dc/elements/1.1/""#;
        Response::from_string(format!(
            r#"<rss version="2.0" {spaces}><channel><title>t</title>{items}</channel></rss>"#
        ))
    };
    let header = |name: &str, value: &str| Header::from_bytes(name, value).unwrap();
    let is_known = request.headers().iter().any(|found| found.field.equiv("If-None-Match") && found.value == "\"1\"");
    let response = match request.url() {
        "/rss" if is_known => Response::from_string("").with_status_code(304),
        "/rss" => rss(&format!(
            "<item><title>Volcano wakes</title><link>https://a.example/v</link><description>&lt;p&gt;Ash &amp;amp; smoke&lt;/p&gt;</description>
            <wfw:commentRss>{other}/comments</wfw:commentRss></item>"
        ))
        .with_header(header("ETag", "\"1\"")),
        "/atom?a=1&b=2" => Response::from_string(format!(
            r#"<feed xmlns="http://www.w3.org/2005/Atom"><entry><id>urn:1</id><title>Volcano sleeps</title><link href="/s"/>
            <link rel="replies" type="application/atom+xml" href="{}/replies"/></entry></feed>"#,
            other.replace("127.0.0.1", "localhost")
        )),
        "/comments" | "/replies" => rss("<item><dc:creator>ann</dc:creator><description>wow</description></item>"),
        "/moved" => Response::from_string("").with_status_code(302).with_header(header("Location", &format!("{other}/rss"))),
        "/huge" => rss(&" ".repeat(9 << 20)),
        "/junk" => Response::from_string("<html>hello</html>"),
        _ => Response::from_string("").with_status_code(500),
    };
    let _ = request.respond(response);
}

fn feed(server: &Server, ending: &str) -> Value {
    server.json("/status")["feeds"]
        .as_array()
        .unwrap()
        .iter()
        .find(|feed| feed["url"].as_str().unwrap().ends_with(ending))
        .cloned()
        .unwrap_or_default()
}

fn breaks(server: &Server, ending: &str, cause: &str) {
    eventually(&format!("{ending} is broken by {cause}"), || {
        feed(server, ending)["error"].as_str().is_some_and(|error| error.contains(cause))
    });
}

#[test]
fn broken_feeds_show_and_stop_nothing_else() {
    let (other, scratch) = (Site::start(""), Scratch::new());
    let site = Site::start(&other.url);
    let list: String = ["rss  # the good one", "atom?a=1&b=2", "slow", "failing", "huge", "junk"]
        .map(|path| format!("{}/{path}\r\n\r\n", site.url))
        .concat();
    let server = Server::start(
        scratch.write("feeds", format!("# news\n{list}")),
        "serve --db db --feeds feeds --poll-every 20ms --timeout 3s --allow-private",
    );
    for (ending, cause) in
        [("/slow", "timeout"), ("/failing", "500"), ("/huge", "larger than 8MiB"), ("/junk", "not a feed")]
    {
        breaks(&server, ending, cause);
    }
    eventually("the good feed is unchanged, and is asked far more than the failing one", || {
        feed(&server, "/rss")["state"] == "unchanged" && site.count("/rss") > 3 * site.count("/failing")
    });
    eventually("both threads have been read again", || {
        other.count("/comments").min(other.count("/replies")) > 2
            && server.json("/spam") == json!([{ "message": "wow", "num": 2 }])
    });
    eventually("the topics are found", || server.json("/trends?req=topics1h")[0]["count"] == 2);
    assert_eq!(server.column("/comments?req=ash", "description"), json!(["Ash & smoke"]));
    assert_eq!(server.column("/comments?req=sleeps", "url"), json!([format!("{}/s", site.url)]));
    assert_eq!(server.column("/comments?req=volcano&org=flat", "from"), json!(["ann", "ann"]));
}

#[test]
fn links_and_redirects_do_not_reach_loopback() {
    let (other, scratch) = (Site::start(""), Scratch::new());
    let site = Site::start(&other.url);
    let outlines =
        ["rss", "atom?a=1&amp;b=2", "moved"].map(|path| format!(r#"<outline xmlUrl="{}/{path}"/>"#, site.url)).concat();
    scratch.write(
        "feeds.opml",
        format!("<?xml version='1.0'?><opml><body><outline text='news'>{outlines}</outline></body></opml>"),
    );
    let server = Server::start(&scratch, "serve --db db --feeds feeds.opml");
    ["/comments", "/replies", "/moved"].into_iter().for_each(|ending| breaks(&server, ending, "not a public address"));
    assert_eq!((feed(&server, "/rss")["state"].as_str(), other.asked.lock().unwrap().len()), (Some("ok"), 0));
    scratch
        .write("bad", "# a list\nfile:///etc/passwd\n")
        .run("trends serve --db db --feeds bad --listen 0")
        .refused("bad:2:");
}
