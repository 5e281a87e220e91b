//! Running the browser on the terminal, which is put back as it was however the browser ends.

use std::io::{self, IsTerminal};

use anyhow::{Result, ensure};
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::{cursor, execute};
use signal_hook::consts::signal;

use super::browser::Browser;
use crate::interrupt;

const SIGNALS: &[std::ffi::c_int] = &[
    signal::SIGINT,
    signal::SIGTERM,
    #[cfg(unix)]
    signal::SIGHUP,
    #[cfg(unix)]
    signal::SIGQUIT,
];

pub fn interact(mut browser: Browser) -> Result<()> {
    ensure!(
        io::stdout().is_terminal(),
        "`browse` needs a terminal. In a pipe, use `smolsoup dump`."
    );
    interrupt::catch(SIGNALS, || {
        // Held to the end, so that no frame is drawn on the restored screen.
        let screen = io::stdout().lock();
        restore();
        screen
    })?;
    let _restorer = Restorer;
    // This also restores the terminal before a panic's message is printed.
    let mut terminal = ratatui::try_init()?;
    while !browser.has_quit {
        terminal.draw(|frame| browser.draw(frame))?;
        if let Event::Key(key) = event::read()?
            && !key.is_release()
        {
            browser.press(key);
        }
    }
    Ok(())
}

struct Restorer;

impl Drop for Restorer {
    fn drop(&mut self) {
        restore();
    }
}

/// A failure means that the terminal is gone.
fn restore() {
    let _ = ratatui::try_restore();
    let _ = execute!(io::stdout(), cursor::Show);
}
