//! Rows of which only some gains were measured, as in a pedestal run that stayed in gain 12.
//!
//! As a patch, such a row leaves the other gains as they were. With nothing beneath it, they are nominal.

use bytemuck::Pod;

use crate::{Channel, Data, Table};

/// Each number of a gain that was not measured. It is a NaN that no arithmetic gives, so others still count as unusable.
pub const NOT_MEASURED: f32 = f32::from_bits(0x7fc0_0001);

/// Gains 12, 6 and 1 of each channel. A gain is made of `f32`.
type Gains<K, G> = Table<K, [G; 3]>;

fn is_missing<G: Pod>(gain: &G) -> bool {
    bytemuck::cast_slice::<G, u32>(std::slice::from_ref(gain))
        .iter()
        .all(|&bits| bits == NOT_MEASURED.to_bits())
}

/// The rows of `table` that lack a gain, with those of `beneath` in their places.
fn filled<K: Channel, G: Pod>(table: &Gains<K, G>, beneath: impl Fn(K) -> Option<[G; 3]>) -> Gains<K, G> {
    let fill = |(channel, own): (K, &[G; 3])| {
        let other = beneath(channel)?;
        Some((
            channel,
            std::array::from_fn(|gain| if is_missing(&own[gain]) { other[gain] } else { own[gain] }),
        ))
    };
    table.iter().filter(|(_, own)| own.iter().any(is_missing)).filter_map(fill).collect()
}

pub(super) fn patch<K: Channel, G: Pod + Send + Sync>(table: &mut Gains<K, G>, patch: Gains<K, G>) {
    let filled = filled(&patch, |channel| table.get(channel).copied());
    table.patch(patch);
    table.patch(filled);
}

/// Gives the missing gains `nominal` constants, and returns a warning if there were any.
pub(super) fn complete<K: Channel, G: Pod + Send + Sync>(
    table: &mut Gains<K, G>,
    nominal: impl Fn(K) -> [G; 3],
) -> Option<String> {
    let lacks = |gain: usize| table.iter().any(|(_, own)| is_missing(&own[gain]));
    let names = Vec::from_iter(
        ["12", "6", "1"].into_iter().enumerate().filter(|(gain, _)| lacks(*gain)).map(|(_, name)| name),
    );
    if names.is_empty() {
        return None;
    }
    let filled = filled(table, |channel| Some(nominal(channel)));
    let rows = filled.len();
    table.patch(filled);
    Some(format!(
        "{rows} rows were not measured in gain {}, and no earlier source has them, so there they are nominal",
        names.join(" or ")
    ))
}
