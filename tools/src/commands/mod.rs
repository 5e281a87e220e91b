//! The commands, a file each. A file has its command's arguments, help and `run`.

mod backup;
mod browse;
mod check;
mod compact;
mod completions;
mod conflicts;
mod delete;
mod diff;
mod dump;
mod encryption;
mod export;
mod get;
mod import;
mod import_sqlite;
mod index;
mod put;
mod query;
mod restore;
mod salvage;
mod schema;
mod set;
mod snapshot;
mod soup;
mod sql;
mod stats;
mod watch;
mod why;

mod beyond_json;
mod json_form;
mod keys;
mod selection;

const GUIDE: &str = "\
An entry is named SOUP/ID, such as people/17, and a loose object @17.
A PATH is address.zip, tags[0], or [\"a.b\"].c for a key that holds a dot or bracket.

Examples:
  smolsoup import team.soup people people.json
  smolsoup get team.soup people/1 name
  smolsoup help import";

/// Look into, fill and look after smolsoup stores
#[derive(clap::Parser)]
#[command(name = "smolsoup", version, after_help = GUIDE, max_term_width = 100)]
pub enum Command {
    Import(import::Import),
    ImportSqlite(import_sqlite::ImportSqlite),
    Export(export::Export),
    Get(get::Get),
    Put(put::Put),
    Set(set::Set),
    Delete(delete::Delete),
    Query(Box<query::Query>),
    Sql(sql::Sql),
    Schema(schema::Schema),
    Soup(soup::Soup),
    Index(index::Index),
    Watch(watch::Watch),
    Snapshot(snapshot::Snapshot),
    Diff(diff::Compare),
    Conflicts(conflicts::Conflicts),
    Dump(dump::Dump),
    Browse(browse::Browse),
    Stats(stats::Stats),
    Why(why::Why),
    Check(check::Check),
    Compact(compact::Compact),
    Backup(backup::Backup),
    Salvage(salvage::Salvage),
    Restore(restore::Restore),
    Encrypt(encryption::Encrypt),
    Decrypt(encryption::Decrypt),
    Rekey(encryption::Rekey),
    Completions(completions::Completions),
}

impl Command {
    pub fn can_force(&self) -> bool {
        matches!(self, Self::Compact(_) | Self::Backup(_) | Self::Salvage(_))
    }

    /// Whether it recurses through references as well as through values.
    pub fn draws_trees(&self) -> bool {
        matches!(self, Self::Dump(_) | Self::Browse(_))
    }

    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Import(command) => command.run(),
            Self::ImportSqlite(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Get(command) => command.run(),
            Self::Put(command) => command.run(),
            Self::Set(command) => command.run(),
            Self::Delete(command) => command.run(),
            Self::Query(command) => command.run(),
            Self::Sql(command) => command.run(),
            Self::Schema(command) => command.run(),
            Self::Soup(command) => command.run(),
            Self::Index(command) => command.run(),
            Self::Watch(command) => command.run(),
            Self::Snapshot(command) => command.run(),
            Self::Diff(command) => command.run(),
            Self::Conflicts(command) => command.run(),
            Self::Dump(command) => command.run(),
            Self::Browse(command) => command.run(),
            Self::Stats(command) => command.run(),
            Self::Why(command) => command.run(),
            Self::Check(command) => command.run(),
            Self::Compact(command) => command.run(),
            Self::Backup(command) => command.run(),
            Self::Salvage(command) => command.run(),
            Self::Restore(command) => command.run(),
            Self::Encrypt(command) => command.run(),
            Self::Decrypt(command) => command.run(),
            Self::Rekey(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}
