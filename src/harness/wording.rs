//! The words in which reports speak of a job. They are not stored, so an old result file gets today's.

use crate::settings::Keys;

#[derive(Clone, Copy, Debug)]
pub struct Wording {
    /// What a report's title calls the job. Without it, the title names only the kind of experiment.
    pub title: Option<&'static str>,
    /// The heading over the cases' `algo`. A job that has none there that tells a reader anything leaves it out.
    pub algo: Option<&'static str>,
    /// The same for the cases' `engine`.
    pub engine: Option<&'static str>,
    /// The keys of settings that are no words, each with what a chart calls it.
    pub settings: &'static [(&'static str, &'static str)],
    /// Says what a stored workload asks, in lines that stand under the title.
    pub subject: fn(&Keys) -> Vec<String>,
    /// What an engine answers, if that is not the workload's own question. It is then ranked only among its like.
    pub other_question: fn(&str) -> Option<&'static str>,
    /// A notice with one of these phrases is a plain fact. Any other is taken to limit the findings.
    pub facts: &'static [&'static str],
    /// Advice with one of these phrases says that a target was missed.
    pub shortfalls: &'static [&'static str],
}

impl Wording {
    pub const PLAIN: Self = Self {
        title: None,
        algo: Some("contender"),
        engine: Some("engine"),
        settings: &[],
        subject: |_| Vec::new(),
        other_question: |_| None,
        facts: &[],
        shortfalls: &[],
    };

    /// What a title or an axis calls a setting.
    pub fn setting(&self, key: &str) -> String {
        let declared = self.settings.iter().find(|(declared, _)| *declared == key);
        declared.map_or_else(|| key.replace('_', " "), |(_, words)| (*words).to_owned())
    }

    pub fn is_fact(&self, notice: &str) -> bool {
        // The readers and the harness say these in every job.
        const COMMON: [&str; 3] = [": read as ", "; set TMPDIR for another folder", "each side has its own ./"];
        COMMON.iter().chain(self.facts).any(|phrase| notice.contains(phrase))
    }
}

impl Default for Wording {
    fn default() -> Self {
        Self::PLAIN
    }
}
