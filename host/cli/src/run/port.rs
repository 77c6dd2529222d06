//! The ports of the controller's servers.

use anyhow::Context;
use tokio::net::TcpListener;
use tranche_hub::serve::ListenAddress;

/// A server's port.
pub struct Port {
    flag: &'static str,
    /// The port to try, if the flag was not given.
    default: Option<ListenAddress>,
    listener: Option<TcpListener>,
}

impl Port {
    /// Opens the port that a flag names. If that fails, so does the start.
    pub async fn claim(flag: &'static str, given: Option<ListenAddress>, default: u16) -> anyhow::Result<Port> {
        let Some(address) = given else {
            return Ok(Port { flag, default: Some(ListenAddress::Any(default)), listener: None });
        };
        let listener = address.listen().await.with_context(|| format!("cannot listen on {flag}={address}"))?;
        Ok(Port { flag, default: None, listener })
    }

    /// The listener on which to serve `what`. A default port that is taken costs only a warning, since nobody asked for
    /// it, and one machine may run a controller for each of several hubs.
    pub async fn open(self, what: &str) -> anyhow::Result<Option<TcpListener>> {
        let listener = match &self.default {
            None => self.listener,
            Some(address) => address.listen().await.unwrap_or_else(|error| {
                let remedy = format!("give {} another address, or 0", self.flag);
                tracing::warn!("not serving {what}: cannot listen on {address}: {error}; {remedy}");
                None
            }),
        };
        if let Some(listener) = &listener {
            tracing::info!(address = %listener.local_addr()?, "serving {what}");
        }
        Ok(listener)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_default_port_that_is_taken_does_not_end_the_start() {
        let taken = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = Port::claim("--flag", None, taken.local_addr().unwrap().port()).await.unwrap();
        assert!(port.open("probes").await.unwrap().is_none());
    }
}
