//! The world beyond a plugin's call, made up.

use tranche_api::plugin::{Endpoint, Source};
use tranche_core::outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside};

/// A world that holds local files, and nothing else.
pub struct FakeOutside;

impl Outside for FakeOutside {
    fn fetch<'a>(&'a self, source: &'a Source, _pin: Option<&'a str>) -> Later<'a, Fetched> {
        Box::pin(async move {
            let path = source.file.as_ref().ok_or("the simulator reads components from files only")?;
            let bytes = std::fs::read(path).map_err(|error| format!("cannot read {path}: {error}"))?;
            Ok(Fetched { bytes, resolved: String::new() })
        })
    }

    fn read_hub(&self, _: HubQuery, _: usize) -> Later<'_, HubPage> {
        Box::pin(async { Err("the simulator serves no hub reads".into()) })
    }

    fn http<'a>(&'a self, _: &'a Endpoint, _: HttpRequest, _: bool, _: usize) -> Later<'a, HttpReply> {
        Box::pin(async { Err("the simulator makes no HTTP requests".into()) })
    }
}
