//! The versions that clusters report, and that objects ask for.

pub use semver::Version;
use serde_json::Value;

use crate::items;

/// The endings of a release image's tag, each with the update graph's name for that architecture.
const TAG_SUFFIXES: [(&str, &str); 5] =
    [("-x86_64", "amd64"), ("-aarch64", "arm64"), ("-ppc64le", "ppc64le"), ("-s390x", "s390x"), ("-multi", "multi")];

/// Reads a version such as `4.18.9` or `4.19.0-rc.1`. Its build metadata is dropped, since that has no order.
pub fn parse(text: &str) -> Option<Version> {
    Version::parse(text.trim().trim_start_matches('v').split('+').next()?).ok()
}

/// The OpenShift release that an object would take a cluster to, if it is known.
pub fn asked_for_by(object: &Value) -> Option<Version> {
    let (spec, read) = (&object["spec"], |value: &Value| value.as_str().and_then(parse));
    match object["kind"].as_str()? {
        "ClusterVersion" => {
            let update = spec.get("desiredUpdate")?;
            // An image that is named by its digest tells nothing, but a policy may wait for its version to appear.
            let awaited = || items(&object["status"]["history"]).iter().filter_map(|it| read(&it["version"])).max();
            read(&update["version"]).or_else(|| of_image(update["image"].as_str()?)).or_else(awaited)
        }
        // The stages Rollback and Idle leave the seed in place, and do not install it.
        "ImageBasedUpgrade" if spec["stage"] == "Prep" || spec["stage"] == "Upgrade" => {
            let seed = &spec["seedImageRef"];
            read(&seed["version"]).or_else(|| of_image(seed["image"].as_str()?))
        }
        _ => None,
    }
}

/// The architecture in a release image's tag, as the update graph names it.
pub fn architecture_of_image(image: &str) -> Option<&'static str> {
    let tag = tag(image)?;
    TAG_SUFFIXES.iter().find(|(suffix, _)| tag.ends_with(suffix)).map(|(_, architecture)| *architecture)
}

/// The architectures that OpenShift has releases for, as the update graph names them.
pub fn architectures() -> impl Iterator<Item = &'static str> {
    TAG_SUFFIXES.into_iter().map(|(_, architecture)| architecture)
}

/// The architecture of this name. A name comes from a cluster and goes into a URL and a status, so only one of
/// OpenShift's is taken.
pub fn architecture_named(name: &str) -> Option<&'static str> {
    architectures().find(|known| known.eq_ignore_ascii_case(name))
}

/// The architecture of a cluster's release, by its ClusterVersion.
pub(crate) fn architecture_in(cluster_version: &str) -> Option<&'static str> {
    let object: Value = serde_json::from_str(cluster_version).ok()?;
    let status = &object["status"];
    // The operator writes `Payload loaded version="…" image="…" architecture="arm64"`.
    let accepted = items(&status["conditions"]).iter().find(|condition| condition["type"] == "ReleaseAccepted");
    let loaded = accepted.and_then(|it| it["message"].as_str()?.split_once("architecture=\"")?.1.split('"').next());
    let tagged = status["desired"]["image"].as_str().and_then(architecture_of_image);
    [status["desired"]["architecture"].as_str(), loaded, tagged].into_iter().flatten().find_map(architecture_named)
}

fn of_image(image: &str) -> Option<Version> {
    let tag = tag(image)?;
    let version = TAG_SUFFIXES.iter().find_map(|(suffix, _)| tag.strip_suffix(suffix)).unwrap_or(tag);
    // No release before 4 had images, so such a tag is someone's own numbering.
    let version = parse(version).filter(|version| version.major >= 4)?;
    // Any other suffix is a mirror's own, such as `-amd64`, and would sort below the release that it names.
    let is_prerelease = ["rc.", "ec.", "fc.", "0."].iter().any(|start| version.pre.starts_with(start));
    Some(if is_prerelease { version } else { Version::new(version.major, version.minor, version.patch) })
}

fn tag(image: &str) -> Option<&str> {
    Some(image.split('@').next()?.rsplit('/').next()?.split_once(':')?.1)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn asked(kind: &str, spec: Value, status: Value) -> Option<String> {
        asked_for_by(&json!({ "kind": kind, "spec": spec, "status": status })).map(|version| version.to_string())
    }

    #[test]
    fn an_images_tag_tells_its_version_and_its_digest_does_not() {
        for (image, version) in [
            ("mirror.example:5000/release:4.17.20-x86_64", Some("4.17.20")),
            ("release:4.19.0-rc.1-multi", Some("4.19.0-rc.1")),
            ("release:v4.17.20@sha256:1f", Some("4.17.20")),
            ("mirror.example:5000/release@sha256:1f", None),
            ("release:4.17.20-multi-x86_64", Some("4.17.20")),
            ("release:4.17.20-amd64", Some("4.17.20")),
            ("release:latest", None),
            ("release:1.0.0", None),
        ] {
            let spec = json!({ "desiredUpdate": { "image": image } });
            assert_eq!(asked("ClusterVersion", spec, json!({})).as_deref(), version, "{image}");
        }
    }

    #[test]
    fn a_history_counts_only_beside_an_update_that_names_no_version() {
        let history = || json!({ "history": [{ "version": "4.17.9" }, { "version": "4.17.20" }] });
        let with = |spec| asked("ClusterVersion", spec, history());
        assert_eq!(with(json!({ "desiredUpdate": { "image": "release@sha256:1f" } })).unwrap(), "4.17.20");
        assert_eq!(with(json!({ "desiredUpdate": { "version": "4.18.9" } })).unwrap(), "4.18.9");
        assert_eq!(with(json!({ "channel": "stable-4.17" })), None);
    }

    #[test]
    fn a_seed_counts_only_at_the_stages_that_install_it() {
        let at = |stage| {
            asked("ImageBasedUpgrade", json!({ "stage": stage, "seedImageRef": { "version": "4.18.9" } }), json!({}))
        };
        assert_eq!(
            ["Prep", "Upgrade", "Rollback", "Idle"].map(|stage| at(stage).is_some()),
            [true, true, false, false]
        );
    }
}
