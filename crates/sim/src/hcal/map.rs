//! The cells of Run 3, and an electronics map for them. It has the real one's crates and fills their boards as much, but
//! the order of the fibres is its own.

use hitforge_conditions::hcal::{Map, Target};
use hitforge_kernels::hcal::{ElectronicsId, HcalId, Subdetector, TriggerTowerId};

const HBHE_CRATES: [u32; 9] = [20, 21, 24, 25, 30, 31, 34, 35, 37];
const HF_CRATES: [u32; 3] = [22, 29, 32];
const FIRST_HO_DCC: u32 = 24;
const HO_DCCS: u32 = 8;
const HO_CRATES: [u32; 4] = [3, 7, 6, 13];
const UHTRS: usize = 12;
const TOWERS_PER_LINK: usize = 8;

fn exists(cell: &HcalId) -> bool {
    let (ring, depth) = (cell.ieta().abs(), cell.depth());
    let depths = match (cell.subdetector(), ring) {
        (Subdetector::Hb, 16) | (Subdetector::He, 29) => 1..=3,
        (Subdetector::He, 16) => 4..=4,
        (Subdetector::He, 17) => 2..=3,
        (Subdetector::He, 18) => 1..=5,
        (Subdetector::He, 19..=25) => 1..=6,
        _ => 1..=7,
    };
    cell.starts_a_tower() && depths.contains(&depth)
}

/// The trigger tower that a cell of HB, HE or HF adds to. A cell of 10° in HE adds to the first of its two.
pub(super) fn tower(cell: HcalId) -> Option<TriggerTowerId> {
    let ring = cell.ieta().abs();
    match cell.subdetector() {
        Subdetector::Hb | Subdetector::He => {
            TriggerTowerId::new(cell.zside() * ring.min(28), cell.iphi(), 0, 0)
        }
        Subdetector::Hf => TriggerTowerId::new(cell.zside() * ring.max(30), cell.iphi(), 0, 1),
        Subdetector::Ho => None,
    }
}

/// The cells of `parts` in one of `sectors` equal sectors.
fn cells_in(parts: &[Subdetector], sector: usize, sectors: usize) -> Vec<HcalId> {
    let inside = |cell: &HcalId| {
        parts.contains(&cell.subdetector()) && (cell.iphi() as usize - 1) * sectors / 72 == sector
    };
    let mut cells: Vec<_> = HcalId::all().filter(inside).filter(exists).collect();
    cells.sort_by_key(|cell| (cell.subdetector(), cell.zside(), cell.iphi(), cell.ieta(), cell.depth()));
    cells
}

/// Spreads a sector's cells and towers evenly over the uHTRs of a crate.
fn cable_crate(crate_id: u32, cells: &[HcalId], links: &mut Vec<(ElectronicsId, Target)>) {
    let address = |board: usize, fiber: usize, channel: usize| {
        ElectronicsId::utca(crate_id, board as u32 + 1, fiber as u32, channel as u32)
    };
    let per_fiber = |part: &[HcalId]| [8, 6, 3, 4][part[0].subdetector() as usize - 1];
    let parts = cells.chunk_by(|a, b| a.subdetector() == b.subdetector());
    let fibers: Vec<_> = parts.flat_map(|part| part.chunks(per_fiber(part))).collect();
    for (board, fibers) in fibers.chunks(fibers.len().div_ceil(UHTRS)).enumerate() {
        for (fiber, cells) in fibers.iter().enumerate() {
            links.extend(
                cells.iter().enumerate().map(|(i, &cell)| (address(board, fiber, i), Target::Cell(cell))),
            );
        }
    }

    let mut towers: Vec<_> = cells.iter().filter_map(|&cell| tower(cell)).collect();
    let wide = |tower: &&TriggerTowerId| (21..=28).contains(&tower.ieta().abs());
    let second_half = |tower: &TriggerTowerId| TriggerTowerId::new(tower.ieta(), tower.iphi() + 1, 0, 0);
    towers.extend(towers.iter().filter(wide).filter_map(second_half).collect::<Vec<_>>());
    towers.sort_unstable();
    towers.dedup();
    for (board, towers) in towers.chunks(towers.len().div_ceil(UHTRS)).enumerate() {
        let address = |i: usize| address(board, i / TOWERS_PER_LINK, i % TOWERS_PER_LINK).in_trigger_chain();
        links.extend(towers.iter().enumerate().map(|(i, &tower)| (address(i), Target::Tower(tower))));
    }
}

/// The simulation's electronics map: HB, HE and HF in uTCA crates, with their trigger towers, and HO in VME crates.
pub fn electronics_map() -> Map {
    let mut links = Vec::new();
    for (parts, crates) in
        [(&[Subdetector::Hb, Subdetector::He][..], &HBHE_CRATES[..]), (&[Subdetector::Hf], &HF_CRATES)]
    {
        for (sector, &crate_id) in crates.iter().enumerate() {
            cable_crate(crate_id, &cells_in(parts, sector, crates.len()), &mut links);
        }
    }
    for sector in 0..HO_DCCS {
        for (i, cell) in (0..).zip(cells_in(&[Subdetector::Ho], sector as usize, HO_DCCS as usize)) {
            let (spigot, fiber, channel) = (i / 24, i % 24 / 3 + 1, i % 3);
            let slot = 2 + sector % 2 * 11 + spigot / 2;
            let readout = ElectronicsId::vme(FIRST_HO_DCC + sector, spigot, fiber, channel);
            links.push((
                readout.with_htr(HO_CRATES[sector as usize / 2], slot, spigot % 2 == 0),
                Target::Cell(cell),
            ));
        }
    }
    links.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_map_has_each_cell_and_tower_of_run_3_once() {
        let map = electronics_map();
        let count = |part| map.cells().iter().filter(|cell| cell.subdetector() == part).count();
        assert_eq!(Subdetector::ALL.map(count), [9072, 6768, 2160, 3456]);
        assert_eq!(map.iter().len(), map.cells().len() + 4824);
    }
}
