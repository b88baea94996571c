//! Draws the data of a chart as SVG lines, dots, areas and columns. The SVG has no text and
//! stretches to fill its box.

use plotters::prelude::{
    Cartesian2d, ChartBuilder, Color, DrawingArea, DrawingAreaErrorKind, IntoDrawingArea,
    PathElement, Polygon, RGBColor, SVGBackend,
};

use super::axis::Axis;
use super::view::Chart;

/// The width and the height of the SVG's own coordinates.
const SIZE: (u32, u32) = (999, 500);
const ERROR_BAR_WIDTH: u32 = 1;
/// The style sheet gives dashes to the strokes of this width.
const LINE_WIDTH: u32 = 2;
const DOT_WIDTH: u32 = 8;
const AREA_OPACITY: f64 = 0.14;
const COLUMN_OPACITY: f64 = 0.85;
/// The share of the distance between two columns that a column fills.
const COLUMN_FILL: f64 = 0.84;
/// The width of a column without neighbours, in the SVG's own coordinates.
const LONE_COLUMN_WIDTH: f64 = 20.0;

/// An x and a y.
pub(super) type Point = (f64, f64);
type Canvas<'svg, 'a> = DrawingArea<SVGBackend<'svg>, Cartesian2d<&'a Axis, &'a Axis>>;
type DrawError = DrawingAreaErrorKind<std::io::Error>;

/// How a series is drawn.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Mark {
    Line,
    /// A line with the area under it filled.
    Area,
    /// A line through a few points, with a dot on each.
    Dots,
    /// Columns of equal width.
    Columns,
    /// Columns that each span the same ratio, and so have equal widths on a logarithmic axis.
    RatioColumns,
}

/// One named set of points in a chart.
pub(super) struct Series {
    pub name: String,
    pub mark: Mark,
    /// The points, in ascending order of x. A y that is not finite leaves a gap.
    pub points: Vec<Point>,
    pub error_bars: Vec<ErrorBar>,
    pub crosses: Vec<Cross>,
}

/// A point that is kept off its series' line. The page draws it, since SVG would stretch it.
pub(super) struct Cross {
    pub point: Point,
    pub reason: String,
}

/// A vertical line from the least to the greatest y among a point's repeats.
pub(super) struct ErrorBar {
    pub x: f64,
    pub low: f64,
    pub high: f64,
}

impl Series {
    pub fn new(
        name: impl Into<String>,
        mark: Mark,
        points: impl IntoIterator<Item = Point>,
    ) -> Self {
        Self {
            name: name.into(),
            mark,
            points: points.into_iter().collect(),
            error_bars: Vec::new(),
            crosses: Vec::new(),
        }
    }

    /// Yields the points that can be drawn, the crosses among them.
    pub fn finite_points(&self) -> impl Iterator<Item = Point> + Clone {
        let crosses = self.crosses.iter().map(|cross| cross.point);
        self.points
            .iter()
            .copied()
            .chain(crosses)
            .filter(|(x, y)| x.is_finite() && y.is_finite())
    }
}

/// Returns an `<svg>` element with the marks of all the series.
pub(super) fn svg(
    all_series: &[Series],
    x_axis: &Axis,
    y_axis: &Axis,
) -> Result<String, DrawError> {
    let mut svg = String::new();
    {
        let root = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
        let frame = ChartBuilder::on(&root).build_cartesian_2d(x_axis, y_axis)?;
        for (index, series) in all_series.iter().enumerate() {
            draw_series(frame.plotting_area(), series, placeholder_color(index))?;
        }
        root.present()?;
    }
    // Within HTML an SVG needs no namespace, and this one has to take the shape of its box.
    let namespace = r#"xmlns="http://www.w3.org/2000/svg""#;
    Ok(svg.replacen(namespace, r#"preserveAspectRatio="none""#, 1))
}

/// Returns the colour that stands for a series in the SVG. plotters cannot write CSS classes, so
/// the style sheet finds each series by this colour, and replaces it with one that suits the theme.
fn placeholder_color(series_index: usize) -> RGBColor {
    RGBColor(0, 0, (series_index % Chart::MAX_SERIES) as u8)
}

fn draw_series(canvas: &Canvas, series: &Series, color: RGBColor) -> Result<(), DrawError> {
    for bar in &series.error_bars {
        let ends = [(bar.x, bar.low), (bar.x, bar.high)];
        canvas.draw(&PathElement::new(ends, color.stroke_width(ERROR_BAR_WIDTH)))?;
    }
    let unbroken_parts = series.points.split(|(_, y)| !y.is_finite());
    for points in unbroken_parts.filter(|part| !part.is_empty()) {
        match series.mark {
            Mark::Columns | Mark::RatioColumns => draw_columns(canvas, points, color)?,
            Mark::Line | Mark::Area | Mark::Dots => draw_line(canvas, points, series.mark, color)?,
        }
    }
    Ok(())
}

/// Draws a column under each point. There must be one point at least, and the points must be evenly
/// spaced on the axis. Widths are worked out in pixels, so that they are equal on any scale.
fn draw_columns(canvas: &Canvas, points: &[Point], color: RGBColor) -> Result<(), DrawError> {
    let (first, _) = canvas.map_coordinate(&points[0]);
    let (last, _) = canvas.map_coordinate(&points[points.len() - 1]);
    let width = if points.len() > 1 {
        COLUMN_FILL * f64::from(last - first) / (points.len() - 1) as f64
    } else {
        LONE_COLUMN_WIDTH
    };
    let half_width = (width / 2.0).round() as i32;
    // One polygon for all the columns takes less space than a rectangle for each.
    let mut outline = Vec::new();
    for &(x, y) in points {
        if y > 0.0 {
            let (middle, top) = canvas.map_coordinate(&(x, y));
            let (_, bottom) = canvas.map_coordinate(&(x, 0.0));
            let left = middle - half_width;
            let right = middle + half_width;
            outline.extend([(left, bottom), (left, top), (right, top), (right, bottom)]);
        }
    }
    let in_pixels = canvas.strip_coord_spec();
    in_pixels.draw(&Polygon::new(outline, color.mix(COLUMN_OPACITY)))
}

/// Draws a line through the points, with the area or the dots that `mark` asks for. There must be
/// one point at least.
fn draw_line(
    canvas: &Canvas,
    points: &[Point],
    mark: Mark,
    color: RGBColor,
) -> Result<(), DrawError> {
    if mark == Mark::Area {
        let (left, _) = points[0];
        let (right, _) = points[points.len() - 1];
        let mut outline = points.to_vec();
        outline.extend([(right, 0.0), (left, 0.0)]);
        canvas.draw(&Polygon::new(outline, color.mix(AREA_OPACITY)))?;
    }
    if mark == Mark::Dots || points.len() == 1 {
        // A circle would stretch with the chart; a line of no length with round ends does not.
        for &point in points {
            canvas.draw(&PathElement::new(
                [point, point],
                color.stroke_width(DOT_WIDTH),
            ))?;
        }
    }
    canvas.draw(&PathElement::new(points, color.stroke_width(LINE_WIDTH)))
}
