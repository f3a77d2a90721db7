//! How each log format splits its records, and its escapes.

use crate::command::Scratch;
use crate::formats::counts;

fn keys(log: &str, field: &str) -> String {
    counts(log, &format!("--tokenizer key --text-field {field}"))
}

fn access(who: &str, request: &str) -> String {
    format!("{who} [01/Mar/2024:10:00:01 +0000] \"{request}\" 500 12 \"-\" \"say \\x22hi\\\"\"\n")
}

#[test]
fn no_user_or_proxy_hides_a_client() {
    for (who, user) in [
        ("::1 - ci[bot]", "ci[bot] 1"),
        ("::1 - Ann Lee", "Ann Lee 1"),
        (r#"::1 - [02/Mar/2024:10:00:01 +0000] \"x"#, r#"[02/Mar/2024:10:00:01 +0000] "x 1"#),
        ("::1 - \"\"", ""),
        ("::1, 192.0.2.1, 192.0.2.2 - ann", "ann 1"),
        ("::1,192.0.2.1 - -", ""),
        ("site:80 ::1, 192.0.2.1 - Ann Lee", "Ann Lee 1"),
    ] {
        let log = access(who, "GET / HTTP/1.1");
        assert_eq!([keys(&log, "client"), keys(&log, "user")], ["::1 1", user], "{who}");
    }
}

#[test]
fn a_path_is_the_same_however_it_is_spelled() {
    let targets = [r"/caf\xC3\xA9%20b", "/caf%c3%a9 b?q=1", "http://shop.example/café%20b"];
    let log = targets.map(|target| access("::1 - -", &format!("GET {target} HTTP/1.1"))).concat();
    assert_eq!(keys(&log, "path"), "/café b 3");
    assert_eq!(keys(&log, "protocol"), "HTTP/1.1 3");
    assert_eq!(keys(&log, "agent"), "say \"hi\" 3");
}

#[test]
fn only_structured_data_is_taken_off_a_syslog_message() {
    for data in ["- ", r#"[a@1 k="v\"\]"][b@1] "#] {
        for message in ["[UFW BLOCK] in", "[unclosed", "- x"] {
            let log = format!("<4>1 2024-03-01T10:00:01Z web kernel - - {data}{message}\n");
            assert_eq!(keys(&log, "message"), format!("{message} 1"));
        }
    }
    assert_eq!(keys("<4>1 2024-03-01T10:00:01Z host app web.1 - State changed\n", "message"), "State changed 1");
}

#[test]
fn a_sender_with_no_clock_takes_the_time_of_the_record_before() {
    let log = format!("<4>1 2024-03-01T10:00:01Z web app - - - a\n{}", "<4>1 - lamp app - - - b\n".repeat(2));
    assert_eq!(counts(&log, "--format syslog --group-by host"), "b 2 lamp, a 1 web");
}

#[test]
fn an_escape_is_no_part_of_a_word() {
    let syslog = "Mar  1 10:00:01 web app[1]: #033[31mred#033[0m#012#011timeout\n";
    let logfmt = "time=2024-03-01T10:00:01Z msg=\"\\x1b[31mred\\u001b[0m\\ntimeout\"\n";
    let zeek = "#separator \\x09\n#fields\tts\tuid\turi\n1700000000.5\t(empty)\tred\\x09timeout\n#close\n";
    let w3c = "#Fields: date time cs-uri-stem\n2024-03-01 10:00:01 /red%20timeout\n";
    let cloudfront = "#Fields: date time x-edge-location cs-uri-stem\n2024-03-01\t10:00:01\t-\t/red%2520timeout\n";
    for log in [syslog, logfmt, zeek, w3c, cloudfront] {
        assert_eq!(counts(log, ""), "red 1, timeout 1", "{log}");
    }
    assert_eq!(counts(&format!("{syslog}Mar  1 10:00:02 web last message repeated 2 times\n"), ""), "red 3, timeout 3");
}

#[test]
fn w3c_doubles_its_quotes() {
    let log =
        "#Fields: date time note status\n2024-03-01 10:00:01 \"a \"\"b\"\"\" 200\n2024-03-01 10:00:02 \"C:\\\" 200\n";
    assert_eq!(keys(log, "note"), r#"C:\\ 1, a "b" 1"#);
}

#[test]
fn a_fields_line_names_the_columns_whatever_the_file_is_called() {
    for log in [
        "#Version: 1.0\n#Fields: date time cs-uri-stem\n2023-11-14\t22:13:20\t/a\n",
        "#path\thttp\n#fields\tts\tuid\turi\n#types\ttime\tstring\tstring\n1700000000.5\tC1\t/a\n",
        "#fields,ts,uid,uri\n1700000000.5,C1,/a\n",
    ] {
        for name in ["a.log", "a.tsv", "a.csv"] {
            let done = Scratch::new().write(name, log).run(&format!("watch {name} --threshold 1 --output tsv")).ok();
            assert_eq!(done.out, "1700000000\thot\ta\t1\n", "{name}: {log}");
        }
    }
}

#[test]
fn a_containers_streams_stay_apart() {
    let cri = |&(stream, is_last, text): &(&str, bool, &str)| {
        format!("2024-03-01T10:00:01Z {stream} {} {text}\n", if is_last { "F" } else { "P" })
    };
    let docker = |&(stream, is_last, text): &(&str, bool, &str)| {
        let end = if is_last { "\\r\\n" } else { "" };
        format!("{{\"log\":\"{text}{end}\",\"stream\":\"{stream}\",\"time\":\"2024-03-01T10:00:01Z\"}}\n")
    };
    let mut lines = vec![
        ("stdout", false, "lo"),
        ("stderr", true, "panic"),
        ("stderr", false, "pa"),
        ("stdout", true, "ng"),
        ("stdout", true, "long"),
        ("stderr", true, "nic"),
        ("stdout", false, "cut"),
    ];
    lines.extend([("stderr", true, "panic"); 64]);
    lines.push(("stdout", true, "long"));
    for log in [lines.iter().map(cri).collect::<String>(), lines.iter().map(docker).collect()] {
        assert_eq!(counts(&log, "--where message~'[cgt]$'"), "cut 1, long 3, panic 66");
    }
}

#[test]
fn an_agent_keeps_the_quotes_that_its_logger_did_not_escape() {
    let line = |end: &str| format!("192.0.2.1 - - [01/Mar/2024:10:00:01 +0000] \"GET / HTTP/1.1\" 200 1 \"-\" {end}\n");
    let usual = line(r#""a""#).repeat(300);
    assert_eq!(keys(&(usual.clone() + &line(r#""a "b" (c="d") e" "x""#)), "agent"), r#"a 300, a "b" (c="d") e 1"#);
    assert_eq!(keys(&(usual + &line(r#""a"rt=1 up="2""#) + &line(r#""a","x""#)), "agent"), "a 302");
}

#[test]
fn a_logfmt_key_is_the_same_in_any_case_unless_a_line_has_both() {
    for lines in [1, 2000] {
        let log = "ts=1 msg=a level=x\n".repeat(lines) + &"ts=1 msg=a Level=y\n".repeat(lines);
        assert_eq!(keys(&log, "level --format logfmt"), format!("x {lines}, y {lines}"));
    }
    assert_eq!(keys("ts=1 E=x e=y\nts=1 E=z\n", "e --format logfmt"), "y 1");
}
