//! Reading YAML, with the line of every value.

use std::{collections::HashMap, fmt, io::Read, path::Path};

use serde::{Deserialize, Deserializer, de};
use serde_json::{Map, Value};
use serde_saphyr::Spanned;

use super::{ScenarioError, error::Place};

const LARGEST_FILE: u64 = 64 << 20;

/// The line of each value in a document.
pub type Lines = HashMap<Place, u32>;

/// The text of a file: UTF-8, or UTF-16 with a byte order mark, as PowerShell writes it.
pub fn read(path: &Path) -> Result<String, ScenarioError> {
    let wrong = |message: String| ScenarioError::in_file(path, message);
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| wrong(unreadable(path, &error)))?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err(wrong(format!("it is larger than the limit of {}", super::bytes(LARGEST_FILE))));
    }
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&bytes.as_chunks().0.iter().copied().map(unit).collect::<Vec<_>>()).ok()
    };
    let text = match &bytes[..] {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')),
    };
    text.ok_or_else(|| wrong("it is not UTF-8 text; save it as UTF-8".into()))
}

fn unreadable(path: &Path, error: &std::io::Error) -> String {
    if error.kind() != std::io::ErrorKind::NotFound {
        return format!("cannot read it: {error}");
    }
    let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let siblings = super::folder::entries(folder).unwrap_or_default();
    let names = siblings.iter().filter_map(|sibling| sibling.file_name()?.to_str());
    match super::nearest(&path.file_name().unwrap_or_default().to_string_lossy(), names) {
        Some(near) => format!("there is no such file; did you mean `{near}`?"),
        None => "there is no such file".into(),
    }
}

/// The documents of a scenario or a budget. A scalar that would not read back as written, such as `1.30`, `0644` or
/// `no`, stays text, except inside Kubernetes objects.
pub fn documents(text: &str, file: Option<&Path>) -> Result<Vec<(Value, Lines)>, ScenarioError> {
    let text = text.trim_start_matches('\u{feff}');
    let convert = |node| {
        let mut converter = Converter { text, place: Place::default(), lines: Some(Lines::new()) };
        (converter.convert(node, false), converter.lines.unwrap_or_default())
    };
    Ok(parse(text, file)?.into_iter().map(convert).collect())
}

/// The documents of a manifest, each with its first line, typed as kubectl types them.
pub fn manifests(text: &str, file: &Path) -> Result<Vec<(Option<u32>, Value)>, ScenarioError> {
    let text = text.trim_start_matches('\u{feff}');
    // YAML cannot read JSON objects one after another, which jq prints.
    if let Ok(values) = serde_json::Deserializer::from_str(text).into_iter().collect::<Result<Vec<Value>, _>>() {
        return Ok(values.into_iter().map(|value| (None, value)).collect());
    }
    let mut converter = Converter { text, place: Place::default(), lines: None };
    Ok(parse(text, Some(file))?.into_iter().map(|node| (line_of(&node), converter.convert(node, true))).collect())
}

/// The documents of a text in Kubernetes' style that need not be objects, such as a kind config.
pub fn parse_values(text: &str, file: &Path) -> Result<Vec<Value>, ScenarioError> {
    Ok(manifests(text, file)?.into_iter().map(|(_, value)| value).collect())
}

/// Parses on a thread of its own: unoptimised, the parser needs more stack for the deepest document than a thread has.
fn parse(text: &str, file: Option<&Path>) -> Result<Vec<Spanned<Node>>, ScenarioError> {
    std::thread::scope(|scope| {
        let parser = std::thread::Builder::new().stack_size(32 << 20).spawn_scoped(scope, || parse_here(text, file));
        parser.ok().and_then(|parser| parser.join().ok()).unwrap_or_else(|| {
            Err(ScenarioError::in_file(file.unwrap_or(Path::new("YAML")), "the YAML parser broke down on this text"))
        })
    })
}

fn parse_here(text: &str, file: Option<&Path>) -> Result<Vec<Spanned<Node>>, ScenarioError> {
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        // A snippet could show a Secret's data.
        with_snippet: false,
        non_finite_float_policy: serde_saphyr::options::NonFiniteFloatPolicy::AsString,
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 100_000 },
        budget: serde_saphyr::budget! {
            max_events: 4_000_000,
            max_nodes: 2_000_000,
            max_depth: 100,
            max_documents: 100_000,
            enforce_alias_anchor_ratio: false,
        },
    };
    let nodes: Vec<Spanned<Node>> = serde_saphyr::from_str_multiple_with_options(text, options).map_err(|error| {
        let message = error.render_with_formatter(&serde_saphyr::UserMessageFormatter);
        ScenarioError {
            file: file.map(Into::into),
            line: error.location().and_then(|location| location.line().try_into().ok()).filter(|line| *line > 0),
            place: String::new(),
            message: format!("cannot read this YAML: {message}"),
        }
    })?;
    Ok(nodes.into_iter().filter(|node| !matches!(node.value, Node::Scalar(Value::Null))).collect())
}

fn line_of<T>(node: &Spanned<T>) -> Option<u32> {
    node.referenced.line().try_into().ok().filter(|line| *line > 0)
}

struct Converter<'a> {
    text: &'a str,
    place: Place,
    lines: Option<Lines>,
}

impl Converter<'_> {
    fn convert(&mut self, node: Spanned<Node>, in_object: bool) -> Value {
        self.note(line_of(&node));
        match node.value {
            Node::Scalar(value @ (Value::Bool(_) | Value::Number(_))) if !in_object => {
                let span = node.defined.span();
                let range =
                    span.byte_offset().zip(span.byte_len()).map(|(at, length)| at as usize..(at + length) as usize);
                match range.and_then(|range| self.text.get(range)) {
                    Some(written) if written != value.to_string().as_str() => written.into(),
                    _ => value,
                }
            }
            Node::Scalar(value) => value,
            Node::List(items) => items
                .into_iter()
                .enumerate()
                .map(|(index, item)| self.inside(index.to_string(), None, item, in_object))
                .collect(),
            Node::Mapping(entries) => {
                let has = |wanted: &str| entries.iter().any(|(key, _)| key.value == wanted);
                let in_object = in_object || !self.place.0.is_empty() && has("apiVersion") && has("kind");
                let in_helm = self.place.0.last().is_some_and(|key| key == "helm");
                let mut mapping = Map::new();
                for (key, value) in entries {
                    let typed = in_object || in_helm && key.value == "values";
                    mapping.insert(key.value.clone(), self.inside(key.value.clone(), line_of(&key), value, typed));
                }
                mapping.into()
            }
        }
    }

    fn inside(&mut self, key: String, line: Option<u32>, node: Spanned<Node>, in_object: bool) -> Value {
        self.place.0.push(key);
        self.note(line);
        let value = self.convert(node, in_object);
        self.place.0.pop();
        value
    }

    fn note(&mut self, line: Option<u32>) {
        if let (Some(lines), Some(line)) = (&mut self.lines, line) {
            lines.entry(self.place.clone()).or_insert(line);
        }
    }
}

enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Mapping(Vec<(Spanned<String>, Spanned<Node>)>),
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! visit_scalars {
    ($($method:ident: $type:ty),*) => {$(
        fn $method<E>(self, value: $type) -> Result<Node, E> {
            Ok(Node::Scalar(value.into()))
        }
    )*};
}

impl<'de> de::Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    visit_scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_none<E>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_seq<A: de::SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Mapping)
    }
}
