//! An object store in memory that counts its requests, and fails some.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use futures_util::stream::BoxStream;
use object_store::memory::InMemory;
use object_store::path::Path;
use object_store::*;

#[derive(Debug, Default)]
pub struct Faulty {
    objects: InMemory,
    pub requests: AtomicU64,
    /// How many requests in a hundred fail.
    pub percent: AtomicU64,
    rng: Mutex<Option<Rng>>,
    /// Writes that have timed out, and are yet to arrive.
    late: Mutex<Vec<(Path, PutPayload, PutOptions)>>,
}

impl Faulty {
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
        if self.roll(100) < self.percent.load(Relaxed) {
            Err(Error::Generic { store: "faulty", source: "timed out".into() })
        } else {
            Ok(())
        }
    }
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
        self.objects.get_opts(path, options).await
    }

    fn delete_stream(
        &self,
        paths: BoxStream<'static, Result<Path>>,
    ) -> BoxStream<'static, Result<Path>> {
        self.objects.delete_stream(paths)
    }

    fn list(&self, prefix: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        self.objects.list(prefix)
    }

    async fn list_with_delimiter(&self, prefix: Option<&Path>) -> Result<ListResult> {
        self.admit().await?;
        self.objects.list_with_delimiter(prefix).await
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        panic!("no object is ever copied")
    }
}
