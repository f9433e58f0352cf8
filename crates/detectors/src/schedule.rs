//! The launches of a fit that the [driver](hitforge_kernels::driver) iterates.

use std::ops::Range;

use hitforge_kernels::driver::Passes;
use hitforge_runtime::{List, Queue};

use crate::Result;

/// When the launches of a fit end.
pub(crate) struct Schedule {
    /// The passes before which the unfinished digis are regrouped.
    pub regroup_before: &'static [u32],
    pub max_passes: u32,
}

impl Schedule {
    /// Launches passes for a `list` of the `digis`, or for all, until each fit has converged or has had as many as it may.
    pub fn converge(
        &self,
        queue: &Queue,
        digis: usize,
        list: Option<&List>,
        mut launch: impl FnMut(Passes) -> Result<()>,
    ) -> Result<()> {
        let mut unfinished = None;
        let mut first = 0;
        for &end in self.regroup_before.iter().filter(|&&end| end < self.max_passes) {
            let mut backlog = List::new(queue, digis)?;
            launch(passes(unfinished.as_ref().or(list), Some(&mut backlog), first..end))?;
            unfinished = Some(backlog);
            first = end;
        }
        launch(passes(unfinished.as_ref().or(list), None, first..self.max_passes))
    }
}

/// The passes with these `numbers`, for a list of digis, or for all.
pub(crate) fn passes<'a>(
    list: Option<&'a List>,
    backlog: Option<&'a mut List>,
    numbers: Range<u32>,
) -> Passes<'a> {
    Passes {
        worklist: List::read(list),
        backlog: List::write(backlog),
        first: numbers.start,
        end: numbers.end,
    }
}
