//! `Status` objects, as the apiserver would send them.

use std::time::Duration;

use http::{HeaderValue, Response, StatusCode, header};
use serde_json::{Value, json};

use crate::history::Request;
use crate::proxy::wire::{Format, Payload, protobuf::Builder};

/// What a client is told of a version that `watch: expire` has taken away.
pub const EXPIRED: &str = "too old resource version (injected by kubefault)";

/// The reply of a `status` fault, and the message in it.
pub fn injected(request: &Request, code: u16, retry_after: Option<Duration>) -> (Response<Payload>, String) {
    let code = StatusCode::from_u16(code).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    let message = format!("{} (injected by kubefault)", code.canonical_reason().unwrap_or("error").to_lowercase());
    let mut status = failure(code, reason(code), &message);
    if !request.resource.is_empty() {
        status["details"] = json!({"name": request.name, "group": request.group, "kind": request.resource});
    }
    // The header has whole seconds.
    let seconds = retry_after.map(|wait| wait.as_secs_f64().ceil() as u64);
    if let Some(seconds) = seconds {
        status["details"]["retryAfterSeconds"] = seconds.into();
    }
    let mut reply = reply(code, &status);
    reply.headers_mut().extend(seconds.map(|seconds| (header::RETRY_AFTER, seconds.into())));
    (reply, message)
}

/// The reply to a list that needs a resourceVersion which has been compacted away.
pub fn expired_list() -> Response<Payload> {
    let code = StatusCode::GONE;
    reply(code, &failure(code, reason(code), EXPIRED))
}

/// The reply to a caller with no token.
pub fn unauthorized() -> Response<Payload> {
    let code = StatusCode::UNAUTHORIZED;
    reply(code, &failure(code, reason(code), "Unauthorized"))
}

/// The last event of a watch whose resourceVersion has been compacted away.
pub fn expired_event(format: Format) -> Vec<u8> {
    let code = StatusCode::GONE;
    if format != Format::Protobuf {
        return format!("{}\n", json!({"type": "ERROR", "object": failure(code, "Expired", EXPIRED)})).into_bytes();
    }
    let new = Builder::default;
    let status = new().bytes(1, "").bytes(2, "Failure").bytes(3, EXPIRED).bytes(4, "Expired");
    let status = status.number(6, code.as_u16().into()).envelope("v1", "Status");
    let event = new().bytes(1, "ERROR").bytes(2, new().bytes(1, status)).0;
    [&(event.len() as u32).to_be_bytes()[..], &event].concat()
}

fn failure(code: StatusCode, reason: &str, message: &str) -> Value {
    json!({
        "kind": "Status",
        "apiVersion": "v1",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": reason,
        "code": code.as_u16(),
    })
}

/// Always JSON: clients decode a reply by its own content type.
fn reply(code: StatusCode, status: &Value) -> Response<Payload> {
    let body = format!("{status}\n").into_bytes();
    let length = body.len();
    let mut reply = Response::new(body.into());
    *reply.status_mut() = code;
    reply.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static("application/json"));
    reply.headers_mut().insert(header::CONTENT_LENGTH, length.into());
    reply
}

/// Clients tell errors apart by this, more than by the code.
fn reason(code: StatusCode) -> &'static str {
    match code.as_u16() {
        400 => "BadRequest",
        401 => "Unauthorized",
        403 => "Forbidden",
        404 => "NotFound",
        405 => "MethodNotAllowed",
        406 => "NotAcceptable",
        409 => "Conflict",
        410 => "Expired",
        413 => "RequestEntityTooLarge",
        415 => "UnsupportedMediaType",
        422 => "Invalid",
        429 => "TooManyRequests",
        500 => "InternalError",
        503 => "ServiceUnavailable",
        504 => "Timeout",
        _ => "",
    }
}
