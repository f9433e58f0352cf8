//! Compares the strip clusters of a set with CMSSW's, in every bit.

use hitforge::Device;
use hitforge_conditions::Snapshot;
use hitforge_detectors::strip::{self, Cabling, Config, Modules, Path};
use hitforge_detectors::{Keep, Raw};
use hitforge_kernels::strip::mode::Content;
use hitforge_raw::Batch;
use hitforge_runtime::Queue;
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::collect;
use super::strip::{
    Cluster, Digis, batch, clusterize, clusters, conditions, hex, json, preset, reconstruct, table,
};

fn config(parameters: &Value) -> Config {
    let number = |name| parameters[name].as_f64().unwrap();
    let offline = parameters["path"] == "from_digis";
    Config {
        chain: if offline { Path::Offline } else { Path::Trigger },
        apv_emulator_check: false,
        unpack_bad_channels: false,
        remove_apv_shots: offline && parameters["RemoveApvShots"] == true,
        channel_threshold: number("ChannelThreshold") as f32,
        seed_threshold: number("SeedThreshold") as f32,
        cluster_threshold: number("ClusterThreshold") as f32,
        max_sequential_holes: number("MaxSequentialHoles") as u8,
        max_sequential_bad: number("MaxSequentialBad") as u8,
        max_adjacent_bad: number("MaxAdjacentBad") as u8,
        max_cluster_size: number("MaxClusterSize") as u16,
        min_charge_per_cm: number("clusterChargeCut").max(0.0) as f32,
        ..preset("run3")
    }
}

/// The clusters of the low bytes of the digis, which is all that CMSSW's clusterizer takes, and which events have more.
///
/// The references were made without suppression in software: they take hybrid digis as they are, and no raw ones.
fn of_low_bytes(
    queue: &Queue,
    batch: &Batch,
    snapshot: &Snapshot,
    config: &Config,
) -> (Vec<Vec<Cluster>>, Vec<bool>) {
    let (raw, cabling) = (Raw::upload(queue, batch).unwrap(), Cabling::new(snapshot).unwrap());
    let unpacked =
        collect(queue, |log, out| strip::unpack(queue, &raw, &cabling, config, log)?.add_to(queue, out));
    let mut sent = Digis::of(&unpacked.unwrap().0);
    for content in &mut sent.content {
        match Content::ALL[usize::from(*content)] {
            Content::Hybrid => *content = Content::ZeroSuppressed as u8,
            Content::ProcessedRaw => *content = Content::VirginRaw as u8,
            _ => {}
        }
    }
    let modules = Modules::new(snapshot).unwrap();
    let (events, _) = collect(queue, |log, out| {
        let mut digis = strip::Digis::from_host(queue, &modules, sent.arrays(), log)?;
        if config.remove_apv_shots {
            digis.remove_shots(queue, log)?;
        }
        digis.add_to(queue, out)
    })
    .unwrap();
    let (mut digis, mut wraps) = (Digis::of(&events), vec![false; batch.len()]);
    digis.rows().for_each(|(event, _, _, adc)| wraps[event as usize] |= adc > 255);
    digis.adc.iter_mut().for_each(|adc| *adc &= 0xff);
    let rest = Config { remove_apv_shots: false, ..config.clone() };
    (clusters(&clusterize(queue, &digis, snapshot, &rest, Keep::default()).0), wraps)
}

/// Runs every parameter set, from RAW and from plain digis.
pub fn compare(device: &Device, set: &str) {
    let (queue, batch, snapshot) = (device.queue().unwrap(), batch(set, 1), conditions(set));
    let (summary, reference) = (json(set, "summary"), table(set, "clusters"));
    let names = reference.column::<String>("params");
    for (name, expected) in summary["clusters"].as_object().unwrap() {
        let config = config(&expected["parameters"]);
        // With their digis kept, virgin raw events need no pedestals.
        let keep = Keep { digis: true, ..Keep::default() };
        let mut ours = clusters(&reconstruct(&queue, &batch, &snapshot, &config, keep).0);
        let (low, wraps) = of_low_bytes(&queue, &batch, &snapshot, &config);
        for (event, low) in low.into_iter().enumerate() {
            assert!(
                wraps[event] || ours[event] == low,
                "{name}: event {event} differs between RAW and plain digis"
            );
            ours[event] = low;
        }
        let rows = || {
            (0u32..)
                .zip(&ours)
                .flat_map(|(event, clusters)| clusters.iter().map(move |cluster| (event, cluster)))
        };

        for (ours, row) in rows().zip((0..reference.len()).filter(|&row| names[row] == *name)) {
            let theirs = Cluster {
                det_id: reference.get("det_id", row),
                first_strip: reference.get("first_strip", row),
                adcs: reference.get("adcs", row),
                barycenter: reference.get("barycenter", row),
                charge: reference.get("charge", row),
            };
            assert_eq!(ours, (reference.get("event", row), &theirs), "{name}");
        }
        let mut digest = Sha256::new();
        for (event, Cluster { det_id, first_strip, adcs, barycenter, charge }) in rows() {
            digest.update([event.to_le_bytes(), det_id.to_le_bytes()].as_flattened());
            digest.update([first_strip.to_le_bytes(), (adcs.len() as u16).to_le_bytes()].as_flattened());
            digest.update(adcs);
            digest.update([barycenter.to_le_bytes(), charge.to_le_bytes()].as_flattened());
        }
        assert_eq!(expected["count"], rows().count(), "{name}");
        assert_eq!(expected["sha256"], hex(&digest.finalize()), "{name}");
    }
}
