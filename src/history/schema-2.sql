-- The ref that was built: a full ref name, REMOTE/NAME, or the commit hash. NULL in schema 1.
ALTER TABLE nights ADD COLUMN ref_name TEXT;
-- The comparison's threshold, as a fraction.
ALTER TABLE nights ADD COLUMN threshold REAL;
-- The baseline run.
ALTER TABLE nights ADD COLUMN baseline_night INTEGER REFERENCES nights ON DELETE SET NULL;
-- A JSON array of the alert channels configured for the run.
ALTER TABLE nights ADD COLUMN alert_channels TEXT NOT NULL DEFAULT '[]';
-- Schema 1 stored traced wall time. Later runs store CPU time.
ALTER TABLE nights ADD COLUMN is_wall_time INTEGER NOT NULL DEFAULT 1;

-- The baseline time that the comparison reported with change_us.
ALTER TABLE changes ADD COLUMN baseline_us INTEGER;

-- Alerts that are not yet delivered. A row is written with its run and deleted after delivery.
CREATE TABLE alerts (
    night INTEGER NOT NULL REFERENCES nights ON DELETE CASCADE,
    channel TEXT NOT NULL,
    summary TEXT NOT NULL,
    PRIMARY KEY (night, channel)
) STRICT;

-- The project's settings at the last nightly run, so that `history` needs no project.
CREATE TABLE project_settings (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    threshold REAL NOT NULL,
    hidden_prefix TEXT NOT NULL
) STRICT;
