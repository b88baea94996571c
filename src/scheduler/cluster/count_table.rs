//! A count for each topology domain. A small application has pods on a few of thousands of nodes, so
//! a table begins as a map, and becomes an array only once that is no longer much larger.

use std::cell::{Cell, OnceCell, RefCell};

use rustc_hash::FxHashMap;

/// The table becomes an array once one domain in this many has a count.
const DOMAINS_PER_ENTRY: usize = 64;

#[derive(Debug)]
pub(super) struct CountTable {
    domains: usize,
    array: OnceCell<Box<[Cell<i32>]>>,
    /// This is empty once there is an array.
    map: RefCell<FxHashMap<u32, i32>>,
}

impl CountTable {
    pub fn new(domains: usize) -> Self {
        let table = Self {
            domains,
            array: OnceCell::new(),
            map: RefCell::default(),
        };
        table.become_array_if_full_enough();
        table
    }

    /// Returns the size of a new table. What it grows by later is in proportion to its pods.
    pub fn bytes(&self) -> usize {
        self.as_slice().map_or(0, size_of_val)
    }

    /// Returns 0 for a domain that does not exist.
    #[inline]
    pub fn get(&self, domain: usize) -> i32 {
        match self.array.get() {
            Some(array) => array.get(domain).map_or(0, Cell::get),
            None => self
                .map
                .borrow()
                .get(&(domain as u32))
                .copied()
                .unwrap_or(0),
        }
    }

    /// Returns the new count.
    #[inline]
    pub fn add(&self, domain: usize, change: i32) -> i32 {
        let Some(array) = self.array.get() else {
            return self.add_to_map(domain as u32, change);
        };
        array[domain].update(|count| count + change);
        array[domain].get()
    }

    fn add_to_map(&self, domain: u32, change: i32) -> i32 {
        let count = *self
            .map
            .borrow_mut()
            .entry(domain)
            .and_modify(|count| *count += change)
            .or_insert(change);
        self.become_array_if_full_enough();
        count
    }

    fn become_array_if_full_enough(&self) {
        if self.map.borrow().len() >= self.domains / DOMAINS_PER_ENTRY {
            let array = self
                .array
                .get_or_init(|| vec![Cell::new(0); self.domains].into());
            for (domain, count) in self.map.take() {
                array[domain as usize].set(count);
            }
        }
    }

    /// Returns the counts of all domains, if the table is an array.
    #[inline]
    pub fn as_slice(&self) -> Option<&[Cell<i32>]> {
        self.array.get().map(Box::as_ref)
    }
}
