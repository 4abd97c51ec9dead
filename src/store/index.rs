//! The SQLite summary of the store's folders. It answers questions about the whole store without
//! reading every listing, and is brought up to date before each of them.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, Transaction, params};

use super::Store;
use crate::names::object_name::ObjectName;
use crate::os::disk;
use crate::report;

/// This list is only appended to, since `user_version` counts the migrations that have run.
const MIGRATIONS: &[&str] = &[
    "
    CREATE TABLE objects (name TEXT PRIMARY KEY, bytes INTEGER NOT NULL);
    CREATE TABLE refs (
        referrer TEXT NOT NULL REFERENCES objects ON DELETE CASCADE,
        reference TEXT NOT NULL,
        PRIMARY KEY (referrer, reference)
    );
    CREATE TABLE derivations (
        hash TEXT PRIMARY KEY,
        object TEXT NOT NULL REFERENCES objects ON DELETE CASCADE
    );
    CREATE INDEX derivations_by_object ON derivations (object);
    CREATE TABLE generations (
        profile TEXT NOT NULL,
        number INTEGER NOT NULL,
        object TEXT NOT NULL,
        PRIMARY KEY (profile, number)
    );
",
    "
    DROP TABLE derivations;
    DROP TABLE generations;
    ",
    // Sizes were those that listings state, and are now those on the disk.
    "
    DELETE FROM objects;
",
];

/// An open transaction on an index that agrees with the folders.
pub(super) struct StoreIndex<'a>(Transaction<'a>);

impl Store {
    pub fn update_index(&self) -> Result<()> {
        self.with_index(|_| Ok(()))
    }

    /// Each of `roots` and all that they refer to, with the bytes that each takes.
    pub fn reachable(&self, roots: &[ObjectName]) -> Result<BTreeMap<ObjectName, u64>> {
        self.with_index(|index| index.reachable(roots))
    }

    /// The file only saves time. If it is corrupt it is rebuilt, and if it cannot be written, as in
    /// someone else's store or a full one, the index is made in memory.
    pub(super) fn with_index<T>(&self, query: impl Fn(&StoreIndex) -> Result<T>) -> Result<T> {
        let attempt = |path: &Path| -> Result<T> {
            // The default rollback journal, because WAL needs shared memory and NFS has none.
            let mut connection = Connection::open(path)?;
            connection.pragma_update(None, "foreign_keys", true)?;
            let index = StoreIndex(connection.transaction()?);
            index.migrate()?;
            index.catch_up(self)?;
            let answer = query(&index)?;
            index.0.commit()?;
            Ok(answer)
        };
        let on_disk = || {
            let _lock = self.lock("index", "the index")?;
            let path = self.home().join("index.sqlite");
            match attempt(&path) {
                Err(error) if is_corruption(&error) => {
                    report::warn(format_args!("rebuilding the index: {error}"));
                    disk::remove_tree(&path)?;
                    disk::remove_tree(&path.with_extension("sqlite-journal"))?;
                    attempt(&path)
                }
                other => other,
            }
        };
        if nix::unistd::access(self.home(), nix::unistd::AccessFlags::W_OK).is_ok() {
            match on_disk() {
                Ok(answer) => return Ok(answer),
                Err(error) => report::warn(format_args!("doing without the index: {error:#}")),
            }
        }
        attempt(":memory:".as_ref())
    }
}

fn is_corruption(error: &anyhow::Error) -> bool {
    error.downcast_ref::<rusqlite::Error>().is_some_and(|error| {
        use ErrorCode::{ConstraintViolation, DatabaseCorrupt, NotADatabase, ReadOnly, Unknown};
        let codes = [ConstraintViolation, DatabaseCorrupt, NotADatabase, ReadOnly, Unknown];
        error.sqlite_error_code().is_none_or(|code| codes.contains(&code))
    })
}

impl StoreIndex<'_> {
    fn sizes(&self) -> Result<BTreeMap<ObjectName, u64>> {
        self.objects("SELECT name, bytes FROM objects", [])
    }

    pub(super) fn reachable<'r>(
        &self,
        roots: impl IntoIterator<Item = &'r ObjectName>,
    ) -> Result<BTreeMap<ObjectName, u64>> {
        let roots = serde_json::to_string(&roots.into_iter().collect::<Vec<_>>())?;
        let query = "
            WITH RECURSIVE live (name) AS (
                SELECT value FROM json_each(?1)
                UNION SELECT reference FROM refs JOIN live ON referrer = live.name
            )
            SELECT name, bytes FROM objects JOIN live USING (name)";
        self.objects(query, [roots])
    }

    /// Makes the next query measure every object again.
    pub(super) fn forget_sizes(&self) -> Result<()> {
        Ok(self.0.execute_batch("DELETE FROM objects")?)
    }

    fn objects(
        &self,
        query: &str,
        values: impl rusqlite::Params,
    ) -> Result<BTreeMap<ObjectName, u64>> {
        let mut statement = self.0.prepare_cached(query)?;
        let rows = statement.query_map(values, |row| {
            let name =
                row.get::<_, String>(0)?.parse().map_err(|_| rusqlite::Error::InvalidQuery)?;
            Ok((name, row.get::<_, i64>(1)?.unsigned_abs()))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    fn migrate(&self) -> Result<()> {
        let done: u32 = self.0.pragma_query_value(None, "user_version", |row| row.get(0))?;
        for (number, migration) in (1..).zip(MIGRATIONS).skip(done as usize) {
            self.0.execute_batch(migration)?;
            self.0.pragma_update(None, "user_version", number)?;
        }
        Ok(())
    }

    fn catch_up(&self, store: &Store) -> Result<()> {
        let known: BTreeSet<_> = self.sizes()?.into_keys().collect();
        let present: BTreeSet<_> = store.objects()?.into_iter().collect();
        for gone in known.difference(&present) {
            self.0.execute("DELETE FROM objects WHERE name = ?1", [gone.as_str()])?;
        }
        for new in present.difference(&known) {
            self.add_object(store, new)?;
        }
        Ok(())
    }

    /// An object whose listing is unreadable stays out, for `verify` to report.
    fn add_object(&self, store: &Store, name: &ObjectName) -> Result<()> {
        let Ok(header) = store.header(name) else { return Ok(()) };
        let bytes = i64::try_from(store.own_space(name, header.kind)).unwrap_or(i64::MAX);
        self.0.execute("INSERT INTO objects VALUES (?1, ?2)", params![name.as_str(), bytes])?;
        for reference in &header.references {
            self.0
                .execute("INSERT INTO refs VALUES (?1, ?2)", [name.as_str(), reference.as_str()])?;
        }
        Ok(())
    }
}
