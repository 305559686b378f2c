//! The protobuf wire format, without schemas, and the envelope that Kubernetes puts around an object.

/// The first bytes of an enveloped object.
pub const MAGIC: &[u8] = b"k8s\0";

/// The envelope's field that holds the object.
pub const RAW: u64 = 2;

/// The field of every object and list that holds its metadata.
pub const METADATA: u64 = 1;

/// Fields of `ObjectMeta`.
pub mod meta {
    pub const NAME: u64 = 1;
    pub const NAMESPACE: u64 = 3;
    pub const UID: u64 = 5;
    pub const RESOURCE_VERSION: u64 = 6;
    pub const GENERATION: u64 = 7;
    pub const DELETION_TIMESTAMP: u64 = 9;
    pub const DELETION_GRACE_PERIOD: u64 = 10;
    pub const ANNOTATIONS: u64 = 12;
    pub const FINALIZERS: u64 = 14;
    pub const MANAGED_FIELDS: u64 = 17;
}

/// Fields of `Status`, of its details, and of their causes.
pub mod status {
    pub const MESSAGE: u64 = 3;
    pub const REASON: u64 = 4;
    pub const DETAILS: u64 = 5;
    pub const DETAILS_CAUSES: u64 = 4;
    pub const DETAILS_UID: u64 = 6;
    pub const CAUSE_REASON: u64 = 1;
    pub const CAUSE_FIELD: u64 = 3;
}

/// The kind that an envelope names; empty if `body` is none.
pub fn kind_in_envelope(body: &[u8]) -> &str {
    Message(body.strip_prefix(MAGIC).unwrap_or_default()).child(1).text(2)
}

/// The value of a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field<'a> {
    Number(u64),
    /// A string, bytes or a message.
    Bytes(&'a [u8]),
    Fixed(&'a [u8]),
}

/// An encoded message. Reading stops quietly where it is damaged or cut short.
#[derive(Clone, Copy, Debug, Default)]
pub struct Message<'a>(pub &'a [u8]);

impl<'a> Message<'a> {
    /// The object inside an envelope.
    pub fn unwrap_envelope(body: &'a [u8]) -> Option<Self> {
        Self(body.strip_prefix(MAGIC)?).all(RAW).next()
    }

    /// Every field in order, with its number.
    pub fn fields(mut self) -> impl Iterator<Item = (u64, Field<'a>)> {
        std::iter::from_fn(move || self.take_field())
    }

    /// Whether these bytes are fields from end to end.
    pub fn is_whole(mut self) -> bool {
        while self.take_field().is_some() {}
        self.0.is_empty()
    }

    /// Each value of a repeated field.
    pub fn all(self, wanted: u64) -> impl Iterator<Item = Self> {
        self.fields().filter_map(move |field| match field {
            (number, Field::Bytes(bytes)) if number == wanted => Some(Self(bytes)),
            _ => None,
        })
    }

    /// A field that is a message; empty if it is missing.
    pub fn child(self, wanted: u64) -> Self {
        self.all(wanted).next().unwrap_or_default()
    }

    /// A field that is a string; empty if it is missing.
    pub fn text(self, wanted: u64) -> &'a str {
        str::from_utf8(self.child(wanted).0).unwrap_or_default()
    }

    /// A field that is an integer; 0 if it is missing.
    pub fn number(self, wanted: u64) -> u64 {
        let found = self.fields().find_map(|field| match field {
            (number, Field::Number(value)) if number == wanted => Some(value),
            _ => None,
        });
        found.unwrap_or(0)
    }

    fn take_field(&mut self) -> Option<(u64, Field<'a>)> {
        let mut rest = self.0;
        let key = take_varint(&mut rest).filter(|key| *key >= 8)?;
        let field = match key & 7 {
            0 => Field::Number(take_varint(&mut rest)?),
            1 => Field::Fixed(rest.split_off(..8)?),
            2 => {
                let length = usize::try_from(take_varint(&mut rest)?).ok()?;
                Field::Bytes(rest.split_off(..length)?)
            }
            5 => Field::Fixed(rest.split_off(..4)?),
            _ => return None,
        };
        self.0 = rest;
        Some((key >> 3, field))
    }
}

/// The start of a message that may be cut short: what has arrived of its field `wanted`.
pub fn start_of_field(message: &[u8], wanted: u64) -> Option<&[u8]> {
    let mut message = Message(message);
    loop {
        let mut rest = message.0;
        if take_varint(&mut rest)? == wanted << 3 | 2 {
            let length = usize::try_from(take_varint(&mut rest)?).ok()?;
            return Some(rest.get(..length).unwrap_or(rest));
        }
        message.take_field()?;
    }
}

fn take_varint(bytes: &mut &[u8]) -> Option<u64> {
    let last = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)?;
    Some(bytes.split_off(..=last)?.iter().rev().fold(0, |value, byte| value << 7 | u64::from(byte & 0x7f)))
}

/// Writes a message, field by field.
#[derive(Clone, Debug, Default)]
pub struct Builder(pub Vec<u8>);

impl Builder {
    /// Adds a string, bytes or a message.
    pub fn bytes(self, number: u64, value: impl AsRef<[u8]>) -> Self {
        let mut builder = self.varint(number << 3 | 2).varint(value.as_ref().len() as u64);
        builder.0.extend_from_slice(value.as_ref());
        builder
    }

    /// Adds an integer.
    pub fn number(self, number: u64, value: u64) -> Self {
        self.varint(number << 3).varint(value)
    }

    /// This object in its envelope.
    pub fn envelope(self, api_version: &str, kind: &str) -> Vec<u8> {
        Self(MAGIC.to_vec()).bytes(1, Self::default().bytes(1, api_version).bytes(2, kind)).bytes(RAW, self).0
    }

    fn varint(mut self, mut value: u64) -> Self {
        while value >= 0x80 {
            self.0.push(value as u8 | 0x80);
            value >>= 7;
        }
        self.0.push(value as u8);
        self
    }
}

impl AsRef<[u8]> for Builder {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

#[cfg(test)]
mod tests {
    use proptest::{collection::vec, prelude::*};

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn reads_the_examples_of_the_encoding_guide() {
        let message = Message(b"\x08\x96\x01\x12\x07testing");
        assert_eq!((message.number(1), message.text(2), message.is_whole()), (150, "testing", true));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn reads_what_was_written(number: u64, bytes in vec(any::<u8>(), 0..300)) {
            let body = Builder::default().number(3, number).bytes(900, &bytes).envelope("v1", "Pod");
            let object = Message::unwrap_envelope(&body).unwrap();
            prop_assert_eq!((object.number(3), object.child(900).0), (number, &bytes[..]));
            prop_assert!(Message::unwrap_envelope(&body[..body.len() - 1]).is_none());
        }

        #[test]
        fn any_bytes_can_be_read(bytes in vec(any::<u8>(), 0..40)) {
            prop_assert!(Message(&bytes).fields().count() <= bytes.len() / 2);
            prop_assert!(start_of_field(&bytes, RAW).is_none_or(|start| start.len() < bytes.len()));
        }
    }
}
