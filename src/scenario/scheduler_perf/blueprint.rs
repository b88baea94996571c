//! The manifest of one of scheduler_perf's ops, and how often it has to be decoded.

use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use serde_json::json;

use super::go_template::GoTemplate;
use crate::base::{Fingerprint, Result, Seed};
use crate::input::{Document, Place};
use crate::scenario::plan::{Draw, Maker};

/// The draw of the sample object, which planning checks.
pub(super) const FIRST_DRAW: Draw = Draw {
    seed: Seed(0),
    ordinal: 0,
    index: 0,
};

/// A manifest that is the same for every object of an op, or is rendered for each.
pub(super) enum Blueprint {
    Fixed(Document),
    Rendered(GoTemplate),
}

/// Whether decoding one manifest gives each object something of its own, such as a name.
#[derive(Clone, Copy)]
pub(super) enum Contents {
    SameForAll,
    DifferByObject,
}

impl Blueprint {
    /// Returns the node that upstream makes when an op names no template.
    pub fn built_in_node(op: usize, place: Place) -> Self {
        let value = json!({
            "metadata": {"generateName": format!("node-{op}-")},
            "status": {
                "capacity": {"cpu": "4", "memory": "32Gi", "pods": "110"},
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        });
        Self::Fixed(Document { value, place })
    }

    /// Returns the pod that upstream makes when neither an op nor its case names a template.
    pub fn built_in_pod(place: Place) -> Self {
        let amounts = json!({"cpu": "100m", "memory": "500Mi"});
        let container = json!({
            "name": "pause",
            "image": "registry.k8s.io/pause:3.10",
            "ports": [{"containerPort": 80}],
            "resources": {"requests": amounts, "limits": amounts},
        });
        let value = json!({
            "metadata": {"generateName": "pod-"},
            "spec": {"containers": [container]},
        });
        Self::Fixed(Document { value, place })
    }

    pub fn document(&self, index: u64) -> Result<Document> {
        match self {
            Self::Fixed(document) => Ok(document.clone()),
            Self::Rendered(template) => template.render(index),
        }
    }

    /// Returns a sample object and the maker of all objects. If what `decode` makes of a
    /// manifest is the same for every object, equal manifests are decoded only once.
    pub fn maker<T: Clone + Send + Sync + 'static>(
        self,
        contents: Contents,
        decode: impl Fn(Document, Draw) -> Result<T> + Send + Sync + 'static,
    ) -> Result<(T, Maker<T>)> {
        let sample = decode(self.document(0)?, FIRST_DRAW)?;
        let make: Maker<T> = match (self, contents) {
            (Self::Fixed(_), Contents::SameForAll) => {
                let shared = sample.clone();
                Arc::new(move |_| Ok(shared.clone()))
            }
            (Self::Rendered(template), Contents::SameForAll) => {
                maker_by_text(template, |_| None, decode)
            }
            (blueprint, Contents::DifferByObject) => {
                Arc::new(move |draw| decode(blueprint.document(draw.index)?, draw))
            }
        };
        Ok((sample, make))
    }
}

/// Returns a maker that decodes each text of a template once. Many have only a few, such as one for
/// each value of a label. A text is not even parsed if `recognize` can make its object.
pub(super) fn maker_by_text<T: Clone + Send + Sync + 'static>(
    template: GoTemplate,
    recognize: impl Fn(&str) -> Option<T> + Send + Sync + 'static,
    decode: impl Fn(Document, Draw) -> Result<T> + Send + Sync + 'static,
) -> Maker<T> {
    const MAX_TEXTS: usize = 4096;

    let decoded = Mutex::new(FxHashMap::<Fingerprint, T>::default());
    Arc::new(move |draw| {
        let text = template.text(draw.index)?;
        if let Some(made) = recognize(&text) {
            return Ok(made);
        }
        let key = Fingerprint::of(&text);
        let mut decoded = decoded.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = decoded.get(&key) {
            return Ok(known.clone());
        }
        let made = decode(template.parse_text(draw.index, text)?, draw)?;
        if decoded.len() < MAX_TEXTS {
            decoded.insert(key, made.clone());
        }
        Ok(made)
    })
}
