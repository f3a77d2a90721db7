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
