//! The values directly inside a value, whatever kind of container it is.

use smolsoup::{Content, Path, Step, Value};

/// Where a part is in its container.
#[derive(Clone, Copy)]
pub enum Place<'v> {
    Key(&'v str),
    Index(usize),
    /// A key that is not a string.
    Other(Value<'v>),
}

/// The parts of a container in order. Any other value has none.
pub fn parts<'v>(value: Value<'v>) -> Box<dyn Iterator<Item = (Place<'v>, Value<'v>)> + 'v> {
    match value.content() {
        Content::Dict(dict) => Box::new(dict.iter().map(|(key, part)| (Place::Key(key), part))),
        Content::Array(array) => Box::new((0..).map(Place::Index).zip(array)),
        Content::Pairs(pairs) => {
            Box::new(pairs.iter().map(|(key, part)| (Place::Other(key), part)))
        }
        _ => Box::new(std::iter::empty()),
    }
}

pub fn part_count(value: Value<'_>) -> usize {
    match value.content() {
        Content::Dict(dict) => dict.len(),
        Content::Array(array) => array.len(),
        Content::Pairs(pairs) => pairs.len(),
        _ => 0,
    }
}

/// The way to a value that is being visited. It ends at a map whose keys are not strings.
#[derive(Default)]
pub struct Trail<'v>(Vec<Place<'v>>);

impl Trail<'_> {
    pub fn path(&self) -> Path {
        let steps = self.0.iter().map_while(|place| match *place {
            Place::Key(key) => Some(Step::Key(key)),
            Place::Index(index) => Some(Step::Index(index)),
            Place::Other(_) => None,
        });
        steps.collect()
    }
}

type Visitor<'f, 'v> = &'f mut dyn FnMut(&Trail<'v>, Value<'v>) -> anyhow::Result<()>;

/// Visits `value` and everything inside it. References are not followed.
pub fn visit_all<'v>(value: Value<'v>, visit: Visitor<'_, 'v>) -> anyhow::Result<()> {
    // This bounds the depth, and with it the recursion.
    value.validate()?;
    descend(value, &mut Trail::default(), visit)
}

fn descend<'v>(
    value: Value<'v>,
    trail: &mut Trail<'v>,
    visit: Visitor<'_, 'v>,
) -> anyhow::Result<()> {
    visit(trail, value)?;
    for (place, part) in parts(value) {
        trail.0.push(place);
        if let Place::Other(key) = place {
            descend(key, trail, visit)?;
        }
        descend(part, trail, visit)?;
        trail.0.pop();
    }
    Ok(())
}
