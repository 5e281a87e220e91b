//! The operators that have to list all their entries before they give the first.

use std::cmp::Ordering;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use super::{MAX_BATCH_LEN, Opening, Running};
use crate::engine::{Entry, Soup};
use crate::error::Result;
use crate::heap::{Column, HeapItem, Reading};
use crate::model::{Id, sort_ids};
use crate::pages::{Direction, Row};
use crate::query::field_reader::FieldReader;
use crate::query::plan::{Node, Operator, Sort};
use crate::query::position::Spot;
use crate::query::referrers::Referrers;
use crate::query::sort::{Sorted, Sorter};
use crate::query::spec::{Order, SortField};
use crate::query::state::State;

pub(in crate::query) struct List<'v, 'f> {
    state: &'v State,
    content: Content<'v, 'f>,
    /// Where to start, until there is a list to find that in.
    from: Option<Spot>,
    /// The positions that are left.
    left: Option<Range<usize>>,
    direction: Direction,
}

enum Content<'v, 'f> {
    Ids(Arc<[Id]>),
    Sorted(Arc<Sorted>),
    Targets(Arc<Referrers<'f>>),
    ToSortById(Option<Running<'v, 'f>>, Arc<OnceLock<Arc<[Id]>>>),
    ToSort(Running<'v, 'f>, Arc<Sort<'f>>),
}

impl<'v, 'f> List<'v, 'f> {
    pub(super) fn new(state: &'v State, node: &Node<'f>, opening: Opening<'_>) -> Self {
        let mut direction = opening.direction();
        let content = match &node.operator {
            Operator::Listed(ids, _) => Content::Ids(ids.clone()),
            Operator::Targets(referrers) => Content::Targets(referrers.clone()),
            Operator::SortIds(input, kept) => match kept.get() {
                Some(ids) => Content::Ids(ids.clone()),
                None => {
                    let input = Running::open(state, input, Opening::START);
                    Content::ToSortById(Some(input), kept.clone())
                }
            },
            Operator::Sort(input, sort) => {
                direction = if opening.is_along { Direction::Forward } else { Direction::Backward };
                match sort.sorted.get() {
                    Some(sorted) => Content::Sorted(sorted.clone()),
                    None => {
                        Content::ToSort(Running::open(state, input, Opening::START), sort.clone())
                    }
                }
            }
            _ => unreachable!("it is no list"),
        };
        Self { state, content, from: opening.from.cloned(), left: None, direction }
    }

    /// Makes the list, and gives the positions that are left in it.
    fn left(&mut self) -> Result<Range<usize>> {
        let is_forward = self.direction == Direction::Forward;
        loop {
            self.content = match &mut self.content {
                _ if let Some(left) = &self.left => return Ok(left.clone()),
                Content::Ids(ids) => {
                    let first = self.from.as_ref().map_or(self.direction.start(), |spot| spot.id);
                    let split = ids.partition_point(|&id| id < first || !is_forward && id == first);
                    self.left = Some(if is_forward { split..ids.len() } else { 0..split });
                    continue;
                }
                Content::Sorted(sorted) => {
                    self.left = Some(sorted.positions(self.from.as_ref(), is_forward)?);
                    continue;
                }
                Content::Targets(referrers) => Content::Ids(referrers.present_targets(self.state)?),
                Content::ToSortById(input, kept) => {
                    let input = input.take().expect("an operator is not pulled after an error");
                    let mut ids = input.into_ids(self.state)?;
                    sort_ids(&mut ids);
                    Content::Ids(kept.get_or_init(|| ids.into()).clone())
                }
                Content::ToSort(input, sort) => Content::Sorted(sort_all(self.state, input, sort)?),
            };
        }
    }

    /// Takes up to `count` positions from the near end.
    fn take(&mut self, count: u64) -> Result<Range<usize>> {
        let Range { start, end } = self.left()?;
        let count = count.min((end - start) as u64) as usize;
        let (taken, left) = match self.direction {
            Direction::Forward => (start..start + count, start + count..end),
            Direction::Backward => (end - count..end, start..end - count),
        };
        self.left = Some(left);
        Ok(taken)
    }

    pub(super) fn pull(&mut self, len: usize, out: &mut Vec<Id>) -> Result<bool> {
        let positions = self.take(len as u64)?;
        match &self.content {
            Content::Ids(ids) => out.extend_from_slice(&ids[positions]),
            Content::Sorted(sorted) => {
                sorted.for_each_in(positions, |record| out.push(record.id))?
            }
            _ => unreachable!("the list has been made"),
        }
        if self.direction == Direction::Backward {
            out.reverse();
        }
        Ok(!out.is_empty())
    }

    pub(super) fn skip(&mut self, count: u64) -> Result<u64> {
        Ok(self.take(count)?.len() as u64)
    }
}

/// The results of a node that is a sort.
pub(in crate::query) fn sorted(state: &State, node: &Node<'_>) -> Result<Arc<Sorted>> {
    let Operator::Sort(input, sort) = &node.operator else { unreachable!("it is a sort") };
    sort_all(state, &mut Running::open(state, input, Opening::START), sort)
}

fn sort_all(state: &State, input: &mut Running<'_, '_>, sort: &Sort<'_>) -> Result<Arc<Sorted>> {
    let logical = &*sort.logical;
    let soup: Soup = logical.soup;
    let most = usize::try_from(sort.most).unwrap_or(usize::MAX);
    let mut sorter = Sorter::new(most, logical.is_reversed, logical.budget_bytes);
    input.any_batch(state, MAX_BATCH_LEN, |objects, batch| {
        if let (Order::Relevance, Some(ranking)) = (&logical.order, &logical.ranking) {
            for &mut id in batch.ids_mut() {
                sorter.add(id, |key| Ok(ranking.write_sort_key(id, key)))?;
            }
            return Ok(false);
        }
        let rows = batch.rows_mut(objects, soup)?;
        let Order::Fields(fields) = &logical.order else {
            for (position, &row) in rows.iter().enumerate() {
                Row::prefetch_ahead(rows, position);
                sorter
                    .add(row.id, |key| logical.write_sort_key(objects.entry_of(soup, row), key))?;
            }
            return Ok(false);
        };
        if let Some(last) = sorter.last_wanted().filter(|_| !logical.may_refuse_later_field) {
            drop_later_integers(
                objects.entry_at((soup.number(), last))?,
                &fields[0],
                logical.is_reversed,
                rows,
            );
        }
        let mut readers: Vec<_> =
            fields.iter().map(|own| FieldReader::new(&own.field, objects, soup)).collect();
        for (position, &row) in rows.iter().enumerate() {
            Row::prefetch_ahead(rows, position);
            sorter.add(row.id, |key| {
                for (position, (sort, reader)) in fields.iter().zip(&mut readers).enumerate() {
                    logical.write_field(
                        position,
                        sort,
                        reader.get(row)?,
                        || objects.entry_of(soup, row),
                        key,
                    )?;
                }
                Ok(true)
            })?;
        }
        Ok(false)
    })?;
    let sorted = Arc::new(sorter.finish()?);
    Ok(sort.sorted.get_or_init(|| sorted).clone())
}

/// Drops the rows whose first field is an integer that sorts after that of `last`. That spares making their keys.
fn drop_later_integers<'v>(
    last: Entry<'v>,
    first: &SortField,
    is_reversed: bool,
    rows: &mut Vec<Row<'v>>,
) {
    let path = first.field.as_path().filter(|path| *path.reading() == Reading::Plain);
    let Some(mut column) = path.and_then(Column::new) else { return };
    let HeapItem::Int(bound) = column.get(last.value()).item() else { return };
    let later = if first.is_descending == is_reversed { Ordering::Greater } else { Ordering::Less };
    let mut kept = 0;
    for position in 0..rows.len() {
        Row::prefetch_ahead(rows, position);
        let row = rows[position];
        let value = column.get(last.objects().value_of(row)).item();
        rows[kept] = row;
        kept += usize::from(!matches!(value, HeapItem::Int(n) if n.cmp(&bound) == later));
    }
    rows.truncate(kept);
}
