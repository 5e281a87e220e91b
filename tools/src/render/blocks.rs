//! One page's heap, block by block.

use smolsoup::View;
use smolsoup::heap::BlockInfo;
use smolsoup::inspect::PageInfo;

use super::page_map::holdings;
use crate::text::{Line, Role, counted, grouped};

pub fn summary(view: &View, page: &PageInfo, blocks: &[BlockInfo]) -> [Line; 4] {
    let dead: u64 =
        blocks.iter().filter(|block| !block.is_live).map(|block| u64::from(block.bytes)).sum();
    let name =
        Line::of(Role::Heading, format_args!("page {}  ", page.number)).then(holdings(view, page));
    let entries = counted(page.entries, "entry");
    let count = counted(blocks.len() as u64, "block");
    let [used, dead, extent] = [page.used_bytes, dead, page.extent_bytes].map(grouped);
    [
        name.and(Role::Faint, format_args!("  {entries} in {count}, from commit {}", page.born)),
        format!(
            "{used} bytes used, {dead} of them dead, in {extent} at offset {}",
            page.file_offset
        )
        .into(),
        Line::default(),
        Line::of(
            Role::Heading,
            format_args!("{:>8} {:>7}  {:<14} contents", "offset", "bytes", "block"),
        ),
    ]
}

pub fn row(block: &BlockInfo) -> Line {
    let BlockInfo { offset, bytes, kind, contents, .. } = block;
    let line = Line::of(Role::Faint, format_args!("{offset:>8} "))
        .and(Role::Number, format_args!("{bytes:>7}  "))
        .and(if block.is_live { Role::Key } else { Role::Dead }, format_args!("{kind:<14} "));
    match block.entry {
        _ if !block.is_live => line.and(Role::Dead, "dead ").and(Role::Faint, contents),
        Some(id) => line.and(Role::Reference, format_args!("id {id} ")).and(Role::Plain, contents),
        None => line.and(Role::Plain, contents),
    }
}
