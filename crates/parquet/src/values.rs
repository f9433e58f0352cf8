//! The values of a page, in the encodings of `Encodings.md` that old readers know within lists.
//!
//! Those are plain, dictionary, and for floats byte-stream split. polars 1.0 lacks delta packing there, and DuckDB 1.0
//! and pyarrow 14 lack byte-stream split of integers.

use std::ops::BitOr;

use arrow_array::cast::AsArray;
use arrow_array::types::{Float32Type, Int8Type, Int16Type, Int32Type, UInt8Type, UInt16Type, UInt32Type};
use arrow_array::{Array, ArrowPrimitiveType};
use arrow_schema::DataType;
use parquet::basic::Encoding;

use crate::compressor::{Body, Search};
use crate::hybrid;

/// Appends an array to the body of a page.
type Encode = fn(&dyn Array, &mut Dictionary, &mut Body) -> Encoding;

pub fn encoder(values: &DataType) -> Option<Encode> {
    Some(match values {
        DataType::Boolean => booleans,
        DataType::Float32 => floats,
        DataType::Int8 => integers::<Int8Type>,
        DataType::Int16 => integers::<Int16Type>,
        DataType::Int32 => integers::<Int32Type>,
        DataType::UInt8 => integers::<UInt8Type>,
        DataType::UInt16 => integers::<UInt16Type>,
        DataType::UInt32 => integers::<UInt32Type>,
        _ => return None,
    })
}

fn booleans(array: &dyn Array, _: &mut Dictionary, body: &mut Body) -> Encoding {
    body.bytes.extend(&array.as_boolean().values().sliced()[..array.len().div_ceil(8)]);
    Encoding::PLAIN
}

fn floats(array: &dyn Array, _: &mut Dictionary, body: &mut Body) -> Encoding {
    let values = array.as_primitive::<Float32Type>().values();
    for shift in [0, 8, 16, 24] {
        body.bytes.extend(values.iter().map(|value| (value.to_bits() >> shift) as u8));
        body.end_part();
    }
    body.search = Search::Sparse;
    Encoding::BYTE_STREAM_SPLIT
}

fn integers<T>(array: &dyn Array, dictionary: &mut Dictionary, body: &mut Body) -> Encoding
where
    T: ArrowPrimitiveType<Native: Into<i64> + BitOr<Output = T::Native>>,
{
    let values = array.as_primitive::<T>().values();
    let int32 = |&value: &T::Native| value.into() as u32;
    let all_bits = values.iter().fold(T::Native::default(), |all, &value| all | value);
    let bits = u32::BITS - int32(&all_bits).leading_zeros();
    let out = &mut body.bytes;
    if !dictionary.admit(bits, values.len()) {
        out.extend(values.iter().flat_map(|value| int32(value).to_le_bytes()));
        return Encoding::PLAIN;
    }

    // zstd codes whole bytes, so it does best with indices of one or two. But it has one code for the low and the high
    // bytes, which costs about 2 bits a value. So a strip's number, which is spread evenly over 10 bits, is packed tight.
    let width = [8, 10, 16].into_iter().find(|&width| bits as usize <= width).expect("it was admitted");
    out.push(width as u8);
    hybrid::push_packed(values.len(), width, out, |out| match width {
        8 => out.extend(values.iter().map(|value| int32(value) as u8)),
        16 => out.extend(values.iter().flat_map(|value| (int32(value) as u16).to_le_bytes())),
        _ => {
            let five_bytes = |four: &[T::Native]| {
                let packed = four.iter().rfold(0, |packed, value| packed << 10 | u64::from(int32(value)));
                let [bytes @ .., _, _, _] = packed.to_le_bytes();
                bytes
            };
            let (fours, rest) = values.as_chunks::<4>();
            out.extend(fours.iter().flat_map(|four| five_bytes(four)));
            out.extend(five_bytes(rest));
        }
    });
    Encoding::RLE_DICTIONARY
}

/// A column chunk's dictionary. Its entries are 0, 1, 2 and so on, so a small integer is its own index.
#[derive(Default)]
pub struct Dictionary {
    entries: u32,
    /// A writer that has fallen back to the plain encoding stays with it ("Dictionary Encoding").
    has_fallen_back: bool,
}

impl Dictionary {
    /// So many entries are allowed however small the page, since larger pages may follow.
    const CHEAP_ENTRIES: usize = 1 << 12;
    const MOST_ENTRIES: usize = 1 << 16;

    /// Grows to hold all numbers of `bits`, if that is worthwhile for a page with so many values.
    fn admit(&mut self, bits: u32, values: usize) -> bool {
        let most = values.clamp(Self::CHEAP_ENTRIES, Self::MOST_ENTRIES).max(self.entries as usize);
        self.has_fallen_back |= bits > most.ilog2();
        if !self.has_fallen_back {
            self.entries = self.entries.max(1 << bits);
        }
        !self.has_fallen_back
    }

    /// There are none if no page refers to it.
    pub fn entries(&self) -> u32 {
        self.entries
    }

    pub fn write(&self, body: &mut Body) {
        body.bytes.extend((0..self.entries).flat_map(u32::to_le_bytes));
    }
}
