//! What to say of a query that is allowed, and most likely not what was meant.

use anyhow::Result;
use smolsoup::{Dialect, OwnedValue, Path, Soup, Step, View};
use smolsoup_sql::table::{Seen, ValueType, survey};

use super::{Comparison, Condition, Operator};
use crate::names::{nearest, suggestion};

pub struct Remark {
    pub text: String,
    pub doubt: Doubt,
}

/// How likely it is that the user has meant something else.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// The field is there, and null in every entry.
    Slight,
    /// No entry has the field, or it holds references and is compared with something else.
    Strong,
    /// It is spelled nearly as a field is, or as several fields or an order would be in SQL.
    Certain,
}

impl Condition {
    pub fn remarks(&self, view: &View, soup: Soup) -> Result<Vec<Remark>> {
        let mut remarks = Vec::new();
        let mut comparisons = self.comparisons();
        comparisons.dedup_by(|a, b| a.path == b.path && a.json == b.json);
        for comparison in comparisons {
            match remark_on(view, soup, &comparison.path)? {
                Some(remark) => remarks.push(remark),
                None => remarks.extend(
                    comparison
                        .remark_on_references(view, soup)?
                        .map(|text| Remark { text, doubt: Doubt::Strong }),
                ),
            }
        }
        Ok(remarks)
    }
}

impl Comparison {
    /// After `import --link`, a field that had a key has a reference, and no key equals that.
    fn remark_on_references(&self, view: &View, soup: Soup) -> Result<Option<String>> {
        let operand = match (self.operator, self.operand()?) {
            (Operator::In | Operator::NotIn, OwnedValue::Array(all)) => {
                all.into_iter().next().unwrap_or_default()
            }
            (_, operand) => operand,
        };
        let path = if self.operator == Operator::Has {
            self.path.clone().each()
        } else {
            self.path.clone()
        };
        let is_a_key = operand.as_f64().is_some() || operand.as_str().is_some();
        let is_reference = |value: smolsoup::Value<'_>| value.as_reference().is_some();
        if !is_a_key
            || view.declared_as(soup)?.is_some()
            || view.query(soup).filter_key(&path, |own| !is_reference(own)).first()?.is_some()
        {
            return Ok(None);
        }
        let Some(holder) = view.query(soup).filter_key(&path, is_reference).first()? else {
            return Ok(None);
        };
        let values = view.values_at(holder, &path)?;
        let Some(target) = values.iter().find_map(|value| value.as_reference()) else {
            return Ok(None);
        };
        let keys: Vec<_> = view
            .get(target)?
            .and_then(|own| own.as_dict())
            .iter()
            .flat_map(|own| own.keys())
            .collect();
        let has_its_name = |key: &&&str| path.steps().any(|step| step == Step::Key(key));
        let key = keys.iter().find(has_its_name).or(keys.first()).unwrap_or(&"id");
        let [operand, target] = [operand, target.into()].map(|value| {
            let mut json = Vec::new();
            Dialect::Typed
                .write(&value, &mut json)
                .map(|()| String::from_utf8_lossy(&json).trim_end().to_string())
        });
        let operand = operand?;
        let field = path.clone().key(key);
        Ok(Some(format!(
            "{path} holds only references, and {operand} is none. Compare a field of the target, as in {field} = {operand}, \
             or name the target, as in {path} = {}.",
            target?
        )))
    }
}

/// What to say of a path at which no entry has a value, since that is mostly a slip. A described soup
/// refuses such a slip itself.
pub fn remark_on(view: &View, soup: Soup, path: &Path) -> Result<Option<Remark>> {
    if view.count(soup)? == 0
        || view.declared_as(soup)?.is_some()
        || view.query(soup).filter_key(path, |_| true).first()?.is_some()
    {
        return Ok(None);
    }
    let text = format!("No entry of {} has a value at {path}.", soup.name());
    let has_it = |entry: smolsoup::Entry<'_>| {
        view.values_at(entry, path).is_ok_and(|values| !values.is_empty())
    };
    if view.entries(soup).flatten().any(has_it) {
        return Ok(Some(Remark { text, doubt: Doubt::Slight }));
    }
    let fields = survey(view, soup)?;
    let keys = Vec::from_iter(fields.iter().filter_map(|field| field.key.as_deref()));
    let Some(Step::Key(key)) = path.steps().next() else {
        return Ok(Some(Remark { text, doubt: Doubt::Strong }));
    };
    let is_array = |field: &Seen| {
        field.key.as_deref() == Some(key) && field.types().any(|(own, _)| own == ValueType::Array)
    };
    let (hint, doubt) = match key.rsplit_once(' ').map(|(_, last)| last.to_lowercase()).as_deref() {
        _ if fields.iter().any(is_array) && matches!(path.steps().nth(1), Some(Step::Key(_))) => {
            (format!(" For every element, write {}.", Path::new().key(key).each()), Doubt::Certain)
        }
        _ if keys.contains(&key) || keys.is_empty() => (String::new(), Doubt::Strong),
        _ if key.contains(',') => {
            (" For several fields, repeat the option.".into(), Doubt::Certain)
        }
        Some("asc" | "desc") => {
            (" The directions are --order PATH and --order-desc PATH.".into(), Doubt::Certain)
        }
        _ => (
            format!(" {}", suggestion(key, &keys)),
            if nearest(key, &keys).is_some() { Doubt::Certain } else { Doubt::Strong },
        ),
    };
    Ok(Some(Remark { text: text + &hint, doubt }))
}
