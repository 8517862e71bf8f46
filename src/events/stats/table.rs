//! Selects the rows of a table, and formats them in parallel.

use super::domain::Domain;
use super::samples::Samples;
use super::sampling::Row;
use super::statistics::Statistics;
use anyhow::Result;
use foldhash::HashMap;
use rayon::prelude::*;
use std::io::Write;

/// The approximate size of the text that one task formats.
const CHUNK_BYTES: usize = 256 << 10;
/// The approximate size of a line without its key.
const METRIC_BYTES: usize = 150;
const CHUNKS_PER_THREAD: usize = 4;

pub(super) struct Table<'s> {
    pub statistics: &'s Statistics,
    /// The displayed rows.
    pub rows: Vec<&'s Row>,
    /// The sum over all rows of the table's domains, including those that are not displayed.
    pub table_total: Samples,
}

impl Statistics {
    pub(super) fn create_table(&self, domains: &[Domain]) -> Table<'_> {
        let rows = self.rows.iter().filter(|row| domains.contains(&row.domain)).take(self.row_limit).collect();
        Table { statistics: self, rows, table_total: self.sum_domains(domains) }
    }

    pub(super) fn sum_domains(&self, domains: &[Domain]) -> Samples {
        let mut total = Samples::default();
        domains.iter().for_each(|&domain| total += self.domain_totals[domain as usize]);
        total
    }
}

impl Table<'_> {
    /// Writes a line for each row: what `append_key` appends for its key, which is at least `min_key_bytes` long, and
    /// then the result of `format_metrics`. Most rows have the metrics of a nearby row, so those results are reused.
    pub fn write_rows(
        &self,
        min_key_bytes: usize,
        append_key: impl Fn(&str, &mut String) + Sync,
        format_metrics: impl Fn(Domain, &Samples) -> String + Sync,
        output: &mut dyn Write,
    ) -> Result<()> {
        let format_chunk = |rows: &&[&Row]| {
            let (mut text, mut metrics) = (String::with_capacity(CHUNK_BYTES * 5 / 4), HashMap::default());
            let keys = rows.iter().map(|row| self.statistics.keys.read_key(row.key)).collect::<Result<Vec<_>>>()?;
            for (row, key) in rows.iter().zip(keys) {
                append_key(simdutf8::basic::from_utf8(&key)?, &mut text);
                let entry = metrics.entry((row.domain, &row.samples));
                text += entry.or_insert_with(|| format_metrics(row.domain, &row.samples));
            }
            Ok(text)
        };
        let mut chunk_bytes = 0;
        let chunks = self.rows.split_inclusive(|row| {
            chunk_bytes += row.key.get_byte_count().max(min_key_bytes) + METRIC_BYTES;
            chunk_bytes >= CHUNK_BYTES && std::mem::take(&mut chunk_bytes) > 0
        });
        let chunks: Vec<&[&Row]> = chunks.collect();
        // Each batch is formatted while the previous batch is written. The last batch is empty.
        let mut texts: Vec<String> = Vec::new();
        for batch in chunks.chunks(rayon::current_num_threads() * CHUNKS_PER_THREAD).chain([&[][..]]) {
            let mut next_texts: Result<Vec<String>> = Ok(Vec::new());
            rayon::in_place_scope(|scope| {
                scope.spawn(|_| next_texts = batch.par_iter().map(format_chunk).collect());
                texts.iter().try_for_each(|text| output.write_all(text.as_bytes()))
            })?;
            texts = next_texts?;
        }
        Ok(())
    }
}
