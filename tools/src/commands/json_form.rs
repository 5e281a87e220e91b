//! The `--typed` option, which chooses how JSON stands for the values that it lacks.

use std::io::Write;

use smolsoup::{Dialect, OwnedValue, Value};

#[derive(clap::Args)]
pub struct JsonForm {
    /// Use the typed JSON form, in which {"$ref":"people/17"} is a reference and not a dict
    #[arg(long)]
    pub typed: bool,
}

impl JsonForm {
    pub fn dialect(&self) -> Dialect {
        if self.typed { Dialect::Typed } else { Dialect::Plain }
    }

    pub fn write_owned(&self, value: &OwnedValue, out: &mut impl Write) -> anyhow::Result<()> {
        self.dialect().write(value, &mut *out)?;
        Ok(out.write_all(b"\n")?)
    }

    pub fn write_line(&self, value: Value<'_>, out: &mut impl Write) -> smolsoup::Result<()> {
        value.write_json(self.dialect(), &mut *out)?;
        Ok(out.write_all(b"\n")?)
    }
}
