//! Shows a record and where it came from, for `hitforge conditions show`.

use std::collections::HashMap;
use std::fmt::Display;

use hitforge_kernels::clock::split;

use crate::listing::Line;
use crate::validity::Span;
use crate::{Error, Field, Kind, Listing, Moment, Result, Snapshot, Sources, Validity};

impl Sources {
    /// The moment at which to show a record. What is not given is taken from the record, if it has no choice.
    pub fn moment_of(&self, kind: Kind, lumi: Option<[u32; 2]>, time: Option<u64>) -> Result<Moment> {
        let only = |axis: fn(&Validity) -> Span, by_time| {
            self.layers(kind).iter().try_fold(0, |latest, layer| {
                let intervals = layer.overlapping(Validity::ALWAYS, 2)?;
                let mut starts = intervals.iter().map(|(validity, _)| axis(validity).first);
                let first = starts.next().unwrap_or(0);
                if starts.any(|other| other != first) {
                    return Err(Error::Ambiguous { record: kind.name, by_time });
                }
                Ok(first.max(latest))
            })
        };
        let [run, lumi] = lumi.map_or_else(|| only(|own| own.lumis, false).map(split), Ok)?;
        Ok(Moment { run, lumi, time: Some(time.map_or_else(|| only(|own| own.times, true), Ok)?) })
    }
}

impl Snapshot {
    /// Gives `print` a record as the lines of a text table, with the source that won each channel.
    ///
    /// Each of `picks` is a raw id, or the leading fields of a key joined by commas, such as
    /// `-85,1,0`. With none, every channel is shown.
    pub fn show(&self, kind: Kind, picks: &[String], print: &mut dyn FnMut(&dyn Display)) -> Result<()> {
        let loaded = self.loaded(kind)?;
        let provenance = &loaded.provenance;
        print(&format_args!("# {}: {}", kind.name, kind.about));
        for (index, origin) in provenance.origins.iter().enumerate() {
            let role = if index == 0 { "from" } else { "patched by" };
            let nominal = if origin.nominal && origin.source != "nominal" { " (nominal)" } else { "" };
            print(&format_args!("# {role} {}{nominal}, SHA-1 {}", origin.source, origin.sha1));
        }
        print(&format_args!("# valid: {}", provenance.validity));
        if let Some(warning) = &provenance.warning {
            print(&format_args!("# warning: {warning}"));
        }
        let winners =
            if provenance.origins.len() > 1 { self.patched_channels(kind)? } else { HashMap::new() };
        let mut found = vec![false; picks.len()];
        let mut sink = |line: Line| match line {
            Line::Comment(text) => print(&format_args!("# {text}")),
            Line::Channel { id, key, values } => {
                let key = key.to_string();
                let mut shown = picks.is_empty();
                for (_, found) in picks.iter().zip(&mut found).filter(|(pick, _)| is_picked(pick, id, &key)) {
                    (*found, shown) = (true, true);
                }
                if shown && winners.is_empty() {
                    print(&format_args!("{key} {values}"));
                } else if shown {
                    let winner = &provenance.origins[winners.get(&key).copied().unwrap_or(0)];
                    print(&format_args!("{key} {values} # {}", winner.source));
                }
            }
        };
        (kind.list)(&*loaded.data, &mut Listing { sink: &mut sink });
        match picks.iter().zip(found).find(|(_, found)| !found) {
            Some((pick, _)) => {
                Err(Error::Inconsistent(format!("{provenance} has nothing for channel {pick}")))
            }
            None => Ok(()),
        }
    }

    /// For the key of each channel that was patched, the number of the last source that has it.
    fn patched_channels(&self, kind: Kind) -> Result<HashMap<String, usize>> {
        let mut winners = HashMap::new();
        for (index, part) in self.parts(kind).enumerate().skip(1) {
            let mut sink = |line: Line| {
                if let Line::Channel { key, .. } = line {
                    winners.insert(key.to_string(), index);
                }
            };
            (kind.list)(&*part?.data, &mut Listing { sink: &mut sink });
        }
        Ok(winners)
    }
}

fn is_picked(pick: &str, id: u32, key: &str) -> bool {
    let mut fields = key.split(' ');
    let mut wanted = pick.split([',', ' ']).filter(|field| !field.is_empty());
    <u32 as Field>::parse(pick) == Some(id)
        || wanted.all(|field| fields.next().is_some_and(|own| own.eq_ignore_ascii_case(field)))
}
