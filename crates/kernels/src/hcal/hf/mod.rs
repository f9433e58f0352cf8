//! HF: Cherenkov light from quartz fibres, seen by phototubes.
//!
//! The pulse fits into one sample. Since 2017 each tube has two anodes with a QIE10 each, in order to recognise
//! particles that cross the tube itself: their signal comes early, and on one anode only. So each anode is checked,
//! and one that fails is replaced by counting its partner twice. The time is the mean of the TDC times, weighted by
//! energy. Before that a tube had one QIE8, and its hit is a [sum of samples](super::sum).
//!
//! The checks and weights are those of CMSSW's `HFFlexibleTimeCheck.cc` (`RecoLocalCalo/HcalRecAlgos/src`, cms-sw/cmssw
//! 1688ce32bd7e) and `HFSimpleTimeCheck.cc` (1d4d3178219e).

pub mod noise;

use core::ops::Range;

use bytemuck::{Pod, Zeroable};

use self::noise::{TUBES, tube_index};
use super::channel::{Admitted, Input};
use super::fault::HcalKind;
use super::frame::{Frame, Sample};
use super::hf_window::{Edges, Window};
use super::hit::{Hit, flags, quality};
use super::qie::Scale;
use super::sum::{Forward, add_samples};
use super::{Digi, DigiView};
use crate::fault::Log;
use crate::kernel::{In, Kernel, Out, group_of, kernel};
use crate::lanes::Lanes;

/// The values of [`Anode::status`], which are CMSSW's.
pub mod status {
    pub const GOOD: u32 = 0;
    /// The tube has one anode, read by a QIE8.
    pub const NOT_DUAL: u32 = 1;
    /// There is no digi, or none that can be used.
    pub const NOT_READ_OUT: u32 = 2;
    /// The sample of interest lacks its OK bit.
    pub const HARDWARE_ERROR: u32 = 3;
    /// The conditions mark it as bad.
    pub const FLAGGED_BAD: u32 = 4;
    /// Its time is outside the window, or is an error code.
    pub const FAILED_TIMING: u32 = 5;
}

/// The time of a hit whose anodes have none.
const NO_TIME: f32 = -100.0;
/// From this TDC code on, the chip's delay loop is not locked or the pulse did not cross the threshold in the sample.
const FIRST_EDGELESS_TDC: u8 = 59;

/// Windows with constant edges, for one anode. That of the asymmetry is taken from the tube's first anode.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cuts {
    /// The charge in fC below which the TDC is not trusted: the anode passes, and gives no time.
    pub min_timing_charge: f32,
    /// The earliest and the latest time that pass, in ns.
    pub time_window: [f32; 2],
    /// The charge of both anodes in fC from which the asymmetry is checked.
    pub min_asymmetry_charge: f32,
    /// The lowest and the highest value of (second - first) / (second + first) that pass.
    pub asymmetry_window: [f32; 2],
}

impl Cuts {
    /// The windows that every anode with a valid time passes.
    pub const OPEN: Self = Self {
        min_timing_charge: -1e10,
        time_window: [-1000.0, 1000.0],
        min_asymmetry_charge: 1e10,
        asymmetry_window: [-1.0, 1.0],
    };
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Anode {
    /// Its energy and time. A QIE10's time is the TDC's, and is trusted if it has [`flags::TIME_FROM_TDC`].
    pub hit: Hit,
    /// In fC.
    pub charge: f32,
    pub status: u32,
    /// The status of the other anode if that has no digi.
    pub absent_partner: u32,
    pub spare: u32,
}

impl Anode {
    #[inline(always)]
    fn without_signal(status: u32) -> Self {
        Self { status, absent_partner: status::NOT_READ_OUT, ..Self::zeroed() }
    }

    #[inline(always)]
    fn of_qie10(digi: &Admitted, edges: &Edges) -> Self {
        let (channel, sample) = (digi.channel, digi.frame.sample(digi.soi));
        let mut hit = Hit::new(digi.flags, sample.adc == Scale::EightBit.max_adc());
        let charge = hit.finite(channel.signal(Scale::EightBit, sample));
        (hit.energy, hit.time) = (hit.finite(charge * channel.gain(sample)), sample.tdc_time());

        let has_no_edge = sample.tdc >= FIRST_EDGELESS_TDC;
        let status = if sample.has(Sample::INVALID) {
            status::HARDWARE_ERROR
        } else if charge < channel.time_window.min_charge || has_no_edge {
            status::GOOD
        } else if hit.time > NO_TIME && edges.admit_time(&channel.time_window, charge, hit.time) {
            hit.flags = flags::TIME_FROM_TDC;
            status::GOOD
        } else {
            status::FAILED_TIMING
        };
        let absent_partner =
            if channel.has_bad_partner == 1 { status::FLAGGED_BAD } else { status::NOT_READ_OUT };
        Self { hit, charge, status, absent_partner, spare: 0 }
    }
}

kernel! {
    pub struct HfAnodes<'a> {
        /// The digis, which are the items.
        pub input: Input<'a>,
        /// One for each digi.
        pub anodes: Out<'a, Anode>,
        pub log: Log<'a>,
    }
}

impl Kernel for HfAnodes<'_> {
    // Only for the prefetching.
    const VECTOR: bool = true;

    #[inline(always)]
    fn run<L: Lanes>(&mut self, l: L, items: Range<usize>) {
        for i in items {
            self.input.prefetch(l, i);
            self.anodes[i] = match self.input.admit(&mut self.log, i) {
                Ok(digi) if matches!(digi.frame, Frame::Qie10(_)) => {
                    let anode = Anode::of_qie10(&digi, &self.input.constants.edges);
                    if anode.status == status::HARDWARE_ERROR {
                        self.log.report(self.input.fault(HcalKind::AnodeLost, i));
                    } else if anode.hit.quality & (quality::LINK_ERROR | quality::CAPID_ERROR) != 0 {
                        self.log.report(self.input.fault(HcalKind::AnodeFrameError, i));
                    }
                    anode
                }
                Ok(digi) => {
                    let (hit, charge) = add_samples::<Forward>(&digi, &self.input.constants.containment);
                    Anode { hit, charge, status: status::GOOD, absent_partner: status::NOT_DUAL, spare: 0 }
                }
                Err(reason) if reason == HcalKind::BadChannel.into() => {
                    Anode::without_signal(status::FLAGGED_BAD)
                }
                Err(reason) if reason == HcalKind::TestAnode.into() => {
                    Anode::without_signal(status::NOT_DUAL)
                }
                Err(reason) if reason == HcalKind::MarkAndPass.into() => {
                    Anode::without_signal(status::NOT_READ_OUT)
                }
                Err(_) => {
                    // Its partner counts once, so the tube lacks half of its energy.
                    let mut lost = Anode::without_signal(status::NOT_READ_OUT);
                    lost.hit.quality =
                        Hit::new(self.input.digis.flags(i), false).quality | quality::UNUSUAL_WINDOW;
                    lost
                }
            };
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct HfHit {
    pub hit: Hit,
    /// Its id, which is that of its first anode.
    pub id: u32,
    /// The charge of each anode, in fC.
    pub charges: [f32; 2],
    pub statuses: [u16; 2],
}

kernel! {
    pub struct HfPhototubes<'a> {
        /// The digis, which are the items.
        pub input: Input<'a>,
        /// One for each digi.
        pub anodes: In<'a, Anode>,
        /// Whether the asymmetry is checked also where an anode has failed.
        pub checks_failed_anodes: bool,
        /// A slot for each digi, in the order of the tubes: 1 if it holds a hit and 0 if not.
        pub kept: Out<'a, u32>,
        /// The same slots.
        pub hits: Out<'a, HfHit>,
        /// [`noise::Tests::slots`], zeroed beforehand.
        pub slots: Out<'a, u32>,
    }
}

impl Kernel for HfPhototubes<'_> {
    #[inline(always)]
    fn run<L: Lanes>(&mut self, _: L, items: Range<usize>) {
        let mut event = Event::default();
        for i in items {
            if i >= event.seconds.end {
                event = Event::around(&self.input.digis, i);
            }
            let (cell, anode) = (self.input.digis.digis[i].cell(), self.anodes[i]);
            let (slot, partner) = event.place(&self.input.digis.digis, i);
            let absent = Anode::without_signal(anode.absent_partner);
            let anodes = match (cell.is_second_anode(), partner) {
                (false, partner) => Some([anode, partner.map_or(absent, |partner| self.anodes[partner])]),
                (true, None) => Some([absent, anode]),
                (true, Some(_)) => None,
            };
            let mut hit =
                if let Some(anodes) = anodes { join(cell.first_anode().raw(), anodes) } else { None };
            if let Some(tube) = &mut hit {
                if let Ok(channel) = self.input.channel(i)
                    && self.is_asymmetric(tube, &channel.asymmetry_window)
                {
                    tube.hit.flags |= flags::ASYMMETRY;
                }
                if let Some(index) = tube_index(cell.first_anode()) {
                    self.slots[event.number * TUBES + index] = slot as u32 + 1;
                }
            }
            self.kept[slot] = u32::from(hit.is_some());
            self.hits[slot] = hit.unwrap_or(HfHit::zeroed());
        }
    }
}

impl HfPhototubes<'_> {
    #[inline(always)]
    fn is_asymmetric(&self, tube: &HfHit, window: &Window) -> bool {
        let counts = |status: u16| match status.into() {
            status::HARDWARE_ERROR | status::FAILED_TIMING => self.checks_failed_anodes,
            other => other == status::GOOD,
        };
        let [first, second] = tube.charges;
        let total = first + second;
        total >= window.min_charge
            && total > 0.0
            && counts(tube.statuses[0])
            && counts(tube.statuses[1])
            && !self.input.constants.edges.admit_asymmetry(window, total, (second - first) / total)
    }
}

/// The digis of one event. Sorted by id, all first anodes come before all second ones.
#[derive(Default)]
struct Event {
    number: usize,
    firsts: Range<usize>,
    seconds: Range<usize>,
}

impl Event {
    #[inline(always)]
    fn around(view: &DigiView, digi: usize) -> Self {
        let event = group_of(&view.offsets, digi);
        let (start, end) = (view.offsets[event] as usize, view.offsets[event + 1] as usize);
        let split =
            start + count_while(&view.digis[start..end], (end - start) / 2, |d| !d.cell().is_second_anode());
        Self { number: event, firsts: start..split, seconds: split..end }
    }

    /// Where a digi would be if the two lists were merged by tube, and the digi of the tube's other anode.
    #[inline(always)]
    fn place(&self, digis: &[Digi], digi: usize) -> (usize, Option<usize>) {
        let cell = digis[digi].cell();
        let (own, others, wanted) = match cell.is_second_anode() {
            false => (&self.firsts, &self.seconds, cell.second_anode().raw()),
            true => (&self.seconds, &self.firsts, cell.first_anode().raw()),
        };
        let (rank, candidates) = (digi - own.start, &digis[others.clone()]);
        let before = count_while(candidates, rank, |other| other.id < wanted);
        let partner =
            candidates.get(before).filter(|other| other.id == wanted).map(|_| others.start + before);
        let follows_partner = cell.is_second_anode() && partner.is_some();
        (self.firsts.start + rank + before + usize::from(follows_partner), partner)
    }
}

/// The number of leading digis for which `holds`. HF is nearly always read out whole, which makes `guess` right.
#[inline(always)]
fn count_while(digis: &[Digi], guess: usize, holds: impl Fn(&Digi) -> bool) -> usize {
    match digis.get(guess.wrapping_sub(1)..).unwrap_or_default() {
        [last, next, ..] if holds(last) && !holds(next) => guess,
        _ => digis.partition_point(holds),
    }
}

/// The hit of a tube, unless no anode is good.
#[inline(always)]
fn join(id: u32, anodes: [Anode; 2]) -> Option<HfHit> {
    let [first, second] = anodes;
    let (statuses, charges) = ([first.status, second.status], [first.charge, second.charge]);
    let weight = match statuses {
        [status::GOOD, other] | [other, status::GOOD] => 1.0 + f32::from(other >= status::HARDWARE_ERROR),
        _ => return None,
    };

    let mut tube =
        HfHit { hit: Hit::default(), id, charges, statuses: [first.status as u16, second.status as u16] };
    if first.absent_partner == status::NOT_DUAL || second.absent_partner == status::NOT_DUAL {
        return Some(HfHit {
            hit: if first.status == status::GOOD { first.hit } else { second.hit },
            ..tube
        });
    }

    let hit = &mut tube.hit;
    let (mut energy, mut weighted, mut plain) = (0.0, (0.0, 0.0), (0.0, 0.0));
    for anode in &anodes {
        if matches!(anode.status, status::HARDWARE_ERROR | status::NOT_READ_OUT) {
            hit.quality |= anode.hit.quality & !quality::SATURATED;
        }
        if anode.status != status::GOOD {
            continue;
        }
        let share = weight * anode.hit.energy;
        energy += share;
        hit.flags |= anode.hit.flags;
        hit.quality |= anode.hit.quality;
        if anode.hit.flags & flags::TIME_FROM_TDC != 0 {
            plain = (plain.0 + anode.hit.time, plain.1 + 1.0);
            if share > 0.0 {
                weighted = (weighted.0 + anode.hit.time * share, weighted.1 + share);
            }
        }
    }
    let (sum, count) = if weighted.1 > 0.0 { weighted } else { plain };
    (hit.energy, hit.time) =
        (hit.finite(energy), if count > 0.0 { hit.finite(sum / count) } else { NO_TIME });
    Some(tube)
}
