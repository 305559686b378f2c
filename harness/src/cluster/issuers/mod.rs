//! Stand-ins for certificate issuers.
