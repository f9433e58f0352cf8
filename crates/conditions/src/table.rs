//! Constants by channel: the data of most records.

use std::fmt;

use bytemuck::Pod;

use crate::column::layout;
use crate::error::invalid;
use crate::text::Width;
use crate::{Array, Arrays, Column, Data, Invalid, Listing, Row, Text};

/// What a [`Table`] has a row for: a crystal, a cell, a module.
pub trait Channel: Copy + Send + Sync + 'static {
    /// The sets of columns by which a text table can name a channel. The first is the one that
    /// [`label`](Self::label) writes. A column's other names follow its first, after `|`.
    const KEYS: &'static [&'static [&'static str]];
    const ID: &'static str = "detId";

    /// The number by which it is stored and sorted.
    fn raw(self) -> u32;

    fn from_raw(raw: u32) -> Option<Self>;

    /// Takes the key from the start of a row. `None` passes over a channel that is never reconstructed.
    fn read(row: &mut Row) -> Result<Option<Self>, Invalid>;

    /// The fields that name it in a text table, such as `-85 1 0`.
    fn label(self) -> String;

    /// Judges the fields that are left in a row after its values.
    fn check_rest(self, _row: &mut Row) -> Result<(), Invalid> {
        Ok(())
    }
}

/// Implements [`Channel`] for a wrapped `u32` of any value, whose column and array are both called `$name`.
macro_rules! numbered_channel {
    ($type:ty, $name:literal) => {
        impl crate::Channel for $type {
            const KEYS: &[&[&str]] = &[&[$name]];
            const ID: &str = $name;

            fn raw(self) -> u32 {
                self.0
            }

            fn from_raw(raw: u32) -> Option<Self> {
                Some(Self(raw))
            }

            fn read(row: &mut crate::Row) -> Result<Option<Self>, crate::Invalid> {
                row.read($name).map(Self::from_raw)
            }

            fn label(self) -> String {
                self.0.to_string()
            }
        }
    };
}
pub(crate) use numbered_channel;

/// Constants `V` for some channels `K`, sorted by raw id. A channel that has none is absent.
///
/// `V` is plain data laid out as the record's [`Column`]s. Collecting an iterator of `(K, V)` makes a
/// table in which the last entry of each channel counts.
#[derive(Clone, Debug)]
pub struct Table<K, V> {
    entries: Vec<Entry<K>>,
    values: Vec<V>,
}

#[derive(Clone, Copy, Debug)]
struct Entry<K> {
    raw: u32,
    channel: K,
    value: u32,
}

impl<K: Channel, V> Table<K, V> {
    /// A table in which channels share constants: each comes with its index into `values`.
    pub fn shared(values: Vec<V>, channels: impl IntoIterator<Item = (K, usize)>) -> Self {
        let entries = channels.into_iter().map(|(channel, value)| {
            assert!(value < values.len(), "a channel points past the shared constants");
            Entry { raw: channel.raw(), channel, value: value as u32 }
        });
        let mut table = Self { entries: entries.collect(), values };
        table.sort();
        table
    }

    /// A table in which all `channels` have the same constants.
    pub fn uniform(value: V, channels: impl IntoIterator<Item = K>) -> Self {
        Self::shared(vec![value], channels.into_iter().map(|channel| (channel, 0)))
    }

    /// Sorts the entries, and keeps the last of each channel.
    fn sort(&mut self) {
        if !self.entries.is_sorted_by(|a, b| a.raw < b.raw) {
            self.entries.reverse();
            self.entries.sort_by_key(|entry| entry.raw);
            self.entries.dedup_by_key(|entry| entry.raw);
        }
    }

    pub fn get(&self, channel: K) -> Option<&V> {
        let index = self.entries.binary_search_by_key(&channel.raw(), |entry| entry.raw).ok()?;
        Some(&self.values[self.entries[index].value as usize])
    }

    /// Every channel with its constants, by raw id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (K, &V)> {
        self.entries.iter().map(|entry| (entry.channel, &self.values[entry.value as usize]))
    }

    /// The number of channels that have constants.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }
}

impl<K: Channel, V: Pod> Table<K, V> {
    /// Reads rows of any layout. `read` gives `None` for a row to pass over. A channel may be repeated
    /// only with the same constants.
    pub fn from_rows<'a>(
        rows: impl IntoIterator<Item = Row<'a>>,
        mut read: impl FnMut(&mut Row<'a>) -> Result<Option<(K, V)>, Invalid>,
    ) -> Result<Self, Invalid> {
        let mut rows = rows.into_iter().peekable();
        if rows.peek().is_none() {
            return Err(invalid!("there are no rows of numbers"));
        }
        let mut lines = Vec::new();
        let mut table = Self { entries: Vec::new(), values: Vec::new() };
        for mut row in rows {
            if let Some((channel, value)) = read(&mut row)? {
                row.check_decimals()?;
                table.entries.push(Entry { raw: channel.raw(), channel, value: lines.len() as u32 });
                table.values.push(value);
                lines.push(row.line());
            }
        }
        table.entries.sort_by_key(|entry| entry.raw);
        let bytes = |entry: &Entry<K>| bytemuck::bytes_of(&table.values[entry.value as usize]);
        let clashes = |pair: &&[Entry<K>]| pair[0].raw == pair[1].raw && bytes(&pair[0]) != bytes(&pair[1]);
        if let Some([first, second]) = table.entries.windows(2).find(clashes) {
            let (channel, line) = (first.channel.label(), lines[first.value as usize]);
            let cause = format!("channel {channel} already has other values on line {line}");
            return Err(Invalid::at(lines[second.value as usize], cause));
        }
        table.entries.dedup_by_key(|entry| entry.raw);
        Ok(table)
    }

    fn assert_layout(columns: &[Column]) {
        let size = layout(columns).last().map_or(0, |(_, bytes)| bytes.end);
        assert_eq!(size, size_of::<V>(), "a record's columns must cover its constants exactly");
    }
}

impl<K: Channel, V> FromIterator<(K, V)> for Table<K, V> {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(rows: I) -> Self {
        let (channels, values): (Vec<K>, Vec<V>) = rows.into_iter().unzip();
        Self::shared(values, channels.into_iter().zip(0..))
    }
}

impl<K: Channel, V: PartialEq> PartialEq for Table<K, V> {
    fn eq(&self, other: &Self) -> bool {
        self.iter().map(|(k, v)| (k.raw(), v)).eq(other.iter().map(|(k, v)| (k.raw(), v)))
    }
}

impl<K: Channel, V: Pod + Send + Sync> Data for Table<K, V> {
    fn from_text(text: &Text, columns: &[Column]) -> Result<Self, Invalid> {
        Self::assert_layout(columns);
        let headings: Vec<_> = columns.iter().flat_map(Column::headings).collect();
        let mut width = Width::default();
        Self::from_rows(text.keyed_rows(K::KEYS, &headings)?, |row| {
            let Some(channel) = K::read(row)? else { return Ok(None) };
            let mut value = V::zeroed();
            for (column, bytes) in layout(columns) {
                let element = column.element();
                for number in bytemuck::bytes_of_mut(&mut value)[bytes].chunks_exact_mut(element.size()) {
                    element.read(row, column.name(), number)?;
                }
            }
            width.check(row)?;
            channel.check_rest(row)?;
            Ok(Some((channel, value)))
        })
    }

    fn list(&self, columns: &[Column], listing: &mut Listing) {
        let keys = K::KEYS[0].iter().map(ToString::to_string);
        listing.header(&keys.chain(columns.iter().flat_map(Column::headings)).collect::<Vec<_>>());
        for (channel, value) in self.iter() {
            listing.channel(channel.raw(), channel.label(), Values(columns, bytemuck::bytes_of(value)));
        }
    }

    fn to_arrays(&self, columns: &[Column]) -> Arrays<'_> {
        Self::assert_layout(columns);
        let ids = Arrays::default().with(K::ID, Array::collect(self.entries.iter().map(|entry| entry.raw)));
        layout(columns).fold(ids, |arrays, (column, range)| {
            let mut bytes = Vec::with_capacity(self.len() * range.len());
            for (_, value) in self.iter() {
                bytes.extend_from_slice(&bytemuck::bytes_of(value)[range.clone()]);
            }
            let shape = [&[self.len()], column.shape()].concat();
            arrays.with(column.name(), Array { element: column.element(), shape, bytes: bytes.into() })
        })
    }

    fn from_arrays(arrays: &Arrays, columns: &[Column]) -> Result<Self, Invalid> {
        Self::assert_layout(columns);
        let ids = arrays.get::<u32>(K::ID)?;
        let mut members = Vec::new();
        for (column, range) in layout(columns) {
            let (name, rows) = (column.name(), ids.len());
            let bytes = arrays.bytes(name, column.element())?;
            let (found, expected) = (&arrays.0[name].shape, [&[rows], column.shape()].concat());
            if bytes.len() != rows * range.len() || found.first() != Some(&rows) {
                return Err(invalid!("array {name} has the shape {found:?}, not {expected:?}"));
            }
            members.push((bytes, range));
        }
        let mut values = bytemuck::zeroed_vec::<V>(ids.len());
        for (bytes, range) in members {
            for (value, member) in values.iter_mut().zip(bytes.chunks_exact(range.len())) {
                bytemuck::bytes_of_mut(value)[range.clone()].copy_from_slice(member);
            }
        }
        let channels = ids
            .iter()
            .map(|&raw| K::from_raw(raw).ok_or_else(|| invalid!("{} {raw} is no channel of it", K::ID)));
        let table = Self::shared(values, channels.collect::<Result<Vec<_>, _>>()?.into_iter().zip(0..));
        if table.len() < ids.len() {
            return Err(invalid!("array {} names a channel more than once", K::ID));
        }
        Ok(table)
    }

    fn patch(&mut self, patch: Self) {
        let offset = self.values.len() as u32;
        self.entries
            .extend(patch.entries.iter().map(|&entry| Entry { value: entry.value + offset, ..entry }));
        self.values.extend(patch.values);
        self.sort();
    }

    fn ids(&self) -> Vec<u32> {
        self.entries.iter().map(|entry| entry.raw).collect()
    }

    /// A few unusable constants are normal, since dead channels are often given 0. They leave their
    /// channels absent. If most are unusable, this is the wrong table.
    fn check(&mut self, columns: &[Column]) -> Result<Option<String>, Invalid> {
        Self::assert_layout(columns);
        let fault = |value| layout(columns).find_map(|(c, bytes)| c.fault(&bytemuck::bytes_of(value)[bytes]));
        let usable: Vec<bool> = self.values.iter().map(|value| fault(value).is_none()).collect();
        let Some(first) = self.entries.iter().find(|entry| !usable[entry.value as usize]).copied() else {
            return Ok(None);
        };
        let cause = fault(&self.values[first.value as usize]).unwrap_or_default();
        let total = self.len();
        self.entries.retain(|entry| usable[entry.value as usize]);
        let (unusable, label) = (total - self.len(), first.channel.label());
        let finding = format!("{unusable} of {total} channels are unusable (for channel {label}, {cause})");
        if unusable * 2 >= total {
            return Err(Invalid::new(finding));
        }
        Ok(Some(format!("{finding}; they count as having no constants")))
    }
}

/// The constants of one channel, as fields of text.
struct Values<'a>(&'a [Column], &'a [u8]);

impl fmt::Display for Values<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = layout(self.0).flat_map(|(column, bytes)| {
            self.1[bytes].chunks_exact(column.element().size()).map(|number| column.element().format(number))
        });
        f.write_str(&numbers.collect::<Vec<_>>().join(" "))
    }
}
