//! When a pusher *audits* the replica: looks for every object that the newest state needs.
//!
//! An audit makes a request for each object. So audits are as many pushes or seconds apart as there are objects,
//! which comes to about one request for each. A pusher with little to ship has them further and further apart.

use std::time::Instant;

const MIN_WAIT: u64 = 10;
const MAX_PATIENCE: u64 = 16;

pub(crate) struct Audits {
    last: Instant,
    pushes: u64,
    shipments: u64,
    /// How many idle pushes or seconds count for as much as one shipment.
    patience: u64,
}

impl Audits {
    pub fn new() -> Self {
        Self { last: Instant::now(), pushes: 0, shipments: 0, patience: 1 }
    }

    /// An audit has begun, whether it was due or follows a failure.
    pub fn restart(&mut self) {
        *self = Self { patience: self.patience, ..Self::new() };
    }

    pub fn count_push(&mut self) {
        self.pushes += 1;
    }

    pub fn count_shipment(&mut self) {
        self.shipments += 1;
    }

    /// Says whether an audit is due. If so, an idle pusher waits twice as long for the one after it.
    pub fn take_due(&mut self, object_count: u64) -> bool {
        let idle = self.pushes.max(self.last.elapsed().as_secs()).saturating_sub(self.shipments);
        let is_due = self.shipments + idle / self.patience >= object_count.max(MIN_WAIT);
        if is_due {
            self.patience = MAX_PATIENCE.min(self.patience * 2);
        }
        is_due
    }
}
