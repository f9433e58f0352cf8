//! What an output file says about how it was made.

use std::collections::{BTreeMap, BTreeSet};

use hitforge_conditions::Provenance;
use hitforge_runtime::Choice;
use serde::{Deserialize, Serialize};

use crate::cmssw::Chosen;
use crate::sums::About;
use crate::{DetectorId, Keep, Settings, choice};

/// How an output was made. It is stored as JSON, and holds nothing that depends on the device or the threads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metadata {
    /// The version of the columns and of this description.
    pub schema_version: u32,
    /// The version of hitforge.
    pub program_version: String,
    /// The detectors that were reconstructed.
    pub detectors: Vec<String>,
    /// The collections that were kept besides the hits.
    pub keep: Vec<String>,
    /// Each field that was chosen, as `RecHitEB.energy`. Empty for the default ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<String>,
    /// The cuts that the rows have passed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cuts: Vec<String>,
    /// The run that chose the conditions and the era, if it was not each event's own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<u32>,
    /// For a file of sums, what they are of.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sums: Option<About>,
    /// If CMSSW made the rows, its products that they are taken from.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub extracted: Vec<Chosen>,
    /// If the job started from CMSSW's digis, their products.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub digis: Vec<Chosen>,
    /// The whole configuration as it was applied, by the name of each preset that some event took.
    pub configuration: BTreeMap<String, toml::Table>,
    /// The origin and hash of each conditions record, for each interval of validity.
    pub conditions: Vec<Provenance>,
    /// What was lost of damaged input files, when the rest was salvaged.
    pub lost: Vec<String>,
}

impl Metadata {
    /// The key that it is stored under.
    pub const KEY: &str = "hitforge";
    /// The [`schema_version`](Self::schema_version) that this program writes, and the latest that it reads.
    pub(crate) const SCHEMA_VERSION: u32 = 1;

    pub(crate) fn new(
        settings: &Settings,
        choice: &Choice,
        configuration: BTreeMap<String, toml::Table>,
        conditions: Vec<Provenance>,
    ) -> Self {
        let [columns, cuts] = choice::describe(choice);
        Self {
            schema_version: Self::SCHEMA_VERSION,
            program_version: env!("CARGO_PKG_VERSION").to_owned(),
            detectors: settings.detectors.iter().map(ToString::to_string).collect(),
            keep: settings.keep.names().map(str::to_owned).collect(),
            columns,
            cuts,
            run: settings.run.map(Into::into),
            sums: None,
            extracted: Vec::new(),
            digis: Vec::new(),
            configuration,
            conditions,
            lost: Vec::new(),
        }
    }

    pub(crate) fn of_extraction(detectors: &[DetectorId], keep: Keep, extracted: Vec<Chosen>) -> Self {
        let settings = Settings { detectors: detectors.to_vec(), keep, ..Settings::default() };
        Self { extracted, ..Self::new(&settings, &Choice::default(), BTreeMap::new(), Vec::new()) }
    }

    /// The tags of the products that a collection was extracted from, in words.
    pub fn origin_of(&self, collection: &str) -> String {
        let own = self.extracted.iter().filter(|product| product.collection == collection);
        let words = |own: &Chosen| format!("{}{}", own.tag, if own.is_subset { " (a subset)" } else { "" });
        let mut tags: Vec<_> = own.map(words).collect();
        tags.dedup();
        tags.join(", ")
    }

    /// The releases of CMSSW that made the extracted rows, as far as they are known.
    pub fn releases(&self) -> String {
        let known: BTreeSet<_> = self.extracted.iter().filter_map(|own| own.release.as_deref()).collect();
        if known.is_empty() { "CMSSW".into() } else { Vec::from_iter(known).join(" and ") }
    }

    /// The text that is stored.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("all keys are strings")
    }

    /// The names of the records whose constants were nominal.
    pub fn nominal_records(&self) -> Vec<&str> {
        let nominal = self.conditions.iter().filter(|provenance| provenance.is_nominal());
        let mut records: Vec<_> = nominal.map(|provenance| provenance.record.as_str()).collect();
        records.dedup();
        records
    }

    /// `schema`, with this as its metadata.
    pub fn attach(&self, schema: &arrow_schema::Schema) -> arrow_schema::Schema {
        let metadata = std::collections::HashMap::from([(Self::KEY.to_owned(), self.to_json())]);
        schema.clone().with_metadata(metadata)
    }
}
