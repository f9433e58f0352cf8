//! The simulated HCAL, reconstructed with its own conditions.

use std::collections::HashMap;

use hitforge::Device;
use hitforge_detectors::hcal::Hcal;
use hitforge_detectors::{Chain, Keep, Raw, Start};
use hitforge_sim::{Options, Simulation};

use crate::support::{collect, median, preset};

crate::tests! { device: [hits_come_back_with_their_true_energies] }

fn hits_come_back_with_their_true_energies(device: &Device) {
    let simulation = Simulation::new(Options { ecal: false, strip: false, ..Options::default() });
    let (batch, truth) = simulation.batch(0..8);
    let chain = Chain::new::<Hcal>(
        &preset("run3").hcal,
        Keep::default(),
        &simulation.conditions().snapshot(false).unwrap(),
    )
    .unwrap();
    let queue = device.queue().unwrap();
    let raw = Raw::upload(&queue, &batch).unwrap();
    let (output, findings) =
        collect(&queue, |log, out| chain.run(&queue, Start::Raw(&raw), log, out)).unwrap();
    assert_eq!(findings.faults, []);

    // HO's deposits are a few dozen photoelectrons, so their spread is the widest.
    for (name, least_gev, most_spread) in
        [("RecHitHBHE", 10.0, 0.05), ("RecHitHF", 30.0, 0.02), ("RecHitHO", 1.0, 0.1)]
    {
        let (mut ratios, mut delays) = (Vec::new(), Vec::new());
        for (event, truth) in truth.iter().enumerate() {
            let hits = output.collection(name, event);
            let rows: HashMap<u32, usize> = hits.column("detId").into_iter().zip(0..).collect();
            for deposit in truth.hcal.iter().filter(|deposit| deposit.energy > least_gev) {
                let Some(&row) = rows.get(&deposit.det_id) else { continue };
                ratios.push(hits.get::<f32>("energy", row) / deposit.energy);
                delays.push(hits.get::<f32>("time", row) - deposit.time);
            }
        }
        assert!(ratios.len() > 200, "{name} has {} hits to compare", ratios.len());
        let spread = median(ratios.iter().map(|ratio| (ratio - 1.0).abs()).collect());
        let (ratio, delay) = (median(ratios), median(delays));
        assert!(
            (ratio - 1.0).abs() < 0.025 && spread < most_spread && delay.abs() < 1.0,
            "{name}: {ratio} +- {spread}, {delay} ns"
        );
    }
}
