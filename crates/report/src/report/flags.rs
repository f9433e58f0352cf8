//! Which hits their flags tell apart from ordinary ones.

use hitforge::IN_DOUBT;
use hitforge_kernels::ecal::flags::rechit as ecal;
use hitforge_kernels::hcal::hit::flags as hcal;
use hitforge_runtime::Rows;

use crate::part::Part;

const UNMEASURED: u32 = ecal::DEAD | ecal::NEIGHBOURS_RECOVERED | ecal::TOWER_RECOVERED;
const ECAL_SUSPECT: u32 =
    ecal::OUT_OF_TIME | ecal::FAULTY_HARDWARE | ecal::NOISY | ecal::POOR_CALIB | ecal::WEIRD | ecal::DI_WEIRD;
const HF_SUSPECT: u32 = hcal::LONG_SHORT | hcal::S8S1 | hcal::PET | hcal::ASYMMETRY;
const HBHE_SUSPECT: u32 =
    hcal::STUCK_ADC | hcal::REPEATED_ADC_BLOCK | hcal::BAD_CAPID | hcal::NON_ROTATING_CAPID;

/// The `flags` and the `quality` of some hits. A field that the file lacks has no bit set.
pub struct Flags<'a> {
    part: Part,
    flags: &'a [u32],
    quality: &'a [u32],
}

impl<'a> Flags<'a> {
    pub fn of(part: Part, hits: &'a Rows) -> Self {
        let [flags, quality] = ["flags", "quality"].map(|name| hits.numbers(name).unwrap_or_default());
        Self { part, flags, quality }
    }

    pub fn has(&self, row: usize, bits: u32) -> bool {
        self.flags.get(row).is_some_and(|word| word & bits != 0)
    }

    pub fn has_quality(&self, row: usize, bits: u32) -> bool {
        self.quality.get(row).is_some_and(|word| word & bits != 0)
    }

    /// Whether the hit stands for a crystal that is dead or was recovered.
    pub fn is_unmeasured(&self, row: usize) -> bool {
        self.part.is_ecal() && self.has(row, UNMEASURED)
    }

    /// Whether it is that, or may be a spike, noise or the work of faulty electronics.
    pub fn is_flagged(&self, row: usize) -> bool {
        let bits = match self.part {
            Part::Eb | Part::Ee => UNMEASURED | ECAL_SUSPECT,
            Part::Hbhe => HBHE_SUSPECT,
            Part::Hf => HF_SUSPECT,
            Part::Ho => 0,
        };
        self.has(row, bits) || self.has_quality(row, IN_DOUBT)
    }
}
