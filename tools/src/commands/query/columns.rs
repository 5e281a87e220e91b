//! What a query's lines hold: whole entries, some of their values, or the totals of groups.

use std::io::Write;
use std::str::FromStr;

use anyhow::Result;
use smolsoup::{Aggregate, Dialect, Entry, Grouping, OwnedValue, Path, Soup, View};

use crate::condition::{Condition, SoupQuery, function_call};
use crate::output::{Format, Rows, write_entries};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("totals").multiple(true))]
pub struct Columns {
    /// Print an object with the value at each such PATH, and not the whole entry
    #[arg(long, value_name = "PATH", conflicts_with = "totals")]
    select: Vec<Column>,
    /// Print a line for each distinct value here, with how many entries have it. With several, the key is an array.
    /// `year(PATH)`, `month(PATH)` and `day(PATH)` take that part of a time, in UTC
    #[arg(long, value_name = "PATH", group = "totals")]
    group: Vec<GroupKey>,
    /// Print only the groups that meet a condition on `key`, `count`, or a total such as `sum(size)`
    #[arg(long, value_name = "CONDITION", requires = "group", value_parser = Condition::on_groups)]
    having: Vec<Condition>,
    /// Print the sum of the numbers here, for each group or for all the entries
    #[arg(long, value_name = "PATH", group = "totals")]
    sum: Vec<Column>,
    /// Print the least value here
    #[arg(long, value_name = "PATH", group = "totals")]
    min: Vec<Column>,
    /// Print the greatest value here
    #[arg(long, value_name = "PATH", group = "totals")]
    max: Vec<Column>,
    /// Print the mean of the numbers here
    #[arg(long, value_name = "PATH", group = "totals")]
    mean: Vec<Column>,
}

/// A path, and how it was typed.
#[derive(Clone)]
struct Column {
    path: Path,
    text: String,
}

impl FromStr for Column {
    type Err = smolsoup::Error;

    fn from_str(text: &str) -> smolsoup::Result<Self> {
        Ok(Self { path: text.parse()?, text: text.into() })
    }
}

#[derive(Clone)]
struct GroupKey {
    path: Path,
    text: String,
    add_to: fn(Grouping<'static>, Path) -> Grouping<'static>,
}

impl FromStr for GroupKey {
    type Err = smolsoup::Error;

    fn from_str(text: &str) -> smolsoup::Result<Self> {
        let (period, path) = function_call(text, &["year", "month", "day"]).unwrap_or(("", text));
        let add_to = match period {
            "year" => Grouping::by_year,
            "month" => Grouping::by_month,
            "day" => Grouping::by_day,
            _ => Grouping::by,
        };
        Ok(Self { path: path.parse()?, text: text.into(), add_to })
    }
}

impl Columns {
    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        let columns =
            [&self.select, &self.sum, &self.min, &self.max, &self.mean].into_iter().flatten();
        columns.map(|column| &column.path).chain(self.group.iter().map(|key| &key.path))
    }

    pub fn has_totals(&self) -> bool {
        self.paths().count() > self.select.len()
    }

    pub fn is_grouped(&self) -> bool {
        !self.group.is_empty()
    }

    pub fn write_entries(
        &self,
        (view, soup): (&View, Soup),
        query: SoupQuery<'_>,
        (format, dialect): (Format, Dialect),
        out: &mut impl Write,
    ) -> Result<()> {
        // With no results too, a described soup is to refuse a field that it does not have.
        for column in self.select.iter() {
            view.query(soup).filter_key(&column.path, |_| true).explain().map(drop)?;
        }
        if self.select.is_empty() {
            return write_entries((view, soup), query, (format, dialect), out);
        }
        let mut rows =
            Rows::new(format, dialect, self.select.iter().map(|column| column.text.as_str()), out);
        for entry in query {
            rows.push(self.selected(view, entry?)?)?;
        }
        rows.finish()
    }

    fn selected(&self, view: &View, entry: Entry<'_>) -> Result<Vec<OwnedValue>> {
        let mut row = Vec::new();
        for Column { path, .. } in &self.select {
            let mut values =
                view.values_at(entry, path)?.into_iter().map(|value| value.decode::<OwnedValue>());
            row.push(if path.has_each() {
                values.collect::<Result<_, _>>()?
            } else {
                values.next().transpose()?.unwrap_or_default()
            });
        }
        Ok(row)
    }

    /// `grouping` has the order and the limit of the groups.
    pub fn write_totals(
        &self,
        query: &SoupQuery<'_>,
        mut grouping: Grouping<'static>,
        (format, dialect): (Format, Dialect),
        out: &mut impl Write,
    ) -> Result<()> {
        let functions = [
            ("sum", &self.sum, Aggregate::sum as fn(Path) -> Aggregate),
            ("min", &self.min, Aggregate::min),
            ("max", &self.max, Aggregate::max),
            ("mean", &self.mean, Aggregate::mean),
        ];
        let columns = functions.iter().flat_map(|(name, columns, function)| {
            columns.iter().map(move |column| {
                (format!("{name}({})", column.text), function(column.path.clone()))
            })
        });
        let mut names = Vec::new();
        for (name, aggregate) in columns {
            if !names.contains(&name) {
                grouping = grouping.with(&name, aggregate);
                names.push(name);
            }
        }
        for key in &self.group {
            grouping = (key.add_to)(grouping, key.path.clone());
        }
        for condition in &self.having {
            grouping = grouping.having(condition.for_query()?);
        }
        // A table has a column for each part of the key, where JSON has an array.
        let splits_key = format != Format::Jsonl && self.group.len() > 1;
        let keys = match self.group.len() {
            0 => Vec::new(),
            _ if format == Format::Jsonl => vec!["key"],
            _ => self.group.iter().map(|key| key.text.as_str()).collect(),
        };
        let header = keys.into_iter().chain(["count"]).chain(names.iter().map(String::as_str));
        let mut rows = Rows::new(format, dialect, header, out);
        query.for_each_group(&grouping, |group| {
            let mut row = match self.is_grouped().then(|| group.key()).transpose()? {
                Some(OwnedValue::Array(parts)) if splits_key => parts,
                key => Vec::from_iter(key),
            };
            row.push(group.count().into());
            for place in 0..names.len() {
                row.push(group.value(place)?);
            }
            rows.push(row)
        })?;
        rows.finish()
    }
}
