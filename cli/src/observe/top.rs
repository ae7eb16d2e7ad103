//! `tercet top`: the screen and the keys.

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver};
use std::thread;
use std::time::Duration;

use anyhow::{Context, ensure};
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyEventKind, KeyModifiers};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::Line;
use ratatui::widgets::Paragraph;
use ratatui::{DefaultTerminal, Frame};
use tercet::monitor::{MonitorError, printable};

use super::board::{Board, COLUMNS, Row};
use super::monitor;
use crate::arguments::parse_seconds;
use crate::table::Table;
use crate::{interrupt, os, text};

/// How soon a survey or a signal is noticed while no key is pressed.
const KEY_TIMEOUT: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Options {
    /// The time between two updates
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = parse_seconds, allow_negative_numbers = true)]
    interval: Duration,
}

type Surveys = Receiver<Result<Vec<Row>, MonitorError>>;

pub fn run(options: &Options) -> anyhow::Result<()> {
    let has_terminal = io::stdin().is_terminal() && io::stdout().is_terminal();
    ensure!(has_terminal, "top needs a terminal; in a script or a pipe, use ls or stat, which have --json");
    os::catch_interrupts();
    let surveys = survey_every(options.interval);
    let outcome =
        ratatui::try_init().context("cannot set up the terminal").and_then(|terminal| watch(terminal, &surveys));
    outcome.and(ratatui::try_restore().context("cannot restore the terminal"))
}

/// On a thread of its own, so that a frozen publisher does not hold up the keys.
fn survey_every(interval: Duration) -> Surveys {
    let (sender, receiver) = mpsc::sync_channel(1);
    thread::spawn(move || {
        let (monitor, mut board) = (monitor(), Board::default());
        while sender.send(board.refresh(&monitor)).is_ok() {
            thread::sleep(interval);
        }
    });
    receiver
}

fn watch(mut terminal: DefaultTerminal, surveys: &Surveys) -> anyhow::Result<()> {
    let mut screen = Screen::default();
    let mut is_stale = true;
    loop {
        interrupt::check()?;
        if let Ok(rows) = surveys.try_recv() {
            (screen.rows, is_stale) = (Some(rows?), true);
        }
        if is_stale {
            terminal.draw(|frame| screen.draw(frame))?;
        }
        is_stale = event::poll(KEY_TIMEOUT)?;
        if is_stale && let Event::Key(KeyEvent { code, modifiers, kind: KeyEventKind::Press, .. }) = event::read()? {
            match code {
                KeyCode::Char('q') | KeyCode::Esc => return Ok(()),
                KeyCode::Char('c') if modifiers == KeyModifiers::CONTROL => return Ok(()),
                code => screen.scroll(code),
            }
        }
    }
}

#[derive(Default)]
struct Screen {
    /// `None` until the first survey has come.
    rows: Option<Vec<Row>>,
    first_visible: usize,
    page_len: usize,
}

impl Screen {
    fn scroll(&mut self, key: KeyCode) {
        let first = self.first_visible;
        self.first_visible = match key {
            KeyCode::Up | KeyCode::Char('k') => first.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => first + 1,
            KeyCode::PageUp => first.saturating_sub(self.page_len),
            KeyCode::PageDown => first + self.page_len,
            KeyCode::Home => 0,
            KeyCode::End => self.rows.as_ref().map_or(0, Vec::len),
            _ => first,
        };
    }

    fn draw(&mut self, frame: &mut Frame<'_>) {
        let heights = [Constraint::Length(2), Constraint::Length(1), Constraint::Fill(1), Constraint::Length(1)];
        let [title, header, body, footer] = Layout::vertical(heights).areas(frame.area());
        let rows = self.rows.as_deref().unwrap_or_default();
        self.page_len = body.height.into();
        self.first_visible = self.first_visible.min(rows.len().saturating_sub(self.page_len));

        let dir = printable(&tercet::default_dir().to_string_lossy());
        frame.render_widget(Line::from(vec!["tercet top  ".bold(), dir.dim()]), title);

        let table = table(rows, body.width.into());
        let mut table_lines = table.lines();
        frame.render_widget(Paragraph::new(table_lines.next().unwrap_or_default()).reversed(), header);
        let lines = rows.iter().map(|row| match row {
            Row::Topic(topic) => Line::raw(topic).cyan().bold(),
            Row::Peer { is_in_trouble, .. } => {
                let line = Line::raw(table_lines.next().unwrap_or_default());
                if *is_in_trouble { line.yellow() } else { line }
            }
        });
        let mut visible: Vec<_> = lines.skip(self.first_visible).take(self.page_len).collect();
        let mut keys = "q quit".to_owned();
        if self.rows.as_ref().is_some_and(Vec::is_empty) {
            visible.push("No topic is open.".into());
        } else if visible.len() < rows.len() {
            let (first, last) = (self.first_visible + 1, self.first_visible + visible.len());
            keys += &format!("   ↑ ↓ scroll   rows {first} to {last} of {}", rows.len());
        }
        frame.render_widget(Paragraph::new(visible), body);
        frame.render_widget(keys.dim(), footer);
    }
}

/// The peers' rows, with names cut where they would push the figures off the screen.
fn table(rows: &[Row], screen_width: usize) -> Table<{ COLUMNS.len() }> {
    const FIGURES_WIDTH: usize = 62;
    let max_name_len = screen_width.saturating_sub(FIGURES_WIDTH).max(COLUMNS[0].title().len());
    let peers = rows.iter().filter_map(|row| {
        let Row::Peer { cells, .. } = row else { return None };
        let mut cells = cells.clone();
        cells[0] = text::shorten(&printable(&cells[0]), max_name_len);
        Some(cells)
    });
    Table::new(COLUMNS, peers)
}
