//! The framing that every front-end driver (FED) puts around its share of an event.
//!
//! A fragment is a run of little-endian 64-bit words: a [`Header`] that names the FED and the trigger, the
//! subdetector's own payload, and a [`Trailer`] that gives the length and a CRC-16. The layout is CMS's
//! common data format, as in CMSSW's `DataFormats/FEDRawData`.

mod framing;
mod id;

use bytemuck::{Pod, Zeroable};

pub use framing::{FramingError, Header, Trailer, check_framing};
pub use id::{FedId, Subdetector};

/// Where one FED's data for one event lies in a batch's buffer of words.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
pub struct Fragment {
    /// The event's index in the batch.
    pub event: u32,
    pub start: u32,
    /// The number of words, header and trailer included.
    pub len: u32,
    /// The id under which the file holds the fragment. A damaged header may name another.
    pub fed: u16,
    /// A set of flags such as [`Fragment::WRONG_CRC`].
    pub flags: u16,
}

impl Fragment {
    /// The CRC-16 was checked, and differs from the trailer's.
    pub const WRONG_CRC: u16 = 1;
    /// Its event is simulated, so a packer made it.
    pub const SIMULATED: u16 = 2;
    /// Its header was compared with the event's others, and has another Level-1 id or bunch crossing.
    pub const OUT_OF_SYNC: u16 = 4;
    /// It is HCAL's although its id is not, as at a test stand.
    pub const EXTRA_HCAL: u16 = 8;

    /// The system whose data it holds.
    #[inline]
    pub const fn subdetector(self) -> Subdetector {
        if self.flags & Self::EXTRA_HCAL != 0 { Subdetector::Hcal } else { Subdetector::of(self.fed) }
    }

    #[inline]
    pub const fn is_simulated(self) -> bool {
        self.flags & Self::SIMULATED != 0
    }

    /// Whether it was found to belong to another trigger.
    #[inline]
    pub const fn is_out_of_sync(self) -> bool {
        self.flags & Self::OUT_OF_SYNC != 0
    }

    /// Whether the CRC-16 was checked and found wrong.
    #[inline]
    pub const fn has_wrong_crc(self) -> bool {
        self.flags & Self::WRONG_CRC != 0
    }

    /// The fragment's words within the batch's buffer, or none if it lies outside.
    #[inline]
    pub fn words(self, buffer: &[u64]) -> &[u64] {
        let rest = buffer.get(self.start as usize..).unwrap_or_default();
        rest.get(..self.len as usize).unwrap_or_default()
    }
}
