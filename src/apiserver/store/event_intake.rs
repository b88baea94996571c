//! Queues new Event objects. A scheduler writes one for each pod and hardly any client reads them,
//! so they wait unparsed until a client does.

use bytes::Bytes;

use super::collection_id::{CORE_EVENTS, CollectionId};
use super::events::{MAX_UNPARSED, Unparsed};
use super::{Store, Writer};

impl Store {
    /// Queues a new event. It is parsed at once only if a client is watching events.
    pub fn accept_event(&mut self, id: CollectionId, namespace: &str, body: &[u8]) {
        if self.events.unparsed.len() == MAX_UNPARSED {
            self.events.unparsed.pop_front();
        }
        // A slice of the request would keep the connection's whole read buffer alive.
        let body = Bytes::copy_from_slice(body);
        self.events.unparsed.push_back(Unparsed {
            id,
            namespace: namespace.to_owned(),
            body,
        });
        if self.collection(id).is_watched() || self.collection(CORE_EVENTS).is_watched() {
            self.parse_events();
        }
    }

    /// Moves the queued events into their collections.
    pub fn parse_events(&mut self) {
        while let Some(unparsed) = self.events.unparsed.pop_front() {
            if let Ok(event) = serde_json::from_slice(&unparsed.body) {
                // An error is dropped: the client already has its response, and Kubernetes does not
                // promise to keep events.
                _ = self.create(unparsed.id, &unparsed.namespace, event, Writer::Client);
            }
        }
    }
}
