//! Stable sorts for where speed does not matter. The standard library's is compiled anew for each use, which adds up
//! to a good part of a release build; these share one copy.

use std::cmp::Ordering;

pub(crate) trait Arrange<T> {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering);

    /// Each item's key is made once.
    fn arrange_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K);

    fn arrange(&mut self)
    where
        T: Ord,
    {
        self.arrange_by(T::cmp);
    }
}

impl<T> Arrange<T> for [T] {
    fn arrange_by(&mut self, compare: impl Fn(&T, &T) -> Ordering) {
        let order = order(self.len(), &|a, b| compare(&self[a], &self[b]));
        permute(order, &mut |a, b| self.swap(a, b));
    }

    fn arrange_by_key<K: Ord>(&mut self, key: impl FnMut(&T) -> K) {
        let keys: Vec<K> = self.iter().map(key).collect();
        permute(order(keys.len(), &|a, b| keys[a].cmp(&keys[b])), &mut |a, b| self.swap(a, b));
    }
}

/// For each place, where its item is now.
#[inline(never)]
fn order(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut order: Vec<usize> = (0..length).collect();
    order.sort_by(|a, b| compare(*a, *b));
    order
}

#[inline(never)]
fn permute(mut order: Vec<usize>, swap: &mut dyn FnMut(usize, usize)) {
    for start in 0..order.len() {
        let mut place = start;
        loop {
            let source = std::mem::replace(&mut order[place], place);
            if source == start {
                break;
            }
            swap(place, source);
            place = source;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Seed;

    #[test]
    fn it_agrees_with_the_standard_stable_sort() {
        for length in 0..200 {
            let items: Vec<(u64, u64)> = (0..length).map(|at| (Seed(length).numbered(at).0 % 17, at)).collect();
            let (mut expected, mut by_key, mut by_comparison) = (items.clone(), items.clone(), items);
            expected.sort_by_key(|item| item.0);
            by_key.arrange_by_key(|item| item.0);
            by_comparison.arrange_by(|a, b| a.0.cmp(&b.0));
            assert_eq!((&by_key, &by_comparison), (&expected, &expected));
        }
    }
}
