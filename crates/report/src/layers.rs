//! The layers of the strip tracker.

use hitforge::kernels::strip::{ModuleId, Partition};

/// The name of the collection of clusters.
pub const CLUSTERS: &str = "SiStripCluster";

/// A layer of a barrel, or a pair of wheels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layer {
    pub partition: Partition,
    pub number: u8,
}

impl Layer {
    /// The layer of a module.
    pub fn of(det_id: u32) -> Option<Self> {
        ModuleId::from_raw(det_id).map(|id| Self { partition: id.partition(), number: id.layer() })
    }

    pub fn partition_name(self) -> &'static str {
        match self.partition {
            Partition::Tib => "TIB",
            Partition::Tid => "TID",
            Partition::Tob => "TOB",
            Partition::Tec => "TEC",
        }
    }
}

impl std::fmt::Display for Layer {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}{}", self.partition_name(), self.number)
    }
}
