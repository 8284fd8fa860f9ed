"""Wide records like Windows events: keys that vary by event type, and a long, escaped message."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice
from random import Random
from xml.sax.saxutils import escape

from loadtest.generators import values

_SYSMON = ("Microsoft-Windows-Sysmon", "Microsoft-Windows-Sysmon/Operational", "0x8000000000000000", 4)
_SECURITY = ("Microsoft-Windows-Security-Auditing", "Security", "0x8020000000000000", 0)
_POWERSHELL = ("Microsoft-Windows-PowerShell", "Microsoft-Windows-PowerShell/Operational", "0x0", 5)

_MEAN_REPEATS = 4

_PROCESS = "UtcTime ProcessGuid ProcessId Image"
_FILE_VERSION = "FileVersion Description Product Company OriginalFileName Hashes"
_SUBJECT = "SubjectUserSid SubjectUserName SubjectDomainName SubjectLogonId"
_LOGON_HELP = (
    "This record is written on the computer that was accessed, each time a logon session begins.\r\n\r\n"
    "The subject is the local account that asked for the logon, most often a service or a system process."
    "\r\n\r\nThe logon type tells how the account signed in, such as 2 (at the console) or 3 (over the "
    "network).\r\n\r\nThe network fields tell where a remote request came from, and may be blank.\r\n"
    "\t- The logon id ties this record to later records of the same session.\r\n"
    "\t- The package names the protocol that checked the credentials."
)


@dataclass(frozen=True)
class _EventType:
    provider: tuple[str, str, str, int]
    event_id: int
    title: str
    keys: str
    help_text: str = ""


_EVENT_TYPES = {
    _EventType(
        _SYSMON,
        10,
        "Process accessed",
        "RuleName UtcTime SourceProcessGUID SourceProcessId SourceThreadId SourceImage TargetProcessGUID "
        "TargetProcessId TargetImage GrantedAccess CallTrace SourceUser TargetUser",
    ): 45,
    _EventType(
        _SYSMON, 13, "Registry value set", f"RuleName EventType {_PROCESS} TargetObject Details User"
    ): 18,
    _EventType(
        _SYSMON,
        7,
        "Image loaded",
        f"RuleName {_PROCESS} ImageLoaded {_FILE_VERSION} Signed Signature SignatureStatus User",
    ): 12,
    _EventType(
        _SECURITY,
        5156,
        "A connection was permitted",
        "ProcessId Application Direction SourceAddress SourcePort DestAddress DestPort FilterId LayerName",
    ): 9,
    _EventType(
        _SECURITY,
        4624,
        "An account was logged on",
        f"{_SUBJECT} TargetUserName LogonType AuthenticationPackageName ProcessId ProcessName SourceAddress",
        _LOGON_HELP,
    ): 6,
    _EventType(
        _SYSMON,
        1,
        "Process created",
        f"RuleName {_PROCESS} {_FILE_VERSION} CommandLine User IntegrityLevel ParentImage",
    ): 5,
    _EventType(_SYSMON, 11, "File created", f"RuleName {_PROCESS} TargetFilename User"): 4,
    _EventType(_POWERSHELL, 4104, "Script block compiled", "ScriptBlockText ScriptBlockId"): 1,
}


def lines(rng: Random) -> Iterator[str]:
    host = values.zipf(rng, (f"WS-{rng.randrange(10_000):04}.corp.example" for _ in range(40)))
    draw_by_key = _field_sources(rng)
    providers = {provider: values.guid(rng) for provider in (_SYSMON, _SECURITY, _POWERSHELL)}
    layout = values.weighted(
        rng,
        {
            (_template(event, providers[event.provider]), tuple(event.keys.split())): weight
            for event, weight in _EVENT_TYPES.items()
        },
    )
    clock = values.clock(rng, events_per_second=900)
    while True:
        # Events come in bursts: one process repeats an action, and little changes from one to the next.
        template, keys = layout()
        hostname = host()
        fields = {key: draw_by_key[key]() for key in keys}
        for now in islice(clock, 1 + int(rng.expovariate(1 / _MEAN_REPEATS))):
            changed = rng.choice(keys)
            fields[changed] = draw_by_key[changed]()
            time = values.iso_time(now, fraction_digits=3)
            if "UtcTime" in fields:
                fields["UtcTime"] = time[:-1].replace("T", " ")
            yield template % (hostname, time, time, *fields.values(), *fields.values())


def xml_lines(rng: Random) -> Iterator[str]:
    line_breaks = {"\r": "&#13;", "\n": "&#10;"}
    for event in map(json.loads, lines(rng)):
        own = list(event)[list(event).index("Task") + 1 :]
        data = "".join(f"<Data Name='{key}'>{escape(event[key], line_breaks)}</Data>" for key in own)
        system = "".join(f"<{key}>{event[key]}</{key}>" for key in ("EventID", "Level", "Task", "Channel"))
        yield (
            "<Event xmlns='http://schemas.microsoft.com/win/2004/08/events/event'><System>"
            f"<Provider Name='{event['SourceName']}' Guid='{event['ProviderGuid']}'/>{system}"
            f"<TimeCreated SystemTime='{event['TimeCreated']}'/><Computer>{event['Hostname']}</Computer>"
            f"</System><EventData>{data}</EventData></Event>\n"
        )


def _template(event: _EventType, provider_guid: str) -> str:
    """A line with `%s` for the host, the time twice, each field in the message, and each field again."""
    source, channel, keywords, level = event.provider
    keys = event.keys.split()
    label = "\t{}:\t\t%s" if event.provider == _SECURITY else "{}: %s"
    message = "\r\n".join([f"{event.title}:", *map(label.format, keys), event.help_text]).rstrip()
    fields = ",".join(f'"{key}":"%s"' for key in keys)
    return (
        f'{{"SourceName":"{source}","ProviderGuid":"{{{provider_guid}}}","Level":"{level}",'
        f'"Keywords":"{keywords}","Channel":"{channel}","Hostname":"%s","TimeCreated":"%s","@timestamp":"%s",'
        f'"EventID":{event.event_id},"Message":"{values.escaped(message)}","Task":"{event.event_id}",{fields}}}\n'
    )


def _field_sources(rng: Random) -> dict[str, Callable[[], object]]:
    def one_of(*texts: str) -> Callable[[], str]:
        return values.zipf(rng, map(values.escaped, texts))

    def pool(count: int, make: Callable[[], str]) -> Callable[[], str]:
        return one_of(*(make() for _ in range(count)))

    def word() -> str:
        return values.word(rng)

    def file_path(extension: str) -> str:
        folder = rng.choice([r"C:\Windows\System32", r"C:\Windows\SysWOW64", rf"C:\Program Files\{word()}"])
        return rf"{folder}\{word()}.{extension}"

    def call_trace() -> str:
        return "|".join(
            f"{rng.choice(libraries[:40])}+{rng.getrandbits(19):x}" for _ in range(rng.randint(4, 16))
        )

    def registry_key() -> str:
        hive = rng.choice(
            [r"HKLM\SOFTWARE\Microsoft\Windows\CurrentVersion", r"HKLM\System\CurrentControlSet"]
        )
        return "\\".join([hive, *(word().title() for _ in range(rng.randint(2, 4)))])

    def hashes() -> str:
        digits = {"SHA1": 40, "MD5": 32, "SHA256": 64, "IMPHASH": 32}
        return ",".join(f"{name}={values.hex_digits(rng, count).upper()}" for name, count in digits.items())

    def script() -> str:
        statements = (
            f'${word()} = Get-Item -Path "{file_path("ps1")}" | Where-Object {{ $_.Name -ne "{word()}" }}'
            for _ in range(rng.randint(2, 40))
        )
        return "\r\n".join(statements)

    libraries = [file_path("dll") for _ in range(700)]
    accounts = [word() for _ in range(150)]
    image = pool(200, lambda: file_path("exe"))
    user = one_of(
        r"NT AUTHORITY\SYSTEM", r"NT AUTHORITY\LOCAL SERVICE", *(rf"CORP\{name}" for name in accounts)
    )
    process_guid = pool(3000, lambda: f"{{{values.guid(rng)}}}")
    process_id = pool(3000, lambda: str(4 * rng.randrange(100, 4000)))
    return {
        **dict.fromkeys(
            ["Image", "SourceImage", "TargetImage", "ParentImage", "ProcessName", "Application"], image
        ),
        **dict.fromkeys(["User", "SourceUser", "TargetUser"], user),
        **dict.fromkeys(["ProcessGuid", "SourceProcessGUID", "TargetProcessGUID"], process_guid),
        **dict.fromkeys(["ProcessId", "SourceProcessId", "TargetProcessId", "SourceThreadId"], process_id),
        **dict.fromkeys(["SubjectUserName", "TargetUserName"], one_of("SYSTEM", *accounts)),
        **dict.fromkeys(["Company", "Signature"], pool(12, lambda: f"{word().title()} Corporation")),
        "AuthenticationPackageName": one_of("Negotiate", "Kerberos", "NTLM"),
        "CallTrace": pool(500, call_trace),
        "CommandLine": pool(2000, lambda: f'"{file_path("exe")}" --{word()} /id:{values.guid(rng)}'),
        "Description": pool(400, lambda: f"{word().title()} {word()} library"),
        "DestAddress": pool(2000, lambda: values.public_address(rng)),
        "DestPort": one_of("443", "53", "80", "445", "389", "88", "135"),
        "Details": pool(600, lambda: f"DWORD (0x{rng.getrandbits(16):08x})"),
        "Direction": one_of("Outbound", "Inbound"),
        "EventType": one_of("SetValue", "CreateKey", "DeleteValue"),
        "FileVersion": pool(30, lambda: f"10.0.{rng.randrange(19041, 26100)}.{rng.randrange(4000)}"),
        "FilterId": pool(400, lambda: str(rng.randrange(65_000, 90_000))),
        "GrantedAccess": one_of("0x1000", "0x1400", "0x1410", "0x101000", "0x1FFFFF", "0x40"),
        "Hashes": pool(900, hashes),
        "ImageLoaded": one_of(*libraries),
        "IntegrityLevel": one_of("System", "Medium", "High", "Low"),
        "LayerName": one_of("Connect", "Receive/Accept", "Listen"),
        "LogonType": one_of("3", "5", "2", "10"),
        "OriginalFileName": pool(700, lambda: f"{word()}.dll"),
        "Product": pool(20, lambda: f"{word().title()}® Runtime"),
        "RuleName": one_of("-", "technique_id=T1055", "technique_id=T1112"),
        "ScriptBlockId": lambda: values.guid(rng),
        "ScriptBlockText": pool(100, script),
        "SignatureStatus": one_of("Valid", "Unavailable"),
        "Signed": one_of("true", "false"),
        "SourceAddress": pool(300, lambda: values.private_address(rng)),
        "SourcePort": lambda: values.ephemeral_port(rng),
        "SubjectDomainName": one_of("CORP", "NT AUTHORITY"),
        "SubjectLogonId": lambda: f"0x{rng.getrandbits(24):x}",
        "SubjectUserSid": pool(150, lambda: f"S-1-5-21-1180699209-877415012-{rng.randrange(1000, 9000)}"),
        "TargetFilename": lambda: values.escaped(rf"C:\Windows\Temp\{values.hex_digits(rng, 8)}.tmp"),
        "TargetObject": pool(4000, registry_key),
        "UtcTime": str,  # Filled from the clock.
    }
