//! Running the browser on the terminal, which is put back as it was however the browser ends.

use std::io::{self, IsTerminal};
use std::time::Duration;

use anyhow::{Result, ensure};
use ratatui::crossterm::event::{self, Event};
use ratatui::crossterm::{cursor, execute};
use signal_hook::consts::signal;

use super::browser::Browser;
use crate::interrupt;

/// How often to look for a new commit while no key is pressed.
const FOLLOW_INTERVAL: Duration = Duration::from_millis(100);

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
        while !event::poll(FOLLOW_INTERVAL)? && !browser.follow() {}
        if event::poll(Duration::ZERO)?
            && let Event::Key(key) = event::read()?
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
