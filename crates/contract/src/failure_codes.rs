//! The codes with which the programs inside a pod report a failure. All back ends use the same
//! code for the same cause.

crate::define_codes! {
    NO_SUCH_VAULT = "no-such-vault";
    NO_SUCH_ITEM = "no-such-item";
    /// The item has no such field, file or section.
    NO_SUCH_FIELD = "no-such-field";
    /// Several vaults, items, sections or fields match a name.
    AMBIGUOUS_NAME = "ambiguous-name";
    /// A reference or template is malformed, or asks for what its field cannot give.
    UNUSABLE_REFERENCE = "unusable-reference";
    /// A value, item, attachment or list passes a limit.
    VALUE_TOO_LARGE = "value-too-large";
    NO_TOKEN = "no-token";
    TOKEN_REFUSED = "token-refused";
    /// No rule of the gateway allows the pod to read the reference.
    NOT_ALLOWED = "not-allowed";
    /// The gateway does not accept the pod's Kubernetes token.
    IDENTITY_REFUSED = "identity-refused";
    /// The gateway has no room for the request now.
    GATEWAY_BUSY = "gateway-busy";
    RATE_LIMITED = "rate-limited";
    UNREACHABLE = "unreachable";
    /// 1Password did not answer within the time limit.
    NO_ANSWER = "no-answer";
    /// The server answered with an error, or with something other than Connect's API.
    SERVER_ERROR = "server-error";
    /// Connect's host or a proxy variable cannot be used.
    BAD_CONNECTION_SETTING = "bad-connection-setting";
    UNTRUSTED_CERTIFICATE = "untrusted-certificate";
    /// `op` refuses a uid that is not in `/etc/passwd`.
    UNKNOWN_USER = "unknown-user";
    NO_TEMP_FOLDER = "no-temp-folder";
    SIGN_IN_FAILED = "sign-in-failed";
    /// `op` failed with words that are not known.
    OP_FAILED = "op-failed";
    /// A fetch failed for a cause inside the pod, such as a damaged spec or a full volume.
    FETCH_FAILED = "fetch-failed";
    /// `op-launch` could not start the app, or found that the app did not get its secret.
    LAUNCH_FAILED = "launch-failed";
    /// The item that `verify` reads as a whole has no field with a value.
    ITEM_HAS_NO_FIELDS = "item-has-no-fields";
}
