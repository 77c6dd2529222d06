//! Users with few rights.

use std::{fs, path::PathBuf};

use serde_json::{Value, json};

use super::{Hub, chart, objects::block_on};

/// Long enough for a demo that is left running.
const TOKEN_SECONDS: u32 = 30 * 24 * 60 * 60;

impl Hub {
    /// Makes a ServiceAccount in the namespace `default`, and gives a token of it.
    pub fn token_of(&self, account: &str) -> String {
        self.core("ServiceAccount", "default").create(json!({ "metadata": { "name": account } }));
        self.token_in("default", account)
    }

    /// Lets such a ServiceAccount scrape metrics.
    pub fn let_scrape(&self, account: &str) {
        self.bind(&format!("system:serviceaccount:default:{account}"), "tranche-metrics-reader");
    }

    /// A token that may scrape metrics.
    pub fn scraper_token(&self) -> String {
        if self.core("ServiceAccount", "default").get("scraper").is_some() {
            return self.token_in("default", "scraper");
        }
        self.let_scrape("scraper");
        self.token_of("scraper")
    }

    /// A kubeconfig that gives the account and the namespace that the chart's pod has.
    pub(super) fn kubeconfig_of_controller(&self) -> PathBuf {
        let file = self.plane.kubeconfig_with("controller", "token", &self.token_in(chart::NAMESPACE, "tranche"));
        let mut kubeconfig: Value = fs::read_to_string(&file).unwrap().parse().unwrap();
        kubeconfig["contexts"][0]["context"]["namespace"] = json!(chart::NAMESPACE);
        fs::write(&file, kubeconfig.to_string()).unwrap();
        file
    }

    /// A new token of a ServiceAccount.
    fn token_in(&self, namespace: &str, account: &str) -> String {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let reply = self.post(&path, &json!({ "spec": { "expirationSeconds": TOKEN_SECONDS } }));
        reply["status"]["token"].as_str().unwrap().into()
    }

    /// Gives a user a ClusterRole, and gives the binding.
    pub fn bind(&self, user: &str, role: &str) -> Value {
        self.resource("rbac.authorization.k8s.io", "v1", "ClusterRoleBinding", "clusterrolebindings", "").create(
            json!({
                "metadata": { "name": format!("{user}-{role}") },
                "roleRef": { "kind": "ClusterRole", "name": role },
                "subjects": [{ "kind": "User", "name": user }],
            }),
        )
    }

    /// Whether the API server lets a user do something to `plural[.group][/subresource]`, in a namespace or in all.
    pub fn may(&self, user: &str, verb: &str, resource: &str, namespace: &str) -> bool {
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let (plural, group) = resource.split_once('.').unwrap_or((resource, ""));
        let attributes = json!({
            "verb": verb, "group": group, "resource": plural, "subresource": subresource, "namespace": namespace,
        });
        let review = json!({ "spec": { "user": user, "resourceAttributes": attributes } });
        self.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"] == true
    }

    fn post(&self, path: &str, body: &Value) -> Value {
        let request = http::Request::post(path).header("content-type", "application/json");
        block_on(self.client.request(request.body(body.to_string().into_bytes()).unwrap())).unwrap()
    }
}
