//! OO7 in SQLite: plain columns and prepared statements. A part's connections are in its row, so a visit is one lookup.

use std::ops::Range;
use std::path::Path;

use anyhow::Result;
use rusqlite::{Connection, Params, params};

use super::design::{Composite, Design, PARTS_PER_COMPOSITE, part_ids};
use super::{Database, Reading, Visited, Writing};
use crate::answer::Answer;
use crate::person::Id;
use crate::stores::{Contender, Sqlite};

const TABLES: &str = "
    CREATE TABLE children (assembly, place, child, PRIMARY KEY (assembly, place)) WITHOUT ROWID;
    CREATE TABLE composites (id INTEGER PRIMARY KEY, date, root);
    CREATE TABLE documents (id INTEGER PRIMARY KEY, text);
    CREATE TABLE parts (id INTEGER PRIMARY KEY, x, to1, to2, to3, y, date, composite, kind, kind1, length1, kind2, length2, kind3, length3);
    CREATE INDEX by_date ON parts (date);";

pub(super) fn open(folder: &Path) -> Result<Box<dyn Database>> {
    Ok(Box::new(Sqlite::open(folder)?))
}

impl Database for Sqlite {
    fn load(&mut self, design: &Design) -> Result<()> {
        self.connected(|connection| {
            connection.execute_batch(&format!("PRAGMA journal_mode = WAL; BEGIN; {TABLES}"))?;
            let own = Opened(connection);
            design.composites.values().try_for_each(|composite| own.add(composite))?;
            for (assembly, children) in (1..).zip(&design.assemblies) {
                children.iter().try_for_each(|&child| own.add_child(assembly, child))?;
            }
            Ok(connection.execute_batch("COMMIT; ANALYZE")?)
        })
    }

    fn read(&self, work: &mut dyn FnMut(&dyn Reading) -> Result<()>) -> Result<()> {
        self.in_transaction(|connection| work(&Opened(connection)))
    }

    fn write(&mut self, work: &mut dyn FnMut(&mut dyn Writing) -> Result<()>) -> Result<()> {
        self.in_transaction(|connection| work(&mut Opened(connection)))
    }

    fn close(self: Box<Self>) -> Result<()> {
        Contender::close(self)
    }
}

struct Opened<'c>(&'c Connection);

impl Opened<'_> {
    fn run(&self, statement: &str, values: impl Params) -> Result<()> {
        Ok(self.0.prepare_cached(statement)?.execute(values).map(drop)?)
    }

    fn each(&self, statement: &str, values: impl Params, mut visit: impl FnMut(Id)) -> Result<()> {
        let mut statement = self.0.prepare_cached(statement)?;
        Ok(statement
            .query_map(values, |row| row.get(0))?
            .try_for_each(|number| number.map(|number: i64| visit(number as Id)))?)
    }

    fn add_child(&self, assembly: Id, child: Id) -> Result<()> {
        self.run(
            "INSERT INTO children SELECT ?1, count(*), ?2 FROM children WHERE assembly = ?1",
            [assembly as i64, child as i64],
        )
    }

    fn add(&self, composite: &Composite) -> Result<()> {
        let own = composite.id as i64;
        self.run(
            "INSERT INTO composites VALUES (?, ?, ?)",
            (own, composite.date, part_ids(composite.id).start as i64),
        )?;
        self.run("INSERT INTO documents VALUES (?, ?)", (own, &composite.document))?;
        composite.parts_with_ids().try_for_each(|(id, part)| {
            let [a, b, c] = &part.connections;
            let values = params![
                id as i64,
                part.x,
                a.to as i64,
                b.to as i64,
                c.to as i64,
                part.y,
                part.date,
                own,
                part.kind,
                a.kind,
                a.length,
                b.kind,
                b.length,
                c.kind,
                c.length
            ];
            self.run(
                "INSERT INTO parts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                values,
            )
        })
    }
}

impl Reading for Opened<'_> {
    fn children(&self, assembly: Id, out: &mut Vec<Id>) -> Result<()> {
        self.each(
            "SELECT child FROM children WHERE assembly = ? ORDER BY place",
            [assembly as i64],
            |child| out.push(child),
        )
    }

    fn root_part(&self, composite: Id) -> Result<Id> {
        let mut statement = self.0.prepare_cached("SELECT root FROM composites WHERE id = ?")?;
        Ok(statement.query_row([composite as i64], |row| row.get::<_, i64>(0))? as Id)
    }

    fn part(&self, id: Id) -> Result<Visited> {
        let mut statement =
            self.0.prepare_cached("SELECT x, to1, to2, to3 FROM parts WHERE id = ?")?;
        Ok(statement.query_row([id as i64], |row| {
            Ok((row.get(0)?, [row.get(1)?, row.get(2)?, row.get(3)?].map(|to: i64| to as Id)))
        })?)
    }

    fn built_on(&self, dates: Range<u32>, answer: &mut Answer) -> Result<()> {
        self.each(
            "SELECT x FROM parts WHERE date >= ? AND date < ?",
            [dates.start, dates.end],
            |x| answer.add_integer(x),
        )
    }

    fn scan(&self, answer: &mut Answer) -> Result<()> {
        self.each("SELECT x FROM parts", [], |x| answer.add_integer(x))
    }
}

impl Writing for Opened<'_> {
    fn swap_x_and_y(&mut self, part: Id) -> Result<()> {
        self.run("UPDATE parts SET x = y, y = x WHERE id = ?", [part as i64])
    }

    fn toggle_date(&mut self, part: Id) -> Result<()> {
        self.run("UPDATE parts SET date = date + iif(date % 2, 1, -1) WHERE id = ?", [part as i64])
    }

    fn insert(&mut self, composite: &Composite, assembly: Id) -> Result<()> {
        self.add(composite).and_then(|()| self.add_child(assembly, composite.id))
    }

    fn delete(&mut self, composite: Id, assembly: Id) -> Result<()> {
        let root = self.root_part(composite)?;
        self.run(
            "DELETE FROM children WHERE assembly = ? AND child = ?",
            [assembly as i64, composite as i64],
        )?;
        self.run(
            "DELETE FROM parts WHERE id >= ? AND id < ?",
            [root as i64, (root + PARTS_PER_COMPOSITE) as i64],
        )?;
        self.run("DELETE FROM documents WHERE id = ?", [composite as i64])?;
        self.run("DELETE FROM composites WHERE id = ?", [composite as i64])
    }
}
