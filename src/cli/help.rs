//! How the help is laid out: `-h` has the examples and the usual flags, and `--help` has every flag.

use clap::Command;
use itertools::Itertools;

/// The commands of the first screen, by use.
const USES: [(&str, &[&str]); 5] = [
    ("Raise alerts", &["watch", "generate"]),
    ("Measure", &["run", "compare", "capacity", "bench", "report"]),
    ("Guard against slowdowns", &["gate", "bisect", "history"]),
    ("Other jobs", &["pattern", "topology", "trends"]),
    ("Look things up", &["list", "manual", "completions"]),
];

/// The flags that `-h` shows, for each command that has too many for a screen.
const USUAL: [(&str, &str); 13] = [
    ("watch", "threshold window stop-words tokenizer where follow rules output inspect"),
    ("run", "input algo threshold load command url replay reference json html"),
    ("compare", "input algo threshold window memory tune json html"),
    ("capacity", "load slo command url replay max-time json html"),
    ("generate", "live tweets length rate vocabulary zipf corpus seed"),
    ("bench", "param setup prepare shell same-output repetitions json html"),
    ("gate", "base head build include same-output min-effect allow-undecided"),
    ("bisect", "good bad build min-effect same-output metric"),
    ("report", "html markdown csv svg junit"),
    ("pattern run", "set engine output columns time-field type-field state"),
    ("topology run", "out state data fields-from commands remote"),
    ("trends serve", "db feeds tweets listen as-of retention"),
    ("trends import", "db articles comments tweets time-field"),
];

const HEAD: &str = "{about}{after-help}\n\n{usage-heading} {usage}\n";

fn with_flags_sorted(command: Command, path: &str, is_short: bool) -> Command {
    let usual = USUAL.iter().find(|(command, _)| *command == path).map(|(_, names)| *names);
    // The groups' headings would take more room than the few flags under them.
    let body = if is_short && usual.is_some() {
        "{positionals}\n{options}\n\nThese are the usual flags. --help shows them all."
    } else {
        "{all-args}"
    };
    let command = command.help_template(format!("{HEAD}\n{body}")).mut_args(|flag| {
        let is_rare = usual.zip(flag.get_long()).is_some_and(|(usual, name)| !usual.split(' ').contains(name));
        flag.hide_short_help(is_rare)
    });
    command.mut_subcommands(|inner| {
        let path = format!("{path} {}", inner.get_name());
        with_flags_sorted(inner, path.trim_start(), is_short)
    })
}

/// `is_short` says that `-h` was given.
pub fn laid_out(command: Command, is_short: bool) -> Command {
    let mut template = HEAD.to_owned();
    for (heading, names) in USES {
        template += &format!("\n{heading}:\n");
        for inner in names.iter().filter_map(|name| command.find_subcommand(name)) {
            template += &format!("  {:<13}{}\n", inner.get_name(), inner.get_about().unwrap_or_default());
        }
    }
    with_flags_sorted(command, "", is_short).help_template(template + "\nAdd -h to a command for its examples.")
}
