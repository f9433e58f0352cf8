//! The constants of one channel, and the checks that a digi passes before it is reconstructed.

use bytemuck::{Pod, Zeroable};

use super::containment::Curve;
use super::fault::HcalKind;
use super::frame::{Frame, Sample, flags};
use super::hf_window::{Edges, Window};
use super::qie::{Scale, to_fc};
use super::{DigiView, Subdetector};
use crate::fault::{Fault, Kind, Log};
use crate::kernel::{In, argument, group_of};
use crate::lanes::{Lanes, record};

record! {
    #[in_lanes(CapacitorLanes)]
    /// The constants of one of a channel's four capacitors.
    #[derive(Clone, Copy, Debug, Pod, Zeroable)]
    #[repr(C, align(16))]
    pub struct Capacitor {
        /// Its offsets of the [`Coder`](super::qie::Coder), by range.
        pub offsets: [f32; 4],
        pub slopes: [f32; 4],
        /// The pedestal of the electronics alone, in fC.
        pub pedestal: f32,
        /// What a SiPM's dark current adds to it.
        pub dark_charge: f32,
        /// The noise of a sample without signal, in fC.
        pub width: f32,
        /// In GeV per fC, with the response correction.
        pub gain: f32,
    }
}

/// Everything that the reconstruction knows about a channel.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(16))]
pub struct Channel {
    /// By their ids.
    pub capacitors: [Capacitor; 4],
    /// The correction for a SiPM's saturation: a polynomial in the charge of the pulse, the highest power first.
    pub nonlinearity: [f32; 3],
    /// The charge of one photoelectron, in fC.
    pub photoelectron: f32,
    pub noise_correlation: f32,
    /// What is taken off the times of HO, and of HF with QIE8, in ns.
    pub time_correction: f32,
    /// The containment correction of a sum of samples.
    pub containment: Curve,
    pub time_window: Window,
    pub asymmetry_window: Window,
    /// Which of MAHI's [`Pulses`](super::mahi::Pulses) describes it.
    pub pulse: u16,
    /// 0 for QIE8, 1 for QIE10 and 2 for QIE11.
    pub qie_type: u8,
    /// The first sample of a sum in HO and HF. [`Self::FROM_FRAME`] stands for the sample of interest.
    pub first_sample: u8,
    pub summed_samples: u8,
    /// Whether times in HO and HF are corrected for time slew: 0 or 1.
    pub corrects_slew: u8,
    /// Whether the other anode of its phototube is marked bad: 0 or 1.
    pub has_bad_partner: u8,
    /// The sample of interest. [`Self::FROM_FRAME`] stands for the one that the frame marks.
    pub soi: u8,
}

impl Channel {
    /// A value of [`Self::first_sample`] and of [`Self::soi`].
    pub const FROM_FRAME: u8 = u8::MAX;

    /// The charge of a sample above the pedestal of the electronics, in fC.
    #[inline(always)]
    pub fn signal(&self, scale: Scale, sample: Sample) -> f32 {
        let own = &self.capacitors[usize::from(sample.capid) % 4];
        let range = scale.range(sample.adc);
        to_fc(scale.bin(sample.adc).centre, own.offsets[range], own.slopes[range]) - own.pedestal
    }

    #[inline(always)]
    pub fn gain(&self, sample: Sample) -> f32 {
        self.capacitors[usize::from(sample.capid) % 4].gain
    }
}

/// Where a cell's [`Channel`] is, or why it has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub struct Entry(u32);

impl Entry {
    const REFUSED: u32 = 0xffff_0000;

    /// The entry of the channel with this index.
    pub const fn at(index: usize) -> Self {
        Self(index as u32)
    }

    /// The entry of a cell that gets no hit.
    pub fn refused(reason: HcalKind) -> Self {
        Self(Self::REFUSED | Kind::from(reason).index() as u32)
    }

    /// Whether the cell has constants, or needs none because it is marked as bad or is a test.
    pub fn is_calibrated(self) -> bool {
        self.0 < Self::REFUSED
            || self == Self::refused(HcalKind::BadChannel)
            || self == Self::refused(HcalKind::TestAnode)
    }
}

argument! {
    #[derive(Clone, Copy)]
    pub struct Constants<'a> {
        /// One for each dense index if `by_cell`. Otherwise the digis take them in turn, and begin again after the last.
        pub entries: In<'a, Entry>,
        /// What the entries point to.
        pub channels: In<'a, Channel>,
        /// What their [`Curve`]s point to.
        pub containment: In<'a, [f32; 2]>,
        /// What their [`Window`]s point to.
        pub edges: Edges<'a>,
        /// How the entries are ordered.
        pub by_cell: bool,
    }
}

pub struct Admitted<'a> {
    pub channel: &'a Channel,
    pub frame: Frame<'a>,
    pub soi: usize,
    /// The sample that the frame marks as that, or else the same.
    pub marked_soi: usize,
    pub flags: u16,
}

argument! {
    #[derive(Clone, Copy)]
    pub struct Input<'a> {
        pub digis: DigiView<'a>,
        pub constants: Constants<'a>,
        /// Whether QIE8 and QIE11 frames that zero suppression would have dropped are left out.
        pub drops_marked: bool,
        /// The same for QIE10 frames.
        pub drops_marked_qie10: bool,
    }
}

impl<'a> Input<'a> {
    /// Digi `i` if it can be reconstructed. If not, the reason, which has then been logged.
    #[inline(always)]
    pub fn admit(&self, log: &mut Log, i: usize) -> Result<Admitted<'a>, Kind> {
        let reason = match self.check(i) {
            Ok(admitted) => return Ok(admitted),
            Err(reason) => reason,
        };
        if reason == HcalKind::BadChannel.into()
            || reason == HcalKind::MarkAndPass.into()
            || reason == HcalKind::TestAnode.into()
        {
            log.count(reason, 1);
        } else {
            log.report(self.fault(reason, i));
            log.count(HcalKind::Uncalibrated, u32::from(reason != HcalKind::NoSampleOfInterest.into()));
        }
        Err(reason)
    }

    #[inline(always)]
    pub(super) fn fault(&self, kind: impl Into<Kind>, i: usize) -> Fault {
        let digi = self.digis.digis[i];
        let fault = Fault::new(kind, group_of(&self.digis.offsets, i) as u32, Fault::NO_FED);
        Fault { det_id: digi.id, electronics_id: bytemuck::cast(digi.readout), ..fault }
    }

    /// Asks for the constants of a digi some way after `i`. Other detectors push them out of the cache between events.
    #[inline(always)]
    pub fn prefetch<L: Lanes>(&self, l: L, i: usize) {
        let i = i + L::WIDTH;
        if L::WIDTH > 1
            && i < self.digis.digis.len()
            && let Ok(channel) = self.channel(i)
        {
            l.prefetch_all(channel);
        }
    }

    /// The constants of digi `i`, or why it has none.
    #[inline(always)]
    pub fn channel(&self, i: usize) -> Result<&'a Channel, Kind> {
        let Constants { entries, channels, by_cell, .. } = self.constants;
        let in_turn = || (i as u32).checked_rem(entries.len() as u32).map(|index| index as usize);
        let index = if by_cell { self.digis.digis[i].cell().dense_index() } else { in_turn() };
        let entry = index.and_then(|index| entries.get(index)).ok_or(HcalKind::NoQieData)?;
        channels.slice().get(entry.0 as usize).ok_or(bytemuck::cast(entry.0 as u16))
    }

    #[inline(always)]
    fn check(&self, i: usize) -> Result<Admitted<'a>, Kind> {
        let cell = self.digis.digis[i].cell();
        let channel = self.channel(i)?;
        let frame = self.digis.frame(i);
        let flags = self.digis.flags(i);
        let qie_type = match (frame, cell.subdetector()) {
            (Frame::Qie8(_), _) => 0,
            (Frame::Qie10(_), Subdetector::Hf) => 1,
            (Frame::Qie11(_), Subdetector::Hb | Subdetector::He) => 2,
            _ => return Err(HcalKind::WrongQieType.into()),
        };
        let drops_marked =
            if let Frame::Qie10(_) = frame { self.drops_marked_qie10 } else { self.drops_marked };
        if drops_marked && flags & flags::MARK_AND_PASS != 0 {
            return Err(HcalKind::MarkAndPass.into());
        }
        if qie_type != channel.qie_type {
            return Err(HcalKind::WrongQieType.into());
        }
        let marked = frame.soi();
        let soi =
            sample_of_interest(channel.soi, marked, frame.samples()).ok_or(HcalKind::NoSampleOfInterest)?;
        Ok(Admitted { channel, frame, soi, marked_soi: marked.unwrap_or(soi), flags })
    }
}

/// The sample that was `chosen`, if the frame has it, or for [`Channel::FROM_FRAME`] the `marked` one.
#[inline(always)]
pub fn sample_of_interest(chosen: u8, marked: Option<usize>, samples: usize) -> Option<usize> {
    if chosen == Channel::FROM_FRAME { marked } else { Some(chosen.into()).filter(|&soi| soi < samples) }
}
