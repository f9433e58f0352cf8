//! Which FED or board reads each channel, and which subdetector it is in, as the electronics maps tell.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::OnceLock;

use hitforge_kernels::hcal::ElectronicsId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    /// A part of a detector, such as `EB` or `TOB`.
    Subdetector(&'static str),
    /// What a FED reads.
    Fed(u16),
    /// A uTCA crate of HCAL. Which FEDs read it is not in the map.
    Crate(u32),
    /// A board of HCAL, by the electronics id of its first channel.
    Board(u32),
}

impl Group {
    pub fn board(channel: ElectronicsId) -> Self {
        let first = if channel.is_utca() { ElectronicsId::utca } else { ElectronicsId::vme };
        Self::Board(first(channel.dcc(), channel.spigot(), 0, 0).raw())
    }
}

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subdetector(name) => f.write_str(name),
            Self::Fed(fed) => write!(f, "FED {fed}"),
            Self::Crate(number) => write!(f, "crate {number}"),
            Self::Board(id) => write!(f, "board {id}"),
        }
    }
}

/// Gives a function the detector id of each channel of a map, with the groups that it is in.
pub type Channels = Box<dyn Fn(&mut dyn FnMut(u32, &[Group])) + Send + Sync>;

/// One detector's map, turned around when that is first needed.
pub struct Wiring {
    channels: Channels,
    groups: OnceLock<BTreeMap<Group, Vec<u32>>>,
}

impl Wiring {
    pub(crate) fn new(channels: Channels) -> Self {
        Self { channels, groups: OnceLock::new() }
    }

    /// The detector ids of each group that the map has.
    pub fn groups(&self) -> &BTreeMap<Group, Vec<u32>> {
        self.groups.get_or_init(|| {
            let mut groups = BTreeMap::<_, Vec<_>>::new();
            (self.channels)(&mut |det_id, own| {
                own.iter().for_each(|&group| groups.entry(group).or_default().push(det_id));
            });
            groups
        })
    }
}
