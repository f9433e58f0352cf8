//! ECAL's digis, trigger primitives and selective-readout flags.
//!
//! Source: `DataFormats/EcalDigi` (francescobrivio/BeamSpot 55ed5498ff47).

use hitforge_kernels::ecal::{EcalId, ReadoutUnit, SAMPLES, TowerId};

use super::{Frames, Kind, Members, Object, Objects, Result, exactly, foreign, spans};
use crate::Cause;
use crate::products::standard::EB_FLAGS;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct EcalDigi {
    pub crystal: EcalId,
    pub samples: [u16; SAMPLES],
}

impl Object for EcalDigi {
    type Value = ();

    fn key(&self) -> impl Ord {
        self.crystal.raw()
    }

    fn add(kind: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()> {
        for (id, words) in Frames::new(members)?.iter() {
            let crystal =
                EcalId::from_raw(id).filter(|own| own.is_barrel() == kind.collection.ends_with("EB"));
            let other_length = |_| format!("its frames have {} samples, and not {SAMPLES}", words.len());
            let words =
                <[u32; SAMPLES]>::try_from(words).map_err(other_length).map_err(Cause::Unsupported)?;
            out.rows.push(Self {
                crystal: crystal.ok_or_else(|| foreign(id))?,
                samples: words.map(|word| word as u16),
            });
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TriggerPrimitive {
    pub tower: TowerId,
    /// The sample of interest.
    pub word: u16,
}

impl Object for TriggerPrimitive {
    type Value = ();

    fn key(&self) -> impl Ord {
        self.tower.raw()
    }

    fn add(_: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()> {
        let ids = members.integers("obj.obj.id_.id_")?;
        let sizes = exactly(ids.len(), members.integers("obj.obj.size_")?)?;
        let words = members.integers("obj.obj.data_.theSample")?;
        let spans = exactly(ids.len(), spans(&members.integers("obj.obj.data_")?, words.len())?)?;
        for ((id, size), span) in ids.into_iter().zip(sizes).zip(spans) {
            // As in `EcalTriggerPrimitiveDigi::sampleOfInterest`, a digi of any other size has none.
            let of_interest = match size {
                1 => words[span].first(),
                5 => words[span].get(2),
                _ => None,
            };
            if let Some(&word) = of_interest {
                out.rows.push(Self {
                    tower: TowerId::from_raw(id).ok_or_else(|| foreign(id))?,
                    word: word as u16,
                });
            }
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct SrFlag {
    pub unit: ReadoutUnit,
    pub flag: u8,
}

impl Object for SrFlag {
    type Value = ();

    fn key(&self) -> impl Ord {
        self.unit.raw()
    }

    fn add(kind: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()> {
        let ids = members.integers(if kind.class == EB_FLAGS {
            "obj.obj.ttId_.id_"
        } else {
            "obj.obj.scId_.id_"
        })?;
        let flags = exactly(ids.len(), members.integers("obj.obj.flag_")?)?;
        for (id, flag) in ids.into_iter().zip(flags) {
            out.rows
                .push(Self { unit: ReadoutUnit::from_raw(id).ok_or_else(|| foreign(id))?, flag: flag as u8 });
        }
        Ok(())
    }
}
