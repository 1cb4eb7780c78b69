//! The one choice of cryptography for TLS, as a client and as a server.

use rustls::crypto::CryptoProvider;

#[expect(
    deprecated,
    reason = "the other provider needs a far longer build, for post-quantum keys alone"
)]
pub(crate) fn provider() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}
