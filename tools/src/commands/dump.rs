//! `smolsoup dump`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smolsoup::Snapshot;

use crate::console;
use crate::names::{SoupOrObject, find_soup};
use crate::reading::Reading;
use crate::render::dot::Graph;
use crate::render::tree::{Bounds, Tree, heading};
use crate::render::{blocks, page_map::page_map};
use crate::text::{counted, size};

const DEFAULT_DEPTH: usize = 6;
const DEFAULT_LIMIT: usize = 20;

const EXAMPLES: &str = "\
Examples:
  smolsoup dump team.soup
  smolsoup dump team.soup people/17 --follow --depth 3
  smolsoup dump team.soup --pages
  smolsoup dump team.soup --dot | dot -Tsvg > team.svg
  smolsoup dump team.soup --archive > team.archive";

/// Show a store as a tree, a map of pages, a graph or an archive
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
#[command(group = clap::ArgGroup::new("layout").conflicts_with_all(["part", "depth", "limit", "all", "follow", "dot"]))]
pub struct Dump {
    /// The store's file
    store: PathBuf,
    /// Only this soup or object
    #[arg(value_name = "SOUP[/ID]")]
    part: Option<SoupOrObject>,
    /// Levels to open in each object [default: 6]; with --dot, references to follow from SOUP/ID
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
    /// Entries to show of each soup, and elements of each array [default: 20; with --dot, all]
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
    /// Leave nothing out, and cut no string short
    #[arg(long)]
    all: bool,
    /// Open entries under the references to them, as loose objects are
    #[arg(long)]
    follow: bool,
    /// Print the object graph for Graphviz
    #[arg(long)]
    dot: bool,
    /// Show the file as a map of live, dead and free space
    #[arg(long, group = "layout")]
    pages: bool,
    /// Show one page's heap, block by block
    #[arg(long, value_name = "N", group = "layout")]
    page: Option<usize>,
    /// Print the whole store as text that `restore` reads back, with nothing lost
    #[arg(long, group = "layout")]
    archive: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Dump {
    pub fn run(self) -> Result<()> {
        let store = self.reading.open(&self.store)?;
        if self.archive {
            let mut out = console::data();
            store.write_archive(&mut out)?;
            return Ok(out.flush()?);
        }
        let snapshot = store.read()?;
        let file_bytes = store.file_bytes()?;
        if let Some(number) = self.page {
            let listed = snapshot.page_blocks(number)?;
            let summary = blocks::summary(&snapshot, &snapshot.pages()[number], &listed);
            Ok(console::print(summary.into_iter().chain(listed.iter().map(blocks::row)))?)
        } else if self.pages {
            Ok(console::print(page_map(&snapshot, file_bytes, console::width()))?)
        } else if self.dot {
            self.graph(&snapshot)
        } else {
            self.tree(&snapshot, file_bytes)
        }
    }

    fn tree(&self, snapshot: &Snapshot, file_bytes: u64) -> Result<()> {
        let unless_all = |default| if self.all { usize::MAX } else { default };
        let bounds = Bounds {
            depth: self.depth.unwrap_or(unless_all(DEFAULT_DEPTH)),
            limit: self.limit.unwrap_or(unless_all(DEFAULT_LIMIT)),
            width: console::width(),
            cuts_text: !self.all,
            follows_entries: self.follow,
        };
        let mut tree = Tree::new(snapshot, bounds);
        match &self.part {
            Some(SoupOrObject::Soup(name)) => tree.soup(find_soup(snapshot, name)?)?,
            Some(SoupOrObject::Object(name)) => tree.object(name.find(snapshot)?)?,
            None => {
                let soups = counted(snapshot.soups().len() as u64, "soup");
                let about =
                    format!("{soups}, {}, commit {}", size(file_bytes), snapshot.commit_number());
                tree.store(heading(self.store.display(), about))?;
            }
        }
        tree.finish()
    }

    fn graph(&self, snapshot: &Snapshot) -> Result<()> {
        let [depth, limit] = [self.depth, self.limit].map(|bound| bound.unwrap_or(usize::MAX));
        // Names are looked up first, so that a mistake in one prints no half of a graph.
        let begin = || Graph::begin(snapshot, console::data());
        match &self.part {
            Some(SoupOrObject::Soup(name)) => {
                let soup = find_soup(snapshot, name)?;
                begin()?.soup(soup, limit)
            }
            Some(SoupOrObject::Object(name)) => {
                let start = name.find(snapshot)?;
                begin()?.neighbourhood(start, depth, limit)
            }
            None => begin()?.store(limit),
        }
    }
}
