//! The variable `device`, from which a selector reads a device's driver, attributes and capacity.

use std::any::Any;
use std::collections::HashMap;

use cel::ExecutionError;
use cel::common::traits::{Container, Indexer, Iterable, Sizer};
use cel::common::types::{CelBool, CelInt, CelMap, CelMapKey, CelString, Type};
use cel::common::value::{CowVal, StaticVal, Val};

use super::quantity::Amount;
use super::version::Version;
use crate::k8s::quantity::Quantity;

type Entries = HashMap<CelMapKey<'static>, Box<dyn Val>>;

/// Collects the values of one device. A name without a domain is in that of the driver.
pub(crate) struct DeviceVariable<'a> {
    driver: &'a str,
    allows_multiple_allocations: bool,
    attributes: HashMap<&'a str, Entries>,
    capacity: HashMap<&'a str, Entries>,
}

impl<'a> DeviceVariable<'a> {
    pub fn new(driver: &'a str, allows_multiple_allocations: bool) -> Self {
        Self {
            driver,
            allows_multiple_allocations,
            attributes: HashMap::new(),
            capacity: HashMap::new(),
        }
    }

    pub fn add_int(&mut self, name: &'a str, value: i64) {
        self.add_attribute(name, Box::new(CelInt::from(value)));
    }

    pub fn add_bool(&mut self, name: &'a str, value: bool) {
        self.add_attribute(name, Box::new(CelBool::from(value)));
    }

    pub fn add_string(&mut self, name: &'a str, value: &str) {
        self.add_attribute(name, Box::new(CelString::from(value.to_owned())));
    }

    pub fn add_version(&mut self, name: &'a str, value: semver::Version) {
        self.add_attribute(name, Box::new(Version(value)));
    }

    fn add_attribute(&mut self, name: &'a str, value: Box<dyn Val>) {
        let (domain, name) = name.split_once('/').unwrap_or((self.driver, name));
        let of_domain = self.attributes.entry(domain).or_default();
        of_domain.insert(name.to_owned().into(), value);
    }

    pub fn add_capacity(&mut self, name: &'a str, amount: Quantity) {
        let (domain, name) = name.split_once('/').unwrap_or((self.driver, name));
        let of_domain = self.capacity.entry(domain).or_default();
        of_domain.insert(name.to_owned().into(), Box::new(Amount::from(amount)));
    }

    pub(super) fn into_value(self) -> Box<dyn Val> {
        let mut fields = Entries::new();
        let driver = CelString::from(self.driver.to_owned());
        fields.insert("driver".into(), Box::new(driver));
        fields.insert(
            "allowMultipleAllocations".into(),
            Box::new(CelBool::from(self.allows_multiple_allocations)),
        );
        fields.insert("attributes".into(), Box::new(Domains::of(self.attributes)));
        fields.insert("capacity".into(), Box::new(Domains::of(self.capacity)));
        Box::new(CelMap::from(fields))
    }
}

/// A map from domains to their values. Looking up a domain that it lacks gives an empty map.
#[derive(Clone, Debug)]
struct Domains(CelMap<'static>);

impl Domains {
    fn of(by_domain: HashMap<&str, Entries>) -> Self {
        let mut domains = Entries::new();
        for (domain, values) in by_domain {
            domains.insert(domain.to_owned().into(), Box::new(CelMap::from(values)));
        }
        Self(domains.into())
    }
}

impl Val for Domains {
    fn get_type(&self) -> &Type {
        self.0.get_type()
    }

    fn cel_type() -> &'static Type {
        CelMap::cel_type()
    }

    fn as_container(&self) -> Option<&dyn Container> {
        Some(&self.0)
    }

    fn as_indexer<'b, 'v>(&'b self) -> Option<&'b (dyn Indexer + 'v)> {
        Some(self)
    }

    fn as_iterable<'b, 'v>(&'b self) -> Option<&'b (dyn Iterable + 'v)> {
        Some(&self.0)
    }

    fn as_sizer(&self) -> Option<&dyn Sizer> {
        Some(&self.0)
    }

    fn equals(&self, other: &dyn Val) -> bool {
        match other.downcast_ref::<Self>() {
            Some(other) => self.0.equals(&other.0),
            None => self.0.equals(other),
        }
    }

    fn clone_as_boxed<'v>(&self) -> Box<dyn Val + 'v> {
        Box::new(self.clone())
    }

    fn as_any(&self) -> Option<&dyn Any> {
        Some(self)
    }
}

impl StaticVal for Domains {}

impl Indexer for Domains {
    fn get<'b, 'v>(&'b self, domain: &dyn Val) -> Result<CowVal<'b, 'v>, ExecutionError> {
        match Indexer::get(&self.0, domain) {
            Err(ExecutionError::NoSuchKey(_)) => Ok(CowVal::owned(CelMap::default())),
            found => found,
        }
    }

    fn steal<'v>(self: Box<Self>, domain: &dyn Val) -> Result<Box<dyn Val + 'v>, ExecutionError> {
        self.get(domain).map(CowVal::into_owned)
    }
}
