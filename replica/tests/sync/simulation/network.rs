//! One device's way to the log. It fails, fails after it has succeeded, and delivers late, and other things happen while it waits.

use std::io;
use std::sync::{Arc, Weak};

use smolsoup_replica::Transport;

use super::world::World;

/// A way to break the protocol on purpose.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    /// Making an entry succeeds even if another device has made it.
    Overwrites,
    /// An entry is said to be made, and is not.
    DropsEntries,
    /// No device learns that entries have been pruned.
    HidesFloors,
}

pub struct Network {
    pub world: Weak<World>,
    pub device: usize,
}

impl Network {
    fn world(&self) -> Arc<World> {
        self.world.upgrade().unwrap()
    }

    /// A failure is as a crash at this step, since a device keeps nothing between two syncs but its store.
    fn call<T>(&self, work: impl FnOnce(&dyn Transport) -> io::Result<T>) -> io::Result<T> {
        let world = self.world();
        world.while_waiting(self.device);
        if world.is_unlucky(30) {
            return Err(io::Error::other("no route"));
        }
        let done = work(&*world.log)?;
        if world.is_unlucky(30) { Err(io::ErrorKind::TimedOut.into()) } else { Ok(done) }
    }
}

impl Transport for Network {
    fn get(&self, name: &str) -> io::Result<Option<Vec<u8>>> {
        self.call(|log| log.get(name))
    }

    fn create(&self, name: &str, bytes: &[u8]) -> io::Result<bool> {
        let world = self.world();
        if world.is_unlucky(10) {
            world.delayed.lock().unwrap().push((name.into(), bytes.into()));
            return Err(io::ErrorKind::TimedOut.into());
        }
        let is_entry = name.starts_with("entries/");
        let created = self.call(|log| match world.sabotage {
            Some(Sabotage::Overwrites) if is_entry => {
                log.delete(name).and_then(|()| log.create(name, bytes))
            }
            Some(Sabotage::DropsEntries) if is_entry && world.is_unlucky(5) => Ok(true),
            _ => log.create(name, bytes),
        })?;
        if world.is_unlucky(8) { Err(io::ErrorKind::TimedOut.into()) } else { Ok(created) }
    }

    fn list(&self, folder: &str) -> io::Result<Vec<String>> {
        if folder == "floors" && self.world().sabotage == Some(Sabotage::HidesFloors) {
            return Ok(Vec::new());
        }
        self.call(|log| log.list(folder))
    }

    fn delete(&self, name: &str) -> io::Result<()> {
        self.call(|log| log.delete(name))
    }
}
