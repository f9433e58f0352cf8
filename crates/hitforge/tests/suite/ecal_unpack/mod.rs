//! The DCC unpacker, on fragments from the packer.

pub mod cases;
pub mod checks;
pub mod properties;

use std::sync::LazyLock;

use hitforge::Device;
use hitforge_conditions::ecal::Wiring;
use hitforge_detectors::ecal::Cabling;
use hitforge_kernels::ecal::dcc::format::{DccHeader, tower};
use hitforge_kernels::ecal::fault::EcalKind;
use hitforge_kernels::ecal::{Dcc, EcalId, ElectronicsId, Frame, Gain, READOUT_CHANNELS, Sample};
use hitforge_kernels::fault::Kind;
use hitforge_raw::{Batch, EventId, seal};
use hitforge_runtime::Findings;
use hitforge_sim::ecal::{DccEvent, endcap_map, set_tower_status};

use crate::support::dcc::unpack;
use crate::support::table::Table;

static MAP: LazyLock<hitforge_conditions::Table<EcalId, Wiring>> = LazyLock::new(endcap_map);
static CABLING: LazyLock<Cabling> = LazyLock::new(|| Cabling::new(|id| MAP.channel(id), |_| false));
static CRYSTAL_ON: LazyLock<Vec<Option<EcalId>>> = LazyLock::new(|| {
    let mut crystals = vec![None; READOUT_CHANNELS];
    EcalId::all().for_each(|id| crystals[MAP.channel(id).unwrap().index()] = Some(id));
    crystals
});

const EVENT: EventId = EventId { bunch_crossing: 1234, ..EventId::new(1, 1, 5678) };

fn dcc(number: u32) -> Dcc {
    Dcc::new(number).unwrap()
}

/// A frame of gain 12 that differs from channel to channel.
fn frame_of(channel: ElectronicsId) -> Frame {
    Frame(std::array::from_fn(|i| Sample::new((channel.index() * (i + 1) % 4093) as u16, Gain::X12)))
}

/// What an unpacker should make of these channels.
fn digis_of(channels: &[(ElectronicsId, Frame)]) -> Vec<(EcalId, Frame)> {
    let mut digis: Vec<_> =
        channels.iter().filter_map(|&(channel, frame)| Some((CRYSTAL_ON[channel.index()]?, frame))).collect();
    digis.sort_by_key(|&(id, _)| id);
    digis
}

/// The digis of one event of the output.
fn digis_in(output: &Table, event: usize) -> Vec<(EcalId, Frame)> {
    let part = |name| {
        let rows = output.collection(name, event);
        let ids = rows.column("detId").into_iter().map(|raw| EcalId::from_raw(raw).unwrap());
        ids.zip(rows.column("samples").into_iter().map(Frame::from_words))
    };
    part("DigiEB").chain(part("DigiEE")).collect()
}

/// One DCC's fragment with channels 0, 7 and 24 of towers 2, 5 and 9, to be damaged.
struct Specimen {
    dcc: Dcc,
    content: DccEvent,
    words: Vec<u64>,
}

impl Specimen {
    fn new(dcc: Dcc) -> Self {
        Self::with(dcc, &[0, 7, 24], DccEvent::default())
    }

    fn with(dcc: Dcc, channels: &[u32], mut content: DccEvent) -> Self {
        let in_tower = |tower| channels.iter().map(move |&n| ElectronicsId::in_tower(dcc, tower, n).unwrap());
        content.channels = [2, 5, 9].into_iter().flat_map(in_tower).map(|id| (id, frame_of(id))).collect();
        Self { dcc, words: content.pack(dcc, EVENT), content }
    }

    /// The place of a tower's header. Samples of gain 12 never have the top of its signature.
    fn header_of(&self, number: u32) -> usize {
        let is_header = |word: &u64| {
            word >> 60 == tower::MARKER >> 60 && word >> 28 & 1 == 0 && tower::ID.get(*word) == number
        };
        self.words.iter().position(is_header).unwrap()
    }

    fn set(&mut self, at: usize, field: hitforge_kernels::bits::Field, value: u32) {
        self.words[at] = field.replace(self.words[at], value);
    }

    fn set_status(&mut self, number: u32, status: u32) {
        set_tower_status(&mut self.words, number, status);
    }

    /// Makes both lengths and the CRC right again.
    fn reseal(&mut self) {
        self.set(1, DccHeader::LENGTH, self.words.len() as u32);
        seal(&mut self.words);
    }

    fn unpack(&self, device: &Device, cabling: &Cabling) -> (Table, Findings) {
        let mut batch = Batch::new();
        batch.push_event(EVENT, [(self.dcc.fed() as u16, &self.words)]);
        unpack(device, &batch, cabling)
    }

    /// Asserts that exactly the channels to `keep` give digis, and that the faults are of these kinds and towers.
    #[track_caller]
    fn expect(
        &self,
        device: &Device,
        keep: impl Fn(ElectronicsId) -> bool,
        faults: &[(EcalKind, u32)],
    ) -> (Table, Findings) {
        let (output, findings) = self.unpack(device, &CABLING);
        let name = |kind: Kind| kind.describe().name;
        let tower = |raw| ElectronicsId::from_raw(raw).map_or(0, ElectronicsId::tower);
        let found: Vec<_> =
            findings.faults.iter().map(|fault| (name(fault.kind), tower(fault.electronics_id))).collect();
        assert_eq!(found, faults.iter().map(|&(kind, tower)| (name(kind.into()), tower)).collect::<Vec<_>>());
        let kept: Vec<_> =
            self.content.channels.iter().copied().filter(|&(channel, _)| keep(channel)).collect();
        assert_eq!(digis_in(&output, 0), digis_of(&kept));
        (output, findings)
    }
}

/// A specimen of the barrel and one of an endcap.
fn specimens() -> [Specimen; 2] {
    [dcc(30), dcc(4)].map(Specimen::new)
}
