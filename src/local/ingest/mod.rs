//! From a queue message, an `.ingest` command or a streaming request to committed rows, or to a recorded failure.

mod arrow_json;
mod avro;
mod backlog;
mod format;
mod json;
mod mapper;
mod message;
mod operation;
mod parquet;
mod path;
mod record;
mod report;
mod source;
mod stream;
mod table_file;
mod target;
mod text;

pub use self::backlog::take;
pub use self::message::Message;
pub use self::operation::run_command;
pub use self::stream::Stream;
