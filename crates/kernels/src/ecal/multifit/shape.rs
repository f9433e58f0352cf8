//! The uncertainty of the pulse shape, and what it adds to the covariance of the samples.
//!
//! Each crossing adds the same matrix, scaled by its squared amplitude and moved along the diagonal. So each diagonal of
//! the sum is a convolution of the squared amplitudes with one diagonal of that matrix. It is stored by diagonals, and
//! an element is then loaded once, used at once, and never kept.

use bytemuck::{Pod, Zeroable};

use super::{CROSSINGS, Channels, LEAD, TEMPLATE_SAMPLES};
use crate::ecal::SAMPLES;
use crate::lanes::{Float, Lanes, MAX_WIDTH};
use crate::linalg::Symmetric;
use crate::unroll;
use crate::worklist::Group;

/// The elements of the lower triangle whose two samples can both be in a frame.
const ELEMENTS: usize = SAMPLES * (2 * TEMPLATE_SAMPLES - SAMPLES + 1) / 2;
const QUADS: usize = ELEMENTS.div_ceil(4);

/// The row and column of each, diagonal by diagonal.
const PLACES: [(usize, usize); ELEMENTS] = {
    let mut places = [(0, 0); ELEMENTS];
    let mut next = 1;
    while next < ELEMENTS {
        let (row, column) = places[next - 1];
        places[next] = if row + 1 < TEMPLATE_SAMPLES { (row + 1, column + 1) } else { (row - column + 1, 0) };
        next += 1;
    }
    places
};

/// What one load brings.
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(16))]
struct Quad([f32; 4]);

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(transparent)]
pub struct PulseCovariance([Quad; QUADS]);

impl PulseCovariance {
    /// Takes the lower triangle of `matrix`, as CMSSW's factorisation does.
    pub fn new(matrix: &[[f32; TEMPLATE_SAMPLES]; TEMPLATE_SAMPLES]) -> Self {
        let mut elements = [0.0; 4 * QUADS];
        elements[..ELEMENTS].copy_from_slice(&PLACES.map(|(row, column)| matrix[row][column]));
        bytemuck::must_cast(elements)
    }
}

/// Adds `Σ a_j² C_pulse,j` to `covariance`.
#[inline(always)]
pub(super) fn add_pulse_covariance<L: Lanes>(
    l: L,
    channels: Channels,
    group: &Group<L>,
    covariance: &mut Symmetric<L::F, SAMPLES>,
    amplitudes: &[L::F; CROSSINGS],
) {
    let mut matrices = [channels.covariance(group.digis[0]); MAX_WIDTH];
    for lane in 1..L::WIDTH {
        matrices[lane] = channels.covariance(group.digis[lane]);
    }
    let mut squares = *amplitudes;
    for j in 0..CROSSINGS {
        squares[j] = amplitudes[j] * amplitudes[j];
    }
    unroll!(LINE in 0..QUADS.div_ceil(4) => unroll!(QUAD in 0..4 => if const { 4 * LINE + QUAD < QUADS } {
        add_quad::<L, { 4 * LINE + QUAD }>(l, covariance, &squares, &matrices);
    }));
}

#[inline(always)]
fn add_quad<L: Lanes, const QUAD: usize>(
    l: L,
    covariance: &mut Symmetric<L::F, SAMPLES>,
    squares: &[L::F; CROSSINGS],
    matrices: &[&PulseCovariance],
) {
    let elements: [L::F; 4] = l.transpose(|lane| &matrices[lane].0[QUAD]);
    unroll!(K in 0..4 => if let Some(&(row, column)) = PLACES.get(4 * QUAD + K) {
        for j in 0..CROSSINGS {
            if column + j >= LEAD && row + j < SAMPLES + LEAD {
                let sum = &mut covariance[row + j - LEAD][column + j - LEAD];
                *sum = squares[j].mul_add(elements[K], *sum);
            }
        }
    });
}
