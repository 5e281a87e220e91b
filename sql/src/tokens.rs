//! The words of SQL text, for the few facts that SQLite tells in no other way.

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Token<'t> {
    /// A keyword, a name without quotes, or digits.
    Word(&'t str),
    /// A name in quotes or brackets.
    Name(String),
    Text(String),
    Symbol(char),
}

impl Token<'_> {
    pub(crate) fn is(&self, keyword: &str) -> bool {
        matches!(self, Self::Word(word) if word.eq_ignore_ascii_case(keyword))
    }

    /// SQLite takes a text for a name where only a name can stand.
    pub(crate) fn as_name(&self) -> Option<&str> {
        match self {
            Self::Word(word) => Some(word),
            Self::Name(name) | Self::Text(name) => Some(name),
            Self::Symbol(_) => None,
        }
    }
}

/// Without comments and white space.
pub(crate) fn tokens(mut sql: &str) -> impl Iterator<Item = Token<'_>> {
    std::iter::from_fn(move || take_token(&mut sql))
}

pub(crate) fn take_token<'t>(rest: &mut &'t str) -> Option<Token<'t>> {
    let sql = after_comments(rest);
    let first = sql.chars().next()?;
    let (token, after) = match first {
        '\'' => quoted_token(&sql[1..], '\'', Token::Text),
        '"' | '`' => quoted_token(&sql[1..], first, Token::Name),
        '[' => quoted_token(&sql[1..], ']', Token::Name),
        _ if is_in_word(first) => {
            let (word, after) = sql.split_at(sql.find(|c| !is_in_word(c)).unwrap_or(sql.len()));
            (Token::Word(word), after)
        }
        _ => (Token::Symbol(first), &sql[1..]),
    };
    *rest = after;
    Some(token)
}

fn is_in_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_' || c == '$' || !c.is_ascii()
}

/// SQL text from its first word on.
pub fn after_comments(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_ascii_start();
        let end = match sql.get(..2) {
            Some("--") => "\n",
            Some("/*") => "*/",
            _ => return sql,
        };
        sql = sql[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// `rest` starts after the opening quote. Two closing quotes stand for one.
fn quoted_token<'t>(
    mut rest: &'t str,
    close: char,
    token: fn(String) -> Token<'t>,
) -> (Token<'t>, &'t str) {
    let mut text = String::new();
    loop {
        let (part, after) = rest.split_once(close).unwrap_or((rest, ""));
        text += part;
        match after.strip_prefix(close).filter(|_| close != ']') {
            Some(more) => rest = more,
            None => return (token(text), after),
        }
        text.push(close);
    }
}

/// A name as SQL has to spell it.
pub fn quoted_name(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(crate) fn quoted_text(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
