//! What an operator's roles let it write, which tells what it makes.

use serde_json::Value;

use super::tree::items;
use crate::scenario::Object;

/// The resources that lead to Pods, each with its group.
const WORKLOADS: [(&str, &str); 8] = [
    ("", "pods"),
    ("", "pods/eviction"),
    ("apps", "deployments"),
    ("apps", "statefulsets"),
    ("apps", "daemonsets"),
    ("apps", "replicasets"),
    ("batch", "jobs"),
    ("batch", "cronjobs"),
];
/// What else operators commonly make.
const BELONGINGS: [(&str, &str); 4] =
    [("", "configmaps"), ("", "secrets"), ("", "services"), ("", "persistentvolumeclaims")];
/// The roles of every cluster that may write all of these.
const EDITORS: [&str; 3] = ["cluster-admin", "admin", "edit"];

/// The rules of some roles.
#[derive(Debug, Default)]
pub struct Rights {
    rules: Vec<Value>,
    is_editor: bool,
}

impl Rights {
    /// Those of all the roles among `objects`.
    pub fn of_roles<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let roles = objects.into_iter().filter(|object| matches!(object.kind(), "Role" | "ClusterRole"));
        Self { rules: roles.flat_map(|role| items(&role.value()["rules"])).cloned().collect(), is_editor: false }
    }

    /// Those that `objects` bind to the ServiceAccount `account`.
    pub fn of_account(account: &str, objects: &[Object]) -> Self {
        let is_account = |subject: &Value| subject["kind"] == "ServiceAccount" && subject["name"] == account;
        let bindings = objects.iter().map(Object::value).filter(|one| items(&one["subjects"]).iter().any(is_account));
        let bound: Vec<&Value> = bindings.map(|binding| &binding["roleRef"]).collect();
        let is_bound =
            |role: &&Object| bound.iter().any(|one| one["kind"] == role.kind() && one["name"].as_str() == role.name());
        let is_editor = bound.iter().any(|role| EDITORS.iter().any(|name| role["name"] == *name));
        Self { is_editor, ..Self::of_roles(objects.iter().filter(is_bound)) }
    }

    pub fn manages_pods(&self) -> bool {
        WORKLOADS.into_iter().any(|resource| self.may_write(resource))
    }

    /// The built-in resources that it may make for a custom object. With no role known, that is any.
    pub fn products(&self) -> Vec<&'static str> {
        let all = WORKLOADS.into_iter().chain(BELONGINGS).filter(|(_, plural)| !plural.contains('/'));
        all.filter(|resource| self.rules.is_empty() || self.may_write(*resource)).map(|(_, plural)| plural).collect()
    }

    fn may_write(&self, (group, plural): (&str, &str)) -> bool {
        let has = |list: &Value, wanted: &str| items(list).iter().any(|item| item == wanted || item == "*");
        let allows = |rule: &Value| {
            has(&rule["apiGroups"], group)
                && has(&rule["resources"], plural)
                && ["create", "update", "patch", "delete"].iter().any(|verb| has(&rule["verbs"], verb))
        };
        self.is_editor || self.rules.iter().any(allows)
    }
}
