//! Why a namespace is still there.

use crate::{
    host::Leaving,
    site::{IMAGES, Site},
};

/// The most of somebody else's message that is quoted, so that an Event has room for the next step.
const QUOTED: usize = 200;

/// A finding's reason. The variants' names are what users see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    // A host's, the most telling first.
    BadCredentials,
    FailedInstall,
    CleaningNeedsImage,
    HostStalled,

    HostHeld,
    UnusedSecret,
    SharedSecret,
    OtherFinalizers,
    NothingLeft,
    BrokenApi,
    InProgress,
    Unknown,
}

/// The likely reason why a host that has stopped does not go, and that in words.
pub fn of_host(host: &Leaving, site: &Site) -> (Reason, String) {
    let (name, state) = (host.name(), host.state);
    let error = match host.status.error_message.as_str() {
        "" => String::new(),
        message => format!(" ({})", quote(message)),
    };
    let lacks_image = host.awaits_cleaning() && !site.remaining().any(|(resource, _)| resource == IMAGES);
    let no_image = "needs a PreprovisioningImage, which cannot be created in a Terminating namespace";
    match host.status.error_type.as_str() {
        "registration error" | "provisioned registration error" | "power management error" => (
            Reason::BadCredentials,
            format!("the BMC of host {name} refuses its credentials, or is out of reach{error}"),
        ),
        "inspection error" | "preparation error" | "provisioning error" => {
            let cleaning = if lacks_image { format!(", and cleaning it {no_image}") } else { String::new() };
            (Reason::FailedInstall, format!("the install of host {name} failed{error}{cleaning}"))
        }
        _ if lacks_image => (Reason::CleaningNeedsImage, format!("cleaning host {name} {no_image}{error}")),
        _ => (Reason::HostStalled, format!("host {name} has stopped in the state {state:?}{error}")),
    }
}

pub fn quote(message: &str) -> String {
    let shown = &message[..message.floor_char_boundary(QUOTED)];
    if shown == message { message.into() } else { format!("{shown}...") }
}
