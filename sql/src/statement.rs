//! Where a statement ends, and which columns an `INSERT` names.

use crate::ffi::is_complete;
use crate::tokens::{Token, take_token, tokens};

/// The start of a script, up to the semicolon that ends its first statement.
pub fn first_statement(script: &str) -> Option<&str> {
    let mut rest = script;
    loop {
        let token = take_token(&mut rest)?;
        let start = &script[..script.len() - rest.len()];
        // A trigger has semicolons inside it.
        if token == Token::Symbol(';') && is_complete(start) {
            return Some(start);
        }
    }
}

/// SQLite gives a virtual table NULL for a column that an `INSERT` leaves out, so only the text tells the two apart.
pub(crate) enum NamedColumns {
    All,
    Only(Vec<String>),
}

impl NamedColumns {
    /// `None` unless `sql` is an insert into this table, as when a trigger makes the insert.
    pub(crate) fn of_insert(sql: &str, table: &str) -> Option<Self> {
        let mut rest = tokens(sql).skip_while(|token| !token.is("INTO")).skip(1).peekable();
        let mut name = rest.next()?;
        if rest.next_if_eq(&Token::Symbol('.')).is_some() {
            name = rest.next()?;
        }
        if !name.as_name()?.eq_ignore_ascii_case(table) {
            return None;
        }
        if rest.next_if(|token| token.is("AS")).is_some() {
            rest.next();
        }
        Some(match rest.next()? {
            Token::Symbol('(') => {
                let list = rest.take_while(|token| *token != Token::Symbol(')'));
                Self::Only(list.filter_map(|token| token.as_name().map(String::from)).collect())
            }
            token if token.is("DEFAULT") => Self::Only(Vec::new()),
            _ => Self::All,
        })
    }

    pub(crate) fn has(&self, column: &str) -> bool {
        match self {
            Self::All => true,
            Self::Only(names) => names.iter().any(|name| name.eq_ignore_ascii_case(column)),
        }
    }
}
