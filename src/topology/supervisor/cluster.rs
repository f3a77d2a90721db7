//! The worker processes, and which of them hosts each replica.

use std::io::Write;
use std::net::{Ipv4Addr, SocketAddr, TcpStream, ToSocketAddrs};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender, unbounded};
use itertools::Itertools;
use nix::sys::signal::Signal;
use serde_bytes::ByteBuf;

use super::link::{Link, News, dial};
use crate::error::{Context, Error, Result};
use crate::notice::Notify;
use crate::topology::graph::{Graph, ReplicaId};
use crate::topology::node::Started;
use crate::topology::wire::{self, Assignment, GREETING_BYTES, Order, Request};

/// Starting takes longer than a heartbeat.
const LEAST_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Remote {
    pub token: String,
    pub node_port: u16,
}

/// Dropping it kills the process.
enum Owner {
    Local(Started),
    Node(TcpStream),
}

struct Process {
    owner: Owner,
    pid: u32,
    address: SocketAddr,
    replicas: Vec<ReplicaId>,
    link: Option<Link>,
}

pub struct Cluster<'a> {
    graph: &'a Graph,
    remote: Option<Remote>,
    timeout: Duration,
    notify: Notify,
    key: String,
    processes: Vec<Process>,
    /// Hosts that have lost a process for its silence. New ones start elsewhere if they can.
    shunned: Vec<std::net::IpAddr>,
    pub generation: u64,
    pub news: (Sender<News>, Receiver<News>),
}

impl<'a> Cluster<'a> {
    pub fn start(graph: &'a Graph, remote: Option<Remote>, timeout: Duration, notify: Notify) -> Result<Self> {
        let key = format!("{:032x}", rand::random::<u128>());
        let mut cluster = Self {
            graph,
            remote,
            timeout,
            notify,
            key,
            processes: Vec::new(),
            shunned: Vec::new(),
            generation: 0,
            news: unbounded(),
        };
        for id in graph.replicas() {
            let process = cluster.start_process(graph.operators[id.0].addresses.get(id.1).cloned(), vec![id])?;
            cluster.processes.push(process);
        }
        Ok(cluster)
    }

    fn start_process(&self, address: Option<(String, u16)>, replicas: Vec<ReplicaId>) -> Result<Process> {
        let name = self.graph.name(replicas[0]);
        let (owner, pid, address) = match &self.remote {
            None => Started::new((Ipv4Addr::LOCALHOST, 0).into(), &self.key)
                .map(|started| (started.pid(), started.address, started))
                .map(|(pid, address, started)| (Owner::Local(started), pid, address))
                .context("starting a worker")?,
            Some(remote) => {
                let (host, port) =
                    address.ok_or_else(|| Error::invalid(format!("with --remote, {name} needs an address")))?;
                self.lease(remote, &host, port)
                    .context(format_args!("asking the node at {host}:{} for {name}", remote.node_port))?
            }
        };
        (self.notify)(format!("{name} starts as process {pid}, on {address}"));
        Ok(Process { owner, pid, address, replicas, link: None })
    }

    fn lease(&self, remote: &Remote, host: &str, port: u16) -> std::io::Result<(Owner, u32, SocketAddr)> {
        let attempts = (host, remote.node_port)
            .to_socket_addrs()?
            .map(|address| TcpStream::connect_timeout(&address, self.patience()));
        let mut stream = attempts.find_or_last(Result::is_ok).unwrap_or(Err(std::io::ErrorKind::NotFound.into()))?;
        stream.set_read_timeout(Some(self.patience()))?;
        wire::send(
            &mut stream,
            &Request {
                version: env!("CARGO_PKG_VERSION").to_owned(),
                token: remote.token.clone(),
                key: self.key.clone(),
                port,
            },
        )?;
        let (port, pid) =
            wire::receive::<Result<(u16, u32), String>>(&mut stream, GREETING_BYTES)?.map_err(std::io::Error::other)?;
        let address = SocketAddr::new(stream.peer_addr()?.ip(), port);
        Ok((Owner::Node(stream), pid, address))
    }

    fn patience(&self) -> Duration {
        self.timeout.max(LEAST_PATIENCE)
    }

    pub fn len(&self) -> usize {
        self.processes.len()
    }

    pub fn host_of(&self, id: ReplicaId) -> usize {
        self.processes.iter().position(|process| process.replicas.contains(&id)).expect("every replica has a host")
    }

    pub fn describe(&self, id: ReplicaId) -> String {
        let Process { pid, address, .. } = &self.processes[self.host_of(id)];
        format!("process {pid} on {address}")
    }

    pub fn send(&self, process: usize, order: Order) {
        if let Some(link) = &self.processes[process].link {
            link.send(order);
        }
    }

    /// The supervisor then learns of it as it would of any fault.
    pub fn signal(&mut self, process: usize, signal: Signal) {
        match &mut self.processes[process].owner {
            Owner::Local(started) => started.signal(signal),
            Owner::Node(lease) if signal == Signal::SIGSTOP => drop(lease.write_all(&[0])),
            Owner::Node(lease) => drop(lease.shutdown(std::net::Shutdown::Both)),
        }
    }

    pub fn silent(&self) -> Option<usize> {
        self.processes
            .iter()
            .position(|process| process.link.as_ref().is_some_and(|link| link.silence() > self.timeout))
    }

    /// Starts a generation on the processes that still answer, but for `blamed`.
    pub fn form(&mut self, blamed: Option<usize>, snapshots: &[(ReplicaId, ByteBuf)]) -> Result<()> {
        self.processes.iter().filter_map(|process| process.link.as_ref()).for_each(Link::hang_up);
        let (deadline, mut streams, mut homeless) = (Instant::now() + self.patience(), Vec::new(), Vec::new());
        for (place, mut process) in std::mem::take(&mut self.processes).into_iter().enumerate() {
            // Its old image must be gone, or that could take the new call.
            let has_restarted =
                blamed != Some(place) && process.link.take().is_none_or(|link| link.is_closed_by(deadline));
            match has_restarted.then(|| dial(process.address, &self.key, self.patience()).ok()).flatten() {
                Some(stream) => {
                    streams.push(stream);
                    self.processes.push(process);
                }
                None => {
                    (self.notify)(format!("process {} is lost", process.pid));
                    self.shunned.extend((!has_restarted).then(|| process.address.ip()));
                    homeless.append(&mut process.replicas);
                }
            }
        }
        for id in homeless {
            let siblings = self.processes.iter_mut().filter(|process| process.replicas[0].0 == id.0);
            match siblings.min_by_key(|process| process.replicas.len()) {
                Some(survivor) => {
                    survivor.replicas.push(id);
                    (self.notify)(format!("{} moves to process {}", self.graph.name(id), survivor.pid));
                }
                None => self.replace(id).map(|stream| streams.push(stream))?,
            }
        }
        self.generation += 1;
        let graph = serde_json::to_string(self.graph).map_err(Error::invalid)?;
        let hosts: Vec<Vec<_>> = self
            .graph
            .operators
            .iter()
            .enumerate()
            .map(|(index, operator)| (0..operator.replicas).map(|replica| self.host_of((index, replica))).collect())
            .collect();
        let addresses: Vec<_> = self.processes.iter().map(|process| process.address).collect();
        for (place, (process, stream)) in self.processes.iter_mut().zip(streams).enumerate() {
            let snapshots = snapshots.iter().filter(|(id, _)| process.replicas.contains(id)).cloned().collect();
            let link = process.link.insert(
                Link::new(stream, self.generation, place, self.news.0.clone()).context("a worker's connection")?,
            );
            let (generation, timeout) = (self.generation, self.timeout.max(LEAST_PATIENCE));
            link.send(Order::Begin(Assignment {
                generation,
                graph: graph.clone(),
                process: place,
                addresses: addresses.clone(),
                hosts: hosts.clone(),
                snapshots,
                timeout,
            }));
        }
        Ok(())
    }

    /// Starts a process for an operator that has none left: on its own host if it can, and else on any other.
    fn replace(&mut self, id: ReplicaId) -> Result<TcpStream> {
        let all = self.graph.operators[id.0]
            .addresses
            .iter()
            .chain(self.graph.operators.iter().flat_map(|operator| &operator.addresses));
        let mut hosts: Vec<_> = all.map(|(host, _)| Some((host.clone(), 0))).unique().collect();
        hosts.sort_by_key(|host| {
            host.as_ref().is_some_and(|host| {
                host.to_socket_addrs().is_ok_and(|mut all| all.any(|address| self.shunned.contains(&address.ip())))
            })
        });
        let mut fault = Error::Stopped;
        for host in if self.remote.is_some() { hosts } else { vec![None; 5] } {
            let started = self.start_process(host, vec![id]);
            match started.and_then(|process| {
                Ok((dial(process.address, &self.key, 5 * self.patience()).context("a new worker")?, process))
            }) {
                Ok((stream, process)) => {
                    self.processes.push(process);
                    return Ok(stream);
                }
                Err(error) => fault = error,
            }
        }
        Err(fault)
    }
}
