//! Makes the requests for one image with one credential, and answers the registry's challenges.

use std::time::Duration;

use http_auth::{ChallengeParser, ChallengeRef};
use reqwest::header::{RETRY_AFTER, WWW_AUTHENTICATE};
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::Url;

use super::error::LookupError;
use super::hosts::LocatedImage;
use super::keyring::RegistryCredential;
use super::transport::{RegistryReply, RegistryTransport};

const MAX_RETRIES_WHEN_THROTTLED: usize = 4;
/// A request is not repeated if its `Retry-After` is longer than this.
const MAX_RETRY_DELAY: Duration = Duration::from_secs(3);
const MAX_TOKEN_BYTES: usize = 64 * 1024;

/// A clone keeps the authorization, so parallel requests need no token of their own.
#[derive(Clone)]
pub struct RegistrySession<'a> {
    transport: &'a RegistryTransport,
    pub image: &'a LocatedImage,
    credential: Option<RegistryCredential>,
    /// This is `None` until the registry has sent a challenge.
    authorization: Option<Authorization>,
    retries_when_throttled: usize,
}

#[derive(Clone)]
enum Authorization {
    Basic,
    Bearer(String),
}

/// A token service's reply. Services differ in which field they fill.
#[derive(Deserialize)]
struct TokenGrant {
    token: Option<String>,
    access_token: Option<String>,
}

impl<'a> RegistrySession<'a> {
    pub fn new(
        transport: &'a RegistryTransport,
        image: &'a LocatedImage,
        credential: Option<RegistryCredential>,
    ) -> Self {
        Self {
            transport,
            image,
            credential,
            authorization: None,
            retries_when_throttled: MAX_RETRIES_WHEN_THROTTLED,
        }
    }

    pub fn give_up_when_throttled(&mut self) {
        self.retries_when_throttled = 0;
    }

    /// `collection` is `manifests` or `blobs`. The caller has checked that `version` is a tag or a
    /// digest.
    pub async fn request(
        &mut self,
        method: Method,
        collection: &str,
        version: &str,
    ) -> Result<RegistryReply, LookupError> {
        let repository = &self.image.repository;
        let mut url = self.image.origin.clone();
        url.set_path(&format!("/v2/{repository}/{collection}/{version}"));

        let mut reply = self.send_authorized(&method, &url).await?;
        if reply.status == StatusCode::UNAUTHORIZED
            && self.is_from_registry(&reply)
            && self.authorization.is_none()
        {
            self.authorization = Some(self.answer_challenge(&reply).await?);
            reply = self.send_authorized(&method, &url).await?;
        }
        if reply.status == StatusCode::UNAUTHORIZED && !self.is_from_registry(&reply) {
            // A redirect has led to another host. That host gets none of the registry's
            // credentials, and the token that it grants is sent nowhere else.
            let mut anonymous = Self {
                credential: None,
                authorization: None,
                ..*self
            };
            anonymous.authorization = Some(anonymous.answer_challenge(&reply).await?);
            reply = anonymous.send_authorized(&method, &reply.url).await?;
        }
        reply.require_success()
    }

    fn is_from_registry(&self, reply: &RegistryReply) -> bool {
        reply.url.origin() == self.image.origin.origin()
    }

    async fn send_authorized(
        &self,
        method: &Method,
        url: &Url,
    ) -> Result<RegistryReply, LookupError> {
        self.send(method, url, |request| match &self.authorization {
            Some(Authorization::Bearer(token)) => request.bearer_auth(token),
            Some(Authorization::Basic) => self.with_password(request),
            None => request,
        })
        .await
    }

    /// Repeats a request that the server throttles.
    async fn send(
        &self,
        method: &Method,
        url: &Url,
        authorize: impl Fn(RequestBuilder) -> RequestBuilder,
    ) -> Result<RegistryReply, LookupError> {
        let mut retries_left = self.retries_when_throttled;
        loop {
            let reply = self.transport.send(method, url, &authorize).await?;
            let is_throttled = reply.status == StatusCode::TOO_MANY_REQUESTS;
            let delay = retry_delay(&reply);
            if !is_throttled || retries_left == 0 || delay > MAX_RETRY_DELAY {
                return Ok(reply);
            }
            retries_left -= 1;
            tokio::time::sleep(delay).await;
        }
    }

    fn with_password(&self, request: RequestBuilder) -> RequestBuilder {
        match &self.credential {
            Some(RegistryCredential::Password { username, password }) => {
                request.basic_auth(username, Some(password))
            }
            _ => request,
        }
    }

    /// Finds the authorization that a reply with the status 401 asks for.
    async fn answer_challenge(&self, reply: &RegistryReply) -> Result<Authorization, LookupError> {
        let Some(challenge) = bearer_challenge(reply) else {
            return match self.credential {
                Some(_) => Ok(Authorization::Basic),
                None => Err(LookupError::Unauthorized),
            };
        };
        let realm = parameter(&challenge, "realm").ok_or(LookupError::BadReply)?;
        let realm = Url::parse(&realm).map_err(|_| LookupError::BadReply)?;
        let scope = match parameter(&challenge, "scope") {
            // Behind a redirect, the repository may have another name. No credential is sent there.
            Some(scope) if !self.is_from_registry(reply) => scope,
            // A credential is spent only on the repository that was asked for.
            _ => format!("repository:{}:pull", self.image.repository),
        };
        let service = parameter(&challenge, "service");
        let token = self.fetch_token(realm, &scope, service.as_deref()).await?;
        Ok(Authorization::Bearer(token))
    }

    async fn fetch_token(
        &self,
        mut realm: Url,
        scope: &str,
        service: Option<&str>,
    ) -> Result<String, LookupError> {
        let mut fields = vec![("scope", scope)];
        if let Some(service) = service {
            fields.push(("service", service));
        }
        let reply = if let Some(RegistryCredential::IdentityToken(token)) = &self.credential {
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
        // OAuth2 reports bad credentials with the status 400.
        if reply.status == StatusCode::BAD_REQUEST {
            return Err(LookupError::Unauthorized);
        }
        let reply = reply.require_success()?;
        let grant: TokenGrant =
            serde_json::from_slice(&reply.body).map_err(|_| LookupError::BadReply)?;
        let token = match grant.token {
            Some(token) if !token.is_empty() => token,
            _ => grant.access_token.ok_or(LookupError::BadReply)?,
        };
        if token.len() > MAX_TOKEN_BYTES {
            return Err(LookupError::BadReply);
        }
        Ok(token)
    }
}

/// The reply's `Retry-After`, and at least a second.
fn retry_delay(reply: &RegistryReply) -> Duration {
    let header = reply.headers.get(RETRY_AFTER);
    let seconds: Option<u64> = header.and_then(|value| value.to_str().ok()?.parse().ok());
    Duration::from_secs(seconds.unwrap_or(1).max(1))
}

fn bearer_challenge(reply: &RegistryReply) -> Option<ChallengeRef<'_>> {
    let headers = reply.headers.get_all(WWW_AUTHENTICATE).into_iter();
    headers
        .filter_map(|header| header.to_str().ok())
        .flat_map(|header| ChallengeParser::new(header).map_while(Result::ok))
        .find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer"))
}

fn parameter(challenge: &ChallengeRef<'_>, name: &str) -> Option<String> {
    let mut parameters = challenge.params.iter();
    let (_, value) = parameters.find(|(key, _)| key.eq_ignore_ascii_case(name))?;
    Some(value.to_unescaped())
}
