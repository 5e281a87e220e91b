//! Where the bytes of a store go.

use smolsoup::inspect::{Stats, Usage};

use crate::text::{Align, Line, Role, Table, counted, grouped, percent, size};
use Align::{Left, Right};

/// Extents are whole numbers of these.
const EXTENT_UNIT_BYTES: u64 = 4096;
const BAR_CELLS: u64 = 20;

/// Roughly what `compact` would save: it leaves each page its live blocks, and nothing between.
/// It can save more, where it finds unreachable objects or equal strings.
pub fn reclaimable_bytes(stats: &Stats) -> u64 {
    let packed = |live_bytes: u64| (live_bytes + 1).next_multiple_of(EXTENT_UNIT_BYTES);
    let pages: u64 = stats.pages.iter().map(|(_, usage)| packed(usage.live_bytes)).sum();
    stats.file_bytes.saturating_sub(stats.directory_bytes + stats.named_snapshot_bytes + pages)
}

pub fn report(stats: &Stats) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut add = |section: Vec<Line>| lines.extend([Line::default()].into_iter().chain(section));
    add(by_owner(stats).into_lines().collect());
    if !stats.snapshots.is_empty() {
        add(by_snapshot(stats).into_lines().collect());
    }
    add(by_use(stats).into_lines().collect());
    add(by_block(stats).into_lines().collect());
    add(vec![Line::from(match reclaimable_bytes(stats) {
        0 => "`smolsoup compact` would save little or nothing.".to_string(),
        bytes => {
            let saved = size(bytes);
            let share = percent(bytes, stats.file_bytes);
            format!("`smolsoup compact` would save about {saved} ({share}).")
        }
    })]);
    lines
}

pub fn overview(stats: &Stats) -> String {
    let file = size(stats.file_bytes);
    let pages = counted(stats.total.pages, "page");
    format!("{file}, {pages} of up to {}, commit {}", size(stats.page_size.into()), stats.commit)
}

fn by_owner(stats: &Stats) -> Table<6> {
    let mut table = Table::new([
        ("owner", Left),
        ("entries", Right),
        ("pages", Right),
        ("live", Right),
        ("dead", Right),
        ("free tail", Right),
    ]);
    let mut add = |name: Line, entries: Option<u64>, usage: Usage| {
        let [live, dead, tail] =
            [usage.live_bytes, usage.dead_bytes, usage.tail_bytes].map(|bytes| size(bytes).into());
        let entries = entries.map(grouped).unwrap_or_default();
        table.add([name, entries.into(), grouped(usage.pages).into(), live, dead, tail]);
    };
    for soup in &stats.soups {
        add(Line::of(Role::Reference, &soup.name), Some(soup.entries), soup.usage);
        for index in &soup.indexes {
            add(
                Line::of(Role::Key, format_args!("  index {}", index.name)),
                Some(index.keys),
                index.usage,
            );
        }
    }
    let others = [
        ("loose objects", Some(stats.loose_objects), stats.loose),
        ("long blobs", None, stats.blobs),
        ("catalog and roots", None, stats.catalog),
    ];
    for (name, entries, usage) in others.into_iter().filter(|(.., usage)| usage.pages > 0) {
        add(Line::of(Role::Plain, name), entries, usage);
    }
    table
}

fn by_snapshot(stats: &Stats) -> Table<4> {
    let mut table =
        Table::new([("snapshot", Left), ("commit", Right), ("its own", Right), ("shared", Right)]);
    for own in &stats.snapshots {
        let name = Line::of(Role::Key, &own.snapshot.name);
        let commit = grouped(own.snapshot.commit);
        table.add([name, commit.into(), size(own.own_bytes).into(), size(own.shared_bytes).into()]);
    }
    table
}

fn by_use(stats: &Stats) -> Table<4> {
    let mut table = Table::new([("the file", Left), ("size", Right), ("share", Right), ("", Left)]);
    let unreachable = format!("unreachable objects ({})", grouped(stats.unreachable_objects));
    let of_pages = [
        ("live blocks", Role::Live, stats.total.live_bytes),
        ("dead blocks", Role::Dead, stats.total.dead_bytes - stats.unreachable_bytes),
        (&unreachable, Role::Dead, stats.unreachable_bytes),
    ];
    let others = [
        ("free tails of pages", Role::Tail, stats.total.tail_bytes),
        ("free between pages", Role::Faint, stats.free_bytes),
        ("held by snapshots", Role::Faint, stats.snapshot_bytes + stats.named_snapshot_bytes),
        ("header and directory", Role::Faint, stats.directory_bytes),
    ];
    let shown = of_pages.into_iter().take(if stats.unreachable_objects > 0 { 3 } else { 2 });
    for (name, role, bytes) in shown.chain(others) {
        let [size, share, bar] = share(role, bytes, stats.file_bytes);
        table.add([Line::of(Role::Plain, name), size, share, bar]);
    }
    table
}

fn by_block(stats: &Stats) -> Table<5> {
    let columns =
        [("live blocks", Left), ("count", Right), ("size", Right), ("share", Right), ("", Left)];
    let mut table = Table::new(columns);
    let mut kinds: Vec<_> = stats.blocks.iter().collect();
    kinds.sort_by_key(|(_, (_, bytes))| std::cmp::Reverse(bytes));
    let total = kinds.iter().map(|(_, (_, bytes))| bytes).sum();
    for (kind, &(count, bytes)) in kinds {
        let [size, share, bar] = share(Role::Live, bytes, total);
        table.add([Line::of(Role::Plain, kind), grouped(count).into(), size, share, bar]);
    }
    table
}

fn share(role: Role, bytes: u64, total: u64) -> [Line; 3] {
    let cells = (BAR_CELLS * bytes + total / 2) / total.max(1);
    [size(bytes).into(), percent(bytes, total).into(), Line::of(role, "■".repeat(cells as usize))]
}
