//! Reads one event's object into its fields.

use super::decimal;
use super::layout::{Layout, Literal, Slot, Step, StepId};
use super::lexer::{Lexed, Lexer, Within};
use crate::model::{ArgStore, ArgValue, Nanos, Shape, Strings, Sym};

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
const MAX_STEPS: usize = 50_000;

#[inline(always)]
fn ends_value(byte: Option<&u8>) -> bool {
    matches!(byte, Some(b',' | b'}' | b'\n' | b'\r'))
}

impl Scanner {
    /// The lexer is at the event's opening brace.
    #[inline(always)]
    pub fn event(
        &mut self,
        lexer: &mut Lexer<'_>,
        strings: &mut Strings,
        args: &mut ArgStore,
    ) -> Lexed<&Event> {
        if self.layout.steps.len() > MAX_STEPS {
            self.layout = Layout::default();
        }
        let mut values = std::mem::take(&mut self.event.values);
        values.clear();
        self.event = Event { values, ..Event::default() };
        lexer.repaired = false;
        lexer.at += 1;
        let (layout, event) = (&mut self.layout, &mut self.event);
        let mut id = Layout::start();
        let mut step = &mut layout.steps[id];
        // Kept out of the lexer, so that it can stay in a register.
        let mut rest = lexer.rest();
        loop {
            id = match step.guess(rest) {
                Some((next, length)) => {
                    rest = &rest[length..];
                    next
                }
                None => slowly(&mut rest, lexer, |lexer| read_step(layout, id, lexer, strings))?,
            };
            step = &mut layout.steps[id];
            match step.slot {
                Slot::Arg(_) => event.values.push(value(step, &mut rest, lexer, strings)?),
                Slot::Phase => event.phase = Some(value(step, &mut rest, lexer, strings)?),
                Slot::Category => event.category = Some(value(step, &mut rest, lexer, strings)?),
                Slot::Process => event.process = Some(value(step, &mut rest, lexer, strings)?),
                Slot::Thread => event.thread = Some(value(step, &mut rest, lexer, strings)?),
                Slot::FlowId => event.flow_id = Some(value(step, &mut rest, lexer, strings)?),
                Slot::Ignored => drop(value(step, &mut rest, lexer, strings)?),
                Slot::Name => {
                    event.name = Some(slowly(&mut rest, lexer, |lexer| read_value(lexer, strings))?)
                }
                Slot::Time => event.time = time(&mut rest, lexer)?,
                Slot::Duration => event.duration = time(&mut rest, lexer)?,
                Slot::Start | Slot::ArgsOpen | Slot::ArgsClose => {}
                Slot::End => break,
            }
        }
        lexer.at = lexer.text.len() - rest.len();
        if !event.values.is_empty() {
            if layout.steps[id].shape.is_none() {
                layout.steps[id].shape = Some(args.shape(&layout.arg_keys(id)));
            }
            event.shape = layout.steps[id].shape;
        }
        Ok(event)
    }
}

/// Reads up to the next value the slow way, and remembers the text for next time.
#[cold]
fn read_step(
    layout: &mut Layout,
    step: StepId,
    lexer: &mut Lexer<'_>,
    strings: &mut Strings,
) -> Lexed<StepId> {
    let (start, repaired_before) = (lexer.at, std::mem::take(&mut lexer.repaired));
    let from = &layout.steps[step];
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
            return Ok(layout.learn(step, Slot::Ignored, None));
        }
        (Some(_), _) => Slot::Ignored,
    };
    let literal = Literal::new(&lexer.text[start..lexer.at]).filter(|_| !lexer.repaired);
    lexer.repaired |= repaired_before;
    Ok(layout.learn(step, slot, literal))
}

/// Has the lexer read from the start of `rest`, and moves `rest` past what it read.
#[inline(always)]
fn slowly<'a, T>(
    rest: &mut &'a [u8],
    lexer: &mut Lexer<'a>,
    read: impl FnOnce(&mut Lexer<'a>) -> Lexed<T>,
) -> Lexed<T> {
    lexer.at = lexer.text.len() - rest.len();
    let value = read(lexer)?;
    *rest = lexer.rest();
    Ok(value)
}

/// Most values are small integers, or the same as last time.
#[inline(always)]
fn value<'a>(
    step: &mut Step,
    rest: &mut &'a [u8],
    lexer: &mut Lexer<'a>,
    strings: &mut Strings,
) -> Lexed<ArgValue> {
    if rest.first().is_some_and(u8::is_ascii_digit) {
        let (number, length) = decimal::digits(rest);
        if ends_value(rest.get(length)) {
            *rest = &rest[length..];
            return Ok(ArgValue::Int(number as i64));
        }
    }
    let (literal, last) = &step.last_value;
    if literal.begins(rest) {
        *rest = &rest[literal.len() - FOLLOWING..];
        return Ok(*last);
    }
    slowly(rest, lexer, |lexer| new_value(step, lexer, strings))
}

#[inline(never)]
fn new_value(step: &mut Step, lexer: &mut Lexer<'_>, strings: &mut Strings) -> Lexed<ArgValue> {
    let (start, repaired_before) = (lexer.at, std::mem::take(&mut lexer.repaired));
    let value = read_value(lexer, strings)?;
    let literal = lexer.text.get(start..lexer.at + FOLLOWING).and_then(Literal::new);
    if let (Some(literal), false) = (literal, lexer.repaired) {
        step.last_value = (literal, value);
    }
    lexer.repaired |= repaired_before;
    Ok(value)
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
fn time<'a>(rest: &mut &'a [u8], lexer: &mut Lexer<'a>) -> Lexed<Option<Nanos>> {
    if let Some((time, length)) = decimal::common_micros(rest)
        && ends_value(rest.get(length))
    {
        *rest = &rest[length..];
        return Ok(Some(time));
    }
    slowly(rest, lexer, |lexer| {
        lexer.visible()?;
        Ok(decimal::micros(lexer.value(Within::Object, 0)?))
    })
}
