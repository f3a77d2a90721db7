//! Finding a record's time, and the lines that have none.

use std::io::{BufRead, BufReader, Write};
use std::time::{Duration, UNIX_EPOCH};

use itertools::Itertools;

use crate::command::{Scratch, assert_contains};

const FLAGS: &str = "--threshold 1 --window 1s --output tsv --timezone UTC --summary summary.json";
/// 2024-03-21 10:00:00 in UTC.
const START: u64 = 1_711_015_200;
const DAY: u64 = 86_400;

fn write_at(scratch: &Scratch, name: &str, text: &str, time: u64) {
    let file = std::fs::File::options().write(true).open(scratch.write(name, text).path(name)).unwrap();
    file.set_modified(UNIX_EPOCH + Duration::from_secs(time)).unwrap();
}

fn hot_times(rows: &str, word: &str) -> Vec<u64> {
    let rows = rows.lines().map(|row| row.split('\t').collect_vec());
    rows.filter(|row| row[1..3] == ["hot", word]).map(|row| row[0].parse().unwrap()).collect()
}

/// The times of "storm" in a file that was last written a day after `START`.
fn storms(name: &str, text: &str, flags: &str) -> Vec<u64> {
    let scratch = Scratch::new();
    write_at(&scratch, name, text, START + DAY);
    hot_times(&scratch.run(&format!("watch {name} {FLAGS} {flags}")).ok().out, "storm")
}

/// Three records, ten seconds apart, in each of which `§` is the tens of its seconds.
fn three(record: &str) -> String {
    ["0", "1", "2"].map(|tens| record.replace('§', tens) + "\n").concat()
}

#[test]
fn a_time_is_found_in_any_usual_place_and_spelling() {
    for line in [
        "2024-03-21 03:00:§0.120 PDT [410] ERROR:  storm",
        "web-1  | 2024-03-21T10:00:§0.000000000Z storm",
        "\x1b[2K\x1b[36mweb-1  |\x1b[0m 2024-03-21T10:00:§0Z storm",
        "Mär 21 10:00:§0 box nginx[98]: storm",
        "[Thu Mar 21 10:00:§0.123456 2024] [core:error] storm",
        "Thu 2024-03-21 11:00:§0 CET web1 sshd[12]: storm",
        "17110152§0.000001 web1 sshd[12]: storm",
        "E0321 10:00:§0.619632       1 main.go:25] storm",
        "03-21 10:00:§0.811  1702  2395 D Window: storm",
        "20240321-10:0:§0:6|Step|storm",
        "202403211000§0 storm",
        "- 17110152§0.5 2024.03.21 storm",
        "api.log.2017-05-16_13:53:08 2024-03-21 10:00:§0.008 storm",
        "MainThread::INFO::2024-03-21 10:00:§0,101::storm",
        "I, [2024-03-21T10:00:§0.1 #7]  INFO -- : storm until 2030-01-01 00:00:00",
        "21-Mar-2024 10:00:§0.123 INFO storm",
        "[pid: 8|app: 0|req: 1/1] ::1 () {38 vars} [Thu Mar 21 10:00:§0 2024] storm",
        "took=3 stamp=2024-03-21T10:00:§0Z msg=storm",
    ] {
        assert_eq!(storms("a.log", &three(line), ""), [START, START + 10, START + 20], "{line}");
    }
}

#[test]
fn a_zone_is_no_word_and_a_coloured_line_is_a_record() {
    let scratch = Scratch::new();
    scratch.write("a.log", three("2024-03-21 10:00:§0 IST storm"));
    scratch.run("watch a.log --threshold 1").refused("--timezone");
    let rows = scratch.run("watch a.log --threshold 1 --output tsv --timezone Asia/Kolkata").ok().out;
    assert_eq!(rows, format!("{}\thot\tstorm\t1\n", START - 19_800));

    scratch.write("a.log", format!("\x1b[31m{}", three("2024-03-21T10:00:§0Z box app[1]: storm")));
    scratch.run(&format!("watch a.log {FLAGS}")).ok();
    assert_eq!(scratch.record_counts(), [3, 3, 0, 0]);
}

#[test]
fn the_time_field_is_chosen_by_its_content() {
    for (name, header, record) in [
        ("a.csv", "timestamp,message,time\n", "2024-03-21T10:00:§0Z,storm,0.§"),
        ("a.csv", "time,text,published\n", "0.§,storm,2024-03-21T10:00:§0Z"),
        ("a.csv", "id,birthday,text,seen\n", "17000000§0,1990-01-01,storm,17110152§0"),
        ("a.csv", "Datum;Uhrzeit;Text\n", "21.03.2024;10:00:§0;storm"),
        ("a.csv", "time,text\n", "202403211000§0,storm"),
        ("a.csv", "time,text\n", "202403211000§0000,storm"),
        ("a.csv", "time,text\n", "202403211000§0.000,storm"),
        ("a.csv", "date,event_time,text\n", "2024-03-21,2024-03-21 10:00:§0,storm"),
        ("a.csv", "user_created,tweet_date,text\n", "201§-03-21 10:00:00,2024-03-21 10:00:§0,storm"),
        ("a.csv", "timestamp,time,text\n", "17110152§0,10:00:§0,storm"),
        ("a.jsonl", "", r#"{"user":{"created_at":"2011-01-01"},"eventTime":"2024-03-21T10:00:§0Z","text":"storm"}"#),
        ("a.jsonl", "", r#"{"time":§,"t":{"$date":"2024-03-21T10:00:§0Z"},"msg":"storm"}"#),
    ] {
        let text = format!("{header}{}", three(record));
        assert_eq!(storms(name, &text, ""), [START, START + 10, START + 20], "{text}");
    }
    assert_eq!(storms("a.csv", "time,text,shipped\n1,storm,2024-03-21\n5,a,2023-01-01\n9,a,2024-01-01\n", ""), [1]);
}

#[test]
fn a_number_that_would_be_in_1970_is_another_spelling_or_refused() {
    let midnight = START - 36_000;
    assert_eq!(storms("a.csv", "date,text\n45372.25,storm\n", ""), [midnight + DAY / 4]);
    assert_eq!(storms("a.csv", "date,time,text\n45372,0.25,storm\n", ""), [midnight + DAY / 4]);
    assert_eq!(storms("a.csv", "time,text\n2024032110,storm\n", ""), [START]);
    assert_eq!(storms("a.tsv", "20240321\tstorm\n", ""), [midnight]);
    assert_eq!(storms("a.jsonl", r#"{"ts":202403211000,"text":"storm"}"#, ""), [START]);
    assert_eq!(storms("a.tsv", "45372\tstorm\n", ""), [45_372]);

    let unclear = "time,text\n45372.25,storm\n";
    assert_eq!(storms("a.csv", unclear, "--time-format spreadsheet"), [midnight + DAY / 4]);
    assert_eq!(storms("a.csv", unclear, "--time-format unix"), [45_372]);
    let durations = format!("time,text\n{}", (0..20).map(|row| format!("0.{},a\n", row * 7 % 10)).join(""));
    for table in [unclear, "date,text\n240321,a\n", &durations] {
        Scratch::new().write("a.csv", table).run("watch a.csv --threshold 1").refused("would all be in 1970");
    }
}

#[test]
fn times_that_were_not_read_are_refused_with_a_remedy() {
    let scratch = Scratch::new();
    for (text, flags, remedy) in [
        (three("08:09:§0.814936 storm"), "", "--regex"),
        (three("2024-03-21 10:00:§0 storm"), "--format text", "--format timed"),
        (three("# Time: 2024-03-21T10:00:§0Z\nstorm"), "", "--format timed"),
        (format!("at,text\n{}", three("21st of March 10:00:§0,storm")), "", "--time-field"),
    ] {
        scratch.write("in", &text).run(&format!("watch in {FLAGS} {flags}")).refused(remedy);
        assert!(!scratch.run(&format!("watch in {FLAGS} {flags} --time-field none")).ok().err.contains("warning"));
        scratch.pipe(&format!("watch {FLAGS} {flags}"), text).ok();
    }
    let commented = three("# Time: 2024-03-21T10:00:§0Z\nstorm");
    assert_eq!(storms("in", &commented, "--format timed"), [START, START + 10, START + 20]);
    let by_clock = r"--regex (?<time>\S+)(?<text>.*) --time-format %T";
    assert_eq!(storms("in", "23:00:00 storm\n01:00:00 storm\n", by_clock), [START + 13 * 3600, START + 15 * 3600]);
    scratch.write("in", "we meet at 10:30\nuser 1555123456 left\n").run("watch in --threshold 1").ok();
    scratch.write("in", "00:11:22:33:44:55\n00:11:22:33:44:56\n").run("watch in --threshold 1").ok();
}

#[test]
fn the_half_of_the_day_is_part_of_the_time() {
    let pattern = "--time-format %m/%d/%y·%I:%M·%p";
    assert_eq!(storms("a.log", "3/21/24 3:00 PM storm\n", pattern), [START + 5 * 3600]);
    assert_eq!(storms("a.log", "Mar 21, 2024 3:00:00\u{202f}PM storm\n", ""), [START + 5 * 3600]);
}

#[test]
fn a_time_that_a_cause_quotes_starts_no_record() {
    let log = three("ERROR 2024-03-21 10:00:§0 a\nCause: 2023-01-01 00:00:00 storm");
    assert_eq!(storms("a.log", &log, ""), [START, START + 10, START + 20]);
}

#[test]
fn a_line_with_a_time_of_its_own_is_never_counted_at_another() {
    for (usual, other) in [
        ("time=2024-03-21T10:00:§0Z level=info msg=a", "2024/03/21 10:05:00 storm"),
        ("2024-03-21 10:00:§0 ERROR a", "WARN 2024-03-21 10:05:00 storm"),
    ] {
        let times = storms("a.log", &format!("{}{other}\n", three(usual)), "--allow-skipped");
        assert!(times.iter().all(|time| *time == START + 300), "{other}: {times:?}");
    }
}

#[test]
fn a_line_with_no_time_continues_the_record_before_it() {
    let trace = "java.io.IOException: closed\n\tat a.B.c(B.java:1)\n\n#1 main()\n";
    for first in [
        "2024-03-21 10:00:§0,120 a",
        "Mar 21 10:00:§0 box app: a",
        "web | 2024-03-21T10:00:§0Z a",
        "ts=17110152§0 msg=a",
    ] {
        let scratch = Scratch::new();
        let log = three(&format!("{first}\n{trace}"));
        write_at(&scratch, "in", log.trim_end(), START + DAY);
        scratch.shell("gzip -k in").ok();
        for input in [
            "in",
            "in --read-size 1",
            "in --read-size 50 --threads 3",
            "in.gz --read-size 7",
            "in --processes 2 --read-size 2",
        ] {
            // Several processes take no filter.
            let filter = if input.contains("processes") { "" } else { "--where message~\"(?s)a.*closed.*main\"" };
            let rows = scratch.run(&format!("watch {input} {FLAGS} {filter}")).ok().out;
            assert_eq!(hot_times(&rows, "closed"), [START, START + 10, START + 20], "{first}: {input}");
            assert_eq!(scratch.record_counts(), [3, 3, 0, 0], "{first}: {input}");
        }
    }
}

#[test]
fn a_live_record_waits_for_no_next_line_and_what_continues_it_later_has_its_time() {
    let scratch = Scratch::new();
    let mut child = scratch.spawn("watch --threshold 1 --output tsv --timezone UTC --lateness 0");
    let mut input = child.stdin.take().unwrap();
    let mut rows = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    input.write_all(b"2024-03-21 10:00:00 a\n2024-03-21 10:00:05 a\n2024-03-21 10:00:05 a\n").unwrap();
    assert_eq!(rows.next().unwrap(), format!("{START}\thot\ta\t1"));
    input.write_all(b"  storm\n").unwrap();
    drop(input);
    assert_eq!(rows.next().unwrap(), format!("{}\thot\tstorm\t1", START + 5));
    assert!(child.wait().unwrap().success());
}

#[test]
fn what_continues_a_live_record_reaches_a_rule_that_names_the_message_as_its_text() {
    let scratch = Scratch::new();
    scratch.write("r.toml", "[[rule]]\nname = 'a'\ntext_field = 'host'\n[[rule]]\nname = 'b'\ntext_field = 'message'");
    let mut child = scratch.spawn("watch --rules r.toml --format syslog --threshold 1 --output tsv --lateness 0");
    let mut input = child.stdin.take().unwrap();
    let mut rows = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let log = ["00", "05", "05"].map(|second| format!("2024-03-21T10:00:{second}Z box app: a\n")).concat();
    input.write_all(log.as_bytes()).unwrap();
    assert_eq!(rows.next().unwrap(), format!("{START}\thot\tbox\t1\ta"));
    input.write_all(b"  storm\n").unwrap();
    drop(input);
    assert_eq!(rows.last().unwrap(), format!("{}\thot\tstorm\t1\tb", START + 5));
    assert!(child.wait().unwrap().success());
}

fn syslog_at(times: impl IntoIterator<Item = u64>) -> String {
    let date = |time: u64| jiff::Timestamp::from_second(time as i64).unwrap().strftime("%b %e %T").to_string();
    times.into_iter().map(|time| format!("{} box app: storm\n", date(time))).collect()
}

#[test]
fn the_year_follows_from_the_file() {
    let two_years = (0..3000).rev().map(|step| START - step * 20_000).collect_vec();
    // This one was copied a year later, on a day in the middle of it.
    let copied = [366, 365, 364, 363].map(|days| START - days * DAY + 3600).to_vec();
    let new_year = [START - 81 * DAY, START - 80 * DAY].to_vec();
    for times in [two_years, copied, new_year] {
        assert_eq!(storms("a.log", &syslog_at(times.clone()), "--read-size 999"), times);
    }
    let newest_first = [START, START - 100 * DAY, START - 200 * DAY];
    assert_eq!(storms("a.log", &syslog_at(newest_first), ""), newest_first.into_iter().rev().collect_vec());
}

#[test]
fn the_year_stays_when_a_file_grows_or_is_followed() {
    let scratch = Scratch::new();
    let line = format!("watch a.log {FLAGS} --state state --alerts rows.tsv");
    write_at(&scratch, "a.log", &syslog_at([START, START + 10]), START + 60);
    scratch.run(&line).ok();
    write_at(&scratch, "a.log", &syslog_at([START, START + 10, START + 20]), START + 500 * DAY);
    scratch.run(&line).ok();
    assert_eq!(hot_times(&scratch.read("rows.tsv"), "storm"), [START, START + 10, START + 20]);

    write_at(&scratch, "b.log", &syslog_at([START, START + 10, START + 10]), START + 60);
    let mut child = scratch.spawn(&format!("watch b.log {FLAGS} --follow --lateness 0"));
    let row = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_contains(&row, &[&format!("{START}\thot")]);
}

#[test]
fn naming_the_column_of_the_text_keeps_the_times_of_the_first() {
    let rows = |text: &str, column: usize| {
        let line = format!("watch in.tsv --threshold 1 --window 1s --output tsv --text-field {column}");
        Scratch::new().write("in.tsv", text).run(&line).ok().out
    };
    assert_eq!(rows("5\tstorm\n", 2), "5\thot\tstorm\t1\n");
    assert_eq!(rows("1700000000\tann\tstorm\n", 3), "1700000000\thot\tstorm\t1\n");
}
