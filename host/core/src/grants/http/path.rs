//! URL paths that every server reads the same way.

use percent_encoding::percent_decode_str;
use url::Url;

/// Adds a path and its query to `base`, unless the path is not plain. An empty path stands for `base` itself.
pub fn append(base: &Url, target: &str) -> Option<Url> {
    let (path, query) = target.split_once('?').map_or((target, None), |(path, query)| (path, Some(query)));
    // Checked as written, since `Url` resolves dot segments and drops tabs without a word.
    if target.contains(|c: char| c == '#' || c.is_control()) || !is_plain(path) {
        return None;
    }
    let mut url = base.clone();
    if !path.is_empty() {
        url.set_path(&format!("{}/{}", base.path().trim_end_matches('/'), path.trim_start_matches('/')));
    }
    url.set_query(query);
    Some(url)
}

/// Whether no way of decoding or tidying the path changes which folders it goes through.
pub fn is_plain(path: &str) -> bool {
    !path.contains("//") && path.split('/').all(|segment| segment.is_empty() || is_plain_segment(segment))
}

fn is_plain_segment(segment: &str) -> bool {
    let Ok(decoded) = percent_decode_str(segment).decode_utf8() else { return false };
    let encoded_twice = percent_decode_str(&decoded).ne(decoded.bytes());
    // Servlet containers drop what follows a semicolon, and Windows drops trailing spaces.
    let only_dots = decoded.chars().take_while(|&c| c != ';').all(|c| c == '.' || c == ' ');
    !(encoded_twice || only_dots || decoded.contains(|c: char| c == '/' || c == '\\' || c.is_control()))
}

/// Whether `path` is `root` or below it, by whole segments.
pub fn is_under(path: &str, root: &str) -> bool {
    path.strip_prefix(root.trim_end_matches('/')).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
