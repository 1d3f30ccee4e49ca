//! Answers the timeline's questions.

use std::cell::RefCell;
use std::rc::Rc;

use super::{Context, Outcome, rows};
use crate::analysis::{Derived, Run};
use crate::protocol::timeline::{Look, Question, TimelineReply, TimelineRequest};
use crate::protocol::{Params, RowQuery};
use crate::timeline::{Scene, Timeline};

/// One trace can be several sources at once: two windows, a prediction, or each of its processes.
const SCENES_KEPT: usize = 16;
const AREA_ROWS: usize = 100;

/// The latest first.
#[derive(Default)]
struct Scenes(RefCell<Vec<(Params, Look, Rc<Scene>)>>);

impl Derived for Scenes {
    fn derive(_: &Run) -> Self {
        Self::default()
    }
}

fn scene(context: &Context<'_>, look: Look) -> Outcome<Rc<Scene>> {
    let scenes = context.run()?.get::<Scenes>();
    let mut scenes = scenes.0.borrow_mut();
    if let Some((.., scene)) = scenes.iter().find(|known| (&known.0, known.1) == (context.params, look)) {
        return Ok(scene.clone());
    }
    let scene = Rc::new(Scene::new(look, context.path()?, None));
    scenes.insert(0, (context.params.clone(), look, scene.clone()));
    scenes.truncate(SCENES_KEPT);
    Ok(scene)
}

pub fn answer(context: &Context<'_>, request: TimelineRequest) -> Outcome<TimelineReply> {
    let scene = scene(context, request.look)?;
    let timeline = Timeline::new(context.run()?, &scene);
    Ok(match request.question {
        Question::Outline { thorough } => TimelineReply::Outline(timeline.outline(thorough)),
        Question::Tile(tile) => TimelineReply::Tile(timeline.tile(&tile, &|_| None)),
        Question::Hit { track, lane, time, tolerance } => {
            TimelineReply::Hit(timeline.hit(track, lane, time, tolerance))
        }
        Question::Details(item) => TimelineReply::Details(timeline.details(item).map(Box::new)),
        Question::Move { from, time, to } => TimelineReply::Moved(timeline.moved(from, time, to)),
        Question::Search { text, from, forwards } => {
            TimelineReply::Matches(timeline.search(&text, from, forwards))
        }
        Question::Area { span, tracks, format: None } => {
            TimelineReply::Area(timeline.area(span, tracks.as_deref(), AREA_ROWS))
        }
        Question::Area { span, tracks, format: Some(format) } => {
            let table = timeline.area(span, tracks.as_deref(), usize::MAX).table;
            TimelineReply::Text(rows::text(&table, &RowQuery::default(), format))
        }
    })
}
