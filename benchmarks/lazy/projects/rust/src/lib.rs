//! Formats log lines and rotates log files.

pub mod line;
pub mod rotate;
pub mod size;
