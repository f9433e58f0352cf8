//! Fragments of the strip tracker's FEDs. The short cuts must agree with the general unpacker.

#![no_main]

use std::sync::LazyLock;

use hitforge_fuzz::fragment::{Input, Reports, launch, read, total, write, zeroed};
use hitforge_kernels::kernel::Kernel;
use hitforge_kernels::lanes::{Lanes, One};
use hitforge_kernels::strip::digi::{Digi, Quad, Spans};
use hitforge_kernels::strip::index::{Cabling, IndexStripFeds, Link, MeasureStripSpans, Policy};
use hitforge_kernels::strip::short_cuts::quads::{UNDECODED, UnpackStripModules};
use hitforge_kernels::strip::unpack::UnpackStripChannels;
use hitforge_kernels::strip::{ElectronicsId, FED_CHANNELS, MAX_PAIRS, PAIR_STRIPS};

const MODULES: usize = FED_CHANNELS / MAX_PAIRS;

fn pairs(module: usize) -> usize {
    MAX_PAIRS - module % 2
}

/// A fragment comes alone, so all FEDs can read the same modules.
static LINKS: LazyLock<Vec<Link>> = LazyLock::new(|| {
    let link = |id: ElectronicsId| {
        let (module, pair) = (usize::from(id.channel()) / MAX_PAIRS, usize::from(id.channel()) % MAX_PAIRS);
        if pair < pairs(module) { Link::new(module, pair, module % 5 != 0) } else { Link::NONE }
    };
    ElectronicsId::all().map(link).collect()
});

fn unpack(l: impl Lanes, input: &Input, takes_quads: bool) -> (Vec<u8>, Reports) {
    let det_ids: [u32; MODULES] = std::array::from_fn(|module| 1 + module as u32);
    let strips: [u16; MODULES] = std::array::from_fn(|module| (pairs(module) * PAIR_STRIPS) as u16);
    let cabling = Cabling { links: read(&LINKS), det_ids: read(&det_ids), strips: read(&strips) };
    let (words, fragments) = (read(&input.words), read(&input.list));
    let policy =
        Policy { offline: input.option(2), emulator_check: input.option(3), keep_flagged: input.option(4) };
    let spans = Spans::new(MODULES, if input.option(7) { 1 } else { Spans::MAX_SIZE });
    let (count, mut reports) = (spans.per_event(), Reports::default());

    let (mut slots, mut starts, mut lens) = (zeroed(FED_CHANNELS), zeroed(count + 1), zeroed(count + 1));
    let mut unsuppressed = [0];
    let kernel = IndexStripFeds {
        words,
        fragments,
        cabling,
        policy,
        slots: write(&mut slots),
        unsuppressed: write(&mut unsuppressed).into(),
        log: reports.log(),
    };
    launch(1, kernel);
    launch(count, MeasureStripSpans { spans, slots: read(&slots), room: write(&mut starts) });
    let mut quads = zeroed::<Quad>(total(&mut starts) / Quad::LEN);
    let digis: &mut [Digi] = bytemuck::cast_slice_mut(&mut quads);
    lens.fill(UNDECODED);
    if takes_quads && spans.are_modules() {
        let kernel = UnpackStripModules {
            words,
            slots: read(&slots),
            starts: read(&starts),
            digis: write(digis),
            lens: write(&mut lens),
        };
        launch(count, kernel);
    }
    let mut kernel = UnpackStripChannels {
        words,
        fragments,
        cabling,
        policy,
        spans,
        slots: read(&slots),
        starts: read(&starts),
        digis: write(digis),
        lens: write(&mut lens),
        log: reports.log(),
    };
    kernel.run(l, 0..count);
    reports.check(input);
    let of_span =
        |span: usize| &digis[starts[span] as usize..starts[span + 1] as usize][..lens[span] as usize];
    ((0..count).map(|span| bytemuck::cast_slice(of_span(span))).collect::<Vec<&[u8]>>().concat(), reports)
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some(mut input) = Input::new(bytes) else { return };
    // In the VME format the header's halves are swapped, so it may not tell the FED.
    if !ElectronicsId::FEDS.contains(&input.list[0].fed) {
        input.list[0].fed = *ElectronicsId::FEDS.start();
    }
    let plain = unpack(One, &input, false);
    assert!(unpack(One, &input, true) == plain);
    #[cfg(target_arch = "x86_64")]
    let simd = fearless_simd::Level::new().as_avx2();
    #[cfg(target_arch = "aarch64")]
    let simd = fearless_simd::Level::new().as_neon();
    assert!(simd.is_none_or(|simd| unpack(simd, &input, false) == plain));
});
