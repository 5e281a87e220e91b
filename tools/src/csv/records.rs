//! Splitting text into records. A second thread does that, while the first one uses them.

use std::io::{self, Read};
use std::sync::mpsc::sync_channel;
use std::thread;

use anyhow::{Result, anyhow, bail};
use csv::StringRecord;

use crate::input::Input;

/// The limit of an entry.
const MAX_RECORD_BYTES: u64 = smolsoup::MAX_ENTRY_BYTES as u64;
/// A batch takes much longer to fill than a thread does to wake.
const BATCH_BYTES: u64 = 512 << 10;
const MAX_BATCH_LEN: usize = 4096;
const MAX_REUSED_BYTES: usize = 2048;
/// One is being filled, two are waiting, and one is being used.
const BATCH_COUNT: usize = 4;

pub type Text<'t> = Box<dyn Read + Send + 't>;

pub struct Records<'t> {
    input: Input,
    reader: csv::Reader<io::Take<Text<'t>>>,
}

impl<'t> Records<'t> {
    pub fn new(input: Input, builder: &csv::ReaderBuilder, text: Text<'t>) -> Self {
        Self { input, reader: builder.from_reader(text.take(0)) }
    }

    /// Passes over the records that have nothing in any cell. Says whether there was another.
    ///
    /// The record gets the position of its end, since the reader puts its start before any blank lines.
    #[inline]
    pub fn read(&mut self, record: &mut StringRecord) -> Result<bool> {
        loop {
            self.reader.get_mut().set_limit(MAX_RECORD_BYTES);
            let has_one =
                self.reader.read_record(record).map_err(|error| match error.into_kind() {
                    csv::ErrorKind::Io(cause) => self.input.blame(cause.into()),
                    other => anyhow!("could not read {}: {other:?}", self.input),
                })?;
            if self.reader.get_ref().limit() == 0 {
                bail!("{} has a row that is longer than the limit of 512 MiB", self.input);
            } else if !has_one || !record.as_slice().trim_ascii_start().is_empty() {
                record.set_position(Some(self.reader.position().clone()));
                return Ok(has_one);
            }
        }
    }

    /// Shows `visit` each of the remaining records, in order. The error is that of the earliest record.
    pub fn for_each(mut self, mut visit: impl FnMut(&StringRecord) -> Result<()>) -> Result<()> {
        thread::scope(|scope| {
            let (give_back, used) = sync_channel(BATCH_COUNT);
            let (hand_over, filled) = sync_channel(BATCH_COUNT);
            scope.spawn(move || {
                for mut batch in std::iter::repeat_n(Vec::new(), BATCH_COUNT).chain(used) {
                    let has_more = self.fill(&mut batch);
                    let is_last = !matches!(has_more, Ok(true));
                    if hand_over.send((batch, has_more)).is_err() || is_last {
                        break;
                    }
                }
            });
            for (batch, has_more) in filled {
                batch.iter().try_for_each(&mut visit)?;
                has_more?;
                // After the last batch, nobody takes it.
                _ = give_back.send(batch);
            }
            Ok(())
        })
    }

    /// Reuses the batch's records. Says whether more may follow.
    fn fill(&mut self, batch: &mut Vec<StringRecord>) -> Result<bool> {
        // Otherwise each place would keep the room of the longest record that it has ever held.
        batch.retain(|record| record.as_slice().len() <= MAX_REUSED_BYTES);
        let end = self.reader.position().byte() + BATCH_BYTES;
        let mut len = 0;
        let mut has_more = Ok(true);
        while len < MAX_BATCH_LEN && self.reader.position().byte() < end {
            if len == batch.len() {
                batch.push(StringRecord::new());
            }
            has_more = self.read(&mut batch[len]);
            if !matches!(has_more, Ok(true)) {
                break;
            }
            len += 1;
        }
        batch.truncate(len);
        has_more
    }
}
