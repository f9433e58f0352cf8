//! The layers of the strip tracker.

use std::collections::BTreeMap;

use hitforge_kernels::strip::{ModuleId, Partition};

use crate::plot::Plot;

pub const CLUSTERS: &str = "SiStripCluster";

/// A layer of a barrel, or a pair of wheels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layer {
    pub partition: Partition,
    pub number: u8,
}

impl Layer {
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

/// A plot with a bar for each of `layers`.
pub fn bars<T>(what: &str, y: &str, layers: &BTreeMap<Layer, T>, height: impl Fn(&T) -> f64) -> Plot {
    let (names, heights) = layers.iter().map(|(layer, own)| (layer.to_string(), height(own))).unzip();
    Plot::bars(format!("Strips: {what}"), "Layer or wheel", y, names, &[("", heights)])
}
