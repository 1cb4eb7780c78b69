//! A lake in S3, or in anything that speaks it.

use std::path::Path as FilePath;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use object_store::aws::{AmazonS3, AmazonS3Builder};
use object_store::client::{HttpClient, HttpConnector};
use object_store::path::Path;
use object_store::{ClientOptions, ObjectStore, ObjectStoreExt, RetryConfig};

use super::Storage;
use crate::forward::{Waiter, link};

/// A large part over a slow link.
const LONGEST_REQUEST: Duration = Duration::from_secs(3600);

#[derive(Clone)]
pub(crate) struct BucketAddress {
    pub name: String,
    pub prefix: String,
    /// None for Amazon's own.
    pub endpoint: Option<String>,
    pub region: String,
    /// Without keys, the library would ask the cloud's metadata address for some.
    pub access_key: String,
    pub secret_key: String,
}

/// Ours, for its certificates and timeouts.
#[derive(Debug)]
struct Connector(reqwest::Client);

impl HttpConnector for Connector {
    fn connect(&self, _: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(self.0.clone()))
    }
}

pub(crate) struct Bucket<'a> {
    store: AmazonS3,
    prefix: String,
    waiter: &'a Waiter,
}

impl<'a> Bucket<'a> {
    pub(crate) fn new(
        address: &BucketAddress,
        ca_file: Option<&FilePath>,
        waiter: &'a Waiter,
    ) -> Result<Self> {
        // Its own retries would hide a failure from the status for minutes.
        let no_retries = RetryConfig {
            max_retries: 0,
            ..RetryConfig::default()
        };
        let mut builder = AmazonS3Builder::new()
            .with_bucket_name(&address.name)
            .with_region(&address.region)
            .with_access_key_id(&address.access_key)
            .with_secret_access_key(&address.secret_key)
            .with_retry(no_retries)
            .with_disable_bulk_delete(true)
            .with_http_connector(Connector(link::client(ca_file, LONGEST_REQUEST)?));
        if let Some(endpoint) = &address.endpoint {
            builder = builder.with_endpoint(endpoint).with_allow_http(true);
        }
        Ok(Self {
            store: builder.build()?,
            prefix: address.prefix.clone(),
            waiter,
        })
    }

    fn path_of(&self, path: &str) -> Result<Path> {
        Ok(Path::parse(format!("{}/{path}", self.prefix))?)
    }
}

impl Storage for Bucket<'_> {
    fn get(&self, path: &str) -> Result<Option<Bytes>> {
        self.waiter.transfer(async {
            match self.store.get(&self.path_of(path)?).await {
                Err(object_store::Error::NotFound { .. }) => Ok((None, 0)),
                found => {
                    let content = found?.bytes().await?;
                    let bytes = content.len();
                    Ok((Some(content), bytes))
                }
            }
        })
    }

    fn put(&self, path: &str, content: Vec<u8>) -> Result<()> {
        let bytes = content.len();
        self.waiter.transfer(async {
            self.store.put(&self.path_of(path)?, content.into()).await?;
            Ok(((), bytes))
        })
    }

    fn delete(&self, path: &str) -> Result<()> {
        self.waiter.transfer(async {
            match self.store.delete(&self.path_of(path)?).await {
                Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(((), 0)),
                Err(error) => Err(error.into()),
            }
        })
    }

    fn list(&self, folder: &str) -> Result<Vec<String>> {
        self.waiter.transfer(async {
            let folder = self.path_of(folder)?;
            let listed = self.store.list_with_delimiter(Some(&folder)).await?;
            let files = listed.objects.iter().map(|object| &object.location);
            let paths = files.chain(&listed.common_prefixes);
            let names = paths.filter_map(|path| Some(path.filename()?.to_owned()));
            Ok((names.collect(), 0))
        })
    }
}
