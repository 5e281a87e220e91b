//! `smolsoup query`.

mod columns;
mod nearest;
mod order;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use smolsoup::{Descending, Grouping, Path, Soup, Traversal, View};

use self::columns::Columns;
use self::nearest::Nearest;
use self::order::Order;
use super::json_form::JsonForm;
use crate::condition::{Condition, Doubt, Remark, SoupQuery, remark_on};
use crate::console;
use crate::names::{ObjectName, find_soup};
use crate::output::{Format, Rows};
use crate::reading::Reading;
use crate::text::printable;

const EXAMPLES: &str = r#"A comparison is PATH OP JSON, where OP is =, !=, <, <=, >, >=, in, has, prefix or words. Join them with and, or, not and parentheses. One matches only values of its own type, and `= null` matches what is missing too. A PATH follows references, and with [*] a comparison holds if it does for any element. `PATH any (CONDITION)` holds if one element meets the whole condition, and `PATH all (CONDITION)` if every element does.

Examples:
  smolsoup query team.soup people --where 'age >= 30 and not tags has "new"' --order-desc age
  smolsoup query team.soup people --where 'boss.name in ["Ada", "Eve"]' --select name
  smolsoup query team.soup people --where 'name prefix "ad"' --fold --ids
  smolsoup query team.soup people --group city --mean age
  smolsoup query team.soup people --group city --sum pay --having 'count > 5' --order-desc 'sum(pay)' --limit 3
  smolsoup query team.soup people --where 'pets any (kind = "cat" and age < 2)'
  smolsoup query team.soup people --search 'leek "potato soup"' --limit 10
  smolsoup query team.soup people --to people/1 --along boss --count"#;

/// Print the entries that meet some conditions, or their totals
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Query {
    /// The store's file
    store: PathBuf,
    /// The soup to search
    soup: String,
    /// A condition that must hold
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<Condition>,
    /// Compare and order strings without regard to case and accents
    #[arg(long)]
    fold: bool,
    /// Compare and order strings without regard to case
    #[arg(long, conflicts_with = "fold")]
    caseless: bool,
    /// Each word of TEXT must start a word in some string of the entry
    #[arg(long, value_name = "TEXT", group = "text")]
    words: Option<String>,
    /// Only the entries with these words, best first; "…" is a phrase, and word* a prefix
    #[arg(long, value_name = "TEXT", group = "text", allow_hyphen_values = true)]
    search: Option<String>,
    /// Look for the words only at or below this path; for a search, PATH^3 counts them three times
    #[arg(long = "in", value_name = "PATH", requires = "text", value_parser = weighted)]
    word_paths: Vec<(Path, f64)>,
    /// Print each entry's name, its score, and a snippet with the matches in brackets
    #[arg(long, requires = "search", conflicts_with_all = ["count", "ids", "select", "totals"])]
    snippets: bool,
    /// Only the entries that steps along a path lead to from this object
    #[arg(long, value_name = "SOUP/ID", group = "start", requires = "along")]
    from: Option<ObjectName>,
    /// Only the entries that lead to this object by steps along a path
    #[arg(long, value_name = "SOUP/ID", group = "start", requires = "along")]
    to: Option<ObjectName>,
    /// The path of the references to follow; with several, a step may take any
    #[arg(long, value_name = "PATH", requires = "start")]
    along: Vec<Path>,
    /// Take at most this many steps
    #[arg(long, value_name = "N", requires = "start")]
    depth: Option<u32>,
    /// Print a shortest route between the start and this object, a name on each line
    #[arg(long, value_name = "SOUP/ID", requires = "start", conflicts_with_all = ["conditions", "text", "count", "select", "totals", "explain"])]
    route: Option<ObjectName>,
    #[command(flatten)]
    order: Order,
    #[command(flatten)]
    nearest: Nearest,
    /// Turn the order round
    #[arg(long)]
    reverse: bool,
    /// Leave out the first N entries, or groups
    #[arg(long, value_name = "N", default_value_t = 0, hide_default_value = true)]
    offset: u64,
    /// Stop after this many entries, or groups
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// Print only how many entries there are
    #[arg(long, conflicts_with_all = ["ids", "select"])]
    count: bool,
    /// Print each entry's name, SOUP/ID, and not its value
    #[arg(long, conflicts_with_all = ["select", "totals"])]
    ids: bool,
    #[command(flatten)]
    columns: Columns,
    /// Print the plan, with the indexes that it would use
    #[arg(long)]
    explain: bool,
    /// How to print entries and groups
    #[arg(long, value_enum, default_value_t, conflicts_with_all = ["explain", "route", "ids"])]
    format: Format,
    #[command(flatten)]
    form: JsonForm,
    #[command(flatten)]
    reading: Reading,
}

const SNIPPET_WORDS: usize = 16;

impl Query {
    pub fn run(self) -> Result<()> {
        let snapshot = self.reading.open(&self.store)?.read()?;
        let soup = find_soup(&snapshot, &self.soup)?;
        let mut out = console::data();
        let query = self.build(&snapshot, soup)?;
        self.remark_on_paths(&snapshot, soup)?;
        if let Some((other, traversal)) = self.route.as_ref().zip(self.traversal(&snapshot)?) {
            let route = traversal.route(&snapshot, other.reference(&snapshot)?)?;
            for object in route.ok_or_else(|| anyhow::anyhow!("there is no such route"))? {
                writeln!(out, "{}", printable(&object.to_string()))?;
            }
        } else if self.explain {
            for line in query.explain()?.to_string().lines() {
                writeln!(out, "{}", printable(line))?;
            }
        } else if self.columns.has_totals() {
            self.columns.write_totals(
                &query,
                self.order_of_groups(),
                (self.format, self.form.dialect()),
                &mut out,
            )?;
        } else if self.count {
            writeln!(out, "{}", query.count()?)?;
        } else if self.ids {
            query
                .references()?
                .iter()
                .try_for_each(|entry| writeln!(out, "{}", printable(&entry.to_string())))?;
        } else if self.snippets {
            let mut rows = Rows::new(
                self.format,
                self.form.dialect(),
                ["entry", "score", "snippet"],
                &mut out,
            );
            for hit in query.hits()? {
                let entry = hit.entry().reference().to_string();
                let snippet = hit.snippet(SNIPPET_WORDS)?.to_string();
                rows.push(vec![entry.into(), hit.score().into(), snippet.into()])?;
            }
            rows.finish()?;
        } else {
            self.columns.write_entries(
                (&snapshot, soup),
                query,
                (self.format, self.form.dialect()),
                &mut out,
            )?;
        }
        Ok(out.flush()?)
    }

    fn build<'v>(&self, view: &'v View, soup: Soup) -> Result<SoupQuery<'v>> {
        let mut query = view.query(soup);
        for condition in &self.conditions {
            query = query.matching(condition.for_query()?);
        }
        let word_paths = self.word_paths.iter().map(|(path, weight)| (path, *weight));
        query = match (&self.words, &self.search) {
            (Some(text), _) if self.word_paths.is_empty() => query.words(text),
            (Some(text), _) => query.words_in(word_paths.map(|(path, _)| path), text),
            (_, Some(text)) if self.word_paths.is_empty() => query.search(text),
            (_, Some(text)) => query.search_in(word_paths, text),
            _ => query,
        };
        query = self.traversal(view)?.iter().fold(query, SoupQuery::reached);
        query = if self.caseless { query.caseless() } else { query };
        query = if self.fold { query.folded() } else { query };
        if self.columns.is_grouped() {
            return Ok(query);
        }
        for (path, is_descending) in &self.order.0 {
            query = if *is_descending {
                query.order_by(Descending(path))
            } else {
                query.order_by(path)
            };
        }
        query = self.nearest.order(query).offset(self.offset);
        query = self.limit.into_iter().fold(query, SoupQuery::limit);
        Ok(if self.reverse { query.reverse() } else { query })
    }

    /// With `--group`, the order and the limit apply to the groups and not to the entries.
    fn order_of_groups(&self) -> Grouping<'static> {
        let mut grouping = Grouping::new();
        if !self.columns.is_grouped() {
            return grouping;
        }
        for (path, is_descending) in &self.order.0 {
            grouping = if *is_descending {
                grouping.order_by(Descending(path))
            } else {
                grouping.order_by(path)
            };
        }
        grouping = self.limit.into_iter().fold(grouping.offset(self.offset), Grouping::limit);
        if self.reverse { grouping.reverse() } else { grouping }
    }

    fn traversal(&self, view: &View) -> Result<Option<Traversal>> {
        let start = match (&self.from, &self.to) {
            (Some(object), _) => Traversal::from(object.reference(view)?),
            (_, Some(object)) => Traversal::to(object.reference(view)?),
            _ => return Ok(None),
        };
        Ok(Some(
            self.depth
                .into_iter()
                .fold(self.along.iter().fold(start, Traversal::along), Traversal::depth),
        ))
    }

    fn remark_on_paths(&self, view: &View, soup: Soup) -> Result<()> {
        let ordered =
            self.order.0.iter().map(|(path, _)| path).filter(|_| !self.columns.is_grouped());
        let searched = self.word_paths.iter().map(|(path, _)| path);
        let mut remarks = Vec::new();
        // Without such a field, the output would be unordered.
        for path in ordered.chain(self.nearest.path()) {
            match remark_on(view, soup, path)? {
                Some(remark) if remark.doubt > Doubt::Slight => anyhow::bail!(remark.text),
                remark => remarks.extend(remark),
            }
        }
        let shown = self.columns.paths().map(|path| remark_on(view, soup, path));
        let shown = shown.collect::<Result<Vec<_>>>()?;
        let is_absent =
            |remark: &Option<Remark>| remark.as_ref().is_some_and(|own| own.doubt > Doubt::Slight);
        // With none of them, it would have nothing in it.
        if let Some(Some(first)) = shown.first().filter(|_| shown.iter().all(is_absent)) {
            anyhow::bail!("{}", first.text);
        }
        remarks.extend(shown.into_iter().flatten());
        let mut paths: Vec<_> = searched.map(|path| (soup, path)).collect();
        let first_step = match (&self.from, &self.along[..]) {
            (Some(ObjectName::Entry { soup, .. }), [path]) => Some((find_soup(view, soup)?, path)),
            (None, [path]) => Some((soup, path)),
            _ => None,
        };
        paths.extend(first_step);
        for condition in &self.conditions {
            remarks.extend(condition.remarks(view, soup)?);
        }
        for (soup, path) in paths {
            remarks.extend(remark_on(view, soup, path)?);
        }
        if let Some(slip) = remarks.iter().find(|remark| remark.doubt == Doubt::Certain) {
            anyhow::bail!("{}", slip.text);
        }
        let mut seen = std::collections::HashSet::new();
        for remark in remarks.iter().filter(|&remark| seen.insert(&remark.text)) {
            console::note(&remark.text);
        }
        Ok(())
    }
}

fn weighted(text: &str) -> Result<(Path, f64), smolsoup::Error> {
    let split = text.rsplit_once('^').and_then(|(path, weight)| Some((path, weight.parse().ok()?)));
    let (path, weight) = split.unwrap_or((text, 1.0));
    Ok((path.parse()?, weight))
}
