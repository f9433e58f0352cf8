//! The classes that give hitforge's collections, and the labels under which CMSSW's standard jobs store them.
//!
//! The labels of RECO, AOD and the simulation are those in real files of CMSSW 7_4. The others are in these files of
//! francescobrivio/BeamSpot 55ed5498ff47: `Configuration/StandardSequences/python/RawToDigi_cff.py`,
//! `RecoEgamma/EgammaPhotonProducers/src/ReducedEGProducer.cc` and `HLTrigger/special/src/HLTEcalPhiSymFilter.cc`. Those
//! of Phase 1 are in `HcalDigiToRawuHTR.cc` and in the configuration of `HcalHitSelection`, in copies of unknown revision.

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Hits,
    Digis,
    /// What goes with ECAL's digis. AOD has some of it, and no digis.
    Trigger,
}

/// The products of one class that give one collection.
pub struct Kind {
    pub(super) collection: &'static str,
    /// The class, as a branch's name begins.
    pub(super) class: &'static str,
    pub(super) role: Role,
    /// The standard tags, the best first.
    pub(super) tags: &'static [&'static str],
    /// Where other collections have the same class, the words of which a product's name must have one.
    pub(super) words: &'static [&'static str],
}

pub(super) const ECAL_HITS: &str = "EcalRecHitsSorted";
pub(super) const QIE10: &str = "QIE10DataFrameHcalDataFrameContainer";
pub(super) const QIE11: &str = "QIE11DataFrameHcalDataFrameContainer";
pub(super) const EB_FLAGS: &str = "EBSrFlagsSorted";

/// How the labels begin of the products that keep only some channels.
pub(super) const SUBSETS: [&str; 7] = [
    "reduced",
    "slimmed",
    "muonReduced",
    "displacedMuonReduced",
    "selectDigi",
    "ecalTPSkim",
    "hltEcalPhiSymFilter",
];

const ECAL_DIGIS: &[&str] = &["ecalDigis", "simEcalDigis", "hltEcalPhiSymFilter"];
const SR_FLAGS: &[&str] = &["ecalDigis", "simEcalDigis"];
/// The unpacker's other instances are those of the ZDC and of calibration channels.
const QIE8: &[&str] = &["hcalDigis:", "simHcalDigis:"];

const fn kind(
    collection: &'static str,
    class: &'static str,
    role: Role,
    tags: &'static [&'static str],
) -> Kind {
    Kind { collection, class, role, tags, words: &[] }
}

pub(super) static KINDS: [Kind; 17] = [
    Kind {
        words: &["EB", "Barrel"],
        ..kind("RecHitEB", ECAL_HITS, Role::Hits, &["ecalRecHit", "reducedEcalRecHitsEB", "reducedEgamma"])
    },
    Kind {
        words: &["EE", "Endcap"],
        ..kind("RecHitEE", ECAL_HITS, Role::Hits, &["ecalRecHit", "reducedEcalRecHitsEE", "reducedEgamma"])
    },
    kind("DigiEB", "EBDigiCollection", Role::Digis, ECAL_DIGIS),
    kind("DigiEE", "EEDigiCollection", Role::Digis, ECAL_DIGIS),
    kind(
        "EcalTrigPrim",
        "EcalTriggerPrimitiveDigisSorted",
        Role::Trigger,
        &["ecalDigis", "simEcalTriggerPrimitiveDigis:"],
    ),
    kind("EcalSrFlag", EB_FLAGS, Role::Trigger, SR_FLAGS),
    kind("EcalSrFlag", "EESrFlagsSorted", Role::Trigger, SR_FLAGS),
    kind(
        "RecHitHBHE",
        "HBHERecHitsSorted",
        Role::Hits,
        // MiniAOD's `slimmedHcalRecHits` has only flagged hits (`HcalHitSelection.cc`, cms-sw/cmssw 0436124f2a56).
        &["hbhereco:", "hbheprereco:", "reducedHcalRecHits", "reducedEgamma", "slimmedHcalRecHits"],
    ),
    kind("RecHitHF", "HFRecHitsSorted", Role::Hits, &["hfreco:", "reducedHcalRecHits", "slimmedHcalRecHits"]),
    kind("RecHitHO", "HORecHitsSorted", Role::Hits, &["horeco:", "reducedHcalRecHits", "slimmedHcalRecHits"]),
    kind("DigiHBHE", QIE11, Role::Digis, &["hcalDigis:", "simHcalDigis:HBHEQIE11DigiCollection"]),
    kind("DigiHBHE", "HBHEDataFramesSorted", Role::Digis, QIE8),
    kind("DigiHO", "HODataFramesSorted", Role::Digis, QIE8),
    kind("DigiHF", QIE10, Role::Digis, &["hcalDigis:", "simHcalDigis:HFQIE10DigiCollection"]),
    kind("DigiHF", "HFDataFramesSorted", Role::Digis, QIE8),
    kind("SiStripCluster", "SiStripClusteredmNewDetSetVector", Role::Hits, &["siStripClusters:"]),
    kind(
        "SiStripDigi",
        "SiStripDigiedmDetSetVector",
        Role::Digis,
        &["siStripDigis:ZeroSuppressed", "simSiStripDigis:ZeroSuppressed"],
    ),
];
