//! A value on one line.
//!
//! The work is bounded by the line's width, however large, deep or malformed the value is.

use smolsoup::{Content, Entry, Ref, Value, View};

use crate::parts::{Place, part_count, parts};
use crate::text::{Line, Role, counted, size};

/// The keys that most often say what an object is, best first.
const TITLE_KEYS: [&str; 6] = ["name", "Name", "title", "Title", "label", "Label"];
const MAX_TITLE_WIDTH: usize = 40;
const MAX_FIELDS_SEARCHED: usize = 16;

/// As much of `value` as fits, and a little more if that is not all of it.
pub fn preview(value: Value<'_>, width: usize) -> Line {
    let mut line = Line::default();
    write_value(&mut line, value, width);
    line
}

/// The key or index of a part, with what parts it from the value.
pub fn label(place: Place<'_>, width: usize) -> Line {
    let mut line = Line::default();
    write_place(&mut line, place, width);
    line.cut_to(width).and(Role::Faint, ": ")
}

/// `12 elements`.
pub fn extent(container: Value<'_>) -> String {
    counted(part_count(container) as u64, part_noun(container))
}

pub fn part_noun(container: Value<'_>) -> &'static str {
    if container.as_array().is_some() { "element" } else { "key" }
}

/// A few words that tell an object from others like it: its name, or else its first string.
pub fn title(object: Value<'_>) -> Line {
    let holder = title_key(object).map_or(object, |key| object.get(key));
    let mut fields = parts(holder).take(MAX_FIELDS_SEARCHED).map(|(_, part)| part);
    let text = fields.find(|part| part.as_str().is_some());
    preview(text.unwrap_or(holder), MAX_TITLE_WIDTH).cut_to(MAX_TITLE_WIDTH)
}

/// A [`preview`] for a list of objects. It starts with the title if that would come later.
pub fn headline(object: Value<'_>, width: usize) -> Line {
    let first_key = object.as_dict().and_then(|dict| dict.keys().next());
    match title_key(object) {
        Some(key) if first_key != Some(key) => {
            title(object).and(Role::Plain, " ").then(preview(object, width))
        }
        _ => preview(object, width),
    }
}

fn title_key(object: Value<'_>) -> Option<&'static str> {
    TITLE_KEYS.into_iter().find(|&key| !object.get(key).is_missing())
}

/// The object that a reference leads to, or a word on why there is none to show.
pub fn target(view: &View, reference: Ref) -> Result<Entry<'_>, Line> {
    match view.get(reference) {
        Ok(Some(object)) => Ok(object),
        Ok(None) => Err(Line::of(Role::Problem, "gone")),
        Err(_) => Err(Line::of(Role::Problem, "damaged")),
    }
}

/// Like [`preview`], but a reference also says what it leads to.
pub fn preview_with_target(view: &View, value: Value<'_>, width: usize) -> Line {
    let line = preview(value, width);
    let Some(reference) = value.as_reference() else { return line };
    let about = target(view, reference).map_or_else(|why| why, |object| title(object.value()));
    line.and(Role::Plain, " ").then(about)
}

fn write_value(line: &mut Line, value: Value<'_>, width: usize) {
    match value.content() {
        Content::Array(_) => write_parts(line, value, ['[', ']'], width),
        Content::Dict(_) | Content::Pairs(_) => write_parts(line, value, ['{', '}'], width),
        Content::String(text) => line.push(Role::String, quoted(text, width)),
        Content::Symbol(text) => {
            line.push(Role::Constant, format_args!("#{}", quoted(text, width)))
        }
        Content::Int(_) | Content::BigInt(_) | Content::Decimal(_) => {
            line.push(Role::Number, value)
        }
        Content::F64(x) => line.push(Role::Number, format_args!("{x:?}")),
        Content::F32(x) => line.push(Role::Number, format_args!("{x:?}f32")),
        Content::Blob(bytes) => write_blob(line, bytes.len() as u64),
        Content::LongBlob(bytes) => write_blob(line, bytes),
        Content::Ref(target) => line.push(Role::Reference, format_args!("→ {target}")),
        Content::Weak(target) => line.push(Role::Reference, format_args!("weak → {target}")),
        Content::SomeNull(depth) => {
            let open = "Some(".repeat(depth.into());
            let close = ")".repeat(depth.into());
            line.push(Role::Constant, format_args!("{open}null{close}"));
        }
        Content::Invalid | Content::Missing => line.push(Role::Problem, "<malformed>"),
        _ => line.push(Role::Constant, value),
    }
}

fn write_parts(line: &mut Line, container: Value<'_>, [open, close]: [char; 2], width: usize) {
    line.push(Role::Faint, open);
    for (position, (place, part)) in parts(container).enumerate() {
        if line.width() > width {
            return;
        }
        line.push(Role::Faint, if position > 0 { ", " } else { "" });
        if !matches!(place, Place::Index(_)) {
            write_place(line, place, width);
            line.push(Role::Faint, ": ");
        }
        write_value(line, part, width);
    }
    line.push(Role::Faint, close);
}

fn write_place(line: &mut Line, place: Place<'_>, width: usize) {
    let is_plain = |c: char| c.is_alphanumeric() || "_-$@. ".contains(c);
    match place {
        Place::Key(key) if !key.is_empty() && key.trim() == key && key.chars().all(is_plain) => {
            line.push(Role::Key, start_of(key, width));
        }
        Place::Key(key) => line.push(Role::Key, quoted(key, width)),
        Place::Index(index) => line.push(Role::Faint, index),
        Place::Other(key) => write_value(line, key, width),
    }
}

fn write_blob(line: &mut Line, bytes: u64) {
    line.push(Role::Constant, format_args!("<blob of {}>", size(bytes)));
}

fn quoted(text: &str, width: usize) -> String {
    format!("\"{}\"", start_of(text, width).replace('\\', "\\\\").replace('"', "\\\""))
}

/// Enough of `text` to overfill `width` columns, even with several combining marks to a column.
fn start_of(text: &str, width: usize) -> &str {
    &text[..text.floor_char_boundary(width.saturating_add(1).saturating_mul(16))]
}
