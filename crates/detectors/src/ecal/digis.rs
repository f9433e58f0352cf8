//! The digis of a batch, on the device.

use hitforge_kernels::ecal::{DigiLayout, DigiLookup, EcalId, Frame};
use hitforge_runtime::{Buffer, Queue, Ranked};

use crate::{Error, Result};

/// The frames of a batch of events: those of the barrel first, then those of the endcaps, each by event and id.
pub struct Digis {
    /// The [dense index](EcalId::index) of each digi's crystal.
    pub crystals: Buffer<u32>,
    pub frames: Buffer<Frame>,
    /// Where each digi is.
    pub order: DigiOrder,
}

/// The place of each digi, by event and crystal.
pub struct DigiOrder {
    /// Where each group starts, and then the number of digis. Group `e` is the barrel of event `e`, and group
    /// `events + e` its endcaps.
    pub offsets: Buffer<u32>,
    /// The same, on the host.
    pub host_offsets: Vec<u32>,
    present: Ranked,
    layout: DigiLayout,
}

impl DigiOrder {
    /// The order of the crystals whose bits are set in `present`. It waits for the queue.
    pub fn new(queue: &Queue, layout: DigiLayout, present: Buffer<u32>) -> Result<Self> {
        let present = Ranked::new(queue, present)?;
        let first_words = Vec::from_iter((0..=layout.groups()).map(|group| layout.first_word(group) as u32));
        let offsets = present.before(queue, &first_words)?;
        Ok(Self { host_offsets: queue.to_vec(&offsets)?, offsets, present, layout })
    }

    /// A view with which a kernel finds the digi of a crystal.
    pub fn lookup(&self) -> DigiLookup<'_> {
        DigiLookup { set: self.present.view(), layout: self.layout }
    }

    pub fn events(&self) -> usize {
        self.layout.events as usize
    }

    pub fn in_barrel(&self) -> usize {
        self.host_offsets[self.events()] as usize
    }

    pub fn total(&self) -> usize {
        self.host_offsets[self.layout.groups()] as usize
    }
}

impl Digis {
    /// Brings each event's digis, in any order, to the device. A crystal may come once in an event.
    pub fn from_host(queue: &Queue, events: &[impl AsRef<[(EcalId, Frame)]>]) -> Result<Self> {
        let layout = DigiLayout { events: events.len() as u32 };
        let mut present = vec![0u32; layout.words()];
        let mut digis = Vec::with_capacity(events.iter().map(|digis| digis.as_ref().len()).sum());
        for barrel in [true, false] {
            for (event, own) in events.iter().enumerate() {
                let first = digis.len();
                for &(id, frame) in own.as_ref().iter().filter(|(id, _)| id.is_barrel() == barrel) {
                    let crystal = id.index() as u32;
                    let (word, bit) = layout.bit(event, crystal);
                    if present[word] & bit != 0 {
                        return Err(Error::argument(id, "has two digis in one event"));
                    }
                    present[word] |= bit;
                    digis.push((crystal, frame));
                }
                digis[first..].sort_unstable_by_key(|&(crystal, _)| crystal);
            }
        }
        let (crystals, frames): (Vec<_>, Vec<_>) = digis.into_iter().unzip();
        let order = DigiOrder::new(queue, layout, queue.copy(&present)?)?;
        Ok(Self { crystals: queue.copy(&crystals)?, frames: queue.copy(&frames)?, order })
    }

    pub fn len(&self) -> usize {
        self.frames.len()
    }

    pub fn is_empty(&self) -> bool {
        self.frames.is_empty()
    }
}
