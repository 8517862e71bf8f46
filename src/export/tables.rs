//! `export csv` and `export parquet`: writes each table of a profile to its own file.

use super::cell::Cell;
use super::columns::{TABLES, Table};
use crate::document::csv::{escape_formula, write_csv};
use crate::system::output::{self, OutputKind};
use anyhow::Result;
use ck_build_profile::profile::Profile;
use rayon::prelude::*;
use std::path::{Path, PathBuf};

#[derive(Clone, Copy)]
pub enum Format {
    Csv,
    Parquet,
}

pub fn list_table_names() -> impl Iterator<Item = &'static str> {
    TABLES.iter().map(|table| table.name)
}

/// Writes the tables named in `selected_names`, or all if it is empty, and returns the paths of the files.
pub fn write_tables(
    profile: &Profile,
    format: Format,
    output_directory: &Path,
    selected_names: &[String],
) -> Result<Vec<PathBuf>> {
    let tables: Vec<_> = TABLES
        .iter()
        .filter(|table| selected_names.is_empty() || selected_names.iter().any(|name| name == table.name))
        .collect();
    let get_path = |name: String| {
        if output::is_stdout(output_directory) { output_directory.to_owned() } else { output_directory.join(name) }
    };
    let write_table = |table: &&Table| match format {
        Format::Csv => {
            let path = get_path(format!("{}.csv", table.name));
            write_csv_table(profile, table, &path).map(|()| path)
        }
        Format::Parquet => {
            let path = get_path(format!("{}.parquet", table.name));
            output::write_result(&path, OutputKind::Parquet, |writer| {
                super::parquet::write_parquet(profile, table, writer)
            })
            .map(|()| path)
        }
    };
    tables.par_iter().with_max_len(1).map(write_table).collect()
}

fn write_csv_table(profile: &Profile, table: &Table, path: &Path) -> Result<()> {
    write_csv(path, table.iter_columns().map(|(name, _)| name), |csv| {
        (table.emit_rows)(profile, &mut |row| {
            for cell in row {
                match *cell {
                    Cell::Text(text) => csv.write_field(&*escape_formula(text))?,
                    Cell::Number(number) => csv.write_field(number.to_string())?,
                    Cell::Null => csv.write_field("")?,
                }
            }
            Ok(csv.write_record(None::<&[u8]>)?)
        })
    })
}
