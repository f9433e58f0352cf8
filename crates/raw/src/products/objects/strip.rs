//! The strips' digis, in an `edm::DetSetVector`, and their clusters, in an `edmNew::DetSetVector`.
//!
//! Sources: `SiStripCluster.h` and `DetSetVectorNew.h` (francescobrivio/BeamSpot 55ed5498ff47). Version 12 of the cluster adds
//! `barycenter_` and `charge_`, as its checksum in `classes_def.xml` confirms (cms-sw/cmssw b513dc068e71). A module's
//! `offset` is a `std::atomic<int>` since pull request 30885 of cms-sw/cmssw.

use std::ops::Range;

use hitforge_kernels::bits::Field;

use super::{Kind, Members, Object, Objects, Result, exactly, spans, uneven};

/// Of `firstStrip_`. No module has 1024 strips, and the top bits mark clusters that are merged or approximate.
const FIRST_STRIP: Field = Field::new(0, 10);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct StripDigi {
    pub module: u32,
    pub strip: u16,
    pub adc: u16,
}

impl Object for StripDigi {
    type Value = ();

    #[inline]
    fn key(&self) -> impl Ord {
        (self.module, self.strip)
    }

    fn add(_: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()> {
        let modules = members.integers("obj._sets.id")?;
        let strips = members.integers("obj._sets.data.strip_")?;
        let adcs = exactly(strips.len(), members.integers("obj._sets.data.adc_")?)?;
        let spans = exactly(modules.len(), spans(&members.integers("obj._sets.data")?, strips.len())?)?;
        out.rows.reserve(strips.len());
        for (module, span) in modules.into_iter().zip(spans) {
            out.rows.extend(span.map(|row| Self {
                module,
                strip: strips[row] as u16,
                adc: adcs[row] as u16,
            }));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cluster {
    pub module: u32,
    pub first_strip: u16,
    pub barycenter: f32,
    pub charge: u32,
    /// Where its amplitudes are among the values.
    pub amplitudes: Range<usize>,
}

impl Object for Cluster {
    type Value = u8;
    const IS_UNIQUE: bool = false;

    #[inline]
    fn key(&self) -> impl Ord {
        (self.module, self.first_strip)
    }

    fn add(_: &Kind, members: &Members, out: &mut Objects<Self>) -> Result<()> {
        let first_strips = members.integers("obj.m_data.firstStrip_")?;
        let count = first_strips.len();
        let amplitudes = members.bytes("obj.m_data.amplitudes_[]")?;
        let spans = exactly(count, spans(&members.integers("obj.m_data.amplitudes_")?, amplitudes.len())?)?;
        let stored = stored_moments(members, count)?;
        let base = out.values.len();
        out.values.extend_from_slice(amplitudes);
        out.rows.reserve(count);
        for (module, rows) in modules(members, count)? {
            out.rows.extend(rows.map(|row| {
                let first_strip = FIRST_STRIP.get(first_strips[row]) as u16;
                let span = spans[row].clone();
                // As in CMSSW, a stored barycenter holds if it is above 0.
                let stored = stored.get(row).copied().filter(|&(barycenter, _)| barycenter > 0.0);
                let (barycenter, charge) =
                    stored.unwrap_or_else(|| moments(first_strip, &amplitudes[span.start..], span.len()));
                Self {
                    module,
                    first_strip,
                    barycenter,
                    charge,
                    amplitudes: base + span.start..base + span.end,
                }
            }));
        }
        Ok(())
    }
}

/// Each module with its rows among `count` clusters. One that was never filled has a negative offset, and no rows.
fn modules(members: &Members, count: usize) -> Result<Vec<(u32, Range<usize>)>> {
    let ids = members.integers("obj.m_ids.id")?;
    let offsets = exactly(ids.len(), members.wrapped_integers("obj.m_ids.offset")?)?;
    let sizes = exactly(ids.len(), members.integers("obj.m_ids.size")?)?;
    let rows = |own: usize| {
        let first = usize::try_from(offsets[own] as i32).ok()?;
        Some((ids[own], first..first + sizes[own] as usize)).filter(|(_, rows)| !rows.is_empty())
    };
    let modules: Vec<_> = (0..ids.len()).filter_map(rows).collect();
    let mut in_file_order: Vec<_> = modules.iter().map(|(_, rows)| (rows.start, rows.end)).collect();
    in_file_order.sort_unstable();
    in_file_order.push((count, count));
    if in_file_order.is_sorted_by(|(_, end), (next, _)| end <= next) { Ok(modules) } else { Err(uneven()) }
}

/// The barycenter and charge of each cluster, if its class has them.
fn stored_moments(members: &Members, count: usize) -> Result<Vec<(f32, u32)>> {
    const BARYCENTER: &str = "obj.m_data.barycenter_";
    if !members.has(BARYCENTER) {
        return Ok(Vec::new());
    }
    let charges = members.integers("obj.m_data.charge_")?;
    exactly(count, members.floats(BARYCENTER)?.into_iter().zip(charges).collect())
}

/// The barycenter and the charge of the first `size` amplitudes. A cluster without charge has its middle, as hitforge's own do.
fn moments(first_strip: u16, amplitudes: &[u8], size: usize) -> (f32, u32) {
    let (charge, moment) = match amplitudes.first_chunk() {
        // A loop of one length for all the narrow clusters has no end to mispredict.
        Some(&window) if (1..=size_of::<u64>()).contains(&size) => {
            let own = u64::from_le_bytes(window) & u64::MAX >> (u64::BITS as usize - 8 * size);
            sums(&own.to_le_bytes())
        }
        _ => sums(&amplitudes[..size]),
    };
    let offset = match charge {
        0 => size.saturating_sub(1) as f32 / 2.0,
        _ => moment as f32 / charge as f32,
    };
    (f32::from(first_strip) + offset + 0.5, charge)
}

/// The sum of the amplitudes, and that of each times its place. Only a cluster wider than any module can wrap them.
#[inline(always)]
fn sums(amplitudes: &[u8]) -> (u32, u32) {
    let add = |(charge, moment): (u32, u32), &adc: &u8| {
        (charge.wrapping_add(adc.into()), moment.wrapping_add(charge))
    };
    amplitudes.iter().rev().fold((0, 0), add)
}
