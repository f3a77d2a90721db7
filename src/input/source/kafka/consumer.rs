//! Reads all partitions of a topic. It joins no group and commits nothing: checkpoints hold the offsets.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::partition::Partition;
use super::{LastError, TIMEOUT};
use crate::input::source::sequential::QUEUED_CHUNKS;
use crate::input::{Chunk, Feed, InputOptions, MAX_RECORD, Origin, Position, Topic};
use crate::support::error::{Context, Error, Result};
use crate::support::notice::Notify;
use crate::support::sync::{lock, panic_to_error};

const NEW_PARTITIONS_EVERY: Duration = Duration::from_secs(30);
const WARN_EVERY: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Subscription {
    pub topic: Topic,
    /// A partition that has been at its end for this long no longer holds back the others.
    pub idle: Duration,
    /// End when every partition has been read to its end once.
    pub until_end: bool,
    pub notify: Notify,
}

impl Subscription {
    pub fn spawn(&self, options: InputOptions, from: &Position) -> Result<Feed> {
        let ((sender, chunks), subscription, from) = (bounded(QUEUED_CHUNKS), self.clone(), from.clone());
        let read = move || {
            let read_all = || Reader::new(subscription, options, from, sender.clone())?.read_all();
            if let Err(error) = panic_to_error(read_all) {
                // The send fails only if the run has already ended.
                let _ = sender.send(Err(error));
            }
        };
        std::thread::Builder::new().name("reader".into()).spawn(read).context("starting the reader")?;
        Ok(Feed::Pushed { chunks, spare: bounded(0).0 })
    }
}

struct Reader {
    subscription: Subscription,
    options: InputOptions,
    position: Position,
    chunks: Sender<Result<Chunk>>,
    partitions: Vec<Partition>,
    consumer: Arc<BaseConsumer<LastError>>,
    /// The lines from which the format was detected. All partitions share that format.
    head: Option<Vec<u8>>,
    warned_at: Option<Instant>,
}

impl Reader {
    fn new(
        subscription: Subscription,
        options: InputOptions,
        position: Position,
        chunks: Sender<Result<Chunk>>,
    ) -> Result<Self> {
        let defaults = [
            ("group.id", "wordstorm"),
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "8192"),
            ("fetch.wait.max.ms", "100"),
        ];
        let fixed = [("enable.auto.commit", "false"), ("enable.partition.eof", "true"), ("auto.offset.reset", "error")];
        let consumer = subscription.topic.config(&defaults, &fixed).create_with_context(LastError::default());
        let consumer = Arc::new(consumer.map_err(|error| subscription.topic.error(error))?);
        let partitions = Vec::new();
        Ok(Self { subscription, options, position, chunks, partitions, consumer, head: None, warned_at: None })
    }

    fn read_all(mut self) -> Result<()> {
        if let Err(error) = self.add_partitions(true) {
            while self.consumer.poll(Duration::from_millis(10)).is_some() {}
            let cause = lock(&self.consumer.context().0).take();
            return Err(Error::invalid(cause.map_or_else(|| error.to_string(), |cause| format!("{error}: {cause}"))));
        }
        let mut checked_at = Instant::now();
        while !(self.subscription.until_end && self.partitions.iter().all(|partition| partition.is_silent)) {
            self.poll_client()?;
            let mut has_news = false;
            for place in 0..self.partitions.len() {
                has_news |= self.advance(place)?;
            }
            if !has_news {
                // A new message wakes this thread, but the release of a paused partition does not, so poll faster then.
                let is_held = self.partitions.iter().any(Partition::is_ahead);
                std::thread::park_timeout(Duration::from_millis(if is_held { 5 } else { 100 }));
            }
            if checked_at.elapsed() > NEW_PARTITIONS_EVERY {
                // An unreachable broker has already caused a warning, and the next check tries again.
                let _ = self.add_partitions(false);
                checked_at = Instant::now();
            }
        }
        for place in 0..self.partitions.len() {
            self.send_lines(place, true)?;
        }
        Ok(())
    }

    /// Assigns new partitions. Each is announced to the sequencer by an empty chunk before any record is read, so that
    /// no record is late merely because its partition was read second.
    fn add_partitions(&mut self, is_start: bool) -> Result<()> {
        let topic = &self.subscription.topic.clone();
        let latest = |(key, value): &(String, String)| {
            key == "auto.offset.reset" && ["latest", "largest", "end"].contains(&value.as_str())
        };
        let skips_history = is_start && self.position.chunk == 0 && topic.settings.iter().any(latest);
        let (mut offsets, known) = (TopicPartitionList::new(), self.partitions.len());
        for id in topic.partitions(self.consumer.client())? {
            if self.partitions.iter().any(|partition| partition.id == id) {
                continue;
            }
            let next = if skips_history {
                Some(self.consumer.fetch_watermarks(&topic.name, id, TIMEOUT).map_err(|error| topic.error(error))?.1)
            } else {
                self.position.partitions.get(&id).copied()
            };
            let offset = next.map_or(Offset::Beginning, Offset::Offset);
            offsets.add_partition_offset(&topic.name, id, offset).map_err(|error| topic.error(error))?;
            let mut queue = self.consumer.split_partition_queue(&topic.name, id).ok_or(Error::Stopped)?;
            let reader = std::thread::current();
            queue.set_nonempty_callback(move || reader.unpark());
            self.partitions.push(Partition::new(id, queue, next));
        }
        (known..self.partitions.len()).try_for_each(|place| self.send(place))?;
        if offsets.count() > 0 {
            self.consumer.incremental_assign(&offsets).map_err(|error| topic.error(error))?;
        }
        Ok(())
    }

    fn poll_client(&mut self) -> Result<()> {
        let topic = &self.subscription.topic;
        match self.consumer.poll(Duration::ZERO) {
            None => Ok(()),
            Some(Ok(_)) => Err(Error::invalid(format!("{topic}: a message came outside its partition's queue"))),
            Some(Err(error)) => self.handle_error(error),
        }
    }

    /// The client reconnects by itself, so only errors that it cannot recover from end the run. Others are warnings.
    fn handle_error(&mut self, error: KafkaError) -> Result<()> {
        use RDKafkaErrorCode::{AutoOffsetReset, OffsetOutOfRange, TopicAuthorizationFailed, UnknownPartition};
        let topic = &self.subscription.topic;
        match error.rdkafka_error_code() {
            Some(AutoOffsetReset | OffsetOutOfRange) => {
                let message = format!("{topic} no longer has the messages that are to be read next: start afresh");
                return Err(Error::invalid(message));
            }
            Some(TopicAuthorizationFailed | UnknownPartition) => return Err(topic.error(error)),
            _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => return Err(topic.error(error)),
            _ => {}
        }
        if self.warned_at.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            self.warned_at = Some(Instant::now());
            (self.subscription.notify)(format!("{} (trying again)", topic.error(error)));
        }
        Ok(())
    }

    /// Reads from one partition. Returns whether it had messages or an error, or has just fallen silent.
    fn advance(&mut self, place: usize) -> Result<bool> {
        let (Subscription { idle, until_end, .. }, partition) = (&self.subscription, &mut self.partitions[place]);
        if partition.is_ahead() || (*until_end && partition.is_silent) {
            return Ok(false);
        }
        let read = partition.read(self.options.read_size);
        let falls_silent =
            !partition.is_silent && partition.at_end_since.is_some_and(|since| *until_end || since.elapsed() >= *idle);
        partition.is_silent |= falls_silent;
        let has_news = falls_silent || !matches!(read, Ok(false));
        if has_news {
            self.send_lines(place, false)?;
        }
        if let Err(error) = read {
            self.handle_error(error)?;
        }
        Ok(has_news)
    }

    /// Sends a partition's buffered lines. They are held back until the format has been detected from some partition.
    fn send_lines(&mut self, place: usize, is_final: bool) -> Result<()> {
        let lines = &self.partitions[place].lines;
        if self.head.is_none() && !lines.trim_ascii().is_empty() {
            let is_final = is_final || lines.len() > MAX_RECORD;
            if Origin::detect(&self.name(place), lines, is_final, &self.options)?.is_none() {
                return Ok(());
            }
            self.head = Some(lines.clone());
            let waiting: Vec<_> =
                (0..self.partitions.len()).filter(|&other| !self.partitions[other].lines.is_empty()).collect();
            return waiting.into_iter().try_for_each(|place| self.send(place));
        }
        self.send(place)
    }

    fn name(&self, place: usize) -> String {
        format!("{}[{}]", self.subscription.topic, self.partitions[place].id)
    }

    fn send(&mut self, place: usize) -> Result<()> {
        if let (Some(head), None) = (&self.head, &self.partitions[place].origin) {
            let found = Origin::detect(&self.name(place), head, true, &self.options)?;
            self.partitions[place].origin = found.map(|(origin, _)| Arc::new(origin));
        }
        let unknown = || Arc::new(Origin::native(&self.name(place), &InputOptions::default()));
        let origin = self.partitions[place].origin.clone().unwrap_or_else(unknown);
        let chunk = Chunk { number: self.position.chunk, ..self.partitions[place].take_chunk(origin) };
        self.position.chunk += 1;
        self.chunks.send(Ok(chunk)).map_err(|_| Error::Stopped)
    }
}
