//! The defaults, and the new names of variants, that a migration's steps have been shown.
//!
//! Nothing says whether those came before a step or after it. They are kept track of, so that a value can be given to
//! a step again as it would be without them.

use std::collections::BTreeSet;

use super::described::Described;
use super::kind::Absence;
use super::upgrade::{Site, for_each_site, place_of};
use crate::error::Result;
use crate::model::OwnedValue;

#[derive(Default)]
pub(crate) struct Unplaced {
    /// The fields that have been given their defaults.
    pub(crate) defaults: BTreeSet<String>,
    /// The present names of the variants that have been given those.
    pub(crate) variants: BTreeSet<String>,
    /// The most former names that one of those has.
    most_former_names: usize,
}

impl Unplaced {
    pub(crate) fn is_empty(&self) -> bool {
        self.defaults.is_empty() && self.variants.is_empty()
    }

    /// Fills in the defaults that `value` lacks, and gives its variants their present names. Says whether there were any.
    pub(crate) fn show(&mut self, own: Described<'_>, value: &mut OwnedValue) -> Result<bool> {
        let note = |names: &mut BTreeSet<String>, name: &String| {
            if !names.contains(name) {
                names.insert(name.clone());
            }
        };
        let mut has_changed = false;
        for_each_site(own, value, &mut |site| {
            match site {
                Site::Variant(variant, name) if *name != variant.name => {
                    name.clone_from(&variant.name);
                    note(&mut self.variants, name);
                    self.most_former_names = self.most_former_names.max(variant.former_names.len());
                    has_changed = true;
                }
                Site::Variant(..) => {}
                Site::Fields(record, fields) => {
                    for member in &record.members {
                        if place_of(record, member, fields).is_none()
                            && let Some(default) = member.default()?
                        {
                            // Under a former name, a step finds it under every name.
                            let is_free = |name: &&String| record.member(name).is_none();
                            let name =
                                member.former_names.iter().find(is_free).unwrap_or(&member.name);
                            fields.push((name.clone(), default));
                            note(&mut self.defaults, &member.name);
                            has_changed = true;
                        }
                    }
                }
            }
            Ok(())
        })?;
        Ok(has_changed)
    }

    /// The forms that `value` could have had without them: one for each name that a variant has had.
    /// An earlier step may have stored them, so a field that holds just its default is taken out too.
    pub(crate) fn forms_without(
        &self,
        own: Described<'_>,
        value: &OwnedValue,
    ) -> Result<Vec<OwnedValue>> {
        let form = |round: usize| {
            let mut form = value.clone();
            for_each_site(own, &mut form, &mut |site| {
                match site {
                    Site::Variant(variant, name) if self.variants.contains(&variant.name) => {
                        let former =
                            variant.former_names.get(round).or(variant.former_names.last());
                        name.clone_from(former.unwrap_or(&variant.name));
                    }
                    Site::Variant(..) => {}
                    Site::Fields(record, fields) => {
                        for member in
                            record.members.iter().filter(|own| self.defaults.contains(&own.name))
                        {
                            let is_fixed = matches!(member.absence, Absence::Default(_));
                            if let Some(place) =
                                place_of(record, member, fields).filter(|_| is_fixed)
                                && member.default()?.as_ref() == Some(&fields[place].1)
                            {
                                fields.remove(place);
                            }
                        }
                    }
                }
                Ok(())
            })?;
            Ok(form)
        };
        (0..self.most_former_names.max(1)).map(form).collect()
    }
}
