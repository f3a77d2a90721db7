//! Estimates and their intervals.

use statrs::distribution::{ContinuousCDF, StudentsT};

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The sample standard deviation. It needs two values.
pub fn deviation(values: &[f64]) -> f64 {
    let mean = mean(values);
    (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (values.len() as f64 - 1.0)).sqrt()
}

pub fn median(values: &[f64]) -> Option<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// The half-width of a two-sided interval, in standard errors.
pub fn t_quantile(confidence: f64, degrees_of_freedom: f64) -> Option<f64> {
    Some(StudentsT::new(0.0, 1.0, degrees_of_freedom).ok()?.inverse_cdf(confidence.midpoint(1.0)))
}

/// Student's 95% interval for the mean.
pub fn interval(values: &[f64]) -> Option<[f64; 2]> {
    let count = values.len() as f64;
    let half_width = t_quantile(0.95, count - 1.0)? * deviation(values) / count.sqrt();
    Some([mean(values) - half_width, mean(values) + half_width])
}

/// The geometric mean of some rates, and its 95% interval. Noise multiplies a rate, so logarithms suit it.
pub fn geometric_mean(rates: &[f64]) -> Option<(f64, Option<[f64; 2]>)> {
    let logs: Vec<_> = rates.iter().map(|rate| rate.max(1e-9).ln()).collect();
    (!logs.is_empty()).then(|| (mean(&logs).exp(), interval(&logs).map(|ends| ends.map(f64::exp))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_matches_the_tables() {
        let [low, high] = interval(&[9.0, 10.0, 11.0]).unwrap();
        assert!((high - 10.0 - 4.303 / 3f64.sqrt()).abs() < 1e-3 && (low + high - 20.0).abs() < 1e-9);
        assert_eq!(interval(&[1.0]), None);
        assert_eq!((median(&[4.0, 1.0, 2.0, 3.0]), median(&[])), (Some(2.5), None));
    }
}
