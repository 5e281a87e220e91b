//! The four things that sync needs of the place where a log lies.

use std::io;

use crate::folder::Readers;
use crate::remote::Remote;

/// A place that holds named objects, for a [`SharedLog`](crate::SharedLog).
///
/// A name is a folder, a `/` and up to 90 letters, digits and hyphens. An object has up to about 4 MiB. Any call may
/// fail at any time, even after it has taken effect. What one device has made, all others must see from then on.
pub trait Transport: Send + Sync {
    /// The object's bytes, or `None` if there is none.
    fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>>;

    /// Makes an object, whole and durably, unless the name is taken. Says whether it did.
    ///
    /// This has to be atomic: of several devices that try one name at once, only one may succeed.
    fn create(&self, name: &str, bytes: &[u8]) -> io::Result<bool>;

    /// The names in a folder, without the folder's own, in any order.
    fn list(&self, folder: &str) -> io::Result<Vec<String>>;

    /// Deletes an object. It is no error if there is none.
    fn delete(&self, name: &str) -> io::Result<()>;
}

impl Transport for Remote {
    fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        match self.get_each(&[name.into()]).remove(0) {
            Ok(object) => Ok(Some(object.bytes.into())),
            Err(error) if error.is_damage() => Ok(None),
            Err(error) => Err(io::Error::other(error)),
        }
    }

    fn create(&self, name: &str, bytes: &[u8]) -> io::Result<bool> {
        // A folder that is made for the log is its owner's alone. One that was there says who may use the log.
        self.create(name, bytes.into(), Readers::Usual).map_err(io::Error::other)
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        self.list(folder).map_err(io::Error::other)
    }

    fn delete(&self, name: &str) -> io::Result<()> {
        self.delete(&[name.into()]).map_err(io::Error::other)
    }
}
