//! Files of rules: the examples, and what is refused.

use itertools::Itertools;

use crate::command::Scratch;

/// The `hot` rows without their times, with spaces between the cells.
fn hot_rows(example: &str, log: &str) -> Vec<String> {
    let line = format!(
        "watch log --output tsv --dry-run --rules {}/examples/rules/{example}.toml",
        env!("CARGO_MANIFEST_DIR")
    );
    let done = Scratch::new().write("log", log).run(&line).ok();
    assert!(!done.err.contains("warning") && done.err.contains(" 0 malformed"), "{}", done.err);
    done.out.lines().filter_map(|row| Some(row.split_once("\thot\t")?.1.replace('\t', " "))).collect()
}

#[test]
fn failed_logins_count_for_the_true_address_whatever_name_was_tried() {
    for day in ["Mar  1 ", "2024-03-01T"] {
        let lines = [
            "sshd[1]: Failed password for root from 192.0.2.7 port 4 ssh2",
            "sshd-session[2]: Failed password for invalid user x from 192.0.2.1 port 1 ssh2 from 192.0.2.9 port 5 ssh2",
            "sshd[3]: Accepted password for ann from 192.0.2.8 port 6 ssh2",
            "CRON[4]: session opened",
        ];
        let log = (0..5).cartesian_product(lines).map(|(second, line)| format!("{day}10:00:0{second} web1 {line}\n"));
        let expected = ["192.0.2.7 3 web1 ssh-root", "192.0.2.7 5  ssh-guessing", "192.0.2.9 5  ssh-guessing"];
        assert_eq!(hot_rows("ssh", &log.collect::<String>()), expected);
    }
}

#[test]
fn failed_logins_that_syslog_repeats_count() {
    let message = "Failed password for root from 192.0.2.7 port 4 ssh2";
    let log = format!(
        "Mar  1 10:00:00 web1 sshd[1]: {message}\nMar  1 10:00:09 web1 sshd[1]: message repeated 5 times: [ {message}]\n"
    );
    assert_eq!(hot_rows("ssh", &log), ["192.0.2.7 6  ssh-guessing", "192.0.2.7 6 web1 ssh-root"]);
}

#[test]
fn server_errors_count_for_each_path() {
    let requests = ["1 /pay?id=7 502 -", "1 /pay 200 9", "2 /film 200 100000000", "3 /gone 404 1"];
    let line = |(second, request): (i32, &str)| {
        let (client, target, status, bytes) = request.split(' ').collect_tuple().unwrap();
        format!(
            "192.0.2.{client} - - [01/Mar/2024:10:00:0{second} +0000] \"GET {target} HTTP/1.1\" {status} {bytes} \"-\" \"curl\"\n"
        )
    };
    let log: String = (0..10).cartesian_product(requests).map(line).collect();
    assert_eq!(hot_rows("http-errors", &log), ["/pay 10 502 5xx", "192.0.2.2 1000000000  heavy-client"]);
}

#[test]
fn breaking_news_stands_out_from_what_is_always_said() {
    let line = |second| {
        format!("{second}\t{}\n", if second < 900 { "good morning" } else { "Good morning. An earthquake in Lisbon" })
    };
    let rows = hot_rows("breaking-news", &(0..960).map(line).collect::<String>());
    assert_eq!(
        rows,
        ["earthquake lisbon 25 phrase", "morning earthquake 25 phrase", "earthquake 40 word", "lisbon 40 word"]
    );
}

#[test]
fn a_rule_wins_over_a_flag_and_a_flag_over_the_top_of_the_file() {
    let rules = "\u{feff}Threshold = 1\r\n[[rule]]\r\nname = 'shared'\r\n[[rule]]\r\nname = 'own'\r\nthreshold = 3\r\nstop-words = 'stop'";
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("etc")).unwrap();
    scratch.write("etc/r.toml", rules).write("etc/stop", "d").write("in.tsv", "1\ta b b c c c d d d\n");
    let rows = scratch.run("watch in.tsv --rules etc/r.toml --threshold 2 --output tsv").ok().out;
    assert_eq!(rows.replace("1\thot\t", ""), "b\t2\tshared\nc\t3\tshared\nd\t3\tshared\nc\t3\town\n");
}

#[test]
fn a_flag_that_gives_the_default_wins_over_the_top_of_the_file() {
    let scratch = Scratch::new();
    scratch.write("r.toml", "emit = 'ticks'\n[[rule]]\nname = 'a'\nthreshold = 1").write("in.tsv", "1\ta\n2\ta\n");
    let rows = |flags: &str| scratch.run(&format!("watch in.tsv --rules r.toml --output tsv {flags}")).ok().out;
    assert_eq!(rows(""), "1\thot\ta\t1\ta\n2\thot\ta\t2\ta\n");
    assert_eq!(rows("--emit changes"), "1\thot\ta\t1\ta\n");
}

#[test]
fn inspect_shows_what_each_rule_reads() {
    let rules = "time_field = 'at'
        [[rule]]\nname = 'users'\ntext_field = 'user'\ntokenizer = 'key'
        [[rule]]\nname = 'words'
        [[rule]]\nname = 'rare'\nthreshold = 1";
    let scratch = Scratch::new();
    scratch.write("r.toml", rules).write("in.csv", "time,at,user,text\n1600000000,1700000000,Ann Lee,Big Storm\n");
    let shown = scratch.run("watch in.csv --rules r.toml --inspect").ok().out;
    let lines = shown.lines().filter(|line| line.starts_with("rules:") || line.starts_with("20")).collect_vec();
    let time = "2023-11-14T22:13:20Z";
    assert_eq!(
        lines,
        [
            "rules:   users",
            &format!("{time}  \"Ann Lee\""),
            "rules:   words, rare",
            &format!("{time}  \"big\" \"storm\"")
        ]
    );
}

#[test]
fn a_stop_list_of_a_rule_is_not_written_over() {
    let scratch = Scratch::new();
    scratch.write("r.toml", "[[rule]]\nname = 'a'\nthreshold = 1\nstop_words = 'stop'").write("stop", "the");
    scratch.write("in.tsv", "1\ta\n").run("watch in.tsv --rules r.toml --alerts stop").refused("stop is an input");
}

#[test]
fn rules_that_name_their_own_texts_need_no_usual_one() {
    let rules = "threshold = 1\n[[rule]]\nname = 'a'\ntext_field = 'rare'\n[[rule]]\nname = 'b'\ntext_field = 'ip'";
    for (name, log) in [("in.jsonl", "{\"ts\":1,\"ip\":\"x\"}\n"), ("in.csv", "ts,ip,rare\n1,x,\n")] {
        let done = Scratch::new()
            .write("r.toml", rules)
            .write(name, log)
            .run(&format!("watch {name} --rules r.toml --output tsv"))
            .ok();
        assert_eq!(done.out, "1\thot\tx\t1\tb\n");
        assert_eq!(done.err.contains("rule \"a\": text_field: no event so far"), name == "in.jsonl", "{done:?}");
    }
}

#[test]
fn a_bad_rule_is_refused_with_its_name_its_line_and_its_key() {
    for (keys, cause) in [
        ("treshold = 2", "r.toml:7: rule \"bad\": treshold: unknown key \"treshold\"; did you mean \"threshold\"?"),
        ("window = 60", "r.toml:7: rule \"bad\": window: \"60\" is not a duration"),
        ("window = ['1s']", "r.toml:7: rule \"bad\": window: it takes one value"),
        ("min_count = inf", "r.toml:7: rule \"bad\": min_count: it cannot be inf or nan"),
        ("\nclear_below = 9", "r.toml:8: rule \"bad\": clear_below must be from 1 to the threshold"),
        ("where = 'a = '", "r.toml:7: rule \"bad\": where: at character 4, expected a value"),
        ("format = 'csv'", "r.toml:7: rule \"bad\": format: all rules share it"),
        ("exec = 'echo hi'", "r.toml:7: rule \"bad\": exec: \"echo hi\" is not a program that can be run"),
        ("webhook = '$NO_SUCH_NAME'", "r.toml:7: rule \"bad\": webhook: $NO_SUCH_NAME is not set"),
        ("stop_words = 'none.txt'", "r.toml:7: rule \"bad\": stop_words: none.txt"),
        ("early = true\ntop = 3", "r.toml:7: rule \"bad\": early needs"),
        ("[[rule]]\nname = 'fine'", "r.toml:8: rule \"fine\": name: another rule has this name"),
        ("[[rule]]\ntop = 1", "r.toml:7: rule 3 needs a name"),
        ("[[rule]]\nname = 'last'", "r.toml:7: rule \"last\": threshold is needed"),
    ] {
        let rules = format!("[[rule]]\nname = 'fine'\nthreshold = 1\n[[rule]]\nname = 'bad'\nthreshold = 1\n{keys}");
        Scratch::new().write("r.toml", rules).run("watch --rules r.toml").refused(cause);
    }
    Scratch::new()
        .write("r.toml", "[rule]\nname = 'a'")
        .run("watch --rules r.toml")
        .refused("start each rule with a line [[rule]]");
    Scratch::new()
        .write("r.toml", "version = 2")
        .run("watch --rules r.toml")
        .refused("reads rules of version 1, not 2");
}

#[test]
fn a_state_is_refused_once_a_rule_counts_in_another_way() {
    let scratch = Scratch::new();
    let line = "watch --rules r.toml --state state";
    scratch.write("r.toml", "[[rule]]\nname = 'a'\nthreshold = 1").pipe(line, "1\tx\n").ok();
    scratch
        .write("r.toml", "[[rule]]\nname = 'a'\nthreshold = 1\nexamples = 1\nexec = ['true']")
        .pipe(line, "2\tx\n")
        .ok();
    scratch.write("r.toml", "[[rule]]\nname = 'a'\nthreshold = 2").run(line).refused("rule \"a\" with threshold 1");
}

/// The words and counts of a rule with these keys. They must be the same alone, and beside a rule with those `others`.
/// `top` has the keys that hold for all rules.
#[track_caller]
fn counted_alone_and_in_company(log: &str, top: &str, keys: &str, others: &str) -> String {
    let scratch = Scratch::new();
    let own = format!("[[rule]]\nname = 'own'\n{keys}\n");
    let both = format!("[[rule]]\nname = 'other'\n{others}\n{own}");
    scratch.write("log", log).write("alone.toml", format!("{top}\n{own}")).write("both.toml", format!("{top}\n{both}"));
    let [alone, in_company] = ["alone", "both"].map(|rules| {
        let rows =
            scratch.run(&format!("watch log --rules {rules}.toml --window all --threshold 1 --output tsv")).ok().out;
        let mut cells = rows.lines().filter_map(|row| row.strip_prefix("0\thot\t")?.strip_suffix("\town"));
        cells.join(", ").replace('\t', " ")
    });
    assert_eq!(alone, in_company, "{keys}");
    alone
}

#[test]
fn a_rule_finds_its_text_as_it_would_alone() {
    let events = [r#""msg":"a""#, r#""error":"b""#, r#""msg":"","error":"c""#, r#""error":"x","msg":"a""#];
    let lines = events.iter().cycle().take(400).map(|event| format!("{{\"ts\":1,\"level\":\"info\",{event}}}\n"));
    let log: String = lines.collect();
    let level = "text_field = 'level'";
    assert_eq!(counted_alone_and_in_company(&log, "", "text_field = 'msg,error'", level), "a 200, b 100, c 100");

    let one_object = format!("{log}{{\"ts\":1,\"error\":{{\"code\":5}}}}\n{{\"ts\":1,\"error\":\"{{y}}\"}}\n");
    let counted = counted_alone_and_in_company(&one_object, "", "text_field = 'error'", level);
    assert_eq!(counted, "b 100, c 100, x 100, y 1");
    let searched = counted_alone_and_in_company(&one_object, "regex = 'ts'", "text_field = 'error'", level);
    assert_eq!(searched, counted);

    let page = r#"{"data":[{"ts":1,"a":"x","b":"y"}]}"#;
    assert_eq!(counted_alone_and_in_company(page, "", "text_field = 'data.a'", "text_field = 'data.b'"), "x 1");
    let flags = r#"{"ts":1,"level":"info","ok":true}"#;
    assert_eq!(counted_alone_and_in_company(flags, "", "text_field = 'ok'", level), "true 1");
}

#[test]
fn a_rule_reads_html_as_it_would_alone() {
    let post = r#"{"created_at":"2024-03-01T10:00:00Z","content":"<p>hi &lt;b&gt;</p>","account":{"acct":"bob"}}"#;
    let shown = "b 1, hi 1";
    for others in ["text_field = 'account.acct'", "markup = 'none'", "markup = 'html'", ""] {
        for (keys, expected) in [
            ("", shown),
            ("text_field = 'content'", shown),
            ("markup = 'html'", shown),
            ("markup = 'none'", "b 1, hi 1, p 2"),
        ] {
            assert_eq!(counted_alone_and_in_company(post, "", keys, others), expected, "beside {others}");
        }
    }
}

#[test]
fn objects_in_place_of_a_rules_texts_make_the_status_2() {
    let scratch = Scratch::new();
    scratch.write("log", "{\"ts\":1,\"level\":\"info\",\"error\":{\"code\":5}}\n".repeat(2));
    scratch.write("r.toml", "[[rule]]\nname = 'a'\ntext_field = 'level'\n[[rule]]\nname = 'b'\ntext_field = 'error'");
    let done = scratch.run("watch log --rules r.toml --threshold 1 --output tsv");
    assert_eq!(done.refused("error held an object, not a text, 2 times").out, "1\thot\tinfo\t2\ta\n");
}
