//! The SQLite database.

pub mod queries;
mod writer;

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, OpenFlags, TransactionBehavior};

use super::AsOf;
use crate::support::error::{Error, Result};
use crate::support::time::Micros;

pub use writer::{BATCH, Writer};

/// The SQLite application id, "WSTR" in ASCII, which distinguishes our files from other programs'.
const APPLICATION: i64 = 0x5753_5452;
const VERSION: i64 = 1;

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
/// operating system's cache.
pub fn open_reader(path: &Path) -> rusqlite::Result<Connection> {
    let reader = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    reader.pragma_update(None, "mmap_size", i32::MAX).map(|()| reader)
}

/// Opens the database, and creates it if there is none. Another program's file, or a newer version's, is rejected and
/// left untouched.
pub fn open(path: &Path) -> Result<Connection> {
    let prepare = || {
        let mut database = Connection::open(path)?;
        database.busy_timeout(Duration::from_secs(60))?;
        let identity = |database: &Connection| {
            let facts = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
            database.query_row(facts, [], |row| <(i64, i64, i64)>::try_from(row))
        };
        if identity(&database)? == (0, 0, 0) {
            database.pragma_update(None, "page_size", 8192)?;
            database.pragma_update(None, "journal_mode", "wal")?;
            let creation = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another process may have created the schema in the meantime.
            if identity(&creation)? == (0, 0, 0) {
                creation.execute_batch(include_str!("schema.sql"))?;
                creation.pragma_update(None, "application_id", APPLICATION)?;
                creation.pragma_update(None, "user_version", VERSION)?;
            }
            creation.commit()?;
        }
        Ok((identity(&database)?, database))
    };
    match prepare().map_err(to_error(path))? {
        ((APPLICATION, VERSION, _), database) => Ok(database),
        ((APPLICATION, version, _), _) => Err(Error::invalid(format!(
            "{}: this wordstorm reads databases of version {VERSION}, not {version}: upgrade it",
            path.display()
        ))),
        _ => Err(Error::invalid(format!("{} is another program's database", path.display()))),
    }
}
