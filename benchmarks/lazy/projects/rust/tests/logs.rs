use logkit::line::{self, Level};
use logkit::rotate::{self, LogFile};

fn file(name: &str, bytes: u64, age_days: u32) -> LogFile {
    LogFile { name: name.into(), bytes, age_days, open: false }
}

#[test]
fn reads_levels() {
    assert_eq!(line::parse_level("warn"), Some(Level::Warn));
    assert_eq!(line::parse_level("loud"), None);
}

#[test]
fn formats_a_line() {
    assert_eq!(line::format_line(Level::Info, "started"), "[Info] started");
}

#[test]
fn cuts_by_characters() {
    assert_eq!(line::truncate("größer", 3).chars().count(), 3);
}

#[test]
fn rotates_a_full_file() {
    assert!(rotate::should_rotate(&file("a", 100, 0), 100));
    assert!(!rotate::should_rotate(&file("a", 99, 0), 100));
}

#[test]
fn old_files_expire() {
    assert_eq!(rotate::expired(&[file("a", 1, 7), file("b", 1, 8)], 7), ["b"]);
}
