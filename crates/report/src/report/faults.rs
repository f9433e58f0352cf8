//! Faults by FED and by kind.

use std::collections::{BTreeMap, BTreeSet};

use hitforge::{FaultGroup, Result};
use hitforge_kernels::fault::{Fault, Severity};
use hitforge_runtime::Rows;

use crate::page::Page;
use crate::plot::Plot;
use crate::tally::merge_fields;

const FEDS_SHOWN: usize = 22;

merge_fields!(FaultGroup: events, feds);

#[derive(Default)]
pub struct Faults {
    /// By severity, detector and kind.
    groups: BTreeMap<[String; 3], FaultGroup>,
}

merge_fields!(Faults: groups);

impl Faults {
    pub fn add(&mut self, faults: &Rows) -> Result<()> {
        let names = [faults.texts("severity")?, faults.texts("detector")?, faults.texts("kind")?];
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        for (row, &fed) in faults.numbers::<u16>("fed")?.iter().enumerate() {
            kinds.entry(names.map(|names| names.value(row))).or_default().push(fed);
        }
        for (kind, feds) in kinds {
            let group = self.groups.entry(kind.map(str::to_owned)).or_default();
            group.events += 1;
            feds.into_iter().for_each(|fed| *group.feds.entry(fed).or_default() += 1);
        }
        Ok(())
    }

    fn by_fed(&self) -> Plot {
        let count = |fed: &u16, errors_only: bool| -> u64 {
            let groups = self.groups.iter();
            let groups =
                groups.filter(|([severity, ..], _)| !errors_only || severity == Severity::Error.name());
            groups.filter_map(|(_, group)| group.feds.get(fed)).sum()
        };
        let feds: BTreeSet<_> = self.groups.values().flat_map(|group| group.feds.keys().copied()).collect();
        let mut shown: Vec<_> = feds.iter().copied().collect();
        shown.sort_by_cached_key(|fed| std::cmp::Reverse((count(fed, true), count(fed, false))));
        shown.truncate(FEDS_SHOWN);
        shown.sort_unstable();

        let name = |&fed: &u16| if fed == Fault::NO_FED { "none".into() } else { fed.to_string() };
        let heights = |errors_only| shown.iter().map(|fed| count(fed, errors_only) as f64).collect();
        let heights = [("Warnings", heights(false)), ("Errors", heights(true))];
        let plot =
            Plot::bars("Faults by FED".into(), "FED", "Faults", shown.iter().map(name).collect(), &heights);
        match feds.len() {
            ..=FEDS_SHOWN => plot,
            all => plot.with_note(format!("the worst {FEDS_SHOWN} of {all} FEDs")),
        }
    }

    pub fn draw(&self, page: &mut Page) {
        page.section("Faults");
        if self.groups.is_empty() {
            return page.text("No event has a fault.");
        }
        page.text("An error lost data; a warning did not.");
        page.plots([self.by_fed()]);
        let row = |(kind, group): (&[String; 3], &FaultGroup)| {
            let [severity, detector, kind] = kind.clone();
            [severity, detector, kind, group.feds.values().sum::<u64>().to_string(), group.to_string()]
        };
        page.table(["Severity", "Detector", "Kind", "Count", "Where"], self.groups.iter().map(row));
    }
}
