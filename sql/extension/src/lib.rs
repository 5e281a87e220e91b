//! The entry point by which SQLite loads `smolsoup-sql` as an extension.

use std::ffi::{c_char, c_int};
use std::mem::{MaybeUninit, offset_of};

use rusqlite::{Connection, ffi};

/// The first release with all the calls that the extension makes.
const OLDEST_RELEASE: c_int = 3_038_000;
/// How much of SQLite's table of functions that release has.
const OLDEST_TABLE_BYTES: usize = offset_of!(ffi::sqlite3_api_routines, deserialize);

/// # Safety
/// Only SQLite calls it, with an open connection and its own table of functions.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn sqlite3_smolsoup_init(
    db: *mut ffi::sqlite3,
    message: *mut *mut c_char,
    functions: *mut ffi::sqlite3_api_routines,
) -> c_int {
    // SAFETY: every release has this function in its table.
    let release = unsafe { (*functions).libversion_number.map_or(0, |ask| ask()) };
    let mut padded = MaybeUninit::<ffi::sqlite3_api_routines>::zeroed();
    let mut functions = functions;
    // rusqlite refuses a release before that of its headers, and such are still in Debian 12 and Ubuntu 24.04. So it is
    // given a table of the length that it expects, with no function in the places that the host may lack.
    if (OLDEST_RELEASE..ffi::SQLITE_VERSION_NUMBER).contains(&release) {
        // SAFETY: the host's table is at least that long, and zero is a valid value for each of the other fields.
        unsafe {
            functions
                .cast::<u8>()
                .copy_to_nonoverlapping(padded.as_mut_ptr().cast(), OLDEST_TABLE_BYTES);
            padded.assume_init_mut().libversion_number = Some(release_of_headers);
        }
        functions = padded.as_mut_ptr();
    }
    // SAFETY: the arguments are SQLite's, and rusqlite copies what it needs from the table.
    unsafe { Connection::extension_init2(db, message, functions, register) }
}

extern "C" fn release_of_headers() -> c_int {
    ffi::SQLITE_VERSION_NUMBER
}

/// The library stays loaded, since a store may have a thread of its own.
fn register(connection: Connection) -> rusqlite::Result<bool> {
    smolsoup_sql::register(&connection)?;
    Ok(true)
}
