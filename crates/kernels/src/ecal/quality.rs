//! The bits of a hit's `quality`: what hitforge knows about a hit, and CMSSW's flags have no place for.

/// The amplitude is not the result of the multifit: it is from the weights method, or from the peak sample.
pub const NOT_FITTED: u32 = 1 << 0;
/// The fit stopped at its limit of iterations, or its covariance was not positive definite.
pub const NOT_CONVERGED: u32 = 1 << 1;
/// The amplitude's error is only an estimate: CMSSW's method has no finite result, or not a precise one.
pub const ERROR_ESTIMATED: u32 = 1 << 2;
/// A value that was not finite was replaced by 0, or one too large for `extra` by the largest that fits.
pub const VALUE_REPLACED: u32 = 1 << 3;
/// The laser measurements give no usable correction at the event's time, so it is 1.
pub const LASER_FALLBACK: u32 = 1 << 4;
pub const NO_TIME: u32 = 1 << 5;
/// No sample has gain 12, not even before the pulse: the amplifier is stuck in a low gain, and the amplitude is no energy.
pub const STUCK_GAIN: u32 = 1 << 6;
/// Cross-correlation ended at the edge of its range, so the time is only a limit.
pub const TIME_AT_EDGE: u32 = 1 << 7;
