//! From plain arrays of constants to the tables that the kernels read.

use std::collections::HashMap;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use hitforge_conditions::ecal::GainRatio;
use hitforge_kernels::ecal::SAMPLES;
use hitforge_kernels::ecal::multifit::{Crystal, PulseCovariance, TEMPLATE_SAMPLES};
use twox_hash::XxHash3_64;

use crate::{Error, Result};

/// The multifit's constants for some channels, as plain arrays.
///
/// Each array has an entry for every channel, or one that all share. Values by gain are in the order 12, 6, 1.
#[derive(Clone, Copy, Debug)]
pub struct Constants<'a> {
    pub endcap: &'a [bool],
    /// The pedestals, in ADC counts.
    pub pedestals: &'a [[f32; 3]],
    /// Their r.m.s., in ADC counts.
    pub noise: &'a [[f32; 3]],
    /// Gain 12 over gain 6, and gain 6 over gain 1.
    pub gain_ratios: &'a [[f32; 2]],
    /// The pulse at 25 ns intervals, with its peak of 1 in the third place.
    pub templates: &'a [[f32; TEMPLATE_SAMPLES]],
    /// The covariance of the template. With `covariance_indices`, it is a table of any length.
    pub covariances: &'a [[[f32; TEMPLATE_SAMPLES]; TEMPLATE_SAMPLES]],
    /// The channel's place in `covariances`.
    pub covariance_indices: Option<&'a [u32]>,
    /// The correlation of the noise for barrel and endcaps, by gain, and by the distance between two samples.
    pub correlations: [[[f32; SAMPLES]; 3]; 2],
}

/// The tables that have a row for each channel, or fewer.
pub(crate) struct Tables {
    pub crystals: Arc<[Crystal]>,
    pub covariances: Arc<[PulseCovariance]>,
    pub has_nominal_pedestals: bool,
}

impl Constants<'_> {
    /// Checks the arrays and makes the tables. If every array is shared, they have one row.
    pub(super) fn tables(&self) -> Result<Tables> {
        let channels = self.channels()?;
        finite("pedestals", self.pedestals)?;
        finite("noise", self.noise)?;
        finite("gain_ratios", self.gain_ratios)?;
        finite("templates", self.templates)?;
        finite("covariances", self.covariances)?;
        finite("correlations", &self.correlations)?;

        let (covariances, places) = distinct(self.covariances);
        let crystal = |channel: usize| {
            let covariance = match self.covariance_indices {
                None => entry(&places, channel),
                Some(indices) => {
                    let index = entry(indices, channel);
                    *places.get(index as usize).ok_or_else(|| {
                        let len = places.len();
                        Error::argument(
                            format!("covariance_indices[{channel}]"),
                            format!("is {index}, but covariances has {len} entries"),
                        )
                    })?
                }
            };

            Ok(Crystal {
                template: entry(self.templates, channel),
                pedestals: entry(self.pedestals, channel),
                covariance,
                noise: entry(self.noise, channel),
                part: entry(self.endcap, channel).into(),
                gains: bytemuck::cast::<_, GainRatio>(entry(self.gain_ratios, channel)).scales(),
                nominal_pedestals: 0,
            })
        };
        Ok(Tables {
            crystals: (0..channels).map(crystal).collect::<Result<_>>()?,
            covariances,
            has_nominal_pedestals: false,
        })
    }

    /// The length of the arrays that are not shared, or 1.
    fn channels(&self) -> Result<usize> {
        let lengths = [
            ("endcap", self.endcap.len()),
            ("pedestals", self.pedestals.len()),
            ("noise", self.noise.len()),
            ("gain_ratios", self.gain_ratios.len()),
            ("templates", self.templates.len()),
            match self.covariance_indices {
                Some(indices) => ("covariance_indices", indices.len()),
                None => ("covariances", self.covariances.len()),
            },
        ];
        let mut unshared = lengths.into_iter().filter(|&(_, len)| len != 1);
        let Some((first, channels)) = unshared.next() else { return Ok(1) };
        match unshared.find(|&(_, len)| len != channels) {
            None => Ok(channels),
            Some((name, len)) => Err(Error::argument(
                first,
                format!(
                    "has {channels} entries and {name} has {len}: give one for each channel, or one for all"
                ),
            )),
        }
    }
}

fn entry<T: Copy>(values: &[T], channel: usize) -> T {
    if let [shared] = values { *shared } else { values[channel] }
}

fn finite<T: bytemuck::Pod>(name: &str, entries: &[T]) -> Result<()> {
    let is_finite = |entry: &T| {
        let values = bytemuck::cast_slice::<T, f32>(std::slice::from_ref(entry));
        // Without an early exit, this compiles to SIMD.
        values.iter().fold(true, |all, value| all & value.is_finite())
    };
    match entries.iter().position(|entry| !is_finite(entry)) {
        None => Ok(()),
        Some(index) => Err(Error::argument(format!("{name}[{index}]"), "has a value that is not finite")),
    }
}

/// Bytes with a hash that is much cheaper than the map's own.
#[derive(PartialEq, Eq)]
struct Key<'a>(&'a [u8]);

impl Hash for Key<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(XxHash3_64::oneshot(self.0));
    }
}

/// The different covariances, and where each of the given ones is among them. Crystals often share theirs, and the
/// table then stays in the cache.
pub(super) fn distinct<'a>(
    matrices: impl IntoIterator<Item = &'a [[f32; TEMPLATE_SAMPLES]; TEMPLATE_SAMPLES]>,
) -> (Arc<[PulseCovariance]>, Vec<u32>) {
    let (mut table, mut known, mut last) = (Vec::new(), HashMap::new(), (&[][..], 0));
    let place = |matrix| {
        let bytes = bytemuck::bytes_of(matrix);
        if bytes != last.0 {
            let add = || {
                table.push(PulseCovariance::new(matrix));
                table.len() as u32 - 1
            };
            last = (bytes, *known.entry(Key(bytes)).or_insert_with(add));
        }
        last.1
    };
    let places = matrices.into_iter().map(place).collect();
    (table.into(), places)
}
