//! One line of coloured text.
//!
//! Text is escaped as it enters a line, so whatever is built from lines is safe to show.

use std::fmt;

use anstyle::{AnsiColor, Style};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::escape::printable;

/// What a piece of text stands for, which decides its colour.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Plain,
    Faint,
    Heading,
    Key,
    String,
    Number,
    Constant,
    Reference,
    Problem,
    Live,
    Dead,
    Tail,
}

impl Role {
    /// Only the terminal's own palette, so that it suits a light theme as well as a dark one.
    pub fn style(self) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Faint => Style::new().dimmed(),
            Self::Heading => Style::new().bold(),
            Self::Key | Self::Tail => AnsiColor::Blue.on_default(),
            Self::String | Self::Live => AnsiColor::Green.on_default(),
            Self::Number => AnsiColor::Yellow.on_default(),
            Self::Constant => AnsiColor::Magenta.on_default(),
            Self::Reference => AnsiColor::Cyan.on_default(),
            Self::Dead => AnsiColor::Red.on_default(),
            Self::Problem => AnsiColor::Red.on_default().bold(),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Line {
    spans: Vec<(Role, String)>,
    width: usize,
}

impl Line {
    pub fn of(role: Role, text: impl fmt::Display) -> Self {
        Self::default().and(role, text)
    }

    pub fn and(mut self, role: Role, text: impl fmt::Display) -> Self {
        self.push(role, text);
        self
    }

    pub fn push(&mut self, role: Role, text: impl fmt::Display) {
        let text = text.to_string();
        let text = printable(&text);
        self.width += text.width();
        match self.spans.last_mut() {
            Some((last_role, last)) if *last_role == role => last.push_str(&text),
            _ => self.spans.push((role, text.into_owned())),
        }
    }

    pub fn then(mut self, rest: Self) -> Self {
        self.width += rest.width;
        self.spans.extend(rest.spans);
        self
    }

    /// In terminal columns.
    pub fn width(&self) -> usize {
        self.width
    }

    pub fn spans(&self) -> impl Iterator<Item = (Role, &str)> {
        self.spans.iter().map(|(role, text)| (*role, text.as_str()))
    }

    /// This line, ending in `…` if it had to be cut to fit.
    pub fn cut_to(self, width: usize) -> Self {
        if self.width <= width {
            return self;
        }
        let mut kept = Self::default();
        let mut used = 0;
        for (role, text) in self.spans() {
            let fits = |c: &char| {
                used += c.width().unwrap_or(0);
                used < width
            };
            kept.push(role, text.chars().take_while(fits).collect::<String>());
        }
        kept.and(Role::Faint, "…")
    }

    /// `text`, which is this line with other spacing, in this line's colours.
    pub(super) fn colours_on(&self, text: &str) -> Self {
        Self::coloured(text, &mut self.visible_roles())
    }

    /// The role of each character that is not a space.
    fn visible_roles(&self) -> impl Iterator<Item = Role> {
        self.spans().flat_map(|(role, text)| text.chars().filter(|&c| c != ' ').map(move |_| role))
    }

    fn coloured(text: &str, roles: &mut impl Iterator<Item = Role>) -> Self {
        let role_of =
            |c: char| (if c == ' ' { None } else { roles.next() }.unwrap_or(Role::Plain), c);
        text.chars().map(role_of).fold(Self::default(), |line, (role, c)| line.and(role, c))
    }

    /// This line, broken after a space where it can be, and otherwise where it reaches `width`.
    pub fn wrapped(&self, width: usize) -> Vec<Self> {
        let text = self.to_string();
        let mut roles = self.visible_roles();
        textwrap::wrap(&text, width).iter().map(|line| Self::coloured(line, &mut roles)).collect()
    }
}

impl From<String> for Line {
    fn from(text: String) -> Self {
        Self::of(Role::Plain, text)
    }
}

/// Prints without colour.
impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.spans().try_for_each(|(_, text)| f.write_str(text))
    }
}
