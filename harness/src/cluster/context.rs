//! One context of a kubeconfig, as the proxy can use it.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use kube::config::{AuthInfo, ExecConfig, Kubeconfig};
use serde_json::{Value, json};

use crate::{
    access::{CertifiedKey, Credentials, Endpoint},
    process::{Command, CommandError, output},
    scenario::unknown,
};

/// Where systems keep the authorities that they trust.
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];
const PLUGIN_PATIENCE: Duration = Duration::from_secs(120);

/// A server, and how to prove who calls it.
#[derive(Clone)]
pub struct Context {
    pub endpoint: Endpoint,
    user: Box<AuthInfo>,
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.endpoint.url())
    }
}

/// Why a kubeconfig cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ContextError {
    #[error("cannot read {}: {cause}", path.display())]
    File { path: PathBuf, cause: std::io::Error },
    #[error("the kubeconfig {0}")]
    Invalid(String),
    #[error("{0}")]
    Unknown(String),
    #[error(
        "the kubeconfig uses {0}, which kubefault cannot follow; use a plain https address, with a token, a client certificate or an exec plugin"
    )]
    Unsupported(&'static str),
    #[error("the kubeconfig's exec plugin gave no credentials: {0}")]
    Plugin(#[from] CommandError),
}

fn invalid(problem: &str) -> ContextError {
    ContextError::Invalid(problem.into())
}

impl Context {
    /// Reads `file`, or else where kubectl looks, and takes the context `name`, or else the current one.
    pub fn read(file: Option<&Path>, name: Option<&str>) -> Result<Self, ContextError> {
        let read = file.map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(|error| match error {
            kube::config::KubeconfigError::ReadConfig(cause, path) => ContextError::File { path, cause },
            // The parser's own message may quote a token.
            _ => invalid("cannot be parsed; see `kubectl config view`"),
        })?;
        Self::of(read, name)
    }

    /// The context `name` of `kubeconfig`, or else its current one.
    pub fn of(kubeconfig: Kubeconfig, name: Option<&str>) -> Result<Self, ContextError> {
        let Kubeconfig { contexts, clusters, auth_infos, current_context, .. } = kubeconfig;
        let name = name.or(current_context.as_deref().filter(|name| !name.is_empty()));
        let name = name.ok_or_else(|| invalid("has no current context; give --context"))?;
        let context = contexts.iter().find(|context| context.name == name).and_then(|named| named.context.as_ref());
        let names = contexts.iter().map(|context| context.name.as_str());
        let context = context.ok_or_else(|| ContextError::Unknown(unknown("context", name, names)))?;
        let cluster = clusters.into_iter().find(|named| named.name == context.cluster).and_then(|named| named.cluster);
        let cluster = cluster.ok_or_else(|| invalid("lacks the cluster of its context"))?;
        let user = auth_infos.into_iter().find(|named| Some(&named.name) == context.user.as_ref());
        let user = user.and_then(|named| named.auth_info).ok_or_else(|| invalid("lacks the user of its context"))?;

        let url = cluster.server.and_then(|server| url::Url::parse(&server).ok()).filter(url::Url::has_host);
        let url = url.ok_or_else(|| invalid("has no valid `server`"))?;
        let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let unsupported = [
            (url.scheme() != "https", "a server without TLS"),
            (url.path() != "/", "a server with a path"),
            (cluster.insecure_skip_tls_verify == Some(true), "insecure-skip-tls-verify"),
            (cluster.proxy_url.is_some(), "proxy-url"),
            (cluster.tls_server_name.is_some_and(|name| name != host), "tls-server-name"),
            (user.auth_provider.is_some(), "auth-provider"),
            (user.impersonate.is_some(), "impersonation"),
        ];
        if let Some((_, what)) = unsupported.into_iter().find(|(is_used, _)| *is_used) {
            return Err(ContextError::Unsupported(what));
        }
        let bundle = std::env::var("SSL_CERT_FILE").into_iter().chain(SYSTEM_BUNDLES.map(Into::into));
        let file =
            cluster.certificate_authority.into_iter().chain(bundle.filter(|path| Path::new(path).is_file())).next();
        let authority = inline_or_file(cluster.certificate_authority_data.as_deref(), file.as_deref())?;
        let authority = authority.ok_or_else(|| invalid("names no certificate authority"))?;
        Ok(Self { endpoint: Endpoint { host, port: url.port().unwrap_or(443), authority }, user: Box::new(user) })
    }

    /// The user's credentials, from the exec plugin if there is one.
    pub async fn credentials(&self) -> Result<Credentials, ContextError> {
        if let Some(plugin) = &self.user.exec {
            return run_plugin(plugin).await;
        }
        // This is the only way to the secret fields that needs no further crate.
        let user = serde_json::to_value(&self.user).unwrap_or_default();
        let field = |name: &str| inline_or_file(user[format!("{name}-data")].as_str(), user[name].as_str());
        let token = match user["token"].as_str() {
            Some(token) => Some(token.to_owned()),
            None => inline_or_file(None, user["tokenFile"].as_str())?,
        };
        choose(field("client-certificate")?, field("client-key")?, token)
    }
}

fn choose(
    certificate: Option<String>,
    key: Option<String>,
    token: Option<String>,
) -> Result<Credentials, ContextError> {
    match (certificate, key, token) {
        (Some(certificate), Some(key), _) => Ok(Credentials::Certificate(CertifiedKey { certificate, key })),
        (.., Some(token)) => Ok(Credentials::Token(token.trim().into())),
        _ => Err(invalid("gives neither a token nor a client certificate")),
    }
}

fn inline_or_file(data: Option<&str>, file: Option<&str>) -> Result<Option<String>, ContextError> {
    if let Some(data) = data {
        let bytes = BASE64_STANDARD.decode(data.split_whitespace().collect::<String>()).ok();
        let text = bytes.and_then(|bytes| String::from_utf8(bytes).ok());
        return text.map(Some).ok_or_else(|| invalid("has a `-data` field that is not PEM in base64"));
    }
    let read =
        |path: &str| std::fs::read_to_string(path).map_err(|cause| ContextError::File { path: path.into(), cause });
    file.map(read).transpose()
}

async fn run_plugin(plugin: &ExecConfig) -> Result<Credentials, ContextError> {
    let request = json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": {"interactive": false}});
    let command = Command::new(plugin.command.clone().unwrap_or_default()).args(plugin.args.iter().flatten());
    let mut command = command.env("KUBERNETES_EXEC_INFO", request.to_string());
    let pairs = plugin.env.iter().flatten();
    command.env.extend(pairs.filter_map(|pair| Some((pair.get("name")?.clone(), pair.get("value")?.clone()))));
    let reply: Value = serde_json::from_str(&output(&command, None, PLUGIN_PATIENCE).await?).unwrap_or_default();
    let field = |name: &str| reply["status"][name].as_str().map(str::to_owned);
    choose(field("clientCertificateData"), field("clientKeyData"), field("token"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn context(cluster: &str, user: &str, name: Option<&str>) -> Result<Context, ContextError> {
        let text = format!(
            "current-context: a\ncontexts: [{{name: a, context: {{cluster: c, user: u}}}}]\n\
             clusters: [{{name: c, cluster: {{certificate-authority-data: UEVN, {cluster}}}}}]\n\
             users: [{{name: u, user: {user}}}]"
        );
        Context::of(Kubeconfig::from_yaml(&text).unwrap(), name)
    }

    #[tokio::test]
    async fn a_token_comes_from_the_file_or_its_plugin() {
        let plugin = r#"{exec: {command: sh, args: [-c, 'echo "{\"status\": {\"token\": \"$T\"}}"'], env: [{name: T, value: t1}]}}"#;
        for user in ["{token: t1}", plugin] {
            let context = context("server: 'https://[::1]'", user, None).unwrap();
            assert_eq!((context.endpoint.url().as_str(), &*context.endpoint.authority), ("https://[::1]:443", "PEM"));
            assert!(matches!(context.credentials().await.unwrap(), Credentials::Token(token) if token == "t1"));
        }
    }

    #[test]
    fn what_cannot_be_followed_is_refused() {
        for (cluster, name, message) in [
            ("server: 'https://localhost'", Some("b"), "context"),
            ("server: 'http://localhost'", None, "without TLS"),
            ("server: 'https://localhost/k8s/c-1'", None, "a path"),
            ("server: 'https://localhost', insecure-skip-tls-verify: true", None, "insecure"),
            ("server: nowhere", None, "`server`"),
        ] {
            let error = context(cluster, "{token: t}", name).unwrap_err().to_string();
            assert!(error.contains(message), "{error}");
        }
    }
}
