//! `wordstorm report`.

use std::path::{Path, PathBuf};

use clap::Args;
use itertools::Itertools;

use super::{Exit, console};
use crate::error::Result;
use crate::files::{check_apart, write_whole};
use crate::harness::Results;
use crate::report::{self, csv, hdr, html, markdown};

/// Turn result files into a page, a table or histogram logs. With no format, Markdown is printed
#[derive(Args)]
#[command(after_help = "Example:\n  wordstorm report before.json after.json --html report.html")]
pub struct Report {
    /// Files that --json wrote. Several are shown side by side
    #[arg(value_name = "RESULT.json", required = true)]
    results: Vec<PathBuf>,
    /// One page with charts, which needs no network
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// The findings and tables
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// A row for each contender, with figures that are not rounded
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// An HdrHistogram interval log, with a tag for each contender
    #[arg(long, value_name = "FILE")]
    hlog: Option<PathBuf>,
    /// An HdrHistogram percentile distribution. Each contender after the first gets a file beside it
    #[arg(long, value_name = "FILE")]
    hgrm: Option<PathBuf>,
}

impl Report {
    pub fn execute(self) -> Result<Exit> {
        let outputs: Vec<_> =
            [&self.html, &self.markdown, &self.csv, &self.hlog, &self.hgrm].into_iter().flatten().collect();
        outputs.iter().try_for_each(|output| check_apart(output, &self.results))?;
        let is_unique = self.results.iter().map(|path| path.file_name()).all_unique();
        let name =
            |path: &Path| path.file_name().filter(|_| is_unique).unwrap_or(path.as_os_str()).display().to_string();
        let files = self.results.iter().map(|path| Ok((name(path), Results::read(path)?))).collect::<Result<_>>()?;
        let report = report::Report::new(files);

        if outputs.is_empty() {
            console::print(&markdown::render(&report))?;
        }
        let write = |path: &Option<PathBuf>, render: &dyn Fn() -> Result<Vec<u8>>| {
            path.as_ref().map_or(Ok(()), |path| write_whole(path, &render()?))
        };
        write(&self.html, &|| Ok(html::render(&report)?.into()))?;
        write(&self.markdown, &|| Ok(markdown::render(&report).into()))?;
        write(&self.csv, &|| csv::render(&report))?;
        write(&self.hlog, &|| hdr::interval_log(&report))?;
        self.hgrm.map(|path| write_distributions(&path, &report)).transpose()?;
        Ok(Exit::Done)
    }
}

/// The format holds one histogram. FILE gets the first, so that it is there in any case.
fn write_distributions(path: &Path, report: &report::Report) -> Result<()> {
    for (place, (name, text)) in hdr::distributions(report)?.into_iter().enumerate() {
        let path = if place == 0 { path.to_owned() } else { path.with_extension(format!("{name}.hgrm")) };
        write_whole(&path, text.as_bytes())?;
        console::say(&format!("{} holds {name}", path.display()));
    }
    Ok(())
}
