//! `smolsoup stats`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use serde_json::{Map, Value, json};
use smolsoup::inspect::Usage;

use crate::reading::Reading;
use crate::render::tree::heading;
use crate::render::usage::{overview, reclaimable_bytes, report};
use crate::text::printable;
use crate::{console, progress};

const EXAMPLES: &str = "\
Examples:
  smolsoup stats team.soup
  smolsoup stats team.soup --json | jq .soups.people.entries";

/// Show where a store's bytes go, and what compacting would save
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Stats {
    /// The store's file
    store: PathBuf,
    /// Print one JSON object, with sizes in bytes
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Stats {
    pub fn run(self) -> Result<()> {
        let store = self.reading.open(&self.store)?;
        let stats = store.stats_with_progress(progress::of_steps("Measuring"))?;
        if self.json {
            let mut out = console::data();
            writeln!(out, "{}", printable(&as_json(&stats).to_string()))?;
            return Ok(out.flush()?);
        }
        let title = heading(self.store.display(), overview(&stats));
        Ok(console::print([title].into_iter().chain(report(&stats)))?)
    }
}

fn as_json(stats: &smolsoup::inspect::Stats) -> Value {
    let soups = stats.soups.iter().map(|soup| {
        let indexes = soup.indexes.iter().map(|index| {
            (index.name.clone(), with_usage(json!({"keys": index.keys}), index.usage))
        });
        let object = json!({"entries": soup.entries, "indexes": Map::from_iter(indexes)});
        (soup.name.clone(), with_usage(object, soup.usage))
    });
    let blocks = stats
        .blocks
        .iter()
        .map(|(kind, (count, bytes))| (kind.to_string(), json!({"count": count, "bytes": bytes})));
    let snapshots = stats.snapshots.iter().map(|own| {
        let costs = json!({"commit": own.snapshot.commit, "own_bytes": own.own_bytes, "shared_bytes": own.shared_bytes});
        (own.snapshot.name.clone(), costs)
    });
    let file = json!({
        "commit": stats.commit,
        "file_bytes": stats.file_bytes,
        "page_size": stats.page_size,
        "directory_bytes": stats.directory_bytes,
        "snapshot_bytes": stats.snapshot_bytes,
        "named_snapshot_bytes": stats.named_snapshot_bytes,
        "snapshots": Map::from_iter(snapshots),
        "free_bytes": stats.free_bytes,
        "reclaimable_bytes": reclaimable_bytes(stats),
        "soups": Map::from_iter(soups),
        "loose": with_usage(json!({"objects": stats.loose_objects}), stats.loose),
        "unreachable": {"objects": stats.unreachable_objects, "bytes": stats.unreachable_bytes},
        "long_blobs": with_usage(json!({}), stats.blobs),
        "catalog": with_usage(json!({}), stats.catalog),
        "blocks": Map::from_iter(blocks),
    });
    with_usage(file, stats.total)
}

fn with_usage(mut object: Value, usage: Usage) -> Value {
    object["pages"] = usage.pages.into();
    object["live_bytes"] = usage.live_bytes.into();
    object["dead_bytes"] = usage.dead_bytes.into();
    object["tail_bytes"] = usage.tail_bytes.into();
    object
}
