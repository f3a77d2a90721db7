//! Binary traces, and windows that go by records.

use crate::command::Scratch;

const KEYS: [u32; 8] = [0, 7, 7, 4_000_000_000, 10, 7, 0, 10];
const ALL: &str = "--window all --threshold 2 --output tsv";
const COUNTS: &str = "0\thot\t0\t2\n0\thot\t10\t2\n0\thot\t7\t3\n";

#[test]
fn every_layout_of_a_trace_gives_the_same_keys() {
    let scratch = Scratch::new();
    type Layout = fn(u32) -> Vec<u8>;
    let layouts: [(&str, Layout); 5] = [
        ("u32be", |key| key.to_be_bytes().into()),
        ("u32le", |key| key.to_le_bytes().into()),
        ("u64be", |key| u64::from(key).to_be_bytes().into()),
        ("u64le", |key| u64::from(key).to_le_bytes().into()),
        ("u32be --record-size 7 --key-bytes 2+4", |key| [&b"\n\n"[..], &key.to_be_bytes(), b"x"].concat()),
    ];
    for (flags, record) in layouts {
        scratch.write("trace", KEYS.map(record).concat());
        assert_eq!(scratch.run(&format!("watch trace --format {flags} {ALL}")).ok().out, COUNTS, "{flags}");
    }
    let hexadecimal = scratch.run("watch trace --record-size 7 --key-bytes 6 --window all --top 1 --output tsv");
    assert_eq!(hexadecimal.ok().out, "0\thot\t0a0a00000007\t3\n");

    scratch.write("trace", KEYS.map(u32::to_be_bytes).concat());
    scratch.shell("python3 -c 'import lzma; lzma.open(\"t.xz\", \"w\").write(open(\"trace\", \"rb\").read())'").ok();
    assert_eq!(scratch.run(&format!("watch t.xz --format u32be {ALL}")).ok().out, COUNTS);
    assert_eq!(scratch.shell(&format!("cat trace | wordstorm watch --format u32be {ALL}")).ok().out, COUNTS);
    scratch.shell("head -c 40 t.xz >cut.xz").ok();
    scratch.run(&format!("watch cut.xz --format u32be {ALL}")).refused("cut.xz");
    for (flags, cause) in [
        ("--record-size 5", "its last record has 2 of 5 bytes"),
        ("--record-size 4 --key-bytes 2+4", "beyond a record of 4"),
        ("--format u32be --record-size 8 --key-bytes 3", "as long as --format's number"),
        ("--format csv --record-size 4", "a binary trace is read with only"),
        ("--key-bytes 4", "needs --record-size"),
        ("", "such as u32be"),
    ] {
        scratch.run(&format!("watch trace {flags} {ALL}")).refused(cause);
    }
}

#[test]
fn a_window_of_records_takes_no_notice_of_their_times() {
    let scratch = Scratch::new();
    scratch.write("in.tsv", "900\ta\n5\ta\n70000\tb\n1\ta\n2\tb\n3\tb\n4\tb\n");
    let last_four = "--window-records 4 --tick-records 2 --threshold 2 --emit ticks";
    let rows = scratch.run(&format!("watch in.tsv {last_four} --output tsv")).ok().out;
    assert_eq!(rows, "0\thot\ta\t2\n2\thot\ta\t3\n4\thot\tb\t3\n6\thot\tb\t3\n");
    assert!(scratch.run(&format!("watch in.tsv {last_four}")).ok().out.starts_with("record 0  hot   a"));
    assert_eq!(scratch.run(&format!("watch in.tsv {ALL}")).ok().out, "0\thot\ta\t3\n0\thot\tb\t4\n");
    if cfg!(feature = "topology") {
        assert_eq!(scratch.run(&format!("watch in.tsv {last_four} --output tsv --processes 2")).ok().out, rows);
    }
    scratch.run("watch in.tsv --top 1 --window-records 4 --tick-records 3").refused("a whole number of --tick-records");
    scratch.run("watch in.tsv --top 1 --window all --rate 5").refused("need no --rate");
    scratch.write("r.toml", "[[rule]]\nname = 'a'\ntop = 1\nwindow = 'all'\n[[rule]]\nname = 'b'\ntop = 1\n");
    scratch.run("watch in.tsv --rules r.toml").refused("either all rules have a window of time");
}

#[test]
fn a_window_of_records_goes_on_from_its_state_when_the_file_has_grown() {
    for window in ["--window all", "--window-records 50 --tick-records 50"] {
        let scratch = Scratch::new();
        let line = format!("watch in.txt {window} --top 1 --output tsv --state state");
        assert_eq!(scratch.write("in.txt", "a\na\nb\n").run(&line).ok().out, "0\thot\ta\t2\n");
        assert_eq!(scratch.write("in.txt", "a\na\nb\nb\nb\n").run(&line).ok().out, "0\thot\tb\t3\n");
    }
}

#[test]
fn an_archive_or_a_text_is_not_counted_as_numbers() {
    let scratch = Scratch::new();
    scratch.write("trace", KEYS.map(u32::to_be_bytes).concat()).write("keys", "123\n".repeat(100));
    scratch.write("accents", "thé\r\n".repeat(5000));
    scratch.write(
        "pack.py",
        "import bz2, lzma, shutil\n\
         trace = open('trace', 'rb').read()\n\
         open('t.bz2', 'wb').write(bz2.compress(trace))\n\
         open('t.lzma', 'wb').write(lzma.compress(trace, lzma.FORMAT_ALONE))\n\
         for kind in 'zip', 'gztar': shutil.make_archive('t', kind, base_dir='trace')\n",
    );
    scratch.shell("python3 pack.py && gzip -c trace | gzip >twice").ok();
    scratch.run(&format!("watch twice --record-size 1 {ALL}")).refused("compressed twice");
    scratch.run(&format!("watch accents --format u32be {ALL}")).refused("this is text");
    for (file, cause) in [("t.bz2", "bzip2"), ("t.lzma", "LZMA"), ("t.zip", "zip archive"), ("t.tar.gz", "tar archive")]
    {
        scratch.run(&format!("watch {file} --record-size 1 {ALL}")).refused(cause);
    }
    scratch.run(&format!("watch keys --format u32be {ALL}")).refused("this is text");
    assert_eq!(scratch.run(&format!("watch keys --record-size 4 {ALL}")).ok().out, "0\thot\t3132330a\t100\n");
}
