//! What to do about the names on the grid that cannot be read as they are.

use hitforge_remote::without_secrets;

use crate::error::Cause;

/// Where CERN's storage is mounted, and the server of the same files.
const MOUNTS: [(&str, &str); 2] =
    [("/eos/opendata/", "root://eospublic.cern.ch"), ("/eos/cms/", "root://eoscms.cern.ch")];

/// The refusal of `name`, if it is a dataset, a file at CERN, or an address of a protocol that is not read.
pub(crate) fn refusal(name: &str) -> Option<Cause> {
    const PROXY: &str = "voms-proxy-init -voms cms && ";
    let quote = |word: &str| shlex::try_quote(word).ok().map(String::from);
    if let Some((_, server)) = MOUNTS.iter().find(|(mount, _)| name.starts_with(mount)) {
        let address = without_secrets(&format!("{server}/{name}")).into_owned();
        return Some(Cause::Unsupported(format!(
            "there is no such file here. To read it from CERN, name it {address}"
        )));
    }
    match name.split_once("://") {
        Some(("gsiftp" | "srm", _)) => Some(Cause::NotLocal {
            command: format!("{PROXY}gfal-copy {} .", quote(&without_secrets(name))?),
        }),
        Some(_) => Some(Cause::Unsupported("an address must begin with root://, https:// or http://".into())),
        None => {
            let ["", _, _, tier] = name.split('/').collect::<Vec<_>>()[..] else { return None };
            let query = quote(&format!("file dataset={name}"))?;
            let advice = "this is a dataset. Give the list of its files, which you get with";
            tier.split('-').any(|part| part == "RAW").then(|| {
                Cause::Unsupported(format!("{advice}\n    {PROXY}dasgoclient -query {query} > files.txt"))
            })
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_name_gets_its_advice() {
        let advice = |name| refusal(name).map(|cause| cause.to_string());
        assert!(
            advice("/ZeroBias/Run2018A-v1/RAW").unwrap().contains("'file dataset=/ZeroBias/Run2018A-v1/RAW'")
        );
        assert!(advice("s3://bucket/a.root").unwrap().starts_with("an address must begin with"));
        assert!(
            advice("/eos/opendata/a.root")
                .unwrap()
                .ends_with("root://eospublic.cern.ch//eos/opendata/a.root")
        );
        assert_eq!(advice("/home/me/a.root"), None);
    }

    #[test]
    fn a_name_stays_one_word_of_the_command() {
        let name = "srm://example.org/a b;$(date)'.root";
        let Some(Cause::NotLocal { command }) = refusal(name) else { panic!("it has no command") };
        assert_eq!(shlex::split(&command).unwrap()[4..], ["gfal-copy", name, "."]);
    }
}
