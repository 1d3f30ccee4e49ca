//! The canvas, with the stylesheet's colours and font.

use std::borrow::Cow;
use std::cell::Cell;

use wasm_bindgen::JsCast;
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement};

use crate::protocol::Tone;
use crate::ui::dom;

/// Left, top, width and height.
pub type Box2 = [f64; 4];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Colour(pub [u8; 3]);

impl Colour {
    /// Reads what `getComputedStyle` writes: `rgb(1, 2, 3)`.
    fn parse(text: &str) -> Self {
        let mut numbers = text.split(['(', ',', ')']).filter_map(|part| part.trim().parse().ok());
        Self([(); 3].map(|()| numbers.next().unwrap_or(128)))
    }

    /// `share` parts in 256 of the way to `other`.
    #[inline]
    pub fn towards(self, other: Self, share: u32) -> Self {
        let mix = |channel: usize| {
            ((u32::from(self.0[channel]) * (256 - share) + u32::from(other.0[channel]) * share) >> 8) as u8
        };
        Self([mix(0), mix(1), mix(2)])
    }

    /// Black or white, whichever reads better on it.
    pub fn ink(self) -> Self {
        let [red, green, blue] = self.0.map(|channel| (f64::from(channel) / 255.0).powi(2));
        Self(if 0.2126 * red + 0.7152 * green + 0.0722 * blue > 0.23 { [16, 18, 22] } else { [255; 3] })
    }

    fn css(self) -> String {
        let [red, green, blue] = self.0;
        format!("#{red:02x}{green:02x}{blue:02x}")
    }
}

pub struct Colours {
    pub panel: Colour,
    pub sunken: Colour,
    pub text: Colour,
    pub muted: Colour,
    pub line: Colour,
    pub line_strong: Colour,
    pub accent: Colour,
    pub path: Colour,
    tones: Vec<Colour>,
}

impl Colours {
    /// Has the browser work each variable out, as the colour of `canvas`.
    fn of(canvas: &HtmlCanvasElement) -> Option<Self> {
        let computed = dom::window().get_computed_style(canvas).ok()??;
        let read = |name: &str| {
            let _ = canvas.style().set_property("color", &format!("var(--{name})"));
            Colour::parse(&computed.get_property_value("color").unwrap_or_default())
        };
        let [panel, sunken, text, muted, line, line_strong, accent, path] =
            ["panel", "sunken", "text", "muted", "line", "line-strong", "accent", "path"].map(read);
        let tones = Tone::ALL.iter().map(|tone| read(&format!("tone-{}", tone.name()))).collect();
        Some(Self { panel, sunken, text, muted, line, line_strong, accent, path, tones })
    }

    #[inline]
    pub fn tone(&self, tone: Tone) -> Colour {
        self.tones[tone as usize]
    }
}

pub struct Surface {
    pub context: CanvasRenderingContext2d,
    /// An unseen canvas, with one row of pixels for each lane.
    pub strips: (HtmlCanvasElement, CanvasRenderingContext2d),
    pub colours: Colours,
    /// Device pixels in one CSS pixel.
    pub density: f64,
    font: String,
    /// Of each ASCII character. Measuring every label would take most of a frame.
    widths: Vec<f64>,
    ink: Cell<Option<(Colour, f64)>>,
}

fn context_of(canvas: &HtmlCanvasElement) -> Option<CanvasRenderingContext2d> {
    canvas.get_context("2d").ok()??.dyn_into().ok()
}

impl Surface {
    pub fn new(canvas: &HtmlCanvasElement) -> Option<Self> {
        let strips: HtmlCanvasElement = dom::document().create_element("canvas").ok()?.unchecked_into();
        let (context, style) = (context_of(canvas)?, dom::window().get_computed_style(canvas).ok()??);
        let font = format!("11px {}", style.get_property_value("font-family").ok()?);
        context.set_font(&font);
        // To measure a control character, the browser would search every font that it has.
        let width = |code: u8| {
            let letter = if code.is_ascii_control() { ' ' } else { char::from(code) };
            context.measure_text(&letter.to_string()).map_or(7.0, |metrics| metrics.width())
        };
        let (widths, strips) = ((0..128).map(width).collect(), (strips.clone(), context_of(&strips)?));
        Some(Self {
            context,
            strips,
            colours: Colours::of(canvas)?,
            density: 1.0,
            font,
            widths,
            ink: Cell::new(None),
        })
    }

    /// Sizes and clears the canvas. `None` if it has no size.
    pub fn begin(&mut self, canvas: &HtmlCanvasElement, width: f64, height: f64) -> Option<()> {
        self.density = dom::window().device_pixel_ratio();
        let pixels = [width, height].map(|length| (length * self.density).round() as u32);
        if [canvas.width(), canvas.height()] != pixels {
            canvas.set_width(pixels[0]);
            canvas.set_height(pixels[1]);
            canvas.style().set_property("height", &format!("{height}px")).ok()?;
        }
        self.context.set_transform(self.density, 0.0, 0.0, self.density, 0.0, 0.0).ok()?;
        self.context.set_font(&self.font);
        self.context.set_text_baseline("middle");
        self.context.set_image_smoothing_enabled(false);
        self.ink.set(None);
        self.fill([0.0, 0.0, width + 1.0, height + 1.0], self.colours.panel, 1.0);
        (pixels[0] > 0 && pixels[1] > 0).then_some(())
    }

    /// The nearest edge of a device pixel.
    pub fn snap(&self, length: f64) -> f64 {
        (length * self.density).round() / self.density
    }

    pub fn dip(&self, colour: Colour, opacity: f64) {
        if self.ink.replace(Some((colour, opacity))) != Some((colour, opacity)) {
            self.context.set_fill_style_str(&colour.css());
            self.context.set_global_alpha(opacity);
        }
    }

    pub fn fill(&self, [x, y, width, height]: Box2, colour: Colour, opacity: f64) {
        self.dip(colour, opacity);
        let (left, top) = (self.snap(x), self.snap(y));
        self.context.fill_rect(
            left,
            top,
            (self.snap(x + width) - left).max(1.0 / self.density),
            self.snap(y + height) - top,
        );
    }

    /// Strokes the path that `trace` adds.
    pub fn stroke(
        &self,
        colour: Colour,
        width: f64,
        opacity: f64,
        trace: impl FnOnce(&CanvasRenderingContext2d),
    ) {
        self.dip(colour, opacity);
        self.context.set_stroke_style_str(&colour.css());
        self.context.set_line_width(width);
        self.context.begin_path();
        trace(&self.context);
        self.context.stroke();
    }

    pub fn clipped(&self, [x, y, width, height]: Box2, paint: impl FnOnce()) {
        self.context.save();
        self.context.begin_path();
        self.context.rect(self.snap(x), self.snap(y), self.snap(width), self.snap(height));
        self.context.clip();
        paint();
        self.context.restore();
        self.ink.set(None);
    }

    fn width_of_char(&self, character: char) -> f64 {
        self.widths.get(character as usize).copied().unwrap_or(if character < '\u{2000}' {
            7.0
        } else {
            11.0
        })
    }

    pub fn width_of(&self, text: &str) -> f64 {
        text.chars().map(|character| self.width_of_char(character)).sum()
    }

    fn fitted<'a>(&self, text: &'a str, room: f64) -> Cow<'a, str> {
        let (mut used, mut cut) = (0.0, 0);
        for (index, character) in text.char_indices() {
            if used + self.width_of_char('…') <= room {
                cut = index;
            }
            used += self.width_of_char(character);
            if used > room {
                return if cut < 3 { "".into() } else { format!("{}…", &text[..cut]).into() };
            }
        }
        text.into()
    }

    /// Writes as much of `text` as fits in `room`, centred on `y`, and returns the width taken.
    pub fn write(&self, text: &str, x: f64, y: f64, room: f64, colour: Colour) -> f64 {
        let text = self.fitted(text, room);
        if !text.is_empty() {
            self.dip(colour, 1.0);
            let _ = self.context.fill_text(&text, self.snap(x), self.snap(y + 0.5));
        }
        self.width_of(&text)
    }
}
