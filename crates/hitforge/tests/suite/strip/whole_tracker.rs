//! Simulated events of the whole tracker.

use hitforge::Device;
use hitforge_conditions::strip::{self as records, Apv, ModuleConstants, StripSet};
use hitforge_conditions::{Moment, Snapshot, Sources};
use hitforge_detectors::Keep;
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::strip::ModuleId;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_sim::{Occupancy, Options, Simulation, Truth};

use super::plain;
use crate::support::median;
use crate::support::strip::{Cluster, Digis, clusters, preset, reconstruct};

crate::tests! {
    device: [cmssw_47629_heavy_ions_with_over_200_000_seeds],
    host: [the_standard_event_has_its_size_and_gives_its_truth_back],
}

/// One event through the trigger's chain, which must find nothing wrong with it.
fn simulate(device: &Device, occupancy: Occupancy) -> (Snapshot, Truth, Digis, Vec<Cluster>) {
    let simulation = Simulation::new(Options { ecal: false, hcal: false, ..Options::new(occupancy) });
    let snapshot = Sources::open([simulation.conditions().into()], false).unwrap().at(Moment::run(1));
    let (mut batch, mut truth) = simulation.batch(0..1);
    batch.check_crc(Subdetector::Strip);
    let keep = Keep { digis: true, ..Keep::default() };
    let (events, findings) =
        reconstruct(&device.queue().unwrap(), &batch, &snapshot, &preset("run3-hlt"), keep);
    let unmatched = [StripKind::Uncabled, StripKind::Uncalibrated].map(|kind| findings.count(kind));
    assert_eq!((batch.fragments().len(), findings.faults, unmatched), (440, vec![], [0, 0]));
    (snapshot, truth.remove(0), Digis::of(&events), clusters(&events).remove(0))
}

fn cmssw_47629_heavy_ions_with_over_200_000_seeds(device: &Device) {
    let (snapshot, _, digis, clusters) = simulate(device, Occupancy::HeavyIon);
    let (modules, noise) =
        (snapshot.get::<records::Modules>().unwrap(), snapshot.get::<records::Noise>().unwrap());
    let occupancy = digis.adc.len() as f64 / (128 * noise.len()) as f64;
    assert!(
        (0.16..0.17).contains(&occupancy) && clusters.len() > 250_000,
        "{occupancy}, {} clusters",
        clusters.len()
    );

    let (gains, config) = (records::gains(&snapshot).unwrap(), preset("run3-hlt"));
    let (bad, rows): (Vec<_>, Vec<_>) =
        (StripSet::all_bad(&snapshot).unwrap().iter().collect(), digis.rows().collect());
    let of_module = |rows: &[(u32, u32, u16, u16)]| {
        let id = ModuleId::from_raw(rows[0].1).unwrap();
        let apvs = || Apv::of(id, (*modules.get(id).unwrap()).into());
        let own_bad =
            bad[bad.partition_point(|(other, _)| *other < id)..].iter().take_while(|(other, _)| *other == id);
        let module = ModuleConstants {
            id,
            noise_tenths: apvs().flat_map(|apv| *noise.get(apv).unwrap()).collect(),
            gains: apvs().map(|apv| *gains.get(apv).unwrap()).collect(),
            bad: own_bad.map(|(_, strips)| strips.clone()).collect(),
        };
        plain::clusters(
            &module,
            &config,
            &rows.iter().map(|&(.., strip, adc)| (strip, adc)).collect::<Vec<_>>(),
        )
    };
    assert!(rows.chunk_by(|a, b| a.1 == b.1).flat_map(of_module).eq(clusters));
}

fn the_standard_event_has_its_size_and_gives_its_truth_back() {
    let (snapshot, truth, digis, clusters) = simulate(&Device::cpu(), Occupancy::Standard);
    let sizes = snapshot.get::<records::Modules>().unwrap();
    assert_eq!([4, 6].map(|size| sizes.iter().filter(|(_, apvs)| **apvs == size).count()), [9052, 6096]);
    assert!(
        (490_000..510_000).contains(&digis.adc.len()),
        "{} digis, {} clusters",
        digis.adc.len(),
        clusters.len()
    );
    assert!(truth.strip.is_sorted_by_key(|crossing| crossing.det_id));

    let (mut offsets, mut ratios) = (Vec::new(), Vec::new());
    for crossing in &truth.strip {
        let place = (crossing.det_id, crossing.barycenter as u16);
        let before =
            &clusters[..clusters.partition_point(|cluster| (cluster.det_id, cluster.first_strip) <= place)];
        let holds = |cluster: &&Cluster| {
            cluster.det_id == place.0 && usize::from(place.1 - cluster.first_strip) < cluster.adcs.len()
        };
        if let Some(cluster) = before.last().filter(holds) {
            offsets.push((cluster.barycenter - crossing.barycenter).abs());
            ratios.push(cluster.charge as f32 / crossing.charge);
        }
    }
    let efficiency = offsets.len() as f32 / truth.strip.len() as f32;
    let [offset, ratio] = [offsets, ratios].map(median);
    assert!(
        efficiency > 0.98 && offset < 0.2 && (0.9..1.05).contains(&ratio),
        "{efficiency} {offset} {ratio}"
    );
}
