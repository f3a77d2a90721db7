//! Reads all partitions of a topic. It joins no group and commits nothing: checkpoints hold the offsets.

use std::sync::Arc;
use std::thread::Thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Sender, bounded};
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{Offset, TopicPartitionList};

use super::partition::Partition;
use super::{Complaints, TIMEOUT};
use crate::error::{Context, Error, Result};
use crate::input::stream::QUEUED_CHUNKS;
use crate::input::{Chunk, Feed, InputOptions, MAX_RECORD, Origin, Position, Topic};
use crate::notice::Notify;
use crate::sync::{lock, panic_to_error};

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
    pub(in crate::input) fn spawn(&self, options: InputOptions, from: &Position) -> Result<Feed> {
        let ((sender, chunks), subscription, from) = (bounded(QUEUED_CHUNKS), self.clone(), from.clone());
        let read = move || {
            let read_all = || Reader::new(subscription, options, from, sender.clone())?.read_all();
            if let Err(error) = panic_to_error(read_all) {
                // Nobody listens if the run has already ended.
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
    consumer: Arc<BaseConsumer<Complaints>>,
    /// The lines that showed the format, which all partitions then share.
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
        let usual = [
            ("group.id", "wordstorm"),
            ("fetch.queue.backoff.ms", "10"),
            ("queued.max.messages.kbytes", "8192"),
            ("fetch.wait.max.ms", "100"),
        ];
        let fixed = [("enable.auto.commit", "false"), ("enable.partition.eof", "true"), ("auto.offset.reset", "error")];
        let consumer = subscription.topic.config(&usual, &fixed).create_with_context(Complaints::default());
        let consumer = Arc::new(consumer.map_err(|error| subscription.topic.fault(error))?);
        Ok(Self {
            subscription,
            options,
            position,
            chunks,
            partitions: Vec::new(),
            consumer,
            head: None,
            warned_at: None,
        })
    }

    fn read_all(mut self) -> Result<()> {
        if let Err(error) = self.add_partitions(true) {
            while self.consumer.poll(Duration::from_millis(10)).is_some() {}
            return Err(lock(&self.consumer.context().0)
                .take()
                .map_or_else(|| Error::invalid(&error), |why| Error::invalid(format!("{error}: {why}"))));
        }
        let mut looked = Instant::now();
        while !(self.subscription.until_end && self.partitions.iter().all(|partition| partition.is_silent)) {
            self.serve_client()?;
            if !(0..self.partitions.len())
                .try_fold(false, |any, place| self.advance(place).map(|moved| moved || any))?
            {
                // Messages wake this thread, but the sequencer's leave to go on does not.
                let is_held = self.partitions.iter().any(Partition::is_ahead);
                std::thread::park_timeout(Duration::from_millis(if is_held { 5 } else { 100 }));
            }
            if looked.elapsed() > NEW_PARTITIONS_EVERY {
                // A broker that is away is warned of already, and is asked again later.
                let _ = self.add_partitions(false);
                looked = Instant::now();
            }
        }
        for place in 0..self.partitions.len() {
            self.send_lines(place, true)?;
        }
        Ok(())
    }

    /// The sequencer hears of them all before any record, so that none is late for having been read second.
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
            let end = skips_history.then(|| self.consumer.fetch_watermarks(&topic.name, id, TIMEOUT)).transpose();
            let next = end.map_err(|error| topic.fault(error))?.map(|(_, end)| end).or(self
                .position
                .partitions
                .get(&id)
                .copied());
            offsets
                .add_partition_offset(&topic.name, id, next.map_or(Offset::Beginning, Offset::Offset))
                .map_err(|error| topic.fault(error))?;
            let mut queue = self.consumer.split_partition_queue(&topic.name, id).ok_or(Error::Stopped)?;
            let reader: Thread = std::thread::current();
            queue.set_nonempty_callback(move || reader.unpark());
            self.partitions.push(Partition::new(id, queue, next));
        }
        (known..self.partitions.len()).try_for_each(|place| self.send(place))?;
        if offsets.count() > 0 {
            self.consumer.incremental_assign(&offsets).map_err(|error| topic.fault(error))
        } else {
            Ok(())
        }
    }

    fn serve_client(&mut self) -> Result<()> {
        match self.consumer.poll(Duration::ZERO) {
            None => Ok(()),
            Some(Ok(_)) => Err(Error::invalid(format!(
                "{}: a message came outside its partition's queue",
                self.subscription.topic
            ))),
            Some(Err(error)) => self.weather(error),
        }
    }

    /// The client reconnects by itself. Only what it cannot mend ends the run.
    fn weather(&mut self, error: KafkaError) -> Result<()> {
        use RDKafkaErrorCode::{AutoOffsetReset, OffsetOutOfRange, TopicAuthorizationFailed, UnknownPartition};
        let topic = &self.subscription.topic;
        match error.rdkafka_error_code() {
            Some(AutoOffsetReset | OffsetOutOfRange) => {
                return Err(Error::invalid(format!(
                    "{topic} no longer has the messages that are to be read next: start afresh"
                )));
            }
            Some(TopicAuthorizationFailed | UnknownPartition) => return Err(topic.fault(error)),
            _ if matches!(error, KafkaError::MessageConsumptionFatal(_)) => return Err(topic.fault(error)),
            _ => {}
        }
        if self.warned_at.is_none_or(|at| at.elapsed() > WARN_EVERY) {
            self.warned_at = Some(Instant::now());
            (self.subscription.notify)(format!("{} (trying again)", topic.fault(error)));
        }
        Ok(())
    }

    /// Returns whether the partition had any news.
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
        read.map(drop).or_else(|error| self.weather(error)).map(|()| has_news)
    }

    /// Lines wait until some partition's have shown the format.
    fn send_lines(&mut self, place: usize, is_all: bool) -> Result<()> {
        let lines = &self.partitions[place].lines;
        if self.head.is_none() && !lines.trim_ascii().is_empty() {
            if Origin::detect(&self.name(place), lines, is_all || lines.len() > MAX_RECORD, &self.options)?.is_none() {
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
        if let Some(head) = self.head.as_ref().filter(|_| self.partitions[place].origin.is_none()) {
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
