//! The logs and exports that people have, each read with no flags.

use std::io::Write;
use std::process::Stdio;

use itertools::Itertools;

use crate::command::{Scratch, assert_contains, at_once};

const FLAGS: &str = "--threshold 2 --window 10s --output tsv --summary summary.json";
const ROWS: &str = "1700000001\thot\tcomet\t2\n1700000010\tcool\tcomet\t1\n";
const EVENTS: [(u64, &str); 3] = [(0, "comet"), (1, "Comet"), (20, "end")];

/// What comes before the records, a record, what stands between records, and what comes after them.
/// In a record TEXT, UNIX and CLOCK are filled in, and BYTES is the text as a list of numbers.
const SHAPES: [[&str; 4]; 31] = [
    ["", "<34>1 2023-11-14TCLOCKZ host app 7 ID [a@1 b=\"\\]\"][c@2] \u{feff}TEXT", "\n", "\n"],
    ["-- Boot 1 --\n", "2023-11-14TCLOCK.25+00:00 host app[7]: TEXT", "\n-- Boot 2 --\n", "\n"],
    ["\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0", "<13>2023-11-14TCLOCKZ host kernel: TEXT", "\r\n", ""],
    ["", "192.0.2.1 - ann [14/Nov/2023:CLOCK +0000] \"GET /TEXT?a=b HTTP/1.1\" 200 5", "\n", "\n"],
    ["", "site:80 ::1 - - [14/Nov/2023:CLOCK +0000] \"GET /TEXT HTTP/2\" 200 - \"-\" \"a \\\"b\\\"\"", "\n", "\n"],
    ["Starting up\n", "time=3ms ts=2023-11-14TCLOCKZ level=info msg=\"\\\"TEXT\\\"\\n\" ok=1", "\n", "\n"],
    ["#Software: IIS\n#Fields: date time c-ip cs-uri-stem\n", "2023-11-14 CLOCK ::1 /TEXT", "\n#Date: now\n", "\n"],
    ["", "2023-11-14TCLOCK.1Z stdout F TEXT", "\n", "\n"],
    ["", "2023-11-14TCLOCK.1Z stdout P FIRST\n2023-11-14TCLOCK.2Z stdout F REST", "\n", "\n"],
    ["", r#"{"log":"TEXT\n","stream":"stdout","time":"2023-11-14TCLOCK.1Z"}"#, "\n", "\n"],
    [
        "",
        "{\"log\":\"FIRST\",\"stream\":\"stderr\",\"time\":\"2023-11-14TCLOCKZ\"}\n{\"log\":\"REST\\n\",\"stream\":\"stderr\",\"time\":\"2023-11-14TCLOCKZ\"}",
        "\n",
        "\n",
    ],
    ["", r#"{"log":"TEXT","stream":"stdout","time":"2023-11-14TCLOCKZ","pod":"a"}"#, "\n", "\n"],
    [
        ":ok\n\n",
        "event: message\nid: 1\ndata: {\"title\": \"TEXT\",\ndata: \"timestamp\": UNIX}",
        "\n\n: ping\n\n",
        "\n\ndata: [DONE]\n\n",
    ],
    ["", "data:{\"text\":\"TEXT\",\"time\":UNIX}", "\n", "\n"],
    ["", "2023-11-14 CLOCK,125 \x1b[1;31mTEXT\x1b[0m", "\n", "\n"],
    ["", "[2023-11-14 CLOCK] TEXT", "\n", "\n"],
    ["Export of today\ncreated_at;text\n", "2023-11-14 CLOCK GMT;TEXT", "\n", "\n"],
    ["id,Date,Time,Timezone,Text\n", "1,2023-11-14,CLOCK,+0000,TEXT", "\n", "\n"],
    ["# made by hand\n", "UNIX\tTEXT", "\n", "\n"],
    ["Connected.\n# a note\n", r#"{"level":30,"time":UNIX000,"msg":"TEXT","err":{"message":"no"}}"#, "\n", "\n"],
    ["", r#"{"date":"2023-11-14","time":"CLOCK","text":"TEXT"}"#, "\n", "\n"],
    ["[", r#"{"time":UNIX,"text":"TEXT }"}"#, ",", "]"],
    [
        "window.YTD.tweets.part0 = [\n",
        " {\n  \"tweet\" : {\n   \"created_at\" : \"Tue Nov 14 CLOCK +0000 2023\",\n   \"full_text\" : \"TEXT\"\n  }\n }",
        ",\n",
        "\n]",
    ],
    ["{\"data\":[", r#"{"text":"TEXT","created_at":"2023-11-14TCLOCK.000Z"}"#, ",", "],\"meta\":{}}\n"],
    ["{\n \"statuses\": [\n", r#"{"text":"TEXT","created_at":"Tue Nov 14 CLOCK +0000 2023"}"#, ",\n", "]\n}\n"],
    [
        "",
        r#"{"created_at":"Tue Nov 14 CLOCK +0000 2023","text":"cut","extended_tweet":{"full_text":"TEXT"}}"#,
        "\n",
        "\n",
    ],
    ["", r#"{"data":{"created_at":"2023-11-14TCLOCKZ","text":"cut","note_tweet":{"text":"TEXT"}}}"#, "\n", "\n"],
    [
        "",
        r#"{"created_at":"2023-11-14TCLOCKZ","content":"<p><b>FIRST</b>REST&nbsp;</p>","account":{"id":1},"card":{"title":"no"}}"#,
        "\n",
        "\n",
    ],
    ["", r#"{"__REALTIME_TIMESTAMP":"UNIX000000","MESSAGE":BYTES}"#, "\n", "\n"],
    [
        "{\"time_us\":1700000000000000,\"commit\":{\"record\":{\"embed\":{\"title\":\"no no\"}}}}\n",
        r#"{"time_us":UNIX000000,"commit":{"record":{"text":"TEXT"}}}"#,
        "\n",
        "\n",
    ],
    ["{\"ts\":1700000000,\"message\":\"hello hello\"}\n", r#"{"ts":UNIX,"event":{"body":"TEXT"}}"#, "\n", "\n"],
];

fn filled([before, record, between, after]: [&str; 4]) -> String {
    let fill = |(second, text): (u64, &str)| {
        let values = [
            ("TEXT", text.to_owned()),
            ("FIRST", text[..2].to_owned()),
            ("REST", text[2..].to_owned()),
            ("BYTES", format!("{:?}", text.as_bytes())),
            ("UNIX", (1_700_000_000 + second).to_string()),
            ("CLOCK", format!("22:13:{}", 20 + second)),
        ];
        values.iter().fold(record.to_owned(), |record, (name, value)| record.replace(name, value))
    };
    format!("{before}{}{after}", EVENTS.map(fill).join(between))
}

fn gzip(text: &str) -> Vec<u8> {
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    packer.write_all(text.as_bytes()).unwrap();
    packer.finish().unwrap()
}

fn piped_by_bytes(scratch: &Scratch, bytes: &[u8]) -> String {
    let mut child = scratch
        .command(&format!("watch {FLAGS}"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    for (place, byte) in bytes.iter().enumerate() {
        input.write_all(&[*byte]).unwrap();
        // The first bytes tell how the input is packed, so they must surely come apart.
        std::thread::sleep(std::time::Duration::from_micros(if place < 4 { 10_000 } else { 1 }));
    }
    drop(input);
    String::from_utf8(child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn each_format_gives_the_same_rows_from_a_file_a_slow_pipe_and_gzip() {
    for text in SHAPES.map(filled) {
        let scratch = Scratch::new();
        scratch
            .write("in", &text)
            .write("in.gz", [gzip(&text[..9]), vec![0; 3], gzip(&text[9..]), vec![0; 600]].concat());
        for input in ["in", "in --read-size 7 --threads 3", "in.gz", "in.gz --read-size 5"] {
            let done = scratch.run(&format!("watch {input} {FLAGS}")).ok();
            assert_eq!(
                (done.out.as_str(), &scratch.record_counts()[2..]),
                (ROWS, &[0, 0][..]),
                "{input}: {text}\n{}",
                done.err
            );
        }
    }
    at_once(SHAPES.map(filled), |text| {
        let scratch = Scratch::new();
        assert_eq!(piped_by_bytes(&scratch, text.as_bytes()), ROWS, "{text}");
        assert_eq!(piped_by_bytes(&scratch, &gzip(&format!("\u{feff}{text}"))), ROWS, "{text}");
    });
}

#[test]
fn inspect_shows_the_first_records_and_flags_that_give_the_same_rows() {
    for text in SHAPES.map(filled) {
        let scratch = Scratch::new();
        let shown = scratch.write("in", &text).run("watch in --inspect").ok().out;
        let records = shown
            .lines()
            .filter(|line| line.starts_with("2023-11-14T22:13:"))
            .map(|line| line.split_once("  ").unwrap().1);
        assert_eq!(records.collect_vec(), ["\"comet\"", "\"comet\"", "\"end\""], "{text}\n{shown}");
        let flags = shown.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
        assert_eq!(scratch.shell(&format!("wordstorm watch {FLAGS} {flags} <in")).ok().out, ROWS, "{text}\n{flags}");
    }
}

/// The hot words of an input with their highest counts.
pub fn counts(text: &str, flags: &str) -> String {
    let scratch = Scratch::new();
    let line = format!("watch in --threshold 1 --window 1d --tick 1d --output tsv {flags}");
    let [whole, in_pieces] =
        [64_000, 9].map(|size| scratch.write("in", text).run(&format!("{line} --read-size {size}")).ok().out);
    assert_eq!(whole, in_pieces);
    whole.lines().map(|row| row.split('\t').skip(2).join(" ")).join(", ")
}

#[test]
fn a_field_is_named_in_any_format_and_spelling() {
    let access = "192.0.2.7 - - [14/Nov/2023:22:13:20 +0000] \"GET /a?b HTTP/1.1\" 503 5 \"-\" \"curl 8\"\n";
    let w3c = "#Fields: date time c-ip sc-status\n2023-11-14 22:13:20 192.0.2.7 503\n";
    let dotted =
        "{\"ts\":1,\"source.ip\":\"a\"}\n{\"ts\":2,\"source\":{\"ip\":\"a\"}}\n{\"ts\":3,\"source\":{\"ipx\":\"b\"}}\n";
    for (text, field, expected) in [
        (access, "client", "192.0.2.7 1"),
        (access, "user-agent", "curl 8 1"),
        (w3c, "client", "192.0.2.7 1"),
        (w3c, "status", "503 1"),
        ("Jan  4 22:13:20 web sshd[12]: hello\n", "app", "sshd 1"),
        ("<11>Jan  4 22:13:20 web sshd: hello\n", "level", "err 1"),
        ("ts=1700000000 msg=a\nts=1700000001 msg=b ip=c\n", "ip", "c 1"),
        (dotted, "source.ip", "a 2"),
    ] {
        assert_eq!(counts(text, &format!("--tokenizer key --text-field {field}")), expected);
    }
    Scratch::new().write("in", access).run("watch in --threshold 1 --text-field who").refused("\"client\", \"user\"");
}

#[test]
fn what_syslog_says_was_repeated_counts_that_often() {
    let lines = [
        "sshd[1]: a",
        "sshd[1]: message repeated 9 times: [ a]",
        "cron: b",
        "last message repeated 2 times",
        "last message repeated 3 times",
    ];
    assert_eq!(counts(&lines.map(|line| format!("Jan  4 22:13:20 host {line}\n")).concat(), ""), "a 10, b 6");
}

#[test]
fn a_retweet_has_its_whole_text_and_html_only_what_it_shows() {
    let retweet = r#"{"created_at":"Tue Nov 14 22:13:20 +0000 2023","text":"RT @ann: a cu…","retweeted_status":{"text":"a cut…","extended_tweet":{"full_text":"a cut text"}}}"#;
    assert_eq!(counts(retweet, "--tokenizer key"), "RT @ann: a cut text 1");
    assert_eq!(counts(retweet, "--tokenizer key --text-field text"), "RT @ann: a cu… 1");
    let html = "1\t<p>It&#39;s<br>#<span class=\"a>b\">tag</span></p><style>p{}</style><!-- no -->x\n";
    assert_eq!(counts(html, "--markup html"), "#tag 1, it's 1, x 1");
}

#[test]
fn the_hour_that_a_clock_repeats_follows_the_input() {
    let clocks = ["01:59:00", "02:58:00", "02:57:59", "02:10:00", "02:59:00", "03:00:10"];
    let expected = ["23:59:00", "00:58:00", "00:57:59", "01:10:00", "01:59:00", "02:00:10"];
    let rising = clocks.iter().enumerate().map(|(word, clock)| format!("2023-10-29 {clock} {word}\n")).collect_vec();
    for (lines, read_size) in [(rising.concat(), 9), (rising.concat(), 4096), (rising.iter().rev().join(""), 9)] {
        let rows = Scratch::new()
            .write("in", lines)
            .run(&format!("watch in --timezone Europe/Paris --threshold 1 --window 1s --read-size {read_size}"))
            .ok()
            .out;
        let hot = rows.lines().map(|row| row.split_whitespace().collect_vec()).filter(|row| row[2] == "hot");
        assert_eq!(hot.sorted_by_key(|row| row[3]).map(|row| &row[1][..8]).collect_vec(), expected);
    }
}

#[test]
fn a_hint_for_the_time_reads_the_file_that_it_was_given_for() {
    let scratch = Scratch::new();
    for (table, time) in [
        ("created_at,text\n10/16/17 12:00,a\n", "1508155200\t"),
        ("Date,Time,Message\n231114,95957,a\n", "1699955997\t"),
    ] {
        let message = scratch.write("a.csv", table).run("watch a.csv --threshold 1").refused("--time-format '").err;
        let pattern = message.split('\'').nth(1).unwrap().replace(' ', "·");
        assert!(
            scratch
                .run(&format!("watch a.csv --threshold 1 --output tsv --time-format {pattern}"))
                .ok()
                .out
                .starts_with(time)
        );
    }
}

#[test]
fn no_guess_is_silent() {
    let scratch = Scratch::new();
    let stamped = scratch.write("notes", "one\ntwo\n").run("watch notes --threshold 1").ok().err;
    assert_contains(&stamped, &["warning: no time was found in notes", "--time-field", "--rate"]);
    assert!(!scratch.pipe("watch --threshold 1", "one\n").ok().err.contains("warning"));

    let spoilt = scratch.write("a.tsv", "1\ta\nx\tb\ny\tc\n").run("watch a.tsv --threshold 1 --output tsv");
    assert_eq!(spoilt.refused("2 of 3 records are malformed").out, "1\thot\ta\t1\n");
    scratch.run("run --input a.tsv --repetitions 1").refused("2 of 3 records are malformed");

    let late = "200\ta\n200\ta\n130.5\tb\n80\tb\n";
    assert_contains(
        &scratch.pipe("watch --threshold 1", late).refused("2 records came too late").err,
        &[":3: left out", "it is 70s behind", "--lateness 2m would have kept"],
    );
    scratch.pipe(&format!("watch {FLAGS} --lateness 2m"), late).ok();
    assert_eq!(scratch.record_counts(), [4, 4, 0, 0]);
}

#[test]
fn a_zstd_frame_with_the_longest_window_is_read() {
    let mut packer = zstd::Encoder::new(Vec::new(), 1).unwrap();
    packer.window_log(31).unwrap();
    packer.write_all(filled(SHAPES[0]).as_bytes()).and_then(|()| packer.flush()).unwrap();
    assert_eq!(
        Scratch::new().write("in.zst", packer.finish().unwrap()).run(&format!("watch in.zst {FLAGS}")).ok().out,
        ROWS
    );
}

#[test]
fn a_pattern_reads_a_log_and_an_array() {
    let scratch = Scratch::new();
    scratch.write("q.sase", "PATTERN SEQ(GET a, POST b) WHERE a.client = b.client WITHIN 1m RETURN b.status");
    let line = |(second, method)| {
        format!("::1 - - [14/Nov/2023:22:13:2{second} +0000] \"{method} / HTTP/1.1\" 40{second} 5\n")
    };
    scratch.write("access.log", [(0, "GET"), (1, "POST")].map(line).concat());
    scratch.write(
        "a.json",
        "[{\"time\":1,\"method\":\"GET\",\"client\":1},\n{\"time\":2,\"method\":\"POST\",\"client\":1,\"status\":401}]",
    );
    for input in ["access.log", "a.json"] {
        assert_contains(
            &scratch.run(&format!("pattern run q.sase {input} --type-field method --output jsonl")).ok().out,
            &[":401"],
        );
    }
}

#[test]
fn bytes_that_are_not_utf8_do_not_make_a_record_depend_on_the_read_size() {
    let scratch = Scratch::new();
    scratch.write("in", b"Nov 14 22:13:20 web su[1]: e\n2+\x98)0\xf134>Nov 14 22:13:20 web\n".repeat(20));
    for size in [30, 64_000] {
        scratch
            .run(&format!(
                "watch in --format syslog --threshold 1 --summary summary.json --read-size {size} --allow-skipped"
            ))
            .ok();
        assert_eq!(scratch.record_counts(), [20, 20, 0, 0]);
    }
}
