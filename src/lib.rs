//! smolsoup.
