//! `HFPhase1PMTParams`, which is an `HcalItemCollById<HFPhase1PMTData>`. The layouts are those of the headers in
//! `CondFormats/HcalObjects/interface` of cms-sw/cmssw, at the commits named below.

use hitforge_kernels::hcal::HcalId;
use hitforge_kernels::hcal::hf_window::Form;

use super::stored;
use crate::conddb::archive::{Archive, Load, Name, Pointee, Shared, StdArray};
use crate::error::invalid;
use crate::hcal::{Edge, HfWindows, Tube, TubeWindows};
use crate::{Invalid, payload_class};

payload_class! {
    /// `HcalItemCollById.h`, 17fa4a79056c.
    pub(super) struct ItemsById (version 1) { coll: Items, lookup: IndexLookup, default: Shared<Tube>, transform_code: u32 }
    /// `HcalItemColl.h`, 358ce64850a2.
    struct Items (version 1) { data: Vec<Shared<Tube>> }
    /// `HcalIndexLookup.h`, 323aa213b22b: pairs of a key and an index.
    struct IndexLookup (version 1) { data: Vec<(u32, u32)>, sorted: bool }
}

stored! {
    HfWindows: ItemsById => |payload| {
        let key = key_of(payload.transform_code)?;
        let indices: std::collections::HashMap<_, _> = payload.lookup.data.into_iter().collect();
        Ok(TubeWindows::new(|tube| {
            let own = indices.get(&key(tube)).and_then(|&index| payload.coll.data.get(index as usize));
            own.unwrap_or(&payload.default).0.as_deref()
        }))
    };
}

/// How a tube's key is made, as in `../src/HcalDetIdTransform.cc`, 30fa8d1707f8.
fn key_of(code: u32) -> Result<fn(HcalId) -> u32, Invalid> {
    const IETA_SHIFT: i32 = 1024;
    const DEPTHS: i32 = 64;
    Ok(match code {
        0 => |id| id.raw(),
        1 => |id| (id.ieta() + IETA_SHIFT) as u32,
        2 => |id| id.ieta().unsigned_abs(),
        3 => |id| id.subdetector() as u32,
        4 => |id| ((id.ieta() + IETA_SHIFT) * DEPTHS + id.depth()) as u32,
        5 => |id| (id.ieta().abs() * DEPTHS + id.depth()) as u32,
        _ => return Err(invalid!("its keys are of kind {code}, and only 0 to 5 are known")),
    })
}

/// The next member. These classes give theirs no names.
fn next<T: Load>(archive: &mut impl Archive) -> Result<T, Invalid> {
    T::load(archive, Name::Is(""))
}

fn edge_at(archive: &impl Archive, pointer: &Shared<Edge>) -> Result<Edge, Invalid> {
    pointer.0.as_deref().cloned().ok_or_else(|| archive.invalid("a window lacks an edge".to_owned()))
}

/// `HFPhase1PMTData.h`, 3ba2fb31364c.
impl Pointee for Tube {
    const IS_ABSTRACT: bool = false;
    const VERSION: u32 = 1;

    fn load_members(archive: &mut impl Archive, _: &str) -> Result<Self, Invalid> {
        let StdArray::<Shared<Edge>, 6>(pointers) = next(archive)?;
        let edges =
            pointers.iter().map(|pointer| edge_at(archive, pointer)).collect::<Result<Vec<_>, _>>()?;
        Ok(Self {
            min_charges: [next(archive)?, next(archive)?, next(archive)?],
            edges: [0, 2, 4].map(|lower| [edges[lower].clone(), edges[lower + 1].clone()]),
        })
    }
}

/// `AbsHcalFunctor` and the classes that are derived from it, 17fa4a79056c and earlier.
impl Pointee for Edge {
    const IS_ABSTRACT: bool = true;
    const VERSION: u32 = 1;

    fn load_members(archive: &mut impl Archive, class: &str) -> Result<Self, Invalid> {
        let edge = match class {
            "HcalConstFunctor" => Self::new(Form::Constant, &[next(archive)?]),
            "HcalPiecewiseLinearFunctor" => {
                let points = points([next(archive)?, next(archive)?]);
                linear(&points.ok_or_else(|| uneven(archive))?, [next(archive)?, next(archive)?])
            }
            "HcalInterpolatedTableFunctor" => {
                let values: Vec<f64> = next(archive)?;
                let [lowest, highest]: [f64; 2] = [next(archive)?, next(archive)?];
                let step = (highest - lowest) / (values.len().max(2) - 1) as f64;
                let points: Vec<_> =
                    (0u32..).zip(values).map(|(i, y)| [f64::from(i) * step + lowest, y]).collect();
                linear(&points, [next(archive)?, next(archive)?])
            }
            "HcalCubicInterpolator" => {
                let points = points([next(archive)?, next(archive)?, next(archive)?]);
                Self::new(Form::Cubic, points.ok_or_else(|| uneven(archive))?.as_flattened())
            }
            "HcalPolynomialFunctor" => {
                let terms: Vec<f64> = next(archive)?;
                let shift = next(archive)?;
                let range = [next(archive)?, next(archive)?, next(archive)?];
                Self::new(Form::Polynomial, &[&range[..], &[shift], &terms].concat())
            }
            "HcalChebyshevFunctor" => {
                let terms: Vec<f64> = next(archive)?;
                let range = [next(archive)?, next(archive)?, next(archive)?];
                Self::new(Form::Chebyshev, &[&range[..], &terms].concat())
            }
            "HcalLinearCompositionFunctor" => {
                let pointer = next(archive)?;
                let inner = edge_at(archive, &pointer)?;
                archive.claim(size_of_val(inner.numbers()))?;
                inner.transformed(next(archive)?, next(archive)?)
            }
            _ => Err(invalid!("an edge is of the class {class:.60?}, which is not known")),
        };
        edge.map_err(|wrong| archive.invalid(wrong.cause))
    }
}

/// The points whose coordinates are in vectors, if those are alike in length. No points stand for the function 0.
fn points<const N: usize>(coordinates: [Vec<f64>; N]) -> Option<Vec<[f64; N]>> {
    let count = coordinates[0].len();
    let point = |i: usize| coordinates.each_ref().map(|values| values.get(i).copied().unwrap_or(0.0));
    coordinates.iter().all(|values| values.len() == count).then(|| (0..count.max(1)).map(point).collect())
}

fn uneven(archive: &impl Archive) -> Invalid {
    archive.invalid("an edge has not as many values as charges".to_owned())
}

/// The straight lines through `points`. `goes_on` says for each end whether the line does, or else turns flat.
fn linear(points: &[[f64; 2]], goes_on: [bool; 2]) -> Result<Edge, Invalid> {
    let slope = |ends: Option<&[[f64; 2]; 2]>, goes_on| match ends {
        Some([[x0, y0], [x1, y1]]) if goes_on => (y1 - y0) / (x1 - x0),
        _ => 0.0,
    };
    let slopes = [slope(points.first_chunk(), goes_on[0]), slope(points.last_chunk(), goes_on[1])];
    Edge::new(Form::Linear, &[&slopes, points.as_flattened()].concat())
}
