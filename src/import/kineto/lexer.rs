//! JSON tokens, with the faults that profilers write: unescaped quotes and backslashes, raw control
//! bytes, bare words and missing values. Valid JSON always reads as the standard says.

use std::borrow::Cow;

use crate::import::limits;

#[derive(Clone, Copy, Debug, PartialEq)]
// As wide as the values that it shares a `Result` with, which keeps those aligned.
#[repr(u64)]
pub enum Fault {
    /// The text ends before the token does.
    Incomplete,
    Malformed,
    TooDeep,
}

/// What follows nearly every name, and settles at a glance that it has ended.
const AFTER_NAME: u64 = u64::from_le_bytes(*b"\", \"pid\"");

pub type Lexed<T> = Result<T, Fault>;

/// What holds a string, which decides what may follow it.
#[derive(Clone, Copy, PartialEq)]
pub enum Within {
    Object,
    List,
}

pub struct Lexer<'a> {
    pub text: &'a [u8],
    pub at: usize,
    /// Something in the current event was not valid JSON.
    pub repaired: bool,
    /// No more text will come.
    last: bool,
}

impl<'a> Lexer<'a> {
    pub fn new(text: &'a [u8], last: bool) -> Self {
        Self { text, at: 0, repaired: false, last }
    }

    #[inline(always)]
    pub fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    #[inline(always)]
    pub fn rest(&self) -> &'a [u8] {
        &self.text[self.at..]
    }

    /// The position and value of the first byte from `at` on that is not white space.
    fn visible_from(&self, at: usize) -> Lexed<(usize, u8)> {
        let rest = self.text[at..].trim_ascii_start();
        Ok((self.text.len() - rest.len(), *rest.first().ok_or(Fault::Incomplete)?))
    }

    /// Moves to the next byte that is not white space, and returns it.
    pub fn visible(&mut self) -> Lexed<u8> {
        let (at, byte) = self.visible_from(self.at)?;
        self.at = at;
        Ok(byte)
    }

    /// Moves past the commas and white space between two events, and returns the next byte.
    #[inline(always)]
    pub fn after_separators(&mut self) -> Option<u8> {
        while self.peek().is_some_and(|byte| byte == b',' || byte.is_ascii_whitespace()) {
            self.at += 1;
        }
        self.peek()
    }

    /// Moves to an object's next value and returns its key, or moves past the object's end.
    pub fn next_key(&mut self, first: bool) -> Lexed<Option<&'a [u8]>> {
        let mut commas = 0;
        while self.visible()? == b',' {
            self.at += 1;
            commas += 1;
        }
        let (key, expected_commas) = match self.visible()? {
            b'}' => (None, 0),
            b'"' => {
                let close = self.key_end(self.at)?.ok_or(Fault::Malformed)?;
                let key = &self.text[self.at + 1..close];
                self.at = self.visible_from(close + 1)?.0;
                (Some(key), usize::from(!first))
            }
            _ => return Err(Fault::Malformed),
        };
        self.at += 1;
        self.repaired |= commas != expected_commas;
        if key.is_some() {
            self.visible()?;
        }
        Ok(key)
    }

    /// The closing quote of the key that opens at `open`, if a colon follows it.
    fn key_end(&self, open: usize) -> Lexed<Option<usize>> {
        let mut at = open + 1;
        loop {
            match self.text.get(at).ok_or(Fault::Incomplete)? {
                b'"' => return Ok((self.visible_from(at + 1)?.1 == b':').then_some(at)),
                b'\\' => at += 2,
                _ => at += 1,
            }
        }
    }

    /// Whether what follows a quote at `quote` is what could follow the end of a string.
    fn closes(&self, quote: usize, within: Within) -> Lexed<bool> {
        let (at, next) = self.visible_from(quote + 1)?;
        Ok(match (next, within) {
            (b',', Within::Object) => match self.visible_from(at + 1)? {
                (key, b'"') => self.key_end(key)?.is_some(),
                (_, next) => next == b'}' || next == b',',
            },
            (b',', Within::List) => b"\"[]{-0123456789tfn".contains(&self.visible_from(at + 1)?.1),
            (b'"', Within::Object) => at > quote + 1 && self.key_end(at)?.is_some(),
            (b'}', Within::Object) | (b']', Within::List) => match self.visible_from(at + 1) {
                Ok((_, next)) => b",}]{".contains(&next),
                Err(_) if self.last => true,
                Err(fault) => return Err(fault),
            },
            _ => false,
        })
    }

    /// Moves past the string that opens here, and returns the bytes between its quotes.
    #[inline]
    pub fn string(&mut self, within: Within) -> Lexed<&'a [u8]> {
        let start = self.at + 1;
        let mut at = start;
        loop {
            let rest = self.text.get(at..).ok_or(Fault::Incomplete)?;
            at += memchr::memchr2(b'"', b'\\', rest).ok_or(Fault::Incomplete)?;
            if self.text[at] == b'\\' {
                at += 1;
                // A Windows path may end in a backslash, which then seems to escape the closing quote.
                let ends_path = match self.text[at..] {
                    [b'"', b',', b' ', b'"', letter, ..] => {
                        letter.is_ascii_alphabetic() && self.closes(at, within)?
                    }
                    _ => false,
                };
                if !ends_path {
                    at += 1;
                    continue;
                }
            } else if self.text[at..].first_chunk().map(|next| u64::from_le_bytes(*next)) != Some(AFTER_NAME)
                && !self.closes(at, within)?
            {
                self.repaired = true;
                at += 1;
                continue;
            }
            self.at = at + 1;
            return Ok(&self.text[start..at]);
        }
    }

    /// The text that a string's bytes stand for.
    pub fn decode(&mut self, raw: &'a [u8]) -> Cow<'a, str> {
        let text = String::from_utf8_lossy(raw);
        self.repaired |= matches!(text, Cow::Owned(_)) || raw.iter().any(|&byte| byte < b' ');
        if !raw.contains(&b'\\') {
            return text;
        }
        // One bad escape shows that nothing was escaped: then `\n` in `C:\new` is no line break.
        serde_json::from_str(&format!("\"{text}\"")).map(Cow::Owned).unwrap_or_else(|_| {
            self.repaired = true;
            text
        })
    }

    /// Moves past the value that starts here, and returns it as written. It may be empty.
    pub fn value(&mut self, within: Within, depth: usize) -> Lexed<&'a [u8]> {
        if depth > limits::NESTING {
            return Err(Fault::TooDeep);
        }
        let start = self.at;
        match self.peek().ok_or(Fault::Incomplete)? {
            b'"' => drop(self.string(within)?),
            b'{' => {
                self.at += 1;
                let mut first = true;
                while self.next_key(std::mem::take(&mut first))?.is_some() {
                    self.value(Within::Object, depth + 1)?;
                }
            }
            b'[' => {
                self.at += 1;
                self.list_items(depth)?;
            }
            _ => return self.word(),
        }
        Ok(&self.text[start..self.at])
    }

    fn list_items(&mut self, depth: usize) -> Lexed<()> {
        loop {
            match self.visible()? {
                b',' => self.at += 1,
                b']' => break,
                b'}' => return Err(Fault::Malformed),
                _ => drop(self.value(Within::List, depth + 1)?),
            }
        }
        self.at += 1;
        Ok(())
    }

    fn word(&mut self) -> Lexed<&'a [u8]> {
        let rest = self.rest();
        let length = rest.iter().position(|byte| matches!(byte, b',' | b'}' | b']' | b'"' | b'\n'));
        let word = rest[..length.ok_or(Fault::Incomplete)?].trim_ascii_end();
        self.at += word.len();
        let is_number = word.last().is_some_and(u8::is_ascii_digit)
            && word.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'.' | b'-' | b'+' | b'e' | b'E'));
        self.repaired |= !is_number && !matches!(word, b"null" | b"true" | b"false");
        Ok(word)
    }
}
