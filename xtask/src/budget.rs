//! Holds each kernel to a budget of registers and stack. A kernel that outgrows it still gives the right bits, but can be
//! several times slower, and no test on a CPU would tell.

use std::collections::BTreeMap;
use std::fs;
use std::process::Command;

use crate::{Result, project, ptx, python};

const BUDGET: &str = "crates/cuda/budget.toml";
/// NVIDIA's assembler, which needs no GPU. Its counts differ a little between versions.
const PTXAS_PACKAGE: &str = "nvidia-cuda-nvcc-cu12==12.4.131";
/// The H100.
const CARD: &str = "-arch=sm_90";

/// What one thread of a kernel needs.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct Needs {
    registers: u32,
    stack_bytes: u32,
}

pub fn check() -> Result {
    let mut budget: BTreeMap<String, Needs> = toml::from_str(&fs::read_to_string(project(BUDGET))?)?;
    let mut over = Vec::new();
    for (kernel, Needs { registers, stack_bytes }) in assemble()? {
        println!("{kernel} = {{ registers = {registers}, stack_bytes = {stack_bytes} }}");
        let most = budget.remove(&kernel).unwrap_or_default();
        if registers > most.registers || stack_bytes > most.stack_bytes {
            over.push(kernel);
        }
    }
    over.extend(budget.into_keys());
    if over.is_empty() {
        Ok(())
    } else {
        Err(format!("these kernels are new, gone or over their budget in {BUDGET}: {}", over.join(", "))
            .into())
    }
}

fn assemble() -> Result<BTreeMap<String, Needs>> {
    let folder = project("target/ptxas");
    python::install_in(&folder, PTXAS_PACKAGE)?;
    let file = folder.join("kernels.ptx");
    fs::write(&file, ptx::committed()?)?;
    let mut ptxas = Command::new(folder.join("nvidia/cuda_nvcc/bin/ptxas"));
    let done = ptxas.args(["--verbose", CARD, "-o"]).arg(file.with_extension("cubin")).arg(&file).output()?;
    let report = String::from_utf8(done.stderr)?;
    if !done.status.success() {
        return Err(format!("ptxas refuses the kernels:\n{report}").into());
    }
    let kernel = |text: &str| {
        let before = |unit| text.split_once(unit)?.0.split_whitespace().next_back()?.parse().ok();
        let needs = Needs { registers: before(" registers")?, stack_bytes: before(" bytes stack frame")? };
        Some((text.split_once('\'')?.0.to_owned(), needs))
    };
    let kernels: Option<_> = report.split("Compiling entry function '").skip(1).map(kernel).collect();
    kernels.ok_or_else(|| format!("cannot read what ptxas reports:\n{report}").into())
}
