//! Which channels sent nothing, and whether the others were all read out.
//!
//! A FED or board may be out of the run, or be read in only some events. So a channel is compared with those beside it.

use super::{LEAST_EVENTS, Measured};
use crate::DetectorId;
use crate::wiring::{Group, Wiring};

/// A unit is read out whole if its median channel with data has this share of the frames of its busiest.
const WHOLE: f64 = 0.95;
/// One unit in so many may fall short of that through faults.
const FAULTY_ONE_IN: usize = 10;

#[derive(Default)]
pub struct Attendance {
    /// The ids of the channels with no frame, in units that were read out whole and in which most have enough.
    pub silent: Vec<u32>,
    /// The units in which any channel has enough frames, and those of them that were not read out whole.
    units: usize,
    suppressed: usize,
}

impl Attendance {
    /// Judges the groups that are units of the readout, by the number of `frames` of each id.
    pub fn new(wiring: &Wiring, is_unit: fn(&Group) -> bool, frames: impl Fn(u32) -> u64) -> Self {
        let mut attendance = Self::default();
        for (_, ids) in wiring.groups().iter().filter(|(group, _)| is_unit(group)) {
            let mut counts = Vec::from_iter(ids.iter().map(|&id| frames(id)));
            counts.sort_unstable();
            let with_data = &counts[counts.partition_point(|&count| count == 0)..];
            let Some(&most) = with_data.last().filter(|&&most| most >= LEAST_EVENTS) else { continue };
            attendance.units += 1;
            if (with_data[with_data.len() / 2] as f64) < WHOLE * most as f64 {
                attendance.suppressed += 1;
            } else if counts[counts.len() / 2] >= LEAST_EVENTS {
                attendance.silent.extend(ids.iter().filter(|&&id| frames(id) == 0));
            }
        }
        attendance
    }

    /// Objects to data with zero suppression. `units` is what they are called.
    pub fn object(&self, detector: DetectorId, units: &str, out: &mut Measured) {
        if self.suppressed * FAULTY_ONE_IN > self.units {
            out.objections.push(format!(
                "{} of {} {units} of {detector} sent most channels in only some events, and zero suppression biases pedestals",
                self.suppressed, self.units
            ));
        }
    }
}
