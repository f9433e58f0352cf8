//! The columns that every collection of crystals starts with.

use hitforge_kernels::ecal::hit::Coordinates;
use hitforge_runtime::{Buffer, Columns, Queue};

use crate::Result;

/// The columns that name the crystals of a barrel collection and an endcap one.
pub(super) fn crystal_columns(queue: &Queue, ids: Buffer<u32>) -> Result<Columns> {
    let (mut u, mut v, mut side) =
        (queue.scratch(ids.len())?, queue.scratch(ids.len())?, queue.scratch(ids.len())?);
    queue.launch(
        ids.len(),
        Coordinates { ids: ids.read(), eta_or_x: u.write(), phi_or_y: v.write(), side: side.write() },
    )?;
    Ok(Columns::new()
        .with("detId", ids)
        .with_names(&[Some("ieta"), Some("ix")], u)
        .with_names(&[Some("iphi"), Some("iy")], v)
        .with_names(&[None, Some("iz")], side))
}
