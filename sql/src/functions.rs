//! The SQL functions that attach a store, and that follow references.

use std::io::Read;

use rusqlite::Connection;
use rusqlite::functions::{Context, FunctionFlags};
use smolsoup::{Content, Key, Ref};

use crate::cell::Cell;
use crate::error::{Error, Result};
use crate::ffi::{PerConnection, with_caller};
use crate::stores::Stores;

/// SQLite holds no longer value.
const MAX_BLOB_BYTES: u64 = 1_000_000_000;

pub(crate) fn register(connection: &Connection, stores: &PerConnection<Stores>) -> Result<()> {
    type Function = fn(&Stores, &Context<'_>) -> Result<Cell<'static>>;
    let text = FunctionFlags::SQLITE_UTF8;
    let functions: [(&str, &[i32], FunctionFlags, Function); 3] = [
        // A view or a trigger in someone else's file must not open files.
        ("smolsoup_attach", &[1, 2], text | FunctionFlags::SQLITE_DIRECTONLY, attach),
        ("smolsoup_get", &[1, 2], text, get),
        ("smolsoup_id", &[1], text | FunctionFlags::SQLITE_DETERMINISTIC, id),
    ];
    for (name, argument_counts, flags, function) in functions {
        for &count in argument_counts {
            let stores = stores.clone();
            connection.create_scalar_function(name, count, flags, move |context| {
                Ok(function(&stores, context)?)
            })?;
        }
    }
    Ok(())
}

fn argument<'c>(context: &'c Context<'_>, place: usize) -> Result<Cell<'c>> {
    if place < context.len() { Cell::of_sql(context.get_raw(place)) } else { Ok(Cell::Null) }
}

/// `smolsoup_attach(PATH [, PASSWORD])` makes a temporary table for each soup, and gives their number.
fn attach(stores: &Stores, context: &Context<'_>) -> Result<Cell<'static>> {
    let key = match &argument(context, 1)? {
        Cell::Null => None,
        Cell::Text(password) => Some(Key::password(password)),
        Cell::Blob(bytes) if let Ok(raw) = bytes[..].try_into() => Some(Key::from_bytes(raw)),
        _ => return Err(Error::refused("the second argument is a password, or a key of 32 bytes")),
    };
    let Cell::Text(path) = argument(context, 0)? else {
        return Err(Error::refused("the first argument is the path of a store"));
    };
    with_caller(context, |connection| {
        let (name, session) = stores.open(connection, &path, key)?;
        Ok(Cell::Integer(stores.attach(connection, "temp", &name, &session)? as i64))
    })
}

/// The name in `people/17`, `@17`, or the JSON of a reference.
fn name_in(reference: &str) -> Result<String> {
    if !reference.starts_with('{') {
        return Ok(reference.into());
    }
    let json = smolsoup::Dialect::Plain.read(reference).unwrap_or_default();
    let name = json.get("$ref").or(json.get("$weak")).and_then(|name| name.as_str());
    Ok(name.unwrap_or(reference).into())
}

fn no_reference() -> Error {
    Error::refused(r#"expected a reference, such as 'people/17', '@17' or '{"$ref":"people/17"}'"#)
}

/// `smolsoup_id(REFERENCE)` gives the id of its target, to join on.
fn id(_: &Stores, context: &Context<'_>) -> Result<Cell<'static>> {
    let name = match argument(context, 0)? {
        Cell::Text(reference) => name_in(&reference)?,
        id @ (Cell::Null | Cell::Integer(_)) => return Ok(id.into_owned()),
        _ => return Err(no_reference()),
    };
    let id = name.rsplit_once(['/', '@']).and_then(|(_, id)| id.parse().ok());
    id.map(Cell::Integer).ok_or_else(no_reference)
}

/// `smolsoup_get(REFERENCE [, PATH])` gives its target, or the value at a path from there.
fn get(stores: &Stores, context: &Context<'_>) -> Result<Cell<'static>> {
    let name = match argument(context, 0)? {
        Cell::Null => return Ok(Cell::Null),
        Cell::Text(reference) => name_in(&reference)?,
        _ => return Err(no_reference()),
    };
    let (session, object) = match name.rsplit_once('/') {
        Some((soup, id)) => {
            let (session, soup) = stores.with_soup(soup)?;
            (session, soup.reference(id.parse().map_err(|_| no_reference())?))
        }
        None => (stores.only()?, name.parse::<Ref>().map_err(|_| no_reference())?),
    };
    let source = session.peek()?;
    let view = source.view();
    let Some(entry) = view.get(object)? else { return Ok(Cell::Null) };
    let value = match argument(context, 1)? {
        Cell::Null => entry.value(),
        Cell::Text(path) => view.follow(entry.value(), &*path)?,
        _ => return Err(Error::refused("the second argument is a path, such as 'address.zip'")),
    };
    match value.content() {
        Content::LongBlob(len @ ..=MAX_BLOB_BYTES) => {
            let mut bytes = Vec::with_capacity(len as usize);
            view.open_blob(object.cast::<smolsoup::Blob>())?
                .read_to_end(&mut bytes)
                .map_err(smolsoup::Error::from)?;
            Ok(Cell::Blob(bytes.into()))
        }
        Content::LongBlob(_) => Err(Error::refused(format!(
            "{name} is longer than SQLite's limit of 1,000,000,000 bytes"
        ))),
        _ => Ok(Cell::of(value)?.into_owned()),
    }
}
