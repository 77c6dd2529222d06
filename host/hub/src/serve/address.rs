//! Where a server listens, written as for a Go program.

use std::{
    fmt, io,
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    str::FromStr,
};

use tokio::net::TcpListener;

/// `HOST:PORT`, `:PORT` for every interface, or `0` for nowhere.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    /// The server is switched off.
    Off,
    /// This port, on every interface.
    Any(u16),
    /// This port, on the interface that has this name or IP address.
    Host(String, u16),
}

/// Why some text is no [`Address`].
#[derive(Debug, thiserror::Error)]
#[error("give :PORT, HOST:PORT, or 0 for none")]
pub struct AddressError;

impl Address {
    /// Opens the port, unless the server is switched off.
    pub async fn listen(&self) -> io::Result<Option<TcpListener>> {
        match self {
            Address::Off => return Ok(None),
            Address::Any(port) => {
                // The first takes both families. The second is for a machine without IPv6.
                let any: [SocketAddr; 2] =
                    [(Ipv6Addr::UNSPECIFIED, *port).into(), (Ipv4Addr::UNSPECIFIED, *port).into()];
                TcpListener::bind(&any[..]).await
            }
            Address::Host(host, port) => TcpListener::bind((host.trim_matches(['[', ']']), *port)).await,
        }
        .map(Some)
    }
}

impl FromStr for Address {
    type Err = AddressError;

    fn from_str(text: &str) -> Result<Address, AddressError> {
        if text == "0" {
            return Ok(Address::Off);
        }
        let (host, port) = text.rsplit_once(':').ok_or(AddressError)?;
        let port = port.parse().map_err(|_| AddressError)?;
        Ok(if host.is_empty() { Address::Any(port) } else { Address::Host(host.into(), port) })
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Address::Off => write!(f, "0"),
            Address::Any(port) => write!(f, ":{port}"),
            Address::Host(host, port) => write!(f, "{host}:{port}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_read_as_go_reads_it() {
        assert_eq!("0".parse::<Address>().unwrap(), Address::Off);
        assert_eq!(":6443".parse::<Address>().unwrap(), Address::Any(6443));
        assert_eq!("[::1]:80".parse::<Address>().unwrap(), Address::Host("[::1]".into(), 80));
        assert!(["8080", "", ":", ":65536", "localhost"].iter().all(|text| text.parse::<Address>().is_err()));
    }
}
