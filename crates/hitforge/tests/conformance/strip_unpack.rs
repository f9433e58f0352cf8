//! Strip FED buffers and digis against CMSSW's.

use std::collections::{BTreeSet, HashMap};

use hitforge::Device;
use hitforge_detectors::strip::Config;
use hitforge_kernels::fault::Severity;
use hitforge_kernels::strip::buffer::FedBuffer;
use hitforge_kernels::strip::fault::StripKind;
use hitforge_kernels::strip::mode::Mode;
use hitforge_kernels::strip::{ElectronicsId, UNIT_CHANNELS};
use sha2::{Digest, Sha256};

use crate::support::strip::{batch, hex, json, preset, table, unpack_by_fed_channel};

crate::tests! {
    device: [digis_equal_the_reference, faults_are_those_of_the_reference, snd_digis_equal_cmssw_own_dump],
    host: [buffers_are_judged_as_cmssw_judges_them],
}

const SETS: [&str; 4] = ["synthetic", "real_event", "simulated_pu70", "real_digis_only"];

/// CMSSW's name for what it makes of a buffer. It looks for the channels before it checks the headers.
fn cmssw_status(words: &[u64]) -> &'static str {
    let verdict =
        FedBuffer::open(words).and_then(|buffer| buffer.for_each_channel(false, |_| ()).and(buffer.check()));
    match verdict.map_err(|damage| damage.kind) {
        Ok(()) => "SUCCESS",
        Err(StripKind::TooShort) if words.is_empty() => "BUFFER_NULL",
        Err(StripKind::TooShort) => "BUFFER_TOO_SHORT",
        Err(StripKind::UnknownFormat) => "UNRECOGNIZED_FORMAT",
        Err(StripKind::UnknownHeaderType) => "WRONG_HEADERTYPE",
        Err(StripKind::SpyMode) => "EXPECT_NOT_SPY",
        Err(StripKind::ChannelMissing) => "CHANNEL_BEGIN_BEYOND_PAYLOAD",
        Err(StripKind::ChannelTooShort) => "CHANNEL_TOO_SHORT",
        Err(StripKind::ChannelTooLong) => "CHANNEL_END_BEYOND_PAYLOAD",
        Err(_) => "CHECKS_FAILED",
    }
}

fn has_digi_table(set: &str) -> bool {
    json(set, "summary")["digis"]["stored"] == true
}

fn buffers_are_judged_as_cmssw_judges_them() {
    for set in SETS {
        let (batch, feds) = (batch(set, 1), table(set, "feds"));
        let words = |rows: &crate::support::table::Table, row| {
            let (fragments, fed) =
                (batch.event_fragments(rows.get("event", row)), rows.get::<u16>("fed_id", row));
            fragments
                .iter()
                .find(|fragment| fragment.fed == fed)
                .map_or(&[][..], |fragment| fragment.words(batch.words()))
        };
        for row in 0..feds.len() {
            assert_eq!(cmssw_status(words(&feds, row)), feds.get::<String>("status", row), "{set} row {row}");
            if let Ok(FedBuffer { mode, header_type, header, .. }) = FedBuffer::open(words(&feds, row)) {
                let ours = [mode as u32, header_type as u32, header.l1_id(), header.bunch_crossing().into()];
                assert_eq!(
                    ours,
                    ["readout_mode", "header_type", "l1_id", "bx"].map(|name| feds.get::<u32>(name, row))
                );
            }
        }

        let Some(digis) = has_digi_table(set).then(|| table(set, "digis")) else { continue };
        for row in 0..digis.len() {
            let (buffer, number) =
                (FedBuffer::open(words(&digis, row)).unwrap(), digis.get::<usize>("fed_ch", row));
            let is_good = |check| {
                buffer.good_channels(number / UNIT_CHANNELS, check) >> (number % UNIT_CHANNELS) & 1 == 1
            };
            let status = digis.get::<String>("status", row);
            assert_eq!(is_good(false), status != "NOT_GOOD", "{set} row {row}");
            assert_eq!(is_good(true), digis.get::<bool>("good_with_apve_check", row), "{set} row {row}");
            if let [Some(first), Some(second)] =
                ["cm0", "cm1"].map(|name| digis.get::<Option<u16>>(name, row))
            {
                let mut found = None;
                buffer
                    .for_each_channel(false, |channel| {
                        found = found.or((channel.number == number).then_some(channel))
                    })
                    .unwrap();
                assert_eq!(found.unwrap().common_modes(), [first, second], "{set} row {row}");
                let zero_code = found.unwrap().packet_code() == 0 || buffer.mode == Mode::ZeroSuppressedFake;
                assert_eq!(zero_code, status == "ZERO_PACKET_CODE", "{set} row {row}");
            }
        }
    }
}

fn digis_equal_the_reference(device: &Device) {
    let queue = device.queue().unwrap();
    for set in SETS {
        let (digis, _) = unpack_by_fed_channel(&queue, &batch(set, 1), &preset("run3-hlt"));
        if has_digi_table(set) {
            let (reference, mut ours) = (table(set, "digis"), digis.rows());
            for row in 0..reference.len() {
                let channel =
                    ElectronicsId::new(reference.get("fed_id", row), reference.get("fed_ch", row)).unwrap();
                for (strip, adc) in reference
                    .get::<Vec<u16>>("strips", row)
                    .into_iter()
                    .zip(reference.get::<Vec<u16>>("adcs", row))
                {
                    assert_eq!(
                        ours.next(),
                        Some((reference.get("event", row), channel.raw(), strip, adc)),
                        "{set}"
                    );
                }
            }
            assert_eq!(ours.next(), None, "{set}");
        }

        let mut digest = Sha256::new();
        for (event, id, strip, adc) in digis.rows() {
            let channel = ElectronicsId::from_raw(id).unwrap();
            let (fed, channel) = (channel.fed().to_le_bytes(), [channel.channel()]);
            digest.update(
                [&event.to_le_bytes()[..], &fed, &channel, &strip.to_le_bytes(), &adc.to_le_bytes()].concat(),
            );
        }
        let expected = &json(set, "summary")["digis"];
        assert_eq!(expected["count"], digis.adc.len(), "{set}");
        assert_eq!(expected["sha256"], hex(&digest.finalize()), "{set}");
    }
}

/// A FED that CMSSW refuses has an error, a wrong CRC is seen, and so is each channel that is out of order.
fn faults_are_those_of_the_reference(device: &Device) {
    let queue = device.queue().unwrap();
    for set in SETS {
        let (_, findings) = unpack_by_fed_channel(&queue, &batch(set, 1), &preset("run3-hlt"));
        let mut kinds = HashMap::<_, Vec<_>>::new();
        findings
            .faults
            .iter()
            .for_each(|fault| kinds.entry((fault.event, fault.fed)).or_default().push(fault.kind));
        let feds = table(set, "feds");
        for row in 0..feds.len() {
            let kinds = kinds.remove(&(feds.get("event", row), feds.get("fed_id", row))).unwrap_or_default();
            match feds.get::<String>("status", row).as_str() {
                "BUFFER_NULL" => assert_eq!(kinds, [], "{set} row {row}"),
                "SUCCESS" => assert_eq!(
                    !kinds.contains(&StripKind::Crc.into()),
                    feds.get::<bool>("crc_ok", row),
                    "{set} row {row}"
                ),
                _ => assert!(
                    kinds.iter().any(|kind| kind.describe().severity == Severity::Error),
                    "{set} row {row}"
                ),
            }
        }

        let Some(digis) = has_digi_table(set).then(|| table(set, "digis")) else { continue };
        let unordered =
            (0..digis.len()).filter(|&row| digis.get::<String>("status", row) == "UNORDERED_DATA");
        let place = |row| {
            (digis.get("event", row), digis.get::<u32>("fed_id", row) << 16 | digis.get::<u32>("fed_ch", row))
        };
        let ours = findings.of(StripKind::Unordered).map(|fault| (fault.event, fault.electronics_id));
        assert_eq!(ours.collect::<BTreeSet<_>>(), unordered.map(place).collect(), "{set}");
    }
}

/// The dump lacks the first two entries, and its job kept the channels with bad status bits.
fn snd_digis_equal_cmssw_own_dump(device: &Device) {
    let dump = crate::support::text("real/raw/run_1000779_digi_dump_from_cmssw.csv");
    let row = |line: &str| match line
        .split(',')
        .map(|field| field.trim().parse().ok())
        .collect::<Option<Vec<u32>>>()?[..]
    {
        [entry, id, strip, adc] => Some((entry, id, strip as u16, adc as u16)),
        _ => None,
    };
    let expected: Vec<_> = dump.lines().filter_map(row).collect();

    let (batch, entries) = (batch("real_digis_only", 1), expected[0].0..=expected[expected.len() - 1].0);
    let config = Config { unpack_bad_channels: true, ..preset("run3") };
    let (digis, _) = unpack_by_fed_channel(&device.queue().unwrap(), &batch, &config);
    assert_eq!(digis.rows().filter(|(entry, ..)| entries.contains(entry)).collect::<Vec<_>>(), expected);
}
