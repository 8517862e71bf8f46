//! Opens the history's SQLite database and migrates its schema.

use anyhow::{Context, Result, ensure};
use rusqlite::Connection;
use rusqlite::backup::Backup;
use rusqlite_migration::{M, Migrations};
use std::path::Path;
use std::time::Duration;

/// "CKBA" in ASCII. It distinguishes the history from other SQLite databases.
const APPLICATION_ID: i32 = 0x434b_4241;
/// One migration per schema version. A released migration must not change.
const MIGRATIONS: &[M] = &[M::up(include_str!("schema-1.sql")), M::up(include_str!("schema-2.sql"))];
const LATEST_VERSION: i32 = MIGRATIONS.len() as i32;
const BUSY_TIMEOUT: Duration = Duration::from_secs(60);
const BUSY_RETRY_INTERVAL: Duration = Duration::from_millis(50);

/// Creates the database at `path` if necessary, and migrates it in place.
pub(super) fn open_writable_database(path: &Path) -> Result<Connection> {
    migrate_schema(open_database(path)?.0)
}

/// Migrates an older schema in an in-memory copy, so the file at `path` may be read-only.
pub(super) fn open_read_only_database(path: &Path) -> Result<Connection> {
    let (database, version) = open_database(path)?;
    if version == LATEST_VERSION {
        return Ok(database);
    }
    let mut copy = Connection::open_in_memory()?;
    Backup::new(&database, &mut copy)?.run_to_completion(i32::MAX, BUSY_RETRY_INTERVAL, None)?;
    migrate_schema(copy)
}

/// Returns the connection and the schema version. Fails for another program's database or a newer schema.
fn open_database(path: &Path) -> Result<(Connection, i32)> {
    let database = Connection::open(path)?;
    database.busy_timeout(BUSY_TIMEOUT)?;
    let query_integer = |sql: &str| database.query_row(sql, [], |row| row.get::<_, i32>(0));
    let table_count = query_integer("SELECT count(*) FROM sqlite_schema")
        .context("the file is damaged; restore it from a backup, or move it aside to start a new history")?;
    let is_history = table_count == 0 || query_integer("PRAGMA application_id")? == APPLICATION_ID;
    ensure!(is_history, "the file is another program's database; choose another --history directory");
    let version = query_integer("PRAGMA user_version")?;
    ensure!(
        version <= LATEST_VERSION,
        "its schema is version {version}, and this release reads up to {LATEST_VERSION}; upgrade ck-build-analysis"
    );
    Ok((database, version))
}

fn migrate_schema(mut database: Connection) -> Result<Connection> {
    Migrations::from_slice(MIGRATIONS).to_latest(&mut database)?;
    database.pragma_update(None, "foreign_keys", true)?;
    Ok(database)
}
