//! The clusterizer's short cut for SIMD lanes.
//!
//! Clusters are a few strips long, so a loop over one spends its time on a mispredicted end. Here a lane is first a
//! digi: those that pass add to running sums, which are noted where a row of neighbours starts. Then a lane is a row,
//! whose sums are differences. Σn² is an exact integer here, so it decides only where its rounding cannot matter. That
//! case, and every row that is long, bridges a gap or has a marked strip, is left to [`Search::scan`].

use core::ops::Range;

use crate::bits::Field;
use crate::lanes::{Bits, Float, Lanes, MAX_WIDTH, Mask};
use crate::strip::calibration::{Constants, StripCode, eight_bits, noise, threshold};
use crate::strip::clusterizer::Search;
use crate::strip::digi::Digi;
use crate::strip::found::Shape;

/// The most digis that are taken at a time.
const CHUNK: usize = 512;
/// The longest row whose sums fit their fields.
const LONGEST: u32 = 63;
/// More than the relative rounding error of Σn² in single precision, for a row of that length.
const ROUNDING: f32 = 2e-5;

/// A row's place: its first digi within the chunk, and that digi's address.
const INDEX: Field = Field::new(0, 10);
const ADDRESS: Field = Field::new(10, 22);
/// The first sum. The strips come first, so that they are right even where the others overflow.
const STRIPS: Field = Field::new(0, 12);
const SIGNAL: Field = Field::new(12, 14);
const SEEDS: Field = Field::new(26, 6);
/// The second sum: n² in hundredths of a count², and the strips that are loud or lack constants.
const VARIANCE: Field = Field::new(0, 22);
const MARKED: Field = Field::new(22, 10);

/// The rows of a chunk. Each array has a last entry for the chunk's end, and room for a vector after it.
pub(in crate::strip) struct Sieve {
    codes: [u8; CHUNK + MAX_WIDTH],
    places: [u32; CHUNK + 2 * MAX_WIDTH],
    /// The two sums over all rows before.
    signals: [u32; CHUNK + 2 * MAX_WIDTH],
    variances: [u32; CHUNK + 2 * MAX_WIDTH],
}

impl Sieve {
    #[inline(always)]
    pub fn new() -> Self {
        Self { codes: [0; _], places: [0; _], signals: [0; _], variances: [0; _] }
    }

    /// Does what [`Search::scan`] does for all digis of a span.
    #[inline(always)]
    pub fn sift<L: Lanes>(&mut self, l: L, search: &mut Search) {
        let (digis, constants, mut first) = (search.digis, search.constants, 0);
        let is_cut = |at: usize| {
            digis[at].address().wrapping_sub(digis[at - 1].address()) > constants.cuts.longest_gap() + 1
                && digis[at].is_zero_suppressed()
                && digis[at - 1].is_zero_suppressed()
        };
        // A vector may reach past its chunk, so the span's last few digis are not in any.
        while first + L::WIDTH + 1 < digis.len() {
            let limit = (first + CHUNK).min(digis.len() - L::WIDTH - 1);
            let mut end = limit;
            while end > first && !is_cut(end) {
                end -= 1;
            }
            if end > first {
                let rows = self.find_rows(l, &digis[first..], end - first, &constants);
                self.judge_rows(l, rows, first, search);
            } else {
                end = limit;
                while end < digis.len() && !is_cut(end) {
                    end += 1;
                }
                scan(search, first..end);
            }
            first = end;
        }
        scan(search, first..digis.len());
    }

    /// Copies the codes of the first `len` digis, a run of neighbouring strips at a time.
    #[inline(always)]
    fn look_up<L: Lanes>(&mut self, l: L, digis: &[Digi], len: usize, constants: &Constants) {
        let mut index = l.numbers();
        let mut runs = 0;
        for at in (0..len).step_by(L::WIDTH) {
            let [word, next_word] = both(l, bytemuck::cast_slice(digis), at);
            let address = Digi::ADDRESS.lanes(word);
            let has_neighbour = Digi::ADDRESS.lanes(next_word).equals(address.wrapping_add(l.splat_u32(1)));
            let starts = l.mask(!(has_neighbour.bits() << 1));
            (address << ADDRESS.first() | index).compress(starts).store(&mut self.places[runs..]);
            runs += starts.bits().count_ones() as usize;
            index = index.wrapping_add(l.splat_u32(L::WIDTH as u32));
        }
        for &place in &self.places[..runs] {
            let codes = constants.codes_from(ADDRESS.get(place)).unwrap_or(&[StripCode::BAD.0; MAX_WIDTH]);
            self.codes[INDEX.get(place) as usize % CHUNK..][..MAX_WIDTH].copy_from_slice(codes);
        }
    }

    /// Notes the rows among the first `len` digis, and returns their number.
    #[inline(always)]
    fn find_rows<L: Lanes>(&mut self, l: L, digis: &[Digi], len: usize, constants: &Constants) -> usize {
        self.look_up(l, digis, len, constants);
        self.codes[len..].as_chunks_mut().0[0] = [StripCode::BAD.0; MAX_WIDTH];

        let (words, cuts, zero): (&[u32], _, _) =
            (bytemuck::cast_slice(digis), constants.cuts, l.splat_u32(0));
        let (mut signals, mut variances, mut rows, mut goes_on) = (zero, zero, 0, 0);
        let (mut at, mut index) = (0, l.numbers());
        while at < len {
            // The noise is seldom in the cache, so that of the next chunk is asked for now.
            if let Some(later) = digis.get(at + CHUNK..at + CHUNK + L::WIDTH) {
                for digi in later {
                    constants.prefetch(l, digi.address());
                }
            }
            let window = &words[at..at + L::WIDTH + 1];
            let (word, next_word) = (l.load_u32(window), l.load_u32(&window[1..]));
            let (address, adc) = (Digi::ADDRESS.lanes(word), eight_bits(Digi::ADC.lanes(word)));
            let code = l.load_bytes(self.codes[at..].first_chunk().unwrap_or(&[0; MAX_WIDTH]));
            let is = |mark: StripCode| code.equals(l.splat_u32(mark.0.into()));
            let (marked, noise) = (is(StripCode::LOUD) | is(StripCode::UNCALIBRATED), noise(code));
            let passes = !adc.lt(threshold::<L::U>(noise, cuts.channel)) & !is(StripCode::BAD) | marked;

            let seed =
                adc.lt(threshold::<L::U>(noise, cuts.seed)).select(zero, l.splat_u32(SEEDS.put(1) as u32));
            let signal = passes.select(adc << SIGNAL.first() | seed | STRIPS.put(1) as u32, zero);
            let variance = passes
                .select(marked.select(l.splat_u32(MARKED.put(1) as u32), code.wrapping_mul(code)), zero);
            (signals, variances) = (
                signals.last().wrapping_add(signal.running_sum()),
                variances.last().wrapping_add(variance.running_sum()),
            );

            let has_neighbour = Digi::ADDRESS.lanes(next_word).equals(address.wrapping_add(l.splat_u32(1)));
            goes_on = goes_on >> L::WIDTH | (passes & has_neighbour).bits() << 1;
            let starts = passes & l.mask(!goes_on);
            (address << ADDRESS.first() | index).compress(starts).store(&mut self.places[rows..]);
            signals.wrapping_sub(signal).compress(starts).store(&mut self.signals[rows..]);
            variances.wrapping_sub(variance).compress(starts).store(&mut self.variances[rows..]);
            rows += starts.bits().count_ones() as usize;
            (at, index) = (at + L::WIDTH, index.wrapping_add(l.splat_u32(L::WIDTH as u32)));
        }
        self.places[rows] = (ADDRESS.mask() | INDEX.put(len as u32)) as u32;
        (self.signals[rows], self.variances[rows]) =
            (signals.lane(L::WIDTH - 1), variances.lane(L::WIDTH - 1));
        rows
    }

    /// Lists the clusters among the rows of the chunk that starts at digi `first`.
    #[inline(always)]
    fn judge_rows<L: Lanes>(&self, l: L, rows: usize, first: usize, search: &mut Search) {
        let (cuts, zero, mut row) = (search.constants.cuts, l.splat_u32(0), 0);
        while row < rows {
            let [place, next_place] = both(l, &self.places, row);
            let ([signals, next_signals], [variances, next_variances]) =
                (both(l, &self.signals, row), both(l, &self.variances, row));
            let (sums, variance) =
                (next_signals.wrapping_sub(signals), next_variances.wrapping_sub(variances));
            let (address, size, signal) =
                (ADDRESS.lanes(place), STRIPS.lanes(sums), SIGNAL.lanes(sums).to_float());
            let needed = VARIANCE.lanes(variance).to_float() * (0.01 * cuts.cluster * cuts.cluster);
            let (above, below) = (
                (needed * (1.0 + ROUNDING)).lt(signal * signal),
                (needed * (1.0 - ROUNDING)).gt(signal * signal),
            );
            let is_plain =
                (above | below) & !l.splat_u32(LONGEST).lt(size) & MARKED.lanes(variance).equals(zero);

            let mut plain = ((!is_plain.bits()).trailing_zeros() as usize).min(rows - row);
            let gap = ADDRESS.lanes(next_place).wrapping_sub(address.wrapping_add(size));
            let mut near = (gap.lt(l.splat_u32(cuts.longest_gap() + 1)) & l.first(plain)).bits();
            while near != 0 {
                if self.is_bridged(row + near.trailing_zeros() as usize, &search.constants) {
                    plain = near.trailing_zeros() as usize;
                    break;
                }
                near &= near - 1;
            }

            let accepted = above & !l.splat_u32(cuts.max_size.into()).lt(size);
            let wanted = accepted | l.mask(if cuts.keep_candidates { u32::MAX } else { 0 });
            let kept = wanted & !SEEDS.lanes(sums).equals(zero) & l.first(plain);
            let first_digis = INDEX.lanes(place).wrapping_add(l.splat_u32(first as u32));
            search.list.extend::<L>(first_digis, Shape::unpadded(address, size, accepted), kept);
            if plain == L::WIDTH {
                row += L::WIDTH;
            } else if row + plain < rows {
                row = self.scan_rows(row + plain, rows, first, search);
            } else {
                break;
            }
        }
    }

    /// Whether a candidate goes on from a row to the next.
    #[inline(always)]
    fn is_bridged(&self, row: usize, constants: &Constants) -> bool {
        let end =
            ADDRESS.get(self.places[row]) + STRIPS.get(self.signals[row + 1].wrapping_sub(self.signals[row]));
        constants.bridges(end..ADDRESS.get(self.places[row + 1]))
    }

    /// Leaves a row, and those that it is bridged to, to the scan. Returns the row after them.
    #[inline(never)]
    fn scan_rows(&self, row: usize, rows: usize, first: usize, search: &mut Search) -> usize {
        let mut end = row + 1;
        while end < rows && self.is_bridged(end - 1, &search.constants) {
            end += 1;
        }
        scan(
            search,
            first + INDEX.get(self.places[row]) as usize..first + INDEX.get(self.places[end]) as usize,
        );
        end
    }
}

/// The entries from `row` on, and those from the next.
#[inline(always)]
fn both<L: Lanes>(l: L, values: &[u32], row: usize) -> [L::U; 2] {
    let window = &values[row..row + L::WIDTH + 1];
    [l.load_u32(window), l.load_u32(&window[1..])]
}

/// Keeps the scan out of the vector loops, whose registers it would take.
#[inline(never)]
fn scan(search: &mut Search, digis: Range<usize>) {
    search.scan(digis);
}
