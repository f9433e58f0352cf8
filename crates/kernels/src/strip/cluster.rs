//! The clusters as columns: their amplitudes after gain, their charge and their barycenter.
//!
//! With `a[i]` the amplitude of strip `first + i`, the charge is `Σa[i]` and the barycenter is
//! `first + Σ i·a[i] / Σa[i] + ½`, in strips from the module's edge.

use core::ops::Range;

use super::APV_STRIPS;
use super::calibration::{Calibration, Constants, apply_gain};
use super::digi::{Digi, DigiView, MODULE_STRIDE};
use super::found::{Found, Shape, found_offset};
use crate::collection::{Write, collection};
use crate::kernel::{In, Kernel, group_of, kernel};
use crate::lanes::{Bits, Lanes, Mask};

collection! {
    pub struct StripClusters as ["SiStripCluster"] {
        /// CMSSW's id of the module
        det_id: u32 as "detId",
        /// From 0
        first_strip: u16 as "firstStrip",
        /// The cluster's width
        size: u16 as "size" in "strips",
        /// Each strip's amplitude, after gain
        adcs: [u8] as "adcs" in "ADC counts",
        /// The mean position; strip 0 spans 0 to 1
        barycenter: f32 as "barycenter" in "strips",
        /// The sum of `adcs`
        charge: u32 as "charge" in "ADC counts",
        /// Whether it passed every cut. The field is there only if the candidates that failed are kept
        true_cluster: bool as "trueCluster" is_optional = true,
    }
}

kernel! {
    /// Fills the columns. An item is a cluster.
    pub struct WriteStripClusters<'a> {
        pub digis: DigiView<'a>,
        pub calibration: Calibration<'a>,
        pub det_ids: In<'a, u32>,
        pub found: Found<In<'a, u32>>,
        /// The first cluster of each span, and last the number of clusters.
        pub span_clusters: In<'a, u32>,
        /// The first amplitude of each span.
        pub span_adcs: In<'a, u32>,
        pub out: StripClusters<Write<'a>>,
    }
}

impl Kernel for WriteStripClusters<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        if items.start == 0 {
            self.out.adcs.offsets[0] = 0;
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
    #[inline(always)]
    fn write<L: Lanes>(&mut self, l: L, span: usize, rows: Range<usize>) {
        let digis = self.digis.of(span);
        let modules = self.digis.spans.locate(span).1;
        let constants = self.calibration.of(modules.clone());
        let det_ids = &self.det_ids[modules];
        let first = found_offset(self.digis.starts[span]) + rows.start - self.span_clusters[span] as usize;
        let len = rows.len();
        let shapes: &[Shape] = bytemuck::cast_slice(&self.found.shapes[first..][..len]);
        let first_digis = &self.found.first_digis[first..][..len];
        let offsets = &self.found.adc_offsets[first..][..len];
        let first_adc = self.span_adcs[span];
        let end_adc = first_adc + offsets[len - 1] + shapes[len - 1].size();

        let out = &mut self.out;
        let adcs = &mut out.adcs.values[(first_adc + offsets[0]) as usize..end_adc as usize];
        let charge = &mut out.charge[rows.clone()][..len];
        let barycenter = &mut out.barycenter[rows.clone()][..len];
        for i in 0..len {
            let digis = &digis[first_digis[i] as usize..];
            let own = &mut adcs[(offsets[i] - offsets[0]) as usize..];
            let (sum, moment) = amplitudes(l, digis, &constants, shapes[i], own);
            charge[i] = sum;
            barycenter[i] = f32::from_bits(moment);
        }

        // The rest has loops of its own, which are vectorised. Until here, a barycenter holds the bits of the moment.
        let first_strip = &mut out.first_strip[rows.clone()][..len];
        let size = &mut out.size[rows.clone()][..len];
        let ends = &mut out.adcs.offsets[rows.start + 1..rows.end + 1][..len];
        for i in 0..len {
            first_strip[i] = (shapes[i].address() % MODULE_STRIDE as u32) as u16;
            size[i] = shapes[i].size() as u16;
            ends[i] = first_adc + offsets[i] + shapes[i].size();
        }
        for i in 0..len {
            // Without charge, which takes a huge gain or thresholds of 0, every strip has the same weight.
            let is_empty = u32::from(charge[i] == 0);
            let moment = barycenter[i].to_bits() + is_empty * (u32::from(size[i]) - 1);
            let sum = charge[i] + 2 * is_empty;
            barycenter[i] = f32::from(first_strip[i]) + moment.to_float() / sum.to_float() + 0.5;
        }
        let det_id = &mut out.det_id[rows.clone()][..len];
        for i in 0..len {
            det_id[i] = det_ids[shapes[i].address() as usize / MODULE_STRIDE];
        }
        if !out.true_cluster.is_empty() {
            for (verdict, shape) in out.true_cluster[rows].iter_mut().zip(shapes) {
                *verdict = shape.is_accepted().into();
            }
        }
    }
}

/// Gives `Σa[i]` and `Σ i·a[i]` of the cluster that `digis` start with, and writes its amplitudes to `out`, unless that
/// is empty. The rest of `out` may be overwritten.
#[inline(always)]
pub(super) fn amplitudes<L: Lanes>(
    l: L,
    digis: &[Digi],
    constants: &Constants,
    shape: Shape,
    out: &mut [u8],
) -> (u32, u32) {
    // A lane is a strip. Most clusters take one round, whatever their size, so the loop's end is predictable.
    if !shape.is_padded()
        && let Some((mut charge, mut moment)) = round(l, digis, constants, shape, 0, out)
    {
        let mut done = L::WIDTH;
        while done < shape.size() as usize
            && let Some((sum, weighted)) = round(l, digis, constants, shape, done, out)
        {
            (charge, moment, done) = (charge + sum, moment + weighted + done as u32 * sum, done + L::WIDTH);
        }
        if done >= shape.size() as usize {
            return (charge, moment);
        }
    }
    strip_by_strip(digis, constants, shape, out)
}

/// [`amplitudes`] of one vector of strips from number `first`, if a whole vector fits in the slices.
#[inline(always)]
fn round<L: Lanes>(
    l: L,
    digis: &[Digi],
    constants: &Constants,
    shape: Shape,
    first: usize,
    out: &mut [u8],
) -> Option<(u32, u32)> {
    let (words, lanes) = (l.load_u32(bytemuck::cast_slice(digis.get(first..first + L::WIDTH)?)), l.numbers());
    let address = shape.address() + first as u32;
    let [weight, next_weight] = constants.weights_from(address);
    let (mut weights, last_in_apv) = (l.splat(weight), !address % APV_STRIPS as u32);
    if last_in_apv + 1 < shape.size() - first as u32 {
        core::hint::cold_path();
        weights = l.splat_u32(last_in_apv).lt(lanes).select(l.splat(next_weight), weights);
    }
    let gained = apply_gain(Digi::ADC.lanes(words), weights);
    let amplitude = lanes.lt(l.splat_u32(shape.size() - first as u32)).select(gained, l.splat_u32(0));
    if !out.is_empty() {
        amplitude.store_bytes(out.get_mut(first..first + L::WIDTH)?);
    }
    // Both sums are below 2^16, so they are added up in the halves of one word.
    let sums = amplitude.wrapping_mul(lanes << 16 | 1).sum();
    Some((sums & 0xffff, sums >> 16))
}

/// [`amplitudes`] of any cluster. On the CPU it stays out of the loop over clusters, whose registers it would take.
#[cold]
#[cfg_attr(target_arch = "nvptx64", inline(always))]
#[cfg_attr(not(target_arch = "nvptx64"), inline(never))]
fn strip_by_strip(digis: &[Digi], constants: &Constants, shape: Shape, out: &mut [u8]) -> (u32, u32) {
    let (out, mut charge, mut moment) = (out.get_mut(..shape.size() as usize).unwrap_or_default(), 0, 0);
    out.fill(0);
    for &digi in digis {
        let i = digi.address() - shape.address();
        if i >= shape.size() && digi.is_zero_suppressed() {
            break;
        }
        if constants.admit(digi).is_some() {
            let amplitude = apply_gain(digi.adc(), constants.weights_from(digi.address())[0]);
            (charge, moment) = (charge + amplitude, moment + i * amplitude);
            if let Some(cell) = out.get_mut(i as usize) {
                *cell = amplitude as u8;
            }
        }
    }
    (charge, moment)
}
