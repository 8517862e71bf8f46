//! `merge`: merges profiles into one.

use super::exit::Exit;
use crate::document::format_quantity;
use anyhow::Result;
use ck_build_profile::profile::Profile;
use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Args {
    /// The profiles to merge
    #[arg(required = true, value_name = "PROFILE")]
    profiles: Vec<PathBuf>,
    /// Output file for the merged profile
    #[arg(long, value_name = "FILE")]
    save: PathBuf,
}

pub fn run_merge(args: Args) -> Result<Exit> {
    let profiles = args.profiles.iter().map(|path| Profile::open(path)).collect::<Result<Vec<_>>>()?;
    let merged = crate::input::merge_profiles(&profiles)?;
    drop(profiles);
    crate::system::output::save_requested_profile(&merged, &args.save)?;
    if let Some((_, shard_count)) = merged.provenance.shards.first() {
        log_warning!("the merged profile holds only {} of {shard_count} shards", merged.provenance.shards.len());
    }
    let (units, profiles) =
        (format_quantity(merged.units.len(), "unit"), format_quantity(args.profiles.len(), "profile"));
    log_info!("Merged {units} from {profiles} into {}", args.save.display());
    Ok(Exit::Done)
}
