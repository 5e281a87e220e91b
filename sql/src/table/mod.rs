//! A soup as rows and columns. SQL sees it so, and so do the command's CSV files and tables.

mod column;
mod json;
mod origin;
mod survey;

mod layout;
mod storing;

mod rows;

pub use self::column::Column;
pub(crate) use self::column::Style;
pub use self::layout::{DistinctNames, Table};
pub(crate) use self::origin::{Link, Origin, OriginColumn, OriginTarget, ReferencedKey};
pub use self::rows::OnConflict;
pub(crate) use self::storing::exact_number;
pub use self::survey::{Seen, ValueType, survey};
pub use crate::tokens::quoted_name;
