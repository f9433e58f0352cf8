//! CMSSW's flags, bit for bit. What hitforge has to add is in [`quality`](super::quality).
//!
//! Source: `EcalRecHit.h` and `EcalUncalibratedRecHit.h` (francescobrivio/BeamSpot 55ed5498ff47).

/// The flags of an uncalibrated hit, `EcalUncalibratedRecHit::Flags`. A good hit has none.
pub mod uncalibrated {
    /// The amplitude is approximate. The multifit never says so.
    pub const POOR_RECO: u32 = 1 << 0;
    /// A sample is beyond the range of gain 1.
    pub const SATURATED: u32 = 1 << 1;
    /// The pulse is significantly early or late.
    pub const OUT_OF_TIME: u32 = 1 << 2;
    /// The amplitude was extrapolated from the rising edge. The multifit never does so.
    pub const LEADING_EDGE_RECOVERED: u32 = 1 << 3;
    pub const GAIN_6: u32 = 1 << 4;
    pub const GAIN_1: u32 = 1 << 5;
}

/// The flags of a rechit, `EcalRecHit::Flags`.
pub mod rechit {
    pub const GOOD: u32 = 1 << 0;
    /// The energy is approximate.
    pub const POOR_RECO: u32 = 1 << 1;
    /// The pulse is significantly early or late.
    pub const OUT_OF_TIME: u32 = 1 << 2;
    pub const FAULTY_HARDWARE: u32 = 1 << 3;
    pub const NOISY: u32 = 1 << 4;
    /// The laser correction is outside its limits.
    pub const POOR_CALIB: u32 = 1 << 5;
    /// A sample is beyond the range of gain 1.
    pub const SATURATED: u32 = 1 << 6;
    /// The energy was extrapolated from the rising edge.
    pub const LEADING_EDGE_RECOVERED: u32 = 1 << 7;
    /// The energy was estimated from the neighbouring crystals.
    pub const NEIGHBOURS_RECOVERED: u32 = 1 << 8;
    /// The energy is a share of a trigger primitive's.
    pub const TOWER_RECOVERED: u32 = 1 << 9;
    /// The channel gave no data, and was not recovered.
    pub const DEAD: u32 = 1 << 10;
    /// The trigger primitive that the energy comes from is saturated.
    pub const TP_SATURATED: u32 = 1 << 12;
    /// The strip fine-grain bit of the trigger primitive that the energy comes from is set.
    pub const L1_SPIKE_FLAG: u32 = 1 << 13;
    /// A spike: the neighbours have too little energy for a shower.
    pub const WEIRD: u32 = 1 << 14;
    /// One of two adjacent spikes.
    pub const DI_WEIRD: u32 = 1 << 15;
    pub const GAIN_6: u32 = 1 << 16;
    pub const GAIN_1: u32 = 1 << 17;

    /// CMSSW's name of each bit, from bit 0.
    pub const NAMES: [&str; 18] = [
        "kGood",
        "kPoorReco",
        "kOutOfTime",
        "kFaultyHardware",
        "kNoisy",
        "kPoorCalib",
        "kSaturated",
        "kLeadingEdgeRecovered",
        "kNeighboursRecovered",
        "kTowerRecovered",
        "kDead",
        "kKilled",
        "kTPSaturated",
        "kL1SpikeFlag",
        "kWeird",
        "kDiWeird",
        "kHasSwitchToGain6",
        "kHasSwitchToGain1",
    ];
}
