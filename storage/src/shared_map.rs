//! A sorted map whose clones share all that they have not changed.
//!
//! It is a B-tree that copies the nodes on the way to a change. So a clone takes constant time, and
//! two versions are compared at the cost of what differs. A small map is one sorted slice.

use std::fmt;
use std::sync::Arc;

const MAX_NODE_LEN: usize = 32;

/// A sorted map that is cheap to clone and to compare with its clones.
#[derive(Clone)]
pub struct SharedMap<K, V>(Option<Node<K, V>>);

/// No node is empty. A branch lists each child under a key that none of the child's is below.
#[derive(Clone)]
enum Node<K, V> {
    Leaf(Arc<[(K, V)]>),
    Branch(Arc<[(K, Self)]>),
}

impl<K, V> SharedMap<K, V> {
    /// An empty map.
    pub const fn new() -> Self {
        Self(None)
    }
}

impl<K: Copy + Ord, V: Clone> SharedMap<K, V> {
    /// The value of a key.
    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        let mut node = self.0.as_ref()?;
        loop {
            match node {
                // The same few keys are asked for again and again, so the processor foresees this search.
                Node::Leaf(items) => {
                    return items.iter().find(|item| item.0 == key).map(|item| &item.1);
                }
                Node::Branch(children) => node = &children[child_of(children, key)].1,
            }
        }
    }

    /// The value of a key, which no clone shares from now on.
    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        let mut node = self.0.as_mut()?;
        loop {
            match node {
                Node::Leaf(items) => {
                    let at = items.iter().position(|item| item.0 == key)?;
                    return Some(&mut Arc::make_mut(items)[at].1);
                }
                Node::Branch(children) => {
                    let at = child_of(children, key);
                    node = &mut Arc::make_mut(children)[at].1;
                }
            }
        }
    }

    /// Sets the value of a key, or with `None` removes it.
    pub fn set(&mut self, key: K, value: Option<V>) {
        if value.is_none() && self.get(key).is_none() {
            return;
        }
        let mut nodes = match &self.0 {
            Some(root) => root.with(key, value),
            None => nodes_of(value.map(|value| (key, value)).into_iter().collect(), Node::Leaf),
        };
        self.0 = match nodes.len() {
            0 | 1 => nodes.pop().map(|(_, root)| root),
            _ => Some(Node::Branch(nodes.into())),
        };
    }

    /// The least key that is above `key`, with its value.
    #[inline]
    pub fn first_after(&self, key: K) -> Option<(K, &V)> {
        self.0.as_ref()?.first_after(key)
    }

    /// The greatest key.
    pub fn last_key(&self) -> Option<K> {
        let mut node = self.0.as_ref()?;
        while let Node::Branch(children) = node {
            node = &children.last()?.1;
        }
        let Node::Leaf(items) = node else { return None };
        items.last().map(|(key, _)| *key)
    }

    /// Each key and its value, in order.
    pub fn iter(&self) -> impl Iterator<Item = (K, &V)> {
        let mut walk = Walk::of(self);
        std::iter::from_fn(move || {
            while walk.items.is_empty() {
                walk.descend()?;
            }
            walk.items.split_off_first().map(|(key, value)| (*key, value))
        })
    }

    /// The keys that only one of the maps has, or whose values are not the same, in order.
    pub fn differing_keys(&self, other: &Self, is_same: impl Fn(&V, &V) -> bool) -> Vec<K> {
        let mut a = Walk::of(self);
        let mut b = Walk::of(other);
        let mut keys = Vec::new();
        loop {
            let side = match (a.items.first(), b.items.first()) {
                (Some(x), Some(y)) if x.0 == y.0 => {
                    if !is_same(&x.1, &y.1) {
                        keys.push(x.0);
                    }
                    a.items = &a.items[1..];
                    b.items = &b.items[1..];
                    continue;
                }
                (Some(x), Some(y)) => {
                    if x.0 < y.0 {
                        &mut a
                    } else {
                        &mut b
                    }
                }
                (Some(_), None) => {
                    if b.nodes.is_empty() {
                        &mut a
                    } else {
                        &mut b
                    }
                }
                (None, Some(_)) => {
                    if a.nodes.is_empty() {
                        &mut b
                    } else {
                        &mut a
                    }
                }
                (None, None) => match (a.nodes.last(), b.nodes.last()) {
                    (None, None) => return keys,
                    (Some(x), Some(y)) if x.is_same(y) => {
                        _ = (a.nodes.pop(), b.nodes.pop());
                        continue;
                    }
                    // The taller node may hold the other.
                    (x, y) if x.map(|x| x.height()) >= y.map(|y| y.height()) => &mut a,
                    _ => &mut b,
                },
            };
            match side.items.split_off_first() {
                Some((key, _)) => keys.push(*key),
                None => _ = side.descend(),
            }
        }
    }
}

impl<K: Copy + Ord, V: Clone> Node<K, V> {
    /// The nodes that take this one's place after a change: none, one or two.
    fn with(&self, key: K, value: Option<V>) -> Vec<(K, Self)> {
        match self {
            Self::Leaf(items) => {
                let found = position(items, key);
                let mut items = items.to_vec();
                let old = found.map_or_else(|at| at..at, |at| at..at + 1);
                items.splice(old, value.map(|value| (key, value)));
                nodes_of(items, Self::Leaf)
            }
            Self::Branch(children) => {
                let at = child_of(children, key);
                let mut all = children.to_vec();
                all.splice(at..=at, children[at].1.with(key, value));
                nodes_of(all, Self::Branch)
            }
        }
    }

    fn is_same(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Leaf(a), Self::Leaf(b)) => Arc::ptr_eq(a, b),
            (Self::Branch(a), Self::Branch(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    fn height(&self) -> usize {
        if let Self::Branch(children) = self { 1 + children[0].1.height() } else { 0 }
    }
}

impl<K: Copy + Ord, V> Node<K, V> {
    fn first_after(&self, key: K) -> Option<(K, &V)> {
        match self {
            Self::Leaf(items) => {
                items.iter().find(|item| item.0 > key).map(|item| (item.0, &item.1))
            }
            Self::Branch(children) => children[child_of(children, key)..]
                .iter()
                .find_map(|child| child.1.first_after(key)),
        }
    }
}

fn position<K: Copy + Ord, T>(items: &[(K, T)], key: K) -> Result<usize, usize> {
    items.binary_search_by_key(&key, |item| item.0)
}

#[inline]
fn child_of<K: Copy + Ord, T>(children: &[(K, T)], key: K) -> usize {
    children.partition_point(|child| child.0 <= key).saturating_sub(1)
}

fn nodes_of<K: Copy, T, N>(
    mut items: Vec<(K, T)>,
    node: impl Fn(Arc<[(K, T)]>) -> N,
) -> Vec<(K, N)> {
    let upper = items.split_off(items.len() / if items.len() > MAX_NODE_LEN { 2 } else { 1 });
    let halves = [items, upper].into_iter().filter(|half| !half.is_empty());
    halves.map(|half| (half[0].0, node(half.into()))).collect()
}

/// The rest of a leaf, and the nodes that come after it, last first.
struct Walk<'m, K, V> {
    items: &'m [(K, V)],
    nodes: Vec<&'m Node<K, V>>,
}

impl<'m, K, V> Walk<'m, K, V> {
    fn of(map: &'m SharedMap<K, V>) -> Self {
        match &map.0 {
            Some(Node::Leaf(items)) => Self { items, nodes: Vec::new() },
            root => Self { items: &[], nodes: root.iter().collect() },
        }
    }

    fn descend(&mut self) -> Option<()> {
        match self.nodes.pop()? {
            Node::Leaf(items) => self.items = items,
            Node::Branch(children) => self.nodes.extend(children.iter().rev().map(|c| &c.1)),
        }
        Some(())
    }
}

impl<K, V> Default for SharedMap<K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<K: Copy + Ord + fmt::Debug, V: Clone + fmt::Debug> fmt::Debug for SharedMap<K, V> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_map().entries(self.iter()).finish()
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::collections::BTreeMap;

    use super::*;

    #[test]
    fn it_agrees_with_a_plain_map_and_leaves_its_clones_alone() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut map = SharedMap::new();
        let mut model = BTreeMap::new();
        for round in 0..120 {
            let old_map = map.clone();
            let old_model = model.clone();
            for _ in 0..random.usize(..1 << (round % 12)) {
                let key = random.u32(..3000);
                let value = random.u8(..4);
                if round >= 80 || random.u8(..4) == 0 {
                    map.set(key, None);
                    model.remove(&key);
                    continue;
                }
                match map.get_mut(key) {
                    Some(old) => *old = value,
                    None => map.set(key, Some(value)),
                }
                model.insert(key, value);
            }
            for (map, model) in [(&map, &model), (&old_map, &old_model)] {
                assert!(map.iter().eq(model.iter().map(|(key, value)| (*key, value))));
                assert!((0..3000).all(|key| map.get(key) == model.get(&key)));
                assert_eq!(map.last_key(), model.keys().last().copied());
            }
            let differing: Vec<_> =
                (0..3000).filter(|key| model.get(key) != old_model.get(key)).collect();
            assert_eq!(map.differing_keys(&old_map, u8::eq), differing);
            assert_eq!(old_map.differing_keys(&map, u8::eq), differing);
        }
    }

    #[test]
    fn a_comparison_passes_over_what_is_shared() {
        let mut old = SharedMap::new();
        for key in 0..20_000 {
            old.set(key * 2, Some(0));
        }
        let compared = Cell::new(0);
        let mut new = old.clone();
        new.set(10_001, Some(0));
        new.set(30_000, None);
        let is_same = |a: &u8, b: &u8| {
            compared.set(compared.get() + 1);
            a == b
        };
        assert_eq!(new.differing_keys(&old, is_same), [10_001, 30_000]);
        assert!(compared.get() <= 4 * MAX_NODE_LEN, "{compared:?}");
    }
}
