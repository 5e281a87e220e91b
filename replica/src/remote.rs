//! The object store, with calls that block and errors that name the object.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::ops::Range;
use std::sync::mpsc;
use std::time::SystemTime;

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::path::Path;
use object_store::{Error as RemoteError, ObjectStoreExt, PutMode};
use tokio::runtime::{Builder, Runtime};

use crate::error::{Error, Result};
use crate::folder::{self, Folder, Readers};
use crate::location::Location;

/// How many small requests are under way at a time.
const REQUESTS: usize = 16;
/// How often a put is sent whose name is said to be taken and is not.
const CONFLICT_TRIES: usize = 3;

pub(crate) struct Object {
    pub bytes: Bytes,
    /// By the object store's clock. Copying a replica can make it later.
    pub stored_at: SystemTime,
}

pub(crate) struct Remote {
    location: Location,
    /// `None` only while it is dropped.
    runtime: Option<Runtime>,
}

impl Remote {
    pub fn new(location: Location) -> Result<Self> {
        let runtime = Builder::new_multi_thread()
            .worker_threads(2)
            .thread_name("smolsoup replica")
            .enable_all()
            .build()?;
        Ok(Self { location, runtime: Some(runtime) })
    }

    pub fn name(&self) -> String {
        self.location.name.clone()
    }

    pub fn name_of(&self, object: &str) -> String {
        format!("{}/{object}", self.location.name)
    }

    pub fn damaged(&self, object: &str, problem: &'static str) -> Error {
        Error::Damaged { object: self.name_of(object), problem }
    }

    /// Keeps other users out of what was written into a subfolder before. A bucket has its own rules for that.
    pub fn make_private(&self, subfolder: &str) -> Result<()> {
        let Some(Folder(root)) = &self.location.folder else { return Ok(()) };
        folder::make_private(&root.join(subfolder))
            .map_err(|cause| self.unwritten(subfolder, cause))
    }

    /// Says whether the object now has these bytes, which it has not if the name is taken by others.
    pub fn create(&self, object: &str, bytes: Vec<u8>, readers: Readers) -> Result<bool> {
        let bytes = Bytes::from(bytes);
        for _ in 0..CONFLICT_TRIES {
            if self.put_if_absent(object, bytes.clone(), readers)? {
                return Ok(true);
            }
            // A request that is sent again finds its own first try in the way. And S3 gives the same
            // refusal for a conflict with another request, after which there may be no object at all.
            match self.get_each(&[object.into()]).remove(0) {
                Err(error) if error.is_damage() => {}
                found => return Ok(found?.bytes == bytes),
            }
        }
        Err(self.unwritten(object, "the server says that it exists, but does not have it"))
    }

    /// For an object that nobody else would give other bytes.
    pub fn create_own(&self, object: &str, bytes: Vec<u8>, readers: Readers) -> Result<()> {
        if self.create(object, bytes, readers)? {
            Ok(())
        } else {
            Err(self.unwritten(object, "another object has that name"))
        }
    }

    /// `false` if the answer is that the name is taken.
    fn put_if_absent(&self, object: &str, bytes: Bytes, readers: Readers) -> Result<bool> {
        if let Some(folder) = &self.location.folder {
            return match folder.create(object, &bytes, readers) {
                Ok(()) => Ok(true),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
                Err(error) => Err(self.unwritten(object, error)),
            };
        }
        let store = self.location.store.clone();
        let path = Path::from(object);
        let put = async move { store.put_opts(&path, bytes.into(), PutMode::Create.into()).await };
        match self.run(put) {
            Ok(_) => Ok(true),
            Err(RemoteError::AlreadyExists { .. }) => Ok(false),
            Err(error) => Err(self.failure("write", object, error)),
        }
    }

    fn unwritten(&self, object: &str, cause: impl ToString) -> Error {
        Error::Remote { object: self.name_of(object), action: "write", cause: cause.to_string() }
    }

    pub fn get_each(&self, objects: &[String]) -> Vec<Result<Object>> {
        let store = self.location.store.clone();
        let paths = paths(objects);
        let get = move |path| {
            let store = store.clone();
            async move {
                let found = store.get(&path).await?;
                let stored_at = found.meta.last_modified.into();
                Ok(Object { bytes: found.bytes().await?, stored_at })
            }
        };
        let all: Vec<_> = self.run(stream::iter(paths).map(get).buffered(REQUESTS).collect());
        all.into_iter()
            .zip(objects)
            .map(|(got, object)| got.map_err(|error| self.read_failure(object, error)))
            .collect()
    }

    /// The present time by the object store's clock, which it tells by stamping an empty object.
    pub fn now(&self) -> Result<SystemTime> {
        let probe = [format!("clock-{:016x}", getrandom::u64().map_err(std::io::Error::from)?)];
        self.create_own(&probe[0], Vec::new(), Readers::Usual)?;
        let found = self.get_each(&probe).remove(0);
        self.delete(&probe)?;
        Ok(found?.stored_at)
    }

    /// Some ranges of each object.
    pub fn get_ranges(&self, wanted: &[(String, Vec<Range<u64>>)]) -> Vec<Result<Vec<Bytes>>> {
        let store = self.location.store.clone();
        let get = move |(object, ranges): (String, Vec<_>)| {
            let store = store.clone();
            async move { store.get_ranges(&object.into(), &ranges).await }
        };
        let all: Vec<_> =
            self.run(stream::iter(wanted.to_vec()).map(get).buffered(REQUESTS).collect());
        let explained = all.into_iter().zip(wanted).map(|(got, (object, ranges))| {
            // Each kind of store has an error of its own for a range that lies past the end.
            got.map_err(|error| match self.sizes(std::slice::from_ref(object)).as_deref() {
                Ok(&[Some(len)]) if ranges.iter().any(|range| range.end > len) => {
                    self.damaged(object, "is cut short")
                }
                _ => self.read_failure(object, error),
            })
        });
        explained.collect()
    }

    /// `None` for one that is missing.
    pub fn sizes(&self, objects: &[String]) -> Result<Vec<Option<u64>>> {
        let store = self.location.store.clone();
        let head = move |path: Path| {
            let store = store.clone();
            async move {
                match store.head(&path).await {
                    Err(RemoteError::NotFound { .. }) => Ok(None),
                    found => found.map(|found| Some(found.size)).map_err(|error| (path, error)),
                }
            }
        };
        let all = self.run(stream::iter(paths(objects)).map(head).buffered(REQUESTS).try_collect());
        all.map_err(|(path, error)| self.failure("read", path.as_ref(), error))
    }

    /// The names of the objects and folders that lie directly in a folder, in order.
    pub fn list(&self, folder: &str) -> Result<Vec<String>> {
        let store = self.location.store.clone();
        let path = Path::from(folder);
        let found = self.run(async move { store.list_with_delimiter(Some(&path)).await });
        let found = found.map_err(|error| self.failure("list", "", error))?;
        let all =
            found.objects.into_iter().map(|object| object.location).chain(found.common_prefixes);
        let mut names: Vec<_> = all.filter_map(|path| path.filename().map(String::from)).collect();
        names.sort();
        Ok(names)
    }

    /// The names and sizes of the objects in a folder with no subfolders that come after the name `last`.
    pub fn list_after(&self, folder: &str, last: &str) -> Result<BTreeMap<String, u64>> {
        let offset = Path::from(format!("{folder}/{last}"));
        let store = self.location.store.clone();
        let path = Path::from(folder);
        let found: Vec<_> = self
            .run(async move { store.list_with_offset(Some(&path), &offset).try_collect().await })
            .map_err(|error| self.failure("list", "", error))?;
        let named =
            found.iter().filter_map(|own| Some((own.location.filename()?.into(), own.size)));
        Ok(named.collect())
    }

    /// Deletes what killed processes have half written of the objects that `is_settled` names. Only a folder has such drafts.
    pub fn delete_drafts(&self, subfolder: &str, is_settled: impl Fn(&str) -> bool) -> Result<u64> {
        let Some(folder) = &self.location.folder else { return Ok(0) };
        folder.delete_drafts(subfolder, is_settled).map_err(|cause| Error::Remote {
            object: self.name_of(subfolder),
            action: "delete from",
            cause: cause.to_string(),
        })
    }

    pub fn delete(&self, objects: &[String]) -> Result<()> {
        let deleted =
            self.location.store.delete_stream(stream::iter(paths(objects)).map(Ok).boxed());
        let is_failure =
            |outcome: &Result<_, _>| !matches!(outcome, Ok(_) | Err(RemoteError::NotFound { .. }));
        let failed = self.run(async move {
            deleted.filter(|outcome| std::future::ready(is_failure(outcome))).next().await
        });
        failed.transpose().map(drop).map_err(|error| self.failure("delete from", "", error))
    }

    /// Not by `block_on`, which panics inside another runtime.
    fn run<T: Send + 'static>(&self, work: impl Future<Output = T> + Send + 'static) -> T {
        let (sender, receiver) = mpsc::channel();
        self.runtime
            .as_ref()
            .expect("it is not being dropped")
            .spawn(async move { _ = sender.send(work.await) });
        receiver.recv().expect("the object store has panicked")
    }

    fn read_failure(&self, object: &str, error: RemoteError) -> Error {
        match error {
            RemoteError::NotFound { .. } => self.damaged(object, "is missing"),
            other => self.failure("read", object, other),
        }
    }

    fn failure(&self, action: &'static str, object: &str, error: RemoteError) -> Error {
        let mut cause = error.to_string();
        let root =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source())
                .last();
        if let Some(root) = root.map(ToString::to_string).filter(|root| !cause.contains(root)) {
            cause = format!("{cause}: {root}");
        }
        // S3 says why in XML, after all that the client says of the request.
        if let Some((said, _)) =
            cause.split_once("<Message>").and_then(|(_, rest)| rest.split_once("</Message>"))
        {
            cause = format!("the server says: {said}");
        }
        let cause = self
            .location
            .secrets
            .iter()
            .fold(cause, |cause, secret| cause.replace(secret, "[hidden]"));
        Error::Remote {
            object: self.name_of(object),
            action,
            cause: cause.replace(char::is_control, " "),
        }
    }
}

fn paths(objects: &[String]) -> Vec<Path> {
    objects.iter().map(|object| Path::from(&**object)).collect()
}

impl Drop for Remote {
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}
