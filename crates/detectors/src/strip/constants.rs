//! From the conditions records to the tables that the clusterizer reads.

use std::sync::Arc;

use hitforge_conditions::strip::{self as records, Apv, StripSet};
use hitforge_conditions::{Result, Snapshot, Table};
use hitforge_kernels::strip::APV_STRIPS;
use hitforge_kernels::strip::calibration::{LoudStrip, StripCode, WEIGHT_STRIDE};
use hitforge_kernels::strip::digi::MODULE_STRIDE;

use super::Modules;

/// The tables of a [`Calibration`](hitforge_kernels::strip::calibration::Calibration) that come from the conditions.
pub(super) struct Constants {
    pub modules: Modules,
    pub codes: Arc<[StripCode]>,
    pub loud: Arc<[LoudStrip]>,
    pub weights: Arc<[f32]>,
    pub inverse_thickness: Arc<[f32]>,
}

impl Constants {
    pub fn new(snapshot: &Snapshot) -> Result<Self> {
        let modules = Modules::new(snapshot)?;
        let mut weights = vec![0.0; modules.det_ids.len() * WEIGHT_STRIDE];
        for (apv, gain) in placed(&modules, &records::gains(snapshot)?) {
            weights[apv] = Some(1.0 / gain).filter(|weight| weight.is_finite()).unwrap_or(0.0);
        }

        let mut shared: Arc<[_]> =
            std::iter::repeat_n(StripCode::UNCALIBRATED, weights.len() * APV_STRIPS).collect();
        let (codes, mut loud) = (Arc::make_mut(&mut shared), Vec::new());
        for (apv, noise) in
            placed(&modules, &*snapshot.get::<records::Noise>()?).filter(|&(apv, _)| weights[apv] > 0.0)
        {
            let first = apv * APV_STRIPS;
            let (own, mut any_loud) = (&mut codes[first..][..APV_STRIPS], false);
            for strip in 0..APV_STRIPS {
                own[strip] = StripCode::of(noise[strip]);
                any_loud |= own[strip] == StripCode::LOUD;
            }
            if any_loud {
                let strips = (first as u32..)
                    .zip(noise)
                    .filter(|&(_, &noise)| StripCode::of(noise) == StripCode::LOUD);
                loud.extend(strips.map(|(place, &noise)| LoudStrip { place, noise_tenths: noise.into() }));
            }
        }

        // Read even when nominal, so that the output's metadata says so.
        snapshot.get::<records::BadStrips>()?;
        for (id, strips) in StripSet::all_bad(snapshot)?.iter() {
            if let Some(module) = modules.find(id.raw()) {
                let [start, end] =
                    [strips.start, strips.end].map(|strip| usize::from(strip.min(modules.strips[module])));
                codes[module * MODULE_STRIDE..][start..end].fill(StripCode::BAD);
            }
        }
        let inverse_thickness =
            snapshot.get::<records::Modules>()?.iter().map(|(id, _)| 1.0 / id.thickness_cm()).collect();
        Ok(Self { modules, codes: shared, loud: loud.into(), weights: weights.into(), inverse_thickness })
    }
}

/// The values of the APVs that exist, each with its place in the table of weights.
pub(super) fn placed<'a, V>(
    modules: &'a Modules,
    table: &'a Table<Apv, V>,
) -> impl Iterator<Item = (usize, &'a V)> {
    let mut module = 0;
    table.iter().filter_map(move |(apv, value)| {
        let det_id = apv.module().raw();
        module += modules.det_ids[module..].iter().take_while(|&&other| other < det_id).count();
        let exists = modules.det_ids.get(module) == Some(&det_id)
            && apv.number() * APV_STRIPS < modules.strips[module].into();
        exists.then_some((module * WEIGHT_STRIDE + apv.number(), value))
    })
}
