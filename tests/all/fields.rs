//! Fields and types are what the user named.

use itertools::Itertools;

use crate::command::{Finished, Scratch};

const WATCH: &str = "watch --threshold 1 --output tsv";

/// Each row's word, count and group.
fn counts(name: &str, input: &str, flags: &str) -> String {
    let done = Scratch::new().write(name, input).run(&format!("{WATCH} {name} {flags}")).ok();
    done.out.lines().map(|row| row.split('\t').skip(2).join(":")).join(" ")
}

fn pattern(query: &str, events: &str, flags: &str) -> Finished {
    Scratch::new().write("q", query).write("in", events).run(&format!("pattern run q {flags}"))
}

#[test]
fn an_exact_name_beats_one_in_another_case() {
    let events = r#"{"time":1,"text":"a","e":"x","E":"y","m":true,"M":false}
        {"time":1,"text":"b","E":"x"}
        {"time":1,"Text":"c","E":"y","e":"x"}"#;
    for (filter, wanted) in [("e='x'", "a:1 c:1"), ("e='x'·AND·E='y'", "a:1 c:1"), ("E='x'", "b:1"), ("m=true", "a:1")]
    {
        assert_eq!(counts("in.jsonl", events, &format!("--where {filter}")), wanted, "{filter}");
    }
    let rows = pattern("PATTERN A a RETURN a.e, a.E", r#"{"time":1,"type":"A","e":1,"E":2}"#, "in");
    assert_eq!(rows.ok().out, "1\t2\n");
}

#[test]
fn a_path_goes_through_lists_and_an_object_is_not_null() {
    let events = r#"{"time":1,"text":"a","tags":["error","db"],"n":[1,7],"at":[{"city":"New York"},{"city":"Rome"}],"e":{"c":5}}
        {"time":1,"text":"b","tags":["info"],"n":2,"at":[{"city":["Rome"]},{"zip":1}],"e":null}
        {"time":1,"text":"c","tags":[],"at":[]}"#;
    for (flags, wanted) in [
        ("--where e!=null", "a:1"),
        ("--where tags!=null", "a:1 b:1 c:1"),
        ("--where tags~'^db$'", "a:1"),
        ("--where tags='info'", "b:1"),
        ("--where tags!='error'", "b:1 c:1"),
        ("--where n>5", "a:1"),
        ("--where n=1", "a:1"),
        ("--where at.city='Rome'", "a:1 b:1"),
        ("--where at.city=null", "c:1"),
        ("--count-field n", "a:8 b:2"),
        ("--group-by tags", "c:1: a:1:db a:1:error b:1:info"),
        ("--text-field tags", "db:1 error:1 info:1"),
        ("--text-field at.city --tokenizer key", "New York:1 Rome:2"),
        ("--text-field at.city --ngrams 2", "new york:1"),
    ] {
        assert_eq!(counts("in.jsonl", events, flags), wanted, "{flags}");
    }
    let rows = pattern("PATTERN a x WHERE x.tags = 'db' RETURN x.at.city", events, "in --type-field text");
    assert_eq!(rows.ok().out, "[\"New York\",\"Rome\"]\n");
}

#[test]
fn a_group_may_have_several_fields() {
    let rows = "time,text,user,host\n1,w,ana,db1\n1,w,ana,db2\n1,w,ana,db1\n1,w,\"a,b\",c\n1,w,a,\"b,c\"\n";
    let wanted = r#"w:1:"a,b",c w:1:a,"b,c" w:2:ana,db1 w:1:ana,db2"#;
    assert_eq!(counts("in.csv", rows, "--group-by user,host"), wanted);
}

#[test]
fn a_misspelled_field_is_refused_before_any_row() {
    let events = "{\"time\":1,\"text\":\"a\",\"status\":500}\n";
    let scratch = Scratch::new();
    scratch.write("in.jsonl", events);
    for flags in ["--where stauts=null", "--group-by stauts"] {
        assert_eq!(scratch.run(&format!("{WATCH} in.jsonl {flags}")).refused("did you mean \"status\"?").out, "");
        assert_eq!(scratch.pipe(&format!("{WATCH} {flags}"), events).refused("did you mean \"status\"?").out, "");
    }
    scratch.run(&format!("{WATCH} in.jsonl --group-by host")).refused("no event has the field \"host\"");
    assert_eq!(counts("in.jsonl", events, "--where `stauts`=null"), "a:1");
    assert_eq!(counts("in.jsonl", events, "--where error!=null"), "");
    let late = format!("{}{{\"time\":1,\"text\":\"b\",\"stats\":1}}\n", events.repeat(3000));
    assert_eq!(counts("in.jsonl", &late, "--where stats=1"), "b:1");
}

#[test]
fn a_misspelled_type_is_refused_before_any_match() {
    let query = "PATTERN SEQ(Order o, NOT Payment p) WHERE [id] WITHIN 15m RETURN o.id";
    let events = format!("time,type,id\n1,Order,1\n{}3,payment,1\n9000,Other,9\n", "2,Other,9\n".repeat(100));
    let cause = "unknown type \"Payment\": did you mean \"payment\"?";
    assert_eq!(pattern(query, &events, "in").refused(cause).out, "");
    assert_eq!(Scratch::new().write("q", query).pipe("pattern run q", events.clone()).refused(cause).out, "");
    assert_eq!(pattern(&query.replace("Payment", "`Payment`"), &events, "in").ok().out, "1\n");
    assert_eq!(pattern(query, &events.replace("payment", "Refund"), "in").ok().out, "1\n");
}

#[test]
fn quotes_may_be_escaped_with_backslashes() {
    for (cell, key) in
        [(r#""say \"hi\", twice""#, r#"say "hi", twice"#), (r#""C:\""#, r"C:\\"), (r#""a\""b""#, r#"a\\"b"#)]
    {
        let table = format!("time,text\n{}", format!("1,{cell}\n").repeat(20));
        assert_eq!(counts("in.csv", &table, "--tokenizer key"), format!("{key}:20"));
    }
    let table = "time,text\n1,\"say \\\"hi\\\" to\nthem\"\n";
    Scratch::new().write("in.csv", table).run(&format!("{WATCH} in.csv")).refused("backslash escapes");
}

#[test]
fn a_point_is_a_place() {
    let events = "R1,POINT (8.61 49.84),1,70,9\nR2,POINT (8.61 49.85),2,70,9\nR3,POINT (9.61 49.84),3,70,9\n";
    let query = "PATTERN SEQ(V v, Q q) WHERE distance(v,q) < 10 (km) WITHIN 5m RETURN v.id, q.id, q.lat";
    let rows = pattern(query, events, "V:speed,Q:cars=in --columns id,point,time,speed,cars");
    assert_eq!(rows.ok().out, "R1\tR2\t49.85\n");
}

#[test]
fn a_pattern_with_no_window_spans_all_time_within_its_limit() {
    let events = "time,type\n1,A\n2,A\n3,A\n1700000000,B\n";
    for engine in crate::patterns::general_engines() {
        let rows = pattern("PATTERN SEQ(A a, B b) RETURN a.time", events, &format!("in --engine {engine}"));
        assert_eq!(rows.ok().out, "1\n2\n3\n");
    }
    pattern("PATTERN SEQ(A a, C c)", events, "in --max-partial 2 --threads 1").refused("--max-partial");
}

#[test]
fn a_regex_is_sought_in_each_item_of_a_list() {
    let events = r#"{"time":1,"text":"a","tags":["foo","bar"]}"#;
    assert_eq!(counts("in.jsonl", events, "--regex-field tags --regex ^(?<z>bar) --text-field text"), "a:1");
}

#[test]
fn a_date_is_ordered_only_against_dates_that_are_written_like_it() {
    let scratch = Scratch::new();
    let watch = |days: [&str; 2], filter: &str| {
        scratch.write("in.csv", format!("time,day,text\n1700000001,{},old\n1700000002,{},new\n", days[0], days[1]));
        scratch.shell(&format!("wordstorm watch in.csv --threshold 1 --output tsv --where '{filter}'"))
    };
    let iso = ["2015-05-18T10:00:00Z", "2015-05-20T10:00:00Z"];
    for filter in [r#"day > "2015-05-19""#, r#"day >= "2015-05-20T09:00:00Z""#] {
        let out = watch(iso, filter).ok().out;
        assert!(out.contains("new") && !out.contains("old"), "{out}");
    }
    watch(["18/May/2015", "20/May/2015"], r#"day > "2015-05-19""#).refused("could not be compared");
    watch(iso, r#"day > "2015-05-18 11:00""#).refused("could not be compared");
    watch(iso, r#"day > "2015-05-18T11:00:00+02:00""#).refused("could not be compared");
    watch(iso, r#"day > "19/May/2015""#).refused("dates that start with the year");
}
