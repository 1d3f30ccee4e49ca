//! Reads one event's object into its fields.

use super::decimal;
use super::layout::{Layout, Literal, Slot, StepId};
use super::lexer::{Fault, Lexed, Lexer, Within};
use crate::model::{ArgValue, Nanos, Shape, Strings, Sym, Trace};

#[derive(Default)]
pub struct Event {
    pub phase: Option<ArgValue>,
    pub category: Option<ArgValue>,
    pub name: Option<ArgValue>,
    pub process: Option<ArgValue>,
    pub thread: Option<ArgValue>,
    pub flow_id: Option<ArgValue>,
    pub time: Option<Nanos>,
    pub duration: Option<Nanos>,
    /// `None` with no arguments.
    pub shape: Option<Shape>,
    pub values: Vec<ArgValue>,
}

#[derive(Default)]
pub struct Scanner {
    layout: Layout,
    event: Event,
}

/// Past this, the layout is forgotten and learnt anew, so that endless new keys cannot fill memory.
const MOST_STEPS: usize = 200_000;
/// The longest text worth remembering for comparison.
const LONGEST_LITERAL: usize = 64;

#[inline(always)]
fn ends_value(byte: Option<&u8>) -> bool {
    matches!(byte, Some(b',' | b'}' | b'\n' | b'\r'))
}

impl Scanner {
    /// The lexer is at the event's opening brace.
    #[inline]
    pub fn event(&mut self, lexer: &mut Lexer<'_>, trace: &mut Trace) -> Lexed<&Event> {
        if self.layout.steps.len() > MOST_STEPS {
            self.layout = Layout::default();
        }
        let mut values = std::mem::take(&mut self.event.values);
        values.clear();
        self.event = Event { values, ..Event::default() };
        lexer.repaired = false;
        lexer.at += 1;
        let strings = &mut trace.strings;
        let mut step = Layout::start();
        loop {
            step = match self.layout.guess(step, lexer.rest()) {
                Some((next, length)) => {
                    lexer.at += length;
                    next
                }
                None => self.read_step(step, lexer, strings)?,
            };
            match self.layout.steps[step].slot {
                Slot::Arg(_) => {
                    let value = self.value(step, lexer, strings)?;
                    self.event.values.push(value);
                }
                Slot::Phase => self.event.phase = Some(self.value(step, lexer, strings)?),
                Slot::Category => self.event.category = Some(self.value(step, lexer, strings)?),
                Slot::Process => self.event.process = Some(self.value(step, lexer, strings)?),
                Slot::Thread => self.event.thread = Some(self.value(step, lexer, strings)?),
                Slot::FlowId => self.event.flow_id = Some(self.value(step, lexer, strings)?),
                Slot::Name => self.event.name = Some(read_value(lexer, strings)?),
                Slot::Time => self.event.time = time(lexer)?,
                Slot::Duration => self.event.duration = time(lexer)?,
                Slot::Ignored => drop(self.value(step, lexer, strings)?),
                Slot::Start | Slot::ArgsOpen | Slot::ArgsClose => {}
                Slot::End => break,
            }
        }
        if !self.event.values.is_empty() {
            if self.layout.steps[step].shape.is_none() {
                self.layout.steps[step].shape = Some(trace.args.shape(&self.layout.arg_keys(step)));
            }
            self.event.shape = self.layout.steps[step].shape;
        }
        Ok(&self.event)
    }

    /// Reads up to the next value the slow way, and remembers the text for next time.
    #[cold]
    fn read_step(&mut self, step: StepId, lexer: &mut Lexer<'_>, strings: &mut Strings) -> Lexed<StepId> {
        let (start, repaired_before) = (lexer.at, std::mem::take(&mut lexer.repaired));
        let from = &self.layout.steps[step];
        let slot = match (lexer.next_key(matches!(from.slot, Slot::Start | Slot::ArgsOpen))?, from.in_args) {
            (None, true) => Slot::ArgsClose,
            (None, false) => Slot::End,
            (Some(key), true) => Slot::Arg(strings.intern(&lexer.decode(key))),
            (Some(b"ph"), _) => Slot::Phase,
            (Some(b"cat"), _) => Slot::Category,
            (Some(b"name"), _) => Slot::Name,
            (Some(b"pid"), _) => Slot::Process,
            (Some(b"tid"), _) => Slot::Thread,
            (Some(b"ts"), _) => Slot::Time,
            (Some(b"dur"), _) => Slot::Duration,
            (Some(b"id"), _) => Slot::FlowId,
            (Some(b"args"), _) if lexer.peek() == Some(b'{') => {
                lexer.at += 1;
                Slot::ArgsOpen
            }
            (Some(b"args"), _) => {
                // Its text is the start of the usual one, so it must not be remembered.
                lexer.repaired |= repaired_before;
                return Ok(self.layout.learn(step, Slot::Ignored, None));
            }
            (Some(_), _) => Slot::Ignored,
        };
        let literal = &lexer.text[start..lexer.at];
        let worth_keeping = !lexer.repaired && literal.len() <= LONGEST_LITERAL;
        lexer.repaired |= repaired_before;
        Ok(self.layout.learn(step, slot, worth_keeping.then_some(literal)))
    }

    /// Most values are small integers, or the same as last time.
    #[inline(always)]
    fn value(&mut self, step: StepId, lexer: &mut Lexer<'_>, strings: &mut Strings) -> Lexed<ArgValue> {
        let rest = lexer.rest();
        if rest.first().is_some_and(u8::is_ascii_digit) {
            let (number, length) = decimal::digits(rest);
            if ends_value(rest.get(length)) {
                lexer.at += length;
                return Ok(ArgValue::Int(number as i64));
            }
        }
        if let Some((literal, value)) = &self.layout.steps[step].last_value
            && literal.begins(rest)
        {
            lexer.at += literal.len() - FOLLOWING;
            return Ok(*value);
        }
        self.new_value(step, lexer, strings)
    }

    fn new_value(&mut self, step: StepId, lexer: &mut Lexer<'_>, strings: &mut Strings) -> Lexed<ArgValue> {
        let (start, repaired_before) = (lexer.at, std::mem::take(&mut lexer.repaired));
        let value = read_value(lexer, strings)?;
        if let Some(text) = lexer.text.get(start..lexer.at + FOLLOWING)
            && !lexer.repaired
            && text.len() <= LONGEST_LITERAL
        {
            let last = self.layout.steps[step].last_value.get_or_insert_with(|| (Literal::default(), value));
            last.0.set(text);
            last.1 = value;
        }
        lexer.repaired |= repaired_before;
        Ok(value)
    }
}

/// A remembered value includes this many bytes after it, which show that it ended there.
const FOLLOWING: usize = 4;

#[inline]
fn intern<'a>(raw: &'a [u8], lexer: &mut Lexer<'a>, strings: &mut Strings) -> Sym {
    strings.find_plain(raw).unwrap_or_else(|| strings.intern(&lexer.decode(raw)))
}

#[inline]
fn read_value(lexer: &mut Lexer<'_>, strings: &mut Strings) -> Lexed<ArgValue> {
    if lexer.peek() == Some(b'"') || lexer.visible()? == b'"' {
        let raw = lexer.string(Within::Object)?;
        return Ok(ArgValue::Text(intern(raw, lexer, strings)));
    }
    let repaired_before = std::mem::take(&mut lexer.repaired);
    let raw = lexer.value(Within::Object, 0)?;
    let is_integer = raw.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'-'));
    let number = is_integer.then(|| std::str::from_utf8(raw).ok()?.parse().ok()).flatten();
    let value = number.map(ArgValue::Int).unwrap_or_else(|| {
        let text = strings.find(raw).unwrap_or_else(|| strings.intern(&String::from_utf8_lossy(raw)));
        if lexer.repaired { ArgValue::Text(text) } else { ArgValue::Json(text) }
    });
    lexer.repaired |= repaired_before;
    Ok(value)
}

#[inline(always)]
fn time(lexer: &mut Lexer<'_>) -> Result<Option<Nanos>, Fault> {
    let rest = lexer.rest();
    if let Some((time, length)) = decimal::common_micros(rest)
        && ends_value(rest.get(length))
    {
        lexer.at += length;
        return Ok(Some(time));
    }
    lexer.visible()?;
    Ok(decimal::micros(lexer.value(Within::Object, 0)?))
}
