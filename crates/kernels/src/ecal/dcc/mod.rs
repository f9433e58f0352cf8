//! Unpacking of the data concentrator cards (DCC), with the checks and the recovery of CMSSW's `EcalRawToDigi`.
//!
//! [`mod@format`] describes a fragment. The steps are:
//!
//! 1. [`IndexDcc`] follows the chain of blocks in each fragment, and lists the sound ones.
//! 2. [`CheckTowers`] judges each crystal of each listed tower, and marks the good ones in a bitmap by crystal.
//! 3. [`CountMembers`](crate::ranked::CountMembers) and a prefix sum turn the bitmap into each digi's place in id order.
//! 4. [`FillDigis`] copies each good frame to its place.
//!
//! [`UnpackTrigger`] reads the trigger primitives and selective-readout flags, and needs only the first step.

mod cabling;
mod crystals;
pub mod format;
mod gains;
mod index;
mod losses;
mod trigger;

pub use cabling::{CablingView, TowerCabling};
pub use crystals::{CheckTowers, FillDigis, FoundCrystal};
pub use index::{FragmentIndex, IndexDcc, TowerBlock};
pub use losses::TowerLosses;
pub use trigger::UnpackTrigger;
