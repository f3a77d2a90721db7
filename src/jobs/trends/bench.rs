//! The trends workload: how fast posts are classified and items stored, and how soon each route answers meanwhile.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Instant;

use super::items::{self, Item, Kind};
use super::store::{BATCH, Policy, Writer};
use super::synthetic::{Synthetic, tweets};
use super::{AsOf, Hosting, Service};
use crate::engine::text::{Splitter, Tokenizer};
use crate::harness::Values;
use crate::harness::{Budget, Case, Contender, Experiment, Failure, Job, JobKind, Load, Metric, Metrics};
use crate::harness::{HttpDriver, KEY, Request, Response, Trial, Unit, Wording, Workload, escaped, standard};
use crate::input::generator::START;
use crate::input::{Input, InputOptions};
use crate::settings::{Keys, declare_settings, empty_layer, keys_of};
use crate::support::error::{Context, Error, Result};
use crate::support::files;
use crate::support::notice::Notify;
use crate::support::simd::Isa;
use crate::support::time::{Micros, SECOND, Time};
use crate::support::units::{Count, Rate, within};

pub const JOB: JobKind = JobKind { name: "trends", settings: empty_layer::<Settings>, metrics, build };

const INGESTED: &str = "ingested_per_second";
const ROUTES: [&str; 11] = [
    "topics?req=topicsalltime",
    "comments?req=TOPIC",
    "comments?org=flat&req=TOPIC",
    "tweets?req=TOPIC",
    "user?req=USER",
    "user_likes",
    "spam",
    "comments?sort=likes&req=TOPIC",
    "comments?org=flat&sort=likes&req=TOPIC",
    "search?req=TOPIC",
    "flocking/comments?req=TOPIC",
];
const COMMENTS_PER_ARTICLE: u64 = 100;

declare_settings! {
    #[derive(Debug)]
    pub struct Settings, SettingsLayer, "" {
        pub job: String = JOB.name.to_owned(),
        pub description: Option<String>,
        pub comments: Count = Count(1_000_000),
        pub tweets: Count = Count(4_000_000),
        pub seed: Count = Count(1),
        /// Requests a second, to one route at a time.
        pub load: Rate = Rate::per_second(100),
        pub duration: Micros = Micros::seconds(4),
        pub repetitions: Count = Count(1),
        pub budget: Option<Budget>,
    }
}

fn metrics() -> Metrics {
    let item_of = |engine: &str| match engine {
        "classify" => "post",
        "store" => "item",
        _ => "request",
    };
    let metrics = standard::metrics("item", Vec::new(), vec![Metric::detail(INGESTED, Unit::Count)]);
    let wording = Wording { title: Some("Trends"), algo: None, engine: Some("task"), ..Wording::PLAIN };
    Metrics { item_of_engine: Some(item_of), wording, ..metrics }
}

struct Trends(Settings);

fn build(workload: &Workload, _: Experiment, _: Notify) -> Result<Box<dyn Job>> {
    let settings: Settings = workload.single()?;
    within("comments", settings.comments.0, 1000, 100_000_000)?;
    within("tweets", settings.tweets.0, 1, 100_000_000)?;
    within("repetitions", settings.repetitions.0, 1, 10_000)?;
    Load::new(settings.load, Some(settings.duration), None).check()?;
    Ok(Box::new(Trends(settings)))
}

fn policy() -> Policy {
    Policy { as_of: AsOf::Latest, ..Policy::default() }
}

/// The stream of items, ten comments to each second.
struct News {
    source: Synthetic,
    comments: u64,
}

impl News {
    fn now(&self) -> Time {
        START + self.comments as Time * SECOND / 10
    }

    fn take(&mut self, comments: u64) -> Vec<Item> {
        let mut items = Vec::new();
        for _ in 0..comments {
            if self.comments.is_multiple_of(COMMENTS_PER_ARTICLE) {
                items.push(self.source.article(self.now()));
            }
            items.push(Item::Comment(self.source.comment(self.now())));
            self.comments += 1;
        }
        items
    }
}

/// Fills a database. Returns the stream where it stopped, and the trial of storing it.
fn fill(path: &Path, settings: &Settings) -> Result<(News, Trial), Failure> {
    let mut news = News { source: Synthetic::new(settings.comments.0 / 10, 0.0, settings.seed.0)?, comments: 0 };
    let mut given = 0;
    let mut seconds = 0.0;
    let mut writer = Writer::open(path, policy(), &(Arc::new(drop) as Notify))?;
    while news.comments < settings.comments.0 {
        crate::support::interrupt::check()?;
        let items = news.take((settings.comments.0 - news.comments).min(BATCH as u64));
        let started = Instant::now();
        given += items.len() as u64;
        writer.store(items)?;
        seconds += started.elapsed().as_secs_f64();
    }
    let totals =
        "SELECT (SELECT count(*) FROM articles) + count(*), sum(likes) = (SELECT sum(likes) FROM users) FROM comments";
    let (stored, do_likes_agree): (i64, bool) =
        writer.read(|database| database.query_row(totals, [], |row| row.try_into()))?;
    let closing = Instant::now();
    drop(writer);
    seconds += closing.elapsed().as_secs_f64();
    if stored as u64 != given || !do_likes_agree {
        return Err(Failure::Wrong(format!("{stored} of {given} items are stored")));
    }
    Ok((news, Trial::new(given, seconds)))
}

struct Bench {
    settings: Settings,
    service: Service,
    news: RefCell<News>,
    folder: tempfile::TempDir,
}

/// The three kinds of case.
struct Classifying(Rc<Bench>);
struct Storing(Rc<Bench>);
struct Asking {
    bench: Rc<Bench>,
    route: &'static str,
}

impl Job for Trends {
    fn workload(&self) -> Keys {
        keys_of(&self.0)
    }

    fn groups(&self) -> Vec<Vec<Case>> {
        let Settings { load, duration, repetitions, ref budget, .. } = self.0;
        let case = |name: &str| Case {
            algo: JOB.name.to_owned(),
            engine: name.to_owned(),
            repetitions: repetitions.0,
            ..Case::default()
        };
        let load = Some(Load::new(load, Some(duration), None));
        let route = |route: &str| Case { load: load.clone(), budget: budget.clone(), ..case(route) };
        vec![["classify", "store"].map(case).into_iter().chain(ROUTES.map(route)).collect()]
    }

    fn prepare(&self, _: usize) -> Result<Vec<Box<dyn Contender>>> {
        let folder = files::temporary_folder()?;
        let quiet = Arc::new(drop) as Notify;
        let path: PathBuf = folder.path().join("served.db");
        let news = RefCell::new(fill(&path, &self.0).map_err(Error::invalid)?.0);
        let service =
            Service::start(&path, &policy(), crate::support::listen::listen("0")?, Hosting::default(), &quiet)?;
        let bench = Rc::new(Bench { settings: self.0.clone(), service, news, folder });
        let mut contenders: Vec<Box<dyn Contender>> =
            vec![Box::new(Classifying(bench.clone())), Box::new(Storing(bench.clone()))];
        for route in ROUTES {
            contenders.push(Box::new(Asking { bench: bench.clone(), route }));
        }
        Ok(contenders)
    }
}

impl Contender for Classifying {
    fn trial(&self) -> Result<Trial, Failure> {
        self.0.classify()
    }
}

impl Contender for Storing {
    fn trial(&self) -> Result<Trial, Failure> {
        let folder = tempfile::tempdir_in(&self.0.folder).context("a temporary folder")?;
        let (_, trial) = fill(&folder.path().join("fresh.db"), &self.0.settings)?;
        Ok(trial)
    }
}

impl Contender for Asking {
    /// The service takes in new items meanwhile, as fast as it can.
    fn paced(&self, load: &Load) -> Result<Trial, Failure> {
        let Bench { service, news, .. } = &*self.bench;
        let news = &mut *news.borrow_mut();
        let is_done = AtomicBool::new(false);
        let topics = &service.site.topics;
        let items = &service.items;
        let ingest = || {
            let mut splitter = Splitter::new(Tokenizer::Words, Isa::best(), None);
            let mut sent = 0;
            let started = Instant::now();
            while !is_done.load(Ordering::Relaxed) {
                let mut some = news.take(200);
                let now = news.now();
                some.extend((0..50).filter_map(|_| news.source.post(now, topics, &mut splitter)));
                sent += some.len();
                items.send(some).map_err(|_| Error::Stopped)?;
            }
            Ok::<_, Error>(sent as f64 / started.elapsed().as_secs_f64())
        };
        std::thread::scope(|scope| {
            let ingesting = scope.spawn(ingest);
            let asked = self.bench.ask(self.route, load);
            is_done.store(true, Ordering::Relaxed);
            let trial = asked?;
            let ingested = ingesting.join().unwrap_or(Err(Error::Stopped))?;
            Ok(trial.with(INGESTED, ingested))
        })
    }
}

impl Bench {
    /// Times the way from text in memory to the posts that would be stored.
    fn classify(&self) -> Result<Trial, Failure> {
        let Settings { tweets: Count(count), seed, .. } = self.settings.clone();
        let current = super::topics::SharedTopics::default();
        current.set(self.service.site.topics.get());
        let bytes = Arc::new(tweets(count, 20_000, 0.9, 0.0, seed.0)?);
        let topics = current.get();
        let mut kept = 0;
        let input = Input::in_memory(bytes.clone(), Kind::Posts.options(InputOptions::default()));
        let started = Instant::now();
        let never_stops = || false;
        items::read(Kind::Posts, &input, &current, &(Arc::new(drop) as Notify), never_stops, |items| {
            kept += items.len();
            crate::support::interrupt::check()
        })?;
        let trial = Trial::new(count, started.elapsed().as_secs_f64());
        let text = String::from_utf8_lossy(&bytes);
        let right = text.lines().filter(|line| line.split(['\t', ' ']).any(|word| topics.has(word))).count();
        if right != kept {
            return Err(Failure::Wrong(format!("{kept} posts were given a topic, not {right}")));
        }
        Ok(trial)
    }

    fn ask(&self, route: &str, load: &Load) -> Result<Trial, Failure> {
        let topics = self.service.site.topics.get();
        let url = format!("http://{}/{route}", self.service.address);
        let request =
            Request::new("GET", &url.replace("TOPIC", KEY).replace("USER", KEY), &[]).map_err(Failure::Crashed)?;
        let write = |number: u64, bytes: &mut Vec<u8>| {
            let words = &topics.by_period[2];
            let number = number as usize;
            let key = if route.contains("USER") {
                format!("user{}", number % 100)
            } else {
                escaped(&words[number % words.len()].word)
            };
            request.write(Values { key: &key, number: "" }, b"", bytes)
        };
        let check = |_, response: &Response| match response.status {
            200 if response.body_length >= 100 || route.starts_with("tweets") => Ok(()),
            status => Err(format!("the status was {status}, with {} bytes", response.body_length)),
        };
        let trial = HttpDriver {
            request: &request,
            connections: 1,
            keeps_bodies: false,
            timeout: Micros::seconds(60),
            stop: &AtomicBool::new(false),
        }
        .run(load, write, check)?;
        match trial.sample.load.as_ref().and_then(|load| load.fault.clone()) {
            Some(fault) => Err(Failure::Wrong(fault)),
            None => Ok(trial),
        }
    }
}
