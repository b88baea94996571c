//! The HTML report: one file that needs no network, and uses JavaScript only for conveniences such
//! as hovering and sorting.
//!
//! `page` puts the report together from sections and blocks, whose types are in `view`. The askama
//! templates in `templates/` then turn those into markup.

mod axis;
mod case;
mod chart;
mod decisions;
mod detail;
mod figure_curves;
mod glossary;
mod heat;
mod live;
mod marks;
mod page;
mod placement;
mod plots;
mod room;
mod sweeps;
mod tiles;
mod trends;
mod unit;
mod view;
