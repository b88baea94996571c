//! A plugin as a config knows it: its name, where it can run, and how to build it from arguments.
//! Default plugins and users' plugins are alike from here on.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Availability, DynPlugin, ExtensionPoint, Handle, Plugin, PluginArgs, PluginRunner};
use crate::base::{Result, Warnings};
use crate::input::{Document, Faults, decode};
use crate::k8s::{NodeTemplate, Release};

#[derive(Clone)]
pub(crate) struct PluginFactory {
    pub name: &'static str,
    pub origin: PluginOrigin,
    pub availability: Availability,
    pub points: &'static [ExtensionPoint],
    pub prepares_score_at: ExtensionPoint,
    pub default_weight: i32,
    /// Whether the cost model covers this plugin's work. See [`Plugin::IS_PRICED`].
    pub is_priced: bool,
    /// Whether a user's plugin can remember which part of a node each pod has.
    pub has_reservations: bool,
    builder: Arc<dyn DynBuilder>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum PluginOrigin {
    /// The plugin is part of kube-scheduler.
    InTree,
    /// A user of the library wrote the plugin.
    User,
}

impl PluginFactory {
    pub fn in_tree<P: Plugin<Args: DeserializeOwned + Default>>(release: Release) -> Self {
        Self {
            availability: P::availability(release),
            points: P::points(release),
            ..Self::new::<P>(PluginOrigin::InTree, read_in_tree_args)
        }
    }

    /// `read_args` is given the plugin's `args` as written, which are null if there are none.
    pub fn new<P: Plugin>(
        origin: PluginOrigin,
        read_args: impl Fn(&Document) -> Result<P::Args> + Send + Sync + 'static,
    ) -> Self {
        Self {
            name: P::NAME,
            origin,
            availability: Availability::OnRequest,
            prepares_score_at: P::PREPARES_SCORE_AT,
            points: P::POINTS,
            default_weight: P::DEFAULT_WEIGHT,
            is_priced: P::IS_PRICED,
            has_reservations: false,
            builder: Arc::new(Builder::<P, _> {
                read_args,
                plugin: PhantomData,
            }),
        }
    }

    pub fn implements(&self, point: ExtensionPoint) -> bool {
        self.points.contains(&point)
    }

    pub fn check_args(&self, args: &Document, release: Release, faults: &mut Faults) {
        self.builder.check_args(args, release, faults);
    }

    pub fn warn_of_args(
        &self,
        args: &Document,
        nodes: &[Arc<NodeTemplate>],
        warnings: &mut Warnings,
    ) {
        self.builder.warn_of_args(args, nodes, warnings);
    }

    pub fn build(&self, args: &Document, handle: &mut Handle<'_>) -> Result<Box<dyn DynPlugin>> {
        self.builder.build(args, handle)
    }
}

impl fmt::Debug for PluginFactory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

fn read_in_tree_args<A: DeserializeOwned + Default>(args: &Document) -> Result<A> {
    let mut value = args.value.clone();
    match &mut value {
        Value::Null => return Ok(A::default()),
        Value::Object(fields) => {
            // Arguments may state their type, which the plugin's name already tells.
            fields.shift_remove("apiVersion");
            fields.shift_remove("kind");
        }
        _ => {}
    }
    decode(&value, &args.place)
}

/// A [`Builder`] with its types erased.
trait DynBuilder: Send + Sync {
    fn check_args(&self, args: &Document, release: Release, faults: &mut Faults);
    fn warn_of_args(&self, args: &Document, nodes: &[Arc<NodeTemplate>], warnings: &mut Warnings);
    fn build(&self, args: &Document, handle: &mut Handle<'_>) -> Result<Box<dyn DynPlugin>>;
}

/// The part of a factory that depends on the plugin's types.
struct Builder<P, F> {
    read_args: F,
    plugin: PhantomData<fn() -> P>,
}

impl<P, F> DynBuilder for Builder<P, F>
where
    P: Plugin,
    F: Fn(&Document) -> Result<P::Args> + Send + Sync,
{
    fn check_args(&self, args: &Document, release: Release, faults: &mut Faults) {
        if let Some(decoded) = faults.ok_or_record((self.read_args)(args)) {
            decoded.check(release, &args.place, faults);
        }
    }

    fn warn_of_args(&self, args: &Document, nodes: &[Arc<NodeTemplate>], warnings: &mut Warnings) {
        // `check_args` has reported the arguments that cannot be read.
        if let Ok(decoded) = (self.read_args)(args) {
            decoded.warn(nodes, warnings);
        }
    }

    fn build(&self, args: &Document, handle: &mut Handle<'_>) -> Result<Box<dyn DynPlugin>> {
        let plugin = P::new((self.read_args)(args)?, handle);
        Ok(PluginRunner::boxed(plugin))
    }
}
