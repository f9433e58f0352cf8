//! Whether the constants cover the channels that have data.

use hitforge_detectors::wiring::Group;
use hitforge_detectors::{Chain, Description};
use hitforge_runtime::Channels;

use crate::DetectorId;

/// Constants may leave out a part that sends nothing. They do not fit once more than one channel in this many is lost:
/// the smallest FED has one in 440 of its detector's.
const LOST_ONE_IN: u64 = 1000;

/// The parts of a detector that the conditions leave out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Holes {
    /// The subdetectors, or else the FEDs and crates, of which most channels have no constants.
    uncalibrated: Vec<Group>,
    /// The parts of the tracker that its cabling lacks.
    pub(super) unmapped: Vec<&'static str>,
}

impl Holes {
    pub fn find(detector: DetectorId, chain: &Chain) -> Self {
        let groups = chain.wiring().groups();
        let mut uncalibrated = Vec::new();
        for (&group, channels) in groups.iter().filter(|(group, _)| !matches!(group, Group::Board(_))) {
            if 2 * channels.iter().filter(|&&det_id| !chain.has_constants(det_id)).count() > channels.len() {
                uncalibrated.push(group);
            }
        }
        if let [Group::Subdetector(_), ..] = uncalibrated[..] {
            uncalibrated.retain(|group| matches!(group, Group::Subdetector(_)));
        }
        let expected = Description::get(detector).parts.iter().copied();
        let unmapped = expected.filter(|name| !groups.contains_key(&Group::Subdetector(name))).collect();
        Self { uncalibrated, unmapped }
    }

    pub(super) fn merge(&mut self, other: Self) {
        if self.uncalibrated.is_empty() {
            self.uncalibrated = other.uncalibrated;
        }
        if self.unmapped.is_empty() {
            self.unmapped = other.unmapped;
        }
    }

    pub(super) fn mismatch(&self, Channels { seen, unknown }: Channels, evidence: u64) -> Option<String> {
        const NAMED: usize = 5;
        let is_part_lost = !self.uncalibrated.is_empty() && unknown * LOST_ONE_IN > seen;
        if unknown < evidence || !(is_part_lost || 2 * unknown > seen) {
            return None;
        }
        let mut cause = format!("{unknown} of {seen} channels were dropped for lack of constants");
        if is_part_lost {
            let names: Vec<_> = self.uncalibrated.iter().take(NAMED).map(Group::to_string).collect();
            let more = if self.uncalibrated.len() > NAMED { " and others" } else { "" };
            cause += &format!(", which are missing for most of {}{more}", names.join(", "));
        }
        Some(cause)
    }
}
