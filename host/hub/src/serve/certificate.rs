//! The certificate with which metrics are served.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use rustls::{
    ServerConfig, SupportedCipherSuite,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};

use crate::{lock, retry::WaitLog};

/// Why there is no certificate. Each message holds its cause.
#[derive(Debug, thiserror::Error)]
pub enum CertificateError {
    /// A file is missing, or is not what it should be.
    #[error("cannot read {}: {cause}", file.display())]
    Unreadable {
        /// The file.
        file: PathBuf,
        /// What is wrong with it, without a quotation, which could be of the key.
        cause: String,
    },
    /// The key is not the certificate's, or is of a kind that is not supported.
    #[error("cannot use the tls.crt and tls.key in {}: {cause}", folder.display())]
    Unusable {
        /// Their folder.
        folder: PathBuf,
        /// What is wrong with them.
        cause: rustls::Error,
    },
    /// One could not be made.
    #[error("cannot make a self-signed certificate: {0}")]
    Unmade(String),
}

/// A certificate and its key.
pub struct Certificate {
    /// Where they are read from for each connection, so that a rotation needs no restart.
    folder: Option<PathBuf>,
    /// The last pair that was good, and what has been logged since.
    last: Mutex<(Arc<CertifiedKey>, WaitLog)>,
}

impl Certificate {
    /// The `tls.crt` and `tls.key` in a folder, or else a new self-signed certificate for `localhost`.
    pub fn new(folder: Option<PathBuf>) -> Result<Certificate, CertificateError> {
        let pair = folder.as_deref().map_or_else(self_signed, read_pair)?;
        Ok(Certificate { folder, last: Mutex::new((Arc::new(pair), WaitLog::default())) })
    }

    pub(super) fn server_config(
        &self,
        cipher_suites: Vec<SupportedCipherSuite>,
    ) -> Result<ServerConfig, rustls::Error> {
        let provider = Arc::new(CryptoProvider { cipher_suites, ..tranche_net::provider() });
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        Ok(builder.with_no_client_auth().with_cert_resolver(Arc::new(SingleCertAndKey::from(self.current()))))
    }

    /// The last good pair serves while the files are missing, or only one of them has been replaced.
    fn current(&self) -> Arc<CertifiedKey> {
        let read = self.folder.as_deref().map(read_pair);
        let (pair, waiting) = &mut *lock(&self.last);
        match read {
            Some(Ok(new)) => {
                *pair = Arc::new(new);
                waiting.end();
            }
            Some(Err(error)) => waiting.because(format!("{error}; the last good certificate goes on serving")),
            None => {}
        }
        pair.clone()
    }
}

fn read_pair(folder: &Path) -> Result<CertifiedKey, CertificateError> {
    let chain = read(folder.join("tls.crt"), "certificate", |pem| {
        CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>().ok().filter(|chain| !chain.is_empty())
    })?;
    let key = read(folder.join("tls.key"), "private key", |pem| PrivateKeyDer::from_pem_slice(pem).ok())?;
    CertifiedKey::from_der(chain, key, &tranche_net::provider())
        .map_err(|cause| CertificateError::Unusable { folder: folder.to_owned(), cause })
}

fn read<T>(file: PathBuf, what: &str, parse: impl Fn(&[u8]) -> Option<T>) -> Result<T, CertificateError> {
    let pem = fs::read(&file).map_err(|error| error.to_string());
    let parsed = pem.and_then(|pem| parse(&pem).ok_or_else(|| format!("it holds no {what} in PEM")));
    parsed.map_err(|cause| CertificateError::Unreadable { file, cause })
}

fn self_signed() -> Result<CertifiedKey, CertificateError> {
    let names = ["localhost".to_owned(), "127.0.0.1".to_owned()];
    let made =
        rcgen::generate_simple_self_signed(names).map_err(|error| CertificateError::Unmade(error.to_string()))?;
    let key = PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    CertifiedKey::from_der(vec![made.cert.der().clone()], key, &tranche_net::provider())
        .map_err(|error| CertificateError::Unmade(error.to_string()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rotation_counts_once_both_files_are_new() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name: &str, pem: String| fs::write(folder.path().join(name), pem).unwrap();
        let [old, new] = [(); 2].map(|()| rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap());
        write("tls.crt", old.cert.pem());
        write("tls.key", old.signing_key.serialize_pem());
        let certificate = Certificate::new(Some(folder.path().into())).unwrap();

        write("tls.crt", new.cert.pem());
        assert_eq!(certificate.current().cert, [old.cert.der().clone()]);
        write("tls.key", new.signing_key.serialize_pem());
        assert_eq!(certificate.current().cert, [new.cert.der().clone()]);
    }
}
