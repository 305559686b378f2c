//! Stand-ins for the two certificate issuers that operators rely on: cert-manager and OpenShift's service CA.
//!
//! The `roster` sees what a run applies, and starts a stand-in once that calls for one, unless the real issuer is
//! there. Each is a small controller on the admin client: it mirrors the objects that ask something of it, and after any
//! change goes over them all in a round (`office`). It writes Secrets, and `injection` puts its authority into the
//! webhooks that ask for it. The history learns of a stand-in at its first write.

mod cert_manager;
mod error;
mod injection;
mod kinds;
mod office;
mod roster;
mod service_ca;
mod signing;

pub use self::{
    error::IssuerError,
    roster::{Issuers, Origin},
};
