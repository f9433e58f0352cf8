//! The towers that a DCC's header announces.

use crate::ecal::Dcc;
use crate::ecal::dcc::format::{DccHeader, MONITORING_TOWERS, status};

/// The lowest bit of each status in a word of them.
const LOWEST_BITS: u64 = 0x0011_1111_1111_1111;

/// The number and status of each tower of crystals that may have a block or has an error, by rising number.
///
/// Which towers are suppressed is random, so they are sifted out 14 at a time and not by a branch each.
pub(super) struct AnnouncedTowers<'a> {
    unread: &'a [u64],
    /// The status, besides being disabled, of a tower that sends nothing.
    silent: u32,
    states: u64,
    /// The first tower in `states`.
    first_tower: u32,
    /// The lowest bit of each status in `states` that is still to be given.
    pending: u64,
}

impl<'a> AnnouncedTowers<'a> {
    #[inline(always)]
    pub fn of(header: DccHeader<'a>, dcc: Dcc) -> Self {
        let silent = if header.may_send_suppressed(dcc) { status::DISABLED } else { status::SUPPRESSED };
        let first_tower = 1u32.wrapping_sub(DccHeader::STATES_PER_WORD);
        Self { unread: &header.0[DccHeader::FIRST_STATUS_WORD..], silent, states: 0, first_tower, pending: 0 }
    }

    /// A word in which the lowest bit of each status is set unless it is `state`.
    #[inline(always)]
    fn other_than(&self, state: u32) -> u64 {
        let bits = self.states ^ (LOWEST_BITS * u64::from(state));
        let pairs = bits | bits >> 2;
        pairs | pairs >> 1
    }
}

impl Iterator for AnnouncedTowers<'_> {
    type Item = (u32, u32);

    #[inline(always)]
    fn next(&mut self) -> Option<(u32, u32)> {
        while self.pending == 0 {
            let (&states, rest) = self.unread.split_first()?;
            (self.states, self.unread) = (states, rest);
            let of_crystals =
                if rest.is_empty() { LOWEST_BITS >> (4 * MONITORING_TOWERS) } else { LOWEST_BITS };
            self.pending = self.other_than(status::DISABLED) & self.other_than(self.silent) & of_crystals;
            self.first_tower = self.first_tower.wrapping_add(DccHeader::STATES_PER_WORD);
        }
        let n = self.pending.trailing_zeros() / 4;
        self.pending &= self.pending - 1;
        Some((self.first_tower + n, DccHeader::tower_status_field(n).get(self.states)))
    }
}
