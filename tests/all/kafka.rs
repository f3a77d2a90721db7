//! Topics, on librdkafka's mock cluster and on the real broker that `scripts/with-broker` starts.

use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};

use crate::command::{Scratch, eventually, signal};
use crate::restarts::kill_repeatedly;

const QUERY: &str = "--threshold 12 --window 5s --output tsv";

fn mock(partitions: i32) -> MockCluster<'static, DefaultProducerContext> {
    let cluster = MockCluster::new(1).unwrap();
    cluster.create_topic("tweets", partitions, 1).unwrap();
    cluster
}

/// Sends each message in a batch of its own, because the real broker cannot start reading in the middle of a batch.
fn send<'a>(brokers: &str, topic: &str, messages: impl IntoIterator<Item = (i32, &'a str)>) {
    let producer: BaseProducer =
        ClientConfig::new().set("bootstrap.servers", brokers).set("batch.num.messages", "1").create().unwrap();
    for (partition, value) in messages {
        producer.send(BaseRecord::<(), _>::to(topic).partition(partition).payload(value)).unwrap();
    }
    producer.flush(Duration::from_secs(120)).unwrap();
}

/// Partition 1 has few messages and so runs far ahead, and partition 2 has none.
fn survives_kills(brokers: &str, topic: &str, kills: usize) {
    let scratch = Scratch::new();
    let tweets = scratch.run("generate --rate 20 --length 100s --vocabulary 300 --drift 3").ok().out;
    let expected = scratch.write("in.tsv", &tweets).run(&format!("watch in.tsv {QUERY}")).ok().out;
    send(brokers, topic, (0..).zip(tweets.lines()).map(|(index, line)| (i32::from(index % 50 == 0), line)));
    let line = format!("watch kafka://{brokers}/{topic} {QUERY} --lateness 0 --until-end");
    assert!(expected.lines().count() > 100 && scratch.run(&line).ok().out == expected);
    kill_repeatedly(&scratch, &line, &expected, kills);
    assert_eq!(scratch.record_counts(), [2000, 2000, 0, 0]);
}

fn carries_what_generate_sends(brokers: &str, topic: &str) {
    let (scratch, generate) = (Scratch::new(), "generate --rate 500 --length 20s --vocabulary 300");
    scratch.run(&format!("{generate} --to kafka://{brokers}/{topic}")).ok();
    let expected = scratch.pipe(&format!("watch {QUERY}"), scratch.run(generate).out).ok().out;
    let found = scratch.run(&format!("watch kafka://{brokers}/{topic} {QUERY} --until-end")).ok().out;
    assert!(!expected.is_empty() && found == expected);
}

fn goes_on_without_a_silent_partition(brokers: &str, topic: &str) {
    let scratch = Scratch::new();
    let event = |time, text| format!("{{\n \"time\": {time},\n \"text\": \"{text}\"\n}}");
    send(brokers, topic, [(0, &*event(10, "a a")), (0, &event(20, "b")), (0, &event(20, "c"))]);
    let flags = "--threshold 2 --window 1h --lateness 0 --idle 200ms --output tsv --alerts rows --summary summary.json";
    let mut child = scratch.spawn(&format!("watch kafka://{brokers}/{topic} {flags}"));
    let has = |rows: &str| std::fs::read_to_string(scratch.path("rows")).is_ok_and(|found| found == rows);
    eventually("the first row comes", || has("10\thot\ta\t2\n"));
    // The last two are so far ahead that the clock cannot make them late, however slowly they are delivered.
    let events = [event(11, "late late"), event(900, "d d"), event(2000, "e"), event(2000, "f")];
    send(brokers, topic, events.iter().map(|event| (1, event.as_str())));
    eventually("the second row comes", || has("10\thot\ta\t2\n900\thot\td\t2\n"));
    signal("TERM", child.id());
    assert_eq!((child.wait().unwrap().code(), scratch.record_counts()), (Some(0), [7, 6, 1, 0]));
}

#[test]
fn kills_lose_and_repeat_nothing() {
    survives_kills(&mock(3).bootstrap_servers(), "tweets", 8);
}

#[test]
fn generate_and_watch_meet_in_a_topic() {
    carries_what_generate_sends(&mock(3).bootstrap_servers(), "tweets");
}

#[test]
fn a_silent_partition_holds_nothing_up() {
    goes_on_without_a_silent_partition(&mock(3).bootstrap_servers(), "tweets");
}

#[test]
fn a_run_resumes_in_the_middle_of_a_batch() {
    let (cluster, scratch, generate) =
        (mock(1), Scratch::new(), "generate --rate 500 --length 30s --vocabulary 300 --drift 5");
    let url = format!("kafka://{}/tweets", cluster.bootstrap_servers());
    scratch.run(&format!("{generate} --to {url}")).ok();
    let expected = scratch.pipe(&format!("watch {QUERY}"), scratch.run(generate).out).ok().out;
    kill_repeatedly(&scratch, &format!("watch {url} {QUERY} --until-end"), &expected, 8);
}

#[test]
fn faults_name_their_cause_and_no_secret() {
    let (cluster, scratch) = (mock(1), Scratch::new());
    let line = format!("watch kafka://{}/tweets --threshold 1", cluster.bootstrap_servers());
    let refused = scratch.run(&format!("{line} --kafka sasl.pasword=hunter2")).refused("--kafka sasl.pasword: No such");
    assert!(!refused.err.contains("hunter2"));
    scratch
        .write("k.conf", "# a comment\nnonsense\n")
        .run(&format!("{line} --kafka-config k.conf"))
        .refused("k.conf:2:");
    scratch.run(&format!("{line} other.tsv")).refused("the only input");
    scratch.run("watch kafka://tweets --threshold 1").refused("kafka://HOST:PORT/TOPIC");
}

#[test]
#[ignore = "needs scripts/with-broker"]
fn a_real_broker_does_the_same() {
    let brokers = std::env::var("KAFKA_BROKER").expect("scripts/with-broker sets KAFKA_BROKER");
    survives_kills(&brokers, "kills", 8);
    carries_what_generate_sends(&brokers, "generated");
    goes_on_without_a_silent_partition(&brokers, "silent");
}
