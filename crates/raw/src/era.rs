//! The eras of CMS that differ in their local reconstruction, and how run numbers and global tags tell them.

use std::fmt;

/// A stretch of years in which the offline reconstruction has the same settings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Era {
    /// Up to 2013.
    Run1,
    /// 2015 to 2018.
    Run2,
    /// 2022 to 2024.
    Run3,
    /// Run 3 from 2025 on.
    Run3From2025,
}

/// What the names of a simulation's global tags begin with, or have after the release and `_`. They are those of
/// `Configuration/AlCa/python/autoCond.py` in cms-sw/cmssw-cvs 56aa0cd4558b, cms-sw/cmssw 0025a309b2fa and later forks.
const TAG_WORDS: [(Era, &[&str]); 3] = [
    (Era::Run3, &["mcRun3", "dataRun3", "upgrade2021", "postLS2"]),
    (
        Era::Run2,
        &[
            "mcRun2",
            "dataRun2",
            "mc2017",
            "upgrade2017",
            "upgrade2018",
            "MCRUN2_",
            "DESRUN2_",
            "MCHI2_",
            "PRE_LS1",
            "POSTLS1",
            "PRE_DES72",
            "DES17",
        ],
    ),
    (
        Era::Run1,
        &[
            "mcRun1", "dataRun1", "MCRUN1_", "MCHI1_", "MCPA1_", "START", "MC_", "PRE_MC", "PRE_STA",
            "PRE_SHI",
        ],
    ),
];

impl Era {
    pub const ALL: [Self; 4] = [Self::Run1, Self::Run2, Self::Run3, Self::Run3From2025];

    pub const fn first_year(self) -> u16 {
        [2010, 2015, 2022, 2025][self as usize]
    }

    /// The era of a real run. Test stands have run numbers that tell none.
    ///
    /// Each boundary lies in a shutdown. The last certified runs before them are 211831, 327564 and 388784. The first
    /// is at 216091, where CMSSW's correction of HB changes (`RecoLocalCalo/HcalRecAlgos/src/HcalSimpleRecAlgo.cc`,
    /// francescobrivio/BeamSpot 55ed5498ff47).
    /// The others are round numbers below runs 330098 of 2019 (cms-sw/cmssw #27341) and 389356 of 2025.
    pub const fn of_run(run: u32) -> Option<Self> {
        match run {
            50_000..216_091 => Some(Self::Run1),
            216_091..=328_000 => Some(Self::Run2),
            328_001..389_000 => Some(Self::Run3),
            389_000..500_000 => Some(Self::Run3From2025),
            _ => None,
        }
    }

    /// The era that a global tag is named after. Those of the Phase-2 detector have none.
    ///
    /// ```
    /// use hitforge_raw::Era;
    ///
    /// assert_eq!(Era::of_global_tag("106X_upgrade2018_realistic_v6"), Some(Era::Run2));
    /// assert_eq!(Era::of_global_tag("150X_mcRun3_2025_realistic_v2"), Some(Era::Run3From2025));
    /// assert_eq!(Era::of_global_tag("131X_mcRun4_realistic_v7"), None);
    /// ```
    pub fn of_global_tag(name: &str) -> Option<Self> {
        let name = name.split_once("X_").map_or(name, |(_release, rest)| rest);
        let is_named = |words: &[&str]| words.iter().any(|word| name.starts_with(word));
        let &(era, _) = TAG_WORDS.iter().find(|(_, words)| is_named(words))?;
        let year = name.strip_prefix("mcRun3_").and_then(|rest| rest.get(..4)?.parse::<u16>().ok());
        let is_later = year.is_some_and(|year| year >= Self::Run3From2025.first_year());
        Some(if is_later { Self::Run3From2025 } else { era })
    }
}

impl fmt::Display for Era {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["Run 1", "Run 2", "Run 3 up to 2024", "Run 3 from 2025"][*self as usize])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn real_names_of_global_tags_tell_their_era() {
        let cases: [(_, &[&str]); 5] = [
            (Some(Era::Run1), &["START53_V7A::All", "MC_53_V7", "MCRUN1_73_V2", "106X_mcRun1_realistic_v3"]),
            (
                Some(Era::Run2),
                &["PRE_LS172_V15", "MCRUN2_73_V7", "94X_mc2017_realistic_v14", "106X_dataRun2_v37"],
            ),
            (
                Some(Era::Run3),
                &["124X_mcRun3_2022_realistic_v12", "140X_mcRun3_2024_realistic_v26", "140X_dataRun3_v20"],
            ),
            (Some(Era::Run3From2025), &["150X_mcRun3_2025_realistic_v2", "160X_mcRun3_2026_realistic_v1"]),
            (None, &["93X_upgrade2023_realistic_v5", "POSTLS262_V1", "GR_H_V22::All", "Simulated_v1", ""]),
        ];
        for (era, names) in cases {
            names.iter().for_each(|name| assert_eq!(Era::of_global_tag(name), era, "{name}"));
        }
    }
}
