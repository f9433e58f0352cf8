//! Reads CMS event files into batches of FED fragments.
//!
//! Reading has two halves, so that one thread can feed many. A [`Reader`] walks through the [`Input`]s and
//! touches only their headers, to yield a [`Handle`] for each selected event. Any thread may then
//! [load](Handle::load) a handle into a [`Batch`], which is where the bytes are read, decompressed and checked.
//!
//! An input may lie on a server. A [`Loader`] then has the selected events fetched ahead of the threads that load them.
//!
//! A file that is damaged gives an [`Error`]. Broken framing within an intact event is only [`Damage`]: the
//! event goes on without those bytes.
//!
//! ```
//! use hitforge_kernels::fed::{FedId, Header};
//! use hitforge_raw::{Batch, EventId, FrdWriter, Input, Options, Reader, frame};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("events.raw");
//! let fragment = frame(Header::new(FedId::new(601).unwrap()), &[0; 10]);
//! let mut writer = FrdWriter::new(std::fs::File::create(&path)?)?;
//! writer.write_event(EventId::new(1, 1, 7), [&fragment])?;
//! writer.finish()?;
//!
//! let mut batch = Batch::new();
//! for handle in Reader::new(Input::resolve([path])?, Options::default())? {
//!     handle?.load(&mut batch)?;
//! }
//! assert_eq!(batch.events()[0].event, 7);
//! assert_eq!(batch.fragments()[0].words(batch.words()), fragment);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod ahead;
mod batch;
mod checksum;
mod codec;
mod damage;
mod edm;
mod era;
mod error;
mod event;
mod examine;
mod file;
mod format;
mod fragment;
mod frd;
mod handle;
mod hcal_local;
mod index;
mod input;
pub mod limits;
mod load;
mod local;
mod opened;
mod product;
pub mod products;
mod reader;
mod records;
mod remote;
mod root;
mod select;
mod storage;
mod streamer;
mod text;
mod trigger;

pub use batch::Batch;
pub use damage::Damage;
pub use edm::processes::Process;
pub use era::Era;
pub use error::{Cause, Error, Loss, Place, contain_panic};
pub use event::EventId;
pub use examine::Whereabouts;
pub use file::Bookmark;
pub use format::Format;
pub use fragment::{crc16, frame, has_valid_crc, seal};
pub use frd::{Excerpt, FrdWriter, is_extraction};
pub use handle::Handle;
pub use hitforge_remote::without_secrets;
pub use index::Index;
pub use input::Input;
pub use load::{Load, Loader};
pub use reader::{Options, Reader};
pub use select::{Feds, LumiMask, Pick, Picks, Repeats, Selection};
pub use text::read_text;
pub use trigger::subdetector_of;
