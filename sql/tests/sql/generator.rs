//! Random statements over any database. Their operands are its own values, and values of the wrong types.

use fastrand::Rng;
use smolsoup_sql::rusqlite::Connection;
use smolsoup_sql::rusqlite::types::Value;
use smolsoup_sql::table::quoted_name;

use crate::twins::assert_same;

pub struct Table {
    pub name: String,
    /// Each with some of its values, as literals.
    columns: Vec<(String, Vec<String>)>,
    row_count: i64,
}

const ODD_LITERALS: [&str; 22] = [
    "NULL",
    "0",
    "1",
    "2",
    "-1",
    "2.0",
    "2.5",
    "1e30",
    "9e999",
    "''",
    "'1'",
    "' 2'",
    "'02'",
    "'2.0'",
    "'2.5'",
    "'a'",
    "'A'",
    "'!'",
    "'2021-06'",
    "x''",
    "x'31'",
    "CAST('2' AS INTEGER)",
];
const OPERATORS: [&str; 9] = ["=", "=", "=", "IS", "<", "<=", ">", ">=", "<>"];
/// A join with no index between two tables compares at most this many pairs.
const MAX_PAIRS: i64 = 400_000;

fn texts(connection: &Connection, sql: &str) -> Vec<String> {
    connection
        .prepare(sql)
        .unwrap()
        .query_map([], |row| row.get(0))
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

pub fn tables(connection: &Connection) -> Vec<Table> {
    let names = texts(
        connection,
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT LIKE 'sqlite%'",
    );
    let table = |name: String| {
        let columns = texts(connection, &format!("SELECT name FROM pragma_table_xinfo('{name}')"));
        let name = quoted_name(&name);
        let column = |column: String| {
            let column = quoted_name(&column);
            let values = texts(
                connection,
                &format!(
                    "SELECT DISTINCT quote({column}) FROM {name} ORDER BY substr(hex({column}), -3), 1 LIMIT 40"
                ),
            );
            (column, values)
        };
        let columns = columns.into_iter().map(column).collect();
        let row_count = connection
            .query_row(&format!("SELECT count(*) FROM {name}"), [], |row| row.get(0))
            .unwrap();
        Table { name, columns, row_count }
    };
    names.into_iter().map(table).collect()
}

pub struct Generator<'g> {
    native: &'g Connection,
    pub tables: Vec<Table>,
    pub rng: Rng,
    pub parameters: Vec<Value>,
}

impl<'g> Generator<'g> {
    pub fn new(native: &'g Connection, seed: u64) -> Self {
        Self { native, tables: tables(native), rng: Rng::with_seed(seed), parameters: Vec::new() }
    }

    fn column(&mut self, table: usize) -> usize {
        self.rng.usize(..self.tables[table].columns.len())
    }

    fn name(&self, table: usize, alias: &str, column: usize) -> String {
        format!("{alias}.{}", self.tables[table].columns[column].0)
    }

    fn any_name(&mut self, table: usize, alias: &str) -> String {
        let column = self.column(table);
        self.name(table, alias, column)
    }

    fn operand(&mut self, table: usize, column: usize) -> String {
        let own =
            self.rng.choice(&self.tables[table].columns[column].1).filter(|_| self.rng.u8(..3) > 0);
        let literal = own.map_or_else(|| self.rng.choice(ODD_LITERALS).unwrap(), String::as_str);
        if self.rng.bool() {
            return literal.into();
        }
        self.parameters.push(
            self.native.query_row(&format!("SELECT {literal}"), [], |row| row.get(0)).unwrap(),
        );
        format!("?{}", self.parameters.len())
    }

    fn comparison(&mut self, table: usize, alias: &str) -> String {
        let column = self.column(table);
        let name = self.name(table, alias, column);
        let operator = self.rng.choice(OPERATORS).unwrap();
        let form = self.rng.u8(..16);
        let mut operand = || self.operand(table, column);
        match form {
            0 => format!("{name} IS NULL"),
            1 => format!("{name} IS NOT NULL"),
            2 => format!("{name} BETWEEN {} AND {}", operand(), operand()),
            3 => format!("{name} IN ({}, {}, {})", operand(), operand(), operand()),
            4 => format!("{name} {operator} {} COLLATE NOCASE", operand()),
            5 => format!("{name} GLOB 'A*'"),
            6 => format!("({name} = {} OR {name} > {})", operand(), operand()),
            _ => format!("{name} {operator} {}", operand()),
        }
    }

    pub fn condition(&mut self, table: usize, alias: &str) -> String {
        let count = self.rng.choice([1, 1, 1, 2, 2, 3]).unwrap();
        Vec::from_iter((0..count).map(|_| self.comparison(table, alias))).join(" AND ")
    }

    /// It prints only what it orders by, so ties do not show. Equal values can still be spelled in two ways.
    fn ordered(&mut self, table: usize, from: &str) -> String {
        let keys = Vec::from_iter((0..self.rng.u8(1..3)).map(|_| self.any_name(table, "a")));
        let alike = keys.iter().map(|key| format!("CASE typeof({key}) WHEN 'text' THEN rtrim(lower({key})) WHEN 'integer' THEN {key} + 0.0 ELSE {key} END"));
        let shown = Vec::from_iter(alike).join(", ");
        let order = Vec::from_iter(
            keys.iter().map(|key| format!("{key}{}", if self.rng.bool() { " DESC" } else { "" })),
        );
        let limit = match self.rng.u8(..3) {
            0 => String::new(),
            1 => format!("LIMIT {}", self.rng.u8(..20)),
            _ => format!("LIMIT {} OFFSET {}", self.rng.i8(-1..20), self.rng.u8(..60)),
        };
        format!("SELECT {shown} {from} ORDER BY {} {limit}", order.join(", "))
    }

    pub fn query(&mut self) -> String {
        self.parameters.clear();
        let [table, other] = [(); 2].map(|()| self.rng.usize(..self.tables.len()));
        let mut from = format!("FROM {} a", self.tables[table].name);
        let is_small = self.tables[table].row_count * self.tables[other].row_count <= MAX_PAIRS;
        let [own, others] = [self.any_name(table, "a"), self.any_name(other, "b")];
        let operator = self.rng.choice(OPERATORS).unwrap();
        let on = if self.rng.bool() {
            format!("{own} {operator} {others}")
        } else {
            format!("{others} {operator} {own}")
        };
        let other_name = self.tables[other].name.clone();
        let form = self.rng.u8(..10);
        if form > 1 {
            from += &format!(" WHERE {}", self.condition(table, "a"));
        }
        match form {
            0 if is_small => {
                let join = self.rng.choice(["JOIN", "CROSS JOIN", "LEFT JOIN"]).unwrap();
                format!(
                    "SELECT {own}, {others}, count(*) {from} {join} {other_name} b ON {on} GROUP BY quote({own}), quote({others})"
                )
            }
            2 if is_small => {
                format!("SELECT {own} {from} AND EXISTS (SELECT 1 FROM {other_name} b WHERE {on})")
            }
            3 => format!(
                "SELECT {own} {from} AND {own} IN (SELECT {others} FROM {other_name} b WHERE {})",
                self.condition(other, "b")
            ),
            1 | 4 | 5 => self.ordered(table, &from),
            6 => format!(
                "SELECT count(*), count({own}), max({own}) IS NULL {from} GROUP BY {}",
                self.any_name(table, "a")
            ),
            _ => format!("SELECT * {from}"),
        }
    }
}

/// Gives how many of the statements had any rows.
pub fn assert_same_answers(
    native: &Connection,
    ours: &Connection,
    seed: u64,
    count: usize,
) -> usize {
    let seed = std::env::var("SMOLSOUP_SEED").map_or(seed, |own| own.parse().unwrap());
    let mut generator = Generator::new(native, seed);
    let has_rows = |_: &usize| {
        let sql = generator.query();
        assert_same([native, ours], &sql, &generator.parameters) > 0
    };
    (0..count).filter(has_rows).count()
}
