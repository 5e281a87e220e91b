//! `--where`, for the commands that change entries.

use anyhow::{Result, bail};
use clap::error::ErrorKind;
use smolsoup::{Ref, View};

use crate::condition::{Condition, Doubt};
use crate::names::{SoupOrObject, find_soup};
use crate::text::printable;

#[derive(clap::Args)]
pub struct Selection {
    /// Take the entries of the soup that meet this condition, as in `query`
    #[arg(long = "where", value_name = "CONDITION")]
    conditions: Vec<Condition>,
}

impl Selection {
    /// Ends the process, as for any wrong call, unless a soup comes with conditions and an entry with none.
    pub fn check(&self, target: &SoupOrObject) {
        let message = match (target, self.conditions.is_empty()) {
            (SoupOrObject::Soup(name), true) => {
                format!(
                    "expected SOUP/ID, such as {}/17, or a soup with --where CONDITION\n",
                    printable(name)
                )
            }
            (SoupOrObject::Object(_), false) => "--where takes a soup, and not one entry\n".into(),
            _ => return,
        };
        clap::Error::raw(ErrorKind::ArgumentConflict, message).exit()
    }

    /// The objects that an argument stands for. Each exists, unless it is a loose one.
    pub fn objects(&self, view: &View, target: &SoupOrObject) -> Result<Vec<Ref>> {
        let soup = match target {
            SoupOrObject::Soup(name) => find_soup(view, name)?,
            SoupOrObject::Object(name) => {
                let object = name.reference(view)?;
                return Ok(vec![if object.is_loose() {
                    object
                } else {
                    view.entry(object)?.reference()
                }]);
            }
        };
        let mut query = view.query(soup);
        for condition in &self.conditions {
            // With `!=` or `not`, a misspelt field would match every entry.
            if let Some(remark) = condition
                .remarks(view, soup)?
                .into_iter()
                .find(|remark| remark.doubt > Doubt::Slight)
            {
                bail!(remark.text);
            }
            query = query.matching(condition.for_query()?);
        }
        Ok(query.references()?)
    }
}
