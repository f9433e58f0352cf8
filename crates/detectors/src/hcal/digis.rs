//! The digis of a batch, on a device or on the host.

use hitforge_kernels::hcal::digi::WriteHcalFrames;
use hitforge_kernels::hcal::frame::{Encoding, Sample};
use hitforge_kernels::hcal::{Digi, DigiView, ElectronicsId, Format};
use hitforge_kernels::kernel::In;
use hitforge_runtime::{Buffer, Queue};

use crate::chain::Raw;
use crate::{Error, Result};

/// What the unpacker makes of a batch.
pub struct Digis<'a> {
    pub hbhe: Collection<'a>,
    pub ho: Collection<'a>,
    pub hf: Collection<'a>,
    pub trigger: Collection<'a>,
}

impl Digis<'_> {
    /// Those of `events` that have none.
    pub(super) fn none(queue: &Queue, events: usize) -> Result<Self> {
        let mut list = DigiList::new();
        (0..events).for_each(|_| list.end_event());
        let empty = || list.upload(queue);
        Ok(Self { hbhe: empty()?, ho: empty()?, hf: empty()?, trigger: empty()? })
    }
}

/// Digis on a device, by event and then by id.
pub struct Collection<'a> {
    digis: Buffer<Digi>,
    offsets: Vec<u32>,
    device_offsets: Buffer<u32>,
    words: Words<'a>,
}

/// The buffer that digis point into.
enum Words<'a> {
    Batch(In<'a, u64>),
    Own(Buffer<u64>),
}

impl<'a> Collection<'a> {
    pub(super) fn in_batch(
        raw: &'a Raw,
        digis: Buffer<Digi>,
        offsets: Vec<u32>,
        device_offsets: Buffer<u32>,
    ) -> Self {
        Self { digis, offsets, device_offsets, words: Words::Batch(raw.words()) }
    }

    /// The number of digis in all events.
    pub fn len(&self) -> usize {
        self.digis.len()
    }

    pub fn is_empty(&self) -> bool {
        self.digis.is_empty()
    }

    /// Where each event's digis start, and last their number.
    pub fn offsets(&self) -> &[u32] {
        &self.offsets
    }

    pub fn view(&self) -> DigiView<'_> {
        let words = match &self.words {
            Words::Batch(words) => *words,
            Words::Own(words) => words.read(),
        };
        DigiView { digis: self.digis.read(), offsets: self.device_offsets.read(), words }
    }

    /// Waits, and returns the digis without their frames.
    pub fn to_vec(&self, queue: &Queue) -> Result<Vec<Digi>> {
        Ok(queue.to_vec(&self.digis)?)
    }
}

/// Digis on the host, with frames of their own: the way in for digis that do not come from fragments.
///
/// Push each event's digis in the order of their ids, and then end the event.
#[derive(Clone, Debug)]
pub struct DigiList {
    digis: Vec<Digi>,
    offsets: Vec<u32>,
    words: Vec<u64>,
}

impl Default for DigiList {
    fn default() -> Self {
        Self { digis: Vec::new(), offsets: vec![0], words: Vec::new() }
    }
}

impl DigiList {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the digi of the cell or trigger tower with the bits `id`, from its words as the board sent them.
    ///
    /// # Panics
    /// If the frame has more than [`Format::MAX_SAMPLES`] samples.
    pub fn push(
        &mut self,
        id: u32,
        readout: ElectronicsId,
        encoding: Encoding,
        presamples: u8,
        words: &[u16],
    ) {
        let samples = encoding.samples(words.len());
        assert!(samples <= Format::MAX_SAMPLES, "a frame has {samples} samples");
        self.push_formatted(id, readout, Format::new(encoding, samples, presamples, 0), words);
    }

    /// Adds a digi whose format is known. Words that `words` lacks are 0.
    #[inline(always)]
    pub fn push_formatted(&mut self, id: u32, readout: ElectronicsId, format: Format, words: &[u16]) {
        let digi = Digi { id, readout, start: 4 * self.words.len() as u32, format };
        self.words.resize(digi.span().end.div_ceil(4), 0);
        let frame = &mut bytemuck::cast_slice_mut(&mut self.words)[digi.span()];
        frame.iter_mut().zip(words).for_each(|(own, word): (&mut u16, _)| *own = *word);
        self.digis.push(digi);
    }

    pub fn end_event(&mut self) {
        self.offsets.push(self.digis.len() as u32);
    }

    /// The list, as a kernel on the host reads it.
    pub fn view(&self) -> DigiView<'_> {
        DigiView {
            digis: self.ended().into(),
            offsets: self.offsets[..].into(),
            words: self.words[..].into(),
        }
    }

    fn ended(&self) -> &[Digi] {
        &self.digis[..self.offsets[self.offsets.len() - 1] as usize]
    }

    /// Copies the events that have been ended to the device.
    pub fn upload(&self, queue: &Queue) -> Result<Collection<'static>> {
        Ok(Collection {
            digis: queue.copy(self.ended())?,
            offsets: self.offsets.clone(),
            device_offsets: queue.copy(&self.offsets)?,
            words: Words::Own(queue.copy(&self.words)?),
        })
    }

    /// Does [`upload`](Self::upload), and has the device write the frames from `samples`, which are those of one digi
    /// after the other. The words that were pushed do not count.
    pub fn upload_samples(&self, queue: &Queue, samples: &[Sample]) -> Result<Collection<'static>> {
        let offsets = sample_offsets(self.ended());
        let (found, expected) = (samples.len(), offsets[offsets.len() - 1] as usize);
        if found != expected {
            let expected = format!("the digis' formats have {expected}");
            return Err(Error::Count { found, what: "samples", expected });
        }
        let (mut collection, offsets, samples) =
            (self.upload(queue)?, queue.upload(&offsets)?, queue.upload(samples)?);
        if let Words::Own(words) = &mut collection.words {
            let (digis, first_samples) = (collection.digis.read(), offsets.read());
            let kernel =
                WriteHcalFrames { digis, first_samples, samples: samples.read(), words: words.write() };
            queue.launch(self.ended().len(), kernel)?;
        }
        Ok(collection)
    }
}

fn sample_offsets(digis: &[Digi]) -> Vec<u32> {
    let ends = digis.iter().scan(0, |end, digi| {
        *end += digi.format.samples() as u32;
        Some(*end)
    });
    std::iter::once(0).chain(ends).collect()
}
