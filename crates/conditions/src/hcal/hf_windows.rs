//! The windows that the times and the asymmetry of each HF phototube must lie in.

use std::collections::HashMap;
use std::fmt;

use bytemuck::{Pod, Zeroable};
use hitforge_kernels::hcal::hf::Cuts;
use hitforge_kernels::hcal::hf_window::{Form, Window};
use hitforge_kernels::hcal::{HcalId, Subdetector};

use super::cell::read_cells;
use super::{Cells, Edge};
use crate::error::invalid;
use crate::record::records;
use crate::{Array, Arrays, Channel, Column, Data, Invalid, Listing, Row, Text};

/// A tube's row of text. The windows are those of the first anode's time, of the second's, and of the asymmetry.
const HEADINGS: [[&str; 3]; 3] = [
    ["minCharge0", "minTime0", "maxTime0"],
    ["minCharge1", "minTime1", "maxTime1"],
    ["minChargeAsymmetry", "minAsymmetry", "maxAsymmetry"],
];
const STORED: &[Column] =
    &[Column::of::<f32>("minCharge").shaped(&[3]), Column::of::<u32>("edge").shaped(&[3, 2])];
/// The arrays with the form of each edge, with how many numbers it has, and with those of all edges.
const EDGE_ARRAYS: [&str; 3] = ["edgeForm", "edgeSize", "edgeNumbers"];

records! {
    /// This is CMSSW's `HFPhase1PMTParams`.
    HfWindows("hcal.hf_windows"): TubeWindows {
        about: "the windows of each HF phototube's two times, in ns, and of its asymmetry",
        nominal: |_| Ok(TubeWindows::open()),
    }
}

/// The windows of one phototube: of the first anode's time, of the second's, and of the asymmetry.
#[derive(Clone, Debug, PartialEq)]
pub struct Tube {
    /// The charge in fC from which each applies.
    pub min_charges: [f32; 3],
    /// The lower and the upper edge of each.
    pub edges: [[Edge; 2]; 3],
}

/// A [`Tube`] whose edges are indices.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
struct Indexed {
    min_charges: [f32; 3],
    edges: [[u32; 2]; 3],
}

/// The windows of some phototubes, each by the id of its first anode.
#[derive(Clone, Debug)]
pub struct TubeWindows {
    tubes: Cells<Indexed>,
    edges: Vec<Edge>,
}

/// Numbers edges, and gives those that are alike the same number.
#[derive(Default)]
struct Numbering {
    edges: Vec<Edge>,
    known: HashMap<(Form, Vec<u64>), u32>,
}

impl Numbering {
    fn of(&mut self, edge: &Edge) -> u32 {
        let bits = edge.numbers().iter().map(|number| number.to_bits()).collect();
        *self.known.entry((edge.form(), bits)).or_insert_with(|| {
            self.edges.push(edge.clone());
            self.edges.len() as u32 - 1
        })
    }
}

impl TubeWindows {
    /// The windows that `of` gives for the phototubes of HF.
    pub fn new<'a>(of: impl Fn(HcalId) -> Option<&'a Tube>) -> Self {
        let mut numbering = Numbering::default();
        let row = |id| {
            let tube = of(id)?;
            let edges = tube.edges.each_ref().map(|ends| ends.each_ref().map(|edge| numbering.of(edge)));
            Some((id, Indexed { min_charges: tube.min_charges, edges }))
        };
        let tubes = HcalId::all().filter(|&id| is_tube(id) && id.starts_a_tower()).filter_map(row).collect();
        Self { tubes, edges: numbering.edges }
    }

    fn open() -> Self {
        let Cuts { min_timing_charge, time_window, min_asymmetry_charge, asymmetry_window } = Cuts::OPEN;
        let tube = Tube {
            min_charges: [min_timing_charge, min_timing_charge, min_asymmetry_charge],
            edges: [time_window, time_window, asymmetry_window].map(|ends| ends.map(Edge::constant)),
        };
        Self::new(|_| Some(&tube))
    }

    /// The window of an anode's time, and that of its phototube's asymmetry. Their edges are indices into
    /// [`edges`](Self::edges).
    pub fn of_anode(&self, anode: HcalId) -> Option<[Window; 2]> {
        let tube = self.tubes.get(anode.first_anode())?;
        let window = |which: usize| Window { min_charge: tube.min_charges[which], edges: tube.edges[which] };
        Some([anode.is_second_anode().into(), 2].map(window))
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }
}

fn is_tube(id: HcalId) -> bool {
    id.subdetector() == Subdetector::Hf && !id.is_second_anode()
}

fn read_edge(row: &mut Row, what: &str) -> Result<Edge, Invalid> {
    if row.peek().is_some_and(|field| field.contains(':') || field.ends_with("inf")) {
        let field = row.word(what)?;
        field.parse().map_err(|wrong: Invalid| row.invalid(format!("{what}: {}", wrong.cause)))
    } else {
        Edge::new(Form::Constant, &[row.read(what)?])
    }
}

impl Data for TubeWindows {
    fn from_text(text: &Text, _: &[Column]) -> Result<Self, Invalid> {
        let columns: Vec<_> = HEADINGS.as_flattened().iter().map(|name| Column::of::<f32>(name)).collect();
        let mut numbering = Numbering::default();
        let tubes = read_cells(text, &columns, |row| {
            let mut tube = Indexed::zeroed();
            for (which, [charge, lower, upper]) in HEADINGS.into_iter().enumerate() {
                tube.min_charges[which] = row.read(charge)?;
                tube.edges[which] =
                    [read_edge(row, lower)?, read_edge(row, upper)?].map(|edge| numbering.of(&edge));
            }
            Ok(tube)
        })?;
        Ok(Self { tubes, edges: numbering.edges })
    }

    fn list(&self, _: &[Column], listing: &mut Listing) {
        listing.header(&[HcalId::KEYS[0], HEADINGS.as_flattened()].concat());
        for (id, tube) in self.tubes.iter() {
            let values = fmt::from_fn(|f| {
                for (which, ends) in tube.edges.into_iter().enumerate() {
                    let [lower, upper] = ends.map(|edge| &self.edges[edge as usize]);
                    write!(
                        f,
                        "{}{:?} {lower} {upper}",
                        if which > 0 { " " } else { "" },
                        tube.min_charges[which]
                    )?;
                }
                Ok(())
            });
            listing.channel(id.raw(), id.label(), values);
        }
    }

    fn to_arrays(&self, _: &[Column]) -> Arrays<'_> {
        let [forms, sizes, numbers] = EDGE_ARRAYS;
        let edges = || self.edges.iter();
        self.tubes
            .to_arrays(STORED)
            .with(forms, Array::collect(edges().map(|edge| edge.form() as u8)))
            .with(sizes, Array::collect(edges().map(|edge| edge.numbers().len() as u32)))
            .with(numbers, Array::collect(edges().flat_map(Edge::numbers).copied()))
    }

    fn from_arrays(arrays: &Arrays, _: &[Column]) -> Result<Self, Invalid> {
        let [forms, sizes, numbers] = EDGE_ARRAYS;
        let unfit = || invalid!("the arrays edge, {forms}, {sizes} and {numbers} do not fit together");
        let tubes = Cells::<Indexed>::from_arrays(arrays, STORED)?;
        let forms = arrays.get::<u8>(forms)?;
        let sizes = arrays.get::<u32>(sizes)?;
        let numbers = arrays.get::<f64>(numbers)?;
        let mut rest = &numbers[..];
        let edge = |(&form, &size): (&u8, &u32)| {
            Edge::from_code(form, rest.split_off(..size as usize).ok_or_else(unfit)?)
        };
        let edges = forms.iter().zip(&sizes).map(edge).collect::<Result<Vec<_>, _>>()?;
        let is_known = |&edge: &u32| (edge as usize) < edges.len();
        let all_known = tubes.iter().all(|(_, tube)| tube.edges.as_flattened().iter().all(is_known));
        if all_known && forms.len() == sizes.len() && rest.is_empty() {
            Ok(Self { tubes, edges })
        } else {
            Err(unfit())
        }
    }

    fn patch(&mut self, patch: Self) {
        let offset = self.edges.len() as u32;
        let moved = |tube: &Indexed| Indexed {
            edges: tube.edges.map(|ends| ends.map(|edge| edge + offset)),
            ..*tube
        };
        self.edges.extend(patch.edges);
        self.tubes.patch(patch.tubes.iter().map(|(id, tube)| (id, moved(tube))).collect());
    }

    fn ids(&self) -> Vec<u32> {
        self.tubes.ids()
    }

    fn check(&mut self, _: &[Column]) -> Result<Option<String>, Invalid> {
        if let Some((id, _)) = self.tubes.iter().find(|&(id, _)| !is_tube(id)) {
            return Err(invalid!("it has a row for {id}, but a row is for a phototube: HF at depth 1 or 2"));
        }
        self.tubes.check(STORED)
    }
}
