//! An electronics map for the simulated endcaps. It has the real cards and their sizes, but it is not the real map.

use std::f32::consts::TAU;

use hitforge_conditions::Table;
use hitforge_conditions::ecal::Wiring;
use hitforge_kernels::ecal::{
    CHANNELS_PER_TOWER, Dcc, EcalId, Place, SUPERCRYSTAL_CELLS, SupercrystalId, TowerId,
};

use super::grid::{abs_eta, from_beam};

/// The pseudorapidity at which each of the endcap's trigger rings 18 to 27 ends.
const RING_ENDS: [f32; 10] = [1.566, 1.653, 1.740, 1.830, 1.930, 2.043, 2.172, 2.322, 2.500, 2.650];

/// The map. Each card reads a sector of 40 degrees: a tower for each whole supercrystal, and then the crystals of the
/// partial ones, 25 to a tower.
pub fn endcap_map() -> Table<EcalId, Wiring> {
    let cards =
        (1..=108).flat_map(|tcc| (1..=28).filter_map(move |n| Some((TowerId::from_tcc(tcc, n)?, (tcc, n)))));
    let cards: std::collections::HashMap<_, _> = cards.collect();
    let mut supercrystals: Vec<Vec<EcalId>> = (0..SUPERCRYSTAL_CELLS)
        .filter_map(SupercrystalId::from_index)
        .map(|cell| cell.crystals().collect())
        .collect();
    supercrystals.sort_by_key(|crystals| std::cmp::Reverse(crystals.len()));

    let mut rows = Vec::new();
    for dcc in Dcc::all().filter(|dcc| !dcc.is_barrel()) {
        let crystals = supercrystals.iter().flatten().filter(|&&crystal| dcc_of(crystal) == dcc.number());
        for (place, &crystal) in crystals.enumerate() {
            let (tower, channel) = (place / CHANNELS_PER_TOWER + 1, place % CHANNELS_PER_TOWER);
            let (tcc, tcc_tower) = cards[&trigger_tower(crystal)];
            let wiring = Wiring {
                dcc: dcc.number() as u8,
                tower: tower as u8,
                strip: channel as u8 / 5 + 1,
                xtal: channel as u8 % 5 + 1,
                tcc: tcc as u8,
                tcc_tower: tcc_tower as u8,
            };
            rows.push((crystal, wiring));
        }
    }
    rows.into_iter().collect()
}

/// The sectors are the laser's regions, of which card 8 of each side has two.
fn dcc_of(crystal: EcalId) -> u32 {
    let region = u32::from(crystal.laser_region());
    let (first_dcc, sector) = if region < 83 { (46, region - 73) } else { (1, region - 83) };
    first_dcc + sector - u32::from(sector >= 8)
}

fn trigger_tower(crystal: EcalId) -> TowerId {
    let Place::Endcap { ix, iy, iz } = crystal.place() else { unreachable!("the map is of the endcaps") };
    let eta = abs_eta(crystal);
    let phi = libm::atan2f(from_beam(iy), from_beam(ix));
    let ring = 18 + RING_ENDS.partition_point(|&end| end < eta) as i32;
    let iphi = (libm::floorf(phi / TAU * 72.0) as i32).rem_euclid(72) + 1;
    TowerId::new(iz * ring, iphi).expect("rings 18 to 28 have 72 towers")
}
