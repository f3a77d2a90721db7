//! The graph as a timely dataflow whose timestamps are epochs.
//!
//! It is one chain, with a stage for each step of each operator. A packet goes to its process at the first exchange,
//! and passes through the stages before its own. A stage runs an epoch once its frontier shows that all of it is in.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::TcpStream;
use std::rc::Rc;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;
use timely::communication::Hooks;
use timely::communication::allocator::zero_copy::initialize::initialize_networking_from_sockets;
use timely::communication::allocator::{Allocator, ProcessBuilder};
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandleVec;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;
use timely::worker::Worker;

use super::Reporter;
use super::host::Host;
use super::router::Packet;
use crate::engine::MakeParts;
use crate::error::Context;
use crate::topology::operators::Trouble;
use crate::topology::wire::{Assignment, Order, Report};

pub fn run(
    assignment: Assignment,
    peers: Vec<Option<TcpStream>>,
    orders: &Receiver<Order>,
    reporter: &Reporter,
    parts: MakeParts,
) -> Result<Infallible, Trouble> {
    let hooks = Hooks::default();
    let threads = ProcessBuilder::new_typed_vector(1, hooks.refill.clone(), None);
    let (mut builders, guard) =
        initialize_networking_from_sockets(threads, peers, assignment.process, 1, hooks).context("starting timely")?;
    // Dropping it would wait for the peers to close cleanly, which they never do.
    std::mem::forget(guard);
    // A worker with no timer never parks, and one that spins takes a core from the processes that have work.
    let config = timely::WorkerConfig::default().idle_spin(Duration::ZERO);
    let mut worker = Worker::new(config, Allocator::Tcp(builders.remove(0).build()), Some(Instant::now()));
    let (host, mut input) =
        (Rc::new(RefCell::new(Host::new(assignment, parts)?)), InputHandleVec::<u64, Packet>::new());
    let stages = host.borrow().stages();
    worker.dataflow(|scope| {
        (0..stages).fold(input.to_stream(scope), |stream, stage| {
            let (host, reporter, mut inbox) = (host.clone(), reporter.clone(), BTreeMap::<u64, Vec<Packet>>::new());
            let to_process = Exchange::new(|packet: &Packet| packet.process as u64);
            stream.unary_frontier::<CapacityContainerBuilder<Vec<Packet>>, _, _, _>(
                to_process,
                "stage",
                |mut next, _| {
                    move |(input, frontier), output| {
                        input.for_each(|time, packets| {
                            inbox.entry(time.least().copied().unwrap_or(0)).or_default().append(packets)
                        });
                        while !frontier.less_equal(next.time()) {
                            let (epoch, mut host) = (*next.time(), host.borrow_mut());
                            let packets = host.run(stage, epoch, inbox.remove(&epoch).unwrap_or_default());
                            output.session(&next).give_iterator(
                                packets.unwrap_or_else(|trouble| reporter.give_up(&trouble)).into_iter(),
                            );
                            if stage + 1 == stages {
                                reporter.send(&Report::Done(host.finish(epoch)));
                            }
                            next.downgrade(&(epoch + 1));
                        }
                    }
                },
            )
        });
    });
    loop {
        for order in orders.try_iter() {
            let (epoch, mut host) = (*input.time(), host.borrow_mut());
            match order {
                Order::Run(work) => {
                    host.begin(epoch, work)
                        .unwrap_or_else(|trouble| reporter.give_up(&trouble))
                        .into_iter()
                        .for_each(|packet| input.send(packet));
                    input.advance_to(epoch + 1);
                }
                Order::Commit(checkpoint) => match host.commit(checkpoint) {
                    Ok(()) => reporter.send(&Report::Committed),
                    Err(trouble) => reporter.give_up(&trouble),
                },
                Order::Ping | Order::Begin(_) => {}
            }
        }
        worker.step_or_park(None);
    }
}
