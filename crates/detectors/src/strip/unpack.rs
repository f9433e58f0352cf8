//! From fragments to digis.

use hitforge_kernels::strip::digi::Quad;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::index::MeasureStripSpans;
use hitforge_kernels::strip::short_cuts::quads::UnpackStripModules;
use hitforge_kernels::strip::unpack::UnpackStripChannels;
use hitforge_kernels::strip::whole_apvs::SuppressStripChannels;
use hitforge_runtime::{FaultLog, Queue};

use super::digis::Unsuppressed;
use super::index::Index;
use super::suppressor::{Stretch, Suppressor};
use super::{Cabling, Config, Digis};
use crate::Result;
use crate::chain::Raw;

pub fn unpack(
    queue: &Queue,
    raw: &Raw,
    cabling: &Cabling,
    config: &Config,
    log: &mut FaultLog,
) -> Result<Digis> {
    Index::new(queue, raw, cabling, config.policy(), log)?.digis(queue, log)
}

impl Index<'_> {
    /// The digis as the FEDs sent them.
    pub(super) fn digis(&self, queue: &Queue, log: &mut FaultLog) -> Result<Digis> {
        let mut digis = self.make_room(queue)?;
        if self.spans.are_modules() {
            let kernel = UnpackStripModules {
                words: self.raw.words(),
                slots: self.slots.read(),
                starts: digis.starts.read(),
                digis: digis.digis.write(),
                lens: digis.lens.write(),
            };
            queue.launch(self.span_count(), kernel)?;
        }
        queue.launch(self.span_count(), self.kernel(queue, &mut digis, log)?)?;
        digis.unsuppressed =
            Unsuppressed { has_hybrid: self.has_hybrid(queue, log)?, ..self.unsuppressed.clone() };
        Ok(digis)
    }

    /// The same, with the virgin and processed raw channels suppressed. The `stretches` must cover the batch.
    pub(super) fn suppressed_digis(
        &self,
        queue: &Queue,
        suppressor: &Suppressor,
        stretches: &[Stretch],
        log: &mut FaultLog,
    ) -> Result<Digis> {
        let mut digis = self.make_room(queue)?;
        for stretch in stretches {
            let spans = stretch.spans(self.spans);
            let kernel = SuppressStripChannels {
                unpack: self.kernel(queue, &mut digis, log)?,
                suppression: suppressor.view(queue, stretch)?,
                first_span: spans.start as u32,
            };
            queue.launch(spans.len(), kernel)?;
            stretch.report_lack(&self.unsuppressed, log);
        }
        digis.unsuppressed.has_hybrid = self.has_hybrid(queue, log)?;
        Ok(digis)
    }

    fn make_room(&self, queue: &Queue) -> Result<Digis> {
        let (spans, count) = (self.spans, self.span_count());
        let mut starts = queue.scratch(count + 1)?;
        queue.launch(count, MeasureStripSpans { spans, slots: self.slots.read(), room: starts.write() })?;
        queue.prefix_sum(&mut starts)?;
        Ok(Digis {
            modules: self.cabling.modules.clone(),
            spans,
            events: self.raw.batch.len(),
            // The channels lie within the fragments. That bound spares a wait for their sum.
            digis: queue.scratch(self.bytes + Quad::LEN * count)?,
            starts,
            lens: queue.scratch(count)?,
            unsuppressed: Unsuppressed::default(),
            common_modes: None,
        })
    }

    fn kernel<'k>(
        &'k self,
        queue: &Queue,
        digis: &'k mut Digis,
        log: &'k mut FaultLog,
    ) -> Result<UnpackStripChannels<'k>> {
        Ok(UnpackStripChannels {
            words: self.raw.words(),
            fragments: self.fragments.read(),
            cabling: self.cabling.view(queue)?,
            policy: self.policy,
            spans: self.spans,
            slots: self.slots.read(),
            starts: digis.starts.read(),
            digis: digis.digis.write(),
            lens: digis.lens.write(),
            log: log.view(),
        })
    }

    /// In the mode that is not lite, each channel has its own packing. So only the decoder can tell.
    fn has_hybrid(&self, queue: &Queue, log: &FaultLog) -> Result<bool> {
        Ok(self.unsuppressed.has_hybrid && log.counted(queue, StripKind::HybridChannels)? > 0)
    }
}
