//! A validating admission webhook on loopback.

use std::{
    future,
    sync::{Arc, Mutex},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use http::{Request, Response};
use rustls::ServerConfig;
use serde_json::{Value, json};
use tranche_api::Kind;

use super::{Hub, Objects, listener::Listener, until};

/// How a webhook answers.
#[derive(Clone, Copy)]
pub enum Verdict {
    Allow,
    /// It refuses, in these words.
    Deny(&'static str),
    /// It closes every connection.
    Down,
}

/// Judges the writes to some objects until it is dropped. While it cannot be reached, they fail.
pub struct Webhook {
    name: String,
    configurations: Objects,
    verdict: Arc<Mutex<Verdict>>,
    _listener: Listener,
}

impl Webhook {
    /// Puts `<name>.example.com` in force for the objects of a kind that have these labels. It begins by allowing.
    pub fn install(hub: &Hub, name: &str, kind: Kind, labels: Value) -> Webhook {
        let pair = rcgen::generate_simple_self_signed(["127.0.0.1".into()]).unwrap();
        let tls = ServerConfig::builder_with_provider(Arc::new(tranche_net::provider()));
        let tls = tls.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let tls = tls.with_single_cert(vec![pair.cert.der().clone()], pair.signing_key.into()).unwrap();
        let verdict = Arc::new(Mutex::new(Verdict::Deny("in force")));
        let current = verdict.clone();
        let listener = Listener::start(Some(Arc::new(tls).into()), move |request| {
            future::ready(answer(&request, *current.lock().unwrap()))
        });

        let rules = [kind, Kind::ConfigMap].map(Kind::resource).map(|resource| {
            json!({ "operations": ["*"], "apiGroups": [resource.group], "apiVersions": ["*"], "resources": [resource.plural] })
        });
        let configuration = json!({
            "apiVersion": "admissionregistration.k8s.io/v1",
            "kind": "ValidatingWebhookConfiguration",
            "metadata": { "name": name },
            "webhooks": [{
                "name": format!("{name}.example.com"),
                "clientConfig": {
                    "url": format!("https://{}", listener.host),
                    "caBundle": BASE64_STANDARD.encode(pair.cert.pem()),
                },
                "rules": rules,
                "objectSelector": { "matchLabels": labels },
                "failurePolicy": "Fail",
                "sideEffects": "None",
                "admissionReviewVersions": ["v1"],
            }],
        });
        let configurations = hub.objects_like(&configuration);
        configurations.create(configuration);
        // The API server takes a moment to hear of it. ConfigMaps are among its rules to show when it has.
        let probe = json!({ "metadata": { "name": name, "labels": labels } });
        until("the webhook is in force", || {
            hub.core("ConfigMap", "default").refusal(probe.clone()).filter(|refusal| refusal.contains("in force"))
        });
        let webhook = Webhook { name: name.into(), configurations, verdict, _listener: listener };
        webhook.set(Verdict::Allow);
        webhook
    }

    pub fn set(&self, verdict: Verdict) {
        *self.verdict.lock().unwrap() = verdict;
    }
}

impl Drop for Webhook {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            self.configurations.delete(&self.name);
        }
    }
}

fn answer(request: &Request<String>, verdict: Verdict) -> Option<Response<String>> {
    let mut review: Value = request.body().parse().unwrap();
    let uid = review["request"].take()["uid"].take();
    review["response"] = match verdict {
        Verdict::Allow => json!({ "uid": uid, "allowed": true }),
        Verdict::Deny(words) => json!({ "uid": uid, "allowed": false, "status": { "message": words } }),
        Verdict::Down => return None,
    };
    Some(Response::builder().header("content-type", "application/json").body(review.to_string()).unwrap())
}
