//! A self-contained HTML page. Every text goes through here, and is escaped.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use hitforge::output::HitsFile;
use hitforge::{Error, Result};
use hitforge_destination::{Destination, Kind};
use html_escape::encode_text;

use crate::Refusal;
use crate::plot::Plot;

/// How every page of every release begins. By this policy it loads nothing and runs nothing.
const START: &str = "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n\
    <meta http-equiv=\"Content-Security-Policy\" \
    content=\"default-src 'none'; style-src 'unsafe-inline'; img-src data:\">\n";

const PAGE: Kind = Kind { name: "page of hitforge", recognises: is_page };

fn is_page(path: &Path) -> bool {
    let mut start = [0; START.len()];
    File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok() && start == START.as_bytes()
}

pub struct Page {
    title: String,
    alerts: String,
    links: String,
    body: String,
    sections: usize,
}

fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", encode_text(text))
}

impl Page {
    /// Writes the page that `fill` makes to `path`, which is tried first, and which appears only when complete.
    pub fn write<T>(
        path: &Path,
        inputs: &[&HitsFile],
        title: String,
        fill: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if !path
            .extension()
            .is_none_or(|end| end.eq_ignore_ascii_case("html") || end.eq_ignore_ascii_case("htm"))
        {
            return Err(Refusal::PageName { path: path.to_owned() }.into());
        }
        let (destination, mut file) =
            Destination::create(path, PAGE, inputs.iter().map(|input| input.path()))?;
        let [alerts, links, body] = Default::default();
        let mut page = Self { title, alerts, links, body, sections: 0 };
        let result = fill(&mut page)?;
        file.write_all(page.html().as_bytes()).map_err(Error::writing(path))?;
        destination.commit()?;
        Ok(result)
    }

    fn html(&self) -> String {
        let Self { alerts, links, body, .. } = self;
        let (title, style) = (encode_text(&self.title), include_str!("page.css"));
        format!(
            "{START}<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{title}</title><style>\n{style}</style></head>\n\
             <body><h1>{title}</h1>\n{alerts}<nav>{links}</nav>\n{body}</body></html>\n"
        )
    }

    pub fn alert(&mut self, text: &str) {
        self.alerts += &format!("<p class=\"alert\">{}</p>\n", encode_text(text));
    }

    /// Starts a section, with a link to it at the top.
    pub fn section(&mut self, heading: &str) {
        self.sections += 1;
        let (number, heading) = (self.sections, encode_text(heading));
        self.links += &format!("<a href=\"#s{number}\">{heading}</a> ");
        self.body += &format!("<h2 id=\"s{number}\">{heading}</h2>\n");
    }

    pub fn text(&mut self, text: &str) {
        self.body += &element("p", text);
    }

    pub fn table<const N: usize>(&mut self, head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) {
        let cells = |row: [String; N]| row.map(|cell| element("td", &cell)).concat();
        let rows: String = rows.into_iter().map(|row| format!("<tr>{}</tr>\n", cells(row))).collect();
        if !rows.is_empty() {
            let head = head.map(|cell| element("th", cell)).concat();
            self.body += &format!("<table><tr>{head}</tr>\n{rows}</table>\n");
        }
    }

    /// Adds plots side by side. Those with nothing to show are left out.
    pub fn plots(&mut self, plots: impl IntoIterator<Item = Plot>) {
        self.body += "<div class=\"plots\">\n";
        for plot in plots.into_iter().filter(|plot| !plot.is_empty()) {
            let (title, note) = (encode_text(&plot.title), element("small", &plot.note));
            self.body += &format!("<figure><figcaption>{title} {note}</figcaption>{}</figure>\n", plot.svg());
        }
        self.body += "</div>\n";
    }
}
