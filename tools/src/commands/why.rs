//! `smolsoup why`.

use std::path::PathBuf;

use anyhow::Result;
use smolsoup::{Error, Holder, Referrer, Store, View};

use crate::console;
use crate::names::ObjectName;
use crate::render::preview::{target, title};
use crate::text::{Line, Role, counted};

const EXAMPLES: &str = "\
This reads the whole store. For an object that is gone, it lists the references that are left, and \
fails.

Examples:
  smolsoup why team.soup people/17
  smolsoup why team.soup @3";

/// Show who refers to an object, and what keeps it alive
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Why {
    /// The store's file
    store: PathBuf,
    /// An entry, or @ID for a loose object
    #[arg(value_name = "SOUP/ID")]
    object: ObjectName,
}

impl Why {
    pub fn run(self) -> Result<()> {
        let snapshot = Store::open_read_only(&self.store)?.read()?;
        let object = self.object.reference(&snapshot)?;
        let exists = snapshot.contains(object)?;
        let name = Line::of(Role::Reference, object);
        let mut lines = Vec::new();
        match snapshot.why_alive(object)? {
            None if !exists => {}
            None => lines.push(name.and(Role::Plain, " is unreachable, and will be collected.")),
            Some(chain) if chain.is_empty() => {
                lines.push(name.and(Role::Plain, " is an entry, so it lives until it is deleted."));
            }
            Some(chain) => {
                lines.push(name.and(Role::Plain, " is kept alive by this chain:"));
                lines.extend(chain.iter().map(|link| described(&snapshot, link)));
            }
        }
        let referrers = snapshot.referrers(object)?;
        if !referrers.is_empty() {
            lines.push(format!("{} to it:", counted(referrers.len() as u64, "reference")).into());
        } else if exists {
            lines.push(Line::of(Role::Plain, "Nothing refers to it."));
        }
        console::print(
            lines.into_iter().chain(referrers.iter().map(|link| described(&snapshot, link))),
        )?;
        if exists { Ok(()) } else { Err(Error::NoSuchObject(object).into()) }
    }
}

fn described(view: &View, referrer: &Referrer) -> Line {
    let line = Line::of(Role::Reference, format_args!("  {referrer}"));
    match referrer.holder {
        Holder::Object(holder) => {
            let about = target(view, holder).map_or_else(|why| why, |holder| title(holder.value()));
            line.and(Role::Plain, "  ").then(about)
        }
        Holder::Root(_) => line,
    }
}
