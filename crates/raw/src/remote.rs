//! The commands that bring a file on the grid or the web to a local disk.

/// The shell command that fetches `name`, if it is an address, a CMS logical file name or a dataset.
pub(crate) fn fetch_command(name: &str) -> Option<String> {
    const PROXY: &str = "voms-proxy-init -voms cms && ";
    const OPEN_DATA: &str = "/eos/opendata/";
    let quote = |word: &str| shlex::try_quote(word).ok().map(String::from);
    let xrdcp = |url: &str| {
        let proxy = if url.contains(OPEN_DATA) { "" } else { PROXY };
        Some(format!("{proxy}xrdcp {} .", quote(url)?))
    };
    match name.split_once("://") {
        Some(("root" | "roots" | "xroot", _)) => xrdcp(name),
        Some(("http" | "https", _)) => Some(format!("curl -fLO {}", quote(name)?)),
        Some(("davs" | "gsiftp" | "srm", _)) => Some(format!("{PROXY}gfal-copy {} .", quote(name)?)),
        Some(_) => None,
        None if name.starts_with("/store/") => xrdcp(&format!("root://cms-xrd-global.cern.ch/{name}")),
        None if name.starts_with("/eos/cms/") => xrdcp(&format!("root://eoscms.cern.ch/{name}")),
        None if name.starts_with(OPEN_DATA) => xrdcp(&format!("root://eospublic.cern.ch/{name}")),
        None => {
            let ["", _, _, tier] = name.split('/').collect::<Vec<_>>()[..] else { return None };
            let query = quote(&format!("file dataset={name}"))?;
            let copy = "xargs -I{} xrdcp root://cms-xrd-global.cern.ch/{} .";
            tier.split('-')
                .any(|part| part == "RAW")
                .then(|| format!("{PROXY}dasgoclient -query {query} | {copy}"))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::fetch_command;

    #[test]
    fn each_kind_of_name_gets_its_command() {
        assert_eq!(
            fetch_command("/store/data/Run2018A/a.root").unwrap(),
            "voms-proxy-init -voms cms && xrdcp root://cms-xrd-global.cern.ch//store/data/Run2018A/a.root ."
        );
        assert_eq!(
            fetch_command("root://eospublic.cern.ch//eos/opendata/cms/a.root").unwrap(),
            "xrdcp root://eospublic.cern.ch//eos/opendata/cms/a.root ."
        );
        assert!(
            fetch_command("/ZeroBias/Run2018A-v1/RAW")
                .unwrap()
                .contains("'file dataset=/ZeroBias/Run2018A-v1/RAW'")
        );
        assert_eq!(fetch_command("/home/me/a.root"), None);
    }

    #[test]
    fn a_name_stays_one_word_of_the_command() {
        let name = "https://example.org/a b;$(date)'.root";
        assert_eq!(shlex::split(&fetch_command(name).unwrap()).unwrap(), ["curl", "-fLO", name]);
    }
}
