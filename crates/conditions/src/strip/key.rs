//! What the strip tables have rows for: modules, APVs and FED channels.

use hitforge_kernels::strip::{ElectronicsId, MAX_APVS, ModuleId};

use crate::{Channel, Invalid, Row};

pub(super) const DET_ID: &str = "detId|rawId|module|id";
pub(super) const APV: &str = "apv|apvId|apvNumber";

/// The module with this id, or why there is none.
pub(super) fn module(raw: u32) -> Result<ModuleId, String> {
    ModuleId::from_raw(raw).ok_or_else(|| format!("{raw} is not the id of a strip module"))
}

pub(super) fn read_module(row: &mut Row) -> Result<ModuleId, Invalid> {
    module(row.read("detId")?).map_err(|cause| row.invalid(cause))
}

pub(super) fn read_apv(row: &mut Row) -> Result<Apv, Invalid> {
    let module = read_module(row)?;
    let number = row.read("apv")?;
    Apv::new(module, number).ok_or_else(|| row.invalid(format!("apv is {number}, but should be from 0 to 5")))
}

impl Channel for ModuleId {
    const KEYS: &'static [&'static [&'static str]] = &[&[DET_ID]];

    fn raw(self) -> u32 {
        self.raw()
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Self::from_raw(raw)
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        read_module(row).map(Some)
    }

    fn label(self) -> String {
        self.to_string()
    }
}

/// One APV of a module. In arrays it is `8 * detId + number`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Apv {
    module: ModuleId,
    number: u8,
}

impl Apv {
    /// APV 0 to 5 of a module.
    pub fn new(module: ModuleId, number: usize) -> Option<Self> {
        (number < MAX_APVS).then_some(Self { module, number: number as u8 })
    }

    /// The first `count` APVs of a module.
    pub fn of(module: ModuleId, count: usize) -> impl Iterator<Item = Self> {
        (0..count).map_while(move |number| Self::new(module, number))
    }

    pub fn module(self) -> ModuleId {
        self.module
    }

    /// Its place in the module. APV `n` reads the strips from `128 * n`.
    pub fn number(self) -> usize {
        self.number.into()
    }

    /// The fewest APVs that its module can have.
    pub(crate) fn least_module_size(self) -> usize {
        if self.number < 4 { 4 } else { MAX_APVS }
    }
}

impl Channel for Apv {
    const KEYS: &'static [&'static [&'static str]] = &[&[DET_ID, APV]];
    const ID: &'static str = "detIdTimes8PlusApv";

    fn raw(self) -> u32 {
        8 * self.module.raw() + u32::from(self.number)
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Self::new(ModuleId::from_raw(raw / 8)?, raw as usize % 8)
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        read_apv(row).map(Some)
    }

    fn label(self) -> String {
        format!("{} {}", self.module, self.number)
    }
}

impl Channel for ElectronicsId {
    const KEYS: &'static [&'static [&'static str]] = &[&["fedId|fed", "fedCh|fedChannel|channel"]];
    const ID: &'static str = "fedIndex";

    fn raw(self) -> u32 {
        self.raw()
    }

    fn from_raw(raw: u32) -> Option<Self> {
        Self::from_raw(raw)
    }

    fn read(row: &mut Row) -> Result<Option<Self>, Invalid> {
        let fed = row.read("fedId")?;
        let channel = row.read("fedCh")?;
        let cause =
            || format!("FED {fed} channel {channel} is not channel 0 to 95 of a strip FED, 50 to 489");
        Self::new(fed, channel).map(Some).ok_or_else(|| row.invalid(cause()))
    }

    fn label(self) -> String {
        format!("{} {}", self.fed(), self.channel())
    }
}
