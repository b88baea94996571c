//! The top level of `results.json`: the runs, and a list of whatever was not run.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::run::RunRecord;

pub(crate) const SCHEMA_VERSION: u32 = 1;
const MAX_SHARDS: usize = 10_000;

/// The content of `results.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ResultsFile {
    pub schema_version: u32,
    pub runs: Vec<RunRecord>,
    /// What was selected but not run: mostly workloads that use something schedbench does not
    /// simulate.
    #[serde(default)]
    pub refused: Vec<Refusal>,
    /// The part of a batch that these results cover, if the batch was split.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub shard: Option<Shard>,
}

/// One of `count` parts of a batch (all the runs of one command), written `index/count`. The index
/// counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Shard {
    pub index: usize,
    pub count: usize,
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const HINT: &str = "write I/N, with I from 1 to N and N up to 10000";
        let (index, count) = text.split_once('/').ok_or(HINT)?;
        let index = index.parse().map_err(|_| HINT)?;
        let count = count.parse().map_err(|_| HINT)?;
        if (1..=count).contains(&index) && count <= MAX_SHARDS {
            Ok(Self { index, count })
        } else {
            Err(HINT)
        }
    }
}

impl TryFrom<String> for Shard {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.index, shard.count)
    }
}

/// Something that was selected but has no results, with the reason.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Refusal {
    pub name: String,
    pub reason: String,
}

impl Refusal {
    const SHARD_PREFIX: &str = "shard ";
    const REST_PREFIX: &str = "the rest of the batch ";

    /// Stands for a shard whose results are missing from a merge.
    pub fn of_shard(shard: Shard) -> Self {
        Self {
            name: format!("{}{}", Self::SHARD_PREFIX, String::from(shard)),
            reason: "its results are missing".into(),
        }
    }

    /// Stands for the `missing` runs of a batch that has not run all of its `planned` ones.
    pub fn of_rest(missing: usize, planned: usize, reason: &str) -> Self {
        Self {
            name: format!("{}({missing} of {planned} runs)", Self::REST_PREFIX),
            reason: reason.to_owned(),
        }
    }

    /// Whether this stands for a missing shard or for the rest of a batch, which may hold runs of
    /// any workload, and not for one named workload.
    pub fn is_gap(&self) -> bool {
        let is_shard = self
            .name
            .strip_prefix(Self::SHARD_PREFIX)
            .is_some_and(|shard| shard.parse::<Shard>().is_ok());
        is_shard || self.name.starts_with(Self::REST_PREFIX)
    }
}
