//! Runs a kernel on the host as a GPU would, so that tests find what would fail there.
//!
//! Each item runs alone, on one lane, and out of order. A [watched](super::Out::watched) view notes which item takes each
//! element, and panics when two items take the same one and either may write it.

use core::cell::Cell;
use core::ops::Range;
use std::sync::{Mutex, PoisonError};
use std::vec::Vec;

use super::Kernel;
use crate::lanes::One;

std::thread_local! {
    /// The kernel and the item that this thread is rehearsing.
    static RUNNING: Cell<(&'static str, u32)> = const { Cell::new(("the host", 0)) };
}

pub fn run<K: Kernel>(kernel: &mut K, items: usize) {
    let odd = (1..items).step_by(2);
    let even = (0..items).step_by(2);
    for item in odd.rev().chain(even) {
        RUNNING.set((K::NAME, item as u32));
        kernel.run(One, item..item + 1);
    }
}

/// Who has taken each element of a view, in one launch.
#[derive(Default)]
pub struct Claims(Mutex<Vec<Claim>>);

#[derive(Clone, Copy)]
enum Claim {
    Free,
    Read(u32),
    /// By this item and by others.
    Shared(u32),
    Written(u32),
}

impl Claims {
    #[inline(never)]
    pub(super) fn note(&self, elements: Range<usize>, writes: bool) {
        let (kernel, item) = RUNNING.get();
        let mut claims = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if claims.len() < elements.end {
            claims.resize(elements.end, Claim::Free);
        }
        for element in elements {
            claims[element] = match (claims[element], writes) {
                (Claim::Free, false) => Claim::Read(item),
                (Claim::Free, true) => Claim::Written(item),
                (Claim::Read(owner), false) if owner == item => continue,
                (Claim::Read(owner) | Claim::Shared(owner), false) => Claim::Shared(owner),
                (Claim::Read(owner), true) | (Claim::Written(owner), _) if owner == item => {
                    Claim::Written(item)
                }
                (Claim::Shared(_), true) => {
                    panic!("{kernel}: item {item} writes element {element}, which others read")
                }
                (Claim::Read(owner) | Claim::Written(owner), _) => {
                    panic!(
                        "{kernel}: items {owner} and {item} take element {element}, and one of them writes it"
                    )
                }
            };
        }
    }
}
