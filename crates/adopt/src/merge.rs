//! Two sets of changes to one text, put together.

use std::ops::Range;

use similar::{DiffTag, TextDiff};

/// `None` where the two touch the same lines.
pub fn merge(base: &str, one: &str, other: &str) -> Option<String> {
    let mut all = [changes(base, one), changes(base, other)].concat();
    all.sort_by_key(|(lines, new)| (lines.start, lines.end, new.clone()));
    all.dedup();
    let (lines, mut merged, mut done) = (Vec::from_iter(base.split_inclusive('\n')), String::new(), 0);
    for (replaced, new) in all {
        merged += &lines.get(done..replaced.start)?.concat();
        merged += &new;
        done = replaced.end;
    }
    Some(merged + &lines.get(done..)?.concat())
}

fn changes(base: &str, new: &str) -> Vec<(Range<usize>, String)> {
    let diff = TextDiff::from_lines(base, new);
    let changed = diff.ops().iter().filter(|operation| operation.tag() != DiffTag::Equal);
    changed
        .map(|operation| (operation.old_range(), diff.new_slices()[operation.new_range()].concat()))
        .collect()
}
