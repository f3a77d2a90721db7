//! Pacing, latency and the search for capacity, on a clock that the tests move.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use wordstorm::unstable::*;

#[derive(Default)]
struct FakeClock(AtomicU64);

impl FakeClock {
    fn pass(&self, time: Duration) {
        self.0.fetch_add(time.as_nanos() as u64, Ordering::Relaxed);
    }
}

impl Clock for FakeClock {
    fn now(&self) -> Duration {
        Duration::from_nanos(self.0.load(Ordering::Relaxed))
    }
}

/// A server with one thread that takes a fixed time for each item.
#[derive(Clone)]
struct Simulated {
    limit: f64,
    /// At this time it stops for this long.
    stall: Option<(Duration, Duration)>,
    generator_share: f64,
    /// The number of the one trial in which a busy machine leaves it a tenth of its speed.
    busy_trial: Option<u64>,
    trials: Arc<AtomicU64>,
    load: Load,
}

fn steady(rate: f64, seconds: i64) -> Load {
    Load { rate, ..Load::new("1".parse().unwrap(), Some(Micros::seconds(seconds)), Some(Micros::ZERO)) }
}

fn simulated(limit: f64, load: Load) -> Simulated {
    Simulated { limit, stall: None, generator_share: 0.0, busy_trial: None, trials: Arc::default(), load }
}

impl Contender for Simulated {
    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        let clock = Arc::new(FakeClock::default());
        let mut stall = self.stall;
        let pacer = Pacer::new(load, clock.clone(), Box::new(|| 0));
        let is_busy = self.busy_trial == Some(self.trials.fetch_add(1, Ordering::Relaxed));
        let limit = if is_busy { self.limit / 10.0 } else { self.limit };
        loop {
            match pacer.take(10_000) {
                Offer::Wait(time) => clock.pass(time),
                Offer::End => return Ok(pacer.finish(self.generator_share)),
                Offer::Ready(release) => {
                    clock
                        .pass(stall.take_if(|(at, _)| *at <= clock.now()).map_or(Duration::ZERO, |(_, length)| length));
                    clock.pass(Duration::from_secs_f64(release.items.count() as f64 / limit));
                    pacer.done(release.number);
                    if release.complete_until % 1_000_000 == 0 {
                        pacer.answered(release.complete_until);
                    }
                }
            }
        }
    }
}

impl Job for Simulated {
    fn workload(&self) -> serde_json::Map<String, serde_json::Value> {
        Default::default()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        vec![vec![Case { repetitions: 3, load: Some(self.load.clone()), ..Case::default() }]]
    }

    fn prepare(&self, _: usize) -> Result<Vec<Box<dyn Contender>>> {
        Ok(vec![Box::new(self.clone())])
    }
}

impl Progress for Simulated {
    fn advance(&self, _: u64, _: u64, _: &str) {}
}

fn metrics() -> Metrics {
    standard::metrics("item", Vec::new(), Vec::new())
}

impl Simulated {
    fn measure(&self) -> Measurement {
        Measurement::new(self.groups().remove(0).remove(0), Ok(vec![self.paced(&self.load).unwrap()]), &metrics())
    }

    fn search(&self, seconds: i64) -> Results {
        search(self, &metrics(), Micros::seconds(seconds), self, &NoticeBuffer::default().notify()).unwrap()
    }
}

fn assert_near(found: Option<f64>, expected: f64, within: f64) {
    assert!((found.unwrap() - expected).abs() <= within, "{found:?} is not {expected} ± {within}");
}

#[test]
fn a_stall_of_one_second_in_ten_shows_in_full() {
    let stall = Some((Duration::from_millis(4500), Duration::from_secs(1)));
    let result = Simulated { stall, ..simulated(1e9, steady(100_000.0, 10)) }.measure();
    // A tenth of the items fall due in the stall, and wait evenly from 0 to 1 s.
    assert_near(result.figure("latency_p50_ms"), 0.5, 0.3);
    assert_near(result.figure("latency_p99_ms"), 900.0, 3.0);
    assert_near(result.figure("latency_p999_ms"), 990.0, 3.0);
    assert_near(result.figure("latency_max_ms"), 1000.0, 3.0);
    let load = result.load.unwrap();
    assert_near(load.alert_latency_max_ms, 500.0, 3.0);
    assert!(load.holds && (80_000..=100_100).contains(&load.peak_backlog), "{load:?}");
}

#[test]
fn a_stall_in_the_warm_up_is_left_out() {
    let stall = Some((Duration::from_millis(500), Duration::from_secs(1)));
    let load = Load { warmup: Micros::seconds(2), ..steady(100_000.0, 2) };
    assert_near(Simulated { stall, ..simulated(1e9, load) }.measure().figure("latency_max_ms"), 1.0, 0.2);
}

#[test]
fn an_overload_ends_and_what_was_never_processed_counts_as_late() {
    let result = simulated(10_000.0, steady(1e6, 10)).measure();
    assert_eq!((result.fault(), result.latency_histogram.decode().0.len()), (Some("the backlog grows"), 10_000_000));
    assert_near(result.figure(standard::THROUGHPUT), 10_000.0, 100.0);
    assert_near(result.figure("latency_p50_ms"), 10_000.0, 200.0);
}

#[test]
fn stages_step_ramp_and_burst() {
    let stages = serde_json::json!([
        { "start": "2s", "factor": 3 },
        { "start": "3s", "duration": "2s", "factor": 7, "ramp": true },
        { "start": "6s", "duration": "1s", "factor": 0 },
    ]);
    let load = Load { stages: serde_json::from_value(stages).unwrap(), ..steady(10.0, 8) };
    let counts: Vec<u64> = load.slots().map(|(_, count)| count).collect();
    let each_second: Vec<u64> = counts.chunks(1000).map(|second| second.iter().sum()).collect();
    assert_eq!(each_second, [10, 10, 30, 40, 60, 30, 0, 30]);
}

#[test]
fn poisson_arrivals_vary_as_much_as_their_mean() {
    let load = Load { arrivals: Arrivals::Poisson, ..steady(20_000.0, 20) };
    let mean = |of: fn(f64) -> f64| Some(load.slots().map(|(_, count)| of(count as f64)).sum::<f64>() / 20_000.0);
    assert_near(mean(|count| count), 20.0, 0.1);
    assert_near(mean(|count| (count - 20.0).powi(2)), 20.0, 0.6);
}

#[test]
fn a_long_trial_records_no_more_than_a_short_one() {
    let result = simulated(1e9, Load { warmup: Micros::seconds(100), ..steady(1000.0, 1000) }).measure();
    assert_eq!(result.samples[0].load.as_ref().unwrap().timeline.len(), 55);
}

#[test]
fn the_search_finds_a_known_limit_within_five_percent() {
    for limit in [4_321.0, 987_000.0, 2_345_678.0, 31e6] {
        let found = simulated(limit, steady(1e6, 3)).search(180).capacity.remove(0);
        let low = found.holds_per_second.unwrap() as f64;
        let high = found.fails_per_second.unwrap() as f64;
        assert!(low >= 0.95 * limit && low <= 1.02 * limit && high > limit && high <= 1.05 * low, "{limit}: {found:?}");
        assert!(found.is_settled && !found.generator_is_limit);
    }
}

#[test]
fn an_objective_lowers_the_limit_or_leaves_none() {
    let under = |slo: &str| {
        let load = Load { slo: Some(slo.parse().unwrap()), ..steady(1e6, 3) };
        simulated(1e6, load).search(180).capacity.remove(0)
    };
    // An item waits up to 0.875 ms for its slot to end, and then for the slot's work.
    assert_near(under("p99<1.375ms").holds_per_second.map(|rate| rate as f64), 490_000.0, 15_000.0);
    let none = under("p50<100us");
    assert_eq!((none.holds_per_second, none.fails_per_second, none.is_settled), (None, Some(3), true));
    assert!(none.fault.unwrap().starts_with("p50 is 0.5"));
}

#[test]
fn a_search_keeps_to_its_time_and_names_the_generator() {
    let results = Simulated { generator_share: 0.5, ..simulated(2.5e6, steady(1e6, 3)) }.search(24);
    let trials = results.results.iter().flat_map(|result| &result.samples);
    assert!(trials.map(|sample| sample.load.as_ref().unwrap().elapsed_seconds).sum::<f64>() <= 24.0);
    let found = &results.capacity[0];
    assert!(found.holds_per_second.unwrap() >= 1_000_000 && !found.is_settled && found.generator_is_limit, "{found:?}");
}

#[test]
fn one_bad_trial_does_not_set_the_limit() {
    for busy_trial in 0..12 {
        let server = Simulated { busy_trial: Some(busy_trial), ..simulated(500.0, steady(200.0, 3)) };
        let found = server.search(180).capacity.remove(0);
        assert!(found.holds_per_second >= Some(475) && found.fails_per_second > Some(500), "{busy_trial}: {found:?}");
    }
}

#[test]
fn a_search_finds_a_low_limit_from_below_and_from_above() {
    for start in [5.0, 1000.0] {
        let found = simulated(19.0, steady(start, 10)).search(180).capacity.remove(0);
        assert_eq!((found.holds_per_second, found.fails_per_second), (Some(19), Some(20)), "{start}: {found:?}");
    }
}

/// A gate's verdicts on the p99 latency and on the p99 alert latency, for sides that stall this long at a tick's end.
fn gate_on_stalls(milliseconds: [u64; 2]) -> [Verdict; 2] {
    let servers = milliseconds.map(|length| {
        let stall = Some((Duration::from_millis(1000), Duration::from_millis(length)));
        Simulated { stall, ..simulated(1e9, steady(1000.0, 2)) }
    });
    let sides = || servers.clone().map(|server| Box::new(server) as Box<dyn Contender>);
    let case = servers[0].groups().remove(0).remove(0);
    let comparison = Comparison { case, repeatable: sides(), timed: sides() };
    let rules = Rules {
        names: SIDES.map(str::to_owned),
        metrics: &standard::under_load(&metrics()),
        min_effect: Some(0.2),
        tolerance: 0.0,
        allow_undecided: false,
        max_time: Micros::ZERO,
        pairs: None,
        stops_at_failure: false,
    };
    let checks = gate(Default::default(), &[comparison], &rules, &servers[0]).unwrap().gate.unwrap().checks;
    let verdict_on = |metric: &str| checks.iter().find(|check| check.metric == metric).unwrap().verdict;
    ["p99 latency", "p99 alert latency"].map(verdict_on)
}

#[test]
fn a_gate_under_a_load_fails_a_tail_that_is_longer_by_more_than_its_minimum_effect() {
    assert_eq!(gate_on_stalls([200, 260]), [Verdict::Fail; 2]);
    assert_eq!(gate_on_stalls([200, 220]), [Verdict::Pass; 2]);
    assert_eq!(gate_on_stalls([260, 200]), [Verdict::Pass; 2]);
}

/// A service that takes 3 s for each request, and finishes at most `limit` a second.
fn slow_service(limit: f64, load: Load) -> Measurement {
    let clock = Arc::new(FakeClock::default());
    let pacer = Pacer::for_service(&load, clock.clone());
    let mut under_way = VecDeque::<(Duration, u64)>::new();
    loop {
        match pacer.take(1) {
            Offer::Ready(release) if release.items.is_empty() => pacer.done(release.number),
            Offer::Ready(release) => {
                let turn = under_way.back().map(|(end, _)| *end + Duration::from_secs_f64(1.0 / limit));
                let end = turn.unwrap_or_default().max(clock.now() + Duration::from_secs(3));
                under_way.push_back((end, release.number));
            }
            Offer::End if under_way.is_empty() => break,
            Offer::Wait(_) | Offer::End => clock.pass(Duration::from_millis(1)),
        }
        while let Some((_, number)) = under_way.pop_front_if(|(end, _)| *end <= clock.now()) {
            pacer.done(number);
        }
    }
    Measurement::new(Case { load: Some(load), ..Case::default() }, Ok(vec![pacer.finish(0.0)]), &metrics())
}

#[test]
fn a_slow_service_holds_unless_it_falls_behind() {
    for (warmup, seconds) in [(2, 10), (1, 5), (0, 2)] {
        let load = Load { warmup: Micros::seconds(warmup), ..steady(10.0, seconds) };
        let result = slow_service(1000.0, load.clone());
        assert_eq!(result.fault(), None);
        assert_near(result.figure(standard::THROUGHPUT), 10.0, 0.5);
        assert_near(result.figure("latency_p50_ms"), 3000.0, 10.0);
        assert_eq!(slow_service(7.0, load).fault(), Some("the backlog grows"));
    }
}

/// It has two groups, and the input of the second cannot be made.
struct FailsLate(Simulated);

impl Job for FailsLate {
    fn workload(&self) -> Keys {
        Keys::new()
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        [self.0.groups(), self.0.groups()].concat()
    }

    fn prepare(&self, group: usize) -> Result<Vec<Box<dyn Contender>>> {
        if group == 0 { self.0.prepare(group) } else { Err(Error::Invalid("no input".to_owned())) }
    }
}

#[test]
fn an_error_in_a_later_group_keeps_what_the_search_has_found() {
    let job = FailsLate(simulated(500.0, steady(200.0, 1)));
    let results = search(&job, &metrics(), Micros::seconds(10), &job.0, &NoticeBuffer::default().notify()).unwrap();
    assert_eq!(results.capacity.len(), 1);
    assert_eq!(results.errors, ["no input"]);
}

/// It is prompt, and gives this share of its rows rightly.
struct Lossy(Simulated, f64);

impl Contender for Lossy {
    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        Ok(self.0.paced(load)?.with(standard::ROWS_RIGHT, self.1))
    }
}

#[test]
fn a_gate_under_a_load_fails_an_inexact_head_that_loses_rows() {
    assert_eq!(gate_of_lossy_sides([0.9, 0.9]).verdict, Verdict::Pass);
    let failed = gate_of_lossy_sides([0.9, 0.5]).checks.into_iter().filter(|check| check.verdict == Verdict::Fail);
    assert_eq!(failed.map(|check| check.metric).collect::<Vec<_>>(), ["share of right rows"]);
    assert_eq!(gate_of_lossy_sides([0.9, 0.0]).checks[0].wrong_sides, ["head"]);
    assert_eq!(gate_of_lossy_sides([0.0, 0.0]).checks[0].wrong_sides, ["base", "head"]);
}

fn gate_of_lossy_sides(shares: [f64; 2]) -> wordstorm::unstable::GateOutcome {
    let server = simulated(1e9, steady(100.0, 2));
    let sides = || -> [Box<dyn Contender>; 2] { shares.map(|share| Box::new(Lossy(server.clone(), share)) as _) };
    let case = Case { is_exact: false, load: Some(server.load.clone()), ..Case::default() };
    let comparison = Comparison { case, repeatable: sides(), timed: sides() };
    let metrics = standard::under_load(&metrics());
    let rules = Rules {
        names: SIDES.map(str::to_owned),
        metrics: &metrics,
        min_effect: Some(0.05),
        tolerance: 0.01,
        allow_undecided: false,
        max_time: Micros::ZERO,
        pairs: None,
        stops_at_failure: false,
    };
    gate(Keys::new(), &[comparison], &rules, &server).unwrap().gate.unwrap()
}
