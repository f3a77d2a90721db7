//! Reads which files and sockets a system call names, from a thread that is stopped in it.

use std::fs::File;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use nix::libc;
use nix::unistd::Pid;

use super::resources::{Resource, Resources};

/// Any number of processes can use these at once.
const HARMLESS_DEVICES: [&str; 6] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom", "/dev/tty"];
/// These name what the process has already.
const OWN_FILES: [&str; 7] =
    ["/proc/self", "/proc/thread-self", "/dev/fd", "/dev/stdin", "/dev/stdout", "/dev/stderr", "/dev/ptmx"];
const WRITING: i32 = libc::O_WRONLY | libc::O_RDWR | libc::O_CREAT | libc::O_TRUNC;

pub struct SystemCall {
    thread: Pid,
    number: libc::c_long,
    arguments: Vec<u64>,
}

impl SystemCall {
    /// `None` if the thread has been killed meanwhile.
    pub fn of(thread: Pid) -> Option<Self> {
        // Unlike the registers, this line is the same on every architecture.
        let line = std::fs::read_to_string(format!("/proc/{thread}/syscall")).ok()?;
        let mut words = line.split_whitespace();
        let number = words.next()?.parse().ok()?;
        let arguments: Vec<_> =
            words.filter_map(|word| u64::from_str_radix(word.strip_prefix("0x")?, 16).ok()).collect();
        (arguments.len() >= 6).then_some(Self { thread, number, arguments })
    }

    /// Through a ring, a program can use files with no system call.
    pub fn hides_others(&self) -> bool {
        self.number == libc::SYS_io_uring_setup
    }

    pub fn record(&self, used: &mut Resources) {
        if let Some((path, flags)) = self.opened() {
            // Such a file has no name, and the path is only its folder.
            let is_nameless = flags & libc::O_TMPFILE == libc::O_TMPFILE;
            let set = if flags & WRITING == 0 || is_nameless { &mut used.read } else { &mut used.changed };
            set.extend(file(path).into_iter().flat_map(with_inode));
        }
        used.changed.extend(self.changed_paths().into_iter().flatten().filter_map(file).flat_map(with_inode));
        used.changed.extend(self.claimed());
    }

    /// The path and the flags, if it opens a file.
    fn opened(&self) -> Option<(PathBuf, i32)> {
        match self.number {
            libc::SYS_openat => Some((self.path_at(0)?, self.int(2))),
            libc::SYS_openat2 => Some((self.path_at(0)?, u64::from_ne_bytes(*self.memory(2, 8).first_chunk()?) as i32)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_open => Some((self.path(0)?, self.int(1))),
            _ => None,
        }
    }

    fn changed_paths(&self) -> Vec<Option<PathBuf>> {
        // Programs often make sure of a folder that is there already.
        let if_new = |folder: Option<PathBuf>| folder.filter(|folder| !folder.exists());
        match self.number {
            libc::SYS_mkdirat => vec![if_new(self.path_at(0))],
            libc::SYS_mknodat | libc::SYS_unlinkat => vec![self.path_at(0)],
            libc::SYS_symlinkat => vec![self.path_at(1)],
            libc::SYS_linkat => vec![self.path_at(2)],
            libc::SYS_renameat | libc::SYS_renameat2 => vec![self.path_at(0), self.path_at(2)],
            libc::SYS_truncate => vec![self.path(0)],
            libc::SYS_flock if self.int(1) & libc::LOCK_EX != 0 => vec![self.open_file(self.int(0))],
            #[cfg(target_arch = "x86_64")]
            libc::SYS_mkdir => vec![if_new(self.path(0))],
            #[cfg(target_arch = "x86_64")]
            libc::SYS_creat | libc::SYS_mknod | libc::SYS_unlink | libc::SYS_rmdir => vec![self.path(0)],
            #[cfg(target_arch = "x86_64")]
            libc::SYS_link | libc::SYS_symlink => vec![self.path(1)],
            #[cfg(target_arch = "x86_64")]
            libc::SYS_rename => vec![self.path(0), self.path(1)],
            _ => Vec::new(),
        }
    }

    /// The address or the key that it uses.
    fn claimed(&self) -> Option<Resource> {
        match self.number {
            libc::SYS_bind => self.socket(1),
            libc::SYS_connect => self.peer(1),
            libc::SYS_sendto => self.peer(4),
            libc::SYS_shmget | libc::SYS_semget | libc::SYS_msgget => {
                (self.int(0) != libc::IPC_PRIVATE).then(|| Resource::SystemVKey(self.int(0)))
            }
            _ => None,
        }
    }

    /// The C library looks for daemons that most machines do not run.
    fn peer(&self, argument: usize) -> Option<Resource> {
        self.socket(argument).filter(|socket| !matches!(socket, Resource::File(path) if !Path::new(path).exists()))
    }

    /// The address that an argument points to. The next one is its length.
    fn socket(&self, argument: usize) -> Option<Resource> {
        let length = (self.arguments[argument + 1] as usize).min(size_of::<libc::sockaddr_storage>());
        let address = self.memory(argument, length);
        let (family, rest) = address.split_first_chunk()?;
        match (i32::from(u16::from_ne_bytes(*family)), rest) {
            // With port 0 the kernel chooses a free one.
            (libc::AF_INET | libc::AF_INET6, [0, 0, ..]) => None,
            (libc::AF_INET | libc::AF_INET6, [high, low, ..]) => {
                Some(Resource::Port(u16::from_be_bytes([*high, *low])))
            }
            (libc::AF_UNIX, [0, name @ ..]) => Some(Resource::AbstractSocket(text_of(name))),
            (libc::AF_UNIX, [_, ..]) => file(self.resolve(libc::AT_FDCWD, rest)?),
            _ => None,
        }
    }

    fn int(&self, argument: usize) -> i32 {
        self.arguments[argument] as i32
    }

    /// Up to `length` bytes from where an argument points.
    fn memory(&self, argument: usize, length: usize) -> Vec<u8> {
        let mut bytes = vec![0; length];
        let memory = File::open(format!("/proc/{}/mem", self.thread));
        let count = memory.and_then(|memory| memory.read_at(&mut bytes, self.arguments[argument]));
        bytes.truncate(count.unwrap_or(0));
        bytes
    }

    fn path(&self, argument: usize) -> Option<PathBuf> {
        self.resolve(libc::AT_FDCWD, &self.memory(argument, libc::PATH_MAX as usize))
    }

    /// The path that follows the descriptor of its folder.
    fn path_at(&self, argument: usize) -> Option<PathBuf> {
        self.resolve(self.int(argument), &self.memory(argument + 1, libc::PATH_MAX as usize))
    }

    fn resolve(&self, folder: i32, name: &[u8]) -> Option<PathBuf> {
        let path = PathBuf::from(text_of(name));
        if path.is_absolute() { Some(path) } else { Some(self.open_file(folder)?.join(path)) }
    }

    fn open_file(&self, descriptor: i32) -> Option<PathBuf> {
        let link = if descriptor == libc::AT_FDCWD { "cwd".to_owned() } else { format!("fd/{descriptor}") };
        std::fs::read_link(format!("/proc/{}/{link}", self.thread)).ok()
    }
}

/// The text before the first zero byte.
fn text_of(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into_owned()
}

/// The file at a full path, if another process can be affected through it. It need not exist yet.
fn file(path: PathBuf) -> Option<Resource> {
    if OWN_FILES.iter().any(|own| path.starts_with(own)) {
        return None;
    }
    let in_real_folder = || Some(path.parent()?.canonicalize().ok()?.join(path.file_name()?));
    let real = path.canonicalize().ok().or_else(in_real_folder)?.display().to_string();
    (!HARMLESS_DEVICES.contains(&real.as_str())).then_some(Resource::File(real))
}

/// Another process may reach the same file by another name.
fn with_inode(resource: Resource) -> Vec<Resource> {
    let Resource::File(path) = &resource else { return vec![resource] };
    let linked = std::fs::metadata(path).ok().filter(|found| found.is_file() && found.nlink() > 1);
    [resource].into_iter().chain(linked.map(|found| Resource::LinkedFile(found.dev(), found.ino()))).collect()
}
