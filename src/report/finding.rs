//! A sentence of a report's opening, and how much it matters. Every kind of report is put in order here.

/// What matters most comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Weight {
    /// A wrong answer, a crash or an error.
    Wrong,
    /// Something got worse, or does not hold.
    Worse,
    Undecided,
    /// Something got better, holds or passes.
    Good,
    /// A figure that is neither good nor bad.
    Measured,
    Unchanged,
}

impl Weight {
    pub fn is_bad(self) -> bool {
        self <= Self::Worse
    }

    /// Whether a reader has to see it, however much else there is.
    pub fn needs_attention(self) -> bool {
        self <= Self::Undecided
    }

    /// What stands before a finding, for a reader who sees no colours.
    pub fn sign(self) -> Option<char> {
        match self {
            Self::Wrong | Self::Worse => Some('✗'),
            Self::Undecided => Some('?'),
            Self::Good => Some('✓'),
            Self::Measured | Self::Unchanged => None,
        }
    }

    pub fn of(self, text: impl Into<String>) -> Finding {
        Finding { weight: self, text: text.into() }
    }
}

#[derive(Clone, Debug)]
pub struct Finding {
    pub weight: Weight,
    pub text: String,
}

/// Findings of one weight keep their order. All that say "no change" become one.
pub fn ranked(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|finding| finding.weight);
    let unchanged = findings.split_off(findings.partition_point(|finding| finding.weight < Weight::Unchanged));
    if !unchanged.is_empty() {
        findings.push(Weight::Unchanged.of(texts(unchanged).join(" ")));
    }
    findings
}

pub fn texts(findings: Vec<Finding>) -> Vec<String> {
    findings.into_iter().map(|finding| finding.text).collect()
}
