//! What the name of a top-level field says about the event's time. It is decided once, when the name is first seen.

use std::ops::Range;
use std::sync::LazyLock;

/// Spelt exactly so, these come first. FortiAnalyzer's `timestamp` is off by its zone, where `eventtime` is right.
const EXACT: [&str; 7] = ["_time", "eventtime", "@timestamp", "timestamp", "time", "ts", "Timestamp"];
/// The rest of the names for when the event happened, best first. Only their letters and digits count.
const OWN: [&str; 25] = [
    "utctime timeutc timestamputc datetimeutc",
    "timestamp",
    "eventtime",
    "eventtimestamp eventdatetime eventts",
    "time",
    "timegenerated generatedtime",
    "timecreated systemtime",
    "t ts",
    "realtimetimestamp",
    "datetime dateandtime instant zeitstempel datumunduhrzeit dateetheure horodatage fechayhora",
    "isotimestamp isotime isodate timeiso8601 timestampderived highresolutiontimestamp",
    "timeunixnano timemillis timestampms timems epochtime epochsecond unixtime numberlong",
    "logtime logtimestamp logdatetime",
    "timelocal localtime asctime",
    "activitydatetime occurredat occurred occured when",
    "devtime",
    "date",
    "eventdate logdate datelocal",
    // These may be of something that the event is about, or of a later stop on its way.
    "rt",
    "creationtime createddatetime createdat createdtime createtime creationdate createddate created",
    "published detectiontime detectiontimestamp detectedat alerttime",
    "edgestarttimestamp starttimestamp starttime startedat start begin",
    "requesttime",
    "eventreceivedtime receivedtime receivetime receivedat received",
    "observedtimestamp",
];
const WEAK_COUNT: u8 = 7;
const OTHERS: [&str; 5] = [
    "tz timezone dtz utcoffset tzoffset",
    "devtimeformat",
    "operationname",
    "message msg log",
    "event metadata meta id data properties header system detail payload record attributes fields",
];
/// Any other name that ends so may hold the time, unless it has one of the words below.
const ENDINGS: [&str; 7] = ["time", "timestamp", "date", "utc", "edat", "ts", "end"];
const OTHER_OCCASIONS: [&str; 16] = [
    "expir", "valid", "birth", "due", "next", "last", "prev", "until", "modif", "sched", "boot", "build",
    "install", "releas", "access", "passw",
];
const NAME_LETTERS: usize = 48;

static RANKS: LazyLock<foldhash::HashMap<&str, TimeName>> = LazyLock::new(|| {
    let ranks = OWN.iter().chain(&OTHERS).zip(EXACT.len() as u8..);
    ranks.flat_map(|(names, rank)| names.split(' ').map(move |name| (name, TimeName(rank)))).collect()
});

/// A smaller number is a better claim to hold the event's time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TimeName(pub u8);

impl TimeName {
    const OWN_END: u8 = (EXACT.len() + OWN.len()) as u8;
    pub const COUNT: usize = Self::OWN_END as usize + OTHERS.len() + 1;
    pub const NONE: Self = Self(Self::COUNT as u8);

    pub const STRONG: Range<u8> = 0..Self::WEAK.start;
    /// These count only where nothing else gives a time.
    pub const WEAK: Range<u8> = Self::OWN_END - WEAK_COUNT..Self::OWN_END;
    /// `_time`.
    pub const SET: Self = Self(0);
    /// Its value is in UTC, though it may not say so.
    pub const UTC: Self = Self(EXACT.len() as u8);
    pub const LEEF: Self = Self(Self::WEAK.start - 3);
    pub const CEF: Self = Self(Self::WEAK.start);
    pub const ZONE: Self = Self(Self::OWN_END);
    pub const LEEF_FORMAT: Self = Self(Self::OWN_END + 1);
    /// Marks Azure's resource logs, whose dates are month-first.
    pub const AZURE: Self = Self(Self::OWN_END + 2);
    /// A line of text, which may start with a time.
    pub const TEXT: Self = Self(Self::OWN_END + 3);
    /// An object that may hold the time.
    pub const NEST: Self = Self(Self::OWN_END + 4);
    /// A name such as `detection_timestamp`.
    pub const LIKELY: Self = Self(Self::OWN_END + 5);

    pub fn of(name: &[u8]) -> Self {
        if let Some(rank) = EXACT.iter().position(|known| known.as_bytes() == name) {
            return Self(rank as u8);
        }
        let (mut buffer, mut len) = ([0; NAME_LETTERS], 0);
        for letter in name.iter().filter(|byte| byte.is_ascii_alphanumeric() || !byte.is_ascii()) {
            let Some(place) = buffer.get_mut(len) else { return Self::NONE };
            (*place, len) = (letter.to_ascii_lowercase(), len + 1);
        }
        let letters = str::from_utf8(&buffer[..len]).unwrap_or_default();
        let is_likely = || {
            ENDINGS.iter().any(|ending| letters.ends_with(ending))
                && !OTHER_OCCASIONS.iter().any(|word| letters.contains(word))
        };
        RANKS.get(letters).copied().unwrap_or_else(|| if is_likely() { Self::LIKELY } else { Self::NONE })
    }

    /// Whether only one name has this rank.
    pub fn is_exact(self) -> bool {
        usize::from(self.0) < EXACT.len()
    }
}
