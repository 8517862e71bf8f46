//! The queue of undelivered alerts. An alert is stored in the transaction of its nightly run and removed only
//! after delivery, so a process that is killed at any point leaves the alert for the next run.

use super::alert::{Alert, PendingAlert};
use super::store::History;
use anyhow::{Context, Result};
use rusqlite::params;

impl History {
    /// Returns the undelivered alerts, oldest first.
    pub fn list_pending_alerts(&self) -> Result<Vec<PendingAlert>> {
        let sql = "SELECT night, target, commit_hash, ref_name, channel, summary \
                   FROM alerts JOIN nights ON night = id ORDER BY night";
        self.query_rows(sql, [], |row| {
            Ok(PendingAlert {
                run_id: row.get(0)?,
                target: row.get(1)?,
                commit: row.get(2)?,
                ref_name: row.get(3)?,
                alert: Alert { channel: serde_plain::from_str(row.get_ref(4)?.as_str()?)?, summary: row.get(5)? },
            })
        })
    }

    /// Removes the delivered alert `pending` from the queue.
    pub fn acknowledge_alert(&self, pending: &PendingAlert) -> Result<()> {
        let sql = "DELETE FROM alerts WHERE night = ? AND channel = ?";
        let result =
            self.database.execute(sql, params![pending.run_id, serde_plain::to_string(&pending.alert.channel)?]);
        result.map(drop).with_context(|| format!("cannot update the history in {}", self.directory.display()))
    }
}
