//! All that a store holds, in a form that can be compared.

use std::collections::btree_map::{BTreeMap, Entry};
use std::io::Read;

use smolsoup::{Content, Dialect, Ref, Result, Value, View};

/// Each object, root and index by name.
pub type Contents = BTreeMap<String, String>;

/// Loose objects count only if they are reachable, since any commit may collect the others.
pub fn contents(view: &View) -> Result<Contents> {
    let mut contents = Contents::new();
    let mut held = Vec::new();
    for (name, value) in view.roots()? {
        contents.insert(format!("root {name}"), text(value, &mut held)?);
    }
    for soup in view.soups() {
        contents.insert(format!("info {}", soup.name()), text(view.info(soup)?, &mut held)?);
        for entry in view.entries(soup) {
            let entry = entry?;
            contents.insert(entry.reference().to_string(), text(entry.value(), &mut held)?);
        }
        for name in view.indexes(soup)?.iter().map(|index| index.name()) {
            let ids = view.query(soup).by_index(&name).ids()?;
            contents.insert(format!("index {name} of {}", soup.name()), format!("{ids:?}"));
        }
    }
    while let Some(loose) = held.pop() {
        if let Entry::Vacant(place) = contents.entry(loose.to_string()) {
            place.insert(object(view, loose, &mut held)?);
        }
    }
    Ok(contents)
}

/// Adds the loose objects that it keeps alive to `held`.
pub fn object(view: &View, object: Ref, held: &mut Vec<Ref>) -> Result<String> {
    let value = view.entry(object)?.value();
    if !object.is_loose() || !matches!(value.content(), Content::LongBlob(_) | Content::Blob(_)) {
        return text(value, held);
    }
    let mut bytes = Vec::new();
    view.open_blob(object.cast())?.read_to_end(&mut bytes)?;
    Ok(format!("{} bytes, with the checksum {}", bytes.len(), crc32fast::hash(&bytes)))
}

fn text(value: Value<'_>, held: &mut Vec<Ref>) -> Result<String> {
    let mut json = Vec::new();
    value.write_json(Dialect::Typed, &mut json)?;
    let json = String::from_utf8(json).unwrap();
    for after in json.split(r#"{"$ref":"@"#).skip(1) {
        held.push(format!("@{}", after.split('"').next().unwrap()).parse()?);
    }
    Ok(json)
}
