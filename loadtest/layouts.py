"""The formats of the inputs, and what an expert would tell a peer about each."""

import re
from enum import Enum


class Layout(Enum):
    """The value is adxflow's parser."""

    JSON = "json"
    CSV = "csv"
    ACCESS = "clf"
    SYSLOG = "syslog"
    CEF = "cef"
    PAIRS = "kv"
    XML = "xml"
    GROK = "none"
    MIXED = "auto"


# By the name of a generator or of a real log. All others are JSON.
LAYOUTS = {
    "access": Layout.ACCESS,
    "clf-apache": Layout.ACCESS,
    "syslog": Layout.SYSLOG,
    "cef": Layout.CEF,
    "pairs": Layout.PAIRS,
    "kv-fortigate": Layout.PAIRS,
    "numeric": Layout.CSV,
    "quoted": Layout.CSV,
    "csv-firewall-traffic": Layout.CSV,
    "windows-xml": Layout.XML,
    "grok": Layout.GROK,
    "mixed": Layout.MIXED,
}

# The generators that `mixed` draws on, and how a line of each starts.
MIXED_PARTS = {"flat": rb"\{", "access": rb"\d", "syslog": rb"<", "pairs": rb"time=", "cef": rb"CEF:"}

GROK_PATTERN = (
    r"^%{TIMESTAMP_ISO8601:time} %{LOGLEVEL:level} +\[%{DATA:thread}\] %{JAVACLASS:logger} - %{IP:client}"
    r"(?: as %{USERNAME:user})? %{WORD:method} %{URIPATHPARAM:target} answered %{INT:status} "
    r"in %{NUMBER:milliseconds} ms: %{GREEDYDATA:remark}"
)

# For the peers. They check less than adxflow's parsers and grok's patterns do, and so cost less.
PATTERNS = {
    Layout.ACCESS: (
        r"^(?P<clientip>[^ ]+) (?P<ident>[^ ]+) (?P<user>[^ ]+) \[(?P<timestamp>[^\]]+)\] "
        r'"(?P<request>[^"]*)" (?P<status>[^ ]+) (?P<bytes>[^ ]+) '
        r'"(?P<referer>[^"]*)" "(?P<useragent>[^"]*)"$'
    ),
    Layout.SYSLOG: (
        r"^<(?P<pri>[^>]+)>1 (?P<timestamp>[^ ]+) (?P<host>[^ ]+) (?P<appname>[^ ]+) (?P<procid>[^ ]+) "
        r"(?P<msgid>[^ ]+) - (?P<message>.*)$"
    ),
    Layout.GROK: (
        r"^(?P<time>[^ ]+) (?P<level>[^ ]+) +\[(?P<thread>[^\]]+)\] (?P<logger>[^ ]+) - (?P<client>[^ ]+) "
        r"(?:as (?P<user>[^ ]+) )?(?P<method>[A-Z]+) (?P<target>[^ ]+) answered (?P<status>[^ ]+) "
        r"in (?P<milliseconds>[^ ]+) ms: (?P<remark>.*)$"
    ),
}

ACCESS_TIME = "%d/%b/%Y:%H:%M:%S %z"
# An access log read as CSV with spaces for commas, which cuts its time in two.
ACCESS_CELLS = (
    "clientip",
    "ident",
    "user",
    "day",
    "zone",
    "request",
    "status",
    "bytes",
    "referer",
    "useragent",
)
ACCESS_CELLS_TIME = "[%d/%b/%Y:%H:%M:%S%z]"
# What follows `<pri>1` between the first spaces. The message is the rest.
SYSLOG_WORDS = ("timestamp", "host", "appname", "procid", "msgid", "structuredData")
# What follows `CEF:0` between bars. The pairs are the rest.
CEF_HEADER = ("deviceVendor", "deviceProduct", "deviceVersion", "deviceEventClassId", "name", "severity")
# The fields in which `-` stands for no value.
DASHED = {(Layout.ACCESS, "bytes"), (Layout.SYSLOG, "procid"), (Layout.SYSLOG, "msgid")}


def group_names(layout: Layout) -> list[str]:
    return list(re.compile(PATTERNS[layout]).groupindex)
