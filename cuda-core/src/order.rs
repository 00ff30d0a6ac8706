//! Stable sorts that are cheap to compile.
//!
//! Every user compiles this crate and the build crate. The standard sort is compiled anew for each
//! type and key, as is a `BTreeSet`, and those copies were a fifth of the two crates' code. These
//! functions share one sort of positions.

use std::cmp::Ordering;

/// As [`slice::sort`].
pub fn sort<T: Ord>(items: &mut [T]) {
    apply(&swaps(items.len(), &|a, b| items[a].cmp(&items[b])), items);
}

/// As [`slice::sort_by_key`].
pub fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    apply(&swaps(items.len(), &|a, b| key(&items[a]).cmp(&key(&items[b]))), items);
}

/// The items in order, each once.
pub fn distinct<T: Ord>(mut items: Vec<T>) -> Vec<T> {
    sort(&mut items);
    items.dedup();
    items
}

/// For each position in turn, the position to swap it with.
fn swaps(length: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources: Vec<usize> = (0..length).collect();
    sources.sort_by(|a, b| compare(*a, *b));
    for position in 0..length {
        // An earlier swap has moved the item that stood there.
        while sources[position] < position {
            sources[position] = sources[sources[position]];
        }
    }
    sources
}

fn apply<T>(swaps: &[usize], items: &mut [T]) {
    for (position, source) in swaps.iter().enumerate() {
        items.swap(position, *source);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_short_list_ends_as_the_standard_sort_leaves_it() {
        for length in 0..=6 {
            for digits in 0..4usize.pow(length) {
                // The second field shows whether equal keys kept their order.
                let mut ours: Vec<_> = (0..length).map(|at| (digits >> (2 * at) & 3, at)).collect();
                let mut standard = ours.clone();
                super::sort_by_key(&mut ours, |item| item.0);
                standard.sort_by_key(|item| item.0);
                assert_eq!(ours, standard);
            }
        }
    }
}
