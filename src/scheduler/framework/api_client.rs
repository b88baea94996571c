//! How a plugin writes an object to the API server.

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use crate::k8s::Object;

/// The writes that plugins have made. The scheduler stores them when the step is over, and all
/// plugins then learn of them as of any other change.
#[derive(Clone, Default)]
pub(crate) struct ApiClient(Rc<RefCell<Vec<Arc<Object>>>>);

impl ApiClient {
    pub fn put(&self, object: Arc<Object>) {
        self.0.borrow_mut().push(object);
    }

    pub fn take_writes(&self) -> Vec<Arc<Object>> {
        self.0.take()
    }
}
