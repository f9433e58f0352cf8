//! The modules and their sizes.

use hitforge_kernels::strip::ModuleId;

use super::Apv;
use super::key::{DET_ID, read_module};
use crate::error::invalid;
use crate::record::records;
use crate::{Column, Invalid, Result, Snapshot, Table, Text};

records! {
    /// The number of each module's APVs, 4 or 6. Text is CMSSW's `SiStripDetInfo.dat`: `detId apvs`, and any other columns.
    ///
    /// With a header, `apvPairs` or `strips` may replace `apvs`.
    Modules("strip.modules"): Table<ModuleId, u8> {
        about: "the number of APVs of each module",
        columns: &[Column::of::<u8>("apvs")],
        from_text: read_sizes,
        check: check_sizes,
    }
}

fn read_sizes(text: &Text) -> Result<Table<ModuleId, u8>, Invalid> {
    // The names of the column, and its values for 4 and 6 APVs.
    const SIZES: [(&str, [u16; 2]); 3] =
        [("apvs|nApvs", [4, 6]), ("apvPairs|nApvPairs", [2, 3]), ("strips|nStrips", [512, 768])];
    let (name, [small, large]) =
        SIZES.into_iter().find(|(name, _)| text.has_columns(&[DET_ID, name])).unwrap_or(SIZES[0]);
    Table::from_rows(text.rows_by(&[DET_ID, name])?, |row| {
        let module = read_module(row)?;
        let size = row.read::<u16>("the size")?;
        if size != small && size != large {
            return Err(row.invalid(format!("the size is {size}, but should be {small} or {large}")));
        }
        Ok(Some((module, if size == small { 4 } else { 6 })))
    })
}

fn check_sizes(table: &Table<ModuleId, u8>) -> Result<(), Invalid> {
    match table.iter().find(|(_, apvs)| !matches!(apvs, 4 | 6)) {
        Some((module, apvs)) => Err(invalid!("module {module} has {apvs} APVs, not 4 or 6")),
        None => Ok(()),
    }
}

impl Modules {
    pub(super) fn apvs(snapshot: &Snapshot) -> Result<Vec<Apv>> {
        Ok(snapshot.get::<Self>()?.iter().flat_map(|(module, &apvs)| Apv::of(module, apvs.into())).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::super::read;
    use super::*;

    #[test]
    fn sizes_are_apvs_unless_the_header_says_otherwise() {
        let plain = read::<Modules>("369120278 6 11.6885 0.029\n436232232 4 18.3 0.047").unwrap();
        assert_eq!(plain.iter().map(|(_, &apvs)| apvs).collect::<Vec<_>>(), [6, 4]);
        assert_eq!(read::<Modules>("n_strips,det_id\n768,369120278\n512,436232232").unwrap(), plain);
        assert_eq!(
            read::<Modules>("369120278 3").unwrap_err(),
            "line 1: the size is 3, but should be 4 or 6"
        );
    }
}
