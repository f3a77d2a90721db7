//! The table of the routes in a mix of requests.

use itertools::Itertools;

use super::names::brief;
use super::table::Table;
use crate::harness::{Measurement, RouteResult};
use crate::support::units::three_digits;

const HEADINGS: [&str; 8] = ["case", "route", "SLO", "requests", "errors", "p50 ms", "p99 ms", "max ms"];

fn row(case: String, route: &RouteResult) -> Vec<String> {
    let kept = if route.slo_breach.is_some() { "broken" } else { "kept" };
    let slo = route.slo.as_ref().map(|slo| format!("{slo}: {kept}")).unwrap_or_default();
    let latencies = [route.latency_p50_ms, route.latency_p99_ms, route.latency_max_ms];
    let latencies = latencies.map(|latency| latency.map_or("–".to_owned(), three_digits));
    [case, route.name.clone(), slo, route.requests.to_string(), route.errors.to_string()]
        .into_iter()
        .chain(latencies)
        .collect()
}

pub fn table(results: &[&Measurement]) -> Table {
    let case_of = |result: &Measurement| if results.len() > 1 { brief(&result.case.label()) } else { String::new() };
    let routes = results
        .iter()
        .flat_map(|result| result.load.iter().flat_map(|load| &load.routes).map(move |route| (result, route)));
    let routes = routes.collect_vec();
    let rows = routes.iter().map(|(result, route)| row(case_of(result), route)).collect();
    let failing = routes.iter().positions(|(_, route)| route.slo_breach.is_some()).collect();
    Table { key_columns: 2, failing, ..Table::new("Each route", &HEADINGS, 3, rows) }.without_empty_columns()
}
