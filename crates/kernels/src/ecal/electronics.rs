//! The addresses of the read-out, and the barrel's arithmetic map from them to crystals.
//!
//! Each of 54 data concentrator cards (DCC) is one FED. It reads up to 68 front-end boards, called towers: a trigger
//! tower in the barrel, a supercrystal in the endcaps. A tower has 5 strips of 5 crystals.
//!
//! Bit fields: CMSSW's `EcalElectronicsId.h` (francescobrivio/BeamSpot 55ed5498ff47).

use core::fmt;

use super::{EcalId, Place};
use crate::bits::Field;

/// Data concentrator cards.
pub const DCCS: usize = 54;
/// The most towers of crystals that a DCC reads.
pub const TOWERS_PER_DCC: usize = 68;
pub const CHANNELS_PER_TOWER: usize = 25;
/// The size of a table by [`ElectronicsId::tower_index`].
pub const READOUT_TOWERS: usize = DCCS * TOWERS_PER_DCC;
/// The size of a table by [`ElectronicsId::index`].
pub const READOUT_CHANNELS: usize = READOUT_TOWERS * CHANNELS_PER_TOWER;

const FED_BEFORE_FIRST: u32 = 600;

/// A data concentrator card: 1 to 9 read EE-, 10 to 27 EB-, 28 to 45 EB+ and 46 to 54 EE+.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Dcc(u32);

impl Dcc {
    /// The card with this number, 1 to 54.
    #[inline]
    pub fn new(number: u32) -> Option<Self> {
        (1..=DCCS as u32).contains(&number).then_some(Self(number))
    }

    /// The card that sends this FED's data, 601 to 654.
    #[inline]
    pub fn from_fed(fed: u32) -> Option<Self> {
        Self::new(fed.wrapping_sub(FED_BEFORE_FIRST))
    }

    pub fn all() -> impl Iterator<Item = Self> + Clone {
        (1..=DCCS as u32).map(Self)
    }

    /// Its number, 1 to 54.
    #[inline]
    pub const fn number(self) -> u32 {
        self.0
    }

    /// Its place among the cards, from 0.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize - 1
    }

    #[inline]
    pub const fn fed(self) -> u32 {
        FED_BEFORE_FIRST + self.0
    }

    #[inline]
    pub const fn is_barrel(self) -> bool {
        matches!(self.0, 10..=45)
    }

    /// Whether it reads crystals at positive z.
    #[inline]
    pub const fn is_positive(self) -> bool {
        self.0 >= 28
    }

    /// The highest tower number that has crystals. Cards 8 and 53 skip towers 18 to 24.
    #[inline]
    pub const fn last_tower(self) -> u32 {
        match self.0 {
            10..=45 => TOWERS_PER_DCC as u32,
            1 | 6 | 46 | 51 => 34,
            2 | 5 | 47 | 50 => 32,
            8 | 53 => 41,
            _ => 33,
        }
    }

    /// The [place among all towers](ElectronicsId::tower_index) of its `tower`, 1 to 68.
    #[inline]
    pub const fn tower_index(self, tower: u32) -> usize {
        self.index() * TOWERS_PER_DCC + tower as usize - 1
    }

    /// The trigger concentrator card on each of its four trigger inputs. A barrel card uses only the first.
    #[inline]
    pub fn tcc(self, input: u32) -> Option<u32> {
        if self.is_barrel() {
            return (input == 0).then_some(self.0 + 27);
        }
        // An endcap card spans two sectors of 20 degrees, each with an inner and an outer trigger card.
        let (first_tcc, card) = if self.is_positive() { (73, self.0 - 46) } else { (1, self.0 - 1) };
        (input < 4).then(|| first_tcc + (2 * card + 17 + input % 2) % 18 + 18 * (input / 2))
    }
}

/// The [place in a tower](ElectronicsId::channel) of crystal `xtal` of `strip`, each 1 to 5.
#[inline(always)]
pub(super) const fn place_in_tower(strip: u32, xtal: u32) -> u32 {
    5 * strip + xtal - 6
}

/// The inverse of [`place_in_tower`].
#[inline(always)]
pub(super) const fn strip_and_xtal(place: u32) -> (u32, u32) {
    (place / 5 + 1, place % 5 + 1)
}

const DCC: Field = Field::new(13, 7);
const TOWER: Field = Field::new(6, 7);
const STRIP: Field = Field::new(3, 3);
const XTAL: Field = Field::new(0, 3);

/// A read-out channel, CMSSW's `EcalElectronicsId`. Some endcap channels have no crystal.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ElectronicsId(u32);

impl ElectronicsId {
    /// The channel of `dcc` at `tower` (1 to 68), `strip` and `xtal` (1 to 5).
    #[inline]
    pub fn new(dcc: Dcc, tower: u32, strip: u32, xtal: u32) -> Option<Self> {
        ((1..=TOWERS_PER_DCC as u32).contains(&tower) && (1..=5).contains(&strip) && (1..=5).contains(&xtal))
            .then(|| Self((DCC.put(dcc.0) | TOWER.put(tower) | STRIP.put(strip) | XTAL.put(xtal)) as u32))
    }

    /// The channel of `dcc` at `tower` (1 to 68) with this [place in the tower](Self::channel).
    #[inline]
    pub fn in_tower(dcc: Dcc, tower: u32, channel: u32) -> Option<Self> {
        let (strip, xtal) = strip_and_xtal(channel);
        Self::new(dcc, tower, strip, xtal)
    }

    /// The channel with this raw id, if there is one.
    #[inline]
    pub fn from_raw(raw: u32) -> Option<Self> {
        let id = Self(raw);
        Self::new(Dcc::new(DCC.get(raw))?, id.tower(), id.strip(), id.xtal()).filter(|id| id.0 == raw)
    }

    /// The channel with this [dense index](Self::index), if it is below [`READOUT_CHANNELS`].
    #[inline]
    pub fn from_index(index: usize) -> Option<Self> {
        let index = u32::try_from(index).ok()?;
        let (tower, channel) = (index / CHANNELS_PER_TOWER as u32, index % CHANNELS_PER_TOWER as u32);
        let dcc = Dcc::new(tower / TOWERS_PER_DCC as u32 + 1)?;
        Self::in_tower(dcc, tower % TOWERS_PER_DCC as u32 + 1, channel)
    }

    #[inline]
    pub const fn raw(self) -> u32 {
        self.0
    }

    #[inline]
    pub fn dcc(self) -> Dcc {
        Dcc(DCC.get(self.0))
    }

    /// Its tower in the card, 1 to 68.
    #[inline]
    pub fn tower(self) -> u32 {
        TOWER.get(self.0)
    }

    /// Its strip in the tower, 1 to 5.
    #[inline]
    pub fn strip(self) -> u32 {
        STRIP.get(self.0)
    }

    /// Its crystal in the strip, 1 to 5.
    #[inline]
    pub fn xtal(self) -> u32 {
        XTAL.get(self.0)
    }

    /// Its place in the tower, 0 to 24, in the order of the data.
    #[inline]
    pub fn channel(self) -> usize {
        place_in_tower(self.strip(), self.xtal()) as usize
    }

    /// The place of its tower among all towers, in the order of the data.
    #[inline]
    pub fn tower_index(self) -> usize {
        self.dcc().tower_index(self.tower())
    }

    /// Its place among all channels, in the order of the data.
    #[inline]
    pub fn index(self) -> usize {
        self.tower_index() * CHANNELS_PER_TOWER + self.channel()
    }

    /// The channel that reads a barrel crystal. In the endcaps it takes the electronics map.
    ///
    /// Channels snake through a tower, a strip to a ring. Some towers are mounted the other way round.
    pub fn of_barrel_crystal(id: EcalId) -> Option<Self> {
        let Place::Barrel { ieta, iphi } = id.place() else { return None };
        let (ring, phi) = (ieta.unsigned_abs() - 1, iphi as u32 - 1);
        let (first_dcc, column) = if ieta > 0 { (28, 19 - phi % 20) } else { (10, phi % 20) };
        let (tower_row, mut strip, mut across) = (ring / 5, ring % 5, column % 5);
        if !matches!(tower_row, 3 | 4 | 7 | 8 | 11 | 12 | 15 | 16) {
            (strip, across) = (4 - strip, 4 - across);
        }
        let xtal = if strip % 2 == 0 { across } else { 4 - across };
        Self::new(Dcc(first_dcc + phi / 20), 4 * tower_row + column / 5 + 1, strip + 1, xtal + 1)
    }
}

impl fmt::Display for ElectronicsId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "DCC {} tower {} strip {} crystal {}",
            self.dcc().0,
            self.tower(),
            self.strip(),
            self.xtal()
        )
    }
}

impl fmt::Debug for ElectronicsId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

#[cfg(test)]
mod tests {
    use super::super::TowerId;
    use super::*;

    #[test]
    fn barrel_channels_and_crystals_pair_up() {
        let mut crystals = [0u8; READOUT_CHANNELS];
        for id in EcalId::all().filter(|id| id.is_barrel()) {
            let channel = ElectronicsId::of_barrel_crystal(id).unwrap();
            assert_eq!(TowerId::from_tcc(channel.dcc().tcc(0).unwrap(), channel.tower()), id.barrel_tower());
            crystals[channel.index()] += 1;
        }
        for (index, count) in crystals.into_iter().enumerate() {
            let channel = ElectronicsId::from_index(index).unwrap();
            assert_eq!((channel.index(), count), (index, channel.dcc().is_barrel().into()));
        }
    }

    #[test]
    fn the_first_endcap_card_spans_azimuth_zero() {
        let tccs = |dcc| [0, 1, 2, 3].map(|input| Dcc(dcc).tcc(input).unwrap());
        assert_eq!([tccs(1), tccs(9), tccs(46)], [[18, 1, 36, 19], [16, 17, 34, 35], [90, 73, 108, 91]]);
    }
}
