//! CMSSW's zero suppression in software, strip by strip and in its own arithmetic, with no thought for speed.
//!
//! It follows `RecoLocalTracker/SiStripZeroSuppression/src` at the revisions that `kernels/src/strip/suppression.rs`
//! names, with the APV restorer off. The differences that the manual lists are marked.

use hitforge_conditions::strip::ModuleConstants;
use hitforge_detectors::strip::{CommonMode, Config};
use hitforge_sim::strip::Sample;

fn median(values: impl Iterator<Item = f32>) -> f32 {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f32::total_cmp);
    let middle = values.len() / 2;
    if values.len() % 2 == 1 { values[middle] } else { (values[middle - 1] + values[middle]) / 2.0 }
}

/// `MedianCMNSubtractor` and `IteratedMedianCMNSubtractor`, for the APV whose first strip is `first`.
fn common_mode(module: &ModuleConstants, config: &Config, first: usize, values: &[i16]) -> f32 {
    if config.common_mode == CommonMode::Median {
        return median(values.iter().map(|&value| value.into()));
    }
    let is_good = |strip: usize| !module.bad.iter().any(|bad| bad.contains(&(strip as u16)));
    let mut subset: Vec<(f32, f32)> = (first..)
        .zip(values)
        .filter(|(strip, _)| is_good(*strip))
        .map(|(strip, &value)| (value.into(), 0.1 * f32::from(module.noise_tenths[strip])))
        .collect();
    let mut offset = 0.0;
    for iteration in 0..3 {
        subset
            .retain(|&(value, noise)| iteration == 0 || f64::from(value - offset) <= 2.0 * f64::from(noise));
        if !subset.is_empty() {
            offset = median(subset.iter().map(|strip| strip.0));
        }
    }
    offset
}

fn truncate(adc: i16) -> u16 {
    match adc {
        ..0 => 0,
        0..=253 => adc as u16,
        1023 => 255,
        _ => 254,
    }
}

/// `SiStripFedZeroSuppression::fillThresholds_`, with the noise of `SiStripNoises::allNoises`.
pub fn threshold(ratio: f32, noise_tenths: u16) -> i16 {
    // A difference: a strip without a noise passes no threshold.
    if noise_tenths == 0 {
        return 9999;
    }
    (f64::from(ratio * (f32::from(noise_tenths) / 10.0)) + 0.5 + 1e-6) as i16
}

#[derive(Clone, Copy)]
struct Strip {
    adc: i16,
    low: i16,
    high: i16,
}

/// `SiStripFedZeroSuppression::isAValidDigi`, in mode 4.
fn is_valid([previous2, previous, own, next, next2]: [Strip; 5]) -> bool {
    let is_low = |strip: Strip| strip.adc >= strip.low;
    let is_high = |strip: Strip| strip.adc >= strip.high;
    let larger = if next.adc < previous.adc { previous } else { next };
    is_high(own)
        || is_low(own) && is_low(larger)
        || !is_low(own)
            && (is_high(previous) && is_high(next)
                || is_high(previous) && is_low(next) && is_low(next2)
                || is_high(next) && is_low(previous) && is_low(previous2)
                || is_low(next) && is_low(next2) && is_low(previous) && is_low(previous2))
}

/// `suppressProcessedRawData` for one APV.
fn suppress_apv(module: &ModuleConstants, config: &Config, first: usize, values: &[i16]) -> Vec<Sample> {
    let offset = common_mode(module, config, first, values);
    let beyond = [Strip { adc: 0, low: 9999, high: 9999 }; 2];
    let own = values.iter().zip(&module.noise_tenths[first..]).map(|(&value, &noise)| Strip {
        adc: (f32::from(value) - offset) as i16,
        low: threshold(config.fed_low_threshold, noise),
        high: threshold(config.fed_high_threshold, noise),
    });
    let strips: Vec<_> = beyond.into_iter().chain(own).chain(beyond).collect();
    let valid =
        (first as u16..).zip(strips.windows(5)).filter(|(_, five)| is_valid((*five).try_into().unwrap()));
    valid.map(|(strip, five)| (strip, truncate(five[2].adc))).collect()
}

fn apvs(digis: &[Sample]) -> impl Iterator<Item = (usize, &[Sample])> {
    digis.chunk_by(|a, b| a.0 / 128 == b.0 / 128).map(|apv| (usize::from(apv[0].0) / 128 * 128, apv))
}

/// `suppressVirginRawData`, or without `pedestals` `suppressProcessedRawData`.
pub fn raw(
    module: &ModuleConstants,
    pedestals: Option<&[u16]>,
    config: &Config,
    digis: &[Sample],
) -> Vec<Sample> {
    let less_pedestal = |&(strip, adc): &Sample| {
        let Some(pedestals) = pedestals else { return adc as i16 };
        let pedestal = pedestals[usize::from(strip)] as i16;
        let value = adc as i16 - pedestal + if pedestal > 895 { 1024 } else { 0 };
        if config.clip_at_pedestal && value < 0 { 0 } else { value }
    };
    let suppress = |(first, apv): (usize, &[Sample])| {
        suppress_apv(module, config, first, &Vec::from_iter(apv.iter().map(less_pedestal)))
    };
    apvs(digis).flat_map(suppress).collect()
}

/// `suppressHybridData`.
pub fn hybrid(module: &ModuleConstants, config: &Config, digis: &[Sample]) -> Vec<Sample> {
    let suppress = |(first, apv): (usize, &[Sample])| -> Vec<Sample> {
        // A difference: CMSSW counts all the digis, once it is told that the data are hybrid.
        if apv.iter().filter(|(_, adc)| *adc > 255).count() <= 64 {
            return apv.iter().map(|&(strip, adc)| (strip, truncate(adc as i16))).collect();
        }
        let mut values = [-1024; 128];
        apv.iter().for_each(|&(strip, adc)| values[usize::from(strip) - first] = adc as i16 * 2 - 1024);
        let mut kept = suppress_apv(module, config, first, &values);
        // A difference: no digi is made for a strip that was not sent.
        kept.retain(|(strip, _)| apv.iter().any(|sent| sent.0 == *strip));
        kept
    };
    apvs(digis).flat_map(suppress).collect()
}
