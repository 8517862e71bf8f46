PRAGMA application_id = 0x434b4241;

-- One target in one nightly run.
CREATE TABLE nights (
    id INTEGER PRIMARY KEY,
    target TEXT NOT NULL,
    started INTEGER NOT NULL, -- seconds since 1970
    commit_hash TEXT NOT NULL,
    environment TEXT NOT NULL, -- JSON
    failure TEXT,
    verdict TEXT,
    compile_us INTEGER NOT NULL,
    instantiations INTEGER NOT NULL
) STRICT;

CREATE TABLE names (
    id INTEGER PRIMARY KEY,
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    shown TEXT NOT NULL,
    UNIQUE (kind, key)
) STRICT;

-- Each blob is a postcard list of (names.id, microseconds, count).
CREATE TABLE figures (
    night INTEGER PRIMARY KEY REFERENCES nights ON DELETE CASCADE,
    units BLOB NOT NULL,
    families BLOB NOT NULL,
    headers BLOB NOT NULL
) STRICT;

-- The changes that the run's comparison found to be larger than the noise.
CREATE TABLE changes (
    night INTEGER NOT NULL REFERENCES nights ON DELETE CASCADE,
    scope TEXT NOT NULL,
    name TEXT NOT NULL,
    change_us INTEGER NOT NULL,
    cause TEXT
) STRICT;
CREATE INDEX changes_by_night ON changes (night);

-- The files that retention may delete, relative to the database's directory.
CREATE TABLE files (
    night INTEGER NOT NULL REFERENCES nights ON DELETE CASCADE,
    kind TEXT NOT NULL,
    path TEXT NOT NULL
) STRICT;
