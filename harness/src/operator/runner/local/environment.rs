//! The variables and arguments of a container, as a kubelet works them out.

use std::{collections::BTreeMap, path::Path};

use super::{
    fields::{self, Identity},
    sources::{Known, Source, either},
    template::{Reference, Template, ValueSource},
};
use crate::{
    operator::error::LocalPodError,
    scenario::{OperatorSpec, Runner},
};

const SHELLS: [&str; 4] = ["sh", "bash", "ash", "dash"];

/// Variables by name.
pub type Environment = BTreeMap<String, String>;

/// The container's variables. Those in `given` win over its own, which can refer to them.
pub fn variables(
    template: &Template,
    pod: &Identity,
    known: &Known,
    given: &Environment,
) -> Result<Environment, LocalPodError> {
    let text = |bytes: &Vec<u8>| String::from_utf8_lossy(bytes).into_owned();
    let mut all = Environment::from([("HOSTNAME".into(), hostname(template, pod).into())]);
    for group in &template.container.env_from {
        if let Some((source, reference)) = either(group.secret_ref.as_ref(), group.config_map_ref.as_ref()) {
            let entries = known.entries(&source, reference.optional)?.into_iter().flatten();
            all.extend(entries.map(|(key, value)| (format!("{}{key}", group.prefix), text(value))));
        }
    }
    all.extend(given.clone());
    let entry = |source: fn(String) -> Source, reference: &Reference| {
        known.entry(&source(reference.name.clone()), &reference.key, reference.optional).map(|found| found.map(text))
    };
    for variable in template.container.env.iter().filter(|variable| !given.contains_key(&variable.name)) {
        let value = match &variable.value_from {
            None => Some(expand(&variable.value, &all)),
            Some(ValueSource::Field(field)) => Some(fields::field(field, pod, template)?),
            Some(ValueSource::Resource(field)) => Some(fields::resource(field, template)?),
            Some(ValueSource::Secret(reference)) => entry(Source::Secret, reference)?,
            Some(ValueSource::ConfigMap(reference)) => entry(Source::ConfigMap, reference)?,
        };
        all.extend(value.map(|value| (variable.name.clone(), value)));
    }
    Ok(all)
}

/// The Pod's host name.
pub fn hostname<'a>(template: &'a Template, pod: &'a Identity) -> &'a str {
    template.spec.hostname.as_deref().filter(|name| !name.is_empty()).unwrap_or(&pod.name)
}

/// The container's words that follow the scenario's `command`, before they are expanded.
///
/// A lone program takes the place of the container's, and a longer command takes that of its whole `command`. The `args`
/// of a shell are its script, and mean nothing to another program.
pub fn inherited_words<'a>(template: &'a Template, operator: &OperatorSpec) -> Result<Vec<&'a str>, LocalPodError> {
    let container = &template.container;
    let is_lone = !matches!(&operator.runner, Runner::Command(argv) if argv.0.len() > 1);
    let program = container.command.first().and_then(|program| Path::new(program).file_name());
    let rest = match (SHELLS.iter().any(|shell| program == Some(shell.as_ref())), is_lone) {
        (true, true) if operator.args.0.is_empty() => return Err(LocalPodError::Shell),
        (true, _) => return Ok(Vec::new()),
        (false, true) => container.command.get(1..).unwrap_or_default(),
        (false, false) => &[],
    };
    Ok(rest.iter().chain(&container.args).map(String::as_str).collect())
}

/// Replaces each `$(NAME)` that is known, and `$$` by `$`, as Kubernetes does.
pub fn expand(text: &str, variables: &Environment) -> String {
    let mut done = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once('$') {
        done.push_str(before);
        rest = match after.strip_prefix('(').and_then(|after| after.split_once(')')) {
            Some((name, tail)) => {
                done.push_str(&variables.get(name).cloned().unwrap_or_else(|| format!("$({name})")));
                tail
            }
            None => {
                done.push('$');
                after.strip_prefix('$').unwrap_or(after)
            }
        };
    }
    done + rest
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_known_name_is_expanded_once_and_the_rest_stays() {
        let variables = Environment::from([("A".into(), "$(B)".into()), ("B".into(), "b".into())]);
        assert_eq!(expand("$(A)-$(B) $$(B) $$$(B) $(C) $B $(B $", &variables), "$(B)-b $(B) $b $(C) $B $(B $");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn escaping_restores_any_text(text in "[$()Aé]{0,12}") {
            let variables = Environment::from([("A".into(), "a".into())]);
            prop_assert_eq!(expand(&text.replace('$', "$$"), &variables), text);
        }
    }
}
