//! Which servers' certificates are trusted.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use rustls_native_certs::load_certs_from_paths;

use crate::report;

/// Where the families of Debian, SUSE and Alpine, and of Red Hat, keep their roots.
const SYSTEM_CERTIFICATES: [&str; 2] = ["/etc/ssl/certs", "/etc/pki/tls/certs"];

/// The system's certificates, and those in `paths`, which are PEM files or folders of them.
pub(super) fn load_certificates<'a>(
    paths: impl Iterator<Item = &'a PathBuf>,
) -> Vec<CertificateDer<'static>> {
    let mut certificates = Vec::new();
    for folder in SYSTEM_CERTIFICATES {
        certificates.extend(load_certs_from_paths(None, Some(folder.as_ref())).certs);
    }
    // Sites often point several variables at one large bundle.
    for path in std::collections::BTreeSet::from_iter(paths) {
        let found = if path.is_dir() {
            load_certs_from_paths(None, Some(path))
        } else {
            load_certs_from_paths(Some(path), None)
        };
        if found.certs.is_empty() {
            report::warn(format_args!("found no certificate in {}", path.display()));
        }
        certificates.extend(found.certs);
    }
    certificates
}

pub(super) fn trusting(trusted: Vec<CertificateDer<'static>>) -> Result<ClientConfig> {
    #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but is simple to build")]
    let provider = rustls::crypto::ring::default_provider();
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(trusted.iter().cloned());
    let algorithms = provider.signature_verification_algorithms;
    Ok(ClientConfig::builder_with_provider(Arc::new(provider))
        .with_safe_default_protocol_versions()?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { roots, trusted, algorithms }))
        .with_no_client_auth())
}

/// The usual checks, except that a certificate which is itself trusted needs no issuer.
///
/// `openssl req -x509` marks what it makes as an authority, which webpki refuses from a server.
#[derive(Debug)]
struct Verifier {
    roots: RootCertStore,
    trusted: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let parsed = ParsedCertificate::try_from(own)?;
        let Self { roots, trusted, algorithms } = self;
        match verify_server_cert_signed_by_trust_anchor(
            &parsed,
            roots,
            intermediates,
            now,
            algorithms.all,
        ) {
            Err(error) if !lacks_only_an_issuer(&error) => return Err(error),
            Err(_) if !trusted.contains(own) => return Err(CertificateError::UnknownIssuer.into()),
            _ => {}
        }
        verify_server_name(&parsed, name)?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, own, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, own, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// webpki checks a certificate's dates before it comes to either of these. A test holds it to that.
fn lacks_only_an_issuer(error: &Error) -> bool {
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => true,
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity))
        }
        _ => false,
    }
}
