#[derive(Debug, Clone, Copy, PartialEq, PartialOrd)]
pub enum Level {
    Debug,
    Info,
    Warn,
    Error,
}

pub fn parse_level(text: &str) -> Option<Level> {
    match text {
        "debug" => Some(Level::Debug),
        "info" => Some(Level::Info),
        "warn" => Some(Level::Warn),
        "error" => Some(Level::Error),
        _ => None,
    }
}

/// One line, whatever the message holds.
pub fn format_line(level: Level, message: &str) -> String {
    let message = message.replace('\n', "\\n");
    format!("[{level:?}] {message}")
}

/// At most `limit` characters.
pub fn truncate(message: &str, limit: usize) -> String {
    message.chars().take(limit).collect()
}
