//! Typed fields, and the soups that a struct describes.

mod dead_links;
mod described;
mod fields;
mod kinds;
mod migration_costs;
mod migrations;
mod orders;
mod rules;
mod sets;

/// What an error prints.
fn refusal<T: std::fmt::Debug>(result: smolsoup::Result<T>) -> String {
    result.unwrap_err().to_string()
}
