//! Each statement in SQL, and as a program would put it to smolsoup.

use anyhow::Result;
use chrono::{Months, NaiveDateTime};
use rust_decimal::Decimal;
use smolsoup::{
    Aggregate, Condition, Descending, Entry, Group, Grouping, Object, Query, Ref, Transaction,
    Traversal, View,
};

use super::rows::Rows;
use super::shop::{Album, Artist, Customer, Employee, Genre, Invoice, Line, Playlist, Shop, Track};

pub struct Statement {
    pub name: &'static str,
    pub sql: &'static str,
    /// The table of which a different id is the parameter each time.
    pub picks: &'static str,
    pub ours: Ours,
}

pub enum Ours {
    Read(fn(&Shop, &View, u64, &mut Rows) -> Result<()>),
    /// It gives the number of entries that the statement itself has changed.
    Write(fn(&Shop, &mut Transaction, u64) -> Result<u64>),
}

pub const STATEMENTS: &[Statement] = &[
    // Lookups and filters
    Statement {
        name: "by-unique-text",
        sql: "SELECT name FROM customers WHERE email = ?1 || '@example.org'",
        picks: "customers",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(
                rows,
                view.query(shop.customers)
                    .eq(Customer::fields().email(), format!("{id}@example.org")),
                |own| own.get(Customer::fields().name()),
            )
        }),
    },
    Statement {
        name: "by-unique-number",
        sql: "SELECT name FROM tracks WHERE code = 7 * ?1",
        picks: "tracks",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(rows, view.query(shop.tracks).eq(Track::fields().code(), 7 * id), |own| {
                own.get(Track::fields().name())
            })
        }),
    },
    Statement {
        name: "in-1000-keys",
        sql: "SELECT name FROM tracks WHERE code IN (WITH RECURSIVE n (k) AS (SELECT 0 UNION ALL
              SELECT k + 1 FROM n WHERE k < 999) SELECT 7 * (?1 + 131 * k) FROM n)",
        picks: "customers",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(
                rows,
                view.query(shop.tracks)
                    .is_in(Track::fields().code(), (0..1000).map(|k| 7 * (id + 131 * k))),
                |own| own.get(Track::fields().name()),
            )
        }),
    },
    Statement {
        name: "prefix",
        sql: "SELECT name FROM tracks WHERE name >= 'Love Me' AND name < 'Love Mf'",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            texts(rows, view.query(shop.tracks).prefix(Track::fields().name(), "Love Me"), |own| {
                own.get(Track::fields().name())
            })
        }),
    },
    Statement {
        name: "substring",
        sql: "SELECT count(*) FROM tracks WHERE instr(composer, 'Page')",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.tracks).contains(Track::fields().composer(), "Page").count()?,
            )
        }),
    },
    Statement {
        name: "count-all",
        sql: "SELECT count(*) FROM lines",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| number(rows, view.query(shop.lines).count()?)),
    },
    Statement {
        name: "count-range",
        sql: "SELECT count(*) FROM tracks WHERE milliseconds BETWEEN 200000 AND 300000",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.tracks)
                    .range(Track::fields().milliseconds(), 200_000..=300_000)
                    .count()?,
            )
        }),
    },
    Statement {
        name: "count-null",
        sql: "SELECT count(*) FROM tracks WHERE composer IS NULL",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.tracks).matching(Track::fields().composer().is_none()).count()?,
            )
        }),
    },
    Statement {
        name: "count-unindexed",
        sql: "SELECT count(*) FROM tracks WHERE price > 1 AND bytes > 300000000",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.tracks)
                    .gt(Track::fields().price(), Decimal::ONE)
                    .gt(Track::fields().bytes(), 300_000_000)
                    .count()?,
            )
        }),
    },
    Statement {
        name: "two-indexes",
        sql: "SELECT name FROM tracks WHERE genre = 2 AND milliseconds > 600000",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            texts(
                rows,
                view.query(shop.tracks)
                    .eq(Track::fields().genre(), shop.genres.reference(2))
                    .gt(Track::fields().milliseconds(), 600_000),
                |own| own.get(Track::fields().name()),
            )
        }),
    },
    Statement {
        name: "either",
        sql: "SELECT count(*) FROM tracks WHERE composer = 'U2' OR milliseconds < 30000",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let track = Track::fields();
            number(
                rows,
                view.query(shop.tracks)
                    .matching(track.composer().eq("U2").or(track.milliseconds().lt(30_000)))
                    .count()?,
            )
        }),
    },
    Statement {
        name: "first-of-many",
        sql: "SELECT count(*) FROM (SELECT 1 FROM tracks WHERE milliseconds >= 60000 LIMIT 1)",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.tracks)
                    .ge(Track::fields().milliseconds(), 60_000)
                    .first()?
                    .is_some(),
            )
        }),
    },
    Statement {
        name: "max-of-key",
        sql: "SELECT max(code) FROM tracks",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.tracks).max::<u64>(Track::fields().code())?.unwrap_or_default(),
            )
        }),
    },
    // Joins from either end
    Statement {
        name: "tracks-of-album",
        sql: "SELECT name FROM tracks WHERE album = ?1",
        picks: "albums",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(
                rows,
                view.query(shop.tracks).eq(Track::fields().album(), shop.albums.reference(id)),
                |own| own.get(Track::fields().name()),
            )
        }),
    },
    Statement {
        name: "invoice-with-names",
        sql: "SELECT t.name, a.title FROM lines l JOIN tracks t ON t.id = l.track JOIN albums a
              ON a.id = t.album WHERE l.invoice = ?1",
        picks: "invoices",
        ours: Ours::Read(|shop, view, id, rows| {
            let track = Line::fields().track();
            for line in
                view.query(shop.lines).eq(Line::fields().invoice(), shop.invoices.reference(id))
            {
                let line = line?;
                rows.text(line.get(track.name())?.unwrap_or_default())
                    .text(line.get(track.album().title())?.unwrap_or_default())
                    .end();
            }
            Ok(())
        }),
    },
    Statement {
        name: "tracks-of-artist",
        sql: "SELECT t.name FROM tracks t JOIN albums a ON a.id = t.album JOIN artists r ON r.id
              = a.artist WHERE r.name = 'Iron Maiden ' || ?1",
        picks: "genres",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(
                rows,
                view.query(shop.tracks)
                    .eq(Track::fields().album().artist().name(), format!("Iron Maiden {id}")),
                |own| own.get(Track::fields().name()),
            )
        }),
    },
    Statement {
        name: "lines-of-customer",
        sql: "SELECT l.id FROM lines l JOIN invoices i ON i.id = l.invoice JOIN customers c ON
              c.id = i.customer WHERE c.email = ?1 || '@example.org'",
        picks: "customers",
        ours: Ours::Read(|shop, view, id, rows| {
            ids(
                rows,
                view.query(shop.lines)
                    .eq(Line::fields().invoice().customer().email(), format!("{id}@example.org")),
            )
        }),
    },
    Statement {
        name: "lines-of-one-minute",
        sql: "SELECT l.id FROM lines l JOIN invoices i ON i.id = l.invoice WHERE i.date >=
              '2021-01-01T00:00:00' AND i.date < '2021-01-01T00:01:00'",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let date = Line::fields().invoice().date();
            ids(
                rows,
                view.query(shop.lines)
                    .ge(date, time("2021-01-01T00:00:00")?)
                    .lt(date, time("2021-01-01T00:01:00")?),
            )
        }),
    },
    Statement {
        name: "sales-of-country",
        sql: "SELECT sum(l.price) FROM lines l JOIN invoices i ON i.id = l.invoice JOIN customers
              c ON c.id = i.customer WHERE c.country = 'Norway'",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            amount(
                rows,
                view.query(shop.lines)
                    .eq(Line::fields().invoice().customer().country(), "Norway")
                    .sum(Line::fields().price())?,
            )
        }),
    },
    Statement {
        name: "both-ends",
        sql: "SELECT count(*) FROM lines l JOIN invoices i ON i.id = l.invoice JOIN tracks t ON
              t.id = l.track WHERE i.date >= '2025-10-01' AND t.genre = 1",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let line = Line::fields();
            let recent =
                view.query(shop.lines).ge(line.invoice().date(), time("2025-10-01T00:00:00")?);
            number(rows, recent.eq(line.track().genre(), shop.genres.reference(1)).count()?)
        }),
    },
    Statement {
        name: "unindexed-far-end",
        sql: "SELECT count(*) FROM lines l JOIN invoices i ON i.id = l.invoice WHERE i.city =
              'Paris'",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.lines).eq(Line::fields().invoice().city(), "Paris").count()?,
            )
        }),
    },
    Statement {
        name: "playlists-of-track",
        sql: "SELECT p.name FROM playlists p JOIN listed ON playlist = p.id WHERE track = ?1",
        picks: "tracks",
        ours: Ours::Read(|shop, view, id, rows| {
            let playlist = Playlist::fields();
            texts(
                rows,
                view.query(shop.playlists).has(playlist.tracks(), shop.tracks.reference(id)),
                |own| own.get(playlist.name()),
            )
        }),
    },
    Statement {
        name: "tracks-of-playlist",
        sql: "SELECT t.name FROM tracks t JOIN listed ON track = t.id WHERE playlist = 18 * ?1 -
              1",
        picks: "genres",
        ours: Ours::Read(|shop, view, id, rows| {
            for name in view
                .entry(shop.playlists.reference(18 * id - 1))?
                .get(Playlist::fields().tracks().any().name())?
            {
                rows.text(name).end();
            }
            Ok(())
        }),
    },
    Statement {
        name: "staff-below",
        sql: "WITH RECURSIVE below (id) AS (SELECT id FROM employees WHERE boss = 1 UNION SELECT
              e.id FROM employees e JOIN below ON e.boss = below.id) SELECT id FROM below",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let below = Traversal::to(shop.employees.reference(1)).along(Employee::fields().boss());
            ids(rows, view.query(shop.employees).reached(&below))
        }),
    },
    // Semi-joins and anti-joins
    Statement {
        name: "was-ever-sold",
        sql: "SELECT count(*) FROM tracks t WHERE code = 7 * ?1 AND EXISTS (SELECT 1 FROM lines
              WHERE track = t.id)",
        picks: "tracks",
        ours: Ours::Read(|shop, view, id, rows| {
            number(
                rows,
                view.query(shop.tracks)
                    .eq(Track::fields().code(), 7 * id)
                    .referred_by(&Query::on(shop.lines), Line::fields().track())
                    .count()?,
            )
        }),
    },
    Statement {
        name: "never-sold",
        sql: "SELECT count(*) FROM tracks t WHERE NOT EXISTS (SELECT 1 FROM lines WHERE track =
              t.id)",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            number(
                rows,
                view.query(shop.tracks)
                    .matching(!Condition::referred_by(
                        &Query::on(shop.lines),
                        Line::fields().track(),
                    ))
                    .count()?,
            )
        }),
    },
    Statement {
        name: "unsold-of-album",
        sql: "SELECT count(*) FROM tracks t WHERE album = ?1 AND NOT EXISTS (SELECT 1 FROM lines
              WHERE track = t.id)",
        picks: "albums",
        ours: Ours::Read(|shop, view, id, rows| {
            let is_sold = Condition::referred_by(&Query::on(shop.lines), Line::fields().track());
            number(
                rows,
                view.query(shop.tracks)
                    .eq(Track::fields().album(), shop.albums.reference(id))
                    .matching(!is_sold)
                    .count()?,
            )
        }),
    },
    Statement {
        name: "artists-with-no-album",
        sql: "SELECT name FROM artists r WHERE NOT EXISTS (SELECT 1 FROM albums WHERE artist =
              r.id)",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let has_album =
                Condition::referred_by(&Query::on(shop.albums), Album::fields().artist());
            texts(rows, view.query(shop.artists).matching(!has_album), |own| {
                own.get(Artist::fields().name())
            })
        }),
    },
    Statement {
        name: "recent-buyers",
        sql: "SELECT name FROM customers WHERE id IN (SELECT customer FROM invoices WHERE date >=
              '2025-12-10')",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let recent =
                Query::on(shop.invoices).ge(Invoice::fields().date(), time("2025-12-10T00:00:00")?);
            texts(
                rows,
                view.query(shop.customers).referred_by(&recent, Invoice::fields().customer()),
                |own| own.get(Customer::fields().name()),
            )
        }),
    },
    // The first few, and pages
    Statement {
        name: "longest-tracks",
        sql: "SELECT milliseconds FROM tracks ORDER BY milliseconds DESC LIMIT 10",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let length = Track::fields().milliseconds();
            numbers(rows, view.query(shop.tracks).order_by(length.descending()).limit(10), |own| {
                own.get(length)
            })
        }),
    },
    Statement {
        name: "largest-unindexed",
        sql: "SELECT id FROM tracks ORDER BY bytes DESC, id LIMIT 10",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            ids(
                rows,
                view.query(shop.tracks).order_by(Track::fields().bytes().descending()).limit(10),
            )
        }),
    },
    Statement {
        name: "longest-of-genre",
        sql: "SELECT milliseconds FROM tracks WHERE genre = 2 ORDER BY milliseconds DESC LIMIT 10",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let length = Track::fields().milliseconds();
            let jazz =
                view.query(shop.tracks).eq(Track::fields().genre(), shop.genres.reference(2));
            numbers(rows, jazz.order_by(length.descending()).limit(10), |own| own.get(length))
        }),
    },
    Statement {
        name: "latest-lines",
        sql: "SELECT l.quantity FROM lines l JOIN invoices i ON i.id = l.invoice ORDER BY i.date
              DESC LIMIT 20",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let line = Line::fields();
            numbers(
                rows,
                view.query(shop.lines).order_by(line.invoice().date().descending()).limit(20),
                |own| own.get(line.quantity()),
            )
        }),
    },
    Statement {
        name: "latest-of-customer",
        sql: "SELECT id FROM invoices WHERE customer = ?1 ORDER BY date DESC LIMIT 3",
        picks: "customers",
        ours: Ours::Read(|shop, view, id, rows| {
            let own = view
                .query(shop.invoices)
                .eq(Invoice::fields().customer(), shop.customers.reference(id));
            ids(rows, own.order_by(Invoice::fields().date().descending()).limit(3))
        }),
    },
    Statement {
        name: "page-by-offset",
        sql: "SELECT name FROM tracks ORDER BY name LIMIT 20 OFFSET ?1",
        picks: "tracks",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(
                rows,
                view.query(shop.tracks).order_by(Track::fields().name()).offset(id).limit(20),
                |own| own.get(Track::fields().name()),
            )
        }),
    },
    Statement {
        name: "page-descending",
        sql: "SELECT name FROM tracks ORDER BY name DESC LIMIT 20 OFFSET ?1",
        picks: "tracks",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(
                rows,
                view.query(shop.tracks)
                    .order_by(Track::fields().name().descending())
                    .offset(id)
                    .limit(20),
                |own| own.get(Track::fields().name()),
            )
        }),
    },
    Statement {
        name: "page-by-key",
        sql: "SELECT name FROM tracks WHERE code > 7 * ?1 ORDER BY code LIMIT 20",
        picks: "tracks",
        ours: Ours::Read(|shop, view, id, rows| {
            texts(
                rows,
                view.query(shop.tracks)
                    .gt(Track::fields().code(), 7 * id)
                    .order_by(Track::fields().code())
                    .limit(20),
                |own| own.get(Track::fields().name()),
            )
        }),
    },
    Statement {
        name: "page-by-id",
        sql: "SELECT id FROM lines ORDER BY id LIMIT 20 OFFSET ?1",
        picks: "lines",
        ours: Ours::Read(|shop, view, id, rows| {
            ids(rows, view.query(shop.lines).offset(id).limit(20))
        }),
    },
    Statement {
        name: "sort-all",
        sql: "SELECT id FROM invoices ORDER BY country, total DESC, id",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            ids(
                rows,
                view.query(shop.invoices)
                    .order_by(Invoice::fields().country())
                    .order_by(Invoice::fields().total().descending()),
            )
        }),
    },
    // Groups and sums
    Statement {
        name: "sum-of-decimals",
        sql: "SELECT sum(total) FROM invoices",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            amount(rows, view.query(shop.invoices).sum(Invoice::fields().total())?)
        }),
    },
    Statement {
        name: "sum-of-products",
        sql: "SELECT sum(price * quantity) FROM lines",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let line = Line::fields();
            amount(
                rows,
                view.query(shop.lines).sum_with(|own| {
                    Ok(own.get(line.price())? * Decimal::from(own.get(line.quantity())?))
                })?,
            )
        }),
    },
    Statement {
        name: "distinct",
        sql: "SELECT DISTINCT country FROM customers ORDER BY country",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            for country in
                view.query(shop.customers).distinct::<String>(Customer::fields().country())?
            {
                rows.text(&country).end();
            }
            Ok(())
        }),
    },
    Statement {
        name: "tracks-by-genre",
        sql: "SELECT genre, count(*) FROM tracks GROUP BY genre",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            for group in view.query(shop.tracks).group_by(Track::fields().genre(), [])? {
                rows.number(group.key::<Ref<Genre>>()?.id()).number(group.count()).end();
            }
            Ok(())
        }),
    },
    Statement {
        name: "sales-by-country",
        sql: "SELECT country, sum(total) FROM invoices GROUP BY country",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            sums(
                rows,
                view.query(shop.invoices).group_by(
                    Invoice::fields().country(),
                    [Aggregate::sum(Invoice::fields().total())],
                )?,
            )
        }),
    },
    Statement {
        name: "sales-by-month",
        sql: "SELECT substr(date, 1, 7), sum(total) FROM invoices GROUP BY 1",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let months = Grouping::new()
                .by_month(Invoice::fields().date())
                .with("sum", Aggregate::sum(Invoice::fields().total()));
            sums(rows, view.query(shop.invoices).groups(&months)?)
        }),
    },
    Statement {
        name: "sales-by-genre",
        sql: "SELECT g.name, sum(l.price) FROM lines l JOIN tracks t ON t.id = l.track JOIN
              genres g ON g.id = t.genre GROUP BY g.name",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            sums(
                rows,
                view.query(shop.lines).group_by(
                    Line::fields().track().genre().name(),
                    [Aggregate::sum(Line::fields().price())],
                )?,
            )
        }),
    },
    Statement {
        name: "by-two-keys",
        sql: "SELECT country, city, count(*) FROM invoices GROUP BY country, city",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            for group in view.query(shop.invoices).groups(
                &Grouping::new().by(Invoice::fields().country()).by(Invoice::fields().city()),
            )? {
                let (country, city): (String, String) = group.key()?;
                rows.text(&country).text(&city).number(group.count()).end();
            }
            Ok(())
        }),
    },
    Statement {
        name: "best-customers",
        sql: "SELECT sum(total) FROM invoices GROUP BY customer ORDER BY 1 DESC LIMIT 10",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            let spent = Grouping::new()
                .by(Invoice::fields().customer())
                .with("sum", Aggregate::sum(Invoice::fields().total()));
            let best =
                view.query(shop.invoices).groups(&spent.order_by(Descending("sum")).limit(10))?;
            best.iter().try_for_each(|group| amount(rows, group.value(0)?))
        }),
    },
    Statement {
        name: "long-albums",
        sql: "SELECT album, count(*) FROM tracks GROUP BY album HAVING count(*) > 25",
        picks: "genres",
        ours: Ours::Read(|shop, view, _, rows| {
            for group in view.query(shop.tracks).groups(
                &Grouping::new().by(Track::fields().album()).having(Condition::gt("count", 25)),
            )? {
                rows.number(group.key::<Ref<Album>>()?.id()).number(group.count()).end();
            }
            Ok(())
        }),
    },
    // Changes, each with its commit
    Statement {
        name: "update-one",
        sql: "UPDATE tracks SET bytes = ?1 WHERE code = 7 * ?1",
        picks: "tracks",
        ours: Ours::Write(|shop, tx, id| {
            Ok(tx.set_where(
                &Query::on(shop.tracks).eq(Track::fields().code(), 7 * id),
                Track::fields().bytes(),
                id as u32,
            )?)
        }),
    },
    Statement {
        name: "set-many",
        sql: "UPDATE tracks SET bytes = ?1 WHERE genre = 3",
        picks: "genres",
        ours: Ours::Write(|shop, tx, id| {
            let metal =
                Query::on(shop.tracks).eq(Track::fields().genre(), shop.genres.reference(3));
            Ok(tx.set_where(&metal, Track::fields().bytes(), id as u32)?)
        }),
    },
    Statement {
        name: "update-many",
        sql: "UPDATE tracks SET price = price + 0.1 WHERE genre = 4",
        picks: "genres",
        ours: Ours::Write(|shop, tx, _| {
            let punk = Query::on(shop.tracks).eq(Track::fields().genre(), shop.genres.reference(4));
            Ok(tx.update_where(&punk, |track| track.price += Decimal::new(10, 2))?)
        }),
    },
    Statement {
        name: "delete-with-cascade",
        sql: "DELETE FROM customers WHERE id = ?1",
        picks: "customers",
        ours: Ours::Write(|shop, tx, id| Ok(tx.remove(shop.customers.reference(id))?.into())),
    },
    Statement {
        name: "delete-many",
        sql: "DELETE FROM invoices WHERE date >= date('2021-01-01', ?1 || ' months') AND date <
              date('2021-02-01', ?1 || ' months')",
        picks: "genres",
        ours: Ours::Write(|shop, tx, id| {
            let first = time("2021-01-01T00:00:00")? + Months::new(id as u32);
            Ok(tx.remove_where(
                &Query::on(shop.invoices)
                    .range(Invoice::fields().date(), first..first + Months::new(1)),
            )?)
        }),
    },
];

fn time(text: &str) -> Result<NaiveDateTime> {
    Ok(text.parse()?)
}

fn number(rows: &mut Rows, number: impl Into<u64>) -> Result<()> {
    rows.number(number).end();
    Ok(())
}

fn amount(rows: &mut Rows, amount: Decimal) -> Result<()> {
    rows.cents(amount).map(Rows::end)
}

fn ids<T>(rows: &mut Rows, query: Query<'_, T, &View>) -> Result<()> {
    query.ids()?.into_iter().try_for_each(|id| number(rows, id))
}

fn texts<'v, T>(
    rows: &mut Rows,
    query: Query<'_, T, &'v View>,
    read: impl Fn(Entry<'v, T>) -> smolsoup::Result<&'v str>,
) -> Result<()> {
    for entry in query {
        rows.text(read(entry?)?).end();
    }
    Ok(())
}

fn numbers<'v, T>(
    rows: &mut Rows,
    query: Query<'_, T, &'v View>,
    read: impl Fn(Entry<'v, T>) -> smolsoup::Result<u32>,
) -> Result<()> {
    query.into_iter().try_for_each(|entry| number(rows, read(entry?)?))
}

/// Of groups whose key is text, and whose one aggregate is an amount.
fn sums(rows: &mut Rows, groups: Vec<Group>) -> Result<()> {
    groups.iter().try_for_each(|group| amount(rows.text(&group.key::<String>()?), group.value(0)?))
}
