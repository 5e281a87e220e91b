//! Three releases of one program. The second renames a field and doubles a counter, and the third makes entries in a step.

use smolsoup::{OwnedValue, Schema, Soup, Steps, value};

macro_rules! release {
    ($module:ident, $title:ident, { $($more:tt)* }) => {
        pub mod $module {
            use std::collections::{BTreeMap, BTreeSet};

            use serde::{Deserialize, Serialize};
            use smolsoup::{Blob, Object, Ref};

            #[derive(Serialize, Deserialize, Object)]
            pub struct Folder {
                label: String,
                #[soup(unique)]
                name: String,
                #[soup(on_remove = remove_holder)]
                parent: Option<Ref<Folder>>,
                $($more)*
            }

            #[derive(Serialize, Deserialize, Object)]
            pub struct Note {
                label: String,
                #[soup(index)]
                $title: String,
                #[soup(merge = text, search)]
                body: String,
                #[soup(merge = counter)]
                views: u32,
                #[soup(on_remove = remove_holder)]
                folder: Option<Ref<Folder>>,
                #[soup(on_remove = clear)]
                see_also: Vec<Ref<Note>>,
                #[soup(on_remove = refuse)]
                source: Option<Ref<Note>>,
                tags: BTreeSet<String>,
                items: Vec<String>,
                properties: BTreeMap<String, String>,
                outline: Vec<Ref<Node>>,
                file: Option<Ref<Blob>>,
            }

            #[derive(Serialize, Deserialize, Object)]
            pub struct Node {
                label: String,
                text: String,
                children: Vec<Ref<Node>>,
            }

            #[derive(Serialize, Deserialize, Object)]
            pub struct Bookmark {
                secret: String,
                #[soup(on_remove = remove_holder)]
                note: Ref<Note>,
                draft: Ref<Node>,
            }
        }
    };
}

release!(first, title, {});
release!(second, heading, {});
release!(third, heading, { card: Option<Ref<super::Card>> });

#[derive(serde::Serialize, serde::Deserialize, smolsoup::Object)]
pub struct Card {
    label: String,
}

pub const LAST_RELEASE: u32 = 3;

pub fn title_in(release: u32) -> &'static str {
    if release == 1 { "title" } else { "heading" }
}

/// What one view counts for in the end.
pub fn worth_of_view_in(release: u32) -> u64 {
    if release == 1 { 2 } else { 1 }
}

pub fn schema(release: u32) -> Schema<'static> {
    let steps = Steps::new().rename(1, "title", "heading").step(1, |note, _| {
        let views = note.get("views").and_then(OwnedValue::as_i64).unwrap();
        note.insert("views", 2 * views);
        Ok(())
    });
    macro_rules! soups_of {
        ($module:ident) => {
            Schema::new()
                .soup::<$module::Folder>("folders")
                .soup::<$module::Note>("notes")
                .soup::<$module::Bookmark>("bookmarks")
        };
    }
    match release {
        1 => soups_of!(first),
        2 => soups_of!(second).steps("notes", steps),
        _ => soups_of!(third).soup::<Card>("cards").steps("notes", steps).store_step(2, |tx| {
            let (folders, cards): (Soup, Soup) = (tx.soup("folders")?, tx.soup("cards")?);
            for folder in tx.query(folders).references()? {
                let label = format!("card of {}", tx.entry(folder)?.get("label").as_str().unwrap());
                let card = tx.add(cards, &value!({"label": label}))?;
                tx.set(folder, "card", card)?;
            }
            Ok(())
        }),
    }
}
