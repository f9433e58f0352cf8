//! HF's windows as the kernels read them: those of `hcal.hf_windows`, with the settings laid over them.

use std::collections::HashMap;

use hitforge_conditions::hcal::Edge;
use hitforge_kernels::hcal::hf::Cuts;
use hitforge_kernels::hcal::hf_window::{Function, Window};

#[derive(Default)]
pub(super) struct EdgeTable {
    pub functions: Vec<Function>,
    pub numbers: Vec<f64>,
    /// The index of each constant edge that was added here, by its bits.
    constants: HashMap<u32, u32>,
}

impl EdgeTable {
    /// A table in which `edges` keep their indices.
    pub fn new(edges: &[Edge]) -> Self {
        let mut table = Self::default();
        edges.iter().for_each(|edge| table.push(edge));
        table
    }

    fn push(&mut self, edge: &Edge) {
        self.functions.push(Function::new(
            edge.form(),
            self.numbers.len() as u32,
            edge.numbers().len() as u16,
        ));
        self.numbers.extend(edge.numbers());
    }

    fn constant(&mut self, value: f32) -> u32 {
        let next = self.functions.len() as u32;
        let index = *self.constants.entry(value.to_bits()).or_insert(next);
        if index == next {
            self.push(&Edge::constant(value));
        }
        index
    }

    /// An anode's windows of time and asymmetry. Each value of `cuts` that is not [open](Cuts::OPEN) replaces that part of
    /// the `recorded` ones.
    pub fn windows(&mut self, cuts: Cuts, recorded: Option<[Window; 2]>) -> [Window; 2] {
        let parts = |cuts: Cuts| {
            [(cuts.min_timing_charge, cuts.time_window), (cuts.min_asymmetry_charge, cuts.asymmetry_window)]
        };
        std::array::from_fn(|which| {
            let (min_charge, ends) = parts(cuts)[which];
            let (open_charge, open_ends) = parts(Cuts::OPEN)[which];
            let recorded = recorded.map(|windows| windows[which]);
            Window {
                min_charge: recorded
                    .filter(|_| min_charge == open_charge)
                    .map_or(min_charge, |own| own.min_charge),
                edges: match recorded {
                    Some(own) if ends == open_ends => own.edges,
                    _ => ends.map(|end| self.constant(end)),
                },
            }
        })
    }
}
