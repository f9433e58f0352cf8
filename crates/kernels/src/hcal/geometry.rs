//! The width of each tower in azimuth.
//!
//! Source: `phibin` and `phitable` of `Geometry/HcalCommonData/data/hcalSimNumbering/2021/hcalSimNumbering.xml`
//! (cms-sw/cmssw 964bf0cdebc1).

use super::HcalId;

impl HcalId {
    /// The 5° sectors that the tower spans: it is 10° wide from ring 21, and 20° from ring 40.
    #[inline]
    pub fn sectors(self) -> i32 {
        match self.ieta().abs() {
            ..=20 => 1,
            21..=39 => 2,
            _ => 4,
        }
    }

    /// Whether a tower starts at this `iphi`. Those of 10° have an odd one, and those of 20° start at 3.
    #[inline]
    pub fn starts_a_tower(self) -> bool {
        (self.iphi() + 1) % self.sectors() == 0
    }
}
