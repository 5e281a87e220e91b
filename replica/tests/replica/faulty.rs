//! An object store in memory that counts its requests, and fails some.

use std::fmt;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use fastrand::Rng;
use futures_util::stream::BoxStream;
use futures_util::{FutureExt, StreamExt, TryStreamExt};
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

#[derive(Debug, Default)]
pub struct Faulty {
    objects: InMemory,
    pub requests: AtomicU64,
    /// How many of those were listings, and how many keys they gave.
    pub listings: AtomicU64,
    pub listed_keys: AtomicU64,
    /// How far its clock is behind this machine's.
    pub clock_lag: Mutex<Duration>,
    refusal: Mutex<Option<Refusal>>,
    /// How many requests in a hundred fail.
    pub percent: AtomicU64,
    rng: Mutex<Option<Rng>>,
    /// Writes that have timed out, and are yet to arrive.
    late: Mutex<Vec<(Path, PutPayload, PutOptions)>>,
}

/// The answer to a put that writes nothing.
#[derive(Clone, Copy, Debug)]
pub enum Answer {
    TimedOut,
    /// What `object_store` makes of a 409.
    AlreadyExists,
}

#[derive(Debug)]
struct Refusal {
    folder: &'static str,
    places: Range<u64>,
    answer: Answer,
    puts_seen: u64,
}

impl Faulty {
    /// Of the next puts into `folder`, counted from 0, it refuses those at `places`.
    pub fn refuse_puts(&self, folder: &'static str, places: Range<u64>, answer: Answer) {
        *self.refusal.lock().unwrap() = Some(Refusal { folder, places, answer, puts_seen: 0 });
    }

    pub fn accept_puts(&self) {
        *self.refusal.lock().unwrap() = None;
    }

    pub fn stored_bytes(&self) -> u64 {
        let objects: Vec<_> =
            self.objects.list(None).try_collect().now_or_never().unwrap().unwrap();
        objects.iter().map(|object| object.size).sum()
    }

    fn refusal_of(&self, path: &Path) -> Option<Error> {
        let mut refusal = self.refusal.lock().unwrap();
        let refusal = refusal.as_mut().filter(|own| path.as_ref().starts_with(own.folder))?;
        let is_refused = refusal.places.contains(&refusal.puts_seen);
        refusal.puts_seen += 1;
        is_refused.then(|| match refusal.answer {
            Answer::TimedOut => timed_out(),
            Answer::AlreadyExists => {
                Error::AlreadyExists { path: path.to_string(), source: "409 Conflict".into() }
            }
        })
    }

    fn count_listing(&self, keys: usize) {
        self.listings.fetch_add(1, Relaxed);
        self.listed_keys.fetch_add(keys as u64, Relaxed);
    }

    /// The objects in memory answer at once, so the listing need not be lazy.
    fn listing(
        &self,
        objects: BoxStream<'static, Result<ObjectMeta>>,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        let found: Vec<_> = match self.admit().now_or_never().unwrap() {
            Ok(()) => objects.collect().now_or_never().unwrap(),
            Err(failure) => vec![Err(failure)],
        };
        self.count_listing(found.len());
        futures_util::stream::iter(found).boxed()
    }

    pub fn new(seed: u64) -> Arc<Self> {
        Arc::new(Self { rng: Some(Rng::with_seed(seed)).into(), ..Self::default() })
    }

    fn roll(&self, sides: u64) -> u64 {
        self.rng.lock().unwrap().as_mut().unwrap().u64(..sides)
    }

    async fn admit(&self) -> Result<()> {
        self.requests.fetch_add(1, Relaxed);
        let late = (self.roll(8) == 0).then(|| self.late.lock().unwrap().pop()).flatten();
        if let Some((path, payload, options)) = late {
            _ = self.objects.put_opts(&path, payload, options).await;
        }
        if self.roll(100) < self.percent.load(Relaxed) { Err(timed_out()) } else { Ok(()) }
    }
}

fn timed_out() -> Error {
    Error::Generic { store: "faulty", source: "timed out".into() }
}

impl fmt::Display for Faulty {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("faulty")
    }
}

#[async_trait::async_trait]
impl ObjectStore for Faulty {
    async fn put_opts(
        &self,
        path: &Path,
        payload: PutPayload,
        options: PutOptions,
    ) -> Result<PutResult> {
        if let Some(refusal) = self.refusal_of(path) {
            return Err(refusal);
        }
        let Err(failure) = self.admit().await else {
            return self.objects.put_opts(path, payload, options).await;
        };
        match self.roll(4) {
            0 => {}
            1 => self.late.lock().unwrap().push((path.clone(), payload, options)),
            2 => _ = self.objects.put_opts(path, payload, options).await,
            // The answer is lost, and the client tries again by itself.
            _ => {
                _ = self.objects.put_opts(path, payload.clone(), options.clone()).await;
                return self.objects.put_opts(path, payload, options).await;
            }
        }
        Err(failure)
    }

    async fn put_multipart_opts(
        &self,
        _: &Path,
        _: PutMultipartOptions,
    ) -> Result<Box<dyn MultipartUpload>> {
        panic!("no object is large enough for this")
    }

    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        self.admit().await?;
        let mut found = self.objects.get_opts(path, options).await?;
        found.meta.last_modified -= *self.clock_lag.lock().unwrap();
        Ok(found)
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.objects.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.listing(self.objects.list(prefix))
    }

    fn list_with_offset(
        &self,
        prefix: Option<&Path>,
        offset: &Path,
    ) -> BoxStream<'static, Result<ObjectMeta>> {
        self.listing(self.objects.list_with_offset(prefix, offset))
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.admit().await?;
        let found = self.objects.list_with_delimiter(prefix).await?;
        self.count_listing(found.objects.len() + found.common_prefixes.len());
        Ok(found)
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        panic!("no object is ever copied")
    }
}
