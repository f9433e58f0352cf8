//! The classes of CMSSW's `CondFormats/SiStripObjects`.
//!
//! Layouts: `CondFormats/SiStripObjects/interface/*.h`. Bit fields: `DataFormats/SiStripCommon/interface/
//! ConstantsForCondObjects.h`. All at CMSSW 55ed5498ff47; `SiStripApvGain.h` and `SiStripBadStrip.h` also at bc6f842d2706,
//! and `SiStripPedestals.h` at 1688ce32bd7e.

use bytemuck::Pod;
use hitforge_kernels::bits::Field;
use hitforge_kernels::strip::{APV_STRIPS, ElectronicsId, MAX_PAIRS, MAX_STRIPS, ModuleId};

use super::{Binding, stored, written};
use crate::conddb::archive::Char;
use crate::error::invalid;
use crate::strip::*;
use crate::{Invalid, Table, payload_class};

const BAD: &str = "SiStripBadStrip";

pub(super) const BINDINGS: &[Binding] = &[
    Binding::of::<Cabling>("SiStripFedCablingRcd", "SiStripFedCabling"),
    Binding::of::<Modules>("SiStripFedCablingRcd", "SiStripFedCabling"),
    Binding::written::<Noise>("SiStripNoisesRcd", "SiStripNoises"),
    Binding::written::<ParticleGain>("SiStripApvGain2Rcd", "SiStripApvGain").named(&["particles|apvgain2_"]),
    Binding::written::<Gain>("SiStripApvGainRcd", "SiStripApvGain")
        .named(&["apvgain_gr10_|apvgain_hitforge_"]),
    Binding::written::<Pedestals>("SiStripPedestalsRcd", "SiStripPedestals"),
    // CMSSW's configurations give `SiStripBadChannel_FromOfflineCalibration_…` to the record of bad fibres.
    Binding::written::<BadApvs>("SiStripBadFiberRcd", BAD)
        .named(&["badfiber|badchannel_fromofflinecalibration"]),
    Binding::written::<BadStrips>("SiStripBadChannelRcd", BAD).named(&["badchannel"]),
    Binding::written::<BadModules>("SiStripBadModuleRcd", BAD).named(&["badmodule"]),
    Binding::written::<OfflineBadStrips>("SiStripBadStripRcd", BAD),
    Binding::of::<UnpoweredModules>("SiStripDetVOffRcd", "SiStripDetVOff"),
];

payload_class! {
    pub(super) struct SiStripFedCabling {
        feds: Vec<u16>,
        registry: Vec<(u32, u32)>,
        connections: Vec<FedChannelConnection>,
        detected: Vec<FedChannelConnection>,
        undetected: Vec<FedChannelConnection>,
    }
    struct FedChannelConnection {
        fec_crate: u16,
        fec_slot: u16,
        fec_ring: u16,
        ccu_addr: u16,
        ccu_chan: u16,
        apv0: u16,
        apv1: u16,
        dcu_id: u32,
        det_id: u32,
        n_apv_pairs: u16,
        fed_crate: u16,
        fed_slot: u16,
        fed_id: u16,
        fed_ch: u16,
        length: u16,
        dcu0x00: bool,
        mux0x43: bool,
        pll0x44: bool,
        lld0x60: bool,
    }

    pub(super) struct SiStripNoises { v_noises: Vec<u8>, indexes: Vec<DetRegistry> }
    pub(super) struct SiStripPedestals { v_pedestals: Vec<Char>, indexes: Vec<DetRegistry> }
    pub(super) struct SiStripBadStrip { v_badstrips: Vec<u32>, indexes: Vec<DetRegistry> }
    /// Where a module's values are in the vector of all of them.
    struct DetRegistry { detid: u32, ibegin: u32, iend: u32 }

    pub(super) struct SiStripApvGain { v_gains: Vec<f32>, v_detids: Vec<u32>, v_ibegin: Vec<u32>, v_iend: Vec<u32> }
    pub(super) struct SiStripDetVOff { v_voff: Vec<u32> }
}

/// A word of `SiStripBadStrip`.
const FIRST_BAD_STRIP: Field = Field::new(22, 10);
const BAD_STRIP_COUNT: Field = Field::new(12, 10);
/// A word of `SiStripDetVOff`. Its low bits say which of the two voltages is off.
const UNPOWERED_MODULE: Field = Field::new(2, 30);
/// The noise of one strip in `SiStripNoises`.
const NOISE_BITS: usize = 9;
/// Its pedestal in `SiStripPedestals` (`CondFormats/SiStripObjects/src/SiStripPedestals.cc`, 9beb22162bd7).
const PEDESTAL_BITS: usize = 10;

stored! {
    Cabling: SiStripFedCabling => |payload| {
        Ok(payload.connected()?.into_iter().map(|(channel, module, pair, _)| (channel, Connection::to_pair(module, pair))).collect())
    };
    Modules: SiStripFedCabling => |payload| {
        Ok(payload.connected()?.into_iter().map(|(_, module, _, pairs)| (module, 2 * pairs)).collect())
    };
    Noise: SiStripNoises => |payload| by_apv::<NOISE_BITS>("noise", &payload.v_noises, payload.indexes);
    Pedestals: SiStripPedestals => |payload| {
        let bytes: Vec<_> = payload.v_pedestals.into_iter().map(|Char(byte)| byte).collect();
        by_apv::<PEDESTAL_BITS>("pedestals", &bytes, payload.indexes)
    };
    Gain, ParticleGain: SiStripApvGain => |SiStripApvGain { v_gains, v_detids, v_ibegin, v_iend }| {
        if v_detids.len() != v_ibegin.len() || v_detids.len() != v_iend.len() {
            return Err(invalid!("its lists of modules and of their ranges differ in length"));
        }
        let ranges = v_ibegin.into_iter().zip(v_iend);
        let registry = v_detids.into_iter().zip(ranges).map(|(detid, (ibegin, iend))| DetRegistry { detid, ibegin, iend });
        let modules = by_module(&v_gains, registry)?.into_iter();
        let gains = modules.flat_map(|(module, gains)| Apv::of(module, gains.len()).zip(gains.iter().copied()));
        Ok(gains.collect())
    };
    BadStrips, BadApvs, BadModules, OfflineBadStrips: SiStripBadStrip => |payload| {
        let strips = |word: u32| {
            let first = FIRST_BAD_STRIP.get(word) as u16;
            first..first + BAD_STRIP_COUNT.get(word) as u16
        };
        let modules = by_module(&payload.v_badstrips, payload.indexes)?.into_iter();
        Ok(modules.flat_map(|(module, words)| words.iter().map(move |&word| (module, strips(word)))).collect())
    };
    UnpoweredModules: SiStripDetVOff => |payload| {
        let modules = payload.v_voff.into_iter().filter_map(|word| ModuleId::from_raw(UNPOWERED_MODULE.get(word)));
        Ok(modules.map(|module| (module, 0..MAX_STRIPS as u16)).collect())
    };
}

written! {
    Noise => |table| {
        let too_large = |module| invalid!("module {module} has a noise above 51.1 counts, the most that CMSSW's payload holds");
        let (v_noises, indexes) = packed::<NOISE_BITS>(table).map_err(too_large)?;
        Ok(SiStripNoises { v_noises, indexes })
    };
    Pedestals => |table| {
        let too_large = |module| invalid!("module {module} has a pedestal above 1023 counts");
        let (bytes, indexes) = packed::<PEDESTAL_BITS>(table).map_err(too_large)?;
        Ok(SiStripPedestals { v_pedestals: bytes.into_iter().map(Char).collect(), indexes })
    };
    Gain, ParticleGain => |table| {
        let (v_gains, registry) = with_registry(whole_modules(table));
        let (v_detids, (v_ibegin, v_iend)) = registry.iter().map(|own| (own.detid, (own.ibegin, own.iend))).unzip();
        Ok(SiStripApvGain { v_gains, v_detids, v_ibegin, v_iend })
    };
    BadStrips, BadApvs, BadModules, OfflineBadStrips => |set| {
        let word = |(_, strips): &(_, std::ops::Range<u16>)| {
            (FIRST_BAD_STRIP.put(strips.start.into()) | BAD_STRIP_COUNT.put(strips.len() as u32)) as u32
        };
        let ranges: Vec<_> = set.iter().collect();
        let modules = ranges.chunk_by(|a, b| a.0 == b.0).map(|own| (own[0].0, own.iter().map(word).collect()));
        let (v_badstrips, indexes) = with_registry(modules);
        Ok(SiStripBadStrip { v_badstrips, indexes })
    };
}

impl SiStripFedCabling {
    /// Each FED channel that leads to a module, with its laser (0 to 2) and the module's number of APV pairs.
    fn connected(&self) -> Result<Vec<(ElectronicsId, ModuleId, usize, u8)>, Invalid> {
        let connect = |own: &FedChannelConnection| {
            // Either APV of a pair may have failed to answer, and then has no address.
            let answers = |laser: &usize| {
                let address = Connection::FIRST_I2C_ADDRESS + 2 * *laser as u32;
                u32::from(own.apv0) == address || u32::from(own.apv1) == address + 1
            };
            let channel = ElectronicsId::new(own.fed_id, own.fed_ch.try_into().ok()?)?;
            let (module, laser) = (ModuleId::from_raw(own.det_id)?, (0..MAX_PAIRS).find(answers)?);
            matches!((own.n_apv_pairs, laser), (2, 0 | 2) | (3, _)).then_some((
                channel,
                module,
                laser,
                own.n_apv_pairs as u8,
            ))
        };
        let connected: Vec<_> = self.connections.iter().filter_map(connect).collect();
        if connected.is_empty() {
            Err(invalid!("it connects no FED channel to a module"))
        } else {
            Ok(connected)
        }
    }
}

/// The values of each module. Ids of no module are left out.
fn by_module<T>(
    values: &[T],
    registry: impl IntoIterator<Item = DetRegistry>,
) -> Result<Vec<(ModuleId, &[T])>, Invalid> {
    let (mut modules, mut unclaimed) = (Vec::new(), values.len());
    for DetRegistry { detid, ibegin, iend } in registry {
        let Some(own) = values.get(ibegin as usize..iend as usize).filter(|own| own.len() <= unclaimed)
        else {
            let cause = format!(
                "module {detid} has the values {ibegin} to {iend}, which are not its own among {}",
                values.len()
            );
            return Err(Invalid::new(cause));
        };
        unclaimed -= own.len();
        modules.extend(ModuleId::from_raw(detid).map(|module| (module, own)));
    }
    Ok(modules)
}

/// The values of all modules in a row, and where those of each are.
fn with_registry<T>(modules: impl Iterator<Item = (ModuleId, Vec<T>)>) -> (Vec<T>, Vec<DetRegistry>) {
    let (mut values, mut registry) = (Vec::new(), Vec::new());
    for (module, own) in modules {
        let ibegin = values.len() as u32;
        values.extend(own);
        registry.push(DetRegistry { detid: module.raw(), ibegin, iend: values.len() as u32 });
    }
    (values, registry)
}

/// The constants of each module's four or six APVs. One that the table lacks gets zeros.
fn whole_modules<V: Pod>(table: &Table<Apv, V>) -> impl Iterator<Item = (ModuleId, Vec<V>)> {
    let sizes: Table<ModuleId, usize> =
        table.iter().map(|(apv, _)| (apv.module(), apv.least_module_size())).collect();
    let constants = |apv| table.get(apv).copied().unwrap_or_else(V::zeroed);
    let modules =
        sizes.iter().map(|(module, &size)| (module, Apv::of(module, size).map(constants).collect()));
    modules.collect::<Vec<_>>().into_iter()
}

/// The reverse of [`by_apv`], or the module that has a value too large for it.
fn packed<const BITS: usize>(
    table: &Table<Apv, [u16; APV_STRIPS]>,
) -> Result<(Vec<u8>, Vec<DetRegistry>), ModuleId> {
    if let Some((apv, _)) = table.iter().find(|(_, values)| values.iter().any(|&value| value >> BITS != 0)) {
        return Err(apv.module());
    }
    let pack = |apvs: Vec<_>| apvs.iter().rev().flat_map(pack_apv::<BITS>).collect();
    Ok(with_registry(whole_modules(table).map(|(module, apvs)| (module, pack(apvs)))))
}

fn pack_apv<const BITS: usize>(values: &[u16; APV_STRIPS]) -> impl Iterator<Item = u8> + use<'_, BITS> {
    values.as_chunks::<8>().0.iter().rev().flat_map(|strips| {
        let bits = strips.iter().rev().fold(0, |bits, &value| bits << BITS | u128::from(value));
        bits.to_le_bytes().into_iter().take(BITS).rev()
    })
}

/// The values of each strip, of `BITS` each. A module's are one long big-endian number, with the first strip lowest.
fn by_apv<const BITS: usize>(
    what: &str,
    bytes: &[u8],
    registry: Vec<DetRegistry>,
) -> Result<Table<Apv, [u16; APV_STRIPS]>, Invalid> {
    let apv_bytes = APV_STRIPS * BITS / 8;
    let mut apvs = Vec::new();
    let mut values = Vec::with_capacity(bytes.len() / apv_bytes);
    for (module, bytes) in by_module(bytes, registry)? {
        let len = bytes.len();
        if len != 4 * apv_bytes && len != 6 * apv_bytes {
            return Err(invalid!("module {module} has {len} bytes of {what}, which are not 4 or 6 APVs"));
        }
        apvs.extend(Apv::of(module, len / apv_bytes));
        values.extend(bytes.rchunks(apv_bytes).map(unpack_apv::<BITS>));
    }
    Ok(Table::shared(values, apvs.into_iter().zip(0..)))
}

fn unpack_apv<const BITS: usize>(bytes: &[u8]) -> [u16; APV_STRIPS] {
    let mut values = [0; APV_STRIPS];
    // Eight strips fill whole bytes, so within them every shift is a constant.
    for (strips, bytes) in values.as_chunks_mut().0.iter_mut().zip(bytes.as_chunks::<BITS>().0.iter().rev()) {
        *strips = std::array::from_fn::<_, 8, _>(|strip| {
            let low_byte = BITS - 1 - strip * BITS / 8;
            let pair = u16::from_be_bytes([bytes[low_byte - 1], bytes[low_byte]]);
            Field::new((strip * BITS % 8) as u32, BITS as u32).get(pair) as u16
        });
    }
    values
}
