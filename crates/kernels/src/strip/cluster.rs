//! The clusters as columns: their amplitudes after gain, their charge and their barycenter.
//!
//! With `a[i]` the amplitude of strip `first + i`, the charge is `Σa[i]` and the barycenter is
//! `first + Σ i·a[i] / Σa[i] + ½`, in strips from the module's edge.

use core::ops::Range;

use super::APV_STRIPS;
use super::calibration::{Calibration, Constants, apply_gain, eight_bits};
use super::clusterizer::{Found, found_offset};
use super::digi::{Digi, DigiView, MODULE_STRIDE};
use super::mode::Content;
use crate::kernel::{In, Kernel, Out, group_of};
use crate::lanes::{Bits, Lanes, Mask};

/// The clusters of a batch, for a later kernel to read. They are ordered by event, module and first strip.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct ClusterView<'a> {
    /// The first cluster of each event, and last the number of clusters.
    pub event_offsets: In<'a, u32>,
    /// The module of each cluster.
    pub det_id: In<'a, u32>,
    /// Its first strip.
    pub first_strip: In<'a, u16>,
    /// Its number of strips.
    pub size: In<'a, u16>,
    /// Where its amplitudes start in [`Self::adcs`], and last the number of amplitudes.
    pub adc_offsets: In<'a, u32>,
    /// The amplitudes of all clusters, in ADC counts after gain.
    pub adcs: In<'a, u8>,
    /// Its mean position, in strips.
    pub barycenter: In<'a, f32>,
    /// The sum of its amplitudes.
    pub charge: In<'a, u32>,
    /// 1 if it passed every cut. Empty unless rejected candidates were kept.
    pub true_cluster: In<'a, u8>,
}

impl<'a> ClusterView<'a> {
    /// The clusters of an event.
    #[inline(always)]
    pub fn of_event(&self, event: usize) -> Range<usize> {
        self.event_offsets[event] as usize..self.event_offsets[event + 1] as usize
    }

    /// The amplitudes of a cluster.
    #[inline(always)]
    pub fn amplitudes(&self, cluster: usize) -> &'a [u8] {
        &self.adcs.slice()[self.adc_offsets[cluster] as usize..self.adc_offsets[cluster + 1] as usize]
    }
}

/// Fills the columns of a [`ClusterView`]. An item is a cluster.
#[repr(C)]
pub struct WriteStripClusters<'a> {
    /// The digis.
    pub digis: DigiView<'a>,
    /// The constants and cuts.
    pub calibration: Calibration<'a>,
    /// The id of each module.
    pub det_ids: In<'a, u32>,
    /// What the clusterizer found.
    pub found: In<'a, Found>,
    /// The first cluster of each span, and last the number of clusters.
    pub span_clusters: In<'a, u32>,
    /// The first amplitude of each span.
    pub span_adcs: In<'a, u32>,
    /// [`ClusterView::det_id`].
    pub det_id: Out<'a, u32>,
    /// [`ClusterView::first_strip`].
    pub first_strip: Out<'a, u16>,
    /// [`ClusterView::size`].
    pub size: Out<'a, u16>,
    /// [`ClusterView::adc_offsets`], but for the 0 that it starts with.
    pub adc_offsets: Out<'a, u32>,
    /// [`ClusterView::adcs`].
    pub adcs: Out<'a, u8>,
    /// [`ClusterView::barycenter`].
    pub barycenter: Out<'a, f32>,
    /// [`ClusterView::charge`].
    pub charge: Out<'a, u32>,
    /// [`ClusterView::true_cluster`].
    pub true_cluster: Out<'a, u8>,
}

impl Kernel for WriteStripClusters<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        if items.start == 0
            && let Some(first) = self.adc_offsets.first_mut()
        {
            *first = 0;
        }
        let (mut next, mut span) = (items.start, group_of(&self.span_clusters, items.start));
        while next < items.end {
            let end = items.end.min(self.span_clusters[span + 1] as usize);
            if next < end {
                self.write(l, span, next..end);
            }
            (next, span) = (end, span + 1);
        }
    }
}

impl WriteStripClusters<'_> {
    /// Writes some clusters of one span.
    #[inline(always)]
    fn write<L: Lanes>(&mut self, l: L, span: usize, rows: Range<usize>) {
        let (digis, modules) = (self.digis.of(span), self.digis.spans.locate(span).1);
        let (constants, det_ids) = (self.calibration.of(modules.clone()), &self.det_ids[modules]);
        let first = found_offset(self.digis.starts[span]) + rows.start - self.span_clusters[span] as usize;
        let all = &self.found[first..][..rows.len()];
        let Some(last) = all.last() else { return };
        let first_adc = self.span_adcs[span];
        let adcs = &mut self.adcs[first_adc as usize..][..last.adc_offset as usize + usize::from(last.size)];

        let (charges, barycenters) = (&mut self.charge[rows.clone()], &mut self.barycenter[rows.clone()]);
        for ((&found, charge), barycenter) in all.iter().zip(charges).zip(barycenters) {
            let (sum, moment) =
                amplitudes(l, digis, &constants, found, &mut adcs[found.adc_offset as usize..]);
            (*charge, *barycenter) = (sum, moment as i32 as f32);
        }
        // The division has a loop of its own, which is vectorised and keeps its latency out of the one above.
        for ((found, &charge), barycenter) in
            all.iter().zip(&self.charge[rows.clone()]).zip(&mut self.barycenter[rows.clone()])
        {
            // Without charge, which takes a huge gain or thresholds of 0, every strip has the same weight.
            let (moment, charge) = if charge > 0 {
                (*barycenter, charge as i32 as f32)
            } else {
                (f32::from(found.size) - 1.0, 2.0)
            };
            *barycenter = (found.address % MODULE_STRIDE as u32) as f32 + moment / charge + 0.5;
        }
        fill(&mut self.det_id[rows.clone()], all, |found| det_ids[found.address as usize / MODULE_STRIDE]);
        fill(&mut self.first_strip[rows.clone()], all, |found| (found.address % MODULE_STRIDE as u32) as u16);
        fill(&mut self.size[rows.clone()], all, |found| found.size);
        fill(&mut self.adc_offsets[1..][rows.clone()], all, |found| {
            first_adc + found.adc_offset + u32::from(found.size)
        });
        fill(self.true_cluster.get_mut(rows).unwrap_or_default(), all, |found| found.accepted);
    }
}

#[inline(always)]
fn fill<T>(column: &mut [T], found: &[Found], value: impl Fn(&Found) -> T) {
    for (cell, found) in column.iter_mut().zip(found) {
        *cell = value(found);
    }
}

/// Gives a cluster's `Σa[i]` and `Σ i·a[i]`, and writes its amplitudes to the start of `out`, as far as that goes.
///
/// The rest of `out` may be overwritten.
#[inline(always)]
pub(super) fn amplitudes<L: Lanes>(
    l: L,
    digis: &[Digi],
    constants: &Constants,
    found: Found,
    out: &mut [u8],
) -> (u32, u32) {
    let (size, digis) = (usize::from(found.size), &digis[found.first_digi as usize..]);
    if found.padded == 0 {
        // A lane is a strip. Most clusters take one round, whatever their size, so the loop's end is predictable.
        let (mut done, mut charge, mut moment) = (0, 0, 0);
        while let Some(block) = digis.get(done..done + L::WIDTH) {
            let (address, lanes) = (found.address + done as u32, l.gather_u32(|lane| lane as u32));
            let [weight, next_weight] = constants.weights_from(address);
            let in_next_apv = l.splat_u32(!address % APV_STRIPS as u32).lt(lanes);
            let adc = eight_bits(l.load_u32(bytemuck::cast_slice(block)) & Digi::ADC.max());
            let gained = apply_gain(adc, in_next_apv.select(l.splat(next_weight), l.splat(weight)));
            let amplitude = lanes.lt(l.splat_u32((size - done) as u32)).select(gained, adc.like(0));

            // Both sums are below 2^16, so they are added up in the halves of one word.
            let sums = amplitude.wrapping_mul(lanes << 16 | 1).sum();
            (charge, moment) =
                (charge + (sums & 0xffff), moment + (sums >> 16) + done as u32 * (sums & 0xffff));
            if let Some(out) = out.get_mut(done..done + L::WIDTH) {
                out.copy_from_slice(&amplitude.low_bytes()[..L::WIDTH]);
            } else if !out.is_empty() {
                break;
            }
            done += L::WIDTH;
            if done >= size {
                return (charge, moment);
            }
        }
    }
    strip_by_strip(digis, constants, found.address, size, out)
}

/// [`amplitudes`] of any cluster, from its first digi on.
#[cold]
#[inline(never)]
fn strip_by_strip(
    digis: &[Digi],
    constants: &Constants,
    address: u32,
    size: usize,
    out: &mut [u8],
) -> (u32, u32) {
    let (mut charge, mut moment) = (0, 0);
    out.iter_mut().take(size).for_each(|amplitude| *amplitude = 0);
    for &digi in digis.iter().filter(|digi| digi.content() == Content::ZeroSuppressed) {
        let i = digi.address() - address;
        if i as usize >= size {
            break;
        }
        if let Some((adc, _)) = constants.admit(digi) {
            let amplitude = apply_gain(adc, constants.weights_from(digi.address())[0]);
            (charge, moment) = (charge + amplitude, moment + i * amplitude);
            if let Some(cell) = out.get_mut(i as usize) {
                *cell = amplitude as u8;
            }
        }
    }
    (charge, moment)
}
