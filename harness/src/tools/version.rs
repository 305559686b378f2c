//! Versions, and requests for them.

use std::fmt;
use std::str::FromStr;

use super::error::ToolError;

/// One release of a tool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    /// The 1 of 1.34.3.
    pub major: u32,
    /// The 34 of 1.34.3.
    pub minor: u32,
    /// The 3 of 1.34.3.
    pub patch: u32,
}

impl Version {
    /// A version from its three numbers.
    pub const fn new(major: u32, minor: u32, patch: u32) -> Self {
        Self { major, minor, patch }
    }

    /// The first version in `text`, without any suffix such as `-rc.1` or `+k3s1`.
    pub(super) fn find_in(text: &str) -> Option<Self> {
        text.split(|c: char| !c.is_ascii_digit() && c != '.').find_map(|word| word.parse().ok())
    }
}

impl FromStr for Version {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self, ToolError> {
        match text.parse()? {
            VersionRequest::Exact(version) => Ok(version),
            _ => Err(ToolError::BadVersion { text: text.to_owned() }),
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{}.{}.{}", self.major, self.minor, self.patch))
    }
}

/// The versions that a caller accepts: `1.34`, `1.34.3` or `v1.34.3`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VersionRequest {
    /// 1.34 for Kubernetes; any version for the other tools.
    #[default]
    Unspecified,
    /// Any patch release of this major and minor version.
    Series(u32, u32),
    /// This release alone.
    Exact(Version),
}

impl VersionRequest {
    /// Whether `version` will do.
    pub(crate) fn accepts(self, version: Version) -> bool {
        match self {
            Self::Unspecified => true,
            Self::Series(major, minor) => (major, minor) == (version.major, version.minor),
            Self::Exact(wanted) => wanted == version,
        }
    }
}

impl From<Version> for VersionRequest {
    fn from(version: Version) -> Self {
        Self::Exact(version)
    }
}

impl FromStr for VersionRequest {
    type Err = ToolError;

    fn from_str(text: &str) -> Result<Self, ToolError> {
        let number = |part: &str| part.parse().ok().filter(|_| !part.starts_with('+'));
        let numbers: Option<Vec<u32>> = text.strip_prefix('v').unwrap_or(text).split('.').map(number).collect();
        match numbers.as_deref() {
            Some(&[major, minor]) => Ok(Self::Series(major, minor)),
            Some(&[major, minor, patch]) => Ok(Self::Exact(Version { major, minor, patch })),
            _ => Err(ToolError::BadVersion { text: text.to_owned() }),
        }
    }
}

impl fmt::Display for VersionRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unspecified => f.write_str("default"),
            Self::Series(major, minor) => write!(f, "{major}.{minor}"),
            Self::Exact(version) => version.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn refuses_what_is_not_two_or_three_numbers() {
        for text in ["", "1", "1.", "1.34.", "1.34.3.1", "latest", "1.x", "+1.34", "vv1.34", "1.99999999999", "../1.2"]
        {
            assert!(text.parse::<VersionRequest>().is_err(), "{text}");
        }
    }

    #[test]
    fn finds_the_version_in_what_each_tool_prints() {
        for (printed, expected) in [
            ("Kubernetes v1.35.0-rc.1\n", "1.35.0"),
            ("etcd Version: 3.5.16\nGit SHA: 1\nGo Version: go1.24.4\n", "3.5.16"),
            (r#"Client Version: version.Info{Major:"1", Minor:"20", GitVersion:"v1.20.3"}"#, "1.20.3"),
            ("kind v0.31.0 go1.25.5 linux/amd64", "0.31.0"),
            ("v3.19.0+g3d8990f", "3.19.0"),
        ] {
            assert_eq!(Version::find_in(printed).unwrap().to_string(), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn what_parses_is_shown_as_the_same_request(text in "v?[0-9+é]{0,2}(\\.[0-9]{0,2}){0,3}") {
            if let Ok(request) = text.parse::<VersionRequest>() {
                prop_assert_eq!(request.to_string().parse::<VersionRequest>().unwrap(), request);
            }
        }
    }
}
