//! What each format gives for a file that it has opened.

use crate::Loss;
use crate::error::Result;
use crate::handle::Located;
use crate::product::Product;

/// The light half of reading a format: finding one event after another.
pub(crate) trait Events: Send {
    fn next(&mut self) -> Result<Option<Located>>;

    /// Moves past the damage on which [`next`](Self::next) has just failed.
    fn recover(&mut self) -> Result<Loss>;

    /// Moves from the start to `entry`, or to the end, if the format has an index. Returns the entry reached.
    fn jump_towards(&mut self, _entry: u64) -> u64 {
        0
    }

    /// Moves to the event at `byte`, if the format is a plain sequence of records.
    fn resume_at(&mut self, _byte: u64) -> bool {
        false
    }

    /// The share of the file that has been passed.
    fn progress(&self) -> f64;

    fn describe(&self) -> String;
}

pub(crate) struct Opened {
    pub events: Box<dyn Events>,
    /// What else the events hold, in the formats of CMSSW.
    pub products: Vec<Product>,
}
