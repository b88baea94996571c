//! Reads a cost model: the built-in one, a file of its own, or the one that stored results quote.

use std::path::Path;
use std::sync::LazyLock;

use crate::base::Result;
use crate::input::{Document, Faults, Source, decode};
use crate::results::cost::CostModel;

/// The most that one unit of work may cost.
const MAX_SECONDS: f64 = 3600.0;

impl Default for CostModel {
    fn default() -> Self {
        static BUILT_IN: LazyLock<CostModel> = LazyLock::new(|| {
            let source = Source::new(
                "the built-in cost model",
                include_str!("built-in-costs.json"),
            );
            source
                .document("a cost model")
                .and_then(CostModel::decode)
                .expect("every run reads it, in tests too")
        });
        BUILT_IN.clone()
    }
}

impl CostModel {
    /// Reads a cost model's file, or takes the first model that a file of results quotes.
    pub fn read(path: &Path) -> Result<Self> {
        let document = Source::read(path)?.document("a cost model")?;
        let Some(runs) = document.value["runs"].as_array() else {
            return Self::decode(document);
        };
        for (place, run) in document.place.key("runs").each(runs) {
            let model = &run["provenance"]["costModel"];
            if model.is_object() {
                return Self::decode(Document {
                    value: model.clone(),
                    place: place.key("provenance").key("costModel"),
                });
            }
        }
        Err(document
            .place
            .error("these results quote no cost model; name one, or results of `sim`"))
    }

    fn decode(document: Document) -> Result<Self> {
        check_version(&document)?;
        let decoded = decode::<Self>(&document.value, &document.place);
        let place = document.place.key("seconds");
        let mut faults = Faults::default();
        if let Some(terms) = document.value["seconds"].as_object() {
            for (term, seconds) in terms {
                // Decoding has already reported a value that is not a number.
                let is_in_range = seconds
                    .as_f64()
                    .is_none_or(|seconds| (0.0..=MAX_SECONDS).contains(&seconds));
                let fix = format_args!("use 0 to {MAX_SECONDS} seconds");
                faults.require(is_in_range, &place.key(term.clone()), fix);
            }
        }
        if let Ok(model) = &decoded {
            faults.require(
                model.seconds.attempt >= Self::MIN_ATTEMPT_SECONDS,
                &place.key("attempt"),
                "an attempt must cost at least 1e-9 seconds",
            );
        }
        faults.finish_with(decoded)
    }
}

fn check_version(document: &Document) -> Result<()> {
    let version = CostModel::API_VERSION;
    let kind = CostModel::KIND;
    let has_kind = document.value["kind"] == kind;
    if has_kind && document.value["apiVersion"] == version {
        return Ok(());
    }
    let fix = if has_kind && document.value["apiVersion"].is_string() {
        "for a later one, upgrade"
    } else {
        "begin the file with both"
    };
    Err(document.place.error(format!(
        "this schedbench reads cost models with `apiVersion: {version}` and `kind: {kind}`; {fix}"
    )))
}
