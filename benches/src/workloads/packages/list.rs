//! Debian's list of packages, as `apt-cache dumpavail` prints it.

use std::collections::HashMap;

/// Packages and maintainers have the ids 1, 2, 3 and so on, in the order that they come.
pub struct List {
    pub packages: Vec<Listed>,
    pub maintainers: Vec<String>,
}

pub struct Listed {
    pub name: String,
    pub section: String,
    pub installed_size: u32,
    pub maintainer: u64,
    pub description: String,
    /// Each package that `Depends` or `Pre-Depends` names, alternatives too, unless it is virtual.
    pub depends: Vec<u64>,
}

impl List {
    pub fn parse(text: &str) -> Self {
        let unfolded = text.replace("\n ", " ");
        let mut records = Vec::new();
        let mut ids = HashMap::new();
        for record in unfolded.split("\n\n") {
            let fields: HashMap<_, _> =
                record.lines().filter_map(|line| line.split_once(": ")).collect();
            if let Some(&name) = fields.get("Package").filter(|name| !ids.contains_key(*name)) {
                records.push(fields);
                ids.insert(name, records.len() as u64);
            }
        }
        let mut maintainers = Vec::new();
        let mut maintainer_ids = HashMap::new();
        let packages = records.iter().map(|fields| {
            let field = |name| fields.get(name).copied().unwrap_or_default();
            let named = [field("Depends"), field("Pre-Depends")]
                .into_iter()
                .flat_map(|all| all.split([',', '|']));
            let mut depends: Vec<_> = named
                .filter_map(|one| ids.get(one.trim().split([' ', ':']).next()?).copied())
                .collect();
            depends.sort_unstable();
            depends.dedup();
            let maintainer = *maintainer_ids.entry(field("Maintainer")).or_insert_with(|| {
                maintainers.push(field("Maintainer").to_string());
                maintainers.len() as u64
            });
            let [name, section, description] =
                ["Package", "Section", "Description"].map(|name| field(name).to_string());
            Listed {
                name,
                section,
                installed_size: field("Installed-Size").parse().unwrap_or(0),
                maintainer,
                description,
                depends,
            }
        });
        Self { packages: packages.collect(), maintainers }
    }
}
