//! The strip chain, mostly on a small tracker whose events are built by hand.

pub mod cases;
pub mod clusterizer;
pub mod faults;
pub mod pedestals;
mod plain;
mod plain_suppression;
pub mod properties;
pub mod whole_apvs;
pub mod whole_tracker;

use hitforge::Device;
use hitforge_conditions::strip::{Cabling, Connection, ModuleConstants};
use hitforge_conditions::{RecordSet, Snapshot, Table};
use hitforge_detectors::Keep;
use hitforge_detectors::strip::Config;
use hitforge_kernels::fault::Kind;
use hitforge_kernels::fed::{FedId, Header, Subdetector};
use hitforge_kernels::strip::{APV_STRIPS, ElectronicsId, ModuleId, PAIR_STRIPS, Partition};
use hitforge_raw::{Batch, EventId};
use hitforge_runtime::Findings;
use hitforge_sim::strip::{Readout, Sample};

use crate::support::strip::{Cluster, clusters, reconstruct};
use crate::support::table;

/// The FEDs of the small tracker.
const FEDS: [u16; 2] = [50, 489];
/// The modules of each FED. Module `m` has its channels from `3 * m`, and six APVs if `m` is even, otherwise four.
const MODULES_PER_FED: usize = 30;

/// The small tracker.
struct Tracker {
    modules: Vec<ModuleConstants>,
}

/// The digis of each module of the small tracker.
type Strips = Vec<Vec<Sample>>;

impl Tracker {
    /// With a noise of 5 counts, a gain of 1 and no bad strip. The first FED's sensors are thin, and the other's thick.
    fn uniform() -> Self {
        let module = |index: usize| {
            let (apvs, partition) =
                (6 - 2 * (index % 2), [Partition::Tib, Partition::Tob][index / MODULES_PER_FED]);
            let id = ModuleId::new(partition, 1, 0, 0, index as u32);
            ModuleConstants {
                id,
                noise_tenths: vec![50; apvs * APV_STRIPS],
                gains: vec![1.0; apvs],
                bad: vec![],
            }
        };
        Self { modules: (0..FEDS.len() * MODULES_PER_FED).map(module).collect() }
    }

    fn records(&self) -> RecordSet {
        let links = self.modules.iter().enumerate().flat_map(|(index, module)| {
            let channel = move |pair| {
                ElectronicsId::new(FEDS[index / MODULES_PER_FED], (index % MODULES_PER_FED * 3 + pair) as u8)
            };
            (0..module.gains.len() / 2)
                .map(move |pair| (channel(pair).unwrap(), Connection::to_pair(module.id, pair)))
        });
        let mut records = RecordSet::new("small tracker");
        ModuleConstants::insert_all(&self.modules, &mut records).unwrap();
        records.insert::<Cabling>(links.collect::<Table<_, _>>());
        records
    }

    fn snapshot(&self) -> Snapshot {
        self.records().snapshot(false).unwrap()
    }

    fn run(
        &self,
        device: &Device,
        config: &Config,
        keep: Keep,
        events: &[Vec<Vec<u64>>],
    ) -> (table::Table, Findings) {
        reconstruct(&device.queue().unwrap(), &batch(events), &self.snapshot(), config, keep)
    }

    /// The clusters of one event, and what was reported.
    fn clusters(&self, device: &Device, config: &Config, fragments: &[Vec<u64>]) -> (Vec<Cluster>, Findings) {
        let (events, findings) = self.run(device, config, Keep::default(), &[fragments.to_vec()]);
        (clusters(&events).concat(), findings)
    }
}

fn header(fed: u16) -> Header {
    Header::new(FedId::from_bits(fed))
}

/// The first FED, with these samples on these channels.
fn fed(readout: Readout, channels: &[(usize, &[Sample])]) -> Vec<u64> {
    readout.pack(header(FEDS[0]), |channel, samples| {
        samples.extend(channels.iter().filter(|(own, _)| *own == channel).flat_map(|(_, samples)| *samples));
        true
    })
}

/// Both FEDs, with these digis.
fn pack(readout: Readout, strips: &[Vec<Sample>]) -> Vec<Vec<u64>> {
    let fragment = |(index, fed): (usize, u16)| {
        readout.pack(header(fed), |channel, samples| {
            let module =
                strips.get(index * MODULES_PER_FED + channel / 3).filter(|_| channel / 3 < MODULES_PER_FED);
            let own = module
                .into_iter()
                .flatten()
                .filter(|(strip, _)| usize::from(*strip) / PAIR_STRIPS == channel % 3);
            samples.extend(own.map(|&(strip, adc)| (strip % PAIR_STRIPS as u16, adc)));
            true
        })
    };
    FEDS.into_iter().enumerate().map(fragment).collect()
}

/// Events whose fragments are those of [`FEDS`], in order.
fn batch(events: &[Vec<Vec<u64>>]) -> Batch {
    let mut batch = Batch::new();
    for (number, fragments) in (1..).zip(events) {
        batch.push_event(EventId::new(1, 1, number), FEDS.into_iter().zip(fragments));
    }
    batch.check_crc(Subdetector::Strip);
    batch
}

/// Neighbouring strips from `first`.
fn row(first: u16, adcs: &[u16]) -> Vec<Sample> {
    (first..).zip(adcs.iter().copied()).collect()
}

/// The first strip and the amplitudes of each cluster.
fn shapes(clusters: &[Cluster]) -> Vec<(u16, &[u8])> {
    clusters.iter().map(|cluster| (cluster.first_strip, &cluster.adcs[..])).collect()
}

/// The names of the faults.
fn kinds(findings: &Findings) -> Vec<&'static str> {
    findings.faults.iter().map(|fault| Kind::describe(fault.kind).name).collect()
}

/// Changes byte `at` of a fragment, counted in the order in which the FED fills its words, and mends the CRC.
fn poke(words: &mut [u64], at: usize, value: u8) {
    bytemuck::cast_slice_mut::<_, u8>(words)[at ^ 7] = value;
    hitforge_raw::seal(words);
}

/// Where the first channel starts after a full-debug header.
const PAYLOAD: usize = 144;
