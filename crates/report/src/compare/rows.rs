//! Matches the rows of one collection in one event.

use std::collections::BTreeMap;
use std::fmt;

use arrow_array::cast::AsArray;
use arrow_array::types::{UInt16Type, UInt32Type};
use arrow_array::{Array, StructArray};
use hitforge::raw::EventId;
use hitforge::table::Rows;
use hitforge::{Error, Result};
use serde::{Serialize, Serializer};

use super::events::{Pair, pair_up};
use super::field::Field;
use super::{EVENT, Tolerances};
use crate::layers::Layer;
use crate::part::{Channel, Part};
use crate::tally::{Merge, at, merge_fields};

/// The fields that rows are matched by, as far as a collection has them. None has more than three.
const KEYS: [&str; 5] = ["detId", "firstStrip", "strip", "fed", "byte"];

type Key = [(&'static str, u32); 3];

/// A row of an event. Places are ordered by event, and then by detector id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    event: (u32, u32, u64),
    key: Key,
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (run, lumi, event) = self.event;
        write!(f, "event {}", EventId::new(run, lumi, event))?;
        for &(name, value) in self.key.iter().filter(|(name, _)| !name.is_empty()) {
            write!(f, ", {name} {value}")?;
            let channel = Channel::from_raw(value).map(|channel| channel.to_string());
            let words = channel.or_else(|| Layer::of(value).map(|layer| layer.to_string()));
            words.filter(|_| name == KEYS[0]).map_or(Ok(()), |words| write!(f, " ({words})"))?;
        }
        Ok(())
    }
}

impl Serialize for Place {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// The first of some places.
impl Merge for Option<Place> {
    fn merge(&mut self, other: Self) {
        *self = self.iter().copied().chain(other).min();
    }
}

impl<T: Merge> Merge for [T; 2] {
    fn merge(&mut self, other: Self) {
        self.iter_mut().zip(other).for_each(|(own, other)| own.merge(other));
    }
}

/// The rows of a collection in one event of one file.
pub(super) struct Side {
    fields: StructArray,
    event: EventId,
    keys: Vec<(&'static str, Vec<u32>)>,
}

impl Side {
    fn new(pair: &Pair, side: usize, collection: &str) -> Result<Self> {
        let table = &pair.tables[side];
        let fields =
            if collection == EVENT { table.clone().into() } else { Rows::of(table, collection)?.fields };
        let key = |name: &'static str| {
            let column = fields.column_by_name(name)?;
            let wide = column.as_primitive_opt::<UInt32Type>().map(|column| column.values().to_vec());
            let narrow = || {
                Some(column.as_primitive_opt::<UInt16Type>()?.values().iter().map(|&n| n.into()).collect())
            };
            Some((name, wide.or_else(narrow)?))
        };
        let keys = KEYS.into_iter().filter_map(key).collect();
        Ok(Self { fields, event: pair.id, keys })
    }

    /// Each row's keys as one number.
    fn packed_keys(&self) -> Vec<u128> {
        let mut packed = vec![0; self.fields.len()];
        for (_, values) in &self.keys {
            packed.iter_mut().zip(values).for_each(|(key, &value)| *key = *key << 32 | u128::from(value));
        }
        packed
    }

    pub fn det_id(&self, row: usize) -> u32 {
        self.keys.first().map_or(0, |(_, values)| values[row])
    }

    pub fn place(&self, row: usize) -> Place {
        let key = std::array::from_fn(|place| {
            self.keys.get(place).map_or(("", 0), |(name, all)| (*name, all[row]))
        });
        Place { event: (self.event.run, self.event.lumi, self.event.event), key }
    }
}

/// Counts of rows by where they are in the detector.
#[derive(Clone, Debug, Default)]
pub(super) struct Spread {
    /// By the dense index of the collection's part.
    pub channels: Vec<u64>,
    pub layers: BTreeMap<Layer, u64>,
}

merge_fields!(Spread: channels, layers);

impl Spread {
    fn add(&mut self, part: Option<Part>, det_id: u32) {
        if let Some(index) = part.and_then(|part| part.index(det_id)) {
            *at(&mut self.channels, index) += 1;
        } else if let Some(layer) = Layer::of(det_id) {
            *self.layers.entry(layer).or_default() += 1;
        }
    }
}

/// How one collection differs, in the events that both files have.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Collection {
    /// The rows that both have.
    pub matched: u64,
    /// Those of them with a field beyond its tolerance.
    pub differing: u64,
    /// The rows that only A has, and those that only B has.
    pub only: [u64; 2],
    /// The first of each.
    pub first_only: [Option<Place>; 2],
    /// The fields whose bits differ somewhere.
    pub fields: BTreeMap<String, Field>,
    #[serde(skip)]
    pub(super) where_differing: Spread,
    #[serde(skip)]
    pub(super) where_only: [Spread; 2],
}

merge_fields!(Collection: matched, differing, only, first_only, fields, where_differing, where_only);

impl Collection {
    /// Whether no row is missing, and no field is beyond its tolerance.
    pub fn is_same(&self) -> bool {
        self.differing == 0 && self.only == [0, 0]
    }

    /// Compares the `fields` of the collection called `name` in one event.
    pub(super) fn add(
        &mut self,
        name: &str,
        fields: &[String],
        tolerances: &Tolerances,
        pair: &Pair,
    ) -> Result<()> {
        let (sides, part) = ([Side::new(pair, 0, name)?, Side::new(pair, 1, name)?], Part::of(name));
        let [a, b] = &sides;
        let columns = |field: &str| [&a.fields[field], &b.fields[field]];
        // Arrow compares whole columns by their bytes, which is all that most events need.
        let changed: Vec<_> = fields.iter().filter(|field| columns(field)[0] != columns(field)[1]).collect();
        let aligned = a.fields.len() == b.fields.len() && a.keys == b.keys;
        if aligned && changed.is_empty() {
            self.matched += a.fields.len() as u64;
            return Ok(());
        }

        let (pairs, rest) = pair_up(sides.each_ref().map(Side::packed_keys));
        self.matched += pairs.len() as u64;
        for (index, (side, rows)) in sides.iter().zip(rest).enumerate() {
            self.only[index] += rows.len() as u64;
            self.first_only[index].merge(rows.first().map(|&row| side.place(row)));
            rows.iter().for_each(|&row| self.where_only[index].add(part, side.det_id(row)));
        }
        let mut differing = vec![false; a.fields.len()];
        let is_key = |field: &str| [a, b].iter().all(|side| side.keys.iter().any(|(key, _)| *key == field));
        for field in if aligned { changed } else { fields.iter().filter(|field| !is_key(field)).collect() } {
            let mut own = self.fields.remove(field).unwrap_or_default();
            let tolerance = |is_float| tolerances.of(name, field, is_float);
            let mapped = part.filter(|_| super::page::MAPPED.contains(&field.as_str()));
            own.add(columns(field), &pairs, a, tolerance, mapped, &mut differing).ok_or_else(|| {
                Error::Mismatch(format!(
                    "{name}.{field} has other types in the two files: leave it out with --ignore"
                ))
            })?;
            self.fields.extend(own.largest.is_some().then(|| (field.clone(), own)));
        }
        for row in (0..differing.len()).filter(|&row| differing[row]) {
            self.differing += 1;
            self.where_differing.add(part, a.det_id(row));
        }
        Ok(())
    }
}
