//! A report as text for people.

use std::fmt;

use chrono::DateTime;
use hitforge::FaultGroup;

use super::{Report, Run};
use crate::ranges::{ranges, spans};

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for file in &self.files {
            writeln!(f, "{}: {}; {} bytes", file.path, file.format, file.bytes)?;
            file.history.iter().try_for_each(|process| writeln!(f, "  Process {process}"))?;
        }
        for lost in &self.lost {
            writeln!(f, "ATTENTION: {lost}")?;
        }
        if let [first, ..] = &self.missing_picks[..] {
            writeln!(f, "Picked events not found: {}; the first is {first}", self.missing_picks.len())?;
        }
        writeln!(f, "Events: {}; FEDs: {}; FED bytes: {}", self.events, self.feds.len(), self.fed_bytes)?;
        for run in &self.runs {
            writeln!(f, "{run}")?;
        }
        self.write_subdetectors(f)?;
        self.write_faults(f)
    }
}

impl Report {
    fn write_subdetectors(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.subdetectors.is_empty() {
            writeln!(
                f,
                "\n{:<12}{:>5}{:>13}{:>10}  FED ids and readout modes",
                "Subdetector", "FEDs", "Bytes/event", "Largest"
            )?;
        }
        for own in &self.subdetectors {
            let name = own.name;
            let feds = own.feds.len();
            let mean = own.bytes / self.events;
            let ids = spans(&ranges(own.feds.iter().copied()));
            writeln!(f, "{name:<12}{feds:>5}{mean:>13}{:>10}  {ids}", own.largest_fragment)?;
            for (mode, fragments) in &own.modes {
                writeln!(f, "{:42}{mode}: {fragments} of {} fragments", "", own.fragments)?;
            }
        }
        Ok(())
    }

    fn write_faults(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "\nFaults: {}", self.fault_count)?;
        for kind in &self.fault_kinds {
            let group = FaultGroup { events: kind.events, feds: kind.feds.clone() };
            write!(
                f,
                "\n  {}: {} {}, {} {group}\n    {}",
                kind.severity, kind.detector, kind.kind, kind.count, kind.cause
            )?;
        }
        if !self.faults.is_empty() {
            write!(f, "\n\n{:<26}{:>5}{:>9}{:>13}  Fault", "Event", "FED", "Byte", "File offset")?;
        }
        for fault in &self.faults {
            let event = hitforge_raw::EventId::new(fault.run, fault.lumi, fault.event).to_string();
            let fed = fault.fed.map_or("?".into(), |fed| fed.to_string());
            let offset = fault.file_offset.map_or("-".into(), |offset| offset.to_string());
            write!(
                f,
                "\n{event:<26}{fed:>5}{:>9}{offset:>13}  {}: {} {}",
                fault.byte, fault.severity, fault.detector, fault.kind
            )?;
            if self.files.len() > 1 {
                write!(f, ", in {}", fault.file)?;
            }
        }
        match self.fault_count - self.faults.len() as u64 {
            0 => Ok(()),
            more => write!(f, "\n... and {more} more"),
        }
    }
}

impl fmt::Display for Run {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let plural = if self.events == 1 { "" } else { "s" };
        let numbers = spans(&[self.event_numbers]);
        write!(
            f,
            "Run {}: {} event{plural} ({numbers}), luminosity blocks {}",
            self.run,
            self.events,
            spans(&self.lumis)
        )?;
        let date = |seconds: u32| DateTime::from_timestamp(seconds.into(), 0).unwrap_or_default();
        match self.times {
            None => write!(f, ", no time"),
            Some([first, last]) if first == last => write!(f, ", {}", date(first)),
            Some([first, last]) => write!(f, ", {} to {}", date(first), date(last)),
        }
    }
}
