//! Files as people save them, and streams as programs write them.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use wordstorm::unstable::{Chunk, Feed, Input, InputOptions, Poll, Result};

use crate::command::{Scratch, assert_contains, now};

const FLAGS: &str = "--threshold 2 --window 10s --output tsv --summary summary.json";
const ROWS: &str = "1700000001\thot\tcafé\t2\n1700000010\tcool\tcafé\t1\n";
const NATIVE: &str = "1700000000\tCafé one\n1700000001\tcafé, two\n1700000020\tend\n";
const CSV: &str = "time,text\n1700000000,Café one\n1700000001,\"café,\ntwo\"\n1700000020,end\n";

fn utf16(text: &str) -> Vec<u8> {
    text.encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_rows() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    gzip.write_all(CSV.as_bytes()).unwrap();
    let json = |shape: &str| -> String {
        NATIVE.lines().map(|line| shape.replace("TIME", &line[..10]).replace("TEXT", &line[11..]) + "\n").collect()
    };
    let dated = "2023-11-14 22:13:20\tCafé one\n2023-11-14 22:13:21\tcafé, two\n2023-11-14 22:13:40\tend\n";
    let files: Vec<(&str, Vec<u8>, &str)> = vec![
        ("a.tsv", NATIVE.into(), ""),
        ("no-extension", NATIVE.into(), ""),
        ("a.tsv", format!("\u{feff}\n{}", NATIVE.replace('\n', "\r\n\t\r\n")).into(), ""),
        ("a.tsv", format!("Time\tText\n{NATIVE}").into(), ""),
        ("a.tsv", dated.into(), ""),
        ("a.tsv.zst", zstd::encode_all(NATIVE.as_bytes(), 0).unwrap(), ""),
        ("a.CSV", CSV.into(), ""),
        ("a.csv.gz", gzip.finish().unwrap(), ""),
        ("a.csv", CSV.replace(',', ";").replace('\n', "\r\n").into(), ""),
        ("a.csv", format!("Title\nsep=,\n,\n{}\n,\n", CSV.replace("time,text", " Created At , Full-Text ")).into(), ""),
        ("a.csv", CSV.replace("1700000020", "time,text\n1700000020").trim_end().into(), ""),
        ("a.csv", utf16(&format!("\u{feff}{CSV}")), ""),
        ("a.csv", utf16(CSV), "--encoding utf-16le"),
        ("a.csv", CSV.chars().map(|character| character as u8).collect(), "--encoding latin1"),
        ("a.csv", CSV.replace("time,text", "when,what").into(), "--time-field WHEN --text-field what"),
        ("a.csv", CSV.replace("time,text", "when,what").into(), "--time-field 1 --text-field 2"),
        ("a.csv", CSV.replace("time,text\n", "").into(), "--time-field 1 --text-field 2"),
        ("a.txt", CSV.into(), "--format csv"),
        ("a.jsonl", json(r#"{"Time":TIME,"title":"no","text":"TEXT"}"#).replace('é', r"\u00e9").into(), ""),
        ("log", json(r#"{"time_us":TIME000000,"commit":{"record":{"text":"TEXT \ud83d"}}}"#).into(), ""),
        ("a.json", json(r#"{"text":"no","a":{"b":"TEXT","c":"TIME.5"}}"#).into(), "--text-field a.b --time-field a.c"),
    ];
    for (name, content, flags) in files {
        let scratch = Scratch::new();
        scratch.write(name, &content);
        for read_size in [3, 1 << 16] {
            let finished = scratch.run(&format!("watch {name} {FLAGS} {flags} --read-size {read_size}")).ok();
            assert_eq!(finished.out, ROWS, "{}: {}", String::from_utf8_lossy(&content), finished.err);
            assert_eq!(scratch.record_counts(), [3, 3, 0, 0], "{}", String::from_utf8_lossy(&content));
        }
    }
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_its_line() {
    for (name, content, cause) in [
        (
            "a.csv",
            b"date,text\n13/02/2024,a\n01/02/2024,b\n".as_slice(),
            "a.csv:3: the time \"01/02/2024\" could be more than one date",
        ),
        ("a.csv", b"time,text\n1,a\n\n2,\"open\n3,b\n", "a.csv:4: a quote that opens here is never closed"),
        ("a.csv", b"time,text\n1,\"hi\n2,b\n3,say \"c\" d\n4,e\n", "a.csv:2: a stray quote"),
        ("a.tsv", b"time\ttext\r\n1\t\"hi\r\n2\t\"b\"\r\n", "a.tsv:2: a stray quote"),
        ("a.bz2", b"BZh91AY&SY\x01", "only gzip, zstd and xz"),
        ("a.xz", b"\xFD7zXZ\0\0\x04", "a.xz"),
        ("a.csv", b"time,tweet\n1,a\n", "a.csv:1: no text field found among \"time\", \"tweet\""),
        ("a.tsv", b"1\ta\r2\tb\r", "a.tsv:1: lines end in a bare carriage return"),
        ("a.csv", &utf16(CSV), "--encoding"),
        ("a.csv", b"PK\x03\x04 and so on", "spreadsheet"),
        ("a.json", b"[\n{\"text\":\"a\"},\n{\"text\":\n", "a.json:3: an object that opens here is never closed"),
        ("a.csv", b"time,text\r1,a\r2,\"b\nc\"\r", "a.csv:1: lines end in a bare carriage return"),
        (
            "a.log",
            b"#Fields: date time cs-uri\n2023-11-14 10:00:00 /\n#Fields: cs-uri\n/\n",
            "a.log:3: the log's fields change",
        ),
        ("a.jsonl", b"{\"time\":1,\"tweet\":\"a\"}", "--text-field"),
        ("a.csv", b"time,text\nsoon,a\nlater,b\n", "every record is malformed; the first is a.csv:2"),
        ("a.tsv.gz", b"\x1f\x8b\x08\0\0\0\0\0", "a.tsv.gz"),
    ] {
        Scratch::new().write(name, content).run(&format!("watch {name} {FLAGS}")).refused(cause);
    }
}

#[test]
fn several_gzip_files_read_as_their_text_does_even_if_one_is_damaged() {
    let scratch = Scratch::new();
    let pack = |text: &str| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(text.as_bytes()).unwrap();
        gzip.finish().unwrap()
    };
    let part = |part: usize| -> String {
        (0..30_000).map(|line| format!("{}\tw{} w{}\n", 30 * part + line / 1000, line % 97, line % 1009)).collect()
    };
    for index in 0..4 {
        let text = part(index);
        let (first, second) = text.split_at(text.len() / 3);
        scratch.write(&format!("{index}.tsv"), &text);
        scratch.write(&format!("{index}.tsv.gz"), [pack(first), pack(second)].concat());
    }
    let watch = "watch --threshold 100 --window 10s --emit ticks --output tsv --summary summary.json";
    let plain = scratch.run(&format!("{watch} 0.tsv 1.tsv 2.tsv 3.tsv")).ok().out;
    let packed = format!("{watch} 0.tsv.gz 1.tsv.gz 2.tsv 3.tsv.gz");
    assert!(plain.lines().count() > 10_000);
    assert!(scratch.run(&packed).ok().out == plain);
    assert_eq!(scratch.record_counts(), [120_000, 120_000, 0, 0]);
    let without_temporary_files = scratch.command(&packed).env("TMPDIR", "/no/such/folder").output().unwrap();
    assert!(without_temporary_files.stdout == plain.as_bytes());

    let whole = pack(&part(1));
    scratch.write("1.tsv.gz", &whole[..whole.len() / 2]);
    scratch.run(&packed).refused("1.tsv.gz");
}

#[test]
fn a_malformed_record_is_named_by_its_line_whatever_the_read_size() {
    let scratch = Scratch::new();
    scratch.write("a.tsv", "1\ta\n\nnothing\n2\ta\n");
    scratch.write("b.csv", "Report\ntime,text\r\n3,\"x\r\ny\"\r\n\r\n4,one,two\r\n5\r\n");
    scratch.write("c.jsonl", "{\"time\":6,\"text\":\"x\"}\n{\"delete\":1}\n{\"time\":7,\n");
    for read_size in [1, 7, 4096] {
        let finished = scratch.run(&format!("watch a.tsv b.csv c.jsonl {FLAGS} --threads 3 --read-size {read_size}"));
        let messages = finished.refused("--allow-skipped").err;
        let warnings = messages.lines().filter(|line| line.contains("a malformed"));
        let places: Vec<_> = warnings.map(|line| line.split(' ').nth(1).unwrap()).collect();
        assert_eq!(places, ["a.tsv:3:", "b.csv:6:", "b.csv:7:", "c.jsonl:3:"]);
        assert_eq!(scratch.record_counts(), [9, 5, 0, 4]);
    }
}

#[test]
fn quoted_cells_that_look_like_rows_stay_cells_wherever_the_reads_fall() {
    let scratch = Scratch::new();
    let row = |row: usize| format!("{row},\"real {}\n{row},\"\"fake\"\"\n9,\"\r\n", "-".repeat(row * 7 % 90));
    scratch.write("a.csv", format!("time,text\n{}", (0..60).map(row).collect::<String>()));
    for (read_size, isa) in itertools::iproduct!([1, 7, 63, 64, 65, 200, 4096], ["auto", "portable"]) {
        let flags = format!("--threshold 60 --output tsv --summary summary.json --read-size {read_size} --isa {isa}");
        let rows = scratch.run(&format!("watch a.csv --threads 3 {flags}")).ok().out;
        assert_eq!(rows, "58\thot\t9\t60\n59\thot\tfake\t60\n59\thot\treal\t60\n");
        assert_eq!(scratch.record_counts(), [60, 60, 0, 0], "{flags}");
    }
}

#[test]
fn a_huge_record_is_skipped_and_its_neighbours_are_kept() {
    let text = format!("1\ta\n1\t{}\n2\ta\nbad\n", "x".repeat(17 << 20));
    for (file, piped) in [("a.tsv", ""), ("", text.as_str())] {
        let scratch = Scratch::new();
        let finished =
            scratch.write("a.tsv", &text).pipe(&format!("watch {file} {FLAGS} --idle 1h --allow-skipped"), piped).ok();
        assert_contains(&finished.err, &[":2: skipped a malformed record: it is longer than 16MiB", ":4: "]);
        assert_eq!((finished.out.as_str(), scratch.record_counts()), ("2\thot\ta\t2\n", [4, 2, 0, 2]));
    }
    let scratch = Scratch::new();
    let cell = format!("{}\n1,a\n", "x".repeat(1 << 20)).repeat(17);
    scratch.write("a.csv", format!("time,text\n1,a\n1,\"{cell}\"\n2,a\nbad,b\n"));
    let finished = scratch.run(&format!("watch a.csv {FLAGS}")).refused("2 of 4 records are malformed");
    assert_contains(&finished.err, &[":3: skipped a malformed record: it is longer than 16MiB", ":39: "]);
    assert_eq!((finished.out.as_str(), scratch.record_counts()), ("2\thot\ta\t2\n", [4, 2, 0, 2]));
}

#[test]
fn a_pipe_waits_five_seconds_and_a_file_for_any_disorder() {
    let scratch = Scratch::new();
    let text = "100\ta\n100\tb\n95\ta\n94\tb\n85\tc\n";
    let piped = scratch.pipe(&format!("watch {FLAGS}"), text).refused("1 record came too late");
    assert!(piped.err.contains("standard input:5: left out a late record") && piped.err.contains("--lateness"));
    assert_eq!((piped.out.as_str(), scratch.record_counts()), ("100\thot\ta\t2\n100\thot\tb\t2\n", [5, 4, 1, 0]));
    scratch.pipe(&format!("watch {FLAGS} --allow-skipped"), text).ok();
    scratch.pipe(&format!("watch {FLAGS} --lateness 5s"), text).ok();
    let from_file = scratch.write("a.tsv", text).run(&format!("watch a.tsv {FLAGS}")).ok();
    assert_eq!(from_file.out, "100\thot\ta\t2\n100\thot\tb\t2\n");
}

#[test]
fn text_is_stamped_by_rate_and_stop_words_are_dropped() {
    let scratch = Scratch::new();
    let text = "The cat\n\nthe \"dog\"\nTHE cat dog\n";
    let watch = |flags| scratch.pipe(&format!("watch --rate 2 --threshold 2 --output jsonl {flags}"), text).ok().out;
    let row = |time, word| format!("{{\"time\":{time},\"state\":\"hot\",\"word\":\"{word}\",\"count\":2}}\n");
    assert_eq!(watch("--stop-words english"), row(1, "cat") + &row(1, "dog"));
    scratch.write("stop.txt", "\u{feff}CAT\r\ndog\r\n");
    assert_eq!(watch("--stop-words stop.txt"), row(0, "the"));
}

#[test]
fn control_characters_are_spelled_out_for_people_and_escaped_in_tsv() {
    let scratch = Scratch::new();
    let line = "watch --threshold 1 --tokenizer key --output";
    let watch = |output| scratch.pipe(&format!("{line} {output}"), "0\ta\x1b[2J\tb\\\n").ok().out;
    assert!(watch("text").starts_with("1970-01-01 00:00:00Z  hot   a\\u001b[2J\\u0009b\\ "));
    assert_eq!(watch("tsv"), "0\thot\ta\x1b[2J\\tb\\\\\t1\n");
}

#[test]
fn alerts_come_and_clear_while_a_pipe_stays_open_and_silent() {
    let dated = format!("{}\tfire fire\n", now());
    for (engine, input) in [("sharded", "fire fire\n"), ("sharded", &dated), ("shared", &dated)] {
        let scratch = Scratch::new();
        let flags = "--threshold 2 --tick 50ms --window 100ms --idle 50ms --lateness 0 --output tsv";
        let mut child = scratch.spawn(&format!("watch {flags} --engine {engine}"));
        child.stdin.as_mut().unwrap().write_all(input.as_bytes()).unwrap();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines().take(2);
        let rows = lines.map(|row| row.unwrap().split_once('\t').unwrap().1.to_owned());
        assert_eq!(rows.collect::<Vec<_>>(), ["hot\tfire\t2", "cool\tfire\t0"]);
        assert!(child.wait().unwrap().success());
    }
}

#[test]
fn a_closed_pipe_ends_the_program_quietly() {
    let scratch = Scratch::new();
    scratch.write("a.tsv", "0\ta\n900000\tb\n");
    for line in ["generate --vocabulary 100", "watch a.tsv --threshold 1 --window 10d --emit ticks --lateness 0"] {
        let mut child = scratch.command(line).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        drop(child.stdout.take());
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
    }
}

#[test]
fn an_ambiguous_date_is_only_malformed_where_times_are_spelled_otherwise() {
    let scratch = Scratch::new();
    let padding = "x".repeat(80);
    for read_size in [1, 4096] {
        let line = |input: &str| format!("watch {input} {FLAGS} --read-size {read_size}");
        for (first, odd) in [("1700000000", "1.2.3"), ("2023-11-14", "01/02/2024"), ("13/02/2024", "1.2.3")] {
            let table = format!("time,text\n{first},a\n{odd},b\n{first},{padding}\n");
            let finished = scratch.pipe(&line("--format csv"), table).ok();
            assert_contains(&finished.err, &["standard input:3: skipped a malformed record", "--time-format"]);
            assert_eq!(scratch.record_counts(), [3, 2, 0, 1]);
        }
        scratch.pipe(&line(""), "1700000000\ta\n1.2.3\tb\n").ok();
        let table = format!("time,text\n13/02/2024,a\n1707800000,b\n01/03/2024,{padding}\n");
        scratch.pipe(&line("--format csv"), table).refused(":4: the time \"01/03/2024\"");
        scratch.write("a.tsv", NATIVE).write("b.csv", "time,text\n01/02/24,a\n1700000000,b\n");
        scratch.run(&line("a.tsv b.csv")).refused("b.csv:2: the time \"01/02/24\"");
    }
}

#[test]
fn records_that_a_pause_made_late_are_counted_aloud_with_the_flag_to_raise() {
    let scratch = Scratch::new();
    let mut command = scratch.command("watch --threshold 2 --window 100ms --tick 100ms --idle 50ms --lateness 0");
    let time = now() - 3600;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(format!("{time}\ta\n{time}\ta\n").as_bytes()).unwrap();
    BufReader::new(child.stdout.as_mut().unwrap()).read_line(&mut String::new()).unwrap();
    child.stdin.as_mut().unwrap().write_all(format!("{time}.01\tb\n{time}.02\tb\n3\tc\n").as_bytes()).unwrap();
    let messages = String::from_utf8(child.wait_with_output().unwrap().stderr).unwrap();
    let about = |line| messages.lines().find(|message| message.contains(line)).unwrap_or_default();
    assert_contains(about("input:3: left out a late record"), &["--idle from 50ms", "--lateness"]);
    assert_contains(about("input:5: left out a late record"), &["behind, so raise --lateness"]);
    assert_contains(&messages, &["2 records were late only because a pause outlasted --idle"]);
}

/// Takes up to `chunks` chunks, and returns how many bytes they held.
fn take(feed: &Feed, chunks: usize) -> Result<usize> {
    let mut chunk = Chunk::default();
    let mut sizes = Vec::new();
    while sizes.len() < chunks {
        match feed.poll(&mut chunk)? {
            Poll::Ready(()) => sizes.push(chunk.bytes().len()),
            Poll::Pending(due) => feed.wait(due),
            Poll::End => break,
        }
    }
    Ok(sizes.iter().sum())
}

#[test]
fn a_file_is_read_as_it_was_opened_or_its_change_is_named() {
    for (name, header, row) in [("a.tsv", "", "1\tword\n"), ("a.csv", "time,text\n", "1,word\n")] {
        let scratch = Scratch::new();
        let rows = row.repeat(50_000);
        let content = format!("{header}{rows}");
        let begin = || {
            let options = InputOptions { read_size: 1024, ..InputOptions::default() };
            let input = Input::open(&[scratch.write(name, &content).path(name)], options).unwrap();
            let feed = input.feed().unwrap();
            (take(&feed, 1).unwrap(), feed, input)
        };
        let fails =
            |feed: &Feed, cause| assert_contains(&take(feed, usize::MAX).unwrap_err().to_string(), &[name, cause]);

        let (first, feed, input) = begin();
        std::fs::rename(scratch.write("new", &content).path("new"), scratch.path(name)).unwrap();
        assert_eq!(first + take(&feed, usize::MAX).unwrap(), rows.len());
        fails(&input.feed().unwrap(), "was replaced");

        let file = || std::fs::File::options().write(true).open(scratch.path(name)).unwrap();
        let (_, feed, _) = begin();
        file().set_len(200_000).unwrap();
        fails(&feed, "was truncated");

        let (_, feed, input) = begin();
        file().write_all(content.replace("word", "else").as_bytes()).unwrap();
        fails(&feed, "was overwritten");
        fails(&input.feed().unwrap(), "was overwritten");

        let (_, feed, input) = begin();
        file().write_all(format!("{content}{row}").as_bytes()).unwrap();
        assert!(take(&feed, usize::MAX).is_ok() && take(&input.feed().unwrap(), usize::MAX).unwrap() >= rows.len());
    }
}
