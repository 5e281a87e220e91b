//! The page manager.
