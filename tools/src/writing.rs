//! Changing a store in one transaction: all of the change is made, or none.

use std::path::Path;
use std::time::Duration;
use std::{io, thread};

use anyhow::Result;
use signal_hook::consts::{SIGINT, SIGTERM};
use smolsoup::{Error, OpenOptions, StorageError, Store, Transaction};

use crate::keys::Keys;
use crate::text::size;
use crate::{console, interrupt};

const TIME_TO_ABORT: Duration = Duration::from_secs(1);

/// The options of every command that writes.
#[derive(clap::Args)]
pub struct Writing {
    /// Wait this long for another process that is in the way
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "5")]
    wait: Duration,
    #[command(flatten)]
    pub keys: Keys,
}

impl Writing {
    pub fn options(&self) -> OpenOptions {
        Store::options().wait_for_writer(self.wait)
    }

    pub fn patient(&self, store: Store) -> Store {
        store.with_patience(self.wait)
    }

    /// Opens a store that exists.
    pub fn open(&self, path: &Path) -> Result<Store> {
        let store = self.patient(self.keys.open(self.options(), |options| options.open(path))?);
        if let Some(number) = store.dropped_commit() {
            console::note(format_args!(
                "Commit {number}, if there was one, is dropped: a crash cut it short, or its record is damaged."
            ));
        }
        Ok(store)
    }

    /// Changes a store that exists.
    pub fn change<T>(
        &self,
        path: &Path,
        change: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        commit(&self.open(path)?, change)
    }

    /// Changes a store, or makes one that appears only once the change has succeeded.
    pub fn change_or_create<T>(
        &self,
        path: &Path,
        page_size: Option<u32>,
        change: impl FnOnce(&mut Transaction) -> Result<T>,
    ) -> Result<T> {
        let options = self.options().page_size(page_size.unwrap_or(smolsoup::DEFAULT_PAGE_SIZE));
        let store = match self.open(path) {
            Err(error)
                if matches!(
                    error.downcast_ref(),
                    Some(Error::Storage(StorageError::NotFound { .. }))
                ) =>
            {
                let draft = options.key(self.keys.given()?).draft(path)?;
                let result = commit(&draft, change)?;
                draft.publish()?;
                console::note(format_args!("Created {}.", path.display()));
                return Ok(result);
            }
            opened => opened?,
        };
        if page_size.is_some_and(|bytes| bytes != store.page_size()) {
            let path = path.display();
            let kept = size(store.page_size().into());
            console::note(format_args!("{path} exists, so it keeps its page size of {kept}."));
        }
        commit(&store, change)
    }
}

fn commit<T>(store: &Store, change: impl FnOnce(&mut Transaction) -> Result<T>) -> Result<T> {
    let mut tx = store.write()?;
    let changed = change(&mut tx).and_then(|result| {
        interrupt::check()?;
        Ok(result)
    });
    match changed {
        Ok(_) => tx.commit()?,
        Err(_) => tx.abort_and_reuse_ids(),
    }
    changed
}

/// Makes Ctrl-C abort a long change, which gives back the space that it took. One that is stuck,
/// waiting for input, is ended all the same.
pub fn abort_on_ctrl_c() -> io::Result<()> {
    interrupt::catch(&[SIGINT, SIGTERM], || thread::sleep(TIME_TO_ABORT))
}

/// For `map_err`: ends a message with "Nothing was imported." or the like, if that is sure.
pub fn nothing_was(done: &str) -> impl FnOnce(anyhow::Error) -> anyhow::Error {
    move |error| {
        use StorageError::{NameNotDurable, SyncFailed};
        if let Some(Error::Storage(SyncFailed { .. } | NameNotDurable { .. })) =
            error.chain().find_map(|cause| cause.downcast_ref())
        {
            return error;
        }
        let cause = error.to_string();
        let stop = if cause.ends_with(['.', '?']) { "" } else { "." };
        error.context(format!("{cause}{stop} Nothing was {done}."))
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.strip_suffix('s').unwrap_or(text).parse::<f64>().ok();
    let in_range = seconds.filter(|seconds| (0.0..=1e9).contains(seconds));
    in_range.map(Duration::from_secs_f64).ok_or("expected a number of seconds, such as 5 or 0.5")
}
