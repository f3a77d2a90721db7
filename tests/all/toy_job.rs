//! A job that the harness has never heard of gets all its reports from its declared metrics.

use crate::command::{Finished, Scratch, assert_contains, number};

fn toy(scratch: &Scratch, line: &str) -> Finished {
    scratch.run_example("toy_job", line)
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

#[test]
fn its_own_metric_is_in_the_table_the_page_and_the_exports() {
    let scratch = Scratch::new();
    let table = toy(scratch.write("w.toml", "job = 'sorting'\ncards = [10, 20]"), "run w.toml --json r.json").ok().out;
    let rows: Vec<_> = table.lines().map(words).collect();
    assert_eq!(rows[0], words("contender engine settings cards/s 95% swaps made runs"));
    assert_eq!(
        rows[1..3],
        [words("bubble plain cards=10 2.50k ±0.0% 45 10"), words("bubble plain cards=20 5.00k ±0.0% 190 10")]
    );

    // This build lacks the job, so it has only the declarations in the file to go by.
    scratch.run("report r.json --html r.html --csv r.csv --bmf bmf.json").ok();
    let page = scratch.read("r.html");
    assert_contains(&page, &[">swaps made</th>", ">cards/s</th>", ">190</td>"]);
    assert!(!page.to_lowercase().contains("tweet"));
    assert_eq!(scratch.column("r.csv", "swaps"), ["45", "190"]);
    assert_eq!(scratch.column("r.csv", "setting_cards"), ["10", "20"]);
    assert_eq!(number(&scratch.json("bmf.json")["bubble/plain cards=20"]["swaps"]["value"]), 190.0);
}

#[test]
fn its_own_metric_can_have_a_budget() {
    let scratch = Scratch::new();
    let run = |budget: &str| {
        toy(scratch.write("w.toml", format!("job = 'sorting'\ncards = 10\n[budget]\n{budget}")), "run w.toml")
    };
    run("max_swaps = 45").ok();
    let over = run("max_swaps = 44");
    assert_eq!(over.code, Some(1));
    assert_contains(&over.out, &["its swaps made of 45 is over the budget of 44"]);
    run("max_swap = 44").refused("did you mean \"max_swaps\"?");
}

#[test]
fn its_own_metric_is_gated() {
    let scratch = Scratch::new();
    scratch.write("w.toml", "job = 'sorting'\ncards = 10");
    for (sides, status, verdict, figures) in [
        ("--base sort·{input} --head sort·{input}·more", 1, "fail", [45.0, 55.0]),
        ("--base sort·{input}·more --head sort·{input}", 0, "pass", [55.0, 45.0]),
    ] {
        let gated = toy(&scratch, &format!("gate w.toml {sides} --json g.json"));
        assert_eq!(gated.code, Some(status), "{gated:?}");
        let checks = scratch.json("g.json")["gate"]["checks"].as_array().unwrap().clone();
        let swaps = checks.iter().find(|check| check["metric"] == "swaps made").unwrap();
        assert_eq!(
            ([number(&swaps["base"]), number(&swaps["head"])], swaps["verdict"].as_str().unwrap()),
            (figures, verdict)
        );
    }
}
