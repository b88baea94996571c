//! One scenario of a file, as it is listed and selected before its params have their values.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::native;
use super::overrides::Overrides;
use crate::base::{Error, Result};
use crate::input::Document;
use crate::scenario::Scenario;
use crate::scenario::scheduler_perf::PerfWorkload;
use crate::scenario::spec::Params;

/// A scenario or scheduler_perf workload that has been found, but whose params may still be
/// overridden.
#[derive(Clone)]
pub(crate) struct Entry {
    pub name: String,
    pub description: String,
    pub labels: Vec<String>,
    pub params: Params,
    /// The path of the file, or `builtin:NAME`.
    pub source: String,
    /// The folder that the paths within the scenario are relative to.
    pub(super) folder: PathBuf,
    pub(super) content: Content,
}

#[derive(Clone)]
pub(super) enum Content {
    Native(Document),
    Perf(Arc<PerfWorkload>),
    /// A workload of a scheduler_perf case that has a fault.
    FaultyPerf(Error),
}

impl Entry {
    /// Makes the entry of a scenario in schedbench's own format. A scenario without a name gets
    /// that of its file.
    pub(super) fn native(document: Document, source: &str, folder: &Path) -> Result<Self> {
        let header = native::header(&document)?;
        let name = if header.name.is_empty() {
            let stem = Path::new(source).file_stem().unwrap_or_default();
            stem.to_string_lossy().into_owned()
        } else {
            native::name(&document, &header.params)?
        };
        Ok(Self {
            name,
            description: header.description,
            labels: header.labels,
            params: header.params,
            source: source.to_owned(),
            folder: folder.to_owned(),
            content: Content::Native(document),
        })
    }

    /// Returns whether the entry is a workload of a scheduler_perf file.
    #[cfg(feature = "cli")]
    pub fn is_of_scheduler_perf(&self) -> bool {
        !matches!(self.content, Content::Native(_))
    }

    /// Makes the scenario, with `overrides` in place of the params' defaults. An override of a
    /// param that this entry lacks is ignored, since it may be meant for another entry.
    pub fn instantiate(&self, overrides: &Overrides) -> Result<Scenario> {
        let params = overrides.applied_to(&self.params);
        let mut scenario = match &self.content {
            Content::Native(document) => native::scenario(document, &params, &self.folder)?,
            Content::FaultyPerf(error) => return Err(error.clone()),
            Content::Perf(workload) => Scenario {
                perf: Some(Arc::new(workload.with_params(params.clone()))),
                ..Scenario::new(&self.name)
            },
        };
        scenario.spec.name = match &self.content {
            Content::Native(document) if !scenario.spec.name.is_empty() => {
                native::name(document, &params)?
            }
            _ => self.name.clone(),
        };
        scenario.spec.params = params;
        Ok(Scenario {
            source: Some(self.source.clone()),
            folder: self.folder.clone(),
            ..scenario
        })
    }
}
