//! `--regex`, alone and over a format.

use crate::command::{Scratch, assert_contains, now, wait_until};
use crate::follow::{Watcher, append, rows};
use crate::formats::counts;

const AUTH: &str = "\
Mar  1 10:00:10 web sshd[1]: Failed for root from 192.0.2.7
Mar  1 10:00:11 web sshd[1]: message repeated 5 times: [ Failed for root from 192.0.2.7]
Mar  1 10:00:12 web cron[2]: started
Mar  1 10:00:13 web last message repeated 9 times
Mar  1 10:00:14 db sshd[3]: Failed for ann from 192.0.2.8
Mar  1 10:00:15 db last message repeated 2 times
";
const FAILED: &str = r"Failed.for.(?<user>\S+).from.(?<text>\S+)$";

fn ways() -> [String; 4] {
    [
        format!("--regex {FAILED}"),
        format!("--format syslog --regex sshd.*{FAILED}"),
        format!("--regex-field message --regex ^{FAILED}"),
        format!(r"--regex ^(?<time>.{{15}}).(?<host>\S+).*{FAILED}"),
    ]
}

#[test]
fn repeats_count_and_every_group_is_a_field() {
    for way in ways() {
        let keys = |flags: &str| counts(AUTH, &format!("--tokenizer key {way} {flags}"));
        assert_eq!(keys(""), "192.0.2.7 6, 192.0.2.8 3", "{way}");
        assert_eq!(keys("--text-field user --where host='db'"), "ann 3", "{way}");
        assert_eq!(keys("--text-field host --group-by user --threads 3"), "db 3 ann, web 6 root", "{way}");
    }
}

#[test]
fn records_keep_their_times_and_none_is_malformed() {
    let scratch = Scratch::new();
    for way in ways() {
        let line = format!("watch --threshold 3 --tokenizer key --timezone UTC --summary summary.json {way}");
        assert_contains(&scratch.pipe(&line, AUTH).ok().out, &["10:00:11Z", "10:00:15Z"]);
        assert_eq!(scratch.record_counts()[2..], [0, 0]);
    }
}

#[test]
fn each_rule_counts_its_own_group() {
    let rules = "regex = 'for (?<user>\\S+) from (?<ip>\\S+)'\ntokenizer = 'key'\nthreshold = 6\n\
        [[rule]]\nname = 'a'\ntext_field = 'ip'\n[[rule]]\nname = 'b'\ntext_field = 'user'\n";
    let done = Scratch::new().write("log", AUTH).write("r.toml", rules).run("watch log --rules r.toml --output tsv");
    assert_contains(&done.ok().out, &["\thot\t192.0.2.7\t6\ta\n", "\thot\troot\t6\tb\n"]);
}

#[test]
fn a_field_of_any_format_can_be_searched() {
    for input in [
        "time,text\n1700000000,id=a\n1700000001,none\n",
        "{\"time\":1700000000,\"text\":\"id=\\u0061\"}\n{\"time\":1700000001,\"text\":\"none\"}\n",
        "1700000000\tid=a\n1700000001\tnone\n",
    ] {
        assert_eq!(counts(input, "--regex-field text --regex ^id=(?<text>.*)"), "a 1", "{input}");
    }
    let nested = "{\"log\":\"1700000000 a\\n\",\"stream\":\"stdout\",\"time\":\"2024-03-01T10:00:01Z\"}\n";
    let line = r"watch --threshold 1 --output tsv --regex-field log --regex (?<time>\d+).(?<text>.*)";
    assert_eq!(Scratch::new().pipe(line, nested).ok().out, "1700000000\thot\ta\t1\n");
}

#[test]
fn a_pattern_that_counts_repeats_itself_gets_them_as_written() {
    let flags = r"--regex ^(?<time>.{15}).(?<text>\S+).*repeated.(?<n>\d+) --count-field n";
    assert_eq!(counts(AUTH, flags), "db 2, web 14");
}

#[test]
fn what_can_give_no_answer_is_refused() {
    let scratch = Scratch::new();
    for (flags, cause) in [
        (r"--regex ^Failed.(?<text>\S+)", "matches none of"),
        (r"--regex ^(?<time>\d+).(?<text>.*)", "matches none of"),
        (r"--regex from.(?<ip>\S+)", "--text-field"),
        (r"--regex (?<text>.*) --regex-field mesage", "--regex-field \"mesage\" is not among"),
        (r"--regex (?<text>.*) --group-by hots", "\"host\""),
        ("--regex-field message", "needs --regex"),
    ] {
        scratch.write("log", AUTH).run(&format!("watch log --threshold 1 {flags}")).refused(cause);
    }
}

#[test]
fn a_patterns_events_may_come_from_groups() {
    let scratch = Scratch::new();
    scratch.write("log", AUTH).write("q.sase", "PATTERN SEQ(root a, ann b) WITHIN 1m RETURN b.host, b.text");
    let done = scratch.run(&format!("pattern run q.sase log --regex {FAILED} --type-field user --output jsonl")).ok();
    assert_contains(&done.out, &["\"db\"", "\"192.0.2.8\""]);
}

#[test]
fn a_busy_file_with_no_match_holds_up_no_other() {
    for pattern in [r"^(?<time>\S+).*from.(?<text>\w+)", r"from.(?<text>\w+)"] {
        let scratch = Scratch::new();
        let line = |message| format!("{} web sshd[1]: {message}\n", jiff::Timestamp::from_second(now()).unwrap());
        scratch.write("a", line("from afar")).write("b", line("other"));
        let flags = "--follow --threshold 1 --lateness 0 --idle 1s --output tsv --alerts rows";
        let watcher = Watcher(scratch.spawn(&format!("watch a b {flags} --regex {pattern}")));
        wait_until("the match gives a row", || {
            append(&scratch, "b", line("other"));
            rows(&scratch).contains("\thot\tafar\t")
        });
        watcher.stop();
    }
}

#[test]
fn a_pattern_that_matches_every_record_changes_no_word() {
    let list = r#"{"ts":1,"a":["x y","z\nw"]}
        {"ts":1,"a":[]}
        {"ts":1,"a":{"b":1}}"#;
    let page = r#"{"data":[{"ts":1,"a":"x","b":[{"c":"y"}],"d":true},{"ts":1,"a":"x"}]}"#;
    let post = r#"{"created_at":"2024-03-01T10:00:00Z","content":"<p>ts</p>","account":{"note":"<p>x</p>"}}"#;
    for (log, flags, words) in [
        (list, "a", "w 1, x 1, y 1, z 1"),
        (list, "a --ngrams 2", "x y 1, z w 1"),
        (list, "a --ngrams 2 --markup html", "x y 1, z w 1"),
        (page, "a", "x 2"),
        (page, "b.c", "y 1"),
        (page, "d", "true 1"),
        (post, "content", "ts 1"),
        (post, "account.note", "p 2, x 1"),
    ] {
        for regex in ["", "--regex ts"] {
            assert_eq!(counts(log, &format!("--text-field {flags} {regex}")), words, "{flags} {regex}");
        }
    }
}

#[test]
fn a_window_of_records_holds_those_that_do_not_match() {
    let scratch = Scratch::new();
    scratch.write("in.csv", "text,status\na,404\nb,200\nc,200\na,404\n");
    for selection in ["--where status=404", "--regex 404 --text-field text", "--regex (?<text>.*),404"] {
        let line = format!("watch in.csv --window-records 2 --tick-records 1 --threshold 1 --output tsv {selection}");
        assert_eq!(scratch.run(&line).ok().out, "0\thot\ta\t1\n2\tcool\ta\t0\n3\thot\ta\t1\n", "{selection}");
    }
}
