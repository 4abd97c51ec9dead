//! The parts of a URL that may be credentials: its login, its conda token and its query.

use url::Url;

/// Over HTTP a name alone is often a token. Over ssh it is only an account.
pub fn has_login(url: &Url) -> bool {
    url.password().is_some() || (is_http(url.scheme()) && !url.username().is_empty())
}

pub fn without_login(url: &Url) -> Url {
    let mut bare = url.clone();
    // These fail only for URLs that cannot hold a login.
    let _ = bare.set_password(None);
    let _ = bare.set_username("");
    bare
}

/// The `/t/TOKEN` of a private conda channel's URL.
pub fn conda_token(url: &Url) -> Option<&str> {
    token_in(url.path()).filter(|_| is_http(url.scheme()))
}

/// Stars out the credentials of every URL in `text`, however malformed. Columns stay where they are.
pub fn hide(text: &str) -> String {
    let mut pieces = text.split("://");
    let mut shown = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_http = is_http(&shown);
        let (word, after) = piece.split_at(piece.find(char::is_whitespace).unwrap_or(piece.len()));
        let (login, rest) = word.split_at(login_length(word, is_http));
        let (rest, closing) = rest.split_at(rest.find(['"', '\'', '`']).unwrap_or(rest.len()));
        let rest = if is_http { hide_token_and_query(rest) } else { rest.into() };
        shown.extend(["://", &stars(login), &rest, closing, after]);
    }
    shown
}

/// Also true of `git+https`, and of any text that ends in the scheme.
fn is_http(scheme: &str) -> bool {
    let scheme = scheme.rsplit(|c: char| !c.is_ascii_alphabetic()).next().unwrap_or_default();
    ["http", "https"].iter().any(|known| scheme.eq_ignore_ascii_case(known))
}

/// Of what follows `://`.
fn login_length(address: &str, is_http: bool) -> usize {
    let authority = address.split('/').next().unwrap_or_default();
    if let Some((login, _)) = authority.rsplit_once('@') {
        return if is_http || login.contains(':') { login.len() } else { 0 };
    }
    // What stands where a port belongs, and is none, is a password with an unescaped `/`.
    let port = authority.split_once(':').filter(|_| !authority.starts_with('['));
    let is_password = port.is_some_and(|(_, port)| port.parse::<u16>().is_err());
    address.rfind('@').filter(|_| is_password).unwrap_or(0)
}

fn hide_token_and_query(address: &str) -> String {
    let (path, query) = address.split_at(address.find('?').map_or(address.len(), |at| at + 1));
    let path = match token_in(path) {
        Some(token) => path.replacen(token, &format!("/t/{}", stars(&token["/t/".len()..])), 1),
        None => path.into(),
    };
    // Punctuation at the end belongs to the sentence.
    let signature = query.trim_end_matches([':', ',', '.', ';', ')']);
    path + &stars(signature) + &query[signature.len()..]
}

fn token_in(path: &str) -> Option<&str> {
    let from_marker = &path[path.find("/t/")?..];
    let length = from_marker["/t/".len()..].split(['/', '?']).next()?.len();
    (length > 0).then(|| &from_marker[.."/t/".len() + length])
}

fn stars(text: &str) -> String {
    "*".repeat(text.chars().count())
}

#[cfg(test)]
mod tests {
    use super::hide;

    #[test]
    fn credentials_are_hidden_wherever_they_stand() {
        for (text, shown) in [
            ("get https://me:p@ss@h/a now", "get https://*******@h/a now"),
            ("'git+HTTPS://token@h/r@v1'", "'git+HTTPS://*****@h/r@v1'"),
            ("http://me:a/b'c@h/", "http://********@h/"),
            ("socks5://me:pw@h", "socks5://*****@h"),
            ("`http://h/t/tk/c?sig=é`?", "`http://h/t/**/c?*****`?"),
            ("http://a@h?b: http://c@h", "http://*@h?*: http://*@h"),
        ] {
            assert_eq!(hide(text), shown);
            assert_eq!(hide(shown), shown);
        }
    }

    #[test]
    fn other_text_is_left_alone() {
        for text in
            ["ssh://git@h/r@v1", "http://h:80/r@v1", "http://[::1]/r@v", "file:///t/a", "://"]
        {
            assert_eq!(hide(text), text);
        }
    }
}
