//! The object graph in Graphviz's DOT language: a node for each object, an edge for each reference.

use std::collections::{HashSet, VecDeque};
use std::io::Write;

use anyhow::Result;
use smolsoup::{Content, Entries, Entry, Ref, Soup, Step, Value, View};

use super::preview::{target, title};
use crate::parts::visit_all;
use crate::text::{Line, Role};

const MAX_LABEL_WIDTH: usize = 300;

pub struct Graph<'v, W> {
    view: &'v View,
    out: W,
}

impl<'v, W: Write> Graph<'v, W> {
    pub fn begin(view: &'v View, mut out: W) -> Result<Self> {
        writeln!(out, "digraph store {{")?;
        writeln!(out, "  graph [rankdir=LR, overlap=false];")?;
        writeln!(out, "  node [shape=box, style=rounded, fontname=Helvetica, fontsize=11];")?;
        writeln!(out, "  edge [fontname=Helvetica, fontsize=9, color=gray40];")?;
        Ok(Self { view, out })
    }

    /// The named roots, and up to `limit` objects of each soup.
    pub fn store(mut self, limit: usize) -> Result<()> {
        for (position, (name, value)) in self.view.roots()?.iter().enumerate() {
            let id = format!("root{position}");
            writeln!(self.out, "  {id} [label=\"{}\", shape=cds, style=bold];", escaped(name))?;
            self.edges(&id, value)?;
        }
        for soup in self.view.soups() {
            self.objects(self.view.entries(soup), limit, |_| true)?;
        }
        self.objects(self.view.loose_objects(), limit, |_| true)?;
        self.finish()
    }

    pub fn soup(mut self, soup: Soup, limit: usize) -> Result<()> {
        self.objects(self.view.entries(soup), limit, |to| to.soup_name() == Some(soup.name()))?;
        self.finish()
    }

    /// What is within `depth` references of `start`, nearest first.
    pub fn neighbourhood(mut self, start: Entry<'v>, depth: usize, limit: usize) -> Result<()> {
        let mut seen = HashSet::from([start.reference()]);
        let mut pending = VecDeque::from([(start.reference(), 0)]);
        let mut opened = 0;
        while let Some((reference, distance)) = pending.pop_front() {
            let id = self.node(reference)?;
            if let Some(object) = self.view.get(reference)?
                && distance < depth
                && opened < limit
            {
                opened += 1;
                let unseen =
                    self.edges(&id, object.value())?.into_iter().filter(|&to| seen.insert(to));
                pending.extend(unseen.map(|to| (to, distance + 1)));
            }
        }
        self.finish()
    }

    fn finish(mut self) -> Result<()> {
        writeln!(self.out, "}}")?;
        Ok(self.out.flush()?)
    }

    /// A target that will get no node of its own gets one here. DOT allows that to be repeated,
    /// which saves remembering them all.
    fn objects(
        &mut self,
        all: Entries<'v>,
        limit: usize,
        is_listed: impl Fn(Ref) -> bool,
    ) -> Result<()> {
        for object in all.take(limit) {
            let object = object?;
            let id = self.node(object.reference())?;
            for to in self.edges(&id, object.value())? {
                if limit < usize::MAX || !is_listed(to) || !self.view.contains(to)? {
                    self.node(to)?;
                }
            }
        }
        Ok(())
    }

    fn node(&mut self, object: Ref) -> Result<String> {
        let (about, style) = match target(self.view, object) {
            Ok(found) if object.is_loose() => (title(found.value()), ", shape=ellipse"),
            Ok(found) => (title(found.value()), ""),
            Err(why) => (why, ", style=dotted"),
        };
        let id = node_id(object);
        let name = escaped(object);
        let about = escaped(about);
        writeln!(self.out, "  {id} [label=\"{name}\\n{about}\"{style}];")?;
        Ok(id)
    }

    /// Returns the targets.
    fn edges(&mut self, from: &str, value: Value<'v>) -> Result<Vec<Ref>> {
        let mut targets = Vec::new();
        visit_all(value, &mut |trail, part| {
            let Some(to) = part.as_reference() else { return Ok(()) };
            let path = trail.path();
            let keys: smolsoup::Path =
                path.steps().filter(|step| matches!(step, Step::Key(_))).collect();
            let style =
                if matches!(part.content(), Content::Weak(_)) { ", style=dashed" } else { "" };
            targets.push(to);
            Ok(writeln!(
                self.out,
                "  {from} -> {} [label=\"{}\"{style}];",
                node_id(to),
                escaped(keys)
            )?)
        })?;
        Ok(targets)
    }
}

/// Rust's escapes are all ones that DOT leaves alone or undoes, and keep different names apart.
fn node_id(object: Ref) -> String {
    format!("{:?}", object.to_string())
}

/// For the inside of a label, where Graphviz also reads HTML's entities.
fn escaped(text: impl std::fmt::Display) -> String {
    let shown = Line::of(Role::Plain, text).cut_to(MAX_LABEL_WIDTH).to_string();
    shown.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
