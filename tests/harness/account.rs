//! Users with few rights.

use serde_json::{Value, json};

use super::{Hub, objects::block_on};

impl Hub {
    /// Makes a ServiceAccount in the namespace `default`, and gives a token of it.
    pub fn token_of(&self, account: &str) -> String {
        self.core("ServiceAccount", "default").create(json!({ "metadata": { "name": account } }));
        let path = format!("/api/v1/namespaces/default/serviceaccounts/{account}/token");
        let request = http::Request::post(path).body(json!({ "spec": {} }).to_string().into_bytes()).unwrap();
        let made: Value = block_on(self.plane.client().unwrap().request(request)).unwrap();
        made["status"]["token"].as_str().unwrap().to_owned()
    }

    /// Lets such a ServiceAccount scrape metrics.
    pub fn let_scrape(&self, account: &str) {
        let rbac = |kind, plural| self.resource("rbac.authorization.k8s.io", "v1", kind, plural, "");
        let metadata = json!({ "name": format!("{account}-scrapes") });
        let rule = json!({ "nonResourceURLs": ["/metrics"], "verbs": ["get"] });
        rbac("ClusterRole", "clusterroles").create(json!({ "metadata": metadata, "rules": [rule] }));
        rbac("ClusterRoleBinding", "clusterrolebindings").create(json!({
            "metadata": metadata,
            "roleRef": { "kind": "ClusterRole", "name": metadata["name"] },
            "subjects": [{ "kind": "ServiceAccount", "namespace": "default", "name": account }],
        }));
    }

    /// A token that may scrape metrics.
    pub fn scraper_token(&self) -> String {
        self.let_scrape("scraper");
        self.token_of("scraper")
    }
}
