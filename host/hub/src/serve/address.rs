//! Where a server listens, written as for a Go program.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use tokio::net::TcpListener;

/// `HOST:PORT`, `:PORT` for every interface, or `0` for nowhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ListenAddress {
    /// The server is switched off.
    Off,
    /// This port, on every interface.
    Any(u16),
    /// This port, on the interface that has this name or IP address.
    Host(String, u16),
}

/// Why some text is no [`ListenAddress`].
#[derive(Debug, thiserror::Error)]
#[error("give :PORT, HOST:PORT, or 0 for none")]
pub struct AddressError;

impl ListenAddress {
    /// Opens the port, unless the server is switched off.
    pub async fn listen(&self) -> io::Result<Option<TcpListener>> {
        match self {
            ListenAddress::Off => return Ok(None),
            ListenAddress::Any(port) => {
                // The first takes both families. The second is for a machine without IPv6.
                let any: [SocketAddr; 2] =
                    [(Ipv6Addr::UNSPECIFIED, *port).into(), (Ipv4Addr::UNSPECIFIED, *port).into()];
                TcpListener::bind(&any[..]).await
            }
            ListenAddress::Host(host, port) => TcpListener::bind((host.trim_matches(['[', ']']), *port)).await,
        }
        .map(Some)
    }
}

impl FromStr for ListenAddress {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<ListenAddress, AddressError> {
        if text == "0" {
            return Ok(ListenAddress::Off);
        }
        let (host, port) = text.rsplit_once(':').ok_or(AddressError)?;
        let port = port.parse().map_err(|_| AddressError)?;
        Ok(if host.is_empty() { ListenAddress::Any(port) } else { ListenAddress::Host(host.into(), port) })
    }
}

impl fmt::Display for ListenAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            ListenAddress::Off => write!(f, "0"),
            ListenAddress::Any(port) => write!(f, ":{port}"),
            ListenAddress::Host(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_go_reads_it() {
        assert_eq!("0".parse::<ListenAddress>().unwrap(), ListenAddress::Off);
        assert_eq!(":6443".parse::<ListenAddress>().unwrap(), ListenAddress::Any(6443));
        assert_eq!("[::1]:80".parse::<ListenAddress>().unwrap(), ListenAddress::Host("[::1]".into(), 80));
        assert!(["8080", "", ":", ":65536", "localhost"].iter().all(|text| text.parse::<ListenAddress>().is_err()));
    }
}
