//! The SQLite database.

mod past;
pub mod queries;
mod search;
mod transaction;
mod writer;

use std::path::Path;
use std::time::{Duration, Instant};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::AsOf;
use crate::support::error::{Error, Result};
use crate::support::files;
use crate::support::interrupt;
use crate::support::notice::Notify;
use crate::support::time::Micros;

pub use past::Rankings;
pub use writer::{BATCH, Writer};

/// The SQLite application id, "WSTR" in ASCII, which distinguishes our files from other programs'.
const APPLICATION: i64 = 0x5753_5452;
const VERSION: i64 = 3;
/// After this long a wait for another writer, the user is told.
const BUSY_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct Policy {
    pub as_of: AsOf,
    pub retention: Option<Micros>,
    /// `english`, or a file.
    pub stop_words: String,
}

impl Default for Policy {
    fn default() -> Self {
        Self { as_of: AsOf::Clock, retention: None, stop_words: "english".to_owned() }
    }
}

/// Returns a function that converts SQLite's errors to ours, naming the file.
pub fn to_error(path: &Path) -> impl Fn(rusqlite::Error) -> Error + use<> {
    let name = path.display().to_string();
    move |error| Error::invalid(format!("{name}: {error}"))
}

/// Opens a read-only connection. Every commit clears a reader's page cache, so it maps the file and relies on the
/// operating system's cache. The newest pages are in the log, which is not mapped, and ranking a topic's comments reads
/// more of those than the default cache holds.
pub fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let reader = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    reader.pragma_update(None, "cache_size", -16384)?;
    reader.pragma_update(None, "mmap_size", i32::MAX)?;
    Ok(reader)
}

/// Tries `work` again for as long as another process holds the database, or until a signal.
fn retry_while_busy<T>(notify: &Notify, mut work: impl FnMut() -> rusqlite::Result<T>) -> rusqlite::Result<T> {
    let started = Instant::now();
    let mut has_told = false;
    loop {
        match work() {
            Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && !interrupt::is_requested() => {
                if !has_told && started.elapsed() >= BUSY_TIMEOUT {
                    has_told = true;
                    notify("another process is writing to the database: waiting for it".to_owned());
                }
                // Some statements fail at once, whatever the busy timeout.
                std::thread::sleep(Duration::from_millis(20));
            }
            outcome => return outcome,
        }
    }
}

/// The application's id, the schema's version, and the number of things in the schema.
fn identity(database: &Connection) -> rusqlite::Result<(i64, i64, i64)> {
    let facts = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
    database.query_row(facts, [], |row| row.try_into())
}

/// Creates or upgrades the schema. That is one transaction, so a kill leaves the database as it was.
fn migrate(database: &mut Connection) -> rusqlite::Result<()> {
    let migration = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Another process may have done it in the meantime.
    if identity(&migration)? == (0, 0, 0) {
        migration.execute_batch(include_str!("schema.sql"))?;
        migration.pragma_update(None, "application_id", APPLICATION)?;
        migration.pragma_update(None, "user_version", 1)?;
    }
    if let (APPLICATION, 1, _) = identity(&migration)? {
        migration.execute_batch(include_str!("version2.sql"))?;
        migration.pragma_update(None, "user_version", 2)?;
    }
    if let (APPLICATION, 2, _) = identity(&migration)? {
        migration.execute_batch(include_str!("version3.sql"))?;
        search::index_all(&migration)?;
        migration.pragma_update(None, "user_version", VERSION)?;
    }
    migration.commit()
}

/// Opens the database, and creates it if there is none. Another program's file, or a newer version's, is rejected and
/// left untouched.
pub fn open(path: &Path, notify: &Notify) -> Result<Connection> {
    // SQLite would let everyone read a new database. Its journals take this file's mode. It reports any fault itself.
    let is_plain_path = path != ":memory:" && !path.to_string_lossy().starts_with("file:");
    if is_plain_path {
        let _ = files::private_options().write(true).create_new(true).open(path);
    }
    let prepare = || {
        let mut database = Connection::open(path)?;
        database.busy_timeout(BUSY_TIMEOUT)?;
        match identity(&database)? {
            (0, 0, 0) => {
                database.pragma_update(None, "page_size", 8192)?;
                database.pragma_update(None, "journal_mode", "wal")?;
                migrate(&mut database)?;
            }
            (APPLICATION, 1..VERSION, _) => {
                notify(format!(
                    "upgrading {} to version {VERSION}, which earlier releases cannot open",
                    path.display()
                ));
                migrate(&mut database)?;
            }
            _ => {}
        }
        Ok((identity(&database)?, database))
    };
    match retry_while_busy(notify, prepare).map_err(to_error(path))? {
        ((APPLICATION, VERSION, _), database) => Ok(database),
        ((APPLICATION, version, _), _) => Err(Error::invalid(format!(
            "{}: this wordstorm reads databases up to version {VERSION}, not {version}: upgrade it",
            path.display()
        ))),
        _ => Err(Error::invalid(format!("{} is another program's database", path.display()))),
    }
}
