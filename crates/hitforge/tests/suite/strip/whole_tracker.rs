//! Simulated events of the whole tracker.

use hitforge::Device;
use hitforge_conditions::strip::{self as records, Apv, ModuleConstants, StripSet};
use hitforge_conditions::{Moment, Snapshot, Sources};
use hitforge_detectors::Keep;
use hitforge_detectors::strip::Config;
use hitforge_kernels::fed::Subdetector;
use hitforge_kernels::strip::ModuleId;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::mode::Content;
use hitforge_sim::{Occupancy, Options, Simulation, StripMode, Truth};

use super::{plain, plain_suppression};
use crate::support::median;
use crate::support::strip::{Cluster, Digis, clusters, preset, reconstruct};

crate::tests! {
    device: [
        cmssw_47629_heavy_ions_with_over_200_000_seeds,
        virgin_raw_and_hybrid_events_give_the_clusters_of_cmssw_source,
    ],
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
    let occupancy = digis.adc.len() as f64 / (128 * snapshot.get::<records::Noise>().unwrap().len()) as f64;
    assert!(
        (0.16..0.17).contains(&occupancy) && clusters.len() > 250_000,
        "{occupancy}, {} clusters",
        clusters.len()
    );
    assert!(plain_clusters(&snapshot, &preset("run3-hlt"), &digis) == clusters);
}

/// What the plain implementations make of one event's digis.
fn plain_clusters(snapshot: &Snapshot, config: &Config, digis: &Digis) -> Vec<Cluster> {
    let modules = snapshot.get::<records::Modules>().unwrap();
    let noise = snapshot.get::<records::Noise>().unwrap();
    let pedestals = snapshot.optional::<records::Pedestals>().unwrap();
    let gains = records::gains(snapshot).unwrap();
    let bad: Vec<_> = StripSet::all_bad(snapshot).unwrap().iter().collect();
    let rows: Vec<_> = digis.rows().collect();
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
        let sent: Vec<_> = rows.iter().map(|&(.., strip, adc)| (strip, adc)).collect();
        let suppressed = match Content::ALL[usize::from(digis.content[0])] {
            Content::VirginRaw => {
                let own: Vec<_> =
                    apvs().flat_map(|apv| *pedestals.as_ref().unwrap().get(apv).unwrap()).collect();
                plain_suppression::raw(&module, Some(&own), config, &sent)
            }
            Content::Hybrid => plain_suppression::hybrid(&module, config, &sent),
            _ => sent,
        };
        plain::clusters(&module, config, &suppressed)
    };
    rows.chunk_by(|a, b| a.1 == b.1).flat_map(of_module).collect()
}

fn virgin_raw_and_hybrid_events_give_the_clusters_of_cmssw_source(device: &Device) {
    let queue = device.queue().unwrap();
    for (strip_mode, occupancy, name) in [
        (StripMode::VirginRaw, Occupancy::Standard, "run3"),
        (StripMode::Hybrid, Occupancy::HeavyIon, "run3"),
        (StripMode::Hybrid, Occupancy::Standard, "run3-hlt"),
    ] {
        let simulation =
            Simulation::new(Options { ecal: false, hcal: false, strip_mode, ..Options::new(occupancy) });
        let snapshot = Sources::open([simulation.conditions().into()], false).unwrap().at(Moment::run(1));
        let (batch, truth) = simulation.batch(0..1);
        let config = preset(name);
        let (events, findings) = reconstruct(&queue, &batch, &snapshot, &config, Keep::default());
        let ours = clusters(&events).remove(0);
        assert_eq!((findings.count(StripKind::Uncalibrated), &findings.faults[..]), (0, &[][..]));
        assert_eq!(findings.count(StripKind::HybridApvs) > 1000, strip_mode == StripMode::Hybrid);

        let keep = Keep { digis: true, ..Keep::default() };
        let (events, _) = reconstruct(&Device::cpu().queue().unwrap(), &batch, &snapshot, &config, keep);
        assert!(plain_clusters(&snapshot, &config, &Digis::of(&events)) == ours, "{strip_mode:?}");
        if occupancy == Occupancy::Standard {
            assert_truth_comes_back(&truth[0], &ours);
        }
    }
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
    assert_truth_comes_back(&truth, &clusters);
}

fn assert_truth_comes_back(truth: &Truth, clusters: &[Cluster]) {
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
