//! The command line.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use crate::keys::Keys;

const GUIDE: &str = "\
URL is file:///FOLDER, or s3://BUCKET/PREFIX with the usual AWS_* variables.

Examples:
  smolsoup-replica sync notes.soup s3://devices/notes
  smolsoup-replica push shop.soup s3://backups/shop
  smolsoup-replica restore s3://backups/shop monday.soup --time 2026-03-02T09:00:00+01:00
  smolsoup-replica prune s3://backups/shop --keep 30days";

/// Sync a smolsoup store between devices, back it up as it changes, restore it, and follow it from elsewhere
#[derive(clap::Parser)]
#[command(name = "smolsoup-replica", version, after_help = GUIDE, max_term_width = 100)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub keys: Keys,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Merge a store with the log that several devices share, as changes come
    Sync {
        /// The store's file, which is made from the log if it does not exist
        store: PathBuf,
        /// The shared log, which the first store to sync starts
        url: String,
        /// Sync once, and end
        #[arg(long)]
        once: bool,
        /// How often to look for changes
        #[arg(long, value_name = "DURATION", default_value = "2s", value_parser = interval)]
        interval: Duration,
        /// Sync once, and put one checkpoint in the place of all that the log has
        #[arg(long)]
        prune: bool,
    },
    /// Stop a store from syncing, and keep all its data
    Leave {
        /// The store's file
        store: PathBuf,
    },
    /// Ship a store's commits as they happen
    Push {
        /// The store's file
        store: PathBuf,
        /// The replica
        url: String,
        /// Ship what is new, and end
        #[arg(long)]
        once: bool,
        /// How often to look for new commits
        #[arg(long, value_name = "DURATION", default_value = "1s", value_parser = interval)]
        interval: Duration,
        /// Take over as the source, whatever the replica holds, and ship everything afresh
        #[arg(long)]
        new_timeline: bool,
    },
    /// Make the store as it was: by default, in the newest state
    Restore {
        /// The replica
        url: String,
        /// The store to make, which must not exist
        store: PathBuf,
        /// The state of this commit, as `list` shows it
        #[arg(long, value_name = "N", conflicts_with = "time")]
        commit: Option<u64>,
        /// The timeline to take that commit from
        #[arg(long, value_name = "N", requires = "commit")]
        timeline: Option<u64>,
        /// The last state by this time, such as 2026-03-02T09:00:00Z
        #[arg(long, value_parser = time)]
        time: Option<SystemTime>,
    },
    /// Keep a local read-only store up to date, while programs read it
    Follow {
        /// The replica
        url: String,
        /// The store to keep, which is made if it does not exist
        store: PathBuf,
        /// Catch up, and end
        #[arg(long)]
        once: bool,
        /// How often to look for new states
        #[arg(long, value_name = "DURATION", default_value = "500ms", value_parser = interval)]
        interval: Duration,
    },
    /// Let programs write to a store that has been following
    Promote {
        /// The store's file
        store: PathBuf,
    },
    /// Print a line of JSON for each state that can be restored, oldest first
    List {
        /// The replica
        url: String,
    },
    /// Check that every state can be restored
    Verify {
        /// The replica
        url: String,
    },
    /// Delete what only old states need
    Prune {
        /// The replica
        url: String,
        /// How far back restoring has to reach, such as 12h or 30days
        #[arg(long, value_name = "DURATION", value_parser = humantime::parse_duration)]
        keep: Duration,
    },
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    let interval =
        humantime::parse_duration(text).ok().filter(|own| *own >= Duration::from_millis(1));
    interval.ok_or("expected a time of 1ms or more, such as 200ms or 5s")
}

fn time(text: &str) -> Result<SystemTime, &'static str> {
    let time = chrono::DateTime::parse_from_rfc3339(text).map(SystemTime::from);
    time.map_err(|_| "expected a date and time with its offset, such as 2026-03-02T09:00:00Z or 2026-03-02T10:00:00+01:00")
}
