//! From an address to an object store.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey};
use object_store::local::LocalFileSystem;
use object_store::path::Path as ObjectPath;
use object_store::prefix::PrefixStore;
use object_store::{BackoffConfig, ObjectStore, RetryConfig};
use url::Url;

use crate::credentials;
use crate::error::{Error, Result};
use crate::folder::Folder;

pub(crate) struct Location {
    pub store: Arc<dyn ObjectStore>,
    /// For messages.
    pub name: String,
    /// Where it is, if it is a folder.
    pub folder: Option<Folder>,
    /// What a server's answer may repeat, and no message may.
    pub secrets: Vec<String>,
}

fn refusal(cause: impl ToString) -> Error {
    Error::BadAddress { cause: cause.to_string() }
}

/// The name of an `AWS_*` variable whose value is at fault.
fn variable_where(is_at_fault: impl Fn(&str) -> bool) -> Option<String> {
    let mut all = std::env::vars_os()
        .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    all.find(|(name, value)| name.starts_with("AWS_") && is_at_fault(value)).map(|(name, _)| name)
}

impl Location {
    /// A store that a program has made. Messages call it `name`.
    pub(crate) fn in_store(store: Arc<dyn ObjectStore>, name: &str) -> Self {
        Self { store, name: name.into(), folder: None, secrets: Vec::new() }
    }

    /// No error repeats the address, since it may have a secret in it.
    pub fn of_url(text: &str) -> Result<Self> {
        const FORMS: &str = "expected file:///FOLDER or s3://BUCKET/PREFIX";
        let url = Url::parse(text).map_err(|_| refusal(FORMS))?;
        if !url.username().is_empty()
            || url.password().is_some()
            || url.query().is_some()
            || url.fragment().is_some()
            || url.port().is_some()
        {
            return Err(refusal(match url.scheme() {
                "file" => "in a folder's name, write `?` as `%3F` and `#` as `%23`",
                _ => {
                    "it can have no user, password, port, `?` or `#`. Give those in the AWS_* variables"
                }
            }));
        }
        match (url.scheme(), url.host_str()) {
            ("file", None) if text[5..].starts_with("//") => {
                Self::of_folder(&url.to_file_path().map_err(|()| refusal(FORMS))?)
            }
            ("s3", Some(bucket)) => {
                Self::of_bucket(AmazonS3Builder::from_env().with_bucket_name(bucket), &url)
            }
            _ => Err(refusal(FORMS)),
        }
    }

    pub fn of_folder(path: &Path) -> Result<Self> {
        let folder = std::path::absolute(path)?;
        let folder = folder.canonicalize().unwrap_or(folder);
        if folder.is_file() {
            return Err(refusal("it names a file, and a replica is a folder"));
        }
        // The store's root has to exist, which the folder may not yet. On Windows it is a drive or a network share.
        let root = folder.ancestors().last().unwrap_or(&folder);
        let files = LocalFileSystem::new_with_prefix(root).map_err(refusal)?;
        let above = ObjectPath::from_absolute_path(root).map_err(refusal)?.parts().count();
        let whole = ObjectPath::from_absolute_path(&folder).map_err(refusal)?;
        let prefix = ObjectPath::from_iter(whole.parts().skip(above));
        let store = Arc::new(PrefixStore::new(files.with_automatic_cleanup(true), prefix));
        let name = folder.display().to_string();
        Ok(Self { store, name, folder: Some(Folder(folder)), secrets: Vec::new() })
    }

    fn of_bucket(builder: AmazonS3Builder, url: &Url) -> Result<Self> {
        use AmazonS3ConfigKey::*;
        let setting = |key: &AmazonS3ConfigKey| {
            builder.get_config_value(key).filter(|value| !value.is_empty())
        };
        if let Some(name) = variable_where(|value| value.trim() != value) {
            return Err(refusal(format!("{name} has a space or a line break at one end")));
        }
        credentials::require_source(&builder).map_err(refusal)?;
        let secrets = [AccessKeyId, SecretAccessKey, Token].iter().filter_map(setting).collect();
        let endpoint = [S3Endpoint, Endpoint]
            .iter()
            .find_map(setting)
            .map(|text| Url::parse(&text).ok().filter(Url::has_host));
        if endpoint
            .as_ref()
            .is_some_and(|url| url.as_ref().is_none_or(|url| url.password().is_some()))
        {
            return Err(refusal("the endpoint must be like https://HOST:PORT, with no password"));
        }
        let is_http = endpoint.flatten().is_some_and(|url| url.scheme() == "http");
        // A few quick tries. The caller reports what outlasts them, and tries again.
        let backoff =
            BackoffConfig { max_backoff: Duration::from_secs(2), ..BackoffConfig::default() };
        let retry = RetryConfig { backoff, max_retries: 4, retry_timeout: Duration::from_secs(15) };
        let bucket =
            builder.with_allow_http(is_http).with_retry(retry).build().map_err(|error| {
                let name =
                    variable_where(|value| error.to_string().contains(&format!("\"{value}\"")));
                name.map_or_else(|| refusal(&error), |name| refusal(format!("in {name}, {error}")))
            })?;
        let prefix = ObjectPath::from_url_path(url.path()).map_err(refusal)?;
        let name = url.as_str().trim_end_matches('/').into();
        Ok(Self { store: Arc::new(PrefixStore::new(bucket, prefix)), name, folder: None, secrets })
    }
}
