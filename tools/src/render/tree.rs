//! Roots, soups and objects as a tree, printed as it is walked.
//!
//! A value that fits on its line stays there. A loose object is opened under the first reference to
//! it, and no object is opened twice under one entry, so cycles end.

use std::collections::HashSet;

use anyhow::Result;
use smolsoup::{Entry, MAX_DEPTH, Ref, Soup, Value, View};

use super::preview::{extent, label, part_noun, preview, preview_with_target, target};
use crate::console::Printer;
use crate::parts::{Place, part_count, parts};
use crate::text::{Line, Role, counted};

/// A dict with no more keys than this is a record, and is shown whole whatever the limit.
const MAX_RECORD_KEYS: usize = 64;
const LEAST_VALUE_WIDTH: usize = 24;

/// How much of a store to show.
#[derive(Clone, Copy)]
pub struct Bounds {
    /// Levels below an object.
    pub depth: usize,
    /// Entries of a soup, or parts of a container.
    pub limit: usize,
    pub width: usize,
    pub cuts_text: bool,
    /// Whether entries are opened under references to them, as loose objects are.
    pub follows_entries: bool,
}

pub struct Tree<'v> {
    view: &'v View,
    bounds: Bounds,
    out: Printer,
    /// For each level above the next line, whether its branch is the last one.
    branches: Vec<bool>,
    /// The objects that the next line is inside.
    inside: Vec<Ref>,
    opened_loose: HashSet<Ref>,
    opened_entries: HashSet<Ref>,
}

impl<'v> Tree<'v> {
    pub fn new(view: &'v View, bounds: Bounds) -> Self {
        Self {
            view,
            // A chain of references can be deeper than any stack.
            bounds: Bounds { depth: bounds.depth.min(MAX_DEPTH), ..bounds },
            out: Printer::new(),
            branches: Vec::new(),
            inside: Vec::new(),
            opened_loose: HashSet::new(),
            opened_entries: HashSet::new(),
        }
    }

    pub fn store(&mut self, heading: Line) -> Result<()> {
        self.line(heading)?;
        let roots = self.view.roots()?;
        if !roots.is_empty() {
            self.section("named roots", counted(roots.len() as u64, "root"))?;
            self.list(roots.iter(), roots.len(), "root", |tree, (name, value)| {
                value.validate()?;
                tree.value(label(Place::Key(name), tree.room()), value, 0)
            })?;
        }
        for soup in self.view.soups() {
            self.line(Line::default())?;
            self.soup(soup)?;
        }
        self.other_loose_objects()
    }

    pub fn soup(&mut self, soup: Soup) -> Result<()> {
        let count = self.view.count(soup)?;
        self.line(heading(soup.name(), counted(count, "entry")))?;
        let info = self.view.info(soup)?;
        self.branches.push(false);
        for index in self.view.indexes(soup)? {
            let name = Line::of(Role::Faint, "index ").and(Role::Key, index.name());
            self.line(name.and(Role::Faint, " on ").and(Role::Plain, index))?;
        }
        if !info.is_missing() {
            info.validate()?;
            self.value(Line::of(Role::Faint, "info "), info, 0)?;
        }
        self.branches.pop();
        self.list(self.view.entries(soup), count as usize, "entry", |tree, entry| {
            tree.object(entry?)
        })
    }

    pub fn object(&mut self, object: Entry<'v>) -> Result<()> {
        self.opened_entries.clear();
        self.open(Line::of(Role::Reference, object.reference()), object, 0)
    }

    pub fn finish(self) -> Result<()> {
        Ok(self.out.finish()?)
    }

    fn other_loose_objects(&mut self) -> Result<()> {
        let count = self.view.loose_count() - self.opened_loose.len() as u64;
        if count == 0 {
            return Ok(());
        }
        self.section("loose objects", format!("{} not shown above", counted(count, "object")))?;
        let shown = self.opened_loose.clone();
        let is_shown = |object: &Entry<'_>| shown.contains(&object.reference());
        let others =
            self.view.loose_objects().filter(|object| !object.as_ref().is_ok_and(is_shown));
        self.list(others, count as usize, "object", |tree, object| {
            let object = object?;
            if tree.opened_loose.contains(&object.reference()) {
                let name = Line::of(Role::Reference, object.reference());
                return tree.line(name.and(Role::Faint, " (shown above)"));
            }
            tree.object(object)
        })
    }

    fn open(&mut self, name: Line, object: Entry<'v>, depth: usize) -> Result<()> {
        object.validate()?;
        self.opened(object.reference()).insert(object.reference());
        self.inside.push(object.reference());
        self.value(name.and(Role::Plain, " "), object.value(), depth)?;
        self.inside.pop();
        Ok(())
    }

    fn opened(&mut self, object: Ref) -> &mut HashSet<Ref> {
        if object.is_loose() { &mut self.opened_loose } else { &mut self.opened_entries }
    }

    fn value(&mut self, label: Line, value: Value<'v>, depth: usize) -> Result<()> {
        let room = self.room().saturating_sub(label.width()).max(LEAST_VALUE_WIDTH);
        if let Some(reference) = value.as_reference() {
            return self.reference(label, value, reference, depth);
        }
        let count = part_count(value);
        if count == 0 {
            let room = if self.bounds.cuts_text { room } else { usize::MAX };
            return self.line(label.then(preview(value, room).cut_to(room)));
        }
        let inline = preview(value, room);
        if depth >= self.bounds.depth || (inline.width() <= room && !holds_reference(value)) {
            return self.line(label.then(inline.cut_to(room)));
        }
        self.line(label.and(Role::Faint, extent(value)))?;
        let is_record = value.as_dict().is_some() && count <= MAX_RECORD_KEYS;
        let limit = if is_record { count } else { self.bounds.limit };
        self.list_some(parts(value).take(limit), count, part_noun(value), |tree, (place, part)| {
            tree.value(super::preview::label(place, tree.room()), part, depth + 1)
        })
    }

    fn reference(&mut self, label: Line, value: Value<'v>, to: Ref, depth: usize) -> Result<()> {
        let is_followed =
            (to.is_loose() || self.bounds.follows_entries) && depth < self.bounds.depth;
        let remark = match target(self.view, to) {
            _ if self.inside.contains(&to) => " (cycle)",
            _ if is_followed && self.opened(to).contains(&to) => " (shown above)",
            Ok(object) if is_followed => {
                // Parts add their own level, but a reference to a reference has none.
                let depth = depth + usize::from(object.as_reference().is_some());
                return self.open(label.then(preview(value, self.room())), object, depth);
            }
            _ => "",
        };
        let line = label.then(preview_with_target(self.view, value, self.room()));
        self.line(line.and(Role::Faint, remark))
    }

    fn list<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        count: usize,
        noun: &str,
        show: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        self.list_some(items.take(self.bounds.limit), count, noun, show)
    }

    /// A branch for each item, and one that tells how many of `count` were left out.
    fn list_some<T>(
        &mut self,
        items: impl Iterator<Item = T>,
        mut count: usize,
        noun: &str,
        mut show: impl FnMut(&mut Self, T) -> Result<()>,
    ) -> Result<()> {
        for item in items {
            count = count.saturating_sub(1);
            self.branches.push(count == 0);
            show(self, item)?;
            self.branches.pop();
        }
        if count > 0 {
            self.branches.push(true);
            let rest = counted(count as u64, &format!("more {noun}"));
            self.line(Line::of(Role::Faint, format_args!("… {rest}")))?;
            self.branches.pop();
        }
        Ok(())
    }

    fn section(&mut self, name: &str, about: String) -> Result<()> {
        self.line(Line::default())?;
        self.line(heading(name, about))
    }

    /// The columns that are left after the branches.
    fn room(&self) -> usize {
        self.bounds.width.saturating_sub(3 * self.branches.len()).max(LEAST_VALUE_WIDTH)
    }

    fn line(&mut self, line: Line) -> Result<()> {
        let mut drawn = String::new();
        if let Some((is_last, above)) = self.branches.split_last() {
            drawn.extend(above.iter().map(|&has_ended| if has_ended { "   " } else { "│  " }));
            drawn += if *is_last { "└─ " } else { "├─ " };
        }
        Ok(self.out.print(&Line::of(Role::Faint, drawn).then(line))?)
    }
}

pub fn heading(name: impl std::fmt::Display, about: String) -> Line {
    Line::of(Role::Heading, name).and(Role::Faint, format_args!("  {about}"))
}

/// Only for a value that fits on a line, which bounds the recursion.
fn holds_reference(value: Value<'_>) -> bool {
    value.as_reference().is_some() || parts(value).any(|(_, part)| holds_reference(part))
}
