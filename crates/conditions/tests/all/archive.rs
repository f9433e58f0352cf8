//! Boost archives that are damaged, or not what they should be.

use hitforge_conditions::conddb::Database;
use hitforge_conditions::conddb::archive::{Load, from_binary};
use hitforge_conditions::{Moment, payload_class};
use proptest::prelude::*;

use crate::conddb::Cond;
use crate::{Files, assert_says, fixture};

payload_class! {
    struct Numbers { values: Vec<i32> }
    struct Tables { tables: Vec<[u32; 1024]> }
}

fn refusal<T: Load>(bytes: &[u8]) -> String {
    from_binary::<T>(bytes).err().expect("it is refused").to_string()
}

#[test]
fn integers_take_their_sign_from_their_length() {
    let bytes = b"\x7f\x01\x12\0\0\x01\x05\0\x01\xc8\xff\xff\xff\0\xfe\xd4\xfe\xfc\0\0\0\x80";
    assert_eq!(from_binary::<Numbers>(bytes).unwrap().values, [200, -1, -256, -300, i32::MIN]);
}

#[test]
fn nothing_is_guessed() {
    for (bytes, cause) in [
        (&b"\x7f\x01\x12\0\0\0\0\0"[..], "at byte 7 of the payload, 1 bytes are left over"),
        (b"\x7f\x01\x12\0\x01\x01\0\0", "a class has version 1"),
        (b"\x7f\x01\x12\0\0\0\x01\x02", "a class has version 2"),
        (b"\x7f\x01\x63\0\0\0\0", "the archive has version 99"),
        (b"\x7f\x01\x12\0\0\x01\x01\0\x04\0\0", "it ends too early"),
        (b"\x7f\x01\x12\0\0\x01\x01\0\x04\0\0\0\x80", "2147483648 is no i32"),
        (b"\x7f\x01\x12\0\0\x01\x01\0\x09", "an integer claims 9 bytes"),
        (b"\x7f\x01\x12\x01\x01\0\x01\x07\0\0", "an object refers to an earlier one"),
        (b"22 serialization::archive", "no portable Boost archive"),
    ] {
        assert_says(refusal::<Numbers>(bytes), cause);
    }
}

#[test]
fn a_huge_count_is_refused_before_memory_is_taken() {
    assert_says(
        refusal::<Numbers>(b"\x7f\x01\x12\0\0\x08\xff\xff\xff\xff\xff\xff\xff\x7f\0"),
        "but only 1 bytes are left",
    );
    let many = [&b"\x7f\x01\x12\0\0\0\0\x03\0\0\x08"[..], &vec![0; 1 << 20]].concat();
    assert_says(refusal::<Tables>(&many), "its vectors pass the limit of 512 MiB");
}

#[test]
fn a_dump_is_read_and_a_wrong_one_is_refused_by_line() {
    let dump = std::fs::read_to_string(fixture("hcal_pedestals.xml")).unwrap();
    let read = |record: &str, text: &str| {
        Files::new().with("dump", text).show(&[&format!("{record}=@dump")], record, Moment::run(1))
    };
    let global_tag = fixture("global_tag.db.zst");
    let expected = Files::new().show(&[global_tag.to_str().unwrap()], "hcal.pedestals", Moment::run(1));
    assert_says(&expected, "-10 14 4 HB 3 3.25 3.5 3.75 1");
    for text in [&dump, &dump.replace('\n', "\r\n"), &dump.replace("</boost_serialization>", "")] {
        assert_eq!(read("hcal.pedestals", text), expected);
    }
    assert_says(
        read("hcal.gains", &dump),
        "line 16: there is <mWidth0> where a dump of this record has a closing tag",
    );
    assert_says(
        read("hcal.pedestals", &dump.replacen("<count>2", "<count>3", 1)),
        "there is </HBcontainer> where",
    );
    assert_says(
        read("hcal.pedestals", &dump.replacen("version=\"0\"", "version=\"1\"", 1)),
        "line 4: a class has version 1",
    );
    assert_says(read("hcal.pedestals", &dump[..dump.len() / 2]), "@dump: line ");
    assert_says(
        read("hcal.pedestals", &dump.replace("<mId>", &"<mId>".repeat(100_000))),
        "line 11: there is <mId> where",
    );
    assert_says(
        read("hcal.pedestals", "<?xml version='1.0'?><HcalPedestals/>"),
        "the only XML that can be read for this record is that of `conddb dump`",
    );
}

#[test]
fn no_damage_to_a_payload_makes_its_decoder_panic() {
    let database = Database::open(&fixture("global_tag.db.zst")).unwrap();
    let payload = |tag| database.payload(&database.intervals(&tag, None).unwrap()[0].1).unwrap();
    let mut small: Vec<_> = database.tags().unwrap().into_iter().map(payload).collect();
    small.retain(|(_, bytes)| bytes.len() < 10_000);
    let config =
        ProptestConfig { cases: 300, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() };
    proptest!(config, |(which in 0..small.len(), edits: Vec<(prop::sample::Index, u8)>, count in 1..4_usize)| {
        let (object_type, mut bytes) = small[which].clone();
        edits.iter().take(count).for_each(|(place, byte)| *place.get_mut(&mut bytes) = *byte);
        let file = Cond::new().tag("tag", "Run", &object_type, &[(1, "2020", bytes)]);
        for binding in hitforge_conditions::conddb::Binding::all().filter(|own| own.object_type == object_type) {
            let name = binding.kind.name;
            let answer = file.files.show(&[&format!("{name}=@cond.db")], name, Moment::run(1));
            prop_assert!(!answer.contains('\n'), "{}", answer);
        }
    });
}
