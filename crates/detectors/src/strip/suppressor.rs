//! The zero suppression of APVs that were sent whole. Its table is built only when there is one.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use hitforge_conditions::strip::{self as records, Apv, StripSet};
use hitforge_conditions::{Snapshot, Table};
use hitforge_kernels::fault::Fault;
use hitforge_kernels::strip::apv::Values;
use hitforge_kernels::strip::calibration::WEIGHT_STRIDE;
use hitforge_kernels::strip::digi::Spans;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::suppression::{BAD, MAX_NOISE_TENTHS, Rules, Suppression};
use hitforge_kernels::strip::whole_apvs::SuppressStripDigis;
use hitforge_kernels::strip::{APV_STRIPS, MAX_APVS};
use hitforge_runtime::{FaultLog, Queue};

use super::constants::placed;
use super::digis::Unsuppressed;
use super::{Config, Digis, Modules};
use crate::Result;

pub(super) struct Suppressor {
    noise: Arc<Noise>,
    rules: Rules,
}

/// The records from which [`Suppression::noise`] is made.
struct Noise {
    modules: Modules,
    tenths: Arc<Table<Apv, [u16; APV_STRIPS]>>,
    bad: StripSet,
    table: OnceLock<Arc<[Values]>>,
}

/// Neighbouring events of a batch that have the same pedestals, or none.
pub(super) struct Stretch {
    pub events: Range<usize>,
    pub pedestals: Option<Arc<[Values]>>,
}

impl Suppressor {
    pub fn new(config: &Config, snapshot: &Snapshot) -> Result<Self> {
        let noise = snapshot.derive((), |snapshot| {
            Ok(Noise {
                modules: Modules::new(snapshot)?,
                tenths: snapshot.get::<records::Noise>()?,
                bad: StripSet::all_bad(snapshot)?,
                table: OnceLock::new(),
            })
        })?;
        Ok(Self { noise, rules: config.rules() })
    }

    pub fn view<'a>(&'a self, queue: &Queue, stretch: &'a Stretch) -> Result<Suppression<'a>> {
        let pedestals = stretch.pedestals.as_ref().map(|table| queue.resident(table)).transpose()?;
        Ok(Suppression {
            noise: queue.resident(self.noise.table.get_or_init(|| self.noise.build()))?,
            pedestals: pedestals.unwrap_or_default(),
            rules: self.rules,
        })
    }

    /// Suppresses what is not yet. The `stretches` must cover the batch, unless there are none and so no pedestals.
    pub fn run(
        &self,
        queue: &Queue,
        digis: &mut Digis,
        stretches: &[Stretch],
        log: &mut FaultLog,
    ) -> Result<()> {
        let unsuppressed = std::mem::take(&mut digis.unsuppressed);
        if !unsuppressed.has_raw() && !unsuppressed.has_hybrid {
            return Ok(());
        }
        let without_pedestals = [Stretch { events: 0..digis.events, pedestals: None }];
        for stretch in if stretches.is_empty() { &without_pedestals } else { stretches } {
            let spans = stretch.spans(digis.spans);
            let kernel = SuppressStripDigis {
                suppression: self.view(queue, stretch)?,
                spans: digis.spans,
                first_span: spans.start as u32,
                starts: digis.starts.read(),
                digis: digis.digis.write(),
                lens: digis.lens.write(),
                log: log.view(),
            };
            queue.launch(spans.len(), kernel)?;
            stretch.report_lack(&unsuppressed, log);
        }
        Ok(())
    }
}

impl Noise {
    fn build(&self) -> Arc<[Values]> {
        let mut shared =
            by_place(&self.modules, &self.tenths, 0, |tenths| tenths.min(MAX_NOISE_TENTHS) as i16);
        let table = Arc::make_mut(&mut shared);
        for (id, strips) in self.bad.iter() {
            let Some(module) = self.modules.find(id.raw()) else { continue };
            for strip in usize::from(strips.start)..strips.end.min(self.modules.strips[module]).into() {
                table[module * MAX_APVS + strip / APV_STRIPS][strip % APV_STRIPS] |= BAD;
            }
        }
        shared
    }
}

impl Stretch {
    pub fn spans(&self, spans: Spans) -> Range<usize> {
        self.events.start * spans.per_event()..self.events.end * spans.per_event()
    }

    /// Reports its events whose virgin raw strips had no pedestals.
    pub fn report_lack(&self, unsuppressed: &Unsuppressed, log: &mut FaultLog) {
        let lacks = |event: &&usize| self.pedestals.is_none() && self.events.contains(event);
        for &event in unsuppressed.virgin_raw.iter().filter(lacks) {
            log.report(Fault::new(StripKind::VirginRawMode, event as u32, Fault::NO_FED));
        }
    }
}

/// A record as a table of a [`Suppression`]. The APVs that it lacks are all `absent`.
pub(super) fn by_place(
    modules: &Modules,
    record: &Table<Apv, [u16; APV_STRIPS]>,
    absent: i16,
    convert: impl Fn(u16) -> i16,
) -> Arc<[Values]> {
    let mut shared: Arc<[_]> =
        std::iter::repeat_n([absent; APV_STRIPS], modules.det_ids.len() * MAX_APVS).collect();
    let table = Arc::make_mut(&mut shared);
    for (place, values) in placed(modules, record) {
        let own = &mut table[place / WEIGHT_STRIDE * MAX_APVS + place % WEIGHT_STRIDE];
        for strip in 0..APV_STRIPS {
            own[strip] = convert(values[strip]);
        }
    }
    shared
}
