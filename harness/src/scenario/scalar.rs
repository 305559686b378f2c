//! Values that a scenario writes as one word, such as `30s` or `op/leader`. Each has a `FromStr`, which is also how it
//! is deserialized, so a file, a flag and an environment variable give the same message for the same mistake.

/// A word is not of the form that its place asks for. Each variant holds the word.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ScalarError {
    #[error("`{0}` is not a duration; write it like 500ms, 30s, 2m30s or 1h")]
    Duration(String),
    #[error("`{0}` is longer than the limit of 720h")]
    TooLong(String),
    #[error("`{0}` is not a whole number of seconds")]
    WholeSeconds(String),
    #[error("`{0}` is not a size; write it like 512, 40kB, 64MiB or 64Mi")]
    Size(String),
    #[error("`{0}` is not a speed; write it like 200KiB/s, and above 0")]
    Speed(String),
    #[error("`{0}` is not a rate; write it like 0.5/s, 30/m or 10/h")]
    Rate(String),
    #[error("`{0}` is not a quantity, such as 2, 500m or 1Gi")]
    Quantity(String),
    #[error("`{0}` is not a quantity, such as 2, 500m or 1Gi, nor `actual`")]
    QuotaUse(String),
    #[error("`{0}` is not a number of cores, such as 0.5 or 250m")]
    Cores(String),
    #[error("`{0}` is not NAME, NAME/0 or NAME/leader")]
    Target(String),
    #[error("`{0}` is not NAMESPACE/NAME, such as `$(namespace)/my-name`")]
    NamespacedName(String),
    #[error("`{text}` is not a regular expression: {}", last_complaint(cause))]
    Pattern { text: String, cause: regex::Error },
}

/// The regex crate first draws the pattern, over several lines.
fn last_complaint(error: &regex::Error) -> String {
    error.to_string().rsplit("error: ").next().unwrap_or_default().into()
}

/// Lets a type with `FromStr` be written as a scalar, and gives it a schema.
macro_rules! scalar {
    ($type:ty, $description:literal) => {
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                <String as serde::Deserialize>::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }

        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({"type": ["string", "number"], "description": $description})
            }
        }
    };
}
pub(super) use scalar;
