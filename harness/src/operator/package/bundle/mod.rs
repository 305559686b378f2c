//! The objects that OLM would install for a bundle, with no OLM.
//!
//! A bundle is a folder of manifests, one of which is a ClusterServiceVersion. The others are installed as they are. The
//! ClusterServiceVersion is not: it describes Deployments, rights, webhooks and APIServices, and becomes those objects.
//! OLM issues serving certificates itself. Here the annotations of OpenShift's service CA ask for them.

mod csv;

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};

use self::csv::{ApiService, Csv, CsvSpec, Deployment, Purpose, Webhook};
use crate::scenario::{Object, ScenarioError, items_mut, parse_objects, read_text};

const CSV: &str = "ClusterServiceVersion";
const RBAC: &str = "rbac.authorization.k8s.io";
const SERVING_SECRET: &str = "service.beta.openshift.io/serving-cert-secret-name";
const INJECT_CA: &str = "service.beta.openshift.io/inject-cabundle";
/// Where OLM mounts the certificate: the volume, its folder, and the names of the certificate and of the key.
const CERTIFICATE_MOUNTS: [[&str; 4]; 2] = [
    ["apiservice-cert", "/apiserver.local.config/certificates", "apiserver.crt", "apiserver.key"],
    ["webhook-cert", "/tmp/k8s-webhook-server/serving-certs", "tls.crt", "tls.key"],
];
/// The keys that a webhook's definition shares with its configuration.
const WEBHOOK_KEYS: [&str; 8] = [
    "rules",
    "failurePolicy",
    "matchPolicy",
    "objectSelector",
    "sideEffects",
    "timeoutSeconds",
    "admissionReviewVersions",
    "reinvocationPolicy",
];

/// Why a bundle cannot be installed.
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("cannot list the bundle {}: {cause}", folder.display())]
    Unreadable { folder: PathBuf, cause: io::Error },
    #[error(transparent)]
    Manifest(#[from] ScenarioError),
    #[error("{} holds {count} ClusterServiceVersions; a bundle has one, in its `manifests` folder", folder.display())]
    NotOneCsv { folder: PathBuf, count: usize },
    #[error("the bundle's ClusterServiceVersion is wrong at {}: {}", .0.path(), .0.inner())]
    Malformed(#[from] serde_path_to_error::Error<serde_json::Error>),
    #[error("the bundle's ClusterServiceVersion names the {kind} `{name}`, which the bundle lacks")]
    Lacks { kind: &'static str, name: String },
    #[error("the Deployment `{0}` of the bundle's ClusterServiceVersion has no Pod template with containers")]
    NoContainers(String),
}

/// What OLM would install in `namespace` for the bundle in `folder`. The operator watches all namespaces if it can, and
/// else its own.
pub fn render(folder: &Path, namespace: &str) -> Result<Vec<Object>, BundleError> {
    let (csvs, others): (Vec<Object>, Vec<Object>) = read(folder)?.into_iter().partition(|one| one.kind() == CSV);
    let [csv] = &csvs[..] else { return Err(BundleError::NotOneCsv { folder: folder.into(), count: csvs.len() }) };
    install(csv, &others, namespace)
}

fn read(bundle: &Path) -> Result<Vec<Object>, BundleError> {
    let folder = Some(bundle.join("manifests")).filter(|inner| inner.is_dir()).unwrap_or_else(|| bundle.into());
    let listed = fs::read_dir(&folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let files: BTreeSet<PathBuf> = listed.map_err(|cause| BundleError::Unreadable { folder, cause })?;
    let is_manifest = |file: &&PathBuf| {
        file.extension().is_some_and(|ending| ending == "yaml" || ending == "yml" || ending == "json")
    };
    let mut objects = Vec::new();
    for file in files.iter().filter(is_manifest) {
        objects.extend(parse_objects(&read_text(file)?, file)?);
    }
    Ok(objects)
}

fn install(csv: &Object, others: &[Object], namespace: &str) -> Result<Vec<Object>, BundleError> {
    let csv: Csv = serde_path_to_error::deserialize(csv.value())?;
    let is_global = csv.spec.install_modes.iter().any(|mode| mode.supported && mode.name == "AllNamespaces");
    let objects = others.iter().map(without_namespace).collect();
    let mut installation = Installation { csv: &csv, namespace, is_global, objects };
    installation.add_rights();
    for deployment in &csv.spec.install.spec.deployments {
        installation.add_deployment(deployment)?;
    }
    for webhook in &csv.spec.webhooks {
        installation.add_webhook(webhook)?;
    }
    for api in &csv.spec.api_services.owned {
        installation.add_api_service(api)?;
    }
    Ok(installation.objects.into_iter().filter_map(|object| object.try_into().ok()).collect())
}

/// OLM puts every object into the operator's namespace, whatever it says.
fn without_namespace(object: &Object) -> Value {
    let mut object = object.value().clone();
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.shift_remove("namespace");
    }
    object
}

/// The objects so far.
struct Installation<'a> {
    csv: &'a Csv,
    namespace: &'a str,
    /// Whether the operator watches all namespaces.
    is_global: bool,
    objects: Vec<Value>,
}

impl<'a> Installation<'a> {
    fn add_rights(&mut self) {
        let csv = self.csv;
        let strategy = &csv.spec.install.spec;
        // What it may do in its own namespace, it may do in each that it watches.
        let own_scope = if self.is_global { "ClusterRole" } else { "Role" };
        let own = strategy.permissions.iter().map(|permission| (own_scope, permission));
        let wide = strategy.cluster_permissions.iter().map(|permission| ("ClusterRole", permission));
        for (number, (kind, permission)) in own.chain(wide).enumerate() {
            let name = format!("{}-{number}", csv.metadata.name);
            let account = &permission.service_account_name;
            self.add_account(account);
            self.objects.push(json!({
                "apiVersion": format!("{RBAC}/v1"), "kind": kind, "metadata": {"name": name}, "rules": permission.rules,
            }));
            self.bind(json!({"name": name}), kind, &name, account);
        }
    }

    fn add_account(&mut self, name: &str) {
        if self.find("ServiceAccount", name).is_none() {
            self.objects.push(json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}}));
        }
    }

    fn bind(&mut self, metadata: Value, kind: &str, role: &str, account: &str) {
        self.objects.push(json!({
            "apiVersion": format!("{RBAC}/v1"), "kind": format!("{kind}Binding"), "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": kind, "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": self.namespace, "name": account}],
        }));
    }

    fn add_deployment(&mut self, deployment: &Deployment) -> Result<(), BundleError> {
        let Deployment { name, label, spec } = deployment;
        let template = &spec["template"];
        let containers = template["spec"]["containers"].as_array().map(Vec::as_slice).unwrap_or_default();
        let has_metadata = template["metadata"].is_object() || template["metadata"].is_null();
        if containers.is_empty() || !containers.iter().all(Value::is_object) || !has_metadata {
            return Err(BundleError::NoContainers(name.clone()));
        }
        self.add_account(deployment.account());
        let mut annotations = self.csv.metadata.annotations.clone();
        annotations.extend(template["metadata"]["annotations"].as_object().cloned().unwrap_or_default());
        annotations.retain(|_, value| value.is_string());
        annotations.insert("olm.operatorNamespace".into(), self.namespace.into());
        annotations.insert("olm.targetNamespaces".into(), if self.is_global { "" } else { self.namespace }.into());
        let mut spec = spec.clone();
        spec["template"]["metadata"]["annotations"] = annotations.into();
        let ports = self.ports_of(name);
        if !ports.is_empty() {
            let secret = format!("{}-cert", service_of(name));
            mount_certificate(&mut spec["template"]["spec"], &secret);
            self.objects.retain(|object| !is(object, "Service", &service_of(name)));
            self.objects.push(json!({
                "apiVersion": "v1", "kind": "Service",
                "metadata": {"name": service_of(name), "annotations": {SERVING_SECRET: secret}},
                "spec": {"selector": spec["selector"]["matchLabels"], "ports": ports},
            }));
        }
        self.objects.push(json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name, "labels": label}, "spec": spec,
        }));
        Ok(())
    }

    /// The ports of the Service in front of a Deployment. One that serves nothing has none.
    fn ports_of(&self, deployment: &str) -> Vec<Value> {
        let CsvSpec { webhooks, api_services, .. } = &self.csv.spec;
        let webhooks = webhooks.iter().filter(|webhook| webhook.deployment_name == deployment);
        let webhooks = webhooks.map(|webhook| (webhook.port(), webhook.target_port.clone()));
        let apis = api_services.owned.iter().filter(|api| api.deployment_name == deployment);
        let ports: BTreeMap<u16, Option<Value>> = apis.map(|api| (api.port(), None)).chain(webhooks).collect();
        let described = |(port, target): (u16, Option<Value>)| json!({"name": port.to_string(), "port": port, "targetPort": target.unwrap_or(port.into())});
        ports.into_iter().map(described).collect()
    }

    fn add_webhook(&mut self, webhook: &Webhook) -> Result<(), BundleError> {
        let mut service = self.reference(self.deployment(&webhook.deployment_name)?, webhook.port());
        if let Some(path) = &webhook.webhook_path {
            service["path"] = path.as_str().into();
        }
        let client = json!({"service": service});
        let kind = match webhook.purpose {
            Purpose::Validating => "ValidatingWebhookConfiguration",
            Purpose::Mutating => "MutatingWebhookConfiguration",
            Purpose::Conversion => return self.add_conversion(webhook, &client),
        };
        let name = webhook.generate_name.trim_end_matches('-');
        let mut entry = json!({"name": name, "clientConfig": client});
        for (key, value) in webhook.settings.iter().filter(|(key, _)| WEBHOOK_KEYS.contains(&key.as_str())) {
            entry[key] = value.clone();
        }
        if !self.is_global {
            entry["namespaceSelector"] = json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        }
        self.objects.push(json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": kind,
            "metadata": {"name": name, "annotations": {INJECT_CA: "true"}}, "webhooks": [entry],
        }));
        Ok(())
    }

    fn add_conversion(&mut self, webhook: &Webhook, client: &Value) -> Result<(), BundleError> {
        const KIND: &str = "CustomResourceDefinition";
        let versions = webhook.settings.get("admissionReviewVersions");
        for name in &webhook.conversion_crds {
            let definition = self.find(KIND, name).filter(|definition| definition["spec"].is_object());
            let definition = definition.ok_or_else(|| BundleError::Lacks { kind: KIND, name: name.clone() })?;
            definition["spec"]["conversion"] = json!({
                "strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": versions},
            });
            let mut annotations = definition["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
            annotations.insert(INJECT_CA.into(), "true".into());
            definition["metadata"]["annotations"] = annotations.into();
        }
        Ok(())
    }

    fn add_api_service(&mut self, api: &ApiService) -> Result<(), BundleError> {
        let deployment = self.deployment(&api.deployment_name)?;
        let name = format!("{}.{}", api.version, api.group);
        // Each kind of a group has a definition of its own.
        if self.find("APIService", &name).is_some() {
            return Ok(());
        }
        self.objects.push(json!({
            "apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService",
            "metadata": {"name": name, "annotations": {INJECT_CA: "true"}},
            "spec": {
                "group": api.group, "version": api.version, "groupPriorityMinimum": 2000, "versionPriority": 15,
                "service": self.reference(deployment, api.port()),
            },
        }));
        let delegator = json!({"name": format!("{name}-auth-delegator")});
        self.bind(delegator, "ClusterRole", "system:auth-delegator", deployment.account());
        let reader = json!({"namespace": "kube-system", "name": format!("{name}-auth-reader")});
        self.bind(reader, "Role", "extension-apiserver-authentication-reader", deployment.account());
        Ok(())
    }

    fn deployment(&self, name: &str) -> Result<&'a Deployment, BundleError> {
        let found = self.csv.spec.install.spec.deployments.iter().find(|deployment| deployment.name == name);
        found.ok_or_else(|| BundleError::Lacks { kind: "Deployment", name: name.into() })
    }

    /// How the apiserver is told of the Service in front of `deployment`.
    fn reference(&self, deployment: &Deployment, port: u16) -> Value {
        json!({"namespace": self.namespace, "name": service_of(&deployment.name), "port": port})
    }

    fn find(&mut self, kind: &str, name: &str) -> Option<&mut Value> {
        self.objects.iter_mut().find(|object| is(object, kind, name))
    }
}

fn is(object: &Value, kind: &str, name: &str) -> bool {
    object["kind"] == kind && object["metadata"]["name"] == name
}

fn service_of(deployment: &str) -> String {
    format!("{}-service", deployment.replace('.', "-"))
}

/// Mounts `secret` in each container of `pod`, in place of whatever was at those paths.
fn mount_certificate(pod: &mut Value, secret: &str) {
    for [volume, folder, certificate, key] in CERTIFICATE_MOUNTS {
        let mut replaced = vec![Value::from(volume)];
        for container in items_mut(pod, "containers") {
            let mounts = items_mut(container, "volumeMounts");
            let in_the_way = mounts.extract_if(.., |mount| mount["mountPath"] == folder);
            replaced.extend(in_the_way.map(|mount| mount["name"].clone()));
            mounts.push(json!({"name": volume, "mountPath": folder}));
        }
        let containers = ["initContainers", "containers"].into_iter().filter_map(|list| pod[list].as_array()).flatten();
        let mounts = containers.filter_map(|container| container["volumeMounts"].as_array()).flatten();
        let mounted: Vec<&Value> = mounts.map(|mount| &mount["name"]).collect();
        replaced.retain(|name| name == volume || !mounted.contains(&name));
        let items = json!([{"key": "tls.crt", "path": certificate}, {"key": "tls.key", "path": key}]);
        let volumes = items_mut(pod, "volumes");
        volumes.retain(|other| !replaced.contains(&other["name"]));
        volumes.push(json!({"name": volume, "secret": {"secretName": secret, "items": items}}));
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const BUNDLE: &str = "
apiVersion: operators.coreos.com/v1alpha1
kind: ClusterServiceVersion
metadata: {name: shop.v1, annotations: {capabilities: Basic Install}}
spec:
  installModes: [{type: OwnNamespace, supported: true}, {type: AllNamespaces, supported: true}]
  install:
    spec:
      permissions: [{serviceAccountName: keeper, rules: [{apiGroups: [''], resources: [secrets], verbs: [get]}]}]
      clusterPermissions: [{serviceAccountName: keeper, rules: []}]
      deployments:
        - name: shop
          spec:
            selector: {matchLabels: {app: shop}}
            template:
              metadata: {labels: {app: shop}}
              spec:
                serviceAccountName: keeper
                containers: [{name: manager, volumeMounts: [{name: own, mountPath: /tmp/k8s-webhook-server/serving-certs}]}]
                volumes: [{name: own, secret: {secretName: nobody-makes-this}}]
  webhookdefinitions:
    - {type: MutatingAdmissionWebhook, generateName: m.shop.test, deploymentName: shop, targetPort: 9443, sideEffects: None}
    - {type: ConversionWebhook, deploymentName: shop, targetPort: 9443, webhookPath: /convert, conversionCRDs: [carts.shop.test]}
  apiservicedefinitions:
    owned: [{group: till.test, version: v1, deploymentName: shop, containerPort: 5443}]
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: carts.shop.test}, spec: {}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: placeholder}}
";

    fn rendered(text: &str) -> Result<Vec<Object>, BundleError> {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("manifests")).unwrap();
        fs::write(folder.path().join("manifests/all.yaml"), text).unwrap();
        render(folder.path(), "home")
    }

    fn of_kind<'a>(objects: &'a [Object], kind: &str) -> Vec<&'a Value> {
        objects.iter().filter(|object| object.kind() == kind).map(Object::value).collect()
    }

    #[test]
    fn webhooks_get_a_service_and_a_certificate_where_olm_mounts_it() {
        let objects = rendered(BUNDLE).unwrap();
        let service = of_kind(&objects, "Service")[0];
        assert_eq!(service["spec"]["selector"], json!({"app": "shop"}));
        assert_eq!(service["spec"]["ports"][0], json!({"name": "443", "port": 443, "targetPort": 9443}));
        assert_eq!(service["spec"]["ports"][1]["targetPort"], 5443);
        let pod = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["spec"];
        let secrets: Vec<&Value> =
            pod["volumes"].as_array().unwrap().iter().map(|volume| &volume["secret"]["secretName"]).collect();
        assert_eq!(secrets, [&service["metadata"]["annotations"][SERVING_SECRET]; 2]);
        assert_eq!(pod["containers"][0]["volumeMounts"].as_array().unwrap().len(), 2);

        let mut reference = json!({"namespace": "home", "name": "shop-service", "port": 443});
        let hook = json!({"name": "m.shop.test", "clientConfig": {"service": reference}, "sideEffects": "None"});
        assert_eq!(of_kind(&objects, "MutatingWebhookConfiguration")[0]["webhooks"], json!([hook]));
        reference["path"] = "/convert".into();
        let definition = of_kind(&objects, "CustomResourceDefinition")[0];
        assert_eq!(definition["spec"]["conversion"]["webhook"]["clientConfig"]["service"], reference);
        assert_eq!(definition["metadata"]["annotations"][INJECT_CA], "true");
        assert_eq!(of_kind(&objects, "APIService")[0]["spec"]["service"]["port"], 5443);
        assert_eq!(of_kind(&objects, "ConfigMap")[0]["metadata"], json!({"name": "settings"}));
        assert_eq!(of_kind(&objects, "ServiceAccount").len(), 1);
        assert!(of_kind(&objects, CSV).is_empty());
    }

    #[test]
    fn rights_and_webhooks_reach_as_far_as_the_install_mode() {
        let confined = BUNDLE.replace("AllNamespaces, supported: true", "AllNamespaces, supported: false");
        for (text, targets, roles) in [(BUNDLE, "", 0), (&*confined, "home", 1)] {
            let objects = rendered(text).unwrap();
            let annotations = &of_kind(&objects, "Deployment")[0]["spec"]["template"]["metadata"]["annotations"];
            assert_eq!(annotations["olm.targetNamespaces"], targets);
            assert_eq!(of_kind(&objects, "Role").len(), roles);
            assert_eq!(of_kind(&objects, "ClusterRole").len(), 2 - roles);
            let hook = &of_kind(&objects, "MutatingWebhookConfiguration")[0]["webhooks"][0];
            assert_eq!(hook["namespaceSelector"].is_null(), targets.is_empty());
        }
    }

    #[test]
    fn a_broken_bundle_says_what_is_wrong() {
        for (right, wrong, told) in [
            ("kind: ClusterServiceVersion", "kind: Other", "holds 0 ClusterServiceVersions"),
            ("deploymentName: shop", "deploymentName: shed", "the Deployment `shed`"),
            ("[carts.shop.test]", "[cars.shop.test]", "`cars.shop.test`"),
            ("type: ConversionWebhook", "type: Hook", "spec.webhookdefinitions[1]"),
            ("containers:", "boxes:", "no Pod template with containers"),
        ] {
            let error = rendered(&BUNDLE.replace(right, wrong)).unwrap_err().to_string();
            assert!(error.contains(told), "{error}");
        }
    }

    fn pointers(value: &Value, at: &str) -> Vec<String> {
        let children: Vec<(String, &Value)> = match value {
            Value::Object(entries) => entries.iter().map(|(key, child)| (key.clone(), child)).collect(),
            Value::Array(items) => items.iter().enumerate().map(|(index, child)| (index.to_string(), child)).collect(),
            _ => Vec::new(),
        };
        let below = children.into_iter().flat_map(|(key, child)| pointers(child, &format!("{at}/{key}")));
        below.chain([at.to_owned()]).collect()
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn no_value_of_a_wrong_type_causes_a_panic(place: prop::sample::Index, odd in 0..4_usize) {
            let objects = parse_objects(BUNDLE, Path::new("bundle")).unwrap();
            let mut all: Value = objects.iter().map(|object| object.value().clone()).collect();
            let pointer = place.get(&pointers(&all, "")).clone();
            *all.pointer_mut(&pointer).unwrap() = json!([null, "text", [1], {}])[odd].clone();
            if let Ok([csv, others @ ..]) = parse_objects(&all.to_string(), Path::new("bundle")).as_deref() {
                let _ = install(csv, others, "home");
            }
        }
    }
}
