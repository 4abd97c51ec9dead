//! Keeps text as text in a POSIX shell.

/// Returns one word that a shell expands to exactly `text`.
pub fn quote(text: &str) -> String {
    let plain = |c: char| c.is_ascii_alphanumeric() || "+,-./:@_".contains(c);
    if !text.is_empty() && text.chars().all(plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    #[test]
    fn sh_reads_back_what_was_quoted() {
        for text in ["", "a b", "it's", "$(x) `y` \\", "~", "a=b", "*", "两\n行", "-n"] {
            let script = format!("printf %s {}", super::quote(text));
            let output = Command::new("sh").args(["-c", &script]).output().unwrap();
            assert_eq!(output.stdout, text.as_bytes());
        }
    }
}
