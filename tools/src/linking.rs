//! `import --link`: turning keys into references, once all the entries are in.

use std::collections::HashMap;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use smolsoup::{OwnedValue, Path, Ref, Soup, Transaction, Value, View};

use crate::names::find_soup;
use crate::render::preview::preview;

const MAX_KEY_WIDTH: usize = 80;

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
        let targets = self.targets(tx)?;
        let mut count = 0;
        while let Some(entry) = tx.entries_in(soup, last_before + 1..).next().transpose()? {
            let (holder, found) = (entry.reference(), entry.get(&self.path));
            let count_before = count;
            let mut link = |key: Value<'_>| {
                if key.is_missing() || key.is_null() || key.as_reference().is_some() {
                    return Ok(if key.is_missing() { OwnedValue::Null } else { key.decode()? });
                }
                count += 1;
                self.target(&targets, holder, key).map(OwnedValue::Ref)
            };
            let linked = match found.as_array() {
                Some(keys) => OwnedValue::Array(keys.iter().map(link).collect::<Result<_>>()?),
                None => link(found)?,
            };
            if count > count_before {
                tx.set(holder, &self.path, &linked)?;
            }
            last_before = holder.id();
        }
        Ok(count)
    }

    fn targets(&self, view: &View) -> Result<HashMap<String, Vec<Ref>>> {
        let mut targets = HashMap::<_, Vec<_>>::new();
        for entry in view.entries(find_soup(view, &self.soup)?) {
            let entry = entry?;
            targets.entry(entry.get(&self.key).to_json()?).or_default().push(entry.reference());
        }
        Ok(targets)
    }

    fn target(
        &self,
        targets: &HashMap<String, Vec<Ref>>,
        holder: Ref,
        key: Value<'_>,
    ) -> Result<Ref> {
        let found = targets.get(&key.to_json()?).map_or(&[][..], Vec::as_slice);
        let who = match *found {
            [only] => return Ok(only),
            [] => format!("no entry of {} has", self.soup),
            [first, second, ..] => format!("both {first} and {second} have"),
        };
        let shown = preview(key, MAX_KEY_WIDTH).cut_to(MAX_KEY_WIDTH);
        bail!("cannot link {holder} at {}: {who} {} = {shown}", self.path, self.key)
    }
}
