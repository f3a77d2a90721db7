//! The output files and the checkpoints, which must agree however the supervisor ends.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::sources::Offset;
use crate::error::{Context, Error, Result};
use crate::files::{self, Extent};
use crate::state::StateFolder;
use crate::topology::graph::{Graph, ReplicaId, Semantics, Spec};

/// Where tuples that have no consumer go.
pub enum Sink {
    File(PathBuf),
    /// With its name. It cannot be cut back, so a resumed run may repeat its last lines.
    Stream(String, File),
}

#[derive(Serialize, Deserialize)]
struct Header {
    /// A checksum of the graph, without its addresses and paths.
    graph: u32,
    inputs: Vec<Extent>,
    offsets: Vec<Offset>,
    outputs: Vec<Extent>,
    number: u64,
    replicas: Vec<ReplicaId>,
}

struct Output {
    name: String,
    file: File,
    is_regular: bool,
    held: Vec<u8>,
}

pub struct Ledger {
    semantics: Semantics,
    folder: Option<StateFolder>,
    header: Header,
    outputs: Vec<Output>,
    pub snapshots: Vec<(ReplicaId, ByteBuf)>,
    pub lines_written: u64,
}

fn identity(graph: &Graph) -> Result<(u32, Vec<Extent>)> {
    let mut paths: Vec<PathBuf> = graph.sources().map(|(_, path)| path.clone()).collect();
    let mut operators = graph.operators.clone();
    for operator in &mut operators {
        (operator.addresses, operator.files) = (Vec::new(), Vec::new());
        match &mut operator.spec {
            Spec::Custom([program, ..]) => program.clear(),
            Spec::HotWords(keys) => paths.extend(
                keys.shift_remove("files")
                    .and_then(|files| serde_json::from_value::<Vec<PathBuf>>(files).ok())
                    .unwrap_or_default(),
            ),
            _ => {}
        }
    }
    let extent = |path: &PathBuf| File::open(path).and_then(|file| Extent::of_whole(&file)).context(path.display());
    Ok((
        crc32fast::hash(&serde_json::to_vec(&(graph.semantics, operators)).map_err(Error::invalid)?),
        paths.iter().map(extent).collect::<Result<_>>()?,
    ))
}

impl Ledger {
    pub fn open(graph: &Graph, sink: Sink, state: Option<&Path>) -> Result<Self> {
        let (folder, (checksum, inputs)) = (state.map(StateFolder::open).transpose()?, identity(graph)?);
        let mut header = Header {
            graph: checksum,
            inputs,
            offsets: Vec::new(),
            outputs: Vec::new(),
            number: 0,
            replicas: Vec::new(),
        };
        let mut snapshots = Vec::new();
        if let Some((folder, mut sections)) =
            folder.as_ref().map(|folder| folder.load().map(|found| Some(folder).zip(found))).transpose()?.flatten()
        {
            let stored = sections
                .first()
                .and_then(|stored| serde_json::from_slice::<Header>(stored).ok())
                .ok_or_else(|| folder.refuse("is not a topology's"))?;
            if (stored.graph, &stored.inputs) != (header.graph, &header.inputs) {
                return Err(folder.refuse("was made with another graph, or on other input"));
            }
            (snapshots, header) =
                (stored.replicas.iter().copied().zip(sections.drain(1..).map(ByteBuf::from)).collect(), stored);
            let dealt = std::fs::read(folder.path().join("dealt"))
                .ok()
                .and_then(|dealt| serde_json::from_slice::<Vec<Offset>>(&dealt).ok());
            header.offsets = dealt.filter(|dealt| *dealt > header.offsets).unwrap_or(header.offsets);
        }
        let appended = graph
            .operators
            .iter()
            .any(|operator| matches!(operator.spec, Spec::Output))
            .then(|| graph.folder.join("output.txt"));
        let (sinks, mut outputs): (Vec<_>, _) =
            ([sink].into_iter().chain(appended.clone().map(Sink::File)).collect(), Vec::new());
        for (sink, extent) in sinks.iter().zip(&header.outputs) {
            if let (Sink::File(path), Some(folder)) = (sink, &folder)
                && !extent.starts(path)
            {
                return Err(folder.refuse(format_args!("has lines that {} no longer starts with", path.display())));
            }
        }
        for (place, sink) in sinks.into_iter().enumerate() {
            let (name, file, is_regular) = match sink {
                Sink::Stream(name, file) => (name, file, false),
                Sink::File(path) => {
                    if place == 0
                        && appended
                            .as_ref()
                            .is_some_and(|other| std::path::absolute(&path).is_ok_and(|path| path == *other))
                    {
                        return Err(Error::invalid(
                            "OutputOperator appends to output.txt: name another file with --out",
                        ));
                    }
                    files::check_apart(&path, &graph.sources().map(|(_, path)| path).collect::<Vec<_>>())?;
                    let is_regular = !files::is_device(&path);
                    let file = File::options()
                        .read(is_regular)
                        .append(true)
                        .create(true)
                        .open(&path)
                        .context(path.display())?;
                    let len = header.outputs.get(place).map(|extent| extent.len).or((place == 0).then_some(0));
                    len.filter(|_| is_regular).map_or(Ok(()), |len| file.set_len(len)).context(path.display())?;
                    (path.display().to_string(), file, is_regular)
                }
            };
            outputs.push(Output { name, file, is_regular, held: Vec::new() });
        }
        let mut ledger = Self { semantics: graph.semantics, folder, header, outputs, snapshots, lines_written: 0 };
        ledger.store().map(|()| ledger)
    }

    pub fn offsets(&self) -> &[Offset] {
        &self.header.offsets
    }

    pub fn checkpoints(&self) -> u64 {
        self.header.number
    }

    pub fn held_bytes(&self) -> usize {
        self.outputs.iter().map(|output| output.held.len()).sum()
    }

    /// Where nothing may be repeated, lines wait until the state that made them is safe.
    pub fn add(&mut self, lines: &[ByteBuf; 2]) -> Result<()> {
        self.outputs.iter_mut().zip(lines).for_each(|(output, lines)| output.held.extend_from_slice(lines));
        if self.semantics == Semantics::AtLeastOnce { self.write() } else { Ok(()) }
    }

    fn write(&mut self) -> Result<()> {
        self.lines_written += memchr::memchr_iter(b'\n', &self.outputs[0].held).count() as u64;
        self.outputs.iter_mut().try_for_each(|output| {
            output.file.write_all(&output.held).map(|()| output.held.clear()).context(&output.name)
        })
    }

    pub fn forget_held(&mut self) {
        self.outputs.iter_mut().for_each(|output| output.held.clear());
    }

    /// At most once, a resumed run must pass over all that a replica may have seen.
    pub fn note_dealt(&self, offsets: &[Offset]) -> Result<()> {
        let Some(folder) = self.folder.as_ref().filter(|_| self.semantics == Semantics::AtMostOnce) else {
            return Ok(());
        };
        let [draft, path] = ["dealt.draft", "dealt"].map(|name| folder.path().join(name));
        std::fs::write(&draft, serde_json::to_vec(offsets).map_err(Error::invalid)?)
            .and_then(|()| std::fs::rename(draft, &path))
            .context(path.display())
    }

    pub fn commit(&mut self, snapshots: Vec<(ReplicaId, ByteBuf)>, offsets: Vec<Offset>) -> Result<()> {
        (self.snapshots, self.header.offsets, self.header.number) = (snapshots, offsets, self.header.number + 1);
        self.write().and_then(|()| self.store())
    }

    fn store(&mut self) -> Result<()> {
        let Some(folder) = &self.folder else { return Ok(()) };
        let extent = |Output { name, file, is_regular, .. }: &Output| match is_regular {
            true => file.sync_data().and_then(|()| Extent::of_whole(file)).context(name),
            false => Ok(Extent::default()),
        };
        self.header.outputs = self.outputs.iter().map(extent).collect::<Result<_>>()?;
        self.header.replicas = self.snapshots.iter().map(|(id, _)| *id).collect();
        let header = serde_json::to_vec(&self.header).map_err(Error::invalid)?;
        folder.save(
            &[&header[..]].into_iter().chain(self.snapshots.iter().map(|(_, bytes)| &bytes[..])).collect::<Vec<_>>(),
        )
    }
}
