//! What a query's lines hold: whole entries, some of their values, or the totals of groups.

use std::io::Write;
use std::str::FromStr;

use anyhow::Result;
use smolsoup::{Aggregate, Entry, Grouping, OwnedValue, Path, Soup, View};

use crate::commands::json_form::JsonForm;
use crate::condition::{Condition, SoupQuery, function_call};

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
        Ok(Self { path: path.parse()?, add_to })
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
        form: &JsonForm,
        out: &mut impl Write,
    ) -> Result<()> {
        // With no results too, a described soup is to refuse a field that it does not have.
        for column in self.select.iter() {
            view.query(soup).filter_key(&column.path, |_| true).explain().map(drop)?;
        }
        for entry in query {
            match entry? {
                entry if self.select.is_empty() => {
                    view.export_entry(entry, form.dialect(), &mut *out)?
                }
                entry => form.write_owned(&self.selected(view, entry)?, out)?,
            }
        }
        Ok(())
    }

    fn selected(&self, view: &View, entry: Entry<'_>) -> Result<OwnedValue> {
        let mut line = OwnedValue::Dict(Vec::new());
        for Column { path, text } in &self.select {
            let mut values =
                view.values_at(entry, path)?.into_iter().map(|value| value.decode::<OwnedValue>());
            line.insert(
                text,
                if path.has_each() {
                    values.collect::<Result<_, _>>()?
                } else {
                    values.next().transpose()?.unwrap_or_default()
                },
            );
        }
        Ok(line)
    }

    /// `grouping` has the order and the limit of the groups.
    pub fn write_totals(
        &self,
        query: &SoupQuery<'_>,
        mut grouping: Grouping<'static>,
        form: &JsonForm,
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
        query.for_each_group(&grouping, |group| {
            let key = self.is_grouped().then(|| group.key()).transpose()?;
            form.write_owned(&line_of(&group, key, &names)?, out)
        })
    }
}

fn line_of(
    group: &smolsoup::Group,
    key: Option<OwnedValue>,
    names: &[String],
) -> Result<OwnedValue> {
    let mut line = OwnedValue::Dict(key.map(|key| ("key".into(), key)).into_iter().collect());
    line.insert("count", group.count());
    for (place, name) in names.iter().enumerate() {
        line.insert(name, group.value::<OwnedValue>(place)?);
    }
    Ok(line)
}
