//! The packages in smolsoup, as a program would declare them.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use smolsoup::{Aggregate, Object, Ref, Soup, Store, Traversal};

use super::list::List;
use super::{Answer, Question};

#[derive(Serialize, Deserialize, Object)]
#[soup(index(section, installed_size))]
struct Package {
    #[soup(unique)]
    name: String,
    section: String,
    installed_size: u32,
    #[soup(index)]
    maintainer: Ref<Maintainer>,
    #[soup(search)]
    description: String,
    depends: Vec<Dependency>,
}

#[derive(Serialize, Deserialize, Object)]
struct Dependency {
    #[soup(index)]
    target: Ref<Package>,
}

#[derive(Serialize, Deserialize, Object)]
struct Maintainer {
    #[soup(unique)]
    name: String,
}

pub struct Ours {
    store: Store,
    packages: Soup<Package>,
}

impl Ours {
    pub fn load(folder: &Path, list: &List) -> Result<Self> {
        let store = Store::create(folder.join("packages.soup"))?;
        let packages = store.declare("packages")?;
        let maintainers = store.declare("maintainers")?;
        let mut tx = store.write()?;
        for name in &list.maintainers {
            tx.add(maintainers, &Maintainer { name: name.clone() })?;
        }
        for listed in &list.packages {
            let package = Package {
                name: listed.name.clone(),
                section: listed.section.clone(),
                installed_size: listed.installed_size,
                maintainer: maintainers.reference(listed.maintainer),
                description: listed.description.clone(),
                depends: listed
                    .depends
                    .iter()
                    .map(|&id| Dependency { target: packages.reference(id) })
                    .collect(),
            };
            tx.add(packages, &package)?;
        }
        tx.commit()?;
        Ok(Self { store, packages })
    }

    pub fn ask(&self, question: Question) -> Result<Answer> {
        let view = self.store.read()?;
        let package = Package::fields();
        let all = view.query(self.packages);
        let needed = package.depends().any().target();
        let named = |name| {
            anyhow::Ok(
                all.clone()
                    .eq(package.name(), name)
                    .first()?
                    .context("no such package")?
                    .reference(),
            )
        };
        let query = match question {
            Question::Below(name) => {
                all.clone().reached(&Traversal::from(named(name)?).along(needed))
            }
            Question::Above(name) => {
                all.clone().reached(&Traversal::to(named(name)?).along(needed))
            }
            Question::NeedsOneBy(name) => all.matching(needed.maintainer().name().eq(name)),
            Question::InSections([a, b]) => {
                all.matching(package.section().eq(a).or(package.section().eq(b)))
            }
            Question::SizeBySection => {
                let groups =
                    all.group_by(package.section(), [Aggregate::sum(package.installed_size())])?;
                return Ok(Answer::Totals(
                    groups
                        .iter()
                        .map(|group| Ok((group.key()?, group.value(0)?)))
                        .collect::<Result<_>>()?,
                ));
            }
        };
        Ok(Answer::Ids(query.ids()?))
    }

    pub fn search(&self, text: &str) -> Result<Vec<u64>> {
        Ok(self.store.read()?.query(self.packages).search(text).limit(10).ids()?)
    }

    /// Commits a package like the first.
    pub fn add(&self, name: &str, description: &str) -> Result<()> {
        let mut tx = self.store.write()?;
        let first = tx.entry(self.packages.reference(1))?.load()?;
        tx.add(
            self.packages,
            &Package {
                name: name.into(),
                description: description.into(),
                depends: Vec::new(),
                ..first
            },
        )?;
        Ok(tx.commit()?)
    }
}
