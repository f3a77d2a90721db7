//! The hot-word job as the harness sees it: a workload's cells, in heats that each share a stream.

use std::rc::Rc;

use serde_json::{Value, json};

use super::Settings;
use super::contender::InProcess;
use super::reference::PlainTokenizer;
use super::score::Truth;
use super::stream::Stream;
use crate::count::Sizing;
use crate::engine::Engine;
use crate::error::Result;
use crate::harness::{Contender, Entrant, Heat, Job};
use crate::notice::Notify;
use crate::text::stop_list;
use crate::units::{Count, rounded_count};
use crate::workload::{Keys, Workload};

/// With no threshold given, one is chosen at which this many words are hot at some time.
const WORDS_TO_FIND: usize = 50;
const SKETCH_KEYS: [&str; 3] = ["memory", "epsilon", "confidence"];

pub struct HotWords {
    workload: Keys,
    heats: Vec<Vec<(Entrant, Settings)>>,
    notify: Notify,
}

fn keys_of(settings: &Settings) -> Keys {
    let Ok(Value::Object(mut keys)) = serde_json::to_value(settings) else { return Keys::new() };
    keys.retain(|_, value| !value.is_null() && *value != json!([]));
    keys
}

fn stream_of(settings: &Settings) -> String {
    format!(
        "{:?}",
        (
            &settings.input,
            &settings.corpus,
            settings.tweets(),
            settings.shape(),
            settings.input_options().ok().map(|options| (options.text_field, options.format))
        )
    )
}

fn question_of(settings: &Settings) -> Value {
    let Settings {
        threshold, window, tick, tokenizer, stop_words, lateness, time_field, time_format, encoding, ..
    } = settings;
    json!([threshold, window, tick, tokenizer, stop_words, lateness, time_field, time_format, encoding])
}

fn entrant(settings: &Settings, swept: &[&str]) -> Entrant {
    let counts = settings.engine != Engine::Limit;
    let is_sketch = counts && !settings.algo.is_exact;
    let mut params = keys_of(settings);
    params.retain(|key, _| {
        let is_own_field = ["algo", "engine", "threads"].contains(&key.as_str());
        let has_no_effect = (SKETCH_KEYS.contains(&key.as_str()) && !is_sketch) || (key == "shards" && !counts);
        swept.contains(&key.as_str()) && !is_own_field && !has_no_effect
    });
    Entrant {
        algo: if counts { settings.algo.name } else { "none" }.to_owned(),
        engine: settings.engine.name().to_owned(),
        threads: Some(settings.threads.0),
        params,
        budget_bytes: if let (true, Sizing::Memory(bytes)) = (is_sketch, settings.sizing()) {
            Some(bytes)
        } else {
            None
        },
        is_exact: counts && !is_sketch,
        repetitions: settings.repetitions.0,
    }
}

impl HotWords {
    pub fn new(workload: &Workload, notify: Notify) -> Result<Self> {
        let (cells, swept) = (workload.cells::<Settings>()?, workload.swept::<Settings>());
        let mut resolved = keys_of(&cells[0]);
        resolved.extend(swept.iter().map(|&key| (key.to_owned(), workload.keys[key].clone())));
        let limits: Vec<_> = cells.iter().map(|cell| Settings { engine: Engine::Limit, ..cell.clone() }).collect();
        let mut heats: Vec<Vec<(Entrant, Settings)>> = Vec::new();
        for settings in cells.into_iter().chain(limits) {
            settings.check()?;
            let (entrant, stream) = (entrant(&settings, &swept), stream_of(&settings));
            match heats.iter_mut().find(|heat| stream_of(&heat[0].1) == stream) {
                Some(heat) if heat.iter().any(|(known, _)| *known == entrant) => {}
                Some(heat) => heat.push((entrant, settings)),
                None => heats.push(vec![(entrant, settings)]),
            }
        }
        Ok(Self { workload: resolved, heats, notify })
    }

    /// The right answer, and the threshold that it is for.
    fn truth(&self, stream: &Stream, settings: &Settings) -> Result<(u64, Truth)> {
        let stop_list = settings.stop_words.as_deref().map(stop_list).transpose()?.unwrap_or_default();
        let tally = stream.tally(settings, &PlainTokenizer::new(settings.tokenizer, &stop_list), &self.notify)?;
        let window = settings.window()?;
        let threshold =
            settings.threshold.map_or_else(|| tally.threshold_for(window.ticks, WORDS_TO_FIND), |given| Ok(given.0))?;
        let truth = Truth::new(&tally, window, threshold)?;
        let [tweets, words, pairs] =
            [truth.tweets, truth.words, truth.hot_pairs() as u64].map(|count| rounded_count(count as f64));
        let chosen = if settings.threshold.is_none() { " (chosen; set it with --threshold)" } else { "" };
        (self.notify)(format!(
            "{tweets} tweets, {words} words; window {}, threshold {threshold}{chosen}: {pairs} hot (tick, word) pairs",
            window.span()
        ));
        if tally.ticks_spanned() <= window.ticks {
            (self.notify)(
                "the stream is no longer than the window, so these figures leave out the cost of expiry".to_owned(),
            );
        }
        Ok((threshold, truth))
    }
}

impl Job for HotWords {
    fn workload(&self) -> Keys {
        self.workload.clone()
    }

    fn heats(&self) -> Vec<Heat> {
        self.heats.iter().map(|heat| heat.iter().map(|(entrant, _)| entrant.clone()).collect()).collect()
    }

    fn prepare(&self, heat: usize) -> Result<Vec<Box<dyn Contender>>> {
        let stream = Rc::new(Stream::new(&self.heats[heat][0].1, &self.notify)?);
        let mut truths: Vec<(Value, u64, Rc<Truth>)> = Vec::new();
        let mut contenders: Vec<Box<dyn Contender>> = Vec::new();
        for (_, settings) in &self.heats[heat] {
            let question = question_of(settings);
            let known = truths.iter().position(|(known, ..)| *known == question).unwrap_or(truths.len());
            if known == truths.len() {
                let (threshold, truth) = self.truth(&stream, settings)?;
                truths.push((question, threshold, Rc::new(truth)));
            }
            let (_, threshold, truth) = &truths[known];
            let settings = Settings { threshold: Some(Count(*threshold)), ..settings.clone() };
            contenders.push(Box::new(InProcess { settings, stream: stream.clone(), truth: truth.clone() }));
        }
        Ok(contenders)
    }
}
