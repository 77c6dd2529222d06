//! Where a registry may send us for a token, and whether its credentials go there too.
//!
//! The registry chooses that URL, and we hand it the reply's token. Unchecked, it could read what only this host
//! reaches, such as a cloud's metadata service.

use std::net::{IpAddr, Ipv4Addr};

use reqwest::{ClientBuilder, redirect::Policy};
use url::{Host, Url};

use crate::resolver;

const MAX_REDIRECTS: usize = 5;

/// Why a token service is not asked. Each message reads on from "it".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum RealmError {
    /// The realm is no URL that could be asked.
    #[error("is not a plain HTTP or HTTPS URL")]
    Malformed,
    /// Credentials or the token would cross the network unencrypted.
    #[error("is plain HTTP, while the registry is HTTPS")]
    Downgrade,
    /// It is on this host or its link, and the registry is not.
    #[error("is at the local address {0}, while the registry is not")]
    Local(IpAddr),
}

/// From where an address can be reached.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Loopback, and the unspecified addresses, which lead there too.
    Host,
    Link,
    /// All others, private networks included: that is where a disconnected hub's services are.
    Routed,
}

impl Scope {
    fn of(address: IpAddr) -> Scope {
        match address.to_canonical() {
            IpAddr::V4(v4) if v4.is_loopback() || v4.octets()[0] == 0 => Scope::Host,
            IpAddr::V6(v6) if v6.is_loopback() || v6.is_unspecified() => Scope::Host,
            IpAddr::V4(v4) if v4.is_link_local() => Scope::Link,
            IpAddr::V6(v6) if v6.is_unicast_link_local() => Scope::Link,
            _ => Scope::Routed,
        }
    }

    /// That of a registry which has answered from `peer`. A proxy's address says nothing of it.
    pub fn of_registry(registry: &Url, peer: Option<IpAddr>) -> Scope {
        let peer = peer.filter(|_| !resolver::is_proxied(registry));
        peer.or_else(|| evident_address(registry)).map_or(Scope::Routed, Scope::of)
    }

    /// Checks an address to which a registry of this scope sends us.
    fn admit(self, address: IpAddr) -> Result<(), RealmError> {
        if [Scope::Routed, self].contains(&Scope::of(address)) { Ok(()) } else { Err(RealmError::Local(address)) }
    }
}

/// A token service that has passed the checks that need no lookup of its name.
pub struct Realm {
    pub url: Url,
    registry_scope: Scope,
}

impl Realm {
    pub fn new(realm: &str, registry: &Url, registry_scope: Scope) -> Result<Realm, RealmError> {
        let url = Url::parse(realm).map_err(|_| RealmError::Malformed)?;
        match url.scheme() {
            _ if !url.username().is_empty() || url.password().is_some() => return Err(RealmError::Malformed),
            "http" if registry.scheme() == "https" => return Err(RealmError::Downgrade),
            "http" | "https" => {}
            _ => return Err(RealmError::Malformed),
        }
        evident_address(&url).map_or(Ok(()), |address| registry_scope.admit(address))?;
        Ok(Realm { url, registry_scope })
    }

    /// Keeps a client to this service's origin, and to the addresses of its name that pass the same check.
    pub fn confine(&self, builder: ClientBuilder) -> ClientBuilder {
        let (origin, scope) = (self.url.origin(), self.registry_scope);
        let builder = builder.redirect(Policy::custom(move |redirect| {
            let follows = redirect.url().origin() == origin && redirect.previous().len() <= MAX_REDIRECTS;
            if follows { redirect.follow() } else { redirect.stop() }
        }));
        if resolver::is_proxied(&self.url) {
            return builder;
        }
        resolver::only_to(builder, move |address| scope.admit(address))
    }

    /// Whether it is the registry's host, on any port, or in the domain above that.
    ///
    /// A mirror may pass on the challenge of the registry behind it, which must not get the mirror's password. No
    /// list of public suffixes is consulted: a registry that means harm can simply ask for the password itself.
    pub fn shares_domain_with(&self, registry: &Url) -> bool {
        let parent = registry.domain().and_then(|name| name.split_once('.')).map(|(_, parent)| parent);
        let parent = parent.filter(|parent| parent.trim_end_matches('.').contains('.'));
        let is_in = |domain: &str| {
            let rest = self.url.domain().and_then(|name| name.strip_suffix(domain));
            rest.is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
        };
        self.url.host() == registry.host() || parent.or(registry.domain()).is_some_and(is_in)
    }
}

/// The address that a URL stands for without a lookup. RFC 6761 reserves `localhost` and the names under it.
fn evident_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(name) => {
            (name.trim_end_matches('.').rsplit('.').next() == Some("localhost")).then_some(Ipv4Addr::LOCALHOST.into())
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{io::ErrorKind, net::TcpListener};

    use super::*;
    use crate::client;

    fn url(text: &str) -> Url {
        Url::parse(text).unwrap()
    }

    fn refusal(realm: &str, registry: &str) -> Option<RealmError> {
        Realm::new(realm, &url(registry), Scope::of_registry(&url(registry), None)).err()
    }

    #[test]
    fn a_realm_is_a_plain_url_and_no_downgrade() {
        assert_eq!(refusal("http://r.example/token", "https://r.example"), Some(RealmError::Downgrade));
        assert_eq!(refusal("http://r.example/token", "http://r.example"), None);
        assert_eq!(refusal("https://r.example/token", "http://r.example"), None);
        for realm in ["", "/token", "file:///token", "https://user@r.example/token"] {
            assert_eq!(refusal(realm, "https://r.example"), Some(RealmError::Malformed), "{realm}");
        }
    }

    #[test]
    fn a_local_address_is_only_for_a_registry_that_has_one_of_that_scope() {
        let is_refused = |host: &str, registry: &str| {
            matches!(refusal(&format!("https://{host}/"), &format!("https://{registry}")), Some(RealmError::Local(_)))
        };
        let on_host =
            ["127.0.0.2", "2130706433", "0.0.0.0", "[::1]", "[::]", "[::ffff:127.0.0.1]", "localhost", "a.localhost."];
        for host in on_host {
            assert!(is_refused(host, "r.example") && is_refused(host, "169.254.0.1"), "{host}");
            assert!(!is_refused(host, "localhost:5000"), "{host}");
        }
        for host in ["169.254.0.2", "[fe80::1]", "[::ffff:169.254.0.2]"] {
            assert!(is_refused(host, "10.0.0.1") && is_refused(host, "127.0.0.1"), "{host}");
            assert!(!is_refused(host, "169.254.0.1"), "{host}");
        }
        for host in ["10.0.0.2", "[2001:db8::1]", "localhost.example"] {
            assert!(!is_refused(host, "r.example") && !is_refused(host, "127.0.0.1"), "{host}");
        }
    }

    #[tokio::test]
    async fn a_name_that_resolves_to_a_local_address_is_not_dialled() {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        // Made without `new`, which knows this one name.
        let url = url(&format!("http://localhost:{}/token", listener.local_addr().unwrap().port()));
        let realm = Realm { url, registry_scope: Scope::Routed };
        let client = realm.confine(client::builder(rustls::RootCertStore::empty(), None)).build().unwrap();
        let error = client.get(realm.url).send().await.unwrap_err();
        assert!(client::causes(&error).any(|cause| cause.is::<RealmError>()), "{error:?}");
        assert_eq!(listener.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    }

    #[test]
    fn the_well_known_registries_share_a_domain_with_their_realms_and_strangers_do_not() {
        for (registry, realm, shares) in [
            ("index.docker.io", "auth.docker.io", true),
            ("registry-1.docker.io", "auth.docker.io", true),
            ("quay.io", "quay.io", true),
            ("ghcr.io", "ghcr.io", true),
            ("registry.gitlab.com", "gitlab.com", true),
            ("registry.example.com", "gitlab.example.com", true),
            ("gitlab.example.com:5050", "gitlab.example.com", true),
            ("example.com", "auth.example.com", true),
            ("10.0.0.1:5000", "10.0.0.1:5001", true),
            ("quay.io", "ghcr.io", false),
            ("mirror.example.com", "auth.docker.io", false),
            ("registry.example.com", "notexample.com", false),
            ("registry.example.com", "example.com.example.org", false),
            ("10.0.0.1", "11.0.0.1", false),
        ] {
            let registry = url(&format!("https://{registry}"));
            let realm = Realm::new(&format!("https://{realm}/token"), &registry, Scope::Routed).unwrap();
            assert_eq!(realm.shares_domain_with(&registry), shares, "{registry} and {}", realm.url);
        }
    }
}
