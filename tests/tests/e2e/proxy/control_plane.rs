//! Faults in scenario files, on the cluster's own controller-manager and on other real Go controllers.

use crate::support::Sandbox;

const SCENARIO: &str = r#"
vars:
  account: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: starved}}
operators:
  ttl:
    tool: kube-controller-manager@1.34
    args: [--kubeconfig=$(kubeconfig), --secure-port=0, --leader-elect=false, --controllers=ttl, -v=4]
  hasty:
    command: [kubectl, get, --raw, /api/v1/namespaces/default/secrets/s]
steps:
  - name: broken
    inject: {match: {client: controller-manager, verb: create, resource: serviceaccounts, namespace: starved}, status: 500}
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: starved}}
  - wait: {requests: {client: controller-manager, namespace: starved, code: 500, min: 10}}
    within: 2m
  - since: broken
    expect:
      backs-off: {backoff: {client: controller-manager, resource: serviceaccounts}}
      starved: {absent: $(account)}
  - clear: broken
  - within: 2m
    expect:
      recovers: {object: $(account)}

  # Retry-After makes client-go try again at a fixed pace.
  - name: busy
    inject: {match: {client: hasty, resource: secrets}, status: 429, retryAfter: 1, times: 6}
  - start: hasty
  - wait: {requests: {client: hasty, code: 404, min: 1}}
    within: 2m
  - since: busy
    expect:
      steady: {backoff: {client: hasty}}

  # The event is in protobuf.
  - start: ttl
  - wait: {requests: {client: ttl, verb: watch, resource: nodes, min: 1}}
    within: 2m
  - inject: {match: {client: ttl}, watch: expire, times: 1}
  - within: 2m
    expect:
      understood: {log: {operator: ttl, matches: 'too old resource version \(injected'}}
      relists: {lists: {client: ttl, resource: nodes, minComplete: 1}}

  # A namespace cannot be emptied while a group is stale.
  - name: hidden
    inject: {match: {client: controller-manager}, hideApi: batch}
  - delete: {apiVersion: v1, kind: Namespace, metadata: {name: starved}}
  - within: 2m
    expect:
      stuck:
        object:
          apiVersion: v1
          kind: Namespace
          metadata: {name: starved}
          status:
            conditions:
              - type: NamespaceDeletionDiscoveryFailure
                status: "True"
                message: "Discovery failed for some groups, 1 failing: unable to retrieve the complete list of server APIs: batch/v1: stale GroupVersion discovery: batch/v1"
  - clear: hidden

  - name: fatal
    inject: {match: {client: controller-manager, resource: serviceaccounts, namespace: doomed}, crash: true, times: 1}
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: doomed}}
  - wait: {object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: doomed}}}
  # Only a new life watches them anew. The old one still lists them, to empty `starved`.
  - wait: {requests: {client: controller-manager, verb: watch, resource: serviceaccounts, min: 1}}
    after: fatal
    within: 2m
  - since: fatal
    expect:
      crashed: {process: {operator: controller-manager, maxRestarts: 0}}

  # With no client named, a fault spares the control plane.
  - inject: {match: {resource: serviceaccounts}, status: 500}
  - apply: {apiVersion: v1, kind: Namespace, metadata: {name: spared}}
  - within: 2m
    expect:
      spared: {object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: spared}}}
"#;

#[test]
fn faults_reach_real_controllers_and_one_that_never_fires_is_reported() {
    let sandbox = Sandbox::new();
    let ran = (sandbox.run("faults", SCENARIO).exits(1))
        .judged("backs-off", "pass", "the gaps grew")
        .judged("starved", "pass", "")
        .judged("recovers", "pass", "")
        .judged("steady", "fail", "6 times, and the gaps did not grow")
        .judged("understood", "pass", "")
        .judged("relists", "pass", "")
        .judged("stuck", "pass", "")
        .judged("crashed", "fail", "needed 1 restart")
        .judged("spared", "pass", "")
        .judged("fault", "inconclusive", "`status 500 on any request to serviceaccounts` never fired");
    assert_eq!(ran.json()["scenarios"][0]["checks"].as_array().unwrap().len(), 10, "{ran}");
}
