//! The ECAL's presets, and rechits from the host.

use hitforge::Device;
use hitforge_detectors::ecal::hits::Builder;
use hitforge_detectors::ecal::multifit::Fit;
use hitforge_detectors::ecal::time::Time;
use hitforge_detectors::ecal::{Config, Digis, Unpacked};
use hitforge_kernels::ecal::multifit::IN_TIME;
use hitforge_kernels::ecal::{EcalId, Frame};
use hitforge_raw::EventId;
use hitforge_runtime::Findings;

use super::collect;
use super::table::Table;

pub fn preset(name: &str) -> Config {
    super::preset(name).ecal
}

/// A hit before calibration.
#[derive(Clone, Copy, Debug)]
pub struct Uncalibrated {
    pub id: EcalId,
    pub fit: Fit,
    pub time: Time,
}

/// One row of `RecHitEB` or `RecHitEE`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hit {
    pub id: u32,
    pub energy: f32,
    pub energy_error: f32,
    pub time: f32,
    pub time_error: f32,
    pub chi2: f32,
    pub flags: u32,
    pub status_flags: u32,
    pub quality: u32,
    pub extra: u32,
}

/// The hits of one event of our output: the barrel's, then the endcaps'.
pub fn hits_of(output: &Table, event: usize) -> Vec<Hit> {
    let rows = |table: Table| {
        (0..table.len()).map(move |row| Hit {
            id: table.get("detId", row),
            energy: table.get("energy", row),
            energy_error: table.get("energyError", row),
            time: table.get("time", row),
            time_error: table.get("timeError", row),
            chi2: table.get("chi2", row),
            flags: table.get("flags", row),
            status_flags: table.get("statusFlags", row),
            quality: table.get("quality", row),
            extra: table.get("extra", row),
        })
    };
    ["RecHitEB", "RecHitEE"].into_iter().flat_map(|name| rows(output.collection(name, event))).collect()
}

/// The hits of each event, and what was reported.
pub fn build(
    device: &Device,
    builder: &Builder,
    events: &[EventId],
    hits: &[Vec<Uncalibrated>],
) -> hitforge_detectors::Result<(Vec<Vec<Hit>>, Findings)> {
    let queue = &device.queue()?;
    let ids = hits.iter().map(|hits| Vec::from_iter(hits.iter().map(|hit| (hit.id, Frame::default()))));
    let digis = Digis::from_host(queue, &Vec::from_iter(ids))?;
    let unpacked = Unpacked { digis, losses: queue.scratch(0)?, trigger: None };

    let mut all = Vec::new();
    for (event, hits) in hits.iter().enumerate() {
        all.extend(hits.iter().map(|hit| (event, hit)));
    }
    all.sort_unstable_by_key(|&(event, hit)| (!hit.id.is_barrel(), event, hit.id));
    let fits = queue.copy(&Vec::from_iter(all.iter().map(|(_, hit)| hit.fit)))?;
    let times = queue.copy(&Vec::from_iter(all.iter().map(|(_, hit)| hit.time)))?;
    let (output, findings) = collect(queue, |log, out| {
        builder.build(queue, events, &unpacked, &fits, &times, log)?.add_to(queue, out)
    })?;
    Ok(((0..events.len()).map(|event| hits_of(&output, event)).collect(), findings))
}

pub fn barrel(ieta: i32, iphi: i32) -> EcalId {
    EcalId::barrel(ieta, iphi).unwrap()
}

/// A crystal of the positive endcap.
pub fn endcap(ix: i32, iy: i32) -> EcalId {
    EcalId::endcap(ix, iy, 1).unwrap()
}

/// A perfect pulse.
pub fn of_amplitude(id: EcalId, amplitude: f32) -> Uncalibrated {
    let mut fit = Fit::default();
    fit.amplitudes[IN_TIME] = amplitude;
    Uncalibrated { id, fit, time: Time::default() }
}
