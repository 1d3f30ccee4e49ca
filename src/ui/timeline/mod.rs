//! The timeline: canvas painting and input.

use yew::prelude::*;

use super::pool::Pool;
use crate::protocol::{Link, Params, TimelineBlock};

#[derive(Properties, PartialEq)]
pub struct Props {
    pub pool: Pool,
    pub block: TimelineBlock,
    pub params: Params,
    pub tall: bool,
    pub on_link: Callback<(Link, bool)>,
    pub on_first_frame: Callback<()>,
}

#[component]
pub fn Timeline(props: &Props) -> Html {
    use_effect_with(props.on_first_frame.clone(), |painted| painted.emit(()));
    html! { <section class="timeline" /> }
}
