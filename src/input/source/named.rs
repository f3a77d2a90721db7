//! An input as the user named it. A regular file is opened again for each pass, and must then be the same file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::support::error::{Context, Error, Result};
use crate::support::files::Extent;
use crate::support::os::widen_pipe;

/// An open input.
pub struct Raw {
    pub bytes: Box<dyn Read>,
    /// It tells whether a read would wait, and what kind of file this is.
    pub descriptor: Option<OwnedFd>,
    /// The file is compressed, and `bytes` are what it unpacks to.
    pub is_unpacked: bool,
}

impl Raw {
    pub fn new(bytes: Box<dyn Read>, descriptor: Option<OwnedFd>) -> Self {
        Self { bytes, descriptor, is_unpacked: false }
    }
}

#[derive(Clone)]
pub struct NamedInput {
    path: PathBuf,
    /// A regular file's inode and content when the run began. Holding each file open would run out of descriptors.
    identity: Option<(u64, Extent)>,
}

impl NamedInput {
    /// An empty list, or the path `-`, means standard input.
    pub fn all(paths: &[PathBuf]) -> Result<Vec<Self>> {
        if paths.is_empty() {
            return Ok(vec![Self { path: "-".into(), identity: None }]);
        }
        paths.iter().map(|path| Ok(Self { path: path.clone(), identity: identify(path)? })).collect()
    }

    pub fn name(&self) -> String {
        if self.path == Path::new("-") { "standard input".to_owned() } else { self.path.display().to_string() }
    }

    /// `None` unless this is a regular file.
    pub fn size(&self) -> Option<u64> {
        self.identity.map(|(_, extent)| extent.len)
    }

    pub fn open(&self) -> io::Result<File> {
        let file = File::open(&self.path)?;
        if self.identity.is_some_and(|(inode, _)| file.metadata().is_ok_and(|now| now.ino() != inode)) {
            return Err(io::Error::other("the file was replaced during the run: run again, or on a copy"));
        }
        self.check(&file)?;
        Ok(file)
    }

    /// Fails if the file has changed other than by growing.
    pub fn check(&self, file: &File) -> io::Result<()> {
        let Some((_, extent)) = self.identity.filter(|(_, extent)| !extent.starts_file(file)) else { return Ok(()) };
        let change = if file.metadata()?.len() < extent.len { "truncated" } else { "overwritten" };
        Err(io::Error::other(format!("the file was {change} during the run: run again, or on a copy")))
    }

    /// Reads from `offset` on, which must be 0 unless this is a regular file.
    pub fn read_from(&self, offset: u64) -> io::Result<Raw> {
        if self.path == Path::new("-") {
            widen_pipe(io::stdin());
            return Ok(Raw::new(Box::new(io::stdin()), io::stdin().as_fd().try_clone_to_owned().ok()));
        }
        let mut file = self.open()?;
        widen_pipe(&file);
        if self.identity.is_some() {
            file.seek(SeekFrom::Start(offset))?;
        }
        let descriptor = file.try_clone()?.into();
        Ok(Raw::new(Box::new(self.checked_at_end(file)), Some(descriptor)))
    }

    /// `file` must come from [`Self::open`].
    pub fn checked_at_end(&self, file: File) -> CheckedAtEnd {
        CheckedAtEnd(file, self.clone())
    }
}

fn identify(path: &Path) -> Result<Option<(u64, Extent)>> {
    if path == Path::new("-") {
        return Ok(None);
    }
    let metadata = path.metadata().context(path.display())?;
    if metadata.is_dir() {
        return Err(Error::invalid(format!("{} is a directory: name the files in it", path.display())));
    }
    let identity = |file: File| Ok((file.metadata()?.ino(), Extent::of_whole(&file)?));
    if !metadata.is_file() {
        return Ok(None);
    }
    File::open(path).and_then(identity).map(Some).context(path.display())
}

/// Without the check, a truncated file would seem to have been read to its end.
pub struct CheckedAtEnd(File, NamedInput);

impl Read for CheckedAtEnd {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let got = self.0.read(buffer)?;
        if got == 0 {
            self.1.check(&self.0)?;
        }
        Ok(got)
    }
}
