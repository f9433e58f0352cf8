//! Measurements of pedestals, into folders of their own.

use std::ops::ControlFlow;
use std::sync::Arc;

use hitforge::Job;
use hitforge::pedestals::{Pedestals, Wishes};
use hitforge_conditions::{Moment, Record, Source, Sources};
use tempfile::TempDir;

pub struct Measured {
    pub found: Pedestals,
    pub folder: TempDir,
}

impl Measured {
    /// With the status of the flagged channels.
    pub fn by(job: &Job) -> hitforge::Result<Self> {
        let folder = tempfile::tempdir().unwrap();
        let found = job.pedestals(folder.path(), Wishes { status: true }, |_| ControlFlow::Continue(()))?;
        Ok(Self { found, folder })
    }

    pub fn source(&self) -> Source {
        Source::path(self.folder.path())
    }

    /// A record, with the folder as the only source.
    pub fn get<R: Record>(&self) -> Arc<R::Data> {
        Sources::open([self.source()], false).unwrap().at(Moment::run(1)).get::<R>().unwrap()
    }

    /// The manifest, which has the hash of each table, and the list of flagged channels.
    pub fn contents(&self) -> [String; 2] {
        ["conditions.toml", "flagged.csv"]
            .map(|name| std::fs::read_to_string(self.folder.path().join(name)).unwrap())
    }
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The unbiased estimate.
pub fn covariance(first: &[f64], second: &[f64]) -> f64 {
    let means = [mean(first), mean(second)];
    let products = first.iter().zip(second).map(|(a, b)| (a - means[0]) * (b - means[1]));
    products.sum::<f64>() / (first.len() - 1) as f64
}
