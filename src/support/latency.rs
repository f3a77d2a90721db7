//! Latencies, as an HdrHistogram of nanoseconds.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use hdrhistogram::Histogram;
use hdrhistogram::serialization::{Serializer, V2DeflateSerializer};
use serde::{de, ser};

use super::error::{Error, Result};

/// Three significant digits, over a range that grows as needed.
#[derive(Clone, Debug, PartialEq)]
pub struct Latencies(pub Histogram<u64>);

impl Default for Latencies {
    fn default() -> Self {
        Self(Histogram::new(3).expect("3 digits are supported"))
    }
}

impl Latencies {
    /// Two significant digits, for where there are many histograms.
    pub fn coarse() -> Self {
        Self(Histogram::new(2).expect("2 digits are supported"))
    }

    pub fn record(&mut self, latency: Duration, count: u64) {
        // The cap of about 36 years is far inside what a histogram that grows can take.
        self.0.record_n(latency.as_nanos().min(1 << 60) as u64, count).expect("the histogram grows");
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.add(&other.0).expect("the histogram grows");
    }

    /// `None` if nothing was recorded.
    pub fn milliseconds_at(&self, percentile: f64) -> Option<f64> {
        (!self.0.is_empty()).then(|| self.0.value_at_percentile(percentile) as f64 / 1e6)
    }
}

/// HdrHistogram's own text form, which is far smaller: V2, deflated, in base 64.
#[derive(Clone, Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Encoded(String);

impl Latencies {
    pub fn encode(&self) -> Encoded {
        let mut bytes = Vec::new();
        V2DeflateSerializer::new().serialize(&self.0, &mut bytes).expect("the counts fit 63 bits");
        Encoded(BASE64_STANDARD.encode(bytes))
    }
}

impl Encoded {
    pub fn decode(&self) -> Result<Latencies> {
        let read = |bytes: Vec<u8>| hdrhistogram::serialization::Deserializer::new().deserialize(&mut &bytes[..]).ok();
        let mut histogram: Histogram<u64> = BASE64_STANDARD
            .decode(&self.0)
            .ok()
            .and_then(read)
            .ok_or_else(|| Error::invalid("a histogram is damaged"))?;
        histogram.auto(true);
        Ok(Latencies(histogram))
    }
}

impl ser::Serialize for Latencies {
    fn serialize<S: ser::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        self.encode().serialize(to)
    }
}

impl<'de> de::Deserialize<'de> for Latencies {
    fn deserialize<D: de::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        Encoded::deserialize(from)?.decode().map_err(de::Error::custom)
    }
}
