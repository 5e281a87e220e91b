//! What each figure should reach.

use super::figure::Unit;

#[derive(Clone, Copy)]
pub enum Target {
    /// At most this share of the figure of the best of these peers, in the same run.
    Share(f64, &'static [&'static str]),
    /// A bound on the figure itself, in its own unit.
    AtMost(f64),
    /// The same, unless it is no more than the figure of this peer.
    AtMostOrLike(f64, &'static str),
    Under(f64),
    AtLeast(f64),
}

const PEERS: &[&str] = &["lmdb", "redb", "sqlite", "fjall", "canopydb", "native-db"];

/// The targets of a workload, whatever its case.
pub fn targets(workload: &str) -> Vec<Target> {
    use Target::{AtLeast, AtMost, Share, Under};
    let as_fast = |times: f64, peers| Share(1.0 / times, peers);
    match workload.split('/').next().unwrap_or_default() {
        "oo7-hot" if workload.ends_with("/t1") => vec![as_fast(5.0, PEERS)],
        "social" if workload.ends_with("/16-threads") => vec![as_fast(4.0, PEERS)],
        "oo7-hot" | "oo7-cold" | "social" | "commit-deferred" | "get-cold" | "load" => {
            vec![Share(1.0, PEERS)]
        }
        "commit" => vec![Share(1.1, PEERS)],
        "commit-indexed" => vec![Share(1.25, PEERS)],
        "get-field" => vec![as_fast(5.0, PEERS)],
        "get-integer" => vec![as_fast(8.0, PEERS)],
        "get-field-keys" | "get-struct" | "load-indexed" => vec![as_fast(2.0, PEERS)],
        "get-many" => vec![as_fast(12.0, PEERS)],
        "get-snapshot" if workload.ends_with("/2-threads") => vec![as_fast(2.5, PEERS)],
        "chase" => vec![as_fast(3.7, PEERS)],
        "scan-query" if workload.ends_with("/2-threads") => vec![as_fast(10.0, PEERS)],
        "scan" | "scan-query" => vec![as_fast(6.0, PEERS)],
        "index-get" => vec![as_fast(3.0, PEERS)],
        "index-range" => vec![as_fast(8.7, PEERS)],
        "batch" => vec![as_fast(3.8, PEERS)],
        // LMDB's copy leaves half-empty pages as they are, so it does not count.
        "compact" => vec![as_fast(2.0, &["redb", "sqlite"])],
        "size" | "size-compacted" => vec![Share(0.8, PEERS)],
        "changed" | "json-field" => vec![as_fast(2.0, PEERS)],
        "json-size" => vec![Share(0.8, PEERS)],
        "json-import" => vec![Share(1.0, PEERS)],
        "chinook-mean" => vec![AtLeast(3.0)],
        "sql-mean" => vec![AtLeast(1.0 / 1.5)],
        "csv-import" => vec![as_fast(2.0, PEERS)],
        "chinook-worst" => vec![AtMost(1.0)],
        "phrase-search" => vec![Share(1.0, PEERS)],
        "packages" | "nearest" => vec![as_fast(3.0, PEERS)],
        "search" | "text-written" => vec![Share(1.0, PEERS)],
        "search-worst" | "typed-field" => vec![AtMost(1.0)],
        "migrate-compatible" => vec![Under(10.0)],
        "migrate-over-load" | "migrate-plain" => vec![AtMost(3.0)],
        // 8 and 150 KB.
        "index-commit-written" if workload.ends_with("/rising") => vec![AtMost(7.8)],
        "index-commit-written" => vec![AtMost(146.0)],
        "changeset" => vec![as_fast(2.0, &["sqlite"])],
        "sync" => vec![Under(50.0)],
        // 20 KB.
        "sync-shipped" => vec![Under(19.5)],
        "commit-synced" => vec![AtMost(1.05)],
        "search-shared" => vec![AtLeast(8.0)],
        "two-writers" => vec![Share(1.0, &["lmdb", "redb"])],
        "two-writers-over-one" => vec![AtMost(1.5)],
        "threads-gain" => vec![AtLeast(5.0)],
        "notice" => vec![Under(5.0)],
        "live-update" | "diff" => vec![Under(1000.0)],
        "encrypted-read" => vec![Share(1.03, &["plain"]), Share(1.0, &["sqlcipher"])],
        "encrypted-first-read" => vec![Share(1.0, &["sqlcipher"])],
        "encrypted-load" => vec![Share(1.5, &["plain"]), Share(1.0, &["sqlcipher"])],
        "encrypted-commit" => vec![Share(1.1, &["plain"])],
        "encrypted-size" => vec![Share(1.02, &["plain"])],
        "shipped" => vec![Share(1.0, &["litestream"])],
        "restore" => vec![as_fast(2.0, &["litestream"])],
        "follower-lag" => vec![Under(2.0)],
        "replica-memory" => vec![Under(256.0)],
        "open" => vec![Under(500.0)],
        "get-snapshot" => vec![Share(1.0, &["lmdb"])],
        "two-readers" => vec![AtMost(1.0 / 1.8)],
        "parse" | "enumerate" => vec![Share(1.0, &["serde_json"])],
        "sum" => vec![Share(1.3, &["vec"])],
        "collect" | "commit-syncs-median" => vec![AtMost(1.0)],
        "import-pages" => vec![AtLeast(24.0)],
        "import-tenfold" => vec![AtMost(12.0)],
        "import-memory" => vec![Under(256.0)],
        "commit-p99.99" => vec![Under(30.0)],
        "commit-written" => vec![AtMost(16.0)],
        "leaf-written" => vec![AtMost(48.0)],
        "churn-1k" | "churn-10k" => vec![AtMost(1.6)],
        "churn-tenth" => vec![AtMost(2.6)],
        "shrink-of-loaded" => vec![Under(1.0)],
        "reopen-after-kill" => vec![Under(50.0)],
        "blob-memory" => vec![Under(64.0)],
        "index-build-memory" => vec![Under(512.0)],
        "collection-commit-slowest" | "collection-slowest-with-no-page" => vec![AtMost(20.0)],
        "collection-memory" => vec![Under(128.0)],
        "photos-commits" => vec![AtMost(100.0)],
        "scale" => vec![Target::AtMostOrLike(1.5, "vec")],
        _ => vec![],
    }
}

impl Target {
    /// `value` is a share of the peer's figure if that is what the target bounds.
    pub fn is_met_by(self, value: f64) -> bool {
        match self {
            Self::Share(limit, _) | Self::AtMost(limit) | Self::AtMostOrLike(limit, _) => {
                value <= limit
            }
            Self::Under(limit) => value < limit,
            Self::AtLeast(limit) => value >= limit,
        }
    }

    pub fn describe(self, unit: Unit) -> String {
        match self {
            Self::Share(1.0, _) => if unit.is_size() { "smaller" } else { "faster" }.into(),
            Self::Share(share, _) => describe_share(share, unit),
            Self::AtMost(limit) => format!("at most {}", unit.show(limit)),
            Self::AtMostOrLike(limit, peer) => {
                format!("at most {}, or as {peer}", unit.show(limit))
            }
            Self::Under(limit) => format!("under {}", unit.show(limit)),
            Self::AtLeast(limit) => format!("at least {}", unit.show(limit)),
        }
    }
}

/// A share of a peer's figure in words, such as `2.5× as fast`.
pub fn describe_share(share: f64, unit: Unit) -> String {
    match (unit.is_size(), share < 1.0) {
        (true, _) => format!("{} the size", Unit::Ratio.show(share)),
        (false, true) => format!("{} as fast", Unit::Ratio.show(1.0 / share)),
        (false, false) => format!("{} the time", Unit::Ratio.show(share)),
    }
}
