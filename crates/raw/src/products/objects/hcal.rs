//! HCAL's digis: the frames of QIE8, and the containers of QIE10 and QIE11.
//!
//! Sources: `HODataFrame.h` (cms-sw/cmssw 1688ce32bd7e), which HB's and HF's classes equal; `QIE11DataFrame.h` (cms-sw/cmssw
//! 9beb22162bd7); `QIE10DataFrame.h` and `HcalDigiCollections.h` (francescobrivio/BeamSpot 55ed5498ff47).

use std::ops::Range;

use hitforge_kernels::bits::Field;
use hitforge_kernels::hcal::frame::{ChannelHeader, Encoding, Qie8Frame, flags, flavor};
use hitforge_kernels::hcal::{ElectronicsId, Format, HcalId};

use super::hit::cell;
use super::{Frames, Kind, Members, Object, Objects, Result, exactly};
use crate::Cause;
use crate::products::standard::{QIE10, QIE11};

/// Of a QIE8 frame's `size_`.
const SIZE: Field = Field::new(0, 4);
/// Of its `hcalPresamples_`.
const PRESAMPLES: Field = Field::new(0, 4);
const MARK_AND_PASS: Field = Field::new(4, 1);
const UNSUPPRESSED: Field = Field::new(5, 1);
/// What a container has after each frame's header and samples.
const FLAG_WORDS: usize = 1;

#[derive(Clone, Debug, PartialEq)]
pub struct HcalDigi {
    pub cell: HcalId,
    /// 0 for QIE10 and QIE11, whose classes have none.
    pub readout: ElectronicsId,
    pub format: Format,
    /// Where its frame is among the values.
    pub words: Range<usize>,
}

impl Object for HcalDigi {
    type Value = u16;

    fn key(&self) -> impl Ord {
        self.cell
    }

    /// Channels that are no cells, such as those for calibration, are left out.
    fn add(kind: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()> {
        if [QIE10, QIE11].contains(&kind.class) {
            add_container(kind, members, out)
        } else {
            add_qie8(kind, members, out)
        }
    }
}

fn push(out: &mut Objects<HcalDigi>, cell: HcalId, readout: u32, format: Format, words: &[u32]) {
    let first = out.values.len();
    out.values.extend(words.iter().map(|&word| word as u16));
    let readout = ElectronicsId::from_raw(readout);
    out.rows.push(HcalDigi { cell, readout, format, words: first..out.values.len() });
}

fn add_qie8(kind: &Kind, members: &Members, out: &mut Objects<HcalDigi>) -> Result<()> {
    let ids = members.integers("obj.obj.id_.id_")?;
    let column = |path| exactly(ids.len(), members.integers(path)?);
    let readouts = column("obj.obj.electronicsId_.hcalElectronicsId_")?;
    let sizes = column("obj.obj.size_")?;
    let states = column("obj.obj.hcalPresamples_")?;
    let words = exactly(ids.len() * Qie8Frame::MAX_SAMPLES, members.integers("obj.obj.data_.theSample")?)?;
    for (row, words) in words.chunks(Qie8Frame::MAX_SAMPLES).enumerate() {
        let Some(cell) = cell(kind, ids[row]) else { continue };
        let samples = words.len().min(SIZE.get(sizes[row]) as usize);
        let flag = |field: Field, flag| if field.is_set(states[row]) { flag } else { 0 };
        let flags = flag(MARK_AND_PASS, flags::MARK_AND_PASS) | flag(UNSUPPRESSED, flags::UNSUPPRESSED);
        let format = Format::new(Encoding::Qie8Plain, samples, PRESAMPLES.get(states[row]) as u8, flags);
        push(out, cell, readouts[row], format, &words[..samples]);
    }
    Ok(())
}

fn add_container(kind: &Kind, members: &Members, out: &mut Objects<HcalDigi>) -> Result<()> {
    for (id, words) in Frames::new(members)?.iter() {
        let Some(cell) = cell(kind, id) else { continue };
        let Some(&header) = words.first() else { continue };
        // The class tells the chip, since a simulation need not set the header's flavor.
        let encoding = match ChannelHeader(header as u16).flavor() {
            _ if kind.class == QIE10 => Encoding::Qie10,
            flavor::HB => Encoding::Qie11Hb,
            _ => Encoding::Qie11He,
        };
        let samples = encoding.samples(words.len() - FLAG_WORDS);
        if samples > Format::MAX_SAMPLES {
            let limit = Format::MAX_SAMPLES;
            return Err(Cause::Unsupported(format!(
                "its frames have {samples} samples, and the limit is {limit}"
            )));
        }
        push(out, cell, 0, Format::new(encoding, samples, 0, 0), &words[..encoding.words(samples)]);
    }
    Ok(())
}
