//! Asks the hub whose token a scrape carries, and whether that user may read metrics.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use ::http::{HeaderValue, StatusCode};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::{Client, Resource, core::Request};
use serde::{Serialize, de::DeserializeOwned};
use sha2::{Digest, Sha256};
use tokio::{sync::Semaphore, time::Instant};

use super::METRICS_PATH;
use crate::{http, lock, retry::WaitLog};

/// How long a token that was admitted is not reviewed again, and so how late a revoked right is noticed.
const LIFE: Duration = Duration::from_secs(60);
/// The most tokens that are remembered. No refusal is, so a stranger cannot crowd them out.
const MAX_TOKENS: usize = 64;
/// The most scrapes that are under review at once.
const MAX_REVIEWS: usize = 2;

/// Why a scrape gets no metrics.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReviewError {
    #[error("send a bearer token that the hub accepts")]
    Unknown,
    #[error("{0:?} may not get the non-resource URL {METRICS_PATH}")]
    Forbidden(String),
    #[error("the token cannot be reviewed: the controller's log says why")]
    Unreviewed,
}

impl ReviewError {
    pub fn status(&self) -> StatusCode {
        match self {
            ReviewError::Unknown => StatusCode::UNAUTHORIZED,
            ReviewError::Forbidden(_) => StatusCode::FORBIDDEN,
            ReviewError::Unreviewed => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

pub(super) struct Reviewer {
    client: Client,
    /// When each token was admitted, by its hash.
    admitted: Mutex<HashMap<[u8; 32], Instant>>,
    turns: Semaphore,
    waiting: Mutex<WaitLog>,
}

impl Reviewer {
    pub fn new(client: Client) -> Reviewer {
        Reviewer { client, admitted: Mutex::default(), turns: Semaphore::new(MAX_REVIEWS), waiting: Mutex::default() }
    }

    /// Judges a scrape by its `Authorization` header.
    pub async fn admit(&self, authorization: Option<&HeaderValue>) -> Result<(), ReviewError> {
        let token = authorization.and_then(bearer).ok_or(ReviewError::Unknown)?;
        let hash = Sha256::digest(token).into();
        if self.admitted().contains_key(&hash) {
            return Ok(());
        }
        let _turn = self.turns.acquire().await;
        self.authorize(self.authenticate(token).await?).await?;
        lock(&self.waiting).end();
        let mut admitted = self.admitted();
        if admitted.len() < MAX_TOKENS {
            admitted.insert(hash, Instant::now());
        }
        Ok(())
    }

    async fn authenticate(&self, token: &str) -> Result<UserInfo, ReviewError> {
        let spec = TokenReviewSpec { token: Some(token.into()), audiences: None };
        let status = self.ask(TokenReview { spec, ..Default::default() }).await?.status.unwrap_or_default();
        status.user.filter(|_| status.authenticated == Some(true)).ok_or(ReviewError::Unknown)
    }

    async fn authorize(&self, UserInfo { username, uid, groups, extra }: UserInfo) -> Result<(), ReviewError> {
        let non_resource_attributes =
            Some(NonResourceAttributes { path: Some(METRICS_PATH.into()), verb: Some("get".into()) });
        let user = username.clone();
        let spec = SubjectAccessReviewSpec { user, uid, groups, extra, non_resource_attributes, ..Default::default() };
        match self.ask(SubjectAccessReview { spec, ..Default::default() }).await?.status {
            Some(status) if status.allowed => Ok(()),
            _ => Err(ReviewError::Forbidden(username.unwrap_or_default())),
        }
    }

    async fn ask<K>(&self, review: K) -> Result<K, ReviewError>
    where
        K: Resource<DynamicType = ()> + Serialize + DeserializeOwned,
    {
        http::create(&self.client, &Request::new(K::url_path(&(), None)), &review).await.map_err(|error| {
            lock(&self.waiting).because(format!("cannot review a scrape: {error}"));
            ReviewError::Unreviewed
        })
    }

    fn admitted(&self) -> MutexGuard<'_, HashMap<[u8; 32], Instant>> {
        let mut admitted = lock(&self.admitted);
        admitted.retain(|_, since| since.elapsed() < LIFE);
        admitted
    }
}

fn bearer(authorization: &HeaderValue) -> Option<&str> {
    let (scheme, token) = authorization.to_str().ok()?.split_once(' ')?;
    Some(token.trim()).filter(|token| scheme.eq_ignore_ascii_case("bearer") && !token.is_empty())
}
