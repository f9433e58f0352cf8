//! What an extracted event needs beyond FRD's means, so that it is reconstructed as it was in its own file.
//!
//! The layout is ours. A note ends the TCDS fragment that an extraction adds, after the record that CMSSW reads. In an
//! event with a TCDS fragment of its own, it is the whole payload of a fragment that no module of CMSSW unpacks.
//!
//! | Word | Holds |
//! |---|---|
//! | 0 | `hitforge` in ASCII |
//! | 1 to 3 | The event's number, its time, and when its luminosity block began |
//! | 4 | The rest of its identity |
//! | 5 | The Level-1 id and the crossing that its FEDs are compared with |
//! | From 6 | A word for each [`Item`], which for a fragment is followed by the fragment |

use std::ops::Range;

use hitforge_kernels::bits::Field;
use hitforge_kernels::fault::{DaqKind, Fault};
use hitforge_kernels::fed::{FedId, Header};

use crate::batch::Reference;
use crate::{Damage, Era, EventId, frame, trigger};

pub(super) const SIGNATURE: u64 = u64::from_le_bytes(*b"hitforge");
/// The last of the DAQ's virtual FEDs, in `DataFormats/FEDRawData/interface/FEDNumbering.h` (cms-sw/cmssw 964bf0cdebc1).
const OWN_FED: FedId = FedId::from_bits(4095);
/// Where a note begins in a TCDS fragment: in the place of the usual trailer.
pub(super) const IN_TCDS: usize = trigger::TCDS_WORDS - 1;
const FIXED_WORDS: usize = 6;

// Word 4. What is unknown is 0.
const CROSSING: Field = Field::new(0, 16);
const TRIGGER_TYPE: Field = Field::new(16, 8);
const IS_REAL: Field = Field::new(24, 1);
const SPACING_NS: Field = Field::new(32, 16);
const FIRST_YEAR: Field = Field::new(48, 16);

// Word 5. The numbers are one too high, so that 0 is none.
const COMMON_L1_ID: Field = Field::new(0, 32);
const COMMON_CROSSING: Field = Field::new(32, 16);
const IS_COMPARED: Field = Field::new(48, 1);

// An item's word.
const FED: Field = Field::new(0, 16);
/// 0 for a fragment, or the place in [`DAMAGE`] counted from 1.
const KIND: Field = Field::new(16, 16);
/// The words of a fragment, or the offset of damage.
const AMOUNT: Field = Field::new(32, 32);
const DAMAGE: [DaqKind; 4] =
    [DaqKind::Framing, DaqKind::OddSize, DaqKind::RepeatedFed, DaqKind::InvalidFedId];

/// What cannot be a link in an FRD event's chain of fragments.
pub(crate) enum Item {
    /// A fragment whose header or trailer is wrong, and its place among the words of the note's own fragment.
    Fragment(FedId, Range<usize>),
    /// Bytes that had been dropped before the extraction, and their offset in the original event.
    Damage(DaqKind, Option<FedId>, u32),
}

/// A note within its fragment.
#[derive(Clone, Copy)]
pub(crate) struct Note<'a> {
    /// The fragment without its trailer.
    words: &'a [u64],
    start: usize,
}

impl<'a> Note<'a> {
    /// The note in a fragment, if an extraction added that fragment.
    pub fn of(fed: u16, words: &'a [u64]) -> Option<Self> {
        let start = match FedId::new(fed)? {
            FedId::TCDS => IN_TCDS,
            OWN_FED => 1,
            _ => return None,
        };
        let (_, words) = words.split_last()?;
        (words.len() >= start + FIXED_WORDS && words[start] == SIGNATURE).then_some(Self { words, start })
    }

    /// The event's identity, of which `header` has the run and the luminosity block.
    pub fn id(self, header: EventId) -> EventId {
        let [event, time, lumi_time, rest] = [1, 2, 3, 4].map(|word| self.words[self.start + word]);
        EventId {
            event,
            time: Some(time).filter(|&time| time != 0),
            lumi_time: Some(lumi_time).filter(|&time| time != 0),
            bunch_crossing: CROSSING.get(rest) as u16,
            trigger_type: TRIGGER_TYPE.get(rest) as u8,
            is_real: IS_REAL.is_set(rest),
            bunch_spacing_ns: Some(SPACING_NS.get(rest) as u16).filter(|&ns| ns != 0),
            simulated_era: Era::ALL
                .into_iter()
                .find(|era| FIRST_YEAR.get(rest) == u32::from(era.first_year())),
            ..header
        }
    }

    pub fn reference(self) -> Option<Reference> {
        let word = self.words[self.start + 5];
        let [l1_id, crossing] = [COMMON_L1_ID, COMMON_CROSSING].map(|field| field.get(word).checked_sub(1));
        IS_COMPARED.is_set(word).then_some(Reference { l1_id, crossing })
    }

    /// Its items, up to any that makes no sense.
    pub fn items(self) -> impl Iterator<Item = Item> {
        let mut next = self.start + FIXED_WORDS;
        std::iter::from_fn(move || {
            let word = *self.words.get(next)?;
            let fed = FedId::new(FED.get(word) as u16);
            next += 1;
            if let Some(kind) = KIND.get(word).checked_sub(1) {
                return Some(Item::Damage(*DAMAGE.get(kind as usize)?, fed, AMOUNT.get(word)));
            }
            let place = next..next + AMOUNT.get(word) as usize;
            next = place.end;
            self.words.get(place.clone())?.first()?;
            Some(Item::Fragment(fed?, place))
        })
    }
}

/// The words of a note.
pub(super) fn write(
    id: EventId,
    reference: Option<Reference>,
    unframed: &[(u16, &[u64])],
    damage: &[Damage],
) -> Vec<u64> {
    let rest = CROSSING.put(id.bunch_crossing.into())
        | TRIGGER_TYPE.put(id.trigger_type.into())
        | IS_REAL.put(id.is_real.into())
        | SPACING_NS.put(id.bunch_spacing_ns.unwrap_or(0).into())
        | FIRST_YEAR.put(id.simulated_era.map_or(0, Era::first_year).into());
    let raised = |number: Option<u32>| number.map_or(0, |number| number.wrapping_add(1));
    let reference = reference.map_or(0, |Reference { l1_id, crossing }| {
        IS_COMPARED.put(1) | COMMON_L1_ID.put(raised(l1_id)) | COMMON_CROSSING.put(raised(crossing))
    });
    let mut words =
        vec![SIGNATURE, id.event, id.time.unwrap_or(0), id.lumi_time.unwrap_or(0), rest, reference];
    for &(fed, fragment) in unframed {
        words.push(FED.put(fed.into()) | AMOUNT.put(fragment.len() as u32));
        words.extend_from_slice(fragment);
    }
    for &own in damage {
        let kind = DAMAGE.iter().position(|&kind| kind == own.kind).expect("only these kinds drop bytes");
        words.push(FED.put(Fault::from(own).fed.into()) | KIND.put(kind as u32 + 1) | AMOUNT.put(own.offset));
    }
    words
}

/// A note as a fragment of its own.
pub(super) fn fragment(note: &[u64], l1_id: u32) -> Vec<u64> {
    frame(Header::new(OWN_FED).with_l1_id(l1_id).with_trigger_type(0), note)
}
