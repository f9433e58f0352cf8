//! No mutation of a file makes a decoder panic or loop, even where no checksum stands before it.

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

use crate::{file, fixture, frd, products, read, root, salvage, streamer};

fn mutations() -> impl Strategy<Value = Vec<(Index, u8)>> {
    let value = prop_oneof![any::<u8>(), Just(0), Just(0x40), Just(0x7f), Just(0xff)];
    prop::collection::vec((any::<Index>(), value), 1..12)
}

fn mutated(mut bytes: Vec<u8>, mutations: &[(Index, u8)]) -> Vec<u8> {
    for &(place, value) in mutations {
        *place.get_mut(&mut bytes) = value;
    }
    bytes
}

/// A panic would be contained, and show as an error of its own wording.
fn assert_decoders_hold(bytes: &[u8]) {
    let (batch, errors) = read(file(bytes), salvage());
    assert!(batch.len() + errors.len() <= 64);
    assert!(errors.iter().all(|error| !error.to_string().contains("a decoder failed")), "{errors:?}");
    assert!(batch.fragments().is_sorted_by(|a, b| (a.event, a.fed) < (b.event, b.fed)));
    assert!(batch.fragments().iter().all(|fragment| !fragment.words(batch.words()).is_empty()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn of_root_files(name in prop::sample::select(&root::LAYOUTS[..]), mutations in mutations()) {
        assert_decoders_hold(&mutated(std::fs::read(fixture(name)).unwrap(), &mutations));
    }

    #[test]
    fn of_products(mutations in mutations()) {
        let bytes = std::fs::read(fixture("products/unsplit_uncompressed.root")).unwrap();
        let failure = products::read_all(file(mutated(bytes, &mutations)).path()).err();
        prop_assert!(failure.as_ref().is_none_or(|own| !own.to_string().contains("a decoder failed")), "{failure:?}");
    }

    #[test]
    fn of_a_streamed_event(inside in mutations(), outside in mutations()) {
        let (id, event) = streamer::serialised(1);
        assert_decoders_hold(&streamer::event_message(id, &mutated(event.clone(), &inside), "none"));
        assert_decoders_hold(&mutated(streamer::event_message(id, &event, "none").repeat(3), &outside));
    }

    #[test]
    fn of_frd_events(version in 3..=6u32, inside in mutations(), outside in mutations()) {
        let words = [50, 601, 812, 1024].map(|fed| crate::fragment(fed, 2)).concat();
        let event = frd::event(version, 1, &mutated(bytemuck::cast_slice(&words).to_vec(), &inside));
        let (batch, errors) = read(file(&event), salvage());
        let lost: u32 = batch.damage().iter().map(|damage| damage.bytes).sum();
        prop_assert!(errors.is_empty());
        prop_assert_eq!(lost + batch.fragments().iter().map(|fragment| 8 * fragment.len).sum::<u32>(), 128);
        assert_decoders_hold(&mutated(event.repeat(3), &outside));
    }
}
