//! Small value shapes that many parts of a scenario share.

use std::{borrow::Cow, fmt, marker::PhantomData, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{
    Deserialize, Deserializer,
    de::{self, IntoDeserializer, value::MapAccessDeserializer},
};

use super::{
    error::Mistake,
    scalar::{ScalarError, scalar},
};

/// A value or a list of them. Nested lists are flattened, so that a var may hold several.
#[derive(Clone, Debug, PartialEq)]
pub struct OneOrMany<T> {
    pub items: Vec<T>,
    pub is_list: bool,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(OneOrManyVisitor(PhantomData))
    }
}

struct OneOrManyVisitor<T>(PhantomData<T>);

fn one<T>(item: T) -> OneOrMany<T> {
    OneOrMany { items: vec![item], is_list: false }
}

macro_rules! visit_as_text {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Self::Value, E> {
            T::deserialize(value.to_string().into_deserializer()).map(one)
        }
    )*};
}

impl<'de, T: Deserialize<'de>> de::Visitor<'de> for OneOrManyVisitor<T> {
    type Value = OneOrMany<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or a list")
    }

    visit_as_text!(visit_str: &str, visit_bool: bool, visit_u64: u64, visit_i64: i64, visit_f64: f64);

    fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(one)
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Self::Value, A::Error> {
        let mut items = Vec::new();
        while let Some(nested) = list.next_element::<OneOrMany<T>>()? {
            items.extend(nested.items);
        }
        Ok(OneOrMany { items, is_list: true })
    }
}

impl<T: JsonSchema> JsonSchema for OneOrMany<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("OneOrMany{}", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({"anyOf": [generator.subschema_for::<T>(), {"type": "array", "items": generator.subschema_for::<Self>()}]})
    }
}

/// Text, which YAML may have taken for a number or a boolean.
#[derive(JsonSchema)]
#[schemars(extend("type" = ["string", "number", "boolean"]))]
pub struct Text(#[expect(dead_code, reason = "only its schema is used")] String);

/// A list of arguments. One string is split into words as a shell would, but no shell runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(try_from = "OneOrMany<String>")]
#[schemars(with = "OneOrMany<Text>")]
pub struct Argv(pub Vec<String>);

impl TryFrom<OneOrMany<String>> for Argv {
    type Error = &'static str;

    fn try_from(written: OneOrMany<String>) -> Result<Self, Self::Error> {
        if written.items.iter().any(|word| word.contains('\0')) {
            return Err("an argument cannot hold a NUL character");
        }
        if written.is_list {
            return Ok(Self(written.items));
        }
        shlex::split(&written.items.concat()).map(Self).ok_or("a quote is not closed; or write the words as a list")
    }
}

/// `namespace/name`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NamespacedName {
    pub namespace: String,
    pub name: String,
}

impl FromStr for NamespacedName {
    type Err = ScalarError;

    fn from_str(text: &str) -> Result<Self, ScalarError> {
        match text.split('/').collect::<Vec<_>>()[..] {
            [namespace, name] if !namespace.is_empty() && !name.is_empty() => {
                Ok(Self { namespace: namespace.into(), name: name.into() })
            }
            _ => Err(ScalarError::NamespacedName(text.into())),
        }
    }
}

impl fmt::Display for NamespacedName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

scalar!(NamespacedName, "NAMESPACE/NAME");

/// The only one of `choices` that is given.
pub fn exactly_one<T>(what: &str, choices: impl IntoIterator<Item = (&'static str, Option<T>)>) -> Result<T, Mistake> {
    let choices: Vec<_> = choices.into_iter().collect();
    let names = choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let mut given = choices.into_iter().filter_map(|(name, choice)| Some((name, choice?)));
    match (given.next(), given.next()) {
        (Some((_, choice)), None) => Ok(choice),
        (Some((first, _)), Some((second, _))) => {
            Err(Mistake::new(format!("give one {what}, not both `{first}` and `{second}`")))
        }
        (None, _) => Err(Mistake::new(format!("give one {what}: {names}"))),
    }
}
