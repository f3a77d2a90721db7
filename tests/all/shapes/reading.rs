//! Reads a log with and without its shapes of line. The fuzzer `shapes` uses this too.

use std::path::Path;
use std::sync::Arc;

use wordstorm::unstable::{Error, Input, InputOptions, Isa, Notify, Poll, Reader, Result, Stream};

/// Shapes are not tried on a chunk as small as this size gives.
const SMALL_READS: usize = 256;

pub struct Log {
    pub format: &'static str,
    /// Lines of several shapes, and some that can have none. All are ASCII.
    pub lines: &'static [&'static str],
    /// Each is the text field, followed by the extra fields.
    pub choices: &'static [&'static [&'static str]],
}

pub const LOGS: [Log; 4] = [
    Log {
        format: "jsonl",
        lines: &[
            r#"{"time":"2023-11-14T22:13:20.125Z","status":200,"ok":true,"text":"a b","user":{"id":-7}}"#,
            r#"{"time": "2023-11-14T22:13:20Z", "status": 1.250, "text": "a \"b\" \u00e9\\", "ok": false}"#,
            r#"{"status":null,"a_key_that_is_longer_than_one_step":[1,"x",{}],"time":1700000000.5,"text":""}"#,
            r#"{"time":1700000001,"user.id":"x\ty","status":0,"status":"0.5"}"#,
            "{\"time\":1700000002,\"text\":12,\"ok\":\"some words that go on for more than one vector\"}\r",
            r#"{"time":1700000003,"Text":"c","status":[500,503],"user":{"id":1e3}}"#,
        ],
        choices: &[&["text"], &["text", "status", "user.id", "ok"], &["user.id", "text", "user.id"]],
    },
    Log {
        format: "combined",
        lines: &[
            r#"10.0.0.2 - - [14/Nov/2023:22:13:20 +0000] "GET /a/b HTTP/1.1" 200 26 "-" "Mozilla/5.0 (X11)""#,
            r#"::1 - ann [14/Nov/2023:22:13:20 +0000] "POST /a%20b?c=%41 HTTP/2" 404 - "/%41" "a \"b\"" 0.1"#,
            r#"example.org:80 10.0.0.3 - - [14/Nov/2023:22:13:20 +0100] "GET /?- HTTP/1.0" 500 0"#,
            "10.0.0.4 - - [14/Nov/2023:22:13:20 +0000] \"GET / HTTP/1.1\" 200 5\r",
            r#"10.0.0.5, 10.0.0.6 - - [14/Nov/2023:22:13:20 +0000] "\x16\x03" 400 0 "-" "-""#,
        ],
        choices: &[
            &["path"],
            &["client", "status", "bytes", "user"],
            &["request", "agent"],
            &["path", "method", "query", "protocol", "referrer", "agent", "path"],
        ],
    },
    Log {
        format: "syslog",
        lines: &[
            "Nov 14 22:13:20 web-1 app[460]: a b c",
            "Nov 14 22:13:20 Web-2 kernel:  one#012two #1 \r",
            "Nov 14 22:13:20 - app[-]: last message repeated 2 times",
            "Nov 14 22:13:20 web-1 app[460]: message repeated 2 times: [ d ]",
            "Nov 14 22:13:20 web-1 app: failed\n\tat Main.run",
            "<34>Nov 14 22:13:20 web-3 su[1]: e",
        ],
        choices: &[&["message"], &["message", "host", "app", "pid", "level"], &["app", "host"]],
    },
    Log {
        format: "logfmt",
        lines: &[
            r#"time=2023-11-14T22:13:20Z level=info msg="a b" status=200"#,
            r#"time="2023-11-14 22:13:20" level=warn  msg="a \"b\"\n 5%" status="#,
            "level=- time=2023-11-14T22:13:20Z msg=C:\\new status=\"500\" \r",
            "time=2023-11-14T22:13:20Z level=error msg=panic\n\tmain.go:12",
            r#"time=2023-11-14T22:13:20Z level msg="a\tb" msg=c\td"#,
        ],
        choices: &[&["msg"], &["msg", "level", "status"], &["level", "msg"]],
    },
];

/// A description of each record, in the order of their lines, and then of the counts and the first malformed lines.
fn read(path: &Path, options: InputOptions) -> Result<Vec<String>> {
    let isa = options.isa;
    let fields = options.fields.len();
    let input = Input::open(&[path.to_owned()], options)?;
    let notify: Notify = Arc::new(drop);
    let stream = Stream::unordered(&input, &notify);
    let (mut found, counts) = stream.passes(|pass| {
        let feed = input.feed()?;
        let mut reader = Reader::new(isa);
        let mut rows = Vec::new();
        let mut errors = Vec::new();
        let mut textless = 0;
        while let Poll::Ready(chunk) = reader.next(&feed, &pass.sequencer, || {})? {
            let records = chunk.records;
            for row in records.rows() {
                let cells: Vec<_> = (0..fields).map(|field| String::from_utf8_lossy(row.cell(field))).collect();
                let line = if fields > 0 { row.line() } else { 0 };
                rows.push(format!("{line:6} {} {} {cells:?}", row.at.tick, row.text().escape_ascii()));
            }
            // Without extra fields, records that are put in the order of their ticks keep only their texts.
            if fields == 0 {
                continue;
            }
            errors.extend(records.errors.iter().map(|(line, reason)| (records.first_line + line, reason.clone())));
            textless += records.textless;
        }
        errors.truncate(10);
        rows.sort();
        rows.push(format!("{errors:?}, {textless} without text"));
        Ok(rows)
    })?;
    found.push(format!("{counts:?}"));
    Ok(found)
}

impl Log {
    /// Enough lines for the fields to be detected, and for the first shape to be learned.
    pub fn start(&self) -> String {
        format!("{}\n", self.lines[0]).repeat(150)
    }

    /// Returns about how many records the text has.
    pub fn assert_shapes_change_nothing(&self, text: &[u8], choice: &[&str]) -> usize {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let outcome = |read_size, isa| {
            let options = InputOptions {
                format: Some(self.format.parse().unwrap()),
                text_field: Some(choice[0].to_owned()),
                fields: choice[1..].iter().map(|&field| field.to_owned()).collect(),
                has_local_times: false,
                read_size,
                isa,
                ..InputOptions::default()
            };
            match read(file.path(), options) {
                Err(Error::Panic(message)) => panic!("{message}"),
                outcome => outcome.unwrap_or_else(|_| vec!["refused".to_owned()]),
            }
        };
        let expected = outcome(SMALL_READS, Isa::best());
        for isa in Isa::available() {
            let found = outcome(16 << 10, isa);
            for (found, expected) in found.iter().zip(&expected) {
                assert_eq!(found, expected, "{} with {choice:?} on {isa:?}", self.format);
            }
            assert_eq!(found.len(), expected.len());
        }
        expected.len()
    }
}
