//! What counts as agreement with CMSSW: the tolerances of `docs/agreement.md`, and the fields that can be compared.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, UInt16Type, UInt32Type};
use arrow_array::{ArrayRef, RecordBatch, StructArray, UInt32Array};
use arrow_schema::{Field, FieldRef};
use hitforge::Metadata;
use hitforge::cmssw::energy_error;
use hitforge_kernels::ecal::flags::rechit;
use hitforge_kernels::ecal::hit::extra;
use hitforge_kernels::hcal::frame;
use hitforge_kernels::hcal::hit::flags;
use hitforge_kernels::{ecal, hcal};
use hitforge_runtime::{Rows, lists};

use super::tolerance::{Bound, Tolerance};
use super::{Collection, EVENT, Layout};

/// The share of a collection's rows that may lie outside the tolerances, if they are within the bounds.
const RARE: f64 = 1e-3;

const ECAL_HITS: [&str; 2] = ["RecHitEB", "RecHitEE"];
const EXTRA: &str = "extra";
/// The parts of that word, which are compared as fields of their own.
const PARTS_OF_EXTRA: [&str; 3] = ["extra.chi2", "extra.energyError", "extra.time"];

/// A comparison of hitforge's results with CMSSW's.
pub(super) struct Agreement<'a> {
    /// The place of hitforge's file among A and B.
    pub our_side: usize,
    pub ours: &'a Metadata,
    pub theirs: &'a Metadata,
    has_cross_correlation: bool,
}

impl<'a> Agreement<'a> {
    /// There is one if CMSSW made the rows of just one file.
    pub fn of(files: [&'a Metadata; 2]) -> Option<Self> {
        let our_side = match files.map(|file| file.extracted.is_empty()) {
            [true, false] => 0,
            [false, true] => 1,
            _ => return None,
        };
        let ours = files[our_side];
        let mut methods =
            ours.configuration.values().filter_map(|all| all.get("ecal")?.get("time")?.get("method"));
        let has_cross_correlation = methods.any(|method| method.as_str() == Some("cross-correlation"));
        Some(Self { our_side, ours, theirs: files[1 - our_side], has_cross_correlation })
    }

    /// Leaves out of a file's fields those that mean something else in the other's, and adds the parts of `extra`.
    pub fn adapt(&self, layout: &mut Layout) {
        layout.retain(|name, _| name != EVENT && name != hitforge::table::FAULTS);
        for (collection, fields) in layout {
            let is_ecal = ECAL_HITS.contains(&collection.as_str());
            // CMSSW has ECAL's errors and χ² only as codes, and HCAL's frames without the way that they came.
            let unlike: &[_] =
                if is_ecal { &["chi2", "energyError", "timeError"] } else { &["electronicsId", "encoding"] };
            fields.retain(|field| !unlike.contains(&field.as_str()));
            if is_ecal && fields.iter().any(|field| field == EXTRA) {
                fields.extend(PARTS_OF_EXTRA.map(String::from));
            }
        }
    }

    pub fn tolerance(&self, collection: &str, field: &str) -> Tolerance {
        let fit = |[absolute, relative]: [f64; 2], bound: [f64; 2]| Tolerance {
            absolute,
            relative,
            bound: Bound::Size { absolute: bound[0], relative: bound[1] },
        };
        let plain = |absolute, relative| Tolerance { absolute, relative, bound: Bound::None };
        let bits = |bits| Tolerance { bound: Bound::Bits(bits), ..Tolerance::EXACT };
        let [time_ns, time_code] = if self.has_cross_correlation { [0.1, 2.0] } else { [0.01, 1.0] };
        match (collection, field) {
            ("RecHitEB" | "RecHitEE", _) => match field {
                "energy" => fit([1e-3, 1e-3], [0.05, 0.01]),
                "time" => fit([time_ns, 0.0], [1.0, 0.0]),
                "flags" => bits(rechit::GOOD | rechit::OUT_OF_TIME),
                EXTRA => Tolerance::ANY,
                "extra.chi2" => fit([1.0, 0.0], [4.0, 0.0]),
                "extra.energyError" => fit([0.0, 0.01], [0.0, 0.5]),
                "extra.time" => fit([time_code, 0.0], [32.0, 0.0]),
                _ => Tolerance::EXACT,
            },
            ("RecHitHBHE", "energy") => fit([1e-3, 1e-3], [0.02, 0.02]),
            ("RecHitHBHE", "chi2") => fit([2e-3, 1e-3], [0.5, 0.01]),
            ("RecHitHBHE", "time") => fit([0.05, 0.0], [1.0, 0.0]),
            ("RecHitHBHE", "flags") => bits(flags::PULSE_FIT),
            ("RecHitHBHE", "eraw") | ("RecHitHF" | "RecHitHO", "energy") => plain(1e-4, 1e-5),
            ("RecHitHBHE", "tdcTime") | ("RecHitHF" | "RecHitHO", "time") => plain(1e-3, 0.0),
            _ => Tolerance::EXACT,
        }
    }

    /// For each side, whether it is meant to lack some rows of a collection.
    pub fn is_partial(&self, collection: &str) -> [bool; 2] {
        let is_cut = self.ours.cuts.iter().any(|cut| cut.split('.').next() == Some(collection));
        let is_subset = self.theirs.extracted.iter().any(|own| own.collection == collection && own.is_subset);
        if self.our_side == 0 { [is_cut, is_subset] } else { [is_subset, is_cut] }
    }

    pub fn holds(&self, name: &str, own: &Collection) -> bool {
        let [a_is_partial, b_is_partial] = self.is_partial(name);
        let mut only = own.only;
        only[self.our_side] -= own.only_ours_and_dead;
        let is_whole = (only[0] == 0 || b_is_partial) && (only[1] == 0 || a_is_partial);
        is_whole && own.beyond_bounds == 0 && own.differing as f64 <= RARE * own.matched as f64
    }
}

/// Whether a row has any of `bits` in a field, if there is that field.
fn has_bits<'a>(rows: &'a StructArray, field: &str, bits: u32) -> impl Fn(usize) -> bool + use<'a> {
    let words = rows.column_by_name(field).and_then(|column| column.as_primitive_opt::<UInt32Type>());
    move |row| words.is_some_and(|words| words.value(row) & bits != 0)
}

/// Whether one of our rows is of a fit that did not converge, and so may end anywhere.
pub(super) fn unconverged<'a>(collection: &str, rows: &'a StructArray) -> impl Fn(usize) -> bool + use<'a> {
    let bit = match collection {
        "RecHitHBHE" => hcal::hit::quality::NOT_CONVERGED,
        _ if ECAL_HITS.contains(&collection) => ecal::quality::NOT_CONVERGED,
        _ => 0,
    };
    has_bits(rows, "quality", bit)
}

/// Whether a row only marks a crystal as dead. CMSSW leaves some of those out.
pub(super) fn dead<'a>(collection: &str, rows: &'a StructArray) -> impl Fn(usize) -> bool + use<'a> {
    has_bits(rows, "flags", if ECAL_HITS.contains(&collection) { rechit::DEAD } else { 0 })
}

/// The bits of a field that both programs set, if that is not all.
fn shared_bits(collection: &str, field: &str) -> Option<u32> {
    const PRIMITIVE: u32 = 0x1fff;
    Some(match (collection, field) {
        ("RecHitHBHE", "flags") => {
            flags::STUCK_ADC
                | flags::REPEATED_ADC_BLOCK
                | flags::BAD_CAPID
                | flags::NON_ROTATING_CAPID
                | flags::PULSE_FIT
        }
        ("RecHitHF", "flags") => {
            flags::LONG_SHORT
                | flags::S8S1
                | flags::PET
                | flags::ASYMMETRY
                | flags::ADC_SATURATION
                | flags::TIME_FROM_TDC
        }
        ("RecHitHO", "flags") => flags::ADC_SATURATION,
        ("DigiHBHE" | "DigiHF" | "DigiHO", "flags") => {
            (frame::flags::MARK_AND_PASS | frame::flags::LINK_ERROR | frame::flags::CAPID_ERROR).into()
        }
        ("EcalTrigPrim", "word") => PRIMITIVE,
        _ => return None,
    })
}

/// An event with only the shared bits in its fields, and with the parts of `extra`.
pub(super) fn comparable(event: &RecordBatch) -> RecordBatch {
    let columns = event.schema_ref().fields().iter().zip(event.columns()).map(|(column, array)| {
        let rows = Rows::of(event, column.name()).ok();
        (column.name(), rows.map_or_else(|| array.clone(), |rows| comparable_rows(column.name(), rows)))
    });
    RecordBatch::try_from_iter(columns).expect("each column has kept its length")
}

fn comparable_rows(collection: &str, rows: Rows) -> ArrayRef {
    let mut fields: Vec<(FieldRef, ArrayRef)> = Vec::new();
    for (field, column) in rows.fields.fields().iter().zip(rows.fields.columns()) {
        match column.as_primitive_opt().filter(|_| field.name() == EXTRA) {
            Some(words) => fields.extend(with_parts(&measured_extra(words, &rows.fields))),
            None => fields.push((field.clone(), masked(column, shared_bits(collection, field.name())))),
        }
    }
    lists(rows.offsets.iter().map(|&offset| offset as i32).collect(), Arc::new(StructArray::from(fields)))
}

fn masked(column: &ArrayRef, bits: Option<u32>) -> ArrayRef {
    match (bits, column.as_primitive_opt::<UInt32Type>(), column.as_primitive_opt::<UInt16Type>()) {
        (Some(bits), Some(words), _) => Arc::new(words.unary::<_, UInt32Type>(|word| word & bits)),
        (Some(bits), _, Some(words)) => Arc::new(words.unary::<_, UInt16Type>(|word| word & bits as u16)),
        _ => column.clone(),
    }
}

/// The words, with 0 for dead crystals: there CMSSW has the number of the flag, which is no measurement.
fn measured_extra(words: &UInt32Array, rows: &StructArray) -> UInt32Array {
    let is_dead = has_bits(rows, "flags", rechit::DEAD);
    words.values().iter().enumerate().map(|(row, &word)| if is_dead(row) { 0 } else { word }).collect()
}

fn with_parts(words: &UInt32Array) -> impl Iterator<Item = (FieldRef, ArrayRef)> + use<> {
    let columns: [ArrayRef; 4] = [
        Arc::new(words.clone()),
        Arc::new(words.unary::<_, UInt32Type>(|word| extra::CHI2.get(word))),
        Arc::new(words.unary::<_, Float32Type>(energy_error)),
        Arc::new(words.unary::<_, UInt32Type>(|word| extra::TIME_CODE.get(word))),
    ];
    let named =
        |(name, column): (_, ArrayRef)| (Field::new(name, column.data_type().clone(), false).into(), column);
    [EXTRA].into_iter().chain(PARTS_OF_EXTRA).zip(columns).map(named)
}
