//! What to say of a query that is allowed, and most likely not what was meant.

use anyhow::Result;
use smolsoup::{Dialect, OwnedValue, Path, Soup, Step, View};

use super::{Comparison, Condition, Operator};
use crate::names::suggestion;

impl Condition {
    pub fn remarks(&self, view: &View, soup: Soup) -> Result<Vec<String>> {
        let mut remarks = Vec::new();
        let mut comparisons = self.comparisons();
        comparisons.dedup_by(|a, b| a.path == b.path && a.json == b.json);
        for comparison in comparisons {
            match remark_on(view, soup, &comparison.path)? {
                Some(remark) => remarks.push(remark),
                None => remarks.extend(comparison.remark_on_references(view, soup)?),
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
pub fn remark_on(view: &View, soup: Soup, path: &Path) -> Result<Option<String>> {
    let Some(first) = view.entries(soup).next().transpose()? else { return Ok(None) };
    if view.declared_as(soup)?.is_some()
        || view.query(soup).filter_key(path, |_| true).first()?.is_some()
    {
        return Ok(None);
    }
    let hint = match (first.as_dict(), path.steps().next()) {
        (Some(dict), Some(Step::Key(key))) if dict.get(key).is_missing() => {
            format!(" {}", suggestion(key, &dict.keys().collect::<Vec<_>>()))
        }
        (Some(dict), Some(Step::Key(key)))
            if dict.get(key).as_array().is_some()
                && matches!(path.steps().nth(1), Some(Step::Key(_))) =>
        {
            format!(" For every element, write {}.", Path::new().key(key).each())
        }
        _ => String::new(),
    };
    Ok(Some(format!("No entry of {} has a value at {path}.{hint}", soup.name())))
}
