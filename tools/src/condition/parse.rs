//! Reading a condition: comparisons, `not`, `and`, `or` and parentheses, binding in that order.
//!
//! A key may hold spaces and these very words. So a comparison's path runs up to the first operator that
//! makes it whole.

use std::str::FromStr;

use anyhow::{Result, anyhow, bail, ensure};
use smolsoup::heap::Heap;
use smolsoup::{Error, Path};

use super::{Comparison, Condition, Operator};

const MAX_DEPTH: usize = 48;

/// Each comes before any that it starts with.
const SIGNS: [(&str, Operator); 7] = [
    ("==", Operator::Equal),
    ("=", Operator::Equal),
    ("!=", Operator::NotEqual),
    ("<=", Operator::AtMost),
    ("<", Operator::Less),
    (">=", Operator::AtLeast),
    (">", Operator::Greater),
];
const WORDS: [(&str, Operator); 5] = [
    ("has", Operator::Has),
    ("prefix", Operator::Prefix),
    ("in", Operator::In),
    ("not in", Operator::NotIn),
    ("words", Operator::Words),
];

type Quantified = fn(Path, Box<Condition>) -> Condition;
const QUANTIFIERS: [(&str, Quantified); 2] =
    [("any", Condition::AnyElement), ("all", Condition::AllElements)];

impl FromStr for Condition {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, str::parse)
    }
}

/// The name and the argument, if `text` is such as `sum(size)` and has one of these names.
pub fn function_call<'t>(text: &'t str, names: &[&str]) -> Option<(&'t str, &'t str)> {
    text.strip_suffix(')')?.split_once('(').filter(|(name, _)| names.contains(name))
}

/// A path into a group, where the name of an aggregate is one key, whatever path it has in it.
pub fn path_in_group(text: &str) -> Result<Path, Error> {
    match function_call(text, &["sum", "min", "max", "mean"]) {
        Some(_) => Ok(Path::new().key(text)),
        None => text.parse(),
    }
}

impl Condition {
    pub fn on_groups(text: &str) -> Result<Self> {
        Self::parse(text, path_in_group)
    }

    fn parse(text: &str, path_of: fn(&str) -> Result<Path, Error>) -> Result<Self> {
        let mut parser = Parser { rest: text, path_of };
        let condition = parser.any(0)?;
        ensure!(
            parser.rest.trim().is_empty(),
            "expected `and`, `or` or the end, found `{}`",
            parser.rest.trim()
        );
        Ok(condition)
    }
}

struct Parser<'t> {
    rest: &'t str,
    path_of: fn(&str) -> Result<Path, Error>,
}

impl Parser<'_> {
    fn take_word(&mut self, word: &str) -> bool {
        after_word(self.rest.trim_start(), word).map(|rest| self.rest = rest).is_some()
    }

    fn take_sign(&mut self, sign: char) -> bool {
        self.rest.trim_start().strip_prefix(sign).map(|rest| self.rest = rest).is_some()
    }

    fn any(&mut self, depth: usize) -> Result<Condition> {
        self.joined("or", Condition::Any, |parser| {
            parser.joined("and", Condition::All, |parser| parser.one(depth))
        })
    }

    fn joined(
        &mut self,
        word: &str,
        join: fn(Vec<Condition>) -> Condition,
        part: impl Fn(&mut Self) -> Result<Condition>,
    ) -> Result<Condition> {
        let mut parts = vec![part(self)?];
        while self.take_word(word) {
            parts.push(part(self)?);
        }
        Ok(<[_; 1]>::try_from(parts).map_or_else(join, |[only]| only))
    }

    fn one(&mut self, depth: usize) -> Result<Condition> {
        ensure!(depth <= MAX_DEPTH, "it is more than {MAX_DEPTH} parentheses and `not`s deep");
        let is_key = after_word(self.rest.trim_start(), "not")
            .is_some_and(|rest| rest.trim_start().starts_with(['=', '!', '<', '>']));
        if !is_key && self.take_word("not") {
            return Ok(Condition::Not(Box::new(self.one(depth + 1)?)));
        } else if !self.take_sign('(') {
            return self.comparison(depth);
        }
        self.up_to_parenthesis(depth)
    }

    fn up_to_parenthesis(&mut self, depth: usize) -> Result<Condition> {
        let inside = self.any(depth + 1)?;
        ensure!(self.take_sign(')'), "a `)` is missing");
        Ok(inside)
    }

    fn comparison(&mut self, depth: usize) -> Result<Condition> {
        let text = self.rest.trim_start();
        let mut refusal = None;
        for (at, _) in text.char_indices() {
            let (before, rest) = text.split_at(at);
            let starts_a_word = before.is_empty() || before.ends_with(char::is_whitespace);
            for (word, quantified) in QUANTIFIERS.into_iter().filter(|_| starts_a_word) {
                if let Some(inside) =
                    after_word(rest, word).and_then(|own| own.trim_start().strip_prefix('('))
                    && let Ok(path) = (self.path_of)(before.trim())
                {
                    self.rest = inside;
                    return Ok(quantified(path, Box::new(self.up_to_parenthesis(depth)?)));
                }
            }
            let sign = SIGNS.iter().find_map(|&(spelling, operator)| {
                Some((spelling, operator, rest.strip_prefix(spelling)?))
            });
            let words = WORDS.iter().filter(|_| starts_a_word);
            let word = || {
                words.into_iter().find_map(|&(spelling, operator)| {
                    Some((spelling, operator, after_word(rest, spelling)?))
                })
            };
            let Some((spelling, operator, after)) = sign.or_else(word) else { continue };
            // What is not a path yet has the operator inside a quoted key.
            let path = match (self.path_of)(before.trim()) {
                Ok(path) => path,
                Err(error) => {
                    refusal.get_or_insert(anyhow::Error::from(error));
                    continue;
                }
            };
            match operand(after.trim_start(), operator) {
                Ok((json, rest)) => {
                    self.rest = rest;
                    return Ok(Condition::Comparison(Comparison {
                        path,
                        operator,
                        json: json.into(),
                    }));
                }
                Err(cause) => refusal = Some(anyhow!("after `{spelling}`, {cause}")),
            }
            // A word can be part of a key, as in `user has dog = true`. A sign cannot.
            if sign.is_some() {
                break;
            }
        }
        Err(refusal.unwrap_or_else(|| {
            anyhow!(
                "expected PATH OP JSON, where OP is =, !=, <, <=, >, >=, in, has, prefix or words"
            )
        }))
    }
}

/// What follows `word`, if `text` starts with that in any case.
fn after_word<'t>(text: &'t str, word: &str) -> Option<&'t str> {
    let (own, rest) = text.split_at_checked(word.len())?;
    (own.eq_ignore_ascii_case(word)
        && (rest.is_empty() || rest.starts_with(|c: char| c.is_whitespace() || "([\"".contains(c))))
    .then_some(rest)
}

/// The JSON value that `text` starts with, and what follows it.
fn operand(text: &str, operator: Operator) -> Result<(&str, &str)> {
    let (json, rest) = text.split_at(json_len(text));
    let heap = Heap::from_json(json).map_err(|error| match error {
        Error::Json { cause, .. } => {
            anyhow!("{cause}. Text takes double quotes, as in name = \"Ada\"")
        }
        other => other.into(),
    })?;
    let next = rest.trim_start();
    match operator {
        Operator::In | Operator::NotIn if heap.root().as_array().is_none() => {
            bail!("expected a list, as in size in [1, 2]")
        }
        Operator::Words if heap.root().as_str().is_none() => {
            bail!("expected text, as in title words \"leek soup\"")
        }
        _ if next.is_empty()
            || next.starts_with(')')
            || after_word(next, "and").or(after_word(next, "or")).is_some() =>
        {
            Ok((json, rest))
        }
        _ => bail!("expected `and`, `or` or the end after {json}, found `{next}`"),
    }
}

/// Up to the first space or `)` that is in no string and no brackets.
fn json_len(text: &str) -> usize {
    let mut depth = 0_i64;
    let mut is_in_string = false;
    let mut is_escaped = false;
    let is_past = |c: char| {
        match c {
            _ if is_escaped => is_escaped = false,
            '\\' if is_in_string => is_escaped = true,
            '"' => is_in_string = !is_in_string,
            _ if is_in_string => {}
            '[' | '{' => depth += 1,
            ']' | '}' => depth -= 1,
            _ => return depth <= 0 && (c == ')' || c.is_whitespace()),
        }
        false
    };
    text.find(is_past).unwrap_or(text.len())
}
