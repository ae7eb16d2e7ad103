//! A topic's directory, where each peer has a file to be found by.
//!
//! A topic is never used as a path as it is. All bytes but `a-z`, `0-9`, `-` and `_` become `%XX`,
//! so that no system folds two topics together. Each 200 characters of that are one directory
//! level, behind a `@` that keeps clear of reserved names. Levels but the last end in `+`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::{fs, io};

use super::address::{Address, Door, Entry};
use super::channel::send;
use super::message::Message;
use crate::OpenError;
use crate::os::{self, ConnectError, Connection, Listener};
use crate::text::quoted;

/// The most publishers, and the most subscribers, on one topic.
pub const MAX_PEERS: usize = 1024;
const MAX_TOPIC_LEN: usize = 200;
const LEVEL_LEN: usize = 200;

#[derive(Debug, Default)]
pub struct Listing {
    pub peers: Vec<Address>,
    /// Listeners of other layout versions, with their versions.
    foreign: Vec<(PathBuf, u32)>,
    drafts: Vec<PathBuf>,
}

impl Listing {
    /// One address for each peer that has this door.
    pub fn at(&self, door: Door) -> impl Iterator<Item = &Address> {
        self.peers.iter().filter(move |address| address.door == door)
    }

    pub fn other_versions(&self) -> Vec<u32> {
        self.foreign.iter().map(|(_, version)| *version).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

#[derive(Clone, Debug)]
pub struct TopicDir {
    /// The root, and each level below it.
    levels: Vec<PathBuf>,
}

impl TopicDir {
    pub fn new(root: &Path, topic: &str) -> Result<Self, OpenError> {
        if !(1..=MAX_TOPIC_LEN).contains(&topic.len()) {
            return Err(OpenError::InvalidTopic { len: topic.len() });
        }
        // Only a shell expands these. Each peer would make the directory under its own working one.
        if root.starts_with("~") || root.to_string_lossy().starts_with(['"', '\'']) {
            let (value, allowed) = (quoted(root), "a path with no `~` and no quotes before it");
            return Err(OpenError::InvalidSetting { setting: "the directory, or TERCET_DIR,", value, allowed });
        }
        // The program may change its working directory later.
        let root = std::path::absolute(root).map_err(|cause| OpenError::Directory { path: root.into(), cause })?;
        let mut escaped = String::new();
        for byte in topic.bytes() {
            let _ = match byte {
                b'a'..=b'z' | b'0'..=b'9' | b'-' | b'_' => escaped.write_char(byte.into()),
                _ => write!(escaped, "%{byte:02X}"),
            };
        }
        let (mut levels, mut rest) = (vec![root], escaped.as_str());
        while !rest.is_empty() {
            let level;
            (level, rest) = rest.split_at(rest.len().min(LEVEL_LEN));
            levels.push(levels[levels.len() - 1].join(format!("@{level}{}", if rest.is_empty() { "" } else { "+" })));
        }
        Ok(Self { levels })
    }

    /// The topics that have a directory under `root`.
    pub fn topics_in(root: &Path) -> Result<BTreeSet<String>, OpenError> {
        let (mut topics, mut unread) = (BTreeSet::new(), vec![(root.to_owned(), String::new())]);
        while let Some((dir, begun)) = unread.pop() {
            let files = match fs::read_dir(&dir) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => continue,
                files => files.map_err(|cause| OpenError::Directory { path: dir, cause })?,
            };
            for file in files.flatten().filter(|file| file.file_type().is_ok_and(|kind| kind.is_dir())) {
                let name = file.file_name();
                let Some(level) = name.to_str().and_then(|name| name.strip_prefix('@')) else { continue };
                match level.strip_suffix('+') {
                    Some(level) => unread.push((file.path(), format!("{begun}{level}"))),
                    None => topics.extend(unescape(&format!("{begun}{level}"))),
                }
            }
        }
        Ok(topics)
    }

    fn path(&self) -> &Path {
        &self.levels[self.levels.len() - 1]
    }

    fn file(&self, address: &Address) -> PathBuf {
        self.path().join(address.file_name())
    }

    pub fn error(&self, cause: io::Error) -> OpenError {
        use io::ErrorKind::{
            AlreadyExists, InvalidFilename, NotADirectory, NotFound, PermissionDenied, ReadOnlyFilesystem, StorageFull,
        };
        match cause.kind() {
            AlreadyExists | InvalidFilename | NotADirectory | NotFound | PermissionDenied | ReadOnlyFilesystem
            | StorageFull => OpenError::Directory { path: self.levels[0].clone(), cause },
            _ => OpenError::System { action: "meet peers", cause },
        }
    }

    /// Makes the root if need be, and refuses one that is another user's.
    pub fn check_root(&self) -> Result<(), OpenError> {
        match os::directory::prepare_root(&self.levels[0]).map_err(|cause| self.error(cause))? {
            Some(owner) => Err(OpenError::ForeignDirectory { path: self.levels[0].clone(), owner }),
            None => Ok(()),
        }
    }

    /// Makes the directory and a listener in it, and waits out what may soon pass.
    pub fn bind(&self, address: &Address) -> Result<Listener, OpenError> {
        // A peer that leaves removes the empty directory.
        let is_passing = |error: &OpenError| {
            matches!(error, OpenError::Directory { cause, .. } | OpenError::System { cause, .. }
                if cause.kind() == io::ErrorKind::NotFound || os::directory::is_in_flux(cause))
        };
        os::persist(is_passing, || self.try_bind(address))
    }

    /// Like `bind`, for the conductor, which must not sleep.
    pub fn try_bind(&self, address: &Address) -> Result<Listener, OpenError> {
        self.check_root()?;
        (self.levels.windows(2).try_for_each(|pair| os::directory::create_inside(&pair[0], &pair[1])))
            .and_then(|()| {
                Listener::bind(self.path(), &address.draft_name(), &address.file_name(), address.door.backlog())
            })
            .map_err(|cause| self.error(cause))
    }

    pub fn has(&self, address: &Address) -> bool {
        !fs::symlink_metadata(self.file(address)).is_err_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// A directory that is missing lists nothing.
    pub fn list(&self) -> io::Result<Listing> {
        let mut listing = Listing::default();
        let files = match fs::read_dir(self.path()) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(listing),
            files => files?,
        };
        for file in files {
            let file = file?;
            match file.file_name().to_str().and_then(Entry::parse) {
                Some(Entry::Peer(address)) => listing.peers.push(address),
                Some(Entry::Foreign(version)) => listing.foreign.push((file.path(), version)),
                Some(Entry::Draft) => listing.drafts.push(file.path()),
                None => {}
            }
        }
        Ok(listing)
    }

    /// Like `list`, but waits out what may soon pass. Not for the conductor, which must not sleep.
    pub fn list_patiently(&self) -> Result<Listing, OpenError> {
        os::persist(os::directory::is_in_flux, || self.list()).map_err(|cause| self.error(cause))
    }

    /// Connects, and removes the file if its peer is gone.
    pub fn connect(&self, address: &Address) -> Result<Connection, ConnectError> {
        connect_or_remove(&self.file(address))
    }

    /// Shows our version to the listed peers of other versions, and gives theirs.
    pub fn greet_foreigners(listing: &Listing) -> Vec<u32> {
        for (path, _) in &listing.foreign {
            let _ = connect_or_remove(path).map(|connection| send(&connection, &Message::AttachRequest, &[]));
        }
        listing.other_versions()
    }

    /// Removes the files of the dead among the first `most` of a listing, also from the listing.
    pub fn sweep(&self, listing: &mut Listing, most: usize) {
        let stays = |path: &Path| {
            let is_listening = os::is_listening(path);
            if !is_listening {
                let _ = fs::remove_file(path);
            }
            is_listening
        };
        listing.drafts.retain(|path| stays(path));
        listing.foreign.retain(|(path, _)| stays(path));
        let mut looks = 0..most;
        listing.peers.retain(|address| looks.next().is_none() || stays(&self.file(address)));
    }

    pub fn sweep_all(&self) {
        let _ = self.list().map(|mut listing| self.sweep(&mut listing, usize::MAX));
    }

    /// Removes a file, and the topic's directory with its last one.
    pub fn remove(&self, address: &Address) {
        let _ = fs::remove_file(self.file(address));
        // Even a removal that fails can shut others out of the directory, for as long as we are frozen in it.
        let is_empty = |dir: &&PathBuf| fs::read_dir(dir).is_ok_and(|mut files| files.next().is_none());
        let _ = self.levels[1..].iter().rev().take_while(is_empty).try_for_each(fs::remove_dir);
    }
}

fn unescape(escaped: &str) -> Option<String> {
    let mut parts = escaped.split('%');
    let mut bytes = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let (hex, plain) = part.split_at_checked(2)?;
        bytes.push(u8::from_str_radix(hex, 16).ok()?);
        bytes.extend(plain.bytes());
    }
    String::from_utf8(bytes).ok().filter(|topic| (1..=MAX_TOPIC_LEN).contains(&topic.len()))
}

fn connect_or_remove(path: &Path) -> Result<Connection, ConnectError> {
    Connection::connect(path).inspect_err(|error| {
        if matches!(error, ConnectError::Gone) {
            let _ = fs::remove_file(path);
        }
    })
}
