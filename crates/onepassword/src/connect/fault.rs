//! Why a reference could not be read. None quotes the reference, a value or the server's own words.

#[derive(Clone, Debug, thiserror::Error)]
pub enum Fault {
    #[error(
        "there is no Connect token; set connect-secret to a Secret that is not empty, or set resolver to op"
    )]
    NoToken,
    #[error(
        "OP_CONNECT_HOST must be a URL with no login, such as http://onepassword-connect:8080; set connect-host"
    )]
    BadHost,
    #[error("{0} is not the URL of an HTTP or HTTPS proxy; correct it")]
    BadProxy(&'static str),
    #[error("the HTTP client cannot start: {0}")]
    Client(String),

    #[error(
        "cannot reach Connect at {place}: {why}; check connect-host, DNS, NetworkPolicies and any service mesh"
    )]
    Unreachable { place: String, why: String },
    #[error(
        "Connect's certificate is not trusted; put its CA in the ConfigMap that init.caConfigMap names"
    )]
    Untrusted,
    #[error("Connect's certificate is {0}; renew it, or correct connect-host")]
    WrongCertificate(&'static str),
    #[error(
        "the server does not speak {0} as Connect does; check the scheme and port in connect-host"
    )]
    Protocol(&'static str),
    #[error("the proxy refuses its login; correct it")]
    ProxyLogin,
    #[error("{0}. The request went through {1}; if it should not, add Connect's host to NO_PROXY")]
    ThroughProxy(Box<Fault>, &'static str),
    #[error("Connect did not answer within {0} seconds; check its load")]
    Slow(u64),
    #[error("Connect's reply was cut short; see the server's log")]
    CutShort,
    #[error("the reply is not the JSON that Connect gives; check connect-host")]
    BadReply,
    #[error("{0} is larger than resolver connect reads; {1}")]
    TooLarge(&'static str, &'static str),

    #[error(
        "Connect refuses the token; check that its Secret holds a whole, current token of this server"
    )]
    Token,
    #[error("the vault is outside the token's scope; use a token that was issued for it")]
    Scope,
    #[error(
        "the server redirects, and the token must go nowhere else; set connect-host to the final URL"
    )]
    Redirect,
    #[error(
        "the server answers {0}, so Connect is down or has not synced; see the log of its connect-sync container"
    )]
    NotSynced(u16),
    #[error("the server answers {0}; check connect-host, and see the server's log")]
    Status(u16),

    #[error("{}", kind.absence())]
    Missing { kind: Kind, nearest: Option<String> },
    #[error("several {} match, with the ids {ids}; use an id, or rename one", kind.plural())]
    Several { kind: Kind, ids: String },
    /// The reference cannot work, or asks for what its field cannot give.
    #[error("{0}")]
    Unfit(String),
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Vault,
    Item,
    Section,
    Member,
}

impl Kind {
    fn absence(self) -> &'static str {
        match self {
            Self::Vault => {
                "the token sees no such vault; check its name, and that it is in the token's scope"
            }
            Self::Item => "the vault has no such item; check its name, and that it is not archived",
            Self::Section => "the item has no such section; check its label",
            Self::Member => "the item has no such field or file; check its label and section",
        }
    }

    fn plural(self) -> &'static str {
        match self {
            Self::Vault => "vaults",
            Self::Item => "items",
            Self::Section => "sections",
            Self::Member => "fields or files",
        }
    }
}

impl Fault {
    pub fn missing(kind: Kind) -> Self {
        Self::Missing {
            kind,
            nearest: None,
        }
    }

    /// Whether asking again may help.
    pub fn may_pass(&self) -> bool {
        matches!(
            self,
            Self::Unreachable { .. } | Self::CutShort | Self::NotSynced(_)
        )
    }

    pub fn is_about_a_reference(&self) -> bool {
        matches!(
            self,
            Self::Scope
                | Self::TooLarge(..)
                | Self::Missing { .. }
                | Self::Several { .. }
                | Self::Unfit(_)
        )
    }
}
