//! Kusto's connection strings.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use url::Url;

use super::spelling::boolean;
use crate::config::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Keyword {
    DataSource,
    Database,
    Federated,
    Tenant,
    ClientId,
    ClientSecret,
    /// A thumbprint, a name or a blob, none of which is a file.
    Certificate,
    SendsChain,
    Token,
    UserId,
    TraceApplication,
    TraceUser,
    /// One that bears only on queries, or on how a reply is carried.
    ForQueries,
}

/// In lower case and without spaces.
const NAMES: [(Keyword, &str); 13] = [
    (Keyword::DataSource, "datasource server addr address networkaddress"),
    (Keyword::Database, "initialcatalog database"),
    (Keyword::Federated, "aadfederatedsecurity fed federated aadfed federatedsecurity"),
    (Keyword::Tenant, "authorityid authority tenantid tenant tid domainhint"),
    (Keyword::ClientId, "applicationclientid appclientid"),
    (Keyword::ClientSecret, "applicationkey appkey"),
    (
        Keyword::Certificate,
        "applicationcertificatethumbprint appcert applicationcertificateblob \
         applicationcertificatesubjectdistinguishedname applicationcertificatesubject \
         applicationcertificateissuerdistinguishedname applicationcertificateissuer",
    ),
    (
        Keyword::SendsChain,
        "applicationcertificatesendx5c sendx5c sendcertificatechain applicationcertificatesendpubliccertificate",
    ),
    (Keyword::Token, "applicationtoken apptoken usertoken usrtoken"),
    (Keyword::UserId, "userid uid user aaduserid"),
    (Keyword::TraceApplication, "applicationnamefortracing traceappname"),
    (Keyword::TraceUser, "usernamefortracing traceusername"),
    (Keyword::ForQueries, "queryconsistency streaming uncompressed accept"),
];

/// It holds secrets, so it has no `Debug`.
#[derive(Default)]
pub struct Connection(HashMap<Keyword, String>);

impl Connection {
    pub fn parse(text: &str) -> Result<Self, Error> {
        let (mut values, mut rest) = (HashMap::new(), text.trim());
        for number in 1.. {
            rest = rest.trim_start_matches([';', ' ']);
            if rest.is_empty() {
                break;
            }
            // The item is not repeated, since it may be part of a key.
            let wrong = |why: &str| Error::new(format!("item {number} of the connection string {why}"));
            let keyword = match rest.split_once('=').filter(|(name, _)| !name.contains([';', '/'])) {
                Some((name, value)) => {
                    rest = value;
                    Keyword::named(name)
                        .ok_or_else(|| wrong("has a keyword that is not known: see docs/loading.md"))?
                }
                None if number == 1 => Keyword::DataSource,
                None => return Err(wrong("is not Keyword=Value")),
            };
            let value = take_value(&mut rest).ok_or_else(|| wrong("has a quote that is never closed"))?;
            if matches!(keyword, Keyword::Federated | Keyword::SendsChain) && boolean(&value).is_none() {
                return Err(wrong("must be true or false"));
            }
            values.insert(keyword, value);
        }
        values.retain(|_, value| !value.is_empty());
        Ok(Self(values))
    }

    pub fn get(&self, keyword: Keyword) -> Option<&str> {
        self.0.get(&keyword).map(String::as_str)
    }

    pub fn is_on(&self, keyword: Keyword) -> bool {
        self.get(keyword).and_then(boolean) == Some(true)
    }

    /// `@name.region` stands for a cluster of the public cloud.
    pub fn url(&self) -> Option<String> {
        let source = self.get(Keyword::DataSource)?;
        let Some(short) = source.strip_prefix('@') else { return Some(source.to_owned()) };
        let (cluster, database) = short.split_once('/').unwrap_or((short, ""));
        Some(format!("https://{cluster}.kusto.windows.net/{database}"))
    }

    /// It may also be the URL's path.
    pub fn database(&self) -> Option<String> {
        self.get(Keyword::Database).map(str::to_owned).or_else(|| {
            let url = Url::parse(&self.url()?).ok()?;
            let name = percent_decode_str(url.path().trim_matches('/')).decode_utf8_lossy();
            (!name.is_empty()).then(|| name.into_owned())
        })
    }
}

impl Keyword {
    fn named(name: &str) -> Option<Self> {
        let name = name.replace(' ', "").to_ascii_lowercase();
        NAMES
            .iter()
            .find(|(_, names)| names.split(' ').any(|known| known == name))
            .map(|(keyword, _)| *keyword)
    }
}

/// A value ends at a semicolon, unless it is in quotes. In those a doubled quote is one.
fn take_value(rest: &mut &str) -> Option<String> {
    let text = rest.trim_start();
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let value;
        (value, *rest) = text.split_once(';').unwrap_or((text, ""));
        return Some(value.trim_end().to_owned());
    };
    let mut parts = Vec::new();
    *rest = text;
    while let Some(inside) = rest.strip_prefix(quote) {
        let part;
        (part, *rest) = inside.split_once(quote)?;
        parts.push(part);
    }
    Some(parts.join(&quote.to_string()))
}
