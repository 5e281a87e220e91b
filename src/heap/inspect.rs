//! Describing a heap block by block, for people.

use foldhash::HashSet;

use super::array::{Leaf, Segments};
use super::block::{Block, BlockKind};
use super::element::ElementKind;
use super::fault::Fault;
use super::intern::{ShapeKeys, name_of, runs};
use super::json::write_string;
use super::layout::{Layout, Representation};
use super::shape::Shape;
use super::space::Space;
use super::value::{Content, Scope, Value};
use super::walk::walk;
use super::word::{Offset, Tagged, Word};
use crate::model::is_integer;

const PREVIEW_CHARS: usize = 40;
const PREVIEW_WORDS: usize = 12;
const PREVIEW_DEPTH: usize = 3;

/// One block of a heap.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct BlockInfo {
    /// Where it starts in its heap.
    pub offset: u32,
    /// Its size, with its header.
    pub bytes: u32,
    /// Its type, with the element kind of an array: `string`, `shape`, `packed i16`.
    pub kind: &'static str,
    /// Whether anything still reaches it.
    pub is_live: bool,
    /// The id of the entry whose whole value this is, in a page of a store.
    pub entry: Option<u64>,
    /// What it holds, shortened, with control characters escaped. `→N` points at offset N.
    /// Empty unless contents were asked for.
    pub contents: String,
}

/// The blocks that are in use.
#[derive(Default)]
pub(crate) struct LiveBlocks(HashSet<Offset>);

impl LiveBlocks {
    /// Says whether the block is new.
    pub(crate) fn add_block(&mut self, at: Offset) -> bool {
        self.0.insert(at)
    }

    pub(crate) fn add_value(&mut self, space: &Space, root: Word) -> Result<(), Fault> {
        walk(space, root.into(), |at| Ok(space.block(at).filter(|_| self.0.insert(at))), |_| {})
    }

    /// Adds the runs that list symbols and shapes, which do not keep those alive.
    pub(crate) fn add_interned(&mut self, space: &Space, newest: Word) {
        let older = runs(space, newest).filter_map(|run| run.word_at(0));
        self.0.extend(older.chain([newest]).filter_map(Word::target));
    }

    /// Every block in order. `describe_own` names a block of the heap's owner.
    pub(crate) fn list(
        &self,
        scope: Scope<'_>,
        with_contents: bool,
        describe_own: impl Fn(Block<'_>) -> (&'static str, String),
    ) -> Result<Vec<BlockInfo>, Fault> {
        let mut blocks = Vec::new();
        let mut at = Offset(0);
        while at < scope.space.end() {
            let block = scope.space.block(at).ok_or(Fault::Malformed)?;
            let (kind, contents) = match block.kind {
                BlockKind::OWNER => describe_own(block),
                _ if with_contents => (kind_name(block), contents(scope, at, block)),
                _ => (kind_name(block), String::new()),
            };
            let bytes = block.end().0 - at.0;
            let is_live = self.0.contains(&at);
            blocks.push(BlockInfo { offset: at.0, bytes, kind, is_live, entry: None, contents });
            at = block.end();
        }
        Ok(blocks)
    }
}

fn kind_name(block: Block<'_>) -> &'static str {
    const PACKED: [&str; 7] = [
        "packed u8",
        "packed i8",
        "packed i16",
        "packed i32",
        "packed i64",
        "packed f32",
        "packed f64",
    ];
    match block.kind {
        BlockKind::STRING => "string",
        BlockKind::SYMBOL => "symbol",
        BlockKind::BLOB => "blob",
        BlockKind::NUMBER_TEXT if !str::from_utf8(block.payload).is_ok_and(is_integer) => "decimal",
        BlockKind::INT | BlockKind::NUMBER_TEXT => "integer",
        BlockKind::F32 => "f32",
        BlockKind::F64 => "f64",
        BlockKind::LINK => "reference",
        BlockKind::WEAK_LINK => "weak reference",
        BlockKind::LONG_BLOB => "long blob",
        BlockKind::DICT => "dict",
        BlockKind::RECORD => "record",
        BlockKind::LAYOUT => "layout",
        BlockKind::MAP => "map",
        BlockKind::SEGMENTED_MAP => "segmented map",
        BlockKind::PAIRS => "pairs",
        BlockKind::ARRAY => "array",
        BlockKind::HOLEY => "holey array",
        BlockKind::SEGMENTS => "segments",
        BlockKind::SHAPE => "shape",
        BlockKind::INTERNED => "symbol table",
        kind => ElementKind::of_block(kind).map_or("unknown", |kind| PACKED[kind as usize]),
    }
}

fn contents(scope: Scope<'_>, at: Offset, block: Block<'_>) -> String {
    let value = scope.immediate(Word::pointer(at));
    let word = |slot| {
        let value = scope.slot(&block, slot);
        value.place.word().target().map_or_else(|| value.to_string(), |at| format!("→{}", at.0))
    };
    let words = |first| preview((first..block.word_count()).map(word));
    match (block.kind, Leaf::new(block)) {
        (BlockKind::SHAPE, _) => {
            let keys = name_of(scope.space, Word::pointer(at)).unwrap_or_default();
            let keys: Vec<_> = ShapeKeys(&keys).keys().map(quoted).collect();
            format!("{{{}}}", keys.join(", "))
        }
        (BlockKind::DICT, _) => format!("shape {} [{}]", word(0), words(1)),
        (BlockKind::RECORD, _) => format!("layout {} {}", word(0), inline_values(value, 0)),
        (BlockKind::LAYOUT, _) => Layout::at(scope.space, Word::pointer(at))
            .filter(|layout| layout.is_sound(scope.space))
            .and_then(|layout| representations(scope.space, layout, 0))
            .unwrap_or_default(),
        (BlockKind::MAP, _) => {
            let len = block.word_count() / 2;
            format!("{{{}}}", preview((0..len).map(|i| format!("{}: {}", word(i), word(len + i)))))
        }
        (BlockKind::INTERNED, _) => {
            format!("{} symbols and shapes", block.word_count().saturating_sub(1))
        }
        (BlockKind::SEGMENTS, _) => {
            format!("{} elements in [{}]", Segments(block).start(block.word_count()), words(0))
        }
        (_, Some(Leaf { packing: Some(kind), len, .. })) => {
            let numbers = preview((0..len).map(|index| value.get(index).to_string()));
            format!("{len} × {} [{numbers}]", kind.name())
        }
        _ if block.word_count() > 0 => format!("[{}]", words(0)),
        _ => match value.content() {
            Content::String(_) | Content::Symbol(_) => quoted(block.payload),
            Content::Blob(bytes) => format!("{} bytes", bytes.len()),
            _ => value.to_string().chars().take(4 * PREVIEW_CHARS).collect(),
        },
    }
}

/// What lies in a record itself, as far as `depth` allows.
fn inline_values(value: Value<'_>, depth: usize) -> String {
    let inside = |value| inline_values(value, depth + 1);
    match (value.place.word().target().filter(|_| depth > 0), value.content()) {
        (Some(at), _) => format!("→{}", at.0),
        _ if depth > PREVIEW_DEPTH => "…".into(),
        (_, Content::Dict(dict)) => format!("[{}]", preview(dict.values().map(inside))),
        (_, Content::Array(array)) => format!("[{}]", preview(array.iter().map(inside))),
        (_, Content::String(text)) => quoted(text.as_bytes()),
        _ => value.to_string(),
    }
}

/// How the records of a sound layout hold the field with this number.
fn representations(space: &Space, layout: Layout<'_>, number: usize) -> Option<String> {
    let field = layout.field(number)?;
    let narrow = || {
        let what = match field.narrow.word(0).tagged() {
            Tagged::Int(_) => "integer",
            Tagged::Pointer(_) => "shared string",
            Tagged::Link(_) => "reference",
            Tagged::Bool(_) => "boolean",
            Tagged::Null { .. } => return "null".to_string(),
            _ => "decimal",
        };
        format!("{}-bit {what}", field.narrow.width)
    };
    let text = match field.representation {
        Representation::Narrow => narrow(),
        Representation::Text => "text".into(),
        Representation::Word => "word".into(),
        Representation::Number => field.number_kind()?.name().into(),
        Representation::Array => format!("[{}]", narrow()),
        Representation::Dict => {
            let dict = field.as_dict()?;
            let shape = Shape::at(space, dict.shape)?;
            let one = |slot| {
                let inside = representations(space, layout, dict.number_of(slot))?;
                Some(format!("{}: {inside}", quoted(shape.key(slot)?)))
            };
            format!("{{{}}}", (0..dict.len()).map(one).collect::<Option<Vec<_>>>()?.join(", "))
        }
    };
    Some(if field.null_bit == 0 { text } else { text + " or null" })
}

fn preview(parts: impl ExactSizeIterator<Item = String>) -> String {
    let more = if parts.len() > PREVIEW_WORDS { ", …" } else { "" };
    parts.take(PREVIEW_WORDS).collect::<Vec<_>>().join(", ") + more
}

fn quoted(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text);
    let shown: String = text.chars().take(PREVIEW_CHARS).collect();
    let mut json = Vec::new();
    write_string(&shown, &mut json).expect("memory does not fail");
    String::from_utf8_lossy(&json).into_owned() + if shown.len() < text.len() { "…" } else { "" }
}
