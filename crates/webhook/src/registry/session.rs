//! One identity's requests for one image: anonymous, basic or token authentication.

use std::time::Duration;

use reqwest::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::Url;

use super::failure::Failure;
use super::hosts::Located;
use super::keyring::Credential;
use super::transport::{Reply, Transport};

/// How often a throttled request is repeated, and the longest `Retry-After` that is waited for.
const RETRIES: usize = 4;
const LONGEST_PAUSE_SECONDS: u64 = 3;

pub struct Session<'a> {
    transport: &'a Transport,
    pub image: &'a Located,
    credential: Option<Credential>,
    scheme: Option<Scheme>,
    /// Not with an older answer at hand, which serves sooner.
    waits_when_throttled: bool,
}

#[derive(Clone)]
enum Scheme {
    Basic,
    Bearer(String),
}

impl<'a> Session<'a> {
    pub fn new(
        transport: &'a Transport,
        image: &'a Located,
        credential: Option<Credential>,
        waits_when_throttled: bool,
    ) -> Self {
        Self {
            transport,
            image,
            credential,
            scheme: None,
            waits_when_throttled,
        }
    }

    /// Another session with the same standing, to ask in parallel.
    pub fn fork(&self) -> Self {
        Self {
            credential: self.credential.clone(),
            scheme: self.scheme.clone(),
            ..*self
        }
    }

    /// `kind` is `manifests` or `blobs`; `version` is a checked tag or digest.
    pub async fn request(
        &mut self,
        method: Method,
        kind: &str,
        version: &str,
    ) -> Result<Reply, Failure> {
        let mut url = self.image.origin.clone();
        url.set_path(&format!("/v2/{}/{kind}/{version}", self.image.repository));
        let mut reply = self
            .send(&method, &url, |request| self.authorize(request))
            .await?;
        let is_own = |reply: &Reply| reply.url.origin() == url.origin();
        if reply.status == StatusCode::UNAUTHORIZED && is_own(&reply) && self.scheme.is_none() {
            self.scheme = Some(self.answer(&reply).await?);
            reply = self
                .send(&method, &url, |request| self.authorize(request))
                .await?;
        }
        if reply.status == StatusCode::UNAUTHORIZED && !is_own(&reply) {
            // Another host gets none of the registry's credentials, and its token goes nowhere else.
            let mut stranger = Self {
                credential: None,
                scheme: None,
                ..*self
            };
            stranger.scheme = Some(stranger.answer(&reply).await?);
            reply = stranger
                .send(&method, &reply.url, |request| stranger.authorize(request))
                .await?;
        }
        reply.success()
    }

    async fn send(
        &self,
        method: &Method,
        url: &Url,
        authorize: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<Reply, Failure> {
        let mut retries = if self.waits_when_throttled {
            RETRIES
        } else {
            0
        };
        loop {
            let reply = self.transport.send(method.clone(), url, &authorize).await?;
            let asked = reply
                .headers
                .get(RETRY_AFTER)
                .and_then(|seconds| seconds.to_str().ok()?.parse().ok());
            let seconds = asked.unwrap_or(1).max(1);
            if reply.status != StatusCode::TOO_MANY_REQUESTS
                || retries == 0
                || seconds > LONGEST_PAUSE_SECONDS
            {
                return Ok(reply);
            }
            retries -= 1;
            tokio::time::sleep(Duration::from_secs(seconds)).await;
        }
    }

    fn authorize(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.scheme {
            Some(Scheme::Bearer(token)) => request.bearer_auth(token),
            Some(Scheme::Basic) => self.with_password(request),
            None => request,
        }
    }

    fn with_password(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.credential {
            Some(Credential::Password { username, password }) => {
                request.basic_auth(username, Some(password))
            }
            _ => request,
        }
    }

    async fn answer(&self, refusal: &Reply) -> Result<Scheme, Failure> {
        let headers = refusal
            .headers
            .get_all(WWW_AUTHENTICATE)
            .into_iter()
            .filter_map(|header| header.to_str().ok());
        let challenges: Vec<_> = headers
            .flat_map(|header| http_auth::ChallengeParser::new(header).map_while(Result::ok))
            .collect();
        let Some(bearer) = challenges
            .iter()
            .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
        else {
            return if self.credential.is_some() {
                Ok(Scheme::Basic)
            } else {
                Err(Failure::Unauthorized)
            };
        };
        let parameter = |name: &str| {
            bearer
                .params
                .iter()
                .find(|(key, _)| key.eq_ignore_ascii_case(name))
                .map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm")
            .and_then(|realm| Url::parse(&realm).ok())
            .ok_or(Failure::BadReply)?;
        // Behind a redirect the repository may have another name. Credentials are spent only on the one asked for.
        let scope =
            parameter("scope").filter(|_| refusal.url.origin() != self.image.origin.origin());
        let scope = scope.unwrap_or_else(|| format!("repository:{}:pull", self.image.repository));
        self.token(realm, &scope, parameter("service"))
            .await
            .map(Scheme::Bearer)
    }

    async fn token(
        &self,
        mut realm: Url,
        scope: &str,
        service: Option<String>,
    ) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let mut fields = vec![("scope", scope)];
        fields.extend(service.as_deref().map(|service| ("service", service)));
        let reply = if let Some(Credential::IdentityToken(token)) = &self.credential {
            fields.extend([
                ("grant_type", "refresh_token"),
                ("client_id", "op-injector"),
                ("refresh_token", token),
            ]);
            self.send(&Method::POST, &realm, |request| request.form(&fields))
                .await?
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            self.send(&Method::GET, &realm, |request| self.with_password(request))
                .await?
        };
        // OAuth2 reports bad credentials so.
        if reply.status == StatusCode::BAD_REQUEST {
            return Err(Failure::Unauthorized);
        }
        let grant: Grant =
            serde_json::from_slice(&reply.success()?.body).map_err(|_| Failure::BadReply)?;
        grant
            .token
            .filter(|token| !token.is_empty())
            .or(grant.access_token)
            .filter(|token| token.len() <= 64 * 1024)
            .ok_or(Failure::BadReply)
    }
}
