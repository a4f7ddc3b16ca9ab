//! Shows results as text, or as one self-contained HTML page.

use std::fmt::{Display, Write};

use html_escape::encode_safe as escape;

use super::replay::ReplayReport;
use super::summary::{Figures, HolesReport, PROMPT_MS, RowReport};
use super::tokens::TokensReport;

const COLOURS: [&str; 6] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"];

/// A titled grid whose first row is its heading.
struct Table {
    title: &'static str,
    cells: Vec<Vec<String>>,
}

type Curve = (String, Vec<(f64, f64)>);

/// Results, ready to be shown.
pub struct Sheet {
    title: &'static str,
    /// How to read the tables.
    key: &'static str,
    tables: Vec<Table>,
    /// What the curves count, and for each row the time and size of every gain.
    curves: (&'static str, Vec<Curve>),
    /// For each row, the milliseconds of each of `PARTS`.
    bars: Vec<(String, [f64; 4])>,
}

const PARTS: [&str; 4] = ["reading the prompt", "generating", "memory and gate", "everything else"];

fn cell(value: Option<impl Display>, digits: usize) -> String {
    value.map_or("–".into(), |value| format!("{value:.digits$}"))
}

fn table(title: &'static str, heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Table {
    Table { title, cells: [heading.iter().map(|&name| name.into()).collect()].into_iter().chain(rows).collect() }
}

fn label(key: &impl serde::Serialize) -> String {
    serde_json::json!(key).as_str().unwrap_or_default().into()
}

impl From<&HolesReport> for Sheet {
    fn from(report: &HolesReport) -> Self {
        let figures = |title, groups: &dyn Fn(&RowReport) -> Vec<(String, Figures)>| {
            let mut rows: Vec<(String, &str, Figures)> = report
                .rows
                .iter()
                .flat_map(|row| groups(row).into_iter().map(|(group, f)| (group, &*row.name, f)))
                .collect();
            rows.sort_by(|a, b| a.0.cmp(&b.0));
            let heading =
                ["row", "holes", "exact %", "in 100 ms %", "similarity %", "identifier nats", "p50 ms", "p95 ms"];
            table(
                title,
                &heading,
                rows.into_iter().map(|(group, name, f)| {
                    let rates = [f.exact_percent, f.exact_within_100_ms_percent, f.edit_similarity_percent]
                        .map(|rate| cell(rate, 1));
                    let rest =
                        [cell(f.identifier_cross_entropy, 2), cell(f.latency.p50_ms, 0), cell(f.latency.p95_ms, 0)];
                    [format!("{group} {name}").trim().into(), f.holes.to_string()]
                        .into_iter()
                        .chain(rates)
                        .chain(rest)
                        .collect()
                }),
            )
        };
        fn named<K: serde::Serialize>(groups: &std::collections::BTreeMap<K, Figures>) -> Vec<(String, Figures)> {
            groups.iter().map(|(key, figures)| (label(key) + ":", figures.clone())).collect()
        }
        let heading = [
            "row",
            "shown %",
            "shown right %",
            "right characters in 100 ms",
            "invented names %",
            "replies in 100 ms %",
            "exact, over first row",
        ];
        let shown = table(
            "What is shown",
            &heading,
            report.rows.iter().map(|row| {
                let f = &row.figures;
                let gain = row.exact_gain_over.get(&report.rows[0].name).copied();
                let rates = [
                    f.shown_percent,
                    f.shown_right_percent,
                    f.right_characters_within_100_ms,
                    f.invented_percent,
                    f.within_100_ms_percent,
                    gain,
                ];
                [row.name.clone()].into_iter().chain(rates.map(|rate| cell(rate, 1))).collect()
            }),
        );
        let mut tables = vec![figures("Whole lines", &|row| vec![(String::new(), row.figures.clone())]), shown];
        tables.extend([
            figures("By language", &|row| named(&row.languages)),
            figures("By kind of hole", &|row| named(&row.kinds)),
        ]);
        tables.extend(
            (report.rows[0].moments.len() > 1).then(|| figures("By what came before", &|row| named(&row.moments))),
        );
        let curve = |row: &RowReport| {
            (row.name.clone(), row.right_at.iter().map(|&time| (time, 100.0 / row.figures.holes as f64)).collect())
        };
        let bar = |row: &RowReport| {
            let spent = row.spent.unwrap_or_default();
            let known = [spent.prompt_ms, spent.generate_ms, spent.weigh_ms];
            (row.name.clone(), [known[0], known[1], known[2], (row.mean_ms - known.iter().sum::<f64>()).max(0.0)])
        };
        Self {
            title: "Holes",
            key: "Each hole is the hidden end of a line. In brackets is a figure's 95% interval, from drawing the files \
                  again with replacement (a bootstrap over files). It shows how much the figure depends on which files \
                  were drawn, and not how it would be in another project. A gain over the first row is clear only if \
                  its interval leaves out 0.",
            tables,
            curves: ("Right lines", report.rows.iter().map(curve).collect()),
            bars: report.rows.iter().map(bar).collect(),
        }
    }
}

impl From<&ReplayReport> for Sheet {
    fn from(report: &ReplayReport) -> Self {
        let heading = [
            "row",
            "keystrokes",
            "saved %",
            "shown %",
            "shown right %",
            "p50 ms",
            "p95 ms",
            "missed budgets",
            "CPU ms a key",
            "peak MB",
            "text matches",
        ];
        let rows = report.rows.iter().map(|row| {
            let rates = [row.keystrokes_saved_percent, row.shown_percent, row.shown_right_percent]
                .map(|rate| format!("{rate:.1}"));
            let times = [
                cell(row.latency.p50_ms, 0),
                cell(row.latency.p95_ms, 0),
                format!("{} of {}", row.missed_budgets, row.requests),
            ];
            let costs = [cell(row.cpu_ms_per_keystroke, 0), cell(row.peak_memory_mb, 0), row.text_matches.to_string()];
            [row.name.clone(), row.keystrokes.to_string()].into_iter().chain(rates).chain(times).chain(costs).collect()
        });
        let curves = report.rows.iter().map(|row| {
            let mut gains: Vec<(f64, f64)> =
                row.savings.iter().map(|&(time, saved)| (time, 100.0 * saved as f64 / row.keystrokes as f64)).collect();
            gains.sort_by(|a, b| a.0.total_cmp(&b.0));
            (row.name.clone(), gains)
        });
        Self {
            title: "Replay",
            key: "Each row is one playing of the trace, so its figures have no intervals. Half of the replies came \
                  within p50, and 95% within p95.",
            tables: vec![table("Typing", &heading, rows)],
            curves: ("Keystrokes saved", curves.collect()),
            bars: Vec::new(),
        }
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        writeln!(f, "{}", self.title)?;
        let width = |column: usize| self.cells.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        for row in &self.cells {
            write!(f, "  {:<1$}", row[0], width(0))?;
            (1..row.len()).try_for_each(|column| write!(f, "  {:>1$}", row[column], width(column)))?;
            writeln!(f)?;
        }
        writeln!(f)
    }
}

impl Display for Sheet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.tables.iter().try_for_each(|table| table.fmt(f))
    }
}

impl Display for TokensReport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let heading = ["row", "holes", "cross entropy", "% below base", "MRR@10", "Recall@10", "adapting, ms"];
        for (class, title) in ["All tokens", "Identifiers", "Literals"].into_iter().enumerate() {
            let rows = self.rows.iter().map(|(name, row)| {
                let figures = [&row.all, &row.identifiers, &row.literals][class];
                let rates =
                    [figures.cut_percent.get("base").copied(), figures.mrr, figures.recall].map(|rate| cell(rate, 1));
                let first = [name.clone(), figures.holes.to_string(), cell(figures.cross_entropy, 2)];
                first.into_iter().chain(rates).chain([cell(Some(row.adapt_ms), 0)]).collect()
            });
            table(title, &heading, rows).fmt(f)?;
        }
        Ok(())
    }
}

fn legend<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let keys = names
        .zip(COLOURS.iter().cycle())
        .map(|(name, colour)| format!("<span><i style='background:{colour}'></i>{}</span>", escape(name)));
    format!("<p>{}</p>", keys.collect::<String>())
}

impl Sheet {
    /// A page with the tables and the charts, which loads nothing and runs nothing. `facts` say what was measured, each
    /// under its name; the date and attune's version are added.
    pub fn html(&self, facts: &[(String, String)]) -> String {
        let date = ("Date".into(), jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M UTC").to_string());
        let version = ("Measured by".into(), format!("attune {}", env!("CARGO_PKG_VERSION")));
        let facts: String = (facts.iter().chain([&date, &version]))
            .map(|(name, value)| format!("<dt>{}</dt><dd>{}</dd>", escape(name), escape(value)))
            .collect();
        let tables: Vec<String> = self
            .tables
            .iter()
            .map(|Table { title, cells }| {
                let row = |(index, row): (usize, &Vec<String>)| {
                    let tag = if index == 0 { "th" } else { "td" };
                    format!(
                        "<tr>{}</tr>",
                        row.iter()
                            .map(|cell| format!(
                                "<{tag}>{}</{tag}>",
                                escape(cell).replace(" [", " <small>[").replace(']', "]</small>")
                            ))
                            .collect::<String>()
                    )
                };
                format!("<h2>{title}</h2><table>{}</table>", cells.iter().enumerate().map(row).collect::<String>())
            })
            .collect();
        let (first, others) = tables.split_at(tables.len().min(2));
        format!(
            "<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content='width=device-width'><title>attune: {0}</title>\
             <style>{1}</style><h1>attune: {0}</h1><dl>{facts}</dl><p>{6}</p>{2}{3}{4}{5}</html>\n",
            self.title,
            include_str!("report.css"),
            first.concat(),
            self.curve_chart(),
            self.bar_chart(),
            others.concat(),
            escape(self.key)
        )
    }

    fn curve_chart(&self) -> String {
        const LONGEST_MS: f64 = 500.0;
        let (what, curves) = &self.curves;
        let top = curves.iter().map(|(_, gains)| gains.iter().map(|gain| gain.1).sum::<f64>()).fold(1.0, f64::max);
        let step = (top / 25.0).ceil() * 5.0;
        let (x, y) = (|ms: f64| 50.0 + ms / LONGEST_MS * 720.0, |percent: f64| 290.0 - percent / (5.0 * step) * 275.0);
        let mut svg = String::new();
        for tick in (0..=5).map(f64::from) {
            let (across, up, strong) =
                (x(tick * 100.0), y(tick * step), if tick * 100.0 == PROMPT_MS { "mark" } else { "grid" });
            write!(
                svg,
                "<path class={strong} d='M{across} 15V290'/><text x={across} y=308 text-anchor=middle>{} ms</text>",
                tick * 100.0
            )
            .ok();
            write!(
                svg,
                "<path class=grid d='M50 {up}H770'/><text x=44 y={} text-anchor=end>{}%</text>",
                up + 4.0,
                tick * step
            )
            .ok();
        }
        for ((_, gains), colour) in curves.iter().zip(COLOURS.iter().cycle()) {
            let steps = gains.iter().filter(|gain| gain.0 <= LONGEST_MS).scan(0.0, |sum, gain| {
                *sum += gain.1;
                Some(format!("H{:.1}V{:.1}", x(gain.0), y(*sum)))
            });
            write!(
                svg,
                "<path fill=none stroke-width=2.5 stroke='{colour}' d='M50 290{}H770'/>",
                steps.collect::<String>()
            )
            .ok();
        }
        format!(
            "<h2>{what} against latency</h2>{}<svg role=img viewBox='0 0 800 315'>{svg}</svg>",
            legend(curves.iter().map(|curve| &*curve.0))
        )
    }

    fn bar_chart(&self) -> String {
        let Some(longest) = self.bars.iter().map(|(_, parts)| parts.iter().sum::<f64>()).reduce(f64::max) else {
            return String::new();
        };
        let rows = self.bars.iter().map(|(name, parts)| {
            let pieces = parts.iter().zip(COLOURS).map(|(ms, colour)| {
                format!("<i title='{ms:.1} ms' style='width:{:.1}%;background:{colour}'></i>", 85.0 * ms / longest)
            });
            format!(
                "<tr><td>{}</td><td class=bar>{} {:.0} ms</td></tr>",
                escape(name),
                pieces.collect::<String>(),
                parts.iter().sum::<f64>()
            )
        });
        format!(
            "<h2>Where the time of a mean reply goes</h2>{}<table>{}</table>",
            legend(PARTS.into_iter()),
            rows.collect::<String>()
        )
    }
}
