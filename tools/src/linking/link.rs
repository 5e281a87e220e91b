//! `import --link`: where keys stand that are to become references.

use std::str::FromStr;

use anyhow::{Result, anyhow};
use smolsoup::{OwnedValue, Path, Step};

/// `PATH=SOUP:KEYPATH`.
#[derive(Clone, Debug)]
pub struct Link {
    pub path: Path,
    pub soup: String,
    pub key: Path,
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

/// What becomes of a value that matches no entry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Unmatched {
    /// Nothing is imported
    #[default]
    Error,
    /// It stays as it is
    Keep,
    /// It becomes null
    Null,
}

impl Link {
    /// Shows `visit` each value at the path, or each element of an array there, that is no reference yet.
    pub(super) fn for_each_key(
        &self,
        entry: &mut OwnedValue,
        visit: &mut dyn FnMut(&mut OwnedValue) -> Result<()>,
    ) -> Result<()> {
        descend(entry, &self.path.steps().collect::<Vec<_>>(), &mut |found| {
            let keys = match found {
                OwnedValue::Array(elements) => elements.as_mut_slice(),
                single => std::slice::from_mut(single),
            };
            keys.iter_mut()
                .filter(|key| {
                    !matches!(key, OwnedValue::Null | OwnedValue::Ref(_) | OwnedValue::Weak(_))
                })
                .try_for_each(&mut *visit)
        })
    }
}

fn descend(
    value: &mut OwnedValue,
    steps: &[Step<'_>],
    visit: &mut dyn FnMut(&mut OwnedValue) -> Result<()>,
) -> Result<()> {
    let Some((&step, rest)) = steps.split_first() else { return visit(value) };
    let inside = match (step, value) {
        (Step::Each, OwnedValue::Array(all)) => {
            return all.iter_mut().try_for_each(|one| descend(one, rest, visit));
        }
        (Step::Index(index), OwnedValue::Array(all)) => all.get_mut(index),
        (Step::Key(key), value) => value.get_mut(key),
        (Step::Tagged(key, tag), value) => {
            Some(value).filter(|value| value.get(key).and_then(OwnedValue::as_str) == Some(tag))
        }
        _ => None,
    };
    inside.map_or(Ok(()), |inside| descend(inside, rest, visit))
}
