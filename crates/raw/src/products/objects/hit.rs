//! `EcalRecHit`, and HCAL's `HBHERecHit`, `HFRecHit` and `HORecHit`, which derive from `CaloRecHit`.
//!
//! Sources: `EcalRecHit.h` (francescobrivio/BeamSpot 55ed5498ff47) and `HBHERecHit.h` (cms-sw/cmssw 0199fc7e61a2). An older
//! `EcalRecHit` derives from `CaloRecHit`, whose `flags_` it uses for other things: `EcalRecHit.cc` (cms-sw/cmssw
//! 04558999862d). `SimpleHBHEPhase1Algo.cc` keeps the TDC's time in `timeFalling_`.

use hitforge_kernels::ecal::EcalId;
use hitforge_kernels::hcal::{HcalId, Subdetector};

use super::{Kind, Members, Object, Objects, Result, exactly, foreign};
use crate::products::standard::ECAL_HITS;

/// A calorimeter's rechit. A [`Member`] that its class lacks is 0.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    /// A channel of its collection. HCAL's is in the new packing.
    pub id: u32,
    pub energy: f32,
    pub time: f32,
    pub flags: u32,
    pub extra: u32,
    pub chi2: f32,
    pub raw_energy: f32,
    pub tdc_time: f32,
}

/// What only the hits of some classes and releases have.
#[derive(Clone, Copy, Debug)]
pub enum Member {
    Flags,
    Extra,
    Chi2,
    RawEnergy,
    TdcTime,
}

impl Member {
    fn path(self, kind: &Kind) -> &'static str {
        match self {
            Self::Flags if kind.class == ECAL_HITS => "obj.obj.flagBits_",
            Self::Flags => "obj.obj.flags_",
            Self::Extra => "obj.obj.extra_",
            Self::Chi2 => "obj.obj.chiSquared_",
            Self::RawEnergy => "obj.obj.rawEnergy_",
            Self::TdcTime => "obj.obj.timeFalling_",
        }
    }

    pub(in crate::products) fn is_in(self, kind: &Kind, has: impl Fn(&str) -> bool) -> bool {
        let is_of_phase_1 = || has("obj.obj.auxPhase1_");
        has(self.path(kind)) && (!matches!(self, Self::TdcTime) || is_of_phase_1())
    }
}

/// The id of a channel of the collection, as hitforge packs it.
fn channel(kind: &Kind, raw: u32) -> Option<u32> {
    if kind.class == ECAL_HITS {
        return EcalId::from_raw(raw)
            .filter(|id| id.is_barrel() == kind.collection.ends_with("EB"))
            .map(EcalId::raw);
    }
    cell(kind, raw).map(HcalId::raw)
}

/// The cell with this id, if it belongs to the collection.
pub(super) fn cell(kind: &Kind, raw: u32) -> Option<HcalId> {
    let part = |cell: &HcalId| match cell.subdetector() {
        Subdetector::Hb | Subdetector::He => "HBHE",
        other => other.name(),
    };
    HcalId::from_raw(raw).filter(|cell| cell.dense_index().is_some() && kind.collection.ends_with(part(cell)))
}

impl Object for Hit {
    type Value = ();
    const IS_UNIQUE: bool = false;

    fn key(&self) -> impl Ord {
        self.id
    }

    fn add(kind: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()> {
        let ids = members.integers("obj.obj.id_.id_")?;
        let count = ids.len();
        let path = |member: Member| member.is_in(kind, |path| members.has(path)).then(|| member.path(kind));
        let integers =
            |path: Option<_>| exactly(count, path.map_or(Ok(vec![0; count]), |own| members.integers(own))?);
        let floats =
            |path: Option<_>| exactly(count, path.map_or(Ok(vec![0.0; count]), |own| members.floats(own))?);
        let energy = floats(Some("obj.obj.energy_"))?;
        let time = floats(Some("obj.obj.time_"))?;
        let flags = integers(path(Member::Flags))?;
        let extra = integers(path(Member::Extra))?;
        let chi2 = floats(path(Member::Chi2))?;
        let raw_energy = floats(path(Member::RawEnergy))?;
        let tdc_time = floats(path(Member::TdcTime))?;
        out.rows.reserve(count);
        for (row, id) in ids.into_iter().enumerate() {
            out.rows.push(Self {
                id: channel(kind, id).ok_or_else(|| foreign(id))?,
                energy: energy[row],
                time: time[row],
                flags: flags[row],
                extra: extra[row],
                chi2: chi2[row],
                raw_energy: raw_energy[row],
                tdc_time: tdc_time[row],
            });
        }
        Ok(())
    }
}
