//! What an operator ships, as far as that is known without a cluster.

use std::collections::BTreeSet;

use super::workload::{NAMESPACE, is_definition, is_lasting_definition};
use crate::{
    operator::render_bundle,
    run::Values,
    scenario::{Contents, Loaded, Object, ObjectSource, OperatorSpec, Plan},
};

/// Of a chart, only its `crds` folder is known.
pub fn objects(plan: &Plan, operator: &OperatorSpec) -> Vec<Object> {
    let Some(package) = operator.package.as_ref().filter(|_| operator.build.is_none()) else { return Vec::new() };
    let read = |sources: &[ObjectSource]| {
        let loaded = plan.objects(sources, false, &Values::in_first_round()).unwrap_or_default();
        loaded
            .into_iter()
            .filter_map(|one| if let Loaded::Object(object) = one { Some(object) } else { None })
            .collect()
    };
    let mut objects = match &package.contents {
        Contents::Manifests { template: true, .. } => Vec::new(),
        Contents::Manifests { sources, .. } => read(sources),
        Contents::Helm(helm) => read(&[ObjectSource::Path(helm.chart.join("crds"))]),
        Contents::Bundle(folder) => render_bundle(&plan.folder.join(folder), NAMESPACE).unwrap_or_default(),
    };
    objects.retain(|object| !package.omit.iter().any(|kind| kind == object.kind()));
    objects
}

/// Whether it ships nothing but those [`objects`].
pub fn are_all_known(plan: &Plan, operator: &OperatorSpec) -> bool {
    match operator.contents() {
        None => true,
        Some(Contents::Helm(_) | Contents::Manifests { template: true, .. }) => false,
        Some(_) if operator.build.is_some() => false,
        Some(Contents::Bundle(_)) => true,
        Some(Contents::Manifests { sources, .. }) => {
            let loaded = plan.objects(sources, false, &Values::in_first_round());
            loaded.is_ok_and(|all| all.iter().all(|one| matches!(one, Loaded::Object(_))))
        }
    }
}

/// Its CustomResourceDefinitions that are the same in every run.
pub fn definitions(plan: &Plan, operator: &OperatorSpec) -> impl Iterator<Item = Object> {
    objects(plan, operator).into_iter().filter(is_lasting_definition)
}

/// The kinds among `shipped` that a new cluster lacks, and that neither those nor the objects `applied` before define.
pub fn foreign_kinds(shipped: &[Object], applied: &[Object]) -> BTreeSet<String> {
    let definitions = shipped.iter().chain(applied).filter(|object| is_definition(object));
    let specs: Vec<_> = definitions.map(|definition| &definition.value()["spec"]).collect();
    let is_defined = |object: &Object| {
        specs.iter().any(|spec| spec["group"] == object.group() && spec["names"]["kind"] == object.kind())
    };
    let foreign = shipped.iter().filter(|object| !object.is_served_unasked() && !is_defined(object));
    foreign.map(|object| object.kind().into()).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_kind_is_foreign_unless_it_is_built_in_stood_in_for_or_defined() {
        let object = |api_version, kind, spec| {
            Object::try_from(json!({"apiVersion": api_version, "kind": kind, "spec": spec})).unwrap()
        };
        let kinds = [
            ("apps/v1", "Deployment"),
            ("networking.k8s.io/v1", "Ingress"),
            ("cert-manager.io/v1", "Issuer"),
            ("example.com/v1", "Widget"),
            ("monitoring.coreos.com/v1", "ServiceMonitor"),
            ("gateway.networking.k8s.io/v1", "HTTPRoute"),
        ];
        let shipped = kinds.map(|(api_version, kind)| object(api_version, kind, json!({})));
        let widgets = json!({"group": "example.com", "names": {"kind": "Widget"}});
        let applied = [object("apiextensions.k8s.io/v1", "CustomResourceDefinition", widgets)];
        assert_eq!(Vec::from_iter(foreign_kinds(&shipped, &applied)), ["HTTPRoute", "ServiceMonitor"]);
    }
}
