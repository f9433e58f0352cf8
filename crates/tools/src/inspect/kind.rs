//! The kinds of fault that an inspection reports: those of the unpackers, and a few of its own.

use hitforge_kernels::fault::{self, Origin, Severity};

/// Errors sort first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Kind {
    pub severity: Severity,
    pub detector: Origin,
    pub name: &'static str,
    pub cause: &'static str,
}

impl Kind {
    pub const EVENT_CHECKSUM: Self = Self::own(
        Severity::Error,
        "EventChecksum",
        "The event's bytes are not those that were written, so no job takes it. Its other faults tell in which FED.",
    );
    pub const FED_MISSING: Self = Self::own(
        Severity::Error,
        "FedMissing",
        "Other events of the run have this FED, and this one has not.",
    );
    pub const TTS_STATE: Self = Self::own(
        Severity::Warning,
        "TtsState",
        "The FED's throttling (TTS) state is out of sync, error, disconnected or invalid.",
    );
    pub const TTS_THROTTLING: Self = Self::own(
        Severity::Warning,
        "TtsThrottling",
        "The FED's throttling (TTS) state is overflow warning or busy: it asks for fewer triggers.",
    );

    const fn own(severity: Severity, name: &'static str, cause: &'static str) -> Self {
        Self { severity, detector: Origin::Daq, name, cause }
    }
}

impl From<fault::Kind> for Kind {
    fn from(kind: fault::Kind) -> Self {
        let own = kind.describe();
        Self { severity: own.severity, detector: kind.origin(), name: own.name, cause: own.meaning }
    }
}

/// The name of a state of the trigger throttling system, and the fault that it is.
///
/// The codes are those of `FEDTTSBits` in `EventFilter/SiStripRawToDigi/interface/SiStripFEDBufferComponents.h`
/// (francescobrivio/BeamSpot 55ed5498ff47), whose 0x12 for an error can only mean 12. It calls 0 disconnected too, but
/// many sound FEDs never fill the field.
pub(super) fn throttle_state(code: u8) -> (&'static str, Option<Kind>) {
    match code {
        0 => ("not set", None),
        8 => ("ready", None),
        1 => ("overflow warning", Some(Kind::TTS_THROTTLING)),
        4 => ("busy", Some(Kind::TTS_THROTTLING)),
        2 => ("out of sync", Some(Kind::TTS_STATE)),
        12 => ("error", Some(Kind::TTS_STATE)),
        15 => ("disconnected", Some(Kind::TTS_STATE)),
        _ => ("invalid", Some(Kind::TTS_STATE)),
    }
}
