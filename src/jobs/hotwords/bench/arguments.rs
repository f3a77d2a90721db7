//! How a process is told the settings: a user's command by placeholders, and `wordstorm watch` by flags.

use super::settings::Settings;
use crate::engine::alert::Threshold;
use crate::settings::{flag_of, keys_of, show_value};
use crate::support::time::unix_seconds;

/// The values of a command's placeholders.
pub fn placeholders(settings: &Settings, threshold: Threshold) -> Vec<(&'static str, String)> {
    let window = settings.query.window().expect("the settings have been checked");
    let mut values = vec![
        ("{threshold}", threshold.to_string()),
        ("{window}", unix_seconds(window.length().0)),
        ("{tick}", unix_seconds(window.tick.0)),
        ("{threads}", settings.execution.threads.0.to_string()),
        ("{min_count}", threshold.count.to_string()),
        ("{memory}", settings.counting.memory_bytes().to_string()),
        ("{seed}", settings.generator.seed.0.to_string()),
    ];
    values.extend(settings.top.map(|top| ("{top}", top.0.to_string())));
    values
}

/// The arguments with which wordstorm does what `settings` say.
pub fn watch_arguments(settings: &Settings) -> Vec<String> {
    let watch = settings.watch();
    // Our defaults are passed too. Otherwise a build with other defaults would do other work under the same name.
    let mut keys = keys_of(&watch);
    if settings.query.window_records.is_some() {
        keys.retain(|key, _| key != "window" && key != "tick");
    }
    if settings.distribution.is_distributed() {
        keys.extend(keys_of(&settings.distribution));
    }
    let mut arguments = vec!["watch".to_owned(), "--output=tsv".to_owned()];
    arguments.extend(keys.iter().map(|(key, value)| format!("{}={}", flag_of(key), show_value(value))));
    arguments
}
