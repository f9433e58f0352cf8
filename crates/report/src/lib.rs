//! Looks at the output of hitforge: a [`Report`] draws one file, and a [`Comparison`] tells how two differ.
//!
//! Both stream their files block by block on many threads. Their pages hold every plot as inline SVG, and need neither
//! scripts nor a network.
//!
//! ```no_run
//! use std::ops::ControlFlow;
//!
//! use hitforge::output::HitsFile;
//! use hitforge_report::{Comparison, Report};
//!
//! let (cpu, gpu) = (HitsFile::open("cpu.parquet".as_ref())?, HitsFile::open("gpu.arrow".as_ref())?);
//! Report::new(&cpu).write("report.html".as_ref(), |_| ControlFlow::Continue(()))?;
//! let differences = Comparison::new(&cpu, &gpu).run(|_| ControlFlow::Continue(()))?;
//! assert!(differences.same, "{differences}");
//! # Ok::<_, hitforge::Error>(())
//! ```

mod blocks;
pub mod compare;
mod error;
mod histogram;
mod layers;
mod page;
mod part;
mod plot;
mod report;
mod spread;
mod tally;

pub use compare::Comparison;
pub use error::Refusal;
pub use report::Report;
