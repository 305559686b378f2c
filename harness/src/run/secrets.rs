//! What a scenario and its environment say is secret, before anything has run.

use serde_json::Value;

use super::{Values, foresight::objects};
use crate::{
    client::secret_values,
    history::{REDACTED, Redactor, SHORTEST_SECRET},
    scenario::{Argv, Loaded, Plan},
};

/// The endings that make a name that of a credential. A plain `secret` or `key` more often holds the name of one.
const CREDENTIALS: [&str; 8] =
    ["token", "password", "passwd", "passphrase", "apikey", "accesskey", "secretkey", "privatekey"];
/// kubectl's flags whose values are secret.
const CREDENTIAL_FLAGS: [&str; 3] = ["--token", "--password", "--docker-password"];

/// The values that must not be stored: those of vars and environment variables that are named like credentials, the data
/// of the Secrets that steps write, and the credentials in their commands. All are taken after substitution.
pub fn of(plan: &Plan) -> Vec<String> {
    let values = Values::in_first_round();
    let steps = || plan.previews.iter().map(|(_, step)| step);

    let vars = plan.document.vars.iter().chain(steps().flat_map(|step| &step.with));
    let named = vars.filter(|(name, _)| is_credential(name));
    let named = named.filter_map(|(_, value)| text_of(&plan.substitute(value, &values).ok()?));
    let inherited = std::env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_credential));
    let inherited = inherited.filter_map(|(_, value)| value.into_string().ok());
    let data = objects(plan).flat_map(|loaded| match loaded {
        Loaded::Object(object) => secret_values(object.value()),
        Loaded::Kustomization(_) => Vec::new(),
    });
    let arguments = steps().flat_map(|step| step.action.commands()).flat_map(in_command);
    named.chain(inherited).chain(data).chain(arguments).collect()
}

/// The value of the var `name`, or [`REDACTED`] if it would give something away.
pub fn shown(name: &str, value: &Value, secrets: &[String], redactor: &Redactor) -> Value {
    let is_named_so = is_credential(name) && text_of(value).is_some_and(|text| !text.is_empty());
    let is_telling = is_named_so || holds_any(value, secrets) || redactor.would_clean(value);
    if is_telling { REDACTED.into() } else { value.clone() }
}

fn is_credential(name: &str) -> bool {
    let name = name.to_lowercase().replace(['_', '-'], "");
    CREDENTIALS.iter().any(|ending| name.ends_with(ending))
}

fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

/// The credentials among the words of a command, or of a shell's script in it.
fn in_command(argv: &Argv) -> Vec<String> {
    let scripts = argv.0.windows(2).filter(|pair| pair[0].starts_with('-') && pair[0].ends_with('c'));
    let scripts = scripts.filter_map(|pair| shlex::split(&pair[1]));
    let in_words = |words: Vec<String>| -> Vec<String> {
        let makes_secret = words.iter().any(|word| word == "secret");
        let credential = |(index, word): (usize, &String)| {
            let (flag, value) = word.split_once('=').or_else(|| Some((word, words.get(index + 1)?)))?;
            match flag {
                "--from-literal" if makes_secret => Some(value.split_once('=')?.1.to_owned()),
                _ => CREDENTIAL_FLAGS.contains(&flag).then(|| value.to_owned()),
            }
        };
        words.iter().enumerate().filter_map(credential).collect()
    };
    scripts.chain([argv.0.clone()]).flat_map(in_words).collect()
}

/// A var may be a secret that is too short to be hidden in other text, or a piece of one.
fn holds_any(value: &Value, secrets: &[String]) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| holds_any(item, secrets)),
        Value::Object(entries) => entries.values().any(|item| holds_any(item, secrets)),
        plain => text_of(plain).is_some_and(|text| {
            !text.is_empty()
                && secrets
                    .iter()
                    .any(|secret| text == *secret || text.len() >= SHORTEST_SECRET && secret.contains(&text))
        }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_are_found_in_words_and_in_scripts() {
        let found = |words: &[&str]| in_command(&Argv(words.iter().map(|&word| word.into()).collect()));
        let literals = ["kubectl", "create", "secret", "--from-literal=a=one two=", "--from-literal", "b=three"];
        assert_eq!(found(&literals), ["one two=", "three"]);
        let script = "kubectl --token four create secret generic s --from-literal='a=five six' && true";
        assert_eq!(found(&["sh", "-ec", script]), ["four", "five six"]);
        assert!(found(&["kubectl", "create", "configmap", "--from-literal=a=plain", "--token"]).is_empty());
    }
}
