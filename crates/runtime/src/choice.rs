//! Which columns and rows of the collections a job wants.

use std::collections::BTreeSet;

use hitforge_kernels::collection::Collection;
use hitforge_kernels::position::Positions;
use hitforge_kernels::select::Passing;

/// The columns and the rows to give. The default is all rows, with every column but the positions.
#[derive(Clone, Debug, Default)]
pub struct Choice {
    /// Each collection and field, if they are not the default.
    pub columns: Option<BTreeSet<(&'static str, &'static str)>>,
    /// A row must pass all those of its collection.
    pub cuts: Vec<Cut>,
}

/// A test of a field that has one value in each row.
#[derive(Clone, Copy, Debug)]
pub struct Cut {
    pub collection: &'static str,
    pub field: &'static str,
    pub passing: Passing,
    pub threshold: f64,
}

impl Choice {
    pub fn gives(&self, collection: &str, field: &str) -> bool {
        match &self.columns {
            Some(columns) => columns.contains(&(collection, field)),
            None => <Positions>::SCHEMA.fields().all(|position| position.names != [field]),
        }
    }

    /// Whether it asks for this field by name.
    pub fn names(&self, collection: &str, field: &str) -> bool {
        self.columns.is_some() && self.gives(collection, field)
    }

    /// Whether it gives a column of any of these collections.
    pub fn has(&self, collections: &[&str]) -> bool {
        self.columns.as_ref().is_none_or(|columns| columns.iter().any(|(own, _)| collections.contains(own)))
    }

    /// Whether it asks for a column of any of these collections by name.
    pub fn names_any(&self, collections: &[&str]) -> bool {
        self.columns.is_some() && self.has(collections)
    }

    /// Whether it gives or cuts on any of these fields, in any of these collections.
    pub fn needs(&self, collections: &[&str], fields: &[&str]) -> bool {
        let is_cut = |cut: &Cut| collections.contains(&cut.collection) && fields.contains(&cut.field);
        let is_given = |collection: &&str| fields.iter().any(|field| self.gives(collection, field));
        self.cuts.iter().any(is_cut) || collections.iter().any(is_given)
    }
}
