//! The DCC packer, the inverse of the unpacker. Both take the layout from [`hitforge_kernels::ecal::dcc::format`].

use hitforge_kernels::ecal::dcc::format::{DccHeader, MONITORING_TOWERS, Readout, srp, status, tcc, tower};
use hitforge_kernels::ecal::{
    CHANNELS_PER_TOWER, Dcc, ElectronicsId, Frame, READOUT_TOWERS, SAMPLES, SrFlag, TOWERS, TOWERS_PER_DCC,
    TowerId,
};
use hitforge_kernels::fed::Header;
use hitforge_raw::{EventId, frame};

use crate::fed_header;

#[derive(Clone, Debug)]
pub struct DccEvent {
    /// How the crystals were chosen. In a full readout, the channels that a tower lacks are sent as zeros.
    pub readout: Readout,
    /// The format version, 0 to 2.
    pub version: u32,
    /// Whether it is a calibration event, which has the monitoring blocks too.
    pub calibration: bool,
    /// Whether the endcaps' trigger blocks have room for the pseudo-strips.
    pub pseudo_strips: bool,
    /// The channels that were read, sorted, none twice.
    pub channels: Vec<(ElectronicsId, Frame)>,
    /// The 13-bit trigger primitive of each trigger tower, by [`TowerId::index`].
    pub primitives: Vec<u16>,
    /// The selective-readout flag of each tower, by [`ElectronicsId::tower_index`].
    pub flags: Vec<u8>,
}

impl Default for DccEvent {
    /// A physics event in today's format, in which nothing passed the zero suppression.
    fn default() -> Self {
        Self {
            readout: Readout::Selective,
            version: 2,
            calibration: false,
            pseudo_strips: false,
            channels: Vec::new(),
            primitives: vec![0; TOWERS],
            flags: vec![SrFlag::ZERO_SUPPRESSED; READOUT_TOWERS],
        }
    }
}

impl DccEvent {
    pub fn pack(&self, dcc: Dcc, id: EventId) -> Vec<u64> {
        let from = |dcc: u32| self.channels.partition_point(|(channel, _)| channel.dcc().number() < dcc);
        let channels = &self.channels[from(dcc.number())..from(dcc.number() + 1)];
        let towers = || channels.chunk_by(|(a, _), (b, _)| a.tower() == b.tower());
        let monitoring =
            (TOWERS_PER_DCC as u32 + 1..).take(if self.calibration { MONITORING_TOWERS as usize } else { 0 });

        let header = self.header(dcc, id, towers().map(|tower| tower[0].0.tower()).chain(monitoring.clone()));
        let (trigger_stamp, tower_stamp) =
            (DccHeader(&header).trigger_stamp(), DccHeader(&header).tower_stamp());
        let mut words = header.to_vec();
        for card in (0..4).filter_map(|input| dcc.tcc(input)) {
            self.add_primitives(dcc, card, trigger_stamp, &mut words);
        }
        self.add_flags(dcc, trigger_stamp, &mut words);
        for tower in towers() {
            let mut frames = [(self.readout == Readout::Full).then(Frame::default); CHANNELS_PER_TOWER];
            tower.iter().for_each(|&(channel, frame)| frames[channel.channel()] = Some(frame));
            add_tower(tower[0].0.tower(), &frames, tower_stamp, &mut words);
        }
        for number in monitoring {
            add_tower(number, &[Some(Frame::default()); CHANNELS_PER_TOWER], tower_stamp, &mut words);
        }
        words[1] |= DccHeader::LENGTH.put(words.len() as u32 + 1);
        frame(Header(words[0]), &words[1..])
    }

    fn header(&self, dcc: Dcc, id: EventId, sent: impl Iterator<Item = u32>) -> [u64; DccHeader::WORDS] {
        let mut words = std::array::from_fn(|number| DccHeader::WORD_NUMBER.put(number as u32));
        let trigger_type = if self.calibration { Header::CALIBRATION } else { Header::PHYSICS };
        words[0] = fed_header(dcc.fed() as u16, id).with_trigger_type(trigger_type).with_more_headers(true).0;
        words[1] |= DccHeader::RUN.put(id.run);
        words[2] |= DccHeader::VERSION.put(self.version);
        words[3] |= DccHeader::SELECTIVE.put((self.readout == Readout::Selective).into())
            | DccHeader::ZERO_SUPPRESSION.put((self.readout != Readout::Full).into());
        for input in (0..4).filter(|&input| dcc.tcc(input).is_none()) {
            words[3] |= DccHeader::tcc_status_field(input).put(status::DISABLED);
        }
        for number in 1..=TOWERS_PER_DCC as u32 + MONITORING_TOWERS {
            let state = if number <= dcc.last_tower() { status::SUPPRESSED } else { status::DISABLED };
            set_tower_status(&mut words, number, state);
        }
        sent.for_each(|number| set_tower_status(&mut words, number, status::ENABLED));
        words
    }

    fn add_primitives(&self, dcc: Dcc, card: u32, stamp: u64, words: &mut Vec<u64>) {
        let header = tcc::ID.put(card)
            | tcc::PSEUDO_STRIPS.put((self.pseudo_strips && !dcc.is_barrel()).into())
            | tcc::TOWERS.put(tcc::towers(card))
            | tcc::SAMPLES.put(1);
        let block = add_block(words, tcc::MARKER, tcc::words(dcc, header), header | stamp);
        for number in 1..=tcc::towers(card) {
            let place = tcc::place(dcc, self.version, header, number).zip(TowerId::from_tcc(card, number));
            let ((word, field), tower) = place.expect("a card has a place for each of its towers");
            block[word] |= field.put(self.primitives[tower.index()].into());
        }
    }

    fn add_flags(&self, dcc: Dcc, stamp: u64, words: &mut Vec<u64>) {
        let block = add_block(words, srp::MARKER, srp::WORDS, srp::FLAGS.put(dcc.last_tower()) | stamp);
        for number in 1..=dcc.last_tower() {
            let (word, field) = srp::place(dcc, self.version, number);
            block[word] |= field.put(self.flags[dcc.tower_index(number)].into());
        }
    }
}

/// Gives tower `number` (from 1) one of the states of [`status`], in the header that `fragment` begins with.
pub fn set_tower_status(fragment: &mut [u64], number: u32, state: u32) {
    let (word, n) = ((number - 1) / DccHeader::STATES_PER_WORD, (number - 1) % DccHeader::STATES_PER_WORD);
    let word = &mut fragment[DccHeader::FIRST_STATUS_WORD + word as usize];
    *word = DccHeader::tower_status_field(n).replace(*word, state);
}

fn add_block(words: &mut Vec<u64>, marker: u64, length: usize, header: u64) -> &mut [u64] {
    let first = words.len();
    words.resize(first + length, marker);
    words[first] |= header;
    &mut words[first..]
}

fn add_tower(number: u32, frames: &[Option<Frame>; CHANNELS_PER_TOWER], stamp: u64, words: &mut Vec<u64>) {
    let first = words.len();
    words.push(tower::MARKER | stamp | tower::ID.put(number) | tower::SAMPLES.put(SAMPLES as u32));
    for (channel, frame) in (0..).zip(frames) {
        words.extend(frame.iter().flat_map(|&frame| tower::crystal_words(channel, frame)));
    }
    words[first] |= tower::LENGTH.put((words.len() - first) as u32);
}
