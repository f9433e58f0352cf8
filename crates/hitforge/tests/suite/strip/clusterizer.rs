//! The clusterizer's results, its product, and its way in from plain arrays.

use hitforge::Device;
use hitforge_detectors::strip::{self, Cabling, Clusterizer, Config, DigiArrays, Digis};
use hitforge_detectors::{Keep, Raw};
use hitforge_kernels::strip::cluster::StripClusters;
use hitforge_runtime::{FaultLog, Table};
use hitforge_sim::strip::Readout;

use super::{Tracker, batch, pack, row};
use crate::support::collect;
use crate::support::strip::{FIXTURE, preset};

crate::tests! {
    device: [
        clusters_equal_those_of_cmssw,
        a_cluster_without_charge_has_a_finite_barycenter,
        the_product_keeps_its_columns_on_the_way_to_the_host,
    ],
    host: [plain_digis_must_be_in_order],
}

fn clusters_equal_those_of_cmssw(device: &Device) {
    crate::support::strip_reference::compare(device, FIXTURE);
}

/// CMSSW divides 0 by 0 here.
fn a_cluster_without_charge_has_a_finite_barycenter(device: &Device) {
    let config =
        Config { channel_threshold: 0.0, seed_threshold: 0.0, cluster_threshold: 0.0, ..preset("run3") };
    let (clusters, _) =
        Tracker::uniform().clusters(device, &config, &pack(Readout::USUAL, &[row(10, &[0; 3])]));
    assert_eq!(
        clusters.iter().map(|cluster| (cluster.charge, cluster.barycenter)).collect::<Vec<_>>(),
        [(0, 11.5)]
    );
}

fn the_product_keeps_its_columns_on_the_way_to_the_host(device: &Device) {
    let (tracker, config, queue) = (Tracker::uniform(), preset("run3"), device.queue().unwrap());
    let strips = [[row(255, &[30, 90]), row(400, &[16])].concat(), row(3, &[50])];
    let batch = batch(&[vec![], pack(Readout::USUAL, &strips)]);
    let (cabling, raw) = (Cabling::new(&tracker.snapshot()).unwrap(), Raw::upload(&queue, &batch).unwrap());
    let clusterizer = Clusterizer::new(&config, true, &tracker.snapshot()).unwrap();
    let (events, _) = collect(&queue, |log, out| {
        clusterizer.run(&queue, strip::unpack(&queue, &raw, &cabling, &config, log)?, log, out)
    })
    .unwrap();

    let table = Table::<StripClusters>::of(&events.0, "SiStripCluster").unwrap();
    let view = table.columns();
    assert_eq!(Vec::from_iter(table.events()), [0..0, 0..3]);
    assert_eq!([0, 1, 2].map(|cluster| view.adcs.of(cluster)), [&[30, 90][..], &[16], &[50]]);
    assert_eq!(*view.det_id, [0, 0, 1].map(|module| tracker.modules[module].id.raw()));
    assert_eq!((&*view.first_strip, &*view.size), (&[255, 400, 3][..], &[2, 1, 1][..]));
    assert_eq!((&*view.barycenter, &*view.charge), (&[256.25, 400.5, 3.5][..], &[120, 16, 50][..]));
    assert_eq!(*view.true_cluster, [1, 0, 1]);

    let (events, _) = tracker.run(device, &config, Keep::default(), &[pack(Readout::USUAL, &strips)]);
    assert!(events.collection("SiStripCluster", 0).0.column_by_name("trueCluster").is_none());
    assert!(
        Table::<StripClusters>::of(&events.0, "SiStripCluster").unwrap().columns().true_cluster.is_empty()
    );
}

fn plain_digis_must_be_in_order() {
    let (tracker, queue) = (Tracker::uniform(), Device::cpu().queue().unwrap());
    let modules = strip::Modules::new(&tracker.snapshot()).unwrap();
    let [a, b] = [0, 1].map(|module| tracker.modules[module].id.raw());
    for (event_offsets, det_id, strip, cause) in [
        (&[0, 2][..], &[a, a][..], &[7, 7][..], "out of order or repeated"),
        (&[0, 3], &[a, b, a], &[1, 2, 3], "digi 2 (event 0"),
        (&[0, 1], &[17], &[1], "no module of strip.modules"),
        (&[0, 1], &[a, b], &[1, 2], "event offsets"),
        (&[], &[], &[], "event offsets"),
        (&[0, 2], &[a, b], &[1], "differ in length"),
    ] {
        let arrays = DigiArrays { event_offsets, det_id, strip, adc: strip, content: &[] };
        let message = FaultLog::record(&queue, |log| Digis::from_host(&queue, &modules, arrays, log))
            .err()
            .unwrap()
            .to_string();
        assert!(message.contains(cause), "{message}");
    }
}
