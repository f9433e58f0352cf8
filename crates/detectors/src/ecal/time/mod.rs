//! The time of each pulse. [`hitforge_kernels::ecal::time`] has the physics.

mod config;

use std::sync::Arc;

pub use config::{Config, Method, PartConfig};
use hitforge_conditions::ecal::{
    Part, SampleMask, TimeBias, TimeCalibration, TimeCalibrationCc, TimeOffset, TimeOffsetCc,
};
use hitforge_conditions::{Kind, Snapshot};
use hitforge_kernels::ecal::multifit::{Channels, Fit};
pub use hitforge_kernels::ecal::time::Time;
use hitforge_kernels::ecal::time::{
    CorrelationTime, CountRatioDigis, RatioPart, RatioTime, Search, Timing, Window,
};
use hitforge_kernels::ecal::{CRYSTALS, Frame};
use hitforge_kernels::worklist::Bins;
use hitforge_runtime::{Buffer, HostArray, Queue};

use super::multifit::Fitter;
use crate::{Error, Result};

/// The timing methods' constants, as plain arrays. Pairs are for the barrel and the endcaps.
#[derive(Clone, Copy, Debug)]
pub struct Constants<'a> {
    /// The method's calibration plus its offset, in ns: for each of the fitter's channels, or one for all. They decide
    /// only the out-of-time flag.
    pub shifts: &'a [f32],
    /// The samples that the ratio method uses, as CMSSW's masks: sample 0 is bit 9.
    pub sample_masks: [u16; 2],
    /// What the ratio method adds to a time: rising amplitudes in ADC counts, each with its shift in ns.
    pub bias: [&'a [[f32; 2]]; 2],
}

impl Default for Constants<'_> {
    /// Every sample, and no correction.
    fn default() -> Self {
        Self { shifts: &[0.0], sample_masks: [u16::MAX; 2], bias: [&[]; 2] }
    }
}

/// A timing method with its settings and constants. Threads can share it.
pub struct Timer {
    method: Method,
    shifts: Arc<[f32]>,
    windows: Arc<[Window]>,
    ratio: Arc<[RatioPart]>,
    bias: [Arc<[[f32; 2]]>; 2],
    search: Search,
}

impl Method {
    /// The records that calibrate its times. With no method, the ratio method's are all that a hit's time consists of.
    pub fn calibration_records(self) -> [Kind; 2] {
        match self {
            Self::None | Self::Ratio => [Kind::of::<TimeCalibration>(), Kind::of::<TimeOffset>()],
            Self::CrossCorrelation => [Kind::of::<TimeCalibrationCc>(), Kind::of::<TimeOffsetCc>()],
        }
    }

    pub fn records(self) -> Vec<Kind> {
        match self {
            Self::None => Vec::new(),
            Self::Ratio => {
                [self.calibration_records(), [Kind::of::<SampleMask>(), Kind::of::<TimeBias>()]].concat()
            }
            Self::CrossCorrelation => self.calibration_records().to_vec(),
        }
    }

    /// Its calibration plus its offset by dense index, and NaN for a crystal that has none.
    pub(super) fn shifts(self, snapshot: &Snapshot) -> hitforge_conditions::Result<Arc<[f32]>> {
        struct Shifts(Arc<[f32]>);
        let build = |snapshot: &Snapshot| {
            let (calibration, offsets) = match self {
                Self::None | Self::Ratio => {
                    (snapshot.get::<TimeCalibration>()?, snapshot.get::<TimeOffset>()?)
                }
                Self::CrossCorrelation => {
                    (snapshot.get::<TimeCalibrationCc>()?, snapshot.get::<TimeOffsetCc>()?)
                }
            };
            let (mut shifts, offsets) = (vec![f32::NAN; CRYSTALS], offsets.parts());
            for (id, shift) in calibration.iter() {
                shifts[id.index()] = shift + offsets[Part::of(id) as usize];
            }
            Ok(Shifts(shifts.into()))
        };
        Ok(snapshot.derive(self, build)?.0.clone())
    }
}

impl Timer {
    /// A timer for the channels that `constants` describes.
    pub fn new(config: &Config, constants: &Constants) -> Result<Self> {
        config.validate()?;
        if constants.shifts.is_empty() || !constants.shifts.iter().all(|shift| shift.is_finite()) {
            return Err(Error::argument(
                "shifts",
                "must be finite: give one for each channel, or one for all",
            ));
        }
        for curve in constants.bias {
            if !curve.is_sorted_by(|a, b| a[0] <= b[0])
                || !curve.as_flattened().iter().all(|value| value.is_finite())
            {
                return Err(Error::argument("the time bias", "must be finite, and its amplitudes must rise"));
            }
        }
        let [barrel_mask, endcap_mask] = constants.sample_masks;
        Ok(Self {
            method: config.method,
            shifts: constants.shifts.into(),
            windows: [config.window(&config.barrel), config.window(&config.endcap)].into(),
            ratio: [config.barrel.ratio(barrel_mask), config.endcap.ratio(endcap_mask)].into(),
            bias: constants.bias.map(Arc::from),
            search: config.search(),
        })
    }

    /// A timer for the whole ECAL, whose channels are the crystals by dense index.
    pub fn from_conditions(config: &Config, snapshot: &Snapshot) -> Result<Self> {
        snapshot.require(&config.method.records())?;
        let mut timer = if config.method == Method::Ratio {
            let curves = snapshot.get::<TimeBias>()?;
            let [barrel, endcap] = curves.0.each_ref().map(|curve| {
                curve
                    .amplitudes
                    .iter()
                    .zip(&curve.shifts)
                    .map(|(&amplitude, &shift)| [amplitude, shift])
                    .collect::<Vec<_>>()
            });
            let sample_masks = snapshot.get::<SampleMask>()?.parts();
            Self::new(config, &Constants { sample_masks, bias: [&barrel, &endcap], ..Constants::default() })?
        } else {
            Self::new(config, &Constants::default())?
        };
        if config.method != Method::None {
            timer.shifts = config.method.shifts(snapshot)?;
        }
        Ok(timer)
    }

    /// Times digis that are on the device and fitted, and leaves the results there. It does not wait for a GPU.
    pub fn time(&self, queue: &Queue, channels: Channels, fits: &Buffer<Fit>) -> Result<Buffer<Time>> {
        if self.method == Method::None {
            return Ok(queue.zeroed(fits.len())?);
        }
        let mut times = queue.scratch(fits.len())?;
        let (shifts, windows) = (queue.resident(&self.shifts)?, queue.resident(&self.windows)?);
        let timing = Timing { channels, fits: fits.read(), shifts, windows, times: times.write() };
        if self.method == Method::Ratio {
            let (barrel_bias, endcap_bias) = (queue.resident(&self.bias[0])?, queue.resident(&self.bias[1])?);
            let (order, parts) = (ratio_order(queue, channels, fits.len())?, queue.resident(&self.ratio)?);
            let kernel = RatioTime { timing, order: order.read(), parts, barrel_bias, endcap_bias };
            queue.launch(fits.len(), kernel)?;
        } else {
            queue.launch(fits.len(), CorrelationTime { timing, search: self.search })?;
        }
        Ok(times)
    }

    /// Fits and times frames from the host, which come from the channels in turn and begin again after the last.
    pub fn time_frames(
        &self,
        queue: &Queue,
        fitter: &Fitter,
        frames: &[Frame],
    ) -> Result<(HostArray<Fit>, HostArray<Time>)> {
        let (shifts, channels) = (self.shifts.len(), fitter.crystals().len());
        if shifts != 1 && shifts != channels {
            let expected = format!("constants for {channels} channels: give one for each, or one for all");
            return Err(Error::Count { found: shifts, what: "time shifts", expected });
        }
        let (rows, frames) = (fitter.rows(queue, frames.len())?, queue.copy(frames)?);
        let fits = fitter.fit(queue, &frames, &rows)?;
        let times = self.time(queue, fitter.channels(queue, &frames, &rows)?, &fits)?;
        let (fits, times) = (queue.download(fits)?, queue.download(times)?);
        Ok((fits.wait()?, times.wait()?))
    }
}

/// The digis in the order in which the ratio method is fastest.
fn ratio_order(queue: &Queue, channels: Channels, digis: usize) -> Result<Buffer<u32>> {
    let launch = |bins: Bins| queue.launch(digis, CountRatioDigis { channels, bins });
    Ok(queue.sort(digis, CountRatioDigis::bins(digis), launch)?)
}
