//! Every fixed limit, by name.

use std::time::Duration;

const MB: usize = 1 << 20;

/// A wrapper that has not ended within this much of a stream is opened, though another key may yet follow.
pub const WRAPPER_LOOKAHEAD_BYTES: usize = MB;
/// The silence after which a wrapper is opened too, and a followed JSON object needs no line ending.
pub const OBJECT_WAIT: Duration = Duration::from_secs(1);
/// The longest record that is parsed.
pub const RECORD_BYTES: usize = 16 * MB;
/// The deepest nesting of JSON objects and arrays, or of XML elements, counting the record itself.
pub const NESTING_DEPTH: usize = 128;
/// A delimited record with quoted line breaks that is longer than this is taken for an unclosed quote.
pub const MULTILINE_ROW_BYTES: usize = MB;
/// So is one with line breaks in more values than this.
pub const MULTILINE_VALUES: usize = 64;
/// The longest key of a key=value pair.
pub const KEY_BYTES: usize = 256;
/// How much the expressions of masks and field filters may read and make for one record, over all its matches and fields.
pub const REPEATED_WORK_BYTES: usize = 256 * MB;
/// The most memory that one replacement of a mask may take to work out.
pub const REPLACEMENT_BYTES: usize = 4 * MB;
/// The most edits that one rule of a mask may make in one record.
pub const MASK_EDITS: usize = 2_000_000;
/// How long the scripts and the backtracking patterns of one event may take together.
pub const SCRIPT_TIME: std::time::Duration = std::time::Duration::from_millis(500);
/// The memory of one worker's scripts.
pub const SCRIPT_BYTES: usize = 64 * MB;
/// How many steps PCRE2 may take over a few places in a text.
pub const PATTERN_STEPS: usize = 1_000_000;
/// The largest lookup file, whose rows are found by offsets of 32 bits.
pub const LOOKUP_BYTES: u64 = 4_000_000_000;
/// How many values of a repeated key get inferred columns. The rest go to the overflow column.
pub const REPEAT_COLUMNS: u32 = 8;
/// The largest HTTP request body, both as sent and once inflated.
pub const REQUEST_BYTES: usize = 64 * MB;
/// How long a request waits in line for memory. Most senders give up after 30 s or more.
pub const LINE_WAIT: Duration = Duration::from_secs(20);
/// The most values in a request of OTLP's JSON, each of which takes 32 bytes while it is parsed.
pub const OTLP_JSON_VALUES: usize = 8 << 20;
/// The most that a request's records may take once each has its own copy of what the request says for all.
pub const REWRITTEN_BYTES: usize = 128 * MB;
/// A Splunk HEC source remembers at least this many of the channels that were used last, and at most twice as many.
pub const HEC_CHANNELS: usize = 8192;
/// How many of a channel's latest acknowledgements can be asked about.
pub const HEC_ACKS: u64 = 32_768;

/// How many archives and compressions a text may be inside. A `.tar.gz` counts as two.
pub const ARCHIVE_LAYERS: usize = 8;
/// The most of its output that an xz or zstd decoder may need to keep.
pub const WINDOW_BYTES: usize = 128 * MB;
/// The longest name of a tar member, with its other attributes.
pub const TAR_HEADER_BYTES: usize = MB;
/// The largest zip or Parquet file inside another layer, which is read from a temporary copy.
pub const SPOOLED_MEMBER_BYTES: u64 = 16 << 30;
/// The most rows of a Parquet input that are decoded at once.
pub const PARQUET_READ_ROWS: usize = 256;
/// The largest Parquet page that is inflated.
pub const PARQUET_PAGE_BYTES: u64 = 256 << 20;

/// How many connections a listener has open at once, unless it says otherwise.
pub const CONNECTIONS: usize = 10_000;
/// How long a TLS handshake may take.
pub const HANDSHAKE_TIME: Duration = Duration::from_secs(10);
/// The longest syslog frame or line over TCP.
pub const FRAME_BYTES: usize = MB;
/// Any connection may hold this much of a frame that has not ended.
pub const SHORT_FRAME_BYTES: usize = 4096;
/// How many of a source's connections may hold more at once. The others wait their turn.
pub const LONG_FRAMES: usize = 64;
/// How long the rest of such a frame is waited for.
pub const LONG_FRAME_TIME: Duration = Duration::from_secs(30);

/// The service's limit on the length of a table or column name.
pub const NAME_CHARS: usize = 1024;
/// The service's limit on the columns of a table.
pub const TABLE_COLUMNS: usize = 10_000;
/// The service cuts a longer string short without a word, and may fail a blob over a longer dynamic value.
pub const CELL_BYTES: usize = MB;
/// Fields past this many inferred columns go to the overflow column.
pub const INFERRED_COLUMNS: usize = 500;
/// The service's limit on the data in one blob, once inflated.
pub const SERVICE_BLOB_BYTES: u64 = 6 << 30;
/// The service's limit on a streaming request. It does not say whether gzip counts, so it is taken uncompressed.
pub const SERVICE_STREAM_BYTES: u64 = 4 << 20;
/// A blob for streaming is sealed here, which leaves room for its header however a megabyte is counted.
pub const STREAM_BYTES: usize = 3_900_000;
/// The service fails a blob that has a longer record.
pub const SERVICE_RECORD_BYTES: usize = 64 * MB;
/// A queue message holds 48 KiB of JSON. Its mapping and tags may take this much, and its URLs and token the rest.
pub const MESSAGE_EXTRA_BYTES: usize = 40_000;
/// How long a blob whose post is in doubt stays pending before it is sent again, which outlasts any batching.
pub const RESEND_AFTER: Duration = Duration::from_secs(45 * 60);
/// How long the service holds a queued blob that it has no capacity for.
pub const SERVICE_BACKLOG_TIME: Duration = Duration::from_secs(7 * 86_400);
/// How many of a blob's posts in doubt are watched. Past that the oldest is taken for lost.
pub const WATCHED_ATTEMPTS: usize = 32;

/// The same for the local cluster, which does not batch.
pub const LOCAL_RESEND_AFTER: Duration = Duration::from_secs(2);
/// How many blobs the local cluster ingests at once.
pub const LOCAL_INGESTIONS: usize = 4;
/// How many rows it decodes from Parquet at once. Each cell may be [`CELL_BYTES`] long.
pub const LOCAL_READ_ROWS: usize = 256;
/// At this size its ledger forgets the older half of its statuses and failures.
pub const LOCAL_LEDGER_BYTES: u64 = 32 << 20;
/// How long it keeps an uploaded blob.
pub const LOCAL_BLOB_LIFETIME: Duration = Duration::from_secs(3600);

/// The service's advice for the largest blob, before compression.
pub const BLOB_BYTES: usize = 1_000_000_000;
/// How much of a record past [`RECORD_BYTES`] its dead letter keeps.
pub const OVERSIZED_SAMPLE_BYTES: usize = 4096;
/// A worker forgets the field names it has learnt once they and its scratch space take more than this.
pub const WORKER_SCRATCH_BYTES: usize = 2 * MB;
/// Memory that has been freed goes back to the system this often. The allocator waits for more work to do so.
pub const FREE_MEMORY_LIFETIME: Duration = Duration::from_secs(3);
/// A worker that has had one slice of a chunk for this long fails the health probe.
pub const STUCK_AFTER: Duration = Duration::from_secs(10);
/// How many distinct field and table names the log and the summary report.
pub const REPORTED_NAMES: usize = 1000;
/// How many tables have metrics of their own. Later ones share a label.
pub const METRIC_TABLES: usize = 500;
/// The most text that the status page previews at once.
pub const PREVIEW_BYTES: usize = 256 << 10;
/// How many distinct records `log_invalid_rows` logs in one run.
pub const LOGGED_INVALID_ROWS: usize = 20;

/// Input is cut into chunks of about this size, which a core's cache can hold while it is parsed.
pub const CHUNK_BYTES: usize = 512 << 10;
/// How many chunks the parser has in hand for each worker, if `memory` allows.
pub const CHUNKS_PER_THREAD: usize = 4;
/// A chunk is worked in slices, whose rows take about this much memory, or less if there are many workers.
pub const SLICE_BYTES: usize = 4 * MB;
/// A slice, and a single record, may always have rows of this many times its own length.
pub const ROW_BYTES_PER_BYTE: usize = 4;
/// Beyond that, one record's rows may take an eighth of `memory`, within these bounds. Even with every byte escaped,
/// a column then stays under 2 GiB.
pub const RECORD_ROW_BYTES: std::ops::RangeInclusive<usize> = 16 * MB..=256 * MB;
/// The most parts in a chunk of messages. Budgets count its text alone, so its parts must stay small beside it.
pub const CHUNK_PARTS: usize = 4096;
/// The size at which the journal moves to its next file.
pub const SEGMENT_BYTES: u64 = 64 << 20;
/// The manifest is rewritten once it has doubled and grown by this much, or by four segments if that is less.
pub const MANIFEST_GROWTH_BYTES: usize = MB;
/// The largest queue.
pub const QUEUE_BYTES: u64 = 1 << 40;

/// How many requests a proxy source has in hand at once.
pub const PROXY_TRANSFERS: usize = 64;
/// The longest description of a forwarded blob, most of which is its schema.
pub const PROXY_OFFER_BYTES: usize = MB;
/// How long after its delivery a forwarded blob is still known for a repeat.
pub const ADOPTED_ID_LIFETIME: Duration = Duration::from_secs(7 * 86_400);
/// Past this many such blobs, the oldest are forgotten sooner.
pub const ADOPTED_IDS: usize = 100_000;

/// The most lines in a multi-line event, unless its source says otherwise.
pub const EVENT_LINES: usize = 1000;
/// How much of a line the pattern for the start of an event sees.
pub const START_PATTERN_BYTES: usize = 1024;
/// The parts of a container's line are joined while they lie within this much of its log,
pub const SPLIT_LINE_BYTES: usize = 8 * MB;
/// and while each comes within this time of the one before.
pub const SPLIT_LINE_WAIT: Duration = Duration::from_secs(15);
/// How many followed files a source keeps open.
pub const FOLLOWED_HANDLES: usize = 256;
/// How long the position of a file that has gone is kept, in case it is only out of sight.
pub const GONE_FILE_LIFETIME: Duration = Duration::from_secs(7 * 86_400);
/// Past this many such positions, the oldest are dropped sooner.
pub const GONE_FILES: usize = 10_000;
/// A followed file's text is known by this much at its start, and as much before its position.
pub const EDGE_BYTES: usize = 1024;
