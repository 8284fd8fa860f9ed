//! What moves between stages, and the means by which it moves.

mod ack;
mod buffers;
mod chunk;
mod cursor;
mod destination;
mod fingerprint;
mod gate;
mod header;
mod joining;
mod kafka_messages;
mod lane;
mod letter;
mod mailbox;
mod mark;
mod origin;
mod position;
mod refresh;
mod repair;

pub use ack::{Ack, Tally};
pub use buffers::Buffers;
pub use chunk::{Chunk, Input, LineCounter, Part, Repair, SourceRules, Syntax, TargetSet, Treatment};
pub use cursor::{Checkpoint, Cursor};
pub use destination::{Destination, TargetId};
pub use fingerprint::Fingerprint;
pub use gate::{FullTables, Gate, Pressure, Scope};
pub use header::{Header, NewHeader};
pub use joining::Joining;
pub use kafka_messages::KafkaMessages;
pub use lane::Lane;
pub use letter::{Letter, LetterWriter, Letters};
pub use mailbox::{Budget, Load, Mailbox, Permit, Post};
pub use mark::{Bookmark, FileId, Mark, Outline};
pub use origin::{Origin, OriginField, Provenance, TableAccess};
pub use position::{Coverage, FileKey, FileRange, FileStamp, Progress, Stretch, least_checkpoint};
pub use refresh::Refresh;
