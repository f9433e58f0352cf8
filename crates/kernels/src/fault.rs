//! Bad data is data: what went wrong in an event, and the [`Log`] that kernels report it to.
//!
//! Each detector lists its kinds with [`kinds!`](crate::kinds). Errors and warnings are reported one by one and become
//! rows of the `Faults` collection. What is normal, such as an uncabled channel, is only counted.

use core::fmt;

use bytemuck::{Pod, Zeroable};

use crate::fed::FedId;
use crate::hcal::summed_pulse::SummedPulse;
use crate::kernel::{Counters, Out, argument};
use crate::{ecal, hcal, strip};

/// What a kind of report means for the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// A fault that lost data, or that makes them those of another event.
    Error,
    /// A fault that lost none.
    Warning,
    /// A count of channels that were left out because the maps or constants do not know them. A few are normal. When
    /// they are most of those [`Seen`](Self::Seen), the conditions do not belong to the data.
    Unmatched,
    /// A count of channels that is harmless when small, and a sign of a wrong set-up when it is most of them.
    Unusual,
    /// A count of something else that is normal.
    Normal,
    /// The count of all channels found in the data.
    Seen,
}

impl Severity {
    pub const fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
            _ => "normal",
        }
    }
}

/// The part of the experiment that a kind belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Origin {
    /// The framing of the event and its fragments.
    Daq,
    Ecal,
    Hcal,
    Strip,
}

impl Origin {
    /// All of them, in the order of their codes.
    pub const ALL: [Self; 4] = [Self::Daq, Self::Ecal, Self::Hcal, Self::Strip];

    pub const fn name(self) -> &'static str {
        ["daq", "ecal", "hcal", "strip"][self as usize]
    }

    /// Its kinds, in the order of their codes.
    pub const fn kinds(self) -> &'static [Description] {
        match self {
            Self::Daq => DaqKind::ALL,
            Self::Ecal => ecal::fault::EcalKind::ALL,
            Self::Hcal => hcal::fault::HcalKind::ALL,
            Self::Strip => strip::fault::StripKind::ALL,
        }
    }
}

/// What users are told about a kind.
#[derive(Clone, Copy, Debug)]
pub struct Description {
    pub kind: Kind,
    /// The name in the `Faults` collection. Users keep it, unlike the code.
    pub name: &'static str,
    pub severity: Severity,
    /// One sentence on the cause and on what was done.
    pub meaning: &'static str,
}

/// A kind of fault or count, of any detector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Pod, Zeroable)]
#[repr(transparent)]
pub struct Kind(u16);

impl Kind {
    const PER_ORIGIN: usize = 64;
    /// One more than the largest [`index`](Self::index).
    pub const COUNT: usize = Origin::ALL.len() * Self::PER_ORIGIN;

    #[inline(always)]
    pub(crate) const fn new(origin: Origin, number: u16) -> Self {
        assert!((number as usize) < Self::PER_ORIGIN);
        Self(origin as u16 * Self::PER_ORIGIN as u16 + number)
    }

    /// Its place in a table of [`Self::COUNT`] entries.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.0 as usize
    }

    pub const fn origin(self) -> Origin {
        Origin::ALL[self.index() / Self::PER_ORIGIN]
    }

    pub const fn describe(self) -> &'static Description {
        &self.origin().kinds()[self.index() % Self::PER_ORIGIN]
    }

    pub fn all() -> impl Iterator<Item = &'static Description> {
        Origin::ALL.into_iter().flat_map(Origin::kinds)
    }
}

/// Defines the enum of one [`Origin`]'s kinds. A variant's doc comment is also what users are told.
#[macro_export]
macro_rules! kinds {
    ($(#[$doc:meta])* pub enum $name:ident in $origin:ident {
        $($(#[doc = $meaning:literal])+ $variant:ident: $severity:ident,)+
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(u16)]
        pub enum $name {
            $($(#[doc = $meaning])+ $variant,)+
        }

        impl $name {
            pub const ALL: &[$crate::fault::Description] = &[$($crate::fault::Description {
                kind: $crate::fault::Kind::new($crate::fault::Origin::$origin, Self::$variant as u16),
                name: stringify!($variant),
                severity: $crate::fault::Severity::$severity,
                meaning: concat!($($meaning),+).trim_ascii(),
            },)+];
        }

        impl From<$name> for $crate::fault::Kind {
            #[inline(always)]
            fn from(kind: $name) -> Self {
                Self::new($crate::fault::Origin::$origin, kind as u16)
            }
        }
    };
}

kinds! {
    /// What can be wrong with an event before any detector looks at it.
    pub enum DaqKind in Daq {
        /// The chain of FED headers and trailers is broken, so the bytes at this place belong to no fragment.
        Framing: Error,
        /// The fragment's size is not a whole number of 64-bit words, so it is dropped.
        OddSize: Error,
        /// The FED occurs again in the event, and only its first copy is kept.
        RepeatedFed: Error,
        /// The fragment is filed under an id above 4095, so it is dropped.
        InvalidFedId: Error,
        /// In a FED that is not reconstructed, the header or trailer does not agree with the fragment's id or length.
        OtherFraming: Warning,
        /// In a FED that is not reconstructed, the CRC-16 is set and wrong.
        OtherCrc: Warning,
        /// The FED's Level-1 id or bunch crossing is not the event's. Its calorimeter hits are marked, and its strips
        /// are dropped.
        OutOfSync: Error,
        /// A uHTR was read by a FED that is out of sync or has a wrong CRC. Its hits are marked.
        BoardInDoubt: Warning,
    }
}

/// One fault. The order of faults is that of these fields, so it does not depend on which thread found them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Pod, Zeroable)]
#[repr(C)]
pub struct Fault {
    /// The event's index in the batch.
    pub event: u32,
    /// The FED, or [`Self::NO_FED`].
    pub fed: u16,
    pub kind: Kind,
    /// The offset within the fragment, or 0 for the fragment as a whole.
    pub byte: u32,
    /// The detector id concerned, or 0.
    pub det_id: u32,
    /// The electronics id concerned, or 0.
    pub electronics_id: u32,
}

impl Fault {
    /// In place of a FED id, when the fault was found after unpacking or belongs to no FED.
    pub const NO_FED: u16 = u16::MAX;

    /// A fault of a whole fragment. Add a place with `Fault { byte, ..Fault::new(..) }`.
    #[inline(always)]
    pub fn new(kind: impl Into<Kind>, event: u32, fed: u16) -> Self {
        Self { event, fed, kind: kind.into(), byte: 0, det_id: 0, electronics_id: 0 }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = self.kind.describe();
        write!(f, "{} {} {}", self.kind.origin().name(), kind.severity.name(), kind.name)?;
        if self.fed != Self::NO_FED {
            write!(f, " in FED {}, byte {}", self.fed, self.byte)?;
        }
        if self.det_id != 0 {
            write!(f, ", detector id {}", self.det_id)?;
        }
        write!(f, ": {}", kind.meaning)
    }
}

argument! {
    /// Where a kernel reports faults and counts.
    pub struct Log<'a> {
        /// A count per [`Kind::index`], the number of faults reported, HCAL's [`SummedPulse`]s, and
        /// [two for each FED](Self::count_channels).
        pub counts: Counters<'a>,
        /// The faults, in no order. If there are more than fit, the host runs the batch again with enough room.
        pub faults: Out<'a, Fault>,
    }
}

impl Log<'_> {
    pub const FIRST_PULSE_COUNT: usize = Kind::COUNT + 1;
    pub const FIRST_FED_COUNT: usize = Self::FIRST_PULSE_COUNT + SummedPulse::PARTS * SummedPulse::COUNTS;
    /// The length of [`counts`](Self::counts).
    pub const COUNTS: usize = Self::FIRST_FED_COUNT + 2 * FedId::COUNT;

    /// Counts the channels that a FED sent, and those of them that the map does not know.
    #[inline(always)]
    pub fn count_channels(&mut self, fed: u16, seen: u32, uncabled: u32) {
        let first = Self::FIRST_FED_COUNT + 2 * usize::from(fed);
        if seen > 0 {
            self.counts[first].add(seen);
        }
        if uncabled > 0 {
            self.counts[first + 1].add(uncabled);
        }
    }

    #[inline(always)]
    pub fn report(&mut self, fault: Fault) {
        let place = self.counts[Kind::COUNT].add(1) as usize;
        if place < self.faults.len() {
            self.faults[place] = fault;
        }
    }

    /// Counts something normal. All threads of a GPU share the counter, so sum within an item first.
    #[inline(always)]
    pub fn count(&mut self, kind: impl Into<Kind>, times: u32) {
        if times > 0 {
            self.counts[kind.into().index()].add(times);
        }
    }
}
