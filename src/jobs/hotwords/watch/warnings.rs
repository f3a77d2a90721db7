//! What a pass says about its own answer. A warning about an algorithm starts with its name, by which the harness knows it.

use super::summary::SATURATED;
use crate::engine::alert::{Gaps, date};
use crate::engine::count::Slack;
use crate::engine::{Meter, Pipeline, RuleSet};
use crate::support::notice::{Notify, once_each};
use crate::support::time::Tick;

/// A live run says that a field is missing once it has counted this many records without it.
pub const RECORDS_TO_SHOW_A_FIELD: u64 = 100;

pub struct Warnings(Notify);

impl Warnings {
    pub fn new(notify: Notify) -> Self {
        Self(once_each(notify))
    }

    /// Gives each warning that has become true, once. `first_open` is the first tick that has not been judged.
    pub fn check(&self, rules: &RuleSet, meter: &Meter, gaps: &Gaps, first_open: Tick) {
        for pipeline in &rules.pipelines {
            if !pipeline.settings.counting.algo.is_exact() {
                self.check_sketch(pipeline, meter);
            }
            let is_due = |ticks: &std::ops::Range<Tick>| ticks.start * pipeline.rule.stride < first_open;
            if pipeline.rule.baseline_ticks > 0
                && let Some(ticks) = gaps.without_baseline(&pipeline.rule).pop()
                && is_due(&ticks)
            {
                let until = date(pipeline.window.start_of(ticks.end));
                self.0(format!(
                    "the stream went on unwatched before this run, so --spike has no baseline until {until}"
                ));
            }
        }
    }

    /// Warns of the fields that no record has had, and of values that are no numbers. At the end it gives totals.
    pub fn check_fields(&self, RuleSet { fields, .. }: &RuleSet, has_ended: bool) {
        let unseen = fields.unseen(if has_ended { 1 } else { RECORDS_TO_SHOW_A_FIELD });
        let Self(warn) = self;
        unseen.chain(fields.first_misfits()).for_each(&**warn);
        if has_ended {
            fields.misfit_totals().chain(fields.filter_totals()).for_each(&**warn);
        }
    }

    fn check_sketch(&self, pipeline: &Pipeline, meter: &Meter) {
        let Self(warn) = self;
        let algo = pipeline.settings.counting.algo;
        if let Some(error) = meter.spill_error.get() {
            warn(format!("{algo} keeps records that are out of order in memory, as a temporary file failed: {error}"));
        }
        if meter.has_saturated() {
            warn(format!("{algo}'s {SATURATED}"));
        }
        // Such a sketch stops the run before its answer is in doubt.
        if pipeline.settings.counting.has_default_size() {
            return;
        }
        // A ranking has use for few of the words that reach its threshold.
        let is_ranking = pipeline.rule.top.is_some();
        let lacks_room = if is_ranking { meter.has_lost_a_word() } else { meter.overflows() > 0 };
        let is_crowded = if is_ranking { meter.has_false_words() } else { meter.is_crowded() };
        let level = if is_ranking { "the last count in its ranking" } else { "the threshold" };
        if lacks_room {
            warn(format!(
                "{algo} ran out of room for candidate words, so it may miss hot ones: raise --memory or --threshold"
            ));
        }
        if meter.is_bound_high() {
            let doubt = if algo.over == Slack::None { "it may miss hot words" } else { "any alert may be wrong" };
            warn(format!(
                "{algo}'s error bound is above {level}, so {doubt}: raise --memory, or use a lower --epsilon in its place"
            ));
        } else if is_crowded {
            warn(format!(
                "{algo}'s collisions are likely to make rare words hot: raise --confidence or --memory, or use a lower --epsilon in place of --memory"
            ));
        }
    }
}
