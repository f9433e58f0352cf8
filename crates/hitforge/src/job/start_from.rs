//! Whether a job starts from RAW data or from digis.

use hitforge_raw::{Batch, Cause, Error, Format, Handle, Input, Loader, products};

use super::Job;

impl Job {
    /// Whether it asks for digis, or has only outputs as its inputs.
    pub(super) fn must_start_from_digis(&self) -> bool {
        self.from_digis
            || !self.products.is_empty()
            || self.inputs.iter().all(|input| input.format.is_table())
    }

    /// Whether the first EDM file has digis and no RAW data to reconstruct. Where the job's `loader` shows such data,
    /// no file is opened a second time, which on a server is slow.
    pub(super) fn has_only_digis(&self, loader: Option<&mut Loader>) -> bool {
        let mut others = self.inputs.iter().filter(|input| !input.format.is_table());
        if self.reading.raw_label.is_some() || others.clone().any(|input| input.format != Format::Root) {
            return false;
        }
        if loader.and_then(Loader::peek).is_some_and(|event| self.has_feds(event).unwrap_or(false)) {
            return false;
        }
        // A file that cannot be read is for the job itself to report.
        let first = others.find_map(|input| Some((input, products::has_digis(input).ok()?)));
        first.is_some_and(|(input, has_digis)| has_digis && self.lacks_feds(input))
    }

    /// A stream of digis may keep the FEDs of the trigger alone.
    fn lacks_feds(&self, input: &Input) -> bool {
        match self.first_event(input).map(|event| self.has_feds(&event?)) {
            Some(Ok(has_feds)) => !has_feds,
            Some(Err(error)) => matches!(error.cause, Cause::NoRaw(_)),
            None => false,
        }
    }

    fn has_feds(&self, event: &Handle) -> Result<bool, Error> {
        let mut batch = Batch::new();
        event.load(&mut batch)?;
        Ok(self.reconstruction.has_data_in(&mut batch))
    }
}
