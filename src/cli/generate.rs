//! `adxflow generate`: files that are made from the command line's and the config's own definitions.

use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap_complete::Shell;

use super::Exit;
use crate::config::{Product, describe};

/// Make shell completions, man pages, a description of the config, or a copy of a product
#[derive(clap::Args)]
#[command(after_help = "Examples:
  adxflow generate completions bash
  adxflow generate config-schema > adxflow.schema.json")]
pub struct Args {
    #[command(subcommand)]
    file: File,
}

#[derive(clap::Subcommand)]
enum File {
    /// Print a shell's completion script
    #[command(after_help = "Examples:
  adxflow generate completions bash > ~/.local/share/bash-completion/completions/adxflow
  adxflow generate completions fish > ~/.config/fish/completions/adxflow.fish")]
    Completions {
        /// The shell that is to read it
        shell: Shell,
    },
    /// Write a man page for each command
    #[command(after_help = "Example:\n  adxflow generate man ~/.local/share/man/man1")]
    Man {
        /// The folder for the pages, which is made if it is missing
        #[arg(value_name = "DIR")]
        #[arg(value_parser = crate::cli::inputs::folder_parser())]
        folder: PathBuf,
    },
    /// Print a JSON Schema of the config, for editors
    #[command(after_help = "Example:\n  adxflow generate config-schema > adxflow.schema.json")]
    ConfigSchema,
    /// Print every key of the config, in Markdown
    #[command(after_help = "Example:\n  adxflow generate config-reference | less")]
    ConfigReference,
    /// Print a built-in product as blocks of a config, to copy and change
    #[command(after_help = "Examples:\n  adxflow generate product\n  adxflow generate product cisco_asa")]
    Product {
        /// Without it, their names are listed
        name: Option<String>,
    },
}

pub fn run(args: Args, mut command: clap::Command) -> Result<Exit> {
    let mut text = Vec::new();
    match args.file {
        // Into memory, since the generator panics at a closed pipe.
        File::Completions { shell } => {
            clap_complete::generate(shell, &mut command, env!("CARGO_PKG_NAME"), &mut text);
        }
        File::Man { folder } => std::fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(command, &folder))
            .with_context(|| format!("cannot write to {}", folder.display()))?,
        File::ConfigSchema => text = describe::json_schema().into_bytes(),
        File::ConfigReference => text = describe::reference().into_bytes(),
        File::Product { name: Some(name) } => text = Product::print(&name)?.into_bytes(),
        File::Product { name: None } => {
            Product::built_in().iter().try_for_each(|product| writeln!(text, "{}", product.name))?;
        }
    }
    io::stdout().write_all(&text)?;
    Ok(Exit::Done)
}
