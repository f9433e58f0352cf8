//! The clusterizer as its definition reads, with lists and no thought for speed.

use hitforge_conditions::strip::ModuleConstants;
use hitforge_detectors::strip::Config;
use hitforge_sim::strip::Sample;

use crate::support::strip::Cluster;

fn saturated(value: u32) -> u32 {
    if value > 1022 { 255 } else { value.min(254) }
}

fn without_shots(digis: &[Sample]) -> Vec<Sample> {
    let clean = |apv: &[Sample]| -> Vec<Sample> {
        let mut adcs: Vec<_> = apv.iter().map(|&(_, adc)| adc).collect();
        adcs.sort_by(|a, b| b.cmp(a));
        if adcs.len() <= 64 || adcs[64] == 0 {
            return apv.to_vec();
        }
        let median = 0.5 * f32::from(adcs[63] + adcs[64]);
        let lower =
            |adc: u16| if adc > 253 && adcs[0] <= 255 { adc } else { (f32::from(adc) - median) as u16 };
        apv.iter()
            .filter(|&&(_, adc)| f32::from(adc) > median)
            .map(|&(strip, adc)| (strip, lower(adc)))
            .collect()
    };
    digis.chunk_by(|a, b| a.0 / 128 == b.0 / 128).flat_map(clean).collect()
}

/// Every candidate of a module, and whether it is a cluster.
pub fn candidates(module: &ModuleConstants, config: &Config, digis: &[Sample]) -> Vec<(Cluster, bool)> {
    let digis = if config.remove_apv_shots { without_shots(digis) } else { digis.to_vec() };
    let is_bad =
        |strip: i32| module.bad.iter().any(|bad| (i32::from(bad.start)..bad.end.into()).contains(&strip));
    let noise = |strip: i32| 0.1 * f32::from(module.noise_tenths[strip as usize]);
    let reaches = |&(strip, adc): &(i32, u32), ratio: f32| adc >= u32::from((noise(strip) * ratio) as u8);
    let eight_bits = |&(strip, adc): &Sample| {
        (i32::from(strip), if adc > 255 { saturated(adc.into()) } else { adc.into() })
    };
    let passes =
        |digi: &(i32, u32)| !is_bad(digi.0) && noise(digi.0) > 0.0 && reaches(digi, config.channel_threshold);
    let passing: Vec<_> = digis.iter().map(eight_bits).filter(passes).collect();

    let joined = |a: &(i32, u32), b: &(i32, u32)| {
        let gap = b.0 - a.0 - 1;
        gap <= config.max_sequential_holes.into()
            || gap <= config.max_sequential_bad.into() && (a.0 + 1..b.0).all(is_bad)
    };
    let candidate = |row: &[(i32, u32)]| {
        let (first, last, most) = (row[0].0, row[row.len() - 1].0, i32::from(config.max_adjacent_bad));
        let start = first - (1..=most).take_while(|i| is_bad(first - i)).count() as i32;
        let end = last + (1..=most).take_while(|i| is_bad(last + i)).count() as i32;
        let mut adcs = vec![0; (end - start + 1) as usize];
        for &(strip, adc) in row {
            let gained = saturated((adc as f32 * (1.0 / module.gains[strip as usize / 128]) + 0.5) as u32);
            adcs[(strip - start) as usize] = if adc < 254 { gained } else { adc } as u8;
        }
        let charge: u32 = adcs.iter().map(|&adc| u32::from(adc)).sum();
        let moment: u32 = (0..).zip(&adcs).map(|(i, &adc)| i * u32::from(adc)).sum();
        let mean = if charge > 0 { moment as f32 / charge as f32 } else { (end - start) as f32 / 2.0 };

        let signal = row.iter().map(|digi| digi.1).sum::<u32>() as f32;
        let variance = row.iter().fold(0.0, |sum, digi| sum + noise(digi.0) * noise(digi.0));
        let is_cluster = variance * (config.cluster_threshold * config.cluster_threshold) <= signal * signal
            && last - first < config.max_cluster_size.into()
            && (config.min_charge_per_cm == 0.0
                || charge as f32 * (1.0 / module.id.thickness_cm()) > config.min_charge_per_cm);
        let barycenter = start as f32 + mean + 0.5;
        (Cluster { det_id: module.id.raw(), first_strip: start as u16, adcs, barycenter, charge }, is_cluster)
    };
    passing
        .chunk_by(joined)
        .filter(|row| row.iter().any(|digi| reaches(digi, config.seed_threshold)))
        .map(candidate)
        .collect()
}

/// The clusters of a module.
pub fn clusters(module: &ModuleConstants, config: &Config, digis: &[Sample]) -> Vec<Cluster> {
    candidates(module, config, digis)
        .into_iter()
        .filter_map(|(cluster, is_cluster)| is_cluster.then_some(cluster))
        .collect()
}
