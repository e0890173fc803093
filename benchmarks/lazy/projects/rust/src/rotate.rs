#[derive(Debug, Clone, PartialEq)]
pub struct LogFile {
    pub name: String,
    pub bytes: u64,
    pub age_days: u32,
    pub open: bool,
}

pub fn should_rotate(file: &LogFile, max_bytes: u64) -> bool {
    file.bytes >= max_bytes
}

/// The names of the files to delete. One that is still open is never among them.
pub fn expired(files: &[LogFile], keep_days: u32) -> Vec<String> {
    files
        .iter()
        .filter(|file| !file.open)
        .filter(|file| file.age_days > keep_days)
        .map(|file| file.name.clone())
        .collect()
}
