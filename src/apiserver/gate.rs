//! Holds clients' writes back, so that `verify` can let them take effect one at a time and in an
//! order of its own choice.

use std::sync::OnceLock;

use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::oneshot;

/// Lets every write through, until [`Self::close`] is called.
#[derive(Default)]
pub(super) struct Gate {
    holder: OnceLock<UnboundedSender<HeldWrite>>,
}

/// What a client wants to write.
pub(crate) struct WriteRequest {
    /// The resource with its subresource, such as `pods` or `pods/binding`.
    pub resource: String,
    pub namespace: String,
    pub name: String,
    pub body: Value,
}

/// A write that has not taken effect yet. Dropping it lets it through.
pub(crate) struct HeldWrite {
    pub request: WriteRequest,
    effect: oneshot::Sender<()>,
    answer: HeldAnswer,
}

/// The answer to a write, for which the client is still waiting. Dropping it sends it.
pub(crate) struct HeldAnswer {
    _sender: oneshot::Sender<()>,
}

impl HeldWrite {
    /// Lets the write take effect, and keeps its answer back.
    pub fn commit(self) -> HeldAnswer {
        drop(self.effect);
        self.answer
    }
}

impl Gate {
    /// Holds every later write, and returns the channel on which they arrive. Only the first call
    /// has an effect.
    pub fn close(&self) -> UnboundedReceiver<HeldWrite> {
        let (sender, receiver) = unbounded_channel();
        _ = self.holder.set(sender);
        receiver
    }

    /// Carries out `write` and returns its outcome, each when the holder allows it. `describe` is
    /// called only if the gate is closed.
    pub async fn pass<T>(
        &self,
        describe: impl FnOnce() -> WriteRequest,
        write: impl FnOnce() -> T,
    ) -> T {
        let Some(holder) = self.holder.get() else {
            return write();
        };
        let (effect, may_take_effect) = oneshot::channel();
        let (answer, may_answer) = oneshot::channel();
        // Nothing is ever sent on these two channels. A wait ends when its sender is dropped, as it
        // is at once if the holder has gone.
        _ = holder.send(HeldWrite {
            request: describe(),
            effect,
            answer: HeldAnswer { _sender: answer },
        });
        _ = may_take_effect.await;
        let outcome = write();
        _ = may_answer.await;
        outcome
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;
    use std::pin::pin;

    use futures::FutureExt;

    use super::*;

    fn request() -> WriteRequest {
        WriteRequest {
            resource: "pods".to_owned(),
            namespace: "default".to_owned(),
            name: "a".to_owned(),
            body: Value::Null,
        }
    }

    #[test]
    fn a_held_write_takes_effect_and_is_answered_in_two_steps() {
        let gate = Gate::default();
        assert_eq!(gate.pass(request, || 1).now_or_never(), Some(1));

        let mut held = gate.close();
        let has_taken_effect = Cell::new(false);
        let mut write = pin!(gate.pass(request, || has_taken_effect.set(true)));
        assert!(write.as_mut().now_or_never().is_none());
        assert!(!has_taken_effect.get());

        let answer = held.try_recv().unwrap().commit();
        assert!(write.as_mut().now_or_never().is_none());
        assert!(has_taken_effect.get());

        drop(answer);
        assert!(write.now_or_never().is_some());
    }
}
