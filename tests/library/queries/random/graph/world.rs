//! A random graph, in a store and in the model, and random changes to it.

use fastrand::Rng;
use smolsoup::{Index, OwnedValue, Ref, Soup, Transaction, value};

use super::model::{Graph, name_of};

pub const WORDS: [&str; 9] = ["a", "a", "a", "ab", "ab", "abc", "b", "c", "rare"];
const SOUP_LEN: u64 = 70;

pub struct World {
    pub random: Rng,
    pub soups: [Soup; 2],
    pub graph: Graph,
    /// Every object that there has been.
    pub objects: Vec<Ref>,
    /// How odd its values are: 0 has only integers and references where the questions expect them.
    oddness: u8,
    /// Whether each `to` leads into the first soup, so that an index there can give an order.
    has_one_target_soup: bool,
}

impl World {
    pub fn new(seed: u64, tx: &mut Transaction) -> Self {
        let soups = ["left", "right"].map(|name| tx.soup(name).unwrap());
        let objects =
            soups.iter().flat_map(|soup| (1..=SOUP_LEN).map(|id| soup.reference(id))).collect();
        let mut world = Self {
            random: Rng::with_seed(seed),
            soups,
            graph: Graph::default(),
            objects,
            oddness: (seed % 3) as u8,
            has_one_target_soup: seed.is_multiple_of(2),
        };
        world.objects.iter().for_each(|entry| {
            _ = tx.reserve(soups[usize::from(name_of(*entry).0 == "right")]).unwrap()
        });
        for index in indexes() {
            for soup in soups.into_iter().filter(|_| world.random.f32() < 0.6) {
                tx.add_index(soup, index.clone()).unwrap();
            }
        }
        for entry in world.objects.clone() {
            let value = world.entry(tx);
            tx.reinstate(entry, &value).unwrap();
            world.graph.0.insert(name_of(entry), value);
        }
        world
    }

    pub fn pick<T: Clone>(&mut self, all: &[T]) -> T {
        all[self.random.usize(..all.len())].clone()
    }

    fn is_odd(&mut self) -> bool {
        self.random.u8(..20) < 2 * self.oddness
    }

    pub fn number(&mut self) -> OwnedValue {
        let n = self.random.i64(-2..6);
        if self.is_odd() {
            self.pick(&[value!(null), value!(n as f64), value!(n as f64 + 0.5)])
        } else {
            n.into()
        }
    }

    pub fn label(&mut self) -> OwnedValue {
        if self.is_odd() { value!(null) } else { self.pick(&["x", "y", "z", "w"]).into() }
    }

    fn time(&mut self) -> OwnedValue {
        let month = self.random.u8(1..4);
        if self.is_odd() { value!(null) } else { format!("2027-0{month}-15T10:00:00Z").into() }
    }

    /// Its numbers are whole, so that distances are exact.
    pub fn vector(&mut self) -> OwnedValue {
        let numbers = [(); 3].map(|()| self.random.i8(-3..4));
        match self.is_odd().then(|| self.random.bool()) {
            None => numbers.map(|n| OwnedValue::F32(n.into())).into_iter().collect(),
            Some(true) => numbers.map(|n| OwnedValue::Int(n.into())).into_iter().collect(),
            Some(false) => value!(null),
        }
    }

    fn text(&mut self) -> OwnedValue {
        // Now and then a word is there more often than an index counts.
        let len = if self.random.u8(..100) == 0 { 900 } else { self.random.usize(..7) };
        (0..len).map(|_| self.pick(&WORDS)).collect::<Vec<_>>().join(" ").into()
    }

    pub fn reference(&mut self) -> Ref {
        self.objects[self.random.usize(..self.objects.len())]
    }

    fn loose(&mut self, tx: &mut Transaction, value: OwnedValue) -> OwnedValue {
        let object = tx.add_loose(&value).unwrap();
        tx.set_root(&object.to_string(), &object).unwrap();
        self.graph.0.insert(name_of(object), value);
        self.objects.push(object);
        object.into()
    }

    fn target(&mut self, tx: &mut Transaction) -> OwnedValue {
        let inline = value!({"n": self.number(), "label": self.label(), "to": self.reference()});
        match self.is_odd().then(|| self.random.u8(..3)) {
            None if self.has_one_target_soup => {
                self.objects[self.random.usize(..SOUP_LEN as usize)].into()
            }
            Some(_) if self.has_one_target_soup => value!(null),
            None => self.reference().into(),
            Some(0) => inline,
            Some(1) => self.loose(tx, inline),
            Some(_) => value!(null),
        }
    }

    fn link(&mut self, tx: &mut Transaction) -> OwnedValue {
        let link = value!({"to": self.target(tx), "n": self.number(), "text": self.text()});
        if self.oddness == 2 && self.random.u8(..100) == 0 { self.loose(tx, link) } else { link }
    }

    fn entry(&mut self, tx: &mut Transaction) -> OwnedValue {
        let links: Vec<_> = (0..self.random.u8(..3)).map(|_| self.link(tx)).collect();
        let friends: Vec<_> = (0..self.random.u8(..3)).map(|_| self.reference()).collect();
        let friends = if self.oddness == 2 && self.random.u8(..100) == 0 {
            self.loose(tx, friends.into())
        } else {
            friends.into()
        };
        let mut entry = value!({"n": self.number(), "label": self.label(), "flag": self.random.bool(), "text": self.text()});
        entry.insert("at", self.time());
        entry.insert("vector", self.vector());
        for (key, field) in [("to", self.target(tx)), ("links", links.into()), ("friends", friends)]
        {
            entry.insert(key, field);
        }
        entry
    }

    pub fn change(&mut self, tx: &mut Transaction) {
        let object = self.reference();
        let whole = self.entry(tx);
        let link = self.link(tx);
        let text = self.text();
        let n = self.number();
        let how = self.random.u8(..9);
        let soup = self.pick(&self.soups.clone());
        let Some(entry) = self.graph.0.get_mut(&name_of(object)).filter(|_| !object.is_loose())
        else {
            let added = tx.add(soup, &whole).unwrap();
            self.objects.push(added);
            return drop(self.graph.0.insert(name_of(added), whole));
        };
        let Some(OwnedValue::Array(links)) = entry.get_mut("links") else { unreachable!() };
        match (how, links.first_mut()) {
            (0, _) => {
                *entry = whole.clone();
                tx.replace(object, &whole)
            }
            (1, _) => {
                self.graph.0.remove(&name_of(object));
                tx.remove(object).map(drop)
            }
            (2, _) => {
                links.insert(0, link.clone());
                tx.insert(object, "links[0]", link)
            }
            (3, Some(first)) => {
                *first = link.clone();
                tx.set(object, "links[0]", link)
            }
            (4, Some(_)) => {
                links.remove(0);
                tx.remove_at(object, "links[0]").map(drop)
            }
            (5, Some(first @ OwnedValue::Dict(_))) => {
                first.insert("text", text.clone());
                tx.set(object, "links[0].text", text)
            }
            (6, _) => {
                entry.insert("text", text.clone());
                tx.set(object, "text", text)
            }
            (7, _) => {
                entry.insert("n", n.clone());
                tx.set(object, "n", n)
            }
            _ => {
                links.push(link.clone());
                tx.push(object, "links", link)
            }
        }
        .unwrap();
    }
}

fn indexes() -> [Index; 14] {
    [
        Index::on("links[*].n"),
        Index::on("n"),
        Index::on("label"),
        Index::on("label").then("n"),
        Index::on("n").descending().only_where("flag", true).named("flagged"),
        Index::on("label").only_where("to.label", "x").named("near x"),
        Index::on("to"),
        Index::on("to.n"),
        Index::on("links[*].to"),
        Index::on("label").then("links[*].n"),
        Index::on("friends").each(),
        Index::words_in(["text"]),
        Index::words_in(["links[*].text", "text", "label"]),
        Index::words(),
    ]
}
