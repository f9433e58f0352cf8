//! How one collection differs, summed over events.

use std::collections::BTreeMap;

use arrow_array::Array;
use hitforge::Result;
use serde::Serialize;

use super::agreement;
use super::events::Pair;
use super::field::{Field, Matched};
use super::rows::{Place, Side};
use super::tolerance::Rules;
use crate::Refusal;
use crate::layers::Layer;
use crate::part::Part;
use crate::tally::{Merge, at, merge_fields};

/// The fields whose differences are drawn channel by channel.
const MAPPED: [&str; 3] = ["energy", "time", "amplitude"];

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
    pub matched: u64,
    /// Those of them with a field beyond its tolerance.
    pub differing: u64,
    /// The rows that only A has, and those that only B has.
    pub only: [u64; 2],
    /// The first of each.
    pub first_only: [Option<Place>; 2],
    /// The fields whose bits differ somewhere.
    pub fields: BTreeMap<String, Field>,
    /// Against CMSSW, the rows that differ by more than rounding explains.
    #[serde(skip)]
    pub(super) beyond_bounds: u64,
    /// Against CMSSW, the rows that only hitforge has, and that only mark a dead crystal.
    #[serde(skip)]
    pub(super) only_ours_and_dead: u64,
    #[serde(skip)]
    pub(super) where_differing: Spread,
    #[serde(skip)]
    pub(super) where_only: [Spread; 2],
}

merge_fields!(Collection: matched, differing, only, first_only, fields, beyond_bounds, only_ours_and_dead, where_differing, where_only);

impl Collection {
    /// Whether no row is missing, and no field is beyond its tolerance.
    pub fn is_same(&self) -> bool {
        self.differing == 0 && self.only == [0, 0]
    }

    /// Compares the `fields` of the collection called `name` in one event. The sums for the plots are kept only if it
    /// `is_drawn`.
    pub(super) fn add(
        &mut self,
        name: &str,
        fields: &[String],
        rules: &Rules,
        is_drawn: bool,
        pair: &Pair,
    ) -> Result<()> {
        let (a, b, part) = (&Side::new(pair, 0, name)?, &Side::new(pair, 1, name)?, Part::of(name));
        let aligned = a.is_aligned_with(b);
        let columns = |field: &str| [&a.fields[field], &b.fields[field]];
        // Arrow compares whole columns by their bytes, which is all that most events need.
        let is_same = |field: &str| {
            a.has_key(field) && b.has_key(field) || aligned && columns(field)[0] == columns(field)[1]
        };
        let suspects: Vec<_> = fields.iter().filter(|field| !is_same(field)).collect();
        if aligned && suspects.is_empty() {
            self.matched += a.fields.len() as u64;
            return Ok(());
        }

        let (pairs, rest) = match aligned {
            true => ((0..a.fields.len()).map(|row| [row; 2]).collect(), Default::default()),
            false => a.pair_with(b),
        };
        self.matched += pairs.len() as u64;
        for (index, (side, rows)) in [a, b].into_iter().zip(rest).enumerate() {
            self.only[index] += rows.len() as u64;
            if rules.agreement.as_ref().is_some_and(|agreement| agreement.our_side == index) {
                let is_dead = agreement::dead(name, &side.fields);
                self.only_ours_and_dead += rows.iter().filter(|&&row| is_dead(row)).count() as u64;
            }
            self.first_only[index].merge(rows.first().map(|&row| side.place(row)));
            if is_drawn {
                rows.iter().for_each(|&row| self.where_only[index].add(part, side.det_id(row)));
            }
        }

        let none = vec![false; a.fields.len()];
        let mut matched =
            Matched { pairs, side_a: a, is_drawn, differing: none.clone(), beyond_bounds: none };
        for field in suspects {
            let mut own = self.fields.remove(field).unwrap_or_default();
            let tolerance = |is_float| rules.of(name, field, is_float);
            let mapped = part.filter(|_| MAPPED.contains(&field.as_str()));
            own.add(columns(field), tolerance, mapped, &mut matched)
                .ok_or_else(|| Refusal::Types { collection: name.to_owned(), field: field.clone() })?;
            self.fields.extend(own.largest.is_some().then(|| (field.clone(), own)));
        }
        if let Some(agreement) = &rules.agreement {
            let is_unconverged = agreement::unconverged(name, &[a, b][agreement.our_side].fields);
            let is_far = |pair: &&[usize; 2]| {
                matched.beyond_bounds[pair[0]] && !is_unconverged(pair[agreement.our_side])
            };
            self.beyond_bounds += matched.pairs.iter().filter(is_far).count() as u64;
        }
        let differing = matched.differing.iter().enumerate().filter(|(_, differs)| **differs);
        self.differing += differing.clone().count() as u64;
        if is_drawn {
            differing.for_each(|(row, _)| self.where_differing.add(part, a.det_id(row)));
        }
        Ok(())
    }
}
