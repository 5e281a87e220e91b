//! Walking the graph.

use crate::api::View;
use crate::error::Result;
use crate::heap::{Path, ToPath};
use crate::model::Ref;
use crate::query::{Reach, ReachTree};
use crate::schema::Flaw;

/// The objects that some steps along a path lead to from an object, or that lead to it.
///
/// A step follows each reference at the path, or in an array there, into any soup. Each object is met once, so
/// cycles are safe. The start counts only if a cycle leads back to it. An index on the path makes
/// [`to`](Self::to) fast; without one, it reads the soups once.
///
/// ```
/// use smolsoup::{Store, Traversal, value};
///
/// let mut tx = Store::temporary()?.write()?;
/// let crates = tx.soup("crates")?;
/// let libc = tx.add(crates, &value!({"name": "libc", "needs": []}))?;
/// let mio = tx.add(crates, &value!({"name": "mio", "needs": [libc]}))?;
/// let tokio = tx.add(crates, &value!({"name": "tokio", "needs": [mio]}))?;
///
/// let below = Traversal::from(tokio).along("needs");
/// assert_eq!(tx.query(crates).reached(&below).references()?, [libc, mio]);
/// assert_eq!(below.route(&tx, libc)?, Some(vec![tokio, mio, libc]));
///
/// let users = Traversal::to(libc).along("needs").depth(1);
/// assert_eq!(tx.query(crates).reached(&users).references()?, [mio]);
/// # Ok::<(), smolsoup::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a traversal does nothing until it is run"]
pub struct Traversal {
    reach: Reach,
    flaw: Flaw,
}

/// An object that a [`Traversal`] has reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reached {
    /// The object, which may be in any soup, or loose.
    pub object: Ref,
    /// The fewest steps that it takes.
    pub steps: u32,
}

impl Traversal {
    fn new(starts: Vec<Ref>, is_backward: bool) -> Self {
        Self {
            reach: Reach { starts, paths: Vec::new(), is_backward, most_steps: u32::MAX },
            flaw: Flaw::None,
        }
    }

    /// What `start` leads to.
    pub fn from<T>(start: impl Into<Ref<T>>) -> Self {
        Self::from_all([start])
    }

    /// What leads to `start`.
    pub fn to<T>(start: impl Into<Ref<T>>) -> Self {
        Self::to_all([start])
    }

    /// The objects that steps lead to from any of `starts`. Each is met once, with the fewest steps from any of them.
    pub fn from_all<T>(starts: impl IntoIterator<Item = impl Into<Ref<T>>>) -> Self {
        Self::new(starts.into_iter().map(|start| start.into().cast()).collect(), false)
    }

    /// The objects from which steps lead to any of `starts`.
    pub fn to_all<T>(starts: impl IntoIterator<Item = impl Into<Ref<T>>>) -> Self {
        Self::new(starts.into_iter().map(|start| start.into().cast()).collect(), true)
    }

    /// The path that a step takes. If it is called again, a step may take any of them.
    pub fn along(mut self, path: impl ToPath) -> Self {
        self.reach
            .paths
            .push(self.flaw.note(path.to_path().map(|path| path.into_owned()), Path::new()));
        self
    }

    /// Takes at most this many steps.
    pub fn depth(mut self, steps: u32) -> Self {
        self.reach.most_steps = steps;
        self
    }

    pub(super) fn parts(&self) -> (&Reach, &Flaw) {
        (&self.reach, &self.flaw)
    }

    /// Every object that it reaches, nearest first. To narrow or order those of one soup, give it to
    /// [`Query::reached`](crate::Query::reached).
    ///
    /// # Errors
    /// [`Error::NoSuchObject`](crate::Error::NoSuchObject) if the start is gone.
    pub fn run(&self, view: &View) -> Result<Vec<Reached>> {
        self.flaw.check()?;
        let tree = ReachTree::grow(view.state(), &self.reach, None, None)?;
        Ok(tree
            .reached()
            .map(|((soup, id), steps)| Reached { object: view.state().reference(soup, id), steps })
            .collect())
    }

    /// A shortest route between the start and `other`, with both, if it reaches that. Each object on it refers
    /// to the next, so the start is first for [`from`](Self::from), and last for [`to`](Self::to).
    pub fn route<T>(&self, view: &View, other: Ref<T>) -> Result<Option<Vec<Ref>>> {
        self.flaw.check()?;
        let state = view.state();
        let goal = view.entry(other)?.reference().address;
        let tree =
            ReachTree::grow(state, &self.reach, Some(goal.soup), Some((goal.soup, goal.id)))?;
        Ok(tree.route_back_from((goal.soup, goal.id)).map(|mut route| {
            if !self.reach.is_backward {
                route.reverse();
            }
            route.into_iter().map(|(soup, id)| state.reference(soup, id)).collect()
        }))
    }
}
