//! A record written out as text, one line per channel.

use std::collections::HashMap;
use std::fmt::Display;

use crate::column::own_name;
use crate::validity::{Span, split};
use crate::{Error, Kind, Moment, Result, Snapshot, Sources, Validity};

/// Receives the lines of a record, in a form that its text reader takes back.
pub struct Listing<'a> {
    sink: &'a mut dyn FnMut(Line<'_>),
}

enum Line<'a> {
    Comment(&'a dyn Display),
    Channel { id: u32, key: &'a dyn Display, values: &'a dyn Display },
}

impl Listing<'_> {
    /// Names the columns of the lines that follow.
    pub fn header<S: AsRef<str>>(&mut self, names: &[S]) {
        let names: Vec<_> = names.iter().map(|name| own_name(name.as_ref())).collect();
        self.comment(names.join(" "));
    }

    /// Adds a line that starts with `#`.
    pub fn comment(&mut self, text: impl Display) {
        (self.sink)(Line::Comment(&text));
    }

    /// Adds a channel: its raw id, the fields that name it, and its values.
    ///
    /// The user picks a channel by the id or by the leading fields of the key. Lines that are not
    /// picked are never formatted.
    pub fn channel(&mut self, id: u32, key: impl Display, values: impl Display) {
        (self.sink)(Line::Channel { id, key: &key, values: &values });
    }
}

impl Sources {
    /// The moment at which to show a record. What is not given is taken from the record, if it has no choice.
    pub fn moment_of(&self, kind: Kind, lumi: Option<[u32; 2]>, time: Option<u64>) -> Result<Moment> {
        let only = |axis: fn(&Validity) -> Span, option: &str| {
            self.layers(kind).iter().try_fold(0, |latest, layer| {
                let mut starts = layer.intervals.iter().map(|(validity, _)| axis(validity).first);
                let first = starts.next().unwrap_or(0);
                if starts.any(|other| other != first) {
                    let (name, count) = (kind.name, layer.intervals.len());
                    return Err(Error::Inconsistent(format!(
                        "{name} has {count} intervals; choose one with {option}"
                    )));
                }
                Ok(first.max(latest))
            })
        };
        let [run, lumi] = lumi.map_or_else(|| only(|own| own.lumis, "--run").map(split), Ok)?;
        Ok(Moment { run, lumi, time: Some(time.map_or_else(|| only(|own| own.times, "--time"), Ok)?) })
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
            (kind.list)(&*part?.0, &mut Listing { sink: &mut sink });
        }
        Ok(winners)
    }
}

fn is_picked(pick: &str, id: u32, key: &str) -> bool {
    let mut fields = key.split(' ');
    let mut wanted = pick.split([',', ' ']).filter(|field| !field.is_empty());
    <u32 as crate::Field>::parse(pick) == Some(id)
        || wanted.all(|field| fields.next().is_some_and(|own| own.eq_ignore_ascii_case(field)))
}
