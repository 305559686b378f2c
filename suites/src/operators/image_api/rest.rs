//! The Kubernetes API conventions, as far as controllers and kubectl need them.

use std::{collections::HashMap, convert::Infallible, time::Duration};

use bytes::Bytes;
use futures::{StreamExt, stream};
use http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full, Limited, StreamBody, combinators::UnsyncBoxBody};
use hyper::body::{Frame, Incoming};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::{
    Client, ResourceExt,
    api::{DynamicObject, ObjectMeta, TypeMeta},
};
use serde_json::{Value, json};
use tokio::sync::{Mutex, watch};

use super::{
    admission,
    store::{Change, Scope, Store},
};
use crate::support::image_streams;

const MAX_BODY: usize = 1 << 20;
const DEFAULT_WATCH_SECONDS: u64 = 1800;

type Reply = Response<UnsyncBoxBody<Bytes, Infallible>>;

/// Becomes a `Status`.
struct Refusal(StatusCode, &'static str, String);

impl Refusal {
    fn bad_request(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, "BadRequest", message.to_string())
    }

    fn not_found() -> Self {
        Self(StatusCode::NOT_FOUND, "NotFound", "the server could not find the requested resource".into())
    }

    fn status(&self) -> Value {
        let Self(code, reason, message) = self;
        json!({"apiVersion": "v1", "kind": "Status", "status": "Failure",
               "code": code.as_u16(), "reason": reason, "message": message})
    }
}

pub struct Server {
    client: Client,
    store: watch::Sender<Store>,
    /// Held from a write's look-up, through admission, until it is stored.
    writing: Mutex<()>,
}

impl Server {
    pub fn new(client: Client) -> Self {
        Self { client, store: watch::Sender::new(Store::new()), writing: Mutex::default() }
    }

    pub async fn answer(&self, request: Request<Incoming>) -> Reply {
        self.route(request).await.unwrap_or_else(|refusal| reply(refusal.0, &refusal.status()))
    }

    async fn route(&self, request: Request<Incoming>) -> Result<Reply, Refusal> {
        // hyper closes a connection whose request was not read to its end, and the aggregator's next one would get EOF.
        let (head, body) = request.into_parts();
        let body = Limited::new(body, MAX_BODY).collect().await.map_err(Refusal::bad_request)?.to_bytes();
        let request = Request::from_parts(head, body);
        let resource = image_streams::resource();
        let path = request.uri().path().strip_prefix(&format!("/apis/{}", resource.api_version));
        let segments: Vec<_> = path.ok_or_else(Refusal::not_found)?.split('/').skip(1).collect();
        let (namespace, name) = match segments[..] {
            [] => return Ok(reply(StatusCode::OK, &discovery())),
            ["imagestreams"] => (None, None),
            ["namespaces", namespace, "imagestreams"] => (Some(namespace), None),
            ["namespaces", namespace, "imagestreams", name] => (Some(namespace), Some(name)),
            _ => return Err(Refusal::not_found()),
        };
        let scope = Scope { namespace: namespace.map(Into::into), name: name.map(Into::into) };
        let header = |name| request.headers().get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let view =
            if header(header::ACCEPT).contains("as=PartialObjectMetadata") { View::Metadata } else { View::Full };
        let applies = header(header::CONTENT_TYPE).starts_with("application/apply-patch");
        let query = url::form_urlencoded::parse(request.uri().query().unwrap_or_default().as_bytes());
        let query: HashMap<String, String> = query.into_owned().filter(|(_, value)| !value.is_empty()).collect();
        if let Some(key) = ["labelSelector", "sendInitialEvents", "dryRun"].iter().find(|key| query.contains_key(**key))
        {
            return Err(Refusal::bad_request(format!("{key} is not supported")));
        }

        match (request.method(), namespace.is_some(), name.is_some()) {
            (&Method::GET, _, false) => self.list_or_watch(scope, &query, view),
            (&Method::GET, _, true) => {
                Ok(reply(StatusCode::OK, &json!(view.of(self.find(&scope).ok_or_else(Refusal::not_found)?))))
            }
            (&Method::POST, true, false) => self.write(scope, request.into_body()).await,
            (&Method::PATCH, _, true) if applies => self.write(scope, request.into_body()).await,
            (&Method::DELETE, _, true) => {
                let _writing = self.writing.lock().await;
                let mut object = self.find(&scope).ok_or_else(Refusal::not_found)?;
                self.store.send_modify(|store| object = store.remove(object.clone()));
                Ok(reply(StatusCode::OK, &json!(view.of(object))))
            }
            (method, ..) => Err(Refusal(
                StatusCode::METHOD_NOT_ALLOWED,
                "MethodNotAllowed",
                format!("this {method} is not supported"),
            )),
        }
    }

    fn find(&self, scope: &Scope) -> Option<DynamicObject> {
        self.store.borrow().list(scope).pop()
    }

    /// A create or, if `scope` has a name, an apply, which replaces the whole object.
    async fn write(&self, scope: Scope, body: Bytes) -> Result<Reply, Refusal> {
        let mut object: DynamicObject = serde_json::from_slice(&body).map_err(Refusal::bad_request)?;
        let ObjectMeta { name, labels, annotations, owner_references, .. } = object.metadata;
        if name.is_none() || scope.name.is_some() && scope.name != name {
            return Err(Refusal::bad_request("metadata.name is missing, or is not the name in the path"));
        }

        let _writing = self.writing.lock().await;
        let namespace = scope.namespace;
        let existing = self.find(&Scope { namespace: namespace.clone(), name: name.clone() });
        let (code, identity) = match existing {
            Some(existing) if scope.name.is_some() => (StatusCode::OK, existing.metadata),
            Some(existing) => {
                let message = format!("imagestream {} already exists", existing.name_any());
                return Err(Refusal(StatusCode::CONFLICT, "AlreadyExists", message));
            }
            None => {
                let charged = admission::charge(&self.client, namespace.as_deref().unwrap_or_default()).await;
                charged.map_err(|error| Refusal(StatusCode::FORBIDDEN, "Forbidden", format!("{error:#}")))?;
                let uid = Some(format!("{:032x}", rand::random::<u128>()));
                let creation_timestamp = Some(Time(jiff::Timestamp::now()));
                (StatusCode::CREATED, ObjectMeta { name, namespace, uid, creation_timestamp, ..ObjectMeta::default() })
            }
        };
        object.metadata = ObjectMeta { labels, annotations, owner_references, ..identity };
        self.store.send_modify(|store| object = store.put(object.clone()));
        Ok(reply(code, &json!(object)))
    }

    fn list_or_watch(&self, mut scope: Scope, query: &HashMap<String, String>, view: View) -> Result<Reply, Refusal> {
        if let Some(selector) = query.get("fieldSelector") {
            let name = selector.strip_prefix("metadata.name=");
            scope.name = Some(name.ok_or_else(|| Refusal::bad_request("only metadata.name can be selected"))?.into());
        }
        let number =
            |key: &str| query.get(key).map(|text| text.parse::<u64>()).transpose().map_err(Refusal::bad_request);
        if query.get("watch").is_some_and(|watch| watch == "true" || watch == "1") {
            let lifetime = Duration::from_secs(number("timeoutSeconds")?.unwrap_or(DEFAULT_WATCH_SECONDS));
            return Ok(self.watch(scope, number("resourceVersion")?.filter(|version| *version != 0), lifetime, view));
        }
        let store = self.store.borrow();
        let items: Vec<_> = store.list(&scope).into_iter().map(|object| view.of(object)).collect();
        let TypeMeta { api_version, kind } = view.types();
        let list = json!({"apiVersion": api_version, "kind": format!("{kind}List"),
                          "metadata": {"resourceVersion": store.version().to_string()}, "items": items});
        Ok(reply(StatusCode::OK, &list))
    }

    /// With no version to start after, it begins with the objects that exist.
    fn watch(&self, scope: Scope, after: Option<u64>, lifetime: Duration, view: View) -> Reply {
        let mut store = self.store.subscribe();
        store.mark_changed();
        let batches = stream::unfold(Some((store, after)), move |state| {
            let scope = scope.clone();
            async move {
                let (mut store, after) = state?;
                store.changed().await.ok()?;
                let (changes, version) = {
                    let store = store.borrow_and_update();
                    let existing = || Some(store.list(&scope).into_iter().map(Change::Added).collect());
                    (after.map_or_else(existing, |version| store.changes_after(version, &scope)), store.version())
                };
                let Some(changes) = changes else {
                    let gone = Refusal(StatusCode::GONE, "Expired", "too old resource version".into());
                    return Some((vec![json!({"type": "ERROR", "object": gone.status()})], None));
                };
                let events = changes.into_iter().map(|change| json!(view.of_change(change))).collect();
                Some((events, Some((store, Some(version)))))
            }
        });
        let lines = batches.flat_map(stream::iter).map(|event| Ok(Frame::data(format!("{event}\n").into())));
        as_json(StatusCode::OK, BodyExt::boxed_unsync(StreamBody::new(lines.take_until(tokio::time::sleep(lifetime)))))
    }
}

/// How much of an object the caller accepts.
#[derive(Clone, Copy)]
enum View {
    Full,
    Metadata,
}

impl View {
    fn types(self) -> TypeMeta {
        let resource = image_streams::resource();
        match self {
            Self::Full => TypeMeta { api_version: resource.api_version, kind: resource.kind },
            Self::Metadata => TypeMeta { api_version: "meta.k8s.io/v1".into(), kind: "PartialObjectMetadata".into() },
        }
    }

    fn of(self, object: DynamicObject) -> DynamicObject {
        let data = match self {
            Self::Full => object.data,
            Self::Metadata => json!({}),
        };
        DynamicObject { types: Some(self.types()), metadata: object.metadata, data }
    }

    fn of_change(self, change: Change) -> Change {
        match change {
            Change::Added(object) => Change::Added(self.of(object)),
            Change::Modified(object) => Change::Modified(self.of(object)),
            Change::Deleted(object) => Change::Deleted(self.of(object)),
        }
    }
}

fn discovery() -> Value {
    let resource = image_streams::resource();
    json!({
        "apiVersion": "v1",
        "kind": "APIResourceList",
        "groupVersion": resource.api_version,
        "resources": [{
            "name": resource.plural,
            "singularName": resource.kind.to_lowercase(),
            "kind": resource.kind,
            "namespaced": true,
            "verbs": ["create", "delete", "get", "list", "patch", "watch"],
        }],
    })
}

fn reply(code: StatusCode, body: &Value) -> Reply {
    as_json(code, Full::from(body.to_string()).boxed_unsync())
}

fn as_json(code: StatusCode, body: UnsyncBoxBody<Bytes, Infallible>) -> Reply {
    let mut reply = Response::new(body);
    *reply.status_mut() = code;
    reply.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static("application/json"));
    reply
}
