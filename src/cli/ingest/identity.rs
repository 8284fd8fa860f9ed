//! Who signs in to the cluster, and who to the storage.

use super::args::{Args, UserAuth};
use super::connection::{Connection, Keyword};
use crate::config::{CertificateFiles, Credentials, Error, UserSignIn};
use crate::kusto::{Access, Location, Reader, variable};

const CERTIFICATE_PATH: &str = "AZURE_CLIENT_CERTIFICATE_PATH";

/// The credentials that are given, if any are. `Fed=True` is not one.
pub fn given(args: &Args, connection: &Connection) -> Result<Option<Credentials>, Error> {
    let text = |keyword| connection.get(keyword).map(str::to_owned);
    let ways = [
        args.managed_identity.as_deref().map(managed),
        args.az_cli.then(|| Credentials::AzureCli { tenant_id: text(Keyword::Tenant) }),
        text(Keyword::Token).map(|token| Credentials::Token(token.into())),
        application(connection)?,
    ];
    let mut ways = ways.into_iter().flatten();
    match (ways.next(), ways.next()) {
        (Some(one), Some(other)) => {
            Err(Error::new(format!("sign in with {} or with {}, not both", one.name(), other.name())))
        }
        (way, _) => {
            Ok(way.or_else(|| variable("ADXFLOW_TOKEN").map(|token| Credentials::Token(token.into()))))
        }
    }
}

/// For a cluster that is given no credentials.
pub fn implied(connection: &Connection, is_loopback: bool) -> Credentials {
    let has_variables = ["AZURE_CLIENT_SECRET", CERTIFICATE_PATH, "AZURE_FEDERATED_TOKEN_FILE"]
        .into_iter()
        .any(|name| variable(name).is_some());
    if is_loopback || has_variables || !connection.is_on(Keyword::Federated) {
        return Credentials::Ambient;
    }
    let text = |keyword| connection.get(keyword).map(str::to_owned);
    Credentials::User(UserSignIn {
        client_id: text(Keyword::ClientId),
        user_name: text(Keyword::UserId),
        tenant_id: text(Keyword::Tenant),
        uses_device_code: false,
    })
}

fn application(connection: &Connection) -> Result<Option<Credentials>, Error> {
    let needed = |keyword, name: &str| {
        let value = connection.get(keyword).map(str::to_owned);
        value.ok_or_else(|| Error::new(format!("an application needs `{name}` in the connection string")))
    };
    let names = || {
        Ok::<_, Error>((needed(Keyword::Tenant, "Authority Id")?, needed(Keyword::ClientId, "AppClientId")?))
    };
    if let Some(secret) = connection.get(Keyword::ClientSecret) {
        let (tenant_id, client_id) = names()?;
        return Ok(Some(Credentials::ClientSecret { tenant_id, client_id, secret: secret.into() }));
    }
    if connection.get(Keyword::Certificate).is_none() {
        return Ok(None);
    }
    let path = variable(CERTIFICATE_PATH).ok_or_else(|| {
        Error::new(format!(
            "a certificate is read only from a file: set {CERTIFICATE_PATH} to its PEM or PKCS#12 file"
        ))
    })?;
    let files = CertificateFiles {
        certificate: path.into(),
        key: None,
        password: variable("AZURE_CLIENT_CERTIFICATE_PASSWORD").map(Into::into),
        sends_chain: connection.is_on(Keyword::SendsChain),
    };
    let (tenant_id, client_id) = names()?;
    Ok(Some(Credentials::Certificate { tenant_id, client_id, files }))
}

/// `None` if the URL's own credentials are used.
pub fn storage_reader(
    args: &Args,
    connection: &Connection,
    location: &Location,
) -> Result<Option<Reader>, Error> {
    let login = args.storage_login_uri.as_ref();
    let tenant = login.and_then(|url| url.path_segments()?.next()).filter(|tenant| !tenant.is_empty());
    let tenant_id = tenant.or(connection.get(Keyword::Tenant)).map(str::to_owned);
    let user = |uses_device_code| {
        Credentials::User(UserSignIn {
            tenant_id: tenant_id.clone(),
            uses_device_code,
            ..UserSignIn::default()
        })
    };
    let impersonates = matches!(location.access, Access::Impersonate);
    let credentials = match (&args.storage_mi, args.storage_user_auth) {
        (Some(id), _) => Some(managed(id)),
        (_, Some(UserAuth::AzCli)) => Some(Credentials::AzureCli { tenant_id: tenant_id.clone() }),
        (_, Some(how)) => Some(user(how == UserAuth::DeviceCode)),
        _ if impersonates => {
            // A ready token is for the cluster alone, and storage on loopback prompts nobody unasked.
            let own = given(args, connection)?.filter(|own| !matches!(own, Credentials::Token(_)));
            own.or_else(|| (login.is_some() || !location.is_loopback()).then(|| user(false)))
        }
        _ => None,
    };
    if login.is_some() && !matches!(credentials, Some(Credentials::User(_) | Credentials::AzureCli { .. })) {
        return Err(Error::new(
            "-storageLoginUri is where a user signs in: add -storageUserAuth, or remove it",
        ));
    }
    Ok(credentials.map(|credentials| Reader { credentials, authority_host: login.map(ToString::to_string) }))
}

fn managed(id: &str) -> Credentials {
    Credentials::ManagedIdentity { client_id: (id != "system").then(|| id.to_owned()) }
}
