//! Collects the orders (requests to the target, such as "create this pod") that controllers give
//! during one poll of the script.

use super::action::{Action, Order, Origin};

/// How many orders fill an outbox. A poll may give more, because a controller pauses only between
/// whole units of its work.
const BATCH_SIZE: usize = 256;

/// Appends orders to the target's list, and tells controllers when to pause.
pub(super) struct Outbox<'a> {
    orders: &'a mut Vec<Order>,
    /// How many orders the list held before this poll.
    earlier_orders: usize,
    /// The origin of the orders that are sent from now on.
    pub origin: Origin,
}

impl<'a> Outbox<'a> {
    pub fn new(orders: &'a mut Vec<Order>, origin: Origin) -> Self {
        Self {
            earlier_orders: orders.len(),
            orders,
            origin,
        }
    }

    /// Returns a shorter-lived outbox that adds to the same batch.
    pub fn reborrow(&mut self) -> Outbox<'_> {
        Outbox {
            orders: self.orders,
            earlier_orders: self.earlier_orders,
            origin: self.origin,
        }
    }

    pub fn send(&mut self, action: Action) {
        self.orders.push(Order {
            action,
            origin: self.origin,
        });
    }

    /// Returns how many orders this poll has given so far.
    pub fn sent(&self) -> usize {
        self.orders.len() - self.earlier_orders
    }

    pub fn is_full(&self) -> bool {
        self.sent() >= BATCH_SIZE
    }
}
