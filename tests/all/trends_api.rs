//! Search, orders, FlockingComments' shapes, other programs' exports, and the upgrade of a database.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use rusqlite::Connection;
use serde_json::json;

use crate::command::{Scratch, assert_contains, wait_until};
use crate::trends::{Server, imported};

#[test]
fn any_word_is_found_until_it_is_edited_away() {
    let scratch = imported();
    let import = |message: &str| {
        scratch
            .write("c.csv", format!("id,url,from,message,time\n7,https://a.example/3,di,{message},2024-03-01 12:09\n"));
        scratch.run("trends import --db db --comments c.csv").ok();
    };
    import("Buy a CAFÉ—now: 東京 مَرحبا");
    let server = Server::start(&scratch, "serve --db db --as-of latest");
    let found = |words: &str| server.column(&format!("/search?req={words}"), "from");
    assert_eq!(found("now+buy"), json!(["di", "bob", "bob"]));
    for words in ["cafe", "%E4%BA%AC", "%D9%85%D8%B1%D8%AD%D8%A8%D8%A7", "%22cafe*%22+(a)"] {
        assert_eq!(found(words), json!(["di"]), "{words}");
    }
    assert_eq!([found("cafe+OR+x"), found("%22"), found("")], [json!([]), json!([]), json!([])]);
    assert_eq!(server.column("/search?req=2024&org=articles", "url"), json!(["javascript:alert(1)"]));
    assert_eq!(server.column("/search?req=the&org=tweets", "id"), json!(["4"]));
    import("tea");
    assert_eq!([found("cafe"), found("tea")], [json!([]), json!(["di"])]);
}

#[test]
fn every_comment_is_reached_in_either_order() {
    let scratch = imported();
    let likes = |number: i64| number * 37 % 11;
    let article = |number| format!("u:{number},Flood,,{}\n", 1_709_294_000 + number);
    let comment = |number| format!("u:{},x,m{number},{},{}\n", number % 9, likes(number), 1_709_295_000 + number);
    scratch.write("a.csv", "url,title,description,time\n".to_owned() + &(0..12).map(article).collect::<String>());
    scratch.write("c.csv", "url,from,message,likes,time\n".to_owned() + &(0..225).map(comment).collect::<String>());
    scratch.run("trends import --db db --articles a.csv --comments c.csv").ok();
    let server = Server::start(&scratch, "serve --db db --as-of latest");
    let paged = |route: &str, key| -> Vec<_> {
        let page =
            |offset| server.column(&format!("/{route}&limit=4&offset={offset}"), key).as_array().unwrap().clone();
        (0..).step_by(4).map(page).take_while(|page| !page.is_empty()).flatten().collect()
    };
    let route = "comments?req=flood&org=flat&sort=likes";
    assert_eq!(paged(route, "like_count"), itertools::sorted((0..225).map(likes)).rev().collect::<Vec<_>>());
    assert_eq!(paged(route, "message").iter().collect::<std::collections::HashSet<_>>().len(), 225);
    let thread: Vec<_> = (0..25).rev().map(|place| format!("m{}", 9 * place)).collect();
    assert_eq!(paged("comments?req=u:0&org=thread", "message"), thread);
    assert_eq!(server.json("/comments?req=flood&sort=likes")[3]["comments"][0]["like_count"], 10);
}

#[test]
fn a_rising_word_is_not_the_most_frequent_one() {
    let scratch = Scratch::new();
    let day = 86_400;
    let row = |(number, (title, time)): (usize, (&str, i64))| format!("u:{number},{title},{}\n", 1_700_000_000 + time);
    let titles = (0..200).map(|step| ("Budget", step * day / 20)).chain([("Volcano", 10 * day); 4]);
    scratch.write("a.csv", "url,title,time\n".to_owned() + &titles.enumerate().map(row).collect::<String>());
    scratch.run("trends import --db db --articles a.csv").ok();
    let server = Server::start(&scratch, "serve --db db --as-of latest");
    assert_eq!(
        ["topics12h", "rising"].map(|period| server.json(&format!("/topics?req={period}"))[0].clone()),
        ["budget", "volcano"]
    );
}

#[test]
fn rankings_stand_as_they_did_at_the_time_given() {
    let scratch = imported();
    let server = Server::start(&scratch, "serve --db db --as-of 2024-03-01T12:02:30");
    assert_eq!((server.column("/user_likes", "likes"), server.json("/spam")), (json!([5, 1]), json!([])));
    let user = server.json("/user?req=bob");
    assert_eq!((&user["likes"], user["comments"].as_array().unwrap().len()), (&json!(1), 1));
}

#[test]
fn flocking_comments_own_files_and_client_are_served() {
    let scratch = Scratch::new();
    scratch.write("a.csv", "url,title,time\nhttp://n.example/1,Marlowe's ferry sinks,1700000000\nhttp://n.example/2,Marlowe resigns,1700000001\n");
    scratch.write("c.jsonl", r#"{"url":"http://n.example/1","title":"T","comments":"bad day","from":"pat","likes_count":9,"created_time":1700000003,"mood":"sad"}
{"url":"http://n.example/1","comments":"oh no","author":{"username":"kit"},"created_time":1700000002}"#);
    scratch.write(
        "t.jsonl",
        r##"{"id":1,"from":"sam","message":"marlowe’s late","createdAt":1699999000000}
{"id":2,"from":"sam","message":"#ferry gone","createdAt":1700000000000,"latitude":48.8,"rt_count":3}"##,
    );
    let messages = scratch.run("trends import --db db --articles a.csv --comments c.jsonl --tweets t.jsonl").ok().err;
    assert_contains(&messages, &["c.jsonl: these fields are not used: \"title\", \"mood\"\n", "2 have a topic"]);
    let server = Server::start(&scratch, "serve --db db --as-of latest --allow-origin https://client.example");
    assert_eq!(server.json("/flocking/topics?req=topics1h&limit=1"), json!(["marlowe"]));
    let url = "http://n.example/1";
    let title = "Marlowe's ferry sinks";
    let at = "2023-11-14T22:13:23.000Z";
    let comment =
        json!({ "created_time": at, "from": "pat", "like_count": 9, "message": "bad day", "url": url, "title": title });
    assert_eq!(server.json("/flocking/comments?req=ferry&org=flat")[0], comment);
    let article = &server.json("/flocking/comments?req=ferry")[0];
    assert_eq!(
        [&article["firstPost"], &article["comments"][0], &article["comments"][1]["from"]],
        [&json!(1_700_000_002_000i64), &comment, &json!("kit")]
    );
    assert_eq!(
        server.json("/flocking/user?req=pat"),
        json!([{ "url": url, "message": "bad day", "title": title, "like_count": 9, "created_at": at }])
    );
    let last = 1_700_000_000_000i64;
    let tweet = json!({ "message": "#ferry gone", "createdAt": last, "latitude": 48.8, "longitude": null, "id": "2", "rt_count": 3, "from": "sam", "from_pic": null, "from_url": null });
    let since = |time: i64| server.json(&format!("/flocking/tweets?req=ferry&timestampBack={time}"));
    assert_eq!(
        [since(last - 1), since(last)],
        [json!({ "tweets": [tweet], "timestamp": last }), json!({ "tweets": [], "timestamp": last })]
    );
    for (origin, is_allowed) in [("https://client.example", true), ("https://other.example", false)] {
        let answer =
            std::io::read_to_string(server.send(&format!("GET /flocking/spam HTTP/1.0\r\nOrigin: {origin}\r\n\r\n")))
                .unwrap();
        assert_eq!(answer.contains(&format!("access-control-allow-origin: {origin}")), is_allowed, "{answer}");
    }
}

#[test]
fn twitter_and_jetstream_keep_their_ids_users_and_edits() {
    let scratch = imported();
    let tweet = |id, more| {
        format!(
            r#"{{"data":{{"id":"{id}","author_id":"42","created_at":"2024-03-01T12:00:00Z","text":"coast"{more}}},"includes":{{"users":[{{"id":"42","username":"ann"}}]}}}}"#
        )
    };
    let commit = |operation, key, text: &str| {
        let record = if text.is_empty() {
            String::new()
        } else {
            format!(r#","cid":"{text}{key}","record":{{"text":"{text}"}}"#)
        };
        format!(
            r#"{{"did":"d","time_us":1709294400000000,"commit":{{"operation":"{operation}","collection":"app.bsky.feed.post","rkey":"{key}"{record}}}}}"#
        )
    };
    scratch.write("t.jsonl", [tweet(11, ""), tweet(12, ""), tweet(13, r#","in_reply_to_user_id":"9""#)].join("\n"));
    let commits = [
        ("create", 1, "hits"),
        ("create", 2, "hits"),
        ("create", 3, "hits"),
        ("update", 1, "hits again"),
        ("update", 2, "none"),
        ("delete", 3, ""),
    ];
    scratch.write("j.jsonl", commits.map(|(operation, key, text)| commit(operation, key, text)).join("\n"));
    scratch.run("trends import --db db --tweets t.jsonl --tweets j.jsonl").ok();
    let server = Server::start(&scratch, "serve --db db --as-of latest");
    assert_eq!(
        ["id", "user"].map(|key| server.column("/tweets?req=coast", key)),
        [json!(["12", "11"]), json!(["ann", "ann"])]
    );
    assert_eq!(server.column("/tweets?req=hits", "text"), json!(["hits again"]));
}

#[test]
fn writers_wait_for_each_other() {
    let scratch = imported();
    let imports = [(); 4].map(|()| scratch.spawn("trends import --db new --articles a.csv"));
    imports.into_iter().for_each(|mut import| assert!(import.wait().unwrap().success()));
    let other = Connection::open(scratch.path("db")).unwrap();
    other.execute_batch("BEGIN IMMEDIATE").unwrap();
    let mut server = Server::start(&scratch, "serve --db db --as-of latest");
    writeln!(server.child.stdin.as_mut().unwrap(), "a coast at last").unwrap();
    wait_until("the server says that it waits", || server.messages().contains("waiting for it"));
    drop(other);
    wait_until("the post is stored", || server.column("/tweets?req=coast", "text") == json!(["a coast at last"]));
}

#[test]
fn an_upgrade_that_is_killed_is_done_again() {
    let scratch = Scratch::new();
    std::fs::copy(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stored/v1/trends.db"), scratch.path("db")).unwrap();
    let sql = |sql: &str| {
        Connection::open(scratch.path("db")).unwrap().query_row(sql, [], |row| row.get::<_, i64>(0)).unwrap()
    };
    let more = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 100000)
        INSERT INTO comments (article, key, user, message, likes, time) SELECT 1, i, '', 'word' || i, 0, 1700000001000000 FROM n;
        INSERT INTO article_words VALUES ('storm''s', 1700000000000000, 1, 1), ('#rain', 1700000000000000, 1, 1)";
    Connection::open(scratch.path("db")).unwrap().execute_batch(more).unwrap();
    let mut child =
        scratch.command("trends serve --db db --listen 0").stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines();
    assert_contains(&messages.next().unwrap().unwrap(), &["upgrading"]);
    wait_until("the upgrade has written something", || scratch.size("db-wal") > 100_000);
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(sql("SELECT count(*) FROM pragma_integrity_check WHERE integrity_check = 'ok'"), 1);
    let server = Server::start(&scratch, "serve --db db --as-of latest");
    assert_eq!((sql("PRAGMA user_version"), sql("SELECT count(*) FROM comments")), (3, 100_001));
    assert_eq!(server.column("/search?req=word99999", "message"), json!(["word99999"]));
    assert_eq!(server.column("/search?req=what&org=tweets", "id"), json!(["7"]));
    assert_eq!(server.json("/topics?req=topics1h"), json!(["storm", "hits", "rain"]));
}

#[test]
fn search_finds_a_thai_word_inside_a_sentence() {
    let scratch = imported();
    let rows =
        ["วันนี้อากาศดีมาก", "กาแฟอร่อยที่ศาลา"].map(|text| format!("https://a.example/1,ann,{text},1,2024-03-01 12:00\n"));
    scratch.write("thai.csv", "url,from,message,likes,time\n".to_owned() + &rows.concat());
    scratch.run("trends import --db db --comments thai.csv").ok();
    let server = Server::start(&scratch, "serve --db db --as-of latest");
    let weather = "%E0%B8%AD%E0%B8%B2%E0%B8%81%E0%B8%B2%E0%B8%A8";
    assert_eq!(server.column(&format!("/search?req={weather}"), "message"), json!(["วันนี้อากาศดีมาก"]));
}
