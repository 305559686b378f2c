//! GKE logs no audit events, but Cloud Audit Logs entries made from them.

use serde_json::{Value, json};

use crate::history::Verb;

/// The HTTP status for each `google.rpc.Code`.
const HTTP_STATUS: [u16; 17] = [200, 499, 500, 400, 504, 404, 409, 403, 429, 400, 409, 400, 501, 500, 503, 500, 401];

/// The audit event behind a `LogEntry`, as JSON. `None` for an entry of another service.
pub fn translate(entry: &[u8]) -> Option<String> {
    let entry: Value = serde_json::from_slice(entry).ok()?;
    let (payload, operation) = (&entry["protoPayload"], &entry["operation"]);
    if payload["serviceName"].as_str().is_some_and(|service| service != "k8s.io") {
        return None;
    }
    let verb = payload["methodName"].as_str()?.rsplit('.').next()?;
    let path = payload["resourceName"].as_str().unwrap_or_default();
    let code = HTTP_STATUS.get(usize::try_from(payload["status"]["code"].as_u64().unwrap_or(0)).ok()?);
    let is_open = operation["first"] == true && operation["last"] != true;
    let event = json!({
        "auditID": operation.get("id").or(entry.get("insertId")),
        "stage": if is_open { "ResponseStarted" } else { "ResponseComplete" },
        "requestURI": format!("/{path}"),
        "verb": verb,
        "user": {"username": payload["authenticationInfo"]["principalEmail"]},
        "sourceIPs": [payload["requestMetadata"]["callerIp"]],
        "userAgent": payload["requestMetadata"]["callerSuppliedUserAgent"],
        "objectRef": target(path),
        "responseStatus": {"code": if verb == Verb::Create.as_str() && code == Some(&200) { Some(&201) } else { code }},
        "requestObject": payload["request"],
        "responseObject": payload["response"],
        "requestReceivedTimestamp": entry["timestamp"],
    });
    Some(event.to_string())
}

/// Reads `GROUP/VERSION[/namespaces/NAMESPACE]/RESOURCE[/NAME[/SUBRESOURCE]]`.
fn target(path: &str) -> Option<Value> {
    let parts: Vec<&str> = path.split('/').collect();
    let (group, parts) = match &parts[..] {
        ["api" | "apis" | "openapi" | "healthz" | "readyz" | "livez", ..] => return None,
        ["core", _version, rest @ ..] => ("", rest),
        [group, _version, rest @ ..] => (*group, rest),
        _ => return None,
    };
    let (namespace, parts) = match parts {
        ["namespaces", namespace] | ["namespaces", namespace, "status" | "finalize"] => (*namespace, parts),
        ["namespaces", namespace, rest @ ..] => (*namespace, rest),
        _ => ("", parts),
    };
    Some(json!({
        "apiGroup": group,
        "namespace": namespace,
        "resource": parts.first()?,
        "name": parts.get(1),
        "subresource": parts.get(2),
    }))
}
