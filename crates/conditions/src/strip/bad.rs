//! The strips, APVs and modules that are known to be bad. All these records are merged, as in CMSSW.

use std::ops::Range;

use hitforge_kernels::strip::{APV_STRIPS, MAX_STRIPS, ModuleId};

use super::Apv;
use super::key::{APV, DET_ID, module, read_apv, read_module};
use crate::column::own_name;
use crate::error::invalid;
use crate::record::records;
use crate::{Array, Arrays, Channel, Column, Data, Invalid, Listing, Row, Snapshot, Text};

const ALL_STRIPS: u16 = MAX_STRIPS as u16;
const RANGE_COLUMNS: [&str; 3] = [DET_ID, "firstStrip", "count"];

/// A set of strips, as ranges in the order of their modules. A patch adds to it.
///
/// Its text has a header, `detId firstStrip count`, and counts strips from 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct StripSet(Vec<(ModuleId, Range<u16>)>);

impl StripSet {
    /// The strips that any of the records of bad components holds.
    pub fn all_bad(snapshot: &Snapshot) -> crate::Result<Self> {
        let parts = [
            snapshot.optional::<BadStrips>()?,
            snapshot.optional::<BadApvs>()?,
            snapshot.optional::<BadModules>()?,
            snapshot.optional::<OfflineBadStrips>()?,
            snapshot.optional::<UnpoweredModules>()?,
        ];
        Ok(parts.iter().flatten().flat_map(|part| part.iter()).collect())
    }

    /// The ranges, none of which touch.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (ModuleId, Range<u16>)> {
        self.0.iter().cloned()
    }

    /// Whether it holds all of these strips of a module.
    pub fn covers(&self, module: ModuleId, strips: Range<u16>) -> bool {
        let after = self.0.partition_point(|(own, range)| (*own, range.start) <= (module, strips.start));
        self.0[..after].last().is_some_and(|(own, range)| *own == module && range.end >= strips.end)
    }

    /// Reads the text of ranges if the header says so, and otherwise rows with these columns.
    fn read(
        text: &Text,
        columns: &[&str],
        read_row: impl Fn(&mut Row) -> Result<(ModuleId, Range<u16>), Invalid>,
    ) -> Result<Self, Invalid> {
        if text.has_columns(&RANGE_COLUMNS) {
            return Self::from_text(text, &[]);
        }
        // A table of single strips or APVs must not cost whole modules, nor be taken for the other of the two.
        let is_other = |name: &&str| !columns.contains(name) && text.has_columns(&[DET_ID, name]);
        if let Some(other) = [APV, "strip", "firstStrip"].into_iter().find(is_other)
            && !(columns.len() > 1 && text.has_columns(columns))
        {
            let names: Vec<_> = columns.iter().map(|name| own_name(name)).collect();
            return Err(invalid!(
                "its header has the column {}, but this record takes `{}` or `detId firstStrip count`",
                own_name(other),
                names.join(" ")
            ));
        }
        text.rows_by(columns)?.map(|mut row| read_row(&mut row)).collect()
    }
}

impl FromIterator<(ModuleId, Range<u16>)> for StripSet {
    fn from_iter<I: IntoIterator<Item = (ModuleId, Range<u16>)>>(ranges: I) -> Self {
        let clip = |(module, strips): (_, Range<u16>)| (module, strips.start..strips.end.min(ALL_STRIPS));
        let mut ranges: Vec<_> =
            ranges.into_iter().map(clip).filter(|(_, strips)| !strips.is_empty()).collect();
        ranges.sort_by_key(|(module, strips)| (*module, strips.start));
        ranges.dedup_by(|(module, next), (kept_module, kept)| {
            let touches = module == kept_module && next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self(ranges)
    }
}

/// `count` strips from `first`, if a module can have them.
fn strips(first: u16, count: u16) -> Result<Range<u16>, String> {
    match first.saturating_add(count) {
        end @ ..=ALL_STRIPS => Ok(first..end),
        _ => Err(format!(
            "strips {first} to {} pass a module's last, 767",
            u32::from(first) + u32::from(count) - 1
        )),
    }
}

impl Data for StripSet {
    fn from_text(text: &Text, _: &[Column]) -> Result<Self, Invalid> {
        let read = |mut row: Row| {
            let module = read_module(&mut row)?;
            let first = row.read("firstStrip")?;
            let count = row.read("count")?;
            Ok((module, strips(first, count).map_err(|cause| row.invalid(cause))?))
        };
        text.rows_by(&RANGE_COLUMNS)?.map(read).collect()
    }

    fn list(&self, _: &[Column], listing: &mut Listing) {
        listing.header(&RANGE_COLUMNS);
        for (module, strips) in self.iter() {
            listing.channel(module.raw(), format_args!("{module} {}", strips.start), strips.len());
        }
    }

    fn to_arrays(&self, _: &[Column]) -> Arrays<'_> {
        Arrays::default()
            .with("detId", Array::collect(self.iter().map(|(module, _)| module.raw())))
            .with("firstStrip", Array::collect(self.iter().map(|(_, strips)| strips.start)))
            .with("count", Array::collect(self.iter().map(|(_, strips)| strips.end - strips.start)))
    }

    fn from_arrays(arrays: &Arrays, _: &[Column]) -> Result<Self, Invalid> {
        let ids = arrays.get::<u32>("detId")?;
        let firsts = arrays.get("firstStrip")?;
        let counts = arrays.get("count")?;
        if ids.len() != firsts.len() || ids.len() != counts.len() {
            return Err(invalid!("the arrays detId, firstStrip and count differ in length"));
        }
        let range = |(id, (first, count))| Ok((module(id)?, strips(first, count)?));
        let ranges = ids.into_iter().zip(firsts.into_iter().zip(counts)).map(range);
        ranges.collect::<Result<_, String>>().map_err(Invalid::new)
    }

    fn patch(&mut self, patch: Self) {
        *self = self.iter().chain(patch.0).collect();
    }
}

records! {
    /// The bad strips. Text is that of a [`StripSet`], or has a row per strip.
    ///
    /// Under a header `detId strip`, strips count from 0. Without one, the rows are CMSSW's `detId channel [flag]`, in
    /// which they count from 1.
    BadStrips("strip.bad_strips"): StripSet {
        about: "the strips that join no cluster",
        nominal: |_| Ok(StripSet::default()),
        from_text: read_strips,
    }

    /// The bad APVs, which is optional. Text is that of a [`StripSet`], or has the rows `detId apv`.
    BadApvs("strip.bad_apvs"): StripSet {
        about: "the APVs whose strips are all bad; optional",
        from_text: read_apvs,
    }

    /// The bad modules, which is optional. Text is that of a [`StripSet`], or has a `detId` on each row.
    BadModules("strip.bad_modules"): StripSet {
        about: "the modules whose strips are all bad; optional",
        from_text: read_modules,
    }

    /// The bad strips that offline calibration found, which a global tag keeps apart. Text is that of [`BadStrips`].
    OfflineBadStrips("strip.offline_bad_strips"): StripSet {
        about: "more bad strips, found by offline calibration; optional",
        from_text: read_strips,
    }

    /// The modules whose high or low voltage is off. Text is that of [`BadModules`].
    UnpoweredModules("strip.unpowered_modules"): StripSet {
        about: "the modules whose voltage is off; optional",
        from_text: read_modules,
    }
}

fn read_strips(text: &Text) -> Result<StripSet, Invalid> {
    let (name, first) = if text.has_columns(&[DET_ID, "strip"]) { ("strip", 0) } else { ("channel", 1) };
    StripSet::read(text, &[DET_ID, name], |row| {
        let module = read_module(row)?;
        let number = row.read::<u16>(name)?;
        match number.checked_sub(first) {
            Some(strip @ ..ALL_STRIPS) => Ok((module, strip..strip + 1)),
            _ => Err(row.invalid(format!(
                "there is no strip {number}: they count from 0 to 767 under a header `detId strip`, and from 1 to \
                 768 without one"
            ))),
        }
    })
}

fn read_apvs(text: &Text) -> Result<StripSet, Invalid> {
    StripSet::read(text, Apv::KEYS[0], |row| {
        let apv = read_apv(row)?;
        let first = (apv.number() * APV_STRIPS) as u16;
        Ok((apv.module(), first..first + APV_STRIPS as u16))
    })
}

fn read_modules(text: &Text) -> Result<StripSet, Invalid> {
    let has_header = text.has_columns(&[DET_ID]);
    StripSet::read(text, &[DET_ID], |row| {
        let module = read_module(row)?;
        // More ids on the line, or the strips of another table, must not be passed over.
        if !has_header && row.fields().any(|field| !field.starts_with(char::is_alphabetic)) {
            row.finish()?;
        }
        Ok((module, 0..ALL_STRIPS))
    })
}

impl UnpoweredModules {
    /// How many there are, which is 0 if no source has the record.
    pub fn count(snapshot: &Snapshot) -> crate::Result<usize> {
        Ok(snapshot.optional::<Self>()?.map_or(0, |set| set.0.chunk_by(|a, b| a.0 == b.0).count()))
    }
}

#[cfg(test)]
mod tests {
    use super::super::read;
    use super::*;

    #[test]
    fn every_form_gives_merged_ranges() {
        let ranges = read::<BadStrips>("detId firstStrip count\n369120278 3 2\n369120278 767 1").unwrap();
        assert_eq!(read::<BadStrips>("369120278 768 2\n369120278 5 64\n369120278 4 2").unwrap(), ranges);
        assert_eq!(
            read::<BadStrips>("strip,detid\n3,369120278\n4,369120278\n767,369120278").unwrap(),
            ranges
        );
        assert_eq!(StripSet::from_arrays(&ranges.to_arrays(&[]), &[]).unwrap(), ranges);
        assert!(read::<BadStrips>("369120278 0").unwrap_err().contains("from 1 to 768"));
        assert!(read::<BadModules>("369120278 369120277").is_err());
    }

    #[test]
    fn a_patch_adds_strips() {
        let module = ModuleId::from_raw(369_120_278).unwrap();
        let mut bad = read::<BadApvs>("369120278 2").unwrap();
        assert!(
            bad.covers(module, 256..384) && !bad.covers(module, 256..512) && !bad.covers(module, 255..300)
        );
        bad.patch(read::<BadApvs>("369120278 3").unwrap());
        assert!(bad.covers(module, 256..512));
        assert!(read::<BadModules>("369120278").unwrap().covers(module, 0..768));
    }
}
