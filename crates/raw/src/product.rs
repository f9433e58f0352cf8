//! The products in a file of CMSSW, and the choice of the RAW data among them.

use std::collections::BTreeSet;

use crate::error::{Cause, Result, list_some};

const RAW_CLASS: &str = "FEDRawDataCollection";
/// The label under which CMSSW's unpackers look for RAW data.
const USUAL_LABEL: &str = "rawDataCollector";

/// The four names by which CMSSW knows a product.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Product {
    pub class: String,
    pub label: String,
    pub instance: String,
    pub process: String,
}

impl Product {
    /// The product in the branch `class_label_instance_process.`
    pub fn from_branch(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.strip_suffix('.')?.split('_').map(String::from).collect();
        let [class, label, instance, process] = parts.try_into().ok()?;
        Some(Self { class, label, instance, process })
    }

    /// Its input tag, `label:instance:process`.
    pub fn tag(&self) -> String {
        format!("{}:{}:{}", self.label, self.instance, self.process)
    }

    /// Whether it holds the strip clusters that replace the strips' FEDs in heavy-ion runs ("RAW prime").
    pub fn is_approximate_clusters(&self) -> bool {
        self.class.contains("SiStripApproximateCluster")
    }

    /// Whether it is a simulation's bunch spacing, as `RecoLuminosity/LumiProducer/plugins/BunchSpacingProducer.cc`
    /// (cms-sw/cmssw 1688ce32bd7e) reads it.
    pub fn is_bunch_spacing(&self) -> bool {
        self.class == "int" && self.matches("addPileupInfo:bunchSpacing")
    }

    /// Whether `tag`, which is `label[:instance[:process]]`, names it.
    pub fn matches(&self, tag: &str) -> bool {
        let mut parts = tag.splitn(3, ':');
        let mut part = || parts.next().unwrap_or_default();
        let (label, instance, process) = (part(), part(), part());
        label == self.label && instance == self.instance && (process.is_empty() || process == self.process)
    }
}

/// The RAW collection that `tag` names; without a tag, the only one or else the only one with the usual label.
pub(crate) fn choose_raw<'a>(products: &'a [Product], tag: Option<&str>) -> Result<&'a Product> {
    let raw: Vec<_> = products.iter().filter(|product| product.class == RAW_CLASS).collect();
    let tags = |products: &[&Product]| products.iter().map(|product| product.tag()).collect::<Vec<_>>();
    let named: Vec<_> =
        raw.iter().copied().filter(|product| product.matches(tag.unwrap_or(USUAL_LABEL))).collect();
    let cause = match (&raw[..], &named[..], tag) {
        (&[only], _, None) | (_, &[only], _) => return Ok(only),
        ([], ..) => {
            let classes: BTreeSet<_> = products.iter().map(|product| product.class.as_str()).collect();
            Cause::NoRaw(format!(
                "there is no RAW data (no {RAW_CLASS}). The events hold {}. Use the RAW dataset that they came from",
                list_some(classes)
            ))
        }
        (_, [], Some(tag)) => Cause::NoRaw(format!(
            "no RAW collection is labelled {tag}. The file has {}",
            tags(&raw).join(", ")
        )),
        (_, [], None) => Cause::AmbiguousRaw(tags(&raw)),
        _ => Cause::AmbiguousRaw(tags(&named)),
    };
    Err(cause.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn choose(branches: &[&str], tag: Option<&str>) -> Result<String, String> {
        let products: Vec<_> = branches.iter().filter_map(|name| Product::from_branch(name)).collect();
        choose_raw(&products, tag).map(Product::tag).map_err(|problem| problem.cause.to_string())
    }

    #[test]
    fn the_choice_is_made_only_when_it_is_obvious() {
        let lhc = "FEDRawDataCollection_rawDataCollector__LHC.";
        let hlt = "FEDRawDataCollection_rawDataCollector__HLT.";
        let l1 = "FEDRawDataCollection_hltFEDSelectorL1__HLT.";
        let tracks = "recoTracks_generalTracks__RECO.";
        assert_eq!(choose(&[tracks, l1, "EventAuxiliary"], None).unwrap(), "hltFEDSelectorL1::HLT");
        assert_eq!(choose(&[l1, lhc], None).unwrap(), "rawDataCollector::LHC");
        assert_eq!(choose(&[l1, lhc], Some("hltFEDSelectorL1")).unwrap(), "hltFEDSelectorL1::HLT");
        assert_eq!(choose(&[lhc, hlt], Some("rawDataCollector::HLT")).unwrap(), "rawDataCollector::HLT");
        assert!(
            choose(&[l1, lhc, hlt], None)
                .unwrap_err()
                .ends_with(": rawDataCollector::LHC, rawDataCollector::HLT")
        );
        assert!(choose(&[l1], Some("source")).unwrap_err().ends_with("The file has hltFEDSelectorL1::HLT"));
        assert!(choose(&[tracks], None).unwrap_err().contains("The events hold recoTracks."));
    }
}
