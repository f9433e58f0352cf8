//! Pairs the equal keys of two lists.

use std::cmp::Ordering;

/// Gives the places of the pairs, and of the rest of each list. Keys that repeat are paired in their order.
///
/// `split` takes an entry apart into its key and its place. Entries must be ordered as those two are.
pub fn pair_up<T: Ord + Copy, K: Ord>(
    mut lists: [Vec<T>; 2],
    split: impl Fn(T) -> (K, usize),
) -> (Vec<[usize; 2]>, [Vec<usize>; 2]) {
    lists.iter_mut().for_each(|list| list.sort_unstable());
    let [mut a, mut b] = lists.each_ref().map(Vec::as_slice);
    let (mut pairs, mut rest) = (Vec::with_capacity(a.len().min(b.len())), [Vec::new(), Vec::new()]);
    while let ([first_a, later_a @ ..], [first_b, later_b @ ..]) = (a, b) {
        let [(key_a, place_a), (key_b, place_b)] = [split(*first_a), split(*first_b)];
        let order = key_a.cmp(&key_b);
        match order {
            Ordering::Less => rest[0].push(place_a),
            Ordering::Greater => rest[1].push(place_b),
            Ordering::Equal => pairs.push([place_a, place_b]),
        }
        (a, b) = (if order.is_le() { later_a } else { a }, if order.is_ge() { later_b } else { b });
    }
    for (rest, last) in rest.iter_mut().zip([a, b]) {
        rest.extend(last.iter().map(|&entry| split(entry).1));
    }
    (pairs, rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_paired_in_any_order_and_repeated_ones_in_theirs() {
        let lists = ["cabaz", "adca"].map(|keys| keys.chars().zip(0..).collect());
        assert_eq!(pair_up(lists, |entry| entry), (vec![[1, 0], [3, 3], [0, 2]], [vec![2, 4], vec![1]]));
    }
}
