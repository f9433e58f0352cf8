//! Whether a job starts from RAW data or from digis.

use hitforge_raw::{Batch, Cause, Format, Input, Options, Reader, products};

use super::Job;

impl Job {
    /// EDM files give their digis if those were asked for, or if the first has digis and no RAW data to reconstruct.
    pub(super) fn starts_from_digis(&self) -> bool {
        let mut others = self.inputs.iter().filter(|input| !input.format.is_table()).peekable();
        if self.from_digis || !self.products.is_empty() || others.peek().is_none() {
            return true;
        }
        if self.reading.raw_label.is_some() || others.clone().any(|input| input.format != Format::Root) {
            return false;
        }
        // A file that cannot be read is for the job itself to report.
        let first = others.find_map(|input| Some((input, products::has_digis(input).ok()?)));
        first.is_some_and(|(input, has_digis)| has_digis && self.lacks_feds(input))
    }

    /// A stream of digis may keep the FEDs of the trigger alone.
    fn lacks_feds(&self, input: &Input) -> bool {
        let mut batch = Batch::new();
        let first =
            Reader::new(vec![input.clone()], Options::default()).ok().and_then(|mut reader| reader.next());
        match first.map(|event| event?.load(&mut batch)) {
            Some(Ok(())) => {
                let detectors = &self.reconstruction.settings().detectors;
                !batch.fragments().iter().any(|fragment| detectors.iter().any(|own| own.reads(fragment.fed)))
            }
            Some(Err(error)) => matches!(error.cause, Cause::NoRaw(_)),
            None => false,
        }
    }
}
