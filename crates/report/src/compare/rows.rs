//! The rows of one collection in one event: their keys, and which of two files' rows belong together.

use std::fmt;

use arrow_array::cast::AsArray;
use arrow_array::types::{UInt16Type, UInt32Type};
use arrow_array::{Array, RecordBatch, StructArray};
use hitforge::Result;
use hitforge_raw::EventId;
use hitforge_runtime::Rows;
use serde::{Serialize, Serializer};

use super::EVENT;
use super::events::Pair;
use super::pairing::pair_up;
use crate::layers::Layer;
use crate::part::Channel;
use crate::tally::Merge;

/// The fields that rows are matched by, as far as both files have them. None has more than three.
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

/// The rows of a collection in one event of one file.
pub(super) struct Side {
    pub fields: StructArray,
    event: EventId,
    keys: Vec<(&'static str, Vec<u32>)>,
}

impl Side {
    pub fn new(pair: &Pair, side: usize, collection: &str) -> Result<Self> {
        let fields_of = |table: &RecordBatch| {
            if collection == EVENT {
                Ok(table.clone().into())
            } else {
                Rows::of(table, collection).map(|rows| rows.fields)
            }
        };
        let fields: StructArray = fields_of(&pair.tables[side])?;
        let others = fields_of(&pair.tables[1 - side])?;
        let key = |name: &'static str| {
            let column = others.column_by_name(name).and(fields.column_by_name(name))?;
            let wide = column.as_primitive_opt::<UInt32Type>().map(|column| column.values().to_vec());
            let narrow = || {
                Some(column.as_primitive_opt::<UInt16Type>()?.values().iter().map(|&n| n.into()).collect())
            };
            Some((name, wide.or_else(narrow)?))
        };
        let keys = KEYS.into_iter().filter_map(key).collect();
        Ok(Self { fields, event: pair.id, keys })
    }

    /// Whether the other has the same keys in the same order.
    pub fn is_aligned_with(&self, other: &Self) -> bool {
        self.fields.len() == other.fields.len() && self.keys == other.keys
    }

    /// The rows of this and the other that have the same keys, and the rest of each.
    pub fn pair_with(&self, other: &Self) -> (Vec<[usize; 2]>, [Vec<usize>; 2]) {
        pair_up([self, other].map(Self::entries), |entry| (entry >> u32::BITS, entry as u32 as usize))
    }

    /// Each row as one number: its keys, and then its place.
    fn entries(&self) -> Vec<u128> {
        let entry = |row: usize| {
            let parts = self.keys.iter().map(|(_, values)| values[row]).chain([row as u32]);
            parts.fold(0, |entry, part| entry << u32::BITS | u128::from(part))
        };
        (0..self.fields.len()).map(entry).collect()
    }

    pub fn has_key(&self, field: &str) -> bool {
        self.keys.iter().any(|(key, _)| *key == field)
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
