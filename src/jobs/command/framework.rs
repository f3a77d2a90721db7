//! The frameworks whose suites of benchmarks can be measured.

use crate::support::units::choice;

choice! {
    Framework {
        Criterion = "criterion",
        Pytest = "pytest",
        Go = "go",
        GoogleBenchmark = "google-benchmark",
        Vitest = "vitest",
    }
}

impl Framework {
    /// Its benchmarks are machine code, and run in no interpreter.
    pub fn is_native(self) -> bool {
        matches!(self, Self::Criterion | Self::Go | Self::GoogleBenchmark)
    }
}
