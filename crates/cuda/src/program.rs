//! The PTX that is built into the program, and the layouts that its kernels expect.

use std::collections::HashMap;
use std::sync::LazyLock;

use hitforge_kernels::kernel::Kernel;

use crate::Error;

/// What the PTX has before the name of a kernel, where it gives the digest of that kernel's layout.
const LAYOUT: &str = ".visible .global .align 8 .b8 layout_of_";

pub(crate) fn text() -> String {
    let bytes = zstd::decode_all(&include_bytes!("../kernels.ptx.zst")[..]).ok();
    bytes.and_then(|bytes| String::from_utf8(bytes).ok()).expect("the embedded PTX is compressed text")
}

/// Checks that the PTX has the kernel `K`, and lays it out as the host does. That needs no GPU.
pub fn check_layout<K: Kernel>() -> Result<(), Error> {
    static LAYOUTS: LazyLock<HashMap<String, u64>> = LazyLock::new(|| layouts(&text()));
    match LAYOUTS.get(K::NAME) {
        Some(&layout) if layout == K::LAYOUT => Ok(()),
        _ => Err(Error::NoKernel(K::NAME)),
    }
}

fn layouts(ptx: &str) -> HashMap<String, u64> {
    let layout = |line: &str| {
        let (kernel, digest) = line.strip_prefix(LAYOUT)?.strip_suffix("};")?.split_once("[8] = {")?;
        let mut bytes = [0; 8];
        for (byte, number) in bytes.iter_mut().zip(digest.split(", ")) {
            *byte = number.parse().ok()?;
        }
        Some((kernel.to_owned(), u64::from_le_bytes(bytes)))
    };
    ptx.lines().filter_map(layout).collect()
}
