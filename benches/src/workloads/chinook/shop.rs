//! The same data in smolsoup, as a program would declare it. A row's id is its entry's.

use std::path::Path;

use anyhow::{Result, ensure};
use chrono::NaiveDateTime;
use rusqlite::{Connection, Row};
use rust_decimal::Decimal;
use serde::{Deserialize, Serialize};
use smolsoup::{Object, Ref, Soup, Store, Transaction};

#[derive(Serialize, Deserialize, Object)]
pub struct Genre {
    pub name: String,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Employee {
    pub name: String,
    #[soup(on_remove = refuse)]
    pub boss: Option<Ref<Employee>>,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Artist {
    #[soup(index)]
    pub name: String,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Album {
    pub title: String,
    #[soup(on_remove = refuse)]
    pub artist: Ref<Artist>,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Track {
    #[soup(unique)]
    pub code: u64,
    #[soup(index)]
    pub name: String,
    #[soup(on_remove = refuse)]
    pub album: Ref<Album>,
    #[soup(on_remove = refuse)]
    pub genre: Ref<Genre>,
    #[soup(index)]
    pub composer: Option<String>,
    #[soup(index)]
    pub milliseconds: u32,
    pub bytes: u32,
    pub price: Decimal,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Customer {
    pub name: String,
    pub company: Option<String>,
    pub city: String,
    #[soup(index)]
    pub country: String,
    #[soup(unique)]
    pub email: String,
    #[soup(on_remove = refuse)]
    pub agent: Ref<Employee>,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Invoice {
    #[soup(on_remove = remove_holder)]
    pub customer: Ref<Customer>,
    #[soup(index)]
    pub date: NaiveDateTime,
    pub address: String,
    pub city: String,
    pub country: String,
    pub total: Decimal,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Line {
    #[soup(on_remove = remove_holder)]
    pub invoice: Ref<Invoice>,
    #[soup(on_remove = refuse)]
    pub track: Ref<Track>,
    pub price: Decimal,
    pub quantity: u32,
}

#[derive(Serialize, Deserialize, Object)]
pub struct Playlist {
    pub name: String,
    #[soup(on_remove = refuse)]
    pub tracks: Vec<Ref<Track>>,
}

pub struct Shop {
    pub store: Store,
    pub genres: Soup<Genre>,
    pub employees: Soup<Employee>,
    pub artists: Soup<Artist>,
    pub albums: Soup<Album>,
    pub tracks: Soup<Track>,
    pub customers: Soup<Customer>,
    pub invoices: Soup<Invoice>,
    pub lines: Soup<Line>,
    pub playlists: Soup<Playlist>,
}

impl Shop {
    pub fn load(sqlite: &Connection, folder: &Path) -> Result<Self> {
        let store = Store::create(folder.join("chinook.soup"))?;
        let shop = Self {
            genres: store.declare("genres")?,
            employees: store.declare("employees")?,
            artists: store.declare("artists")?,
            albums: store.declare("albums")?,
            tracks: store.declare("tracks")?,
            customers: store.declare("customers")?,
            invoices: store.declare("invoices")?,
            lines: store.declare("lines")?,
            playlists: store.declare("playlists")?,
            store,
        };
        let mut copying = Copying { sqlite, tx: shop.store.write()? };
        copying.table(shop.genres, |row| Ok(Genre { name: row.get("name")? }))?;
        copying.table(shop.employees, |row| {
            Ok(Employee {
                name: row.get("name")?,
                boss: row
                    .get::<_, Option<u32>>("boss")?
                    .map(|id| shop.employees.reference(id.into())),
            })
        })?;
        copying.table(shop.artists, |row| Ok(Artist { name: row.get("name")? }))?;
        copying.table(shop.albums, |row| {
            Ok(Album { title: row.get("title")?, artist: target(row, "artist", shop.artists)? })
        })?;
        copying.table(shop.tracks, |row| {
            Ok(Track {
                code: row.get::<_, u32>("code")?.into(),
                name: row.get("name")?,
                album: target(row, "album", shop.albums)?,
                genre: target(row, "genre", shop.genres)?,
                composer: row.get("composer")?,
                milliseconds: row.get("milliseconds")?,
                bytes: row.get("bytes")?,
                price: amount(row, "price")?,
            })
        })?;
        copying.table(shop.customers, |row| {
            Ok(Customer {
                name: row.get("name")?,
                company: row.get("company")?,
                city: row.get("city")?,
                country: row.get("country")?,
                email: row.get("email")?,
                agent: target(row, "agent", shop.employees)?,
            })
        })?;
        copying.table(shop.invoices, |row| {
            Ok(Invoice {
                customer: target(row, "customer", shop.customers)?,
                date: row.get::<_, String>("date")?.parse()?,
                address: row.get("address")?,
                city: row.get("city")?,
                country: row.get("country")?,
                total: amount(row, "total")?,
            })
        })?;
        copying.table(shop.lines, |row| {
            Ok(Line {
                invoice: target(row, "invoice", shop.invoices)?,
                track: target(row, "track", shop.tracks)?,
                price: amount(row, "price")?,
                quantity: row.get("quantity")?,
            })
        })?;
        let mut listed = sqlite.prepare("SELECT track FROM listed WHERE playlist = ?")?;
        copying.table(shop.playlists, |row| {
            let tracks = listed.query_and_then([row.get::<_, u32>("id")?], |own| {
                target(own, "track", shop.tracks)
            })?;
            Ok(Playlist { name: row.get("name")?, tracks: tracks.collect::<Result<_>>()? })
        })?;
        copying.tx.commit()?;
        Ok(shop)
    }
}

struct Copying<'c> {
    sqlite: &'c Connection,
    tx: Transaction,
}

impl Copying<'_> {
    fn table<T: Serialize>(
        &mut self,
        soup: Soup<T>,
        mut entry: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<()> {
        let mut statement =
            self.sqlite.prepare(&format!("SELECT * FROM {} ORDER BY id", soup.name()))?;
        let mut rows = statement.query([])?;
        while let Some(row) = rows.next()? {
            ensure!(
                self.tx.add(soup, &entry(row)?)? == target(row, "id", soup)?,
                "the ids have a gap"
            );
        }
        Ok(())
    }
}

fn target<T>(row: &Row<'_>, column: &str, soup: Soup<T>) -> Result<Ref<T>> {
    Ok(soup.reference(row.get::<_, u32>(column)?.into()))
}

fn amount(row: &Row<'_>, column: &str) -> Result<Decimal> {
    Ok(Decimal::new((row.get::<_, f64>(column)? * 100.0).round() as i64, 2))
}
