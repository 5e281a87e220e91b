//! `import --link`: turning keys into references, once all the entries are in.
//!
//! Keys are looked up through an index that is dropped before the commit, so memory does not grow
//! with the number of entries, and "equals" means what it does in a query.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use smolsoup::heap::Heap;
use smolsoup::{Index, OwnedValue, Path, Ref, Soup, Transaction, View};

use crate::interrupt;
use crate::names::find_soup;
use crate::render::preview::preview;

const MAX_KEY_WIDTH: usize = 80;
/// A name that no index of a user's will have.
const INDEX_NAME: &str = "\0linking";

/// `PATH=SOUP:KEYPATH`.
#[derive(Clone, Debug)]
pub struct Link {
    pub path: Path,
    soup: String,
    key: Path,
}

impl FromStr for Link {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        // A quoted key can hold `=`, so the path ends at the first one that completes it.
        let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
        let parsed =
            splits.find_map(|(path, target)| Some((path.parse().ok()?, target.split_once(':')?)));
        let (path, (soup, key)) = parsed
            .ok_or_else(|| anyhow!("expected PATH=SOUP:KEYPATH, such as boss=people:email"))?;
        Ok(Self { path, soup: soup.into(), key: key.parse()? })
    }
}

impl Link {
    /// Links the entries of `soup` after the id `last_before`, and says how many links that made.
    pub fn apply(&self, tx: &mut Transaction, soup: Soup, mut last_before: u64) -> Result<u64> {
        let targets = find_soup(tx, &self.soup)?;
        tx.add_index(targets, Index::on(&self.key).named(INDEX_NAME))?;
        let mut count = 0;
        while let Some(entry) = tx.entries_in(soup, last_before + 1..).next().transpose()? {
            interrupt::check()?;
            let (holder, found) = (entry.reference(), entry.get(&self.path));
            last_before = holder.id();
            let mut value: OwnedValue = found.decode::<Option<_>>()?.unwrap_or_default();
            let keys = match &mut value {
                OwnedValue::Array(elements) => elements.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            let count_before = count;
            for key in keys {
                if !matches!(key, OwnedValue::Null | OwnedValue::Ref(_) | OwnedValue::Weak(_)) {
                    *key = self.find(tx, targets, holder, key)?.into();
                    count += 1;
                }
            }
            if count > count_before {
                tx.set(holder, &self.path, &value)?;
            }
        }
        tx.drop_index(targets, INDEX_NAME)?;
        Ok(count)
    }

    fn find(&self, view: &View, targets: Soup, holder: Ref, key: &OwnedValue) -> Result<Ref> {
        let Self { path, soup, key: key_path } = self;
        let who = match view.query(targets).eq(key_path, key).limit(2).references()?[..] {
            [only] => return Ok(only),
            [] => format!("no entry of {soup} has"),
            [first, second, ..] => format!("both {first} and {second} have"),
        };
        let shown = preview(Heap::from_value(key)?.root(), MAX_KEY_WIDTH).cut_to(MAX_KEY_WIDTH);
        bail!("cannot link {holder} at {path}: {who} {key_path} = {shown}")
    }
}
