//! The Chinook sample database, imported.

use crate::generator::{Generator, assert_same_answers};
use crate::twins::Twins;

fn chinook() -> Twins {
    let folder = std::env::var_os("SMOLSOUP_DATA").expect("set SMOLSOUP_DATA to the data's folder");
    let bytes = std::fs::read(std::path::Path::new(&folder).join("tables/chinook.sqlite")).unwrap();
    Twins::of(|path| std::fs::write(path, bytes).unwrap())
}

const QUESTIONS: [&str; 16] = [
    "SELECT r.Name, count(*) FROM Artist r JOIN Album USING (ArtistId) JOIN Track USING (AlbumId) GROUP BY 1 HAVING count(*) > 40",
    "SELECT Name FROM Artist r WHERE NOT EXISTS (SELECT 1 FROM Album WHERE ArtistId = r.ArtistId)",
    "SELECT e.LastName, b.LastName FROM Employee e LEFT JOIN Employee b ON b.EmployeeId = e.ReportsTo",
    "SELECT * FROM Genre g FULL JOIN MediaType m ON m.MediaTypeId = g.GenreId - 22",
    "SELECT * FROM Album NATURAL JOIN Artist WHERE Name LIKE 'a%'",
    "WITH RECURSIVE chain (id, path) AS (SELECT EmployeeId, LastName FROM Employee WHERE ReportsTo IS NULL
        UNION ALL SELECT EmployeeId, path || '/' || LastName FROM Employee JOIN chain ON ReportsTo = id) SELECT * FROM chain",
    "SELECT CustomerId, InvoiceDate, sum(Total) OVER (PARTITION BY CustomerId ORDER BY InvoiceDate, InvoiceId)
        FROM Invoice",
    "SELECT * FROM (SELECT Name, GenreId, rank() OVER (PARTITION BY GenreId ORDER BY Milliseconds DESC) AS place FROM Track)
        WHERE place <= 3",
    "SELECT strftime('%Y', InvoiceDate), round(sum(Total), 2), lag(count(*)) OVER () FROM Invoice GROUP BY 1 ORDER BY 1",
    "SELECT Name FROM Track WHERE Milliseconds > (SELECT avg(Milliseconds) FROM Track t WHERE t.AlbumId = Track.AlbumId) * 2",
    "SELECT City FROM Customer INTERSECT SELECT City FROM Employee UNION SELECT BillingCity FROM Invoice WHERE Total > 20",
    "SELECT Name FROM Track UNION ALL SELECT Title FROM Album LIMIT 5 OFFSET 3501",
    "SELECT p.Name, count(DISTINCT g.Name) FROM Playlist p LEFT JOIN PlaylistTrack USING (PlaylistId)
        LEFT JOIN Track t USING (TrackId) LEFT JOIN Genre g USING (GenreId) GROUP BY PlaylistId",
    "SELECT a.Name, b.TrackId FROM Track a JOIN Track b ON a.Name = b.Name AND a.TrackId < b.TrackId",
    "SELECT min(InvoiceDate), max(InvoiceDate), min(CustomerId), max(InvoiceId) FROM Invoice WHERE InvoiceDate >= '2023'",
    "SELECT TrackId, Composer FROM Track WHERE (AlbumId, TrackId) > (100, 1270) ORDER BY AlbumId, TrackId LIMIT 30",
];

#[test]
#[ignore = "needs the public data"]
fn data_chinook_gives_the_same_rows_as_the_original() {
    let twins = chinook();
    assert_eq!(twins.notes, [""; 0]);
    twins.assert_equal_tables();
    for sql in QUESTIONS {
        assert!(twins.ask(sql) > 0, "{sql}");
    }
    assert!(assert_same_answers(&twins.native, &twins.ours, 1, 600) > 250);
}

#[test]
#[ignore = "needs the public data"]
fn data_chinook_stays_equal_to_the_original_through_the_same_changes() {
    let twins = chinook();
    for (sql, is_made) in [
        ("INSERT INTO Artist (Name) VALUES ('The Leeks')", true),
        (
            "INSERT INTO Album (Title, ArtistId) VALUES (1999, last_insert_rowid()), ('Lost', 9999)",
            false,
        ),
        (
            "INSERT INTO Album (Title, ArtistId) SELECT Name, ArtistId FROM Artist WHERE ArtistId > 270",
            true,
        ),
        ("INSERT INTO PlaylistTrack VALUES (1, 3402)", false),
        ("INSERT OR IGNORE INTO PlaylistTrack SELECT 1, TrackId FROM Track", true),
        ("INSERT OR REPLACE INTO Genre VALUES (1, 'Stone'), (400, 'Soup')", true),
        ("UPDATE Track SET UnitPrice = UnitPrice * 2, Composer = NULL WHERE GenreId = 2", true),
        ("UPDATE Track SET Name = NULL WHERE TrackId > 3000", false),
        (
            "UPDATE Invoice SET Total = t.own FROM (SELECT InvoiceId AS id, count(*) AS own FROM InvoiceLine GROUP BY 1) t WHERE id = InvoiceId",
            true,
        ),
        ("DELETE FROM Artist", false),
        ("DELETE FROM Artist WHERE ArtistId NOT IN (SELECT ArtistId FROM Album)", true),
        ("DELETE FROM Employee WHERE EmployeeId IN (6, 7)", false),
        ("DELETE FROM Employee WHERE EmployeeId >= 6", true),
    ] {
        assert_eq!(twins.change(sql, &[]), is_made, "{sql}");
    }
    let mut generator = Generator::new(&twins.native, 2);
    let mut made = 0;
    for _ in 0..150 {
        let (table, change) = generator
            .rng
            .choice([
                ("Track", "UPDATE Track AS a SET AlbumId = AlbumId + 1, Bytes = '7'"),
                ("Customer", "UPDATE Customer AS a SET Company = CustomerId, SupportRepId = 2"),
                ("PlaylistTrack", "UPDATE PlaylistTrack AS a SET PlaylistId = 2"),
                ("InvoiceLine", "DELETE FROM InvoiceLine AS a"),
                ("Invoice", "DELETE FROM Invoice AS a"),
                ("Employee", "DELETE FROM Employee AS a"),
            ])
            .unwrap();
        generator.parameters.clear();
        let table =
            generator.tables.iter().position(|own| own.name.trim_matches('"') == table).unwrap();
        let sql = format!(
            "{change} WHERE {} AND {}",
            generator.condition(table, "a"),
            generator.condition(table, "a")
        );
        made += usize::from(twins.change(&sql, &generator.parameters));
    }
    assert!((60..150).contains(&made), "{made}");
    twins.assert_equal_tables();
    assert!(assert_same_answers(&twins.native, &twins.ours, 3, 100) > 30);
}
