//! The clusters as columns: their amplitudes after gain, their charge and their barycenter.
//!
//! With `a[i]` the amplitude of strip `first + i`, the charge is `Σa[i]` and the barycenter is
//! `first + Σ i·a[i] / Σa[i] + ½`, in strips from the module's edge.

use core::ops::Range;

use super::calibration::{Calibration, Constants, apply_gain};
use super::digi::{Digi, DigiView, MODULE_STRIDE};
use super::found::{Found, Shape, found_offset, strips_of};
use super::short_cuts::amplitudes::{HEAD, of_lanes};
use crate::collection::{Write, collection};
use crate::kernel::{In, Itemwise, Kernel, Out, group_of, kernel};
use crate::lanes::{Bits, Float, Lanes, Mask, One};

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

/// One cluster in so many is a landmark, whose span has been looked up.
pub const LANDMARK_STEP: usize = 32;

kernel! {
    /// Finds the span of each landmark, so that a GPU's thread for a cluster has only a few spans to search.
    pub struct FindStripLandmarks<'a> {
        /// The first cluster of each span, and more after that.
        pub span_clusters: In<'a, u32>,
        pub spans: u32,
        pub landmarks: Out<'a, u32>,
    }
}

impl Itemwise for FindStripLandmarks<'_> {
    #[inline(always)]
    fn item(&mut self, item: usize) {
        let span_clusters = &self.span_clusters[..self.spans as usize];
        self.landmarks[item] = group_of(span_clusters, item * LANDMARK_STEP) as u32;
    }
}

kernel! {
    /// Fills the columns. An item is a cluster.
    pub struct WriteStripClusters<'a> {
        pub digis: DigiView<'a>,
        pub calibration: Calibration<'a>,
        pub det_ids: In<'a, u32>,
        /// What the clusterizer found.
        pub found: Found<In<'a, u32>>,
        /// The prefix sum of [its counts](super::clusterizer::FindStripClusters::counts).
        pub sums: In<'a, u32>,
        /// One more than there are, or none if the first item is 0.
        pub landmarks: In<'a, u32>,
        pub out: StripClusters<Write<'a>>,
    }
}

impl Kernel for WriteStripClusters<'_> {
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        if items.start == 0 && self.out.has_adcs() {
            self.out.adcs.offsets[0] = 0;
        }
        let mut span = 0;
        if let Some(&[first, last]) = self.landmarks[items.start / LANDMARK_STEP..].first_chunk() {
            span = first as usize + group_of(&self.sums[first as usize..=last as usize], items.start);
        }
        let mut next = items.start;
        while next < items.end {
            let end = items.end.min(self.sums[span + 1] as usize);
            if next < end {
                self.write(l, span, next..end);
            }
            next = end;
            span += 1;
        }
    }
}

/// Some clusters of one span.
struct Stretch<'a> {
    /// From the span's first on.
    digis: &'a [Digi],
    constants: Constants<'a>,
    det_ids: &'a [u32],
    first_digis: &'a [u32],
    shapes: &'a [u32],
    row: usize,
    /// The place of the first one's amplitudes, and the end of the last one's.
    adcs: Range<u32>,
}

impl WriteStripClusters<'_> {
    #[inline(always)]
    fn write<L: Lanes>(&mut self, l: L, span: usize, rows: Range<usize>) {
        let spans = self.digis.lens.len();
        let modules = self.digis.spans.locate(span).1;
        let start = self.digis.starts[span];
        let first = found_offset(start);
        let own = first + rows.start - self.sums[span] as usize..first + rows.end - self.sums[span] as usize;
        let shapes = self.found.shapes.slice();
        let first_adc = self.sums[spans + span] - self.sums[spans] + strips_of(&shapes[first..own.start]);
        let mut stretch = Stretch {
            digis: &self.digis.digis.slice()[start as usize..][..self.digis.lens[span] as usize],
            constants: self.calibration.of(modules.clone()),
            det_ids: &self.det_ids.slice()[modules],
            first_digis: &self.found.first_digis.slice()[own.clone()],
            shapes: &shapes[own.clone()],
            row: rows.start,
            adcs: first_adc..first_adc + strips_of(&shapes[own]),
        };
        // A cluster has a digi and an amplitude at least, so the heads of a group lie within the stretch.
        while L::WIDTH > 1 && stretch.shapes.len() >= L::WIDTH + HEAD {
            self.out.write_group(l, &mut stretch);
        }
        while !stretch.shapes.is_empty() {
            self.out.write_group(One, &mut stretch);
        }
    }
}

impl StripClusters<Write<'_>> {
    /// A job that does not want the lists makes no room for them.
    #[inline(always)]
    fn has_adcs(&self) -> bool {
        !self.adcs.offsets.is_empty()
    }

    /// Writes a cluster for each lane, and takes them off the stretch.
    #[inline(always)]
    fn write_group<L: Lanes>(&mut self, l: L, stretch: &mut Stretch) {
        let Stretch { digis, ref constants, det_ids, .. } = *stretch;
        let first_digis = &stretch.first_digis[..L::WIDTH];
        let shapes = &stretch.shapes[..L::WIDTH];
        let rows = stretch.row..stretch.row + L::WIDTH;
        let words = l.load_u32(shapes);
        let size = Shape::SIZE.lanes(words);
        let ends = size.running_sum();

        let own = stretch.adcs.start as usize..stretch.adcs.end as usize;
        let adcs = if self.has_adcs() { &mut self.adcs.values[own] } else { &mut [] };
        let Sums { charge, moment } = if L::WIDTH == 1 {
            let sums = amplitudes(&digis[first_digis[0] as usize..], constants, Shape(shapes[0]), adcs);
            Sums { charge: l.splat_u32(sums.charge), moment: l.splat_u32(sums.moment) }
        } else {
            of_lanes(l, digis, constants, [first_digis, shapes], ends.wrapping_sub(size), adcs)
        };
        charge.store(&mut self.charge[rows.clone()]);

        // Without charge, which takes a huge gain or thresholds of 0, every strip has the same weight.
        let is_empty = charge.equals(l.splat_u32(0));
        let moment = is_empty.select(size.wrapping_sub(l.splat_u32(1)), moment);
        let charge = is_empty.select(l.splat_u32(2), charge);
        let first_strip = Shape::ADDRESS.lanes(words) & (MODULE_STRIDE as u32 - 1);
        let barycenter = first_strip.to_float() + moment.to_float() / charge.to_float() + 0.5;
        barycenter.to_bits().store(bytemuck::cast_slice_mut(&mut self.barycenter[rows.clone()]));

        let ends = ends.wrapping_add(l.splat_u32(stretch.adcs.start));
        if self.has_adcs() {
            ends.store(&mut self.adcs.offsets[rows.start + 1..rows.end + 1]);
        }
        first_strip.store_halves(&mut self.first_strip[rows.clone()]);
        size.store_halves(&mut self.size[rows.clone()]);
        for (det_id, &shape) in self.det_id[rows.clone()].iter_mut().zip(shapes) {
            *det_id = det_ids[Shape(shape).address() as usize / MODULE_STRIDE];
        }
        if !self.true_cluster.is_empty() {
            for (verdict, &shape) in self.true_cluster[rows].iter_mut().zip(shapes) {
                *verdict = Shape(shape).is_accepted().into();
            }
        }

        stretch.first_digis = &stretch.first_digis[L::WIDTH..];
        stretch.shapes = &stretch.shapes[L::WIDTH..];
        stretch.row += L::WIDTH;
        stretch.adcs.start = ends.lane(L::WIDTH - 1);
    }
}

pub(super) struct Sums<U> {
    /// `Σa[i]`.
    pub charge: U,
    /// `Σ i·a[i]`.
    pub moment: U,
}

/// Gives the sums of the cluster that `digis` start with, and writes its amplitudes to `out`, unless that is empty.
#[inline(always)]
pub(super) fn amplitudes(digis: &[Digi], constants: &Constants, shape: Shape, out: &mut [u8]) -> Sums<u32> {
    let out = out.get_mut(..shape.size() as usize).unwrap_or_default();
    let mut sums = Sums { charge: 0, moment: 0 };
    if shape.is_padded() {
        out.fill(0);
    }
    let mut add = |digi: Digi| {
        let i = digi.address() - shape.address();
        let amplitude = apply_gain(digi.adc(), constants.weight(digi.address()));
        sums.charge += amplitude;
        sums.moment += i * amplitude;
        if let Some(cell) = out.get_mut(i as usize) {
            *cell = amplitude as u8;
        }
    };
    if shape.is_padded() {
        let end = shape.address() + shape.size();
        let within =
            digis.iter().copied().take_while(|digi| digi.address() < end || !digi.is_zero_suppressed());
        within.filter(|&digi| constants.level(digi, constants.code(digi)).admits(digi)).for_each(add);
    } else {
        for &digi in &digis[..shape.size() as usize] {
            add(digi);
        }
    }
    sums
}
