//! One identity's requests for one image: anonymous, basic or token authentication.

use reqwest::header::WWW_AUTHENTICATE;
use reqwest::{Method, RequestBuilder, StatusCode};
use serde::Deserialize;
use url::Url;

use super::failure::Failure;
use super::hosts::Located;
use super::keyring::Credential;
use super::transport::{Reply, Transport};

pub struct Session<'a> {
    transport: &'a Transport,
    pub image: &'a Located,
    credential: Option<Credential>,
    scheme: Option<Scheme>,
}

#[derive(Clone)]
enum Scheme {
    Basic,
    Bearer(String),
}

impl<'a> Session<'a> {
    pub fn new(transport: &'a Transport, image: &'a Located, credential: Option<Credential>) -> Self {
        Self { transport, image, credential, scheme: None }
    }

    /// Another session with the same standing, to ask in parallel.
    pub fn fork(&self) -> Self {
        Self { credential: self.credential.clone(), scheme: self.scheme.clone(), ..*self }
    }

    /// `kind` is `manifests` or `blobs`; `version` is a checked tag or digest.
    pub async fn request(&mut self, method: Method, kind: &str, version: &str) -> Result<Reply, Failure> {
        let mut url = self.image.origin.clone();
        url.set_path(&format!("/v2/{}/{kind}/{version}", self.image.repository));
        let mut reply = self.transport.send(method.clone(), &url, |request| self.authorize(request)).await?;
        // Only the registry's own challenge is answered, never that of a host it redirects to.
        if reply.status == StatusCode::UNAUTHORIZED && !reply.is_foreign && self.scheme.is_none() {
            self.scheme = Some(self.answer(&reply).await?);
            reply = self.transport.send(method, &url, |request| self.authorize(request)).await?;
        }
        reply.success()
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
            Some(Credential::Password { username, password }) => request.basic_auth(username, Some(password)),
            _ => request,
        }
    }

    async fn answer(&self, refusal: &Reply) -> Result<Scheme, Failure> {
        let headers = refusal.headers.get_all(WWW_AUTHENTICATE).into_iter().filter_map(|header| header.to_str().ok());
        let challenges: Vec<_> =
            headers.flat_map(|header| http_auth::ChallengeParser::new(header).map_while(Result::ok)).collect();
        let Some(bearer) = challenges.iter().find(|challenge| challenge.scheme.eq_ignore_ascii_case("bearer")) else {
            return if self.credential.is_some() { Ok(Scheme::Basic) } else { Err(Failure::Unauthorized) };
        };
        let parameter = |name: &str| {
            bearer.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)).map(|(_, value)| value.to_unescaped())
        };
        let realm = parameter("realm").and_then(|realm| Url::parse(&realm).ok()).ok_or(Failure::BadReply)?;
        self.token(realm, parameter("service")).await.map(Scheme::Bearer)
    }

    async fn token(&self, mut realm: Url, service: Option<String>) -> Result<String, Failure> {
        #[derive(Deserialize)]
        struct Grant {
            token: Option<String>,
            access_token: Option<String>,
        }
        let scope = format!("repository:{}:pull", self.image.repository);
        let mut fields = vec![("scope", &*scope)];
        fields.extend(service.as_deref().map(|service| ("service", service)));
        let reply = if let Some(Credential::IdentityToken(token)) = &self.credential {
            fields.extend([("grant_type", "refresh_token"), ("client_id", "op-injector"), ("refresh_token", token)]);
            self.transport.send(Method::POST, &realm, |request| request.form(&fields)).await?
        } else {
            realm.query_pairs_mut().extend_pairs(fields);
            self.transport.send(Method::GET, &realm, |request| self.with_password(request)).await?
        };
        // OAuth2 reports bad credentials so.
        if reply.status == StatusCode::BAD_REQUEST {
            return Err(Failure::Unauthorized);
        }
        let grant: Grant = serde_json::from_slice(&reply.success()?.body).map_err(|_| Failure::BadReply)?;
        grant
            .token
            .filter(|token| !token.is_empty())
            .or(grant.access_token)
            .filter(|token| token.len() <= 64 * 1024)
            .ok_or(Failure::BadReply)
    }
}
