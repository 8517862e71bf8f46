//! Writes one exported table as a Parquet file.

use super::cell::Cell;
use super::columns::{SCHEMA_VERSION, Table};
use anyhow::Result;
use ck_build_profile::profile::Profile;
use parquet::basic::{Compression, ZstdLevel};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::ByteArray;
use parquet::file::metadata::KeyValue;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use std::io::Write;

/// A row group is buffered in memory until it reaches this size.
const ROW_GROUP_BYTES: usize = 16 << 20;

#[derive(Default)]
struct ColumnBuffer {
    /// Parquet's definition levels: 1 for a row that has a value, and 0 for null.
    definition_levels: Vec<i16>,
    numbers: Vec<i64>,
    /// All text values, concatenated. `text_ends` holds the end offset of each.
    text: Vec<u8>,
    text_ends: Vec<usize>,
}

pub(super) fn write_parquet(profile: &Profile, table: &Table, output: &mut dyn Write) -> Result<()> {
    let declare_field = |(name, is_number)| match is_number {
        true => format!("optional int64 {name};"),
        false => format!("optional binary {name} (STRING);"),
    };
    let schema =
        format!("message {} {{ {} }}", table.name, table.iter_columns().map(declare_field).collect::<String>());
    let properties = WriterProperties::builder()
        .set_compression(Compression::ZSTD(ZstdLevel::default()))
        .set_key_value_metadata(Some(vec![KeyValue::new("schema_version".into(), SCHEMA_VERSION.to_string())]));
    let schema = parquet::schema::parser::parse_message_type(&schema)?;
    // `SerializedFileWriter` needs a `Send` writer, which `output` is not, so it writes to a buffer.
    let mut file = SerializedFileWriter::new(Vec::new(), schema.into(), properties.build().into())?;
    let mut columns: Vec<ColumnBuffer> = table.iter_columns().map(|_| ColumnBuffer::default()).collect();
    let mut buffered_bytes = 0;
    (table.emit_rows)(profile, &mut |row| {
        buffered_bytes += columns.iter_mut().zip(row).map(|(column, cell)| column.push_cell(cell)).sum::<usize>();
        if buffered_bytes >= ROW_GROUP_BYTES {
            buffered_bytes = 0;
            write_row_group(&mut file, &mut columns)?;
            output.write_all(&std::mem::take(file.inner_mut()))?;
        }
        Ok(())
    })?;
    if buffered_bytes > 0 {
        write_row_group(&mut file, &mut columns)?;
    }
    Ok(output.write_all(&file.into_inner()?)?)
}

impl ColumnBuffer {
    /// Appends `cell`, and returns the approximate number of bytes that it occupies.
    fn push_cell(&mut self, cell: &Cell) -> usize {
        self.definition_levels.push(i16::from(!matches!(cell, Cell::Null)));
        match *cell {
            Cell::Text(text) => {
                self.text.extend(text.as_bytes());
                self.text_ends.push(self.text.len());
                return text.len() + 10;
            }
            Cell::Number(number) => self.numbers.push(number.try_into().unwrap_or(i64::MAX)),
            Cell::Null => {}
        }
        10
    }
}

fn write_row_group(file: &mut SerializedFileWriter<Vec<u8>>, columns: &mut [ColumnBuffer]) -> Result<()> {
    let mut group = file.next_row_group()?;
    for ColumnBuffer { definition_levels, numbers, text, text_ends } in columns.iter_mut().map(std::mem::take) {
        let mut column = group.next_column()?.expect("the schema has one column per buffer");
        match column.untyped() {
            ColumnWriter::ByteArrayColumnWriter(writer) => {
                let concatenated = ByteArray::from(text);
                let starts = [0].into_iter().chain(text_ends.iter().copied());
                let texts: Vec<_> =
                    starts.zip(&text_ends).map(|(start, end)| concatenated.slice(start, end - start)).collect();
                writer.write_batch(&texts, Some(&definition_levels), None)?
            }
            ColumnWriter::Int64ColumnWriter(writer) => writer.write_batch(&numbers, Some(&definition_levels), None)?,
            _ => unreachable!("the schema has only text and integer columns"),
        };
        column.close()?;
    }
    group.close()?;
    Ok(())
}
