//! What a report holds, whatever its format.

use super::checks::Summary;
use super::draw::Chart;
use super::files::FileFacts;
use super::finding::Finding;
use super::table::Table;

#[derive(Default)]
pub struct Section {
    /// A report on one thing needs none.
    pub title: String,
    /// Tables that give the answer itself, and so come before the charts.
    pub verdicts: Vec<Table>,
    pub charts: Vec<Chart>,
    pub tables: Vec<Table>,
}

#[derive(Default)]
pub struct Contents {
    pub title: String,
    /// What was asked.
    pub subject: Vec<String>,
    /// The answer, with what matters most first.
    pub findings: Vec<Finding>,
    /// What may keep a reader from trusting that answer.
    pub caveats: Vec<String>,
    pub sections: Vec<Section>,
    pub notes: Vec<String>,
    pub sources: Vec<FileFacts>,
    /// A report on one gate also has a short form of its checks.
    pub summary: Option<Summary>,
}
