//! Hits as collections of the output.

use hitforge_kernels::ecal::hit::{HitColumns, UncalibratedColumns};
use hitforge_kernels::ecal::multifit::Fit;
use hitforge_kernels::ecal::time::Time;
use hitforge_runtime::{Buffer, Collections, Queue};

use crate::Result;
use crate::ecal::coordinates::crystal_columns;
use crate::ecal::{DigiOrder, Digis};

/// The hits of a batch, on the device.
pub struct Hits {
    /// Where each hit is: in the order of [`Digis`].
    pub order: DigiOrder,
    /// Their values.
    pub columns: Buffers,
}

/// The memory of [`HitColumns`].
#[allow(missing_docs, reason = "the fields are those of `HitColumns`")]
pub struct Buffers {
    pub ids: Buffer<u32>,
    pub energies: Buffer<f32>,
    pub energy_errors: Buffer<f32>,
    pub times: Buffer<f32>,
    pub time_errors: Buffer<f32>,
    pub chi2: Buffer<f32>,
    pub flags: Buffer<u32>,
    pub status_flags: Buffer<u32>,
    pub quality: Buffer<u32>,
    pub extra: Buffer<u32>,
}

impl Buffers {
    pub(super) fn new(queue: &Queue, hits: usize) -> Result<Self> {
        Ok(Self {
            ids: queue.scratch(hits)?,
            energies: queue.scratch(hits)?,
            energy_errors: queue.scratch(hits)?,
            times: queue.scratch(hits)?,
            time_errors: queue.scratch(hits)?,
            chi2: queue.scratch(hits)?,
            flags: queue.scratch(hits)?,
            status_flags: queue.scratch(hits)?,
            quality: queue.scratch(hits)?,
            extra: queue.scratch(hits)?,
        })
    }

    pub(super) fn write(&mut self) -> HitColumns<'_> {
        HitColumns {
            ids: self.ids.write(),
            energies: self.energies.write(),
            energy_errors: self.energy_errors.write(),
            times: self.times.write(),
            time_errors: self.time_errors.write(),
            chi2: self.chi2.write(),
            flags: self.flags.write(),
            status_flags: self.status_flags.write(),
            quality: self.quality.write(),
            extra: self.extra.write(),
        }
    }
}

impl Hits {
    /// Adds `RecHitEB` and `RecHitEE`.
    pub fn add_to(self, queue: &Queue, out: &mut Collections) -> Result<()> {
        let hits = self.columns;
        let columns = crystal_columns(queue, hits.ids)?
            .with("energy", hits.energies)
            .with("energyError", hits.energy_errors)
            .with("time", hits.times)
            .with("timeError", hits.time_errors)
            .with("chi2", hits.chi2)
            .with("flags", hits.flags)
            .with("statusFlags", hits.status_flags)
            .with("quality", hits.quality)
            .with("extra", hits.extra);
        out.add(&["RecHitEB", "RecHitEE"], self.order.offsets, columns);
        Ok(())
    }
}

/// Adds `UncalibEB` and `UncalibEE`, with a row for each digi.
pub fn add_uncalibrated(
    queue: &Queue,
    digis: &Digis,
    fits: &Buffer<Fit>,
    times: &Buffer<Time>,
    out: &mut Collections,
) -> Result<()> {
    let rows = digis.len();
    let (floats, words) = (|| queue.scratch::<f32>(rows), || queue.scratch::<u32>(rows));
    let (mut ids, mut flags, mut quality) = (words()?, words()?, words()?);
    let (mut amplitude, mut amplitude_error, mut pedestal, mut chi2) =
        (floats()?, floats()?, floats()?, floats()?);
    let (mut jitter, mut jitter_error, mut uncorrected_jitter) = (floats()?, floats()?, floats()?);
    let (mut out_of_time_amplitudes, mut code) = (queue.scratch(rows)?, queue.scratch(rows)?);
    let kernel = UncalibratedColumns {
        crystals: digis.crystals.read(),
        fits: fits.read(),
        times: times.read(),
        ids: ids.write(),
        amplitude: amplitude.write(),
        amplitude_error: amplitude_error.write(),
        out_of_time_amplitudes: out_of_time_amplitudes.write(),
        pedestal: pedestal.write(),
        chi2: chi2.write(),
        jitter: jitter.write(),
        jitter_error: jitter_error.write(),
        uncorrected_jitter: uncorrected_jitter.write(),
        code: code.write(),
        flags: flags.write(),
        quality: quality.write(),
    };
    queue.launch(rows, kernel)?;
    let columns = crystal_columns(queue, ids)?
        .with("amplitude", amplitude)
        .with("amplitudeError", amplitude_error)
        .with("outOfTimeAmplitudes", out_of_time_amplitudes)
        .with("pedestal", pedestal)
        .with("chi2", chi2)
        .with("jitter", jitter)
        .with("jitterError", jitter_error)
        .with("uncorrectedJitter", uncorrected_jitter)
        .with("aux", code)
        .with("flags", flags)
        .with("quality", quality);
    out.add(&["UncalibEB", "UncalibEE"], queue.copy(&digis.order.host_offsets)?, columns);
    Ok(())
}
