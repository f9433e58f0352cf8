//! The runs of "Run Length Encoding / Bit-Packing Hybrid" in `Encodings.md`, which hold levels and dictionary indices.

/// A bit-packed run holds whole groups of this many values.
const GROUP: usize = 8;

/// ULEB-128: seven bits in each byte, the lowest first, and the eighth bit set in all but the last.
fn push_varint(mut number: usize, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

/// The size of a bit-packed run's values, with the padding of its last group.
pub fn packed_bytes(count: usize, bits: usize) -> usize {
    count.div_ceil(GROUP) * bits
}

/// Adds a bit-packed run of `count` values, which `pack` appends from the lowest bit of each byte on.
pub fn push_packed(count: usize, bits: usize, out: &mut Vec<u8>, pack: impl FnOnce(&mut Vec<u8>)) {
    if count > 0 {
        push_varint(count.div_ceil(GROUP) << 1 | 1, out);
        let end = out.len() + packed_bytes(count, bits);
        pack(out);
        out.resize(end, 0);
    }
}

/// Runs of repeated values, of up to 8 bits.
#[derive(Default)]
pub struct Runs {
    ended: Vec<u8>,
    value: u8,
    count: usize,
}

impl Runs {
    pub fn push(&mut self, value: u8, count: usize) {
        if count > 0 && value != self.value {
            self.end_run();
            self.value = value;
        }
        self.count += count;
    }

    fn end_run(&mut self) {
        if self.count > 0 {
            push_varint(self.count << 1, &mut self.ended);
            self.ended.push(self.value);
            self.count = 0;
        }
    }

    pub fn finish(mut self) -> Vec<u8> {
        self.end_run();
        self.ended
    }
}
