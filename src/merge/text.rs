//! Merging text word by word.

use std::fmt::Write;

use foldhash::HashMap;
use similar::{MergeResolution, TextMerge};
use unicode_segmentation::UnicodeSegmentation;

use super::{Clash, ValueMerge};
use crate::heap::Path;
use crate::model::OwnedValue;

impl ValueMerge {
    /// Where both sides have changed the same words, the result has the existing ones. The clash then has the same
    /// text with the incoming ones, so that neither choice undoes the changes elsewhere.
    pub(super) fn merge_text(
        &mut self,
        path: &Path,
        base: &str,
        existing: &str,
        incoming: &str,
    ) -> OwnedValue {
        let words = [base, existing, incoming].map(|text| Vec::from_iter(text.split_word_bounds()));
        let lines = as_lines(&words);
        let [_, existing, incoming] = &words;
        let mut kept = String::new();
        let mut lost = String::new();
        for region in TextMerge::from_lines(&lines[0], &lines[1], &lines[2]).regions() {
            let own = existing[region.ours_range()].concat();
            let other = incoming[region.theirs_range()].concat();
            let (for_kept, for_lost) = match region.resolution() {
                MergeResolution::Theirs => (other.clone(), other),
                // Both have only inserted, and there is room for both.
                MergeResolution::Conflict
                    if region.base_range().is_empty() && !base.is_empty() && !self.may_overlap =>
                {
                    let both = own + &other;
                    (both.clone(), both)
                }
                MergeResolution::Conflict => (own, other),
                _ => (own.clone(), own),
            };
            kept += &for_kept;
            lost += &for_lost;
        }
        if kept != lost {
            self.clashes.push(Clash {
                path: path.clone(),
                kept: Some(kept.as_str().into()),
                lost: Some(lost.into()),
            });
        }
        kept.into()
    }
}

/// The crate merges lines, so each word becomes a line that has its number.
fn as_lines(texts: &[Vec<&str>; 3]) -> [String; 3] {
    let mut numbers = HashMap::<&str, usize>::default();
    texts.each_ref().map(|words| {
        let mut lines = String::new();
        for word in words {
            let next = numbers.len();
            _ = writeln!(lines, "{}", numbers.entry(word).or_insert(next));
        }
        lines
    })
}
