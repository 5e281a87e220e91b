//! The changeset that takes another back. It is made record by record, so it can be of any size.

use std::borrow::Cow;
use std::io::{Read, Write};

use super::records::{Edit, Form, Record, RecordReader, RecordWriter};
use crate::error::{Error, Result};

pub(crate) fn invert(input: &mut dyn Read, out: &mut dyn Write) -> Result<()> {
    let (mut reader, mut header) = RecordReader::new(input)?;
    require_old_values(header.form)?;
    header.store_steps.reverse();
    for soup in &mut header.soups {
        soup.states.reverse();
    }
    let mut writer = RecordWriter::new(out, &header)?;
    loop {
        match reader.next()? {
            Record::Object { subject, times: [old, new], edits } => {
                let edits = edits.iter().map(inverted).collect::<Result<_>>()?;
                writer.write(&Record::Object { subject, times: [new, old], edits })?;
            }
            Record::Blob { source, id, is_added, len } => {
                writer.write(&Record::Blob { source, id, is_added: !is_added, len })?;
                writer.write_blob(&mut reader.blob())?;
            }
            Record::LooseVersion([old, new]) => writer.write(&Record::LooseVersion([new, old]))?,
            Record::Receipt(receipt) => writer.write(&Record::Receipt(receipt.inverted()))?,
            Record::End { has_cycle: [old, new] } => return writer.finish([new, old]),
            other => writer.write(&other)?,
        }
    }
}

fn inverted<'r>(edit: &Edit<'r>) -> Result<Edit<'r>> {
    let new = edit.new_bytes(edit.old_bytes())?.map(Cow::into_owned);
    Ok(Edit::new(edit.keys.clone(), edit.place, new, edit.old_bytes().map(Vec::from)))
}

pub(super) fn require_old_values(form: Form) -> Result<()> {
    match form {
        Form::Patch => {
            Err(Error::cannot_apply("it is an entry of a shared log, which only sync can use"))
        }
        Form::Portable | Form::Local => Ok(()),
    }
}
