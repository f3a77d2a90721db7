//! A mix of requests, a replayed access log, a ramp, and HTTPS.

use itertools::Itertools;

use crate::command::{Scratch, assert_contains, number};
use crate::http::WEB;

const SERVICE: &str = "--warmup 0 --repetitions 1 --request-timeout 60s --json r.json --command";

#[test]
fn a_mix_keeps_its_weights_and_stores_no_token() {
    let scratch = Scratch::new();
    scratch.write("order.json", r#"{"id":{n}}"#).write("token", "s3cr3t-of-setup");
    scratch.write(
        "mix.toml",
        r#"
        job = "http"
        url = "http://127.0.0.1:{port}/v1"
        setup = "echo TOKEN=$(cat token)"
        [[request]]
        path = "/items"
        weight = 3
        headers = ["X-Key: ${KEY}"]
        [[request]]
        name = "order"
        path = "/orders"
        body = "@order.json"
        headers = { X-Key = "${TOKEN}" }
        slo = "p50<1us"
        "#,
    );
    let run = format!("wordstorm run mix.toml --load 100 --duration 400ms {SERVICE} '{WEB} --log log' --html r.html");
    scratch.shell(&run).refused("${KEY} has no value");
    let done = scratch.shell(&format!("KEY=s3cr3t-of-environment {run}"));
    assert_eq!(done.code, Some(1), "{done:?}");
    assert_contains(&done.out, &["GET /items", "order", "p50"]);
    let log = scratch.read("log");
    let (orders, others): (Vec<_>, Vec<_>) = log.lines().partition(|line| line.starts_with("POST"));
    assert_eq!(others, ["GET /v1/items s3cr3t-of-environment "; 30]);
    assert!(orders.iter().all(|line| line.starts_with("POST /v1/orders s3cr3t-of-setup {\"id\":1")), "{log}");
    assert_eq!(orders.iter().unique().count(), 10);
    let shown = [scratch.read("r.json"), scratch.read("r.html"), done.out, done.err];
    assert!(shown.iter().all(|text| !text.contains("s3cr3t")));
}

#[test]
fn a_variable_s_value_stays_a_value_and_stays_secret() {
    let scratch = Scratch::new();
    let request = r#"--url 'http://127.0.0.1:{port}/?k=${V}&p=2' --header 'X-Key: ${V} {{n}}' --body '{"v":"${V}"}'"#;
    let run =
        format!(r#"V='a#"&{{n}}' wordstorm run {request} --load 10 --duration 100ms {SERVICE} '{WEB} --log log'"#);
    scratch.shell(&run).ok();
    assert_eq!(scratch.read("log").trim(), r##"POST /?k=a%23%22%26%7Bn%7D&p=2 a#"&{n} {n} {"v":"a#\"&{n}"}"##);
    let done = scratch.shell(&format!("{run} --setup 'echo denied $V >&2; exit 1'"));
    assert!(done.code == Some(2) && done.out.contains("denied ${V}"), "{done:?}");
}

#[test]
fn errors_within_their_budget_pass() {
    let run = format!("wordstorm run --url http://127.0.0.1:{{port}}/ --load 100 --duration 400ms {SERVICE}");
    for (budget, status) in [("11%", 0), ("10%", 1)] {
        let done = Scratch::new().shell(&format!("{run} '{WEB} --fail-every 10' --slo 'errors<{budget}'"));
        assert_eq!(done.code, Some(status), "{done:?}");
    }
}

#[test]
fn a_log_is_sent_once_and_only_its_safe_requests() {
    let scratch = Scratch::new();
    let line = |(second, request): (u32, &str)| {
        format!("10.0.0.1 - - [14/Nov/2023:22:13:{second} +0000] \"{request} HTTP/1.1\" 200 5 \"-\" \"curl\"\n")
    };
    let requests = [(24, "GET /d"), (20, "GET /a?q=%20{key}"), (20, "POST /b"), (21, "GET http://example.org/c")];
    scratch.write("access.log", requests.map(line).concat());
    let run = format!(
        "rm -f log; wordstorm run --url http://127.0.0.1:{{port}} --replay access.log --connections 1 {SERVICE}"
    );
    let paths = || scratch.read("log").lines().map(|line| line.split(' ').take(2).join(" ")).collect_vec();

    let done = scratch.shell(&format!("{run} '{WEB} --log log' --speed 10")).ok();
    assert_contains(&done.err, &["1 of 4 requests are not sent: 1 POST"]);
    assert_eq!(paths(), ["GET /a?q=%20%7Bkey%7D", "GET /c", "GET /d"]);
    assert!((number(&scratch.results("r.json")[0]["load"]["load"]) - 6.0).abs() < 1e-6);
    scratch.shell(&format!("{run} '{WEB} --log log' --speed 10 --replay-methods all")).ok();
    assert_eq!(paths()[1], "POST /b");
}

#[test]
fn a_ramp_says_where_the_service_gave_way() {
    let scratch = Scratch::new();
    scratch.write("ramp.toml", "job = 'http'\nload = 10\nduration = '3s'\n[[stage]]\nfactor = 8\nramp = true\n");
    // One connection and 25 ms for each request allow at most 40 a second.
    let service = format!("--url http://127.0.0.1:{{port}}/ --connections 1 {SERVICE} '{WEB} --delay 0.025'");
    let done = scratch.shell(&format!("wordstorm run ramp.toml {service} --html r.html")).ok();
    let gave_way = &scratch.results("r.json")[0]["load"]["ramp"]["gave_way"];
    assert!(number(&gave_way["per_second"]) < 65.0 && gave_way["backlog_grows"] == true, "{gave_way} {done:?}");
    assert_contains(&done.out, &["the backlog began to grow"]);
    assert_contains(&scratch.read("r.html"), &["the backlog began to grow", "atency over time"]);
}

#[test]
#[ignore = "it needs openssl"]
fn https_trusts_only_the_authorities_that_it_is_given() {
    let scratch = Scratch::new();
    for name in ["own", "other"] {
        let subject = "-subj /CN=test -addext subjectAltName=IP:127.0.0.1";
        let key = format!("-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout {name}.key");
        scratch.shell(&format!("openssl req -x509 {key} {subject} -out {name}.crt; cat {name}.* >{name}.pem")).ok();
    }
    let run = |trusted: &str, host: &str| {
        let load = format!("--url https://{host}:{{port}}/x --load 50 --duration 400ms --expect 'GET /x'");
        scratch.shell(&format!("{trusted} wordstorm run {load} {SERVICE} '{WEB} --certificate own.pem --log log'"))
    };
    run("SSL_CERT_FILE=own.crt", "127.0.0.1").ok();
    assert_eq!(scratch.read("log").lines().count(), 20);
    for (trusted, host) in [
        ("unset SSL_CERT_FILE;", "127.0.0.1"),
        ("SSL_CERT_FILE=other.crt", "127.0.0.1"),
        ("SSL_CERT_FILE=own.crt", "localhost"),
    ] {
        let done = run(trusted, host);
        assert_eq!(done.code, Some(2), "{done:?}");
        assert_contains(&(done.out + &done.err), &["its certificate is refused"]);
    }
    assert_eq!(scratch.read("log").lines().count(), 20);
}
