//! Serves a pass's figures in Prometheus's text format.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use tiny_http::{Header, Response, Server};

use super::pass::Gauges;
use crate::error::{Context, Error, Result};
use crate::listen::listen;
use crate::sync::lock;
use crate::sys;
use crate::time::{self, Span};

pub struct Metrics {
    pub address: SocketAddr,
    shown: Arc<Mutex<Option<Arc<Gauges>>>>,
}

impl Metrics {
    /// The server lasts as long as the process.
    pub fn serve(address: &str) -> Result<Self> {
        let listener = listen(address)?;
        let metrics = Self { address: listener.local_addr().context(address)?, shown: Arc::default() };
        let (server, shown) = (Server::from_listener(listener, None).map_err(Error::invalid)?, metrics.shown.clone());
        let kind = Header::from_bytes("Content-Type", "text/plain; version=0.0.4; charset=utf-8").expect("it is ASCII");
        std::thread::spawn(move || {
            for request in server.incoming_requests() {
                let gauges = lock(&shown).clone();
                let response = match request.url().split('?').next() {
                    Some("/" | "/metrics") => Response::from_string(gauges.as_deref().map(render).unwrap_or_default()),
                    _ => Response::from_string("see /metrics\n").with_status_code(404),
                };
                // A scraper that has gone away needs no answer.
                let _ = request.respond(response.with_header(kind.clone()));
            }
        });
        Ok(metrics)
    }

    pub(super) fn show(&self, gauges: &Arc<Gauges>) {
        *lock(&self.shown) = Some(gauges.clone());
    }
}

/// Each sample is what follows the name, and its value.
fn family(name: &str, kind: &str, help: &str, samples: impl IntoIterator<Item = (String, f64)>) -> String {
    let lines: String = samples.into_iter().map(|(rest, value)| format!("wordstorm_{name}{rest} {value}\n")).collect();
    format!("# HELP wordstorm_{name} {help}\n# TYPE wordstorm_{name} {kind}\n{lines}")
}

fn render(Gauges { timing, sequencer, meter, detections }: &Gauges) -> String {
    let (fates, counts) = (sequencer.fates(), lock(detections).distribution());
    let fates =
        [("counted", fates.counted), ("late", fates.late), ("malformed", fates.malformed), ("shed", fates.shed)];
    let watermark = Some(sequencer.first_open()).filter(|&tick| tick > 0).map(|tick| timing.window.start_of(tick));
    let lag = watermark.map(|time| (String::new(), Span(time::now() - time).as_seconds()));
    let quantiles = counts.iter().flat_map(|counts| [(0.5, counts.p50), (0.9, counts.p90), (0.99, counts.p99)]);
    let (detected, sum) = counts.map_or((0, 0.0), |counts| (counts.count, (counts.mean * counts.count as f64).round()));
    let estimates = quantiles.map(|(share, count)| (format!("{{quantile=\"{share}\"}}"), count as f64));
    let one = |value: u64| [(String::new(), value as f64)];
    [
        family(
            "records_total",
            "counter",
            "Records, by what became of them.",
            fates.map(|(fate, count)| (format!("{{fate=\"{fate}\"}}"), count as f64)),
        ),
        family("watermark_lag_seconds", "gauge", "From the end of the last closed tick until now.", lag),
        family("words_held", "gauge", "Words that the counters hold.", one(meter.words())),
        family("memory_bytes", "gauge", "The counters' own state.", one(meter.bytes())),
        family("resident_bytes", "gauge", "The whole process's memory.", one(sys::resident_bytes())),
        family("detected_hot_keys_total", "counter", "Hot rows.", one(detected)),
        family(
            "estimated_counts",
            "summary",
            "The counts in the hot rows.",
            estimates.chain([("_sum".to_owned(), sum), ("_count".to_owned(), detected as f64)]),
        ),
    ]
    .concat()
}
