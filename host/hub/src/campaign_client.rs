//! Reads campaigns and their rollouts, with the caller's own credentials.

use std::sync::Arc;

use serde_json::Value;
use tranche_api::{Key, Kind, Object, campaign::StoredCampaign, labels, object::Body};
use tranche_engine::RequestError;

use crate::{
    cgu_client::CguClient,
    http::{self, unanswered},
};

impl CguClient {
    /// One campaign, and all of its JSON.
    pub async fn campaign(&self, key: &Key) -> Result<(Arc<StoredCampaign>, Value), RequestError> {
        let whole = self.whole(Kind::Campaign, key).await?;
        let object = Object::parse(Kind::Campaign, &whole.to_string()).map_err(|error| unanswered(&error))?;
        Ok((campaign(object).ok_or_else(|| http::invalid("the reply is no Campaign".into()))?, whole))
    }

    /// The campaigns of a namespace, or of all if that is empty.
    pub async fn campaigns(&self, namespace: &str) -> Result<Vec<Arc<StoredCampaign>>, RequestError> {
        Ok(self.objects(Kind::Campaign, namespace).await?.into_iter().filter_map(campaign).collect())
    }

    /// The objects of a kind that a campaign has made.
    pub async fn made_by(&self, campaign: &Key, kind: Kind) -> Result<Vec<Object>, RequestError> {
        self.selected(kind, &campaign.namespace, Some(format!("{}={}", labels::CAMPAIGN, campaign.name))).await
    }
}

fn campaign(object: Object) -> Option<Arc<StoredCampaign>> {
    if let Body::Campaign(campaign) = object.body { Some(campaign) } else { None }
}
