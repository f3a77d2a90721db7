//! The requests that a workload describes, and the order in which they take turns.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};

use rand::SeedableRng;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::log;
use super::route::{RouteSettings, header_name};
use super::settings::Settings;
use super::variables::{Setting, Variables};
use crate::harness::{Asked, Request, TapeReader, Template, Values};
use crate::input::generator::ZipfTable;
use crate::support::error::{Context, Error, Result};
use crate::support::secrets::BodyKind;
use crate::support::time;

/// It starts at the Unix time in microseconds, so that a later run does not repeat this one's either.
static NEXT_NUMBER: LazyLock<AtomicU64> = LazyLock::new(|| AtomicU64::new(time::now() as u64));

struct Route {
    request: Request,
    body: Template,
    weight: f64,
    /// By how much it has had less than its share.
    credit: f64,
}

/// The body, and the type to send it as.
fn read_body(given: &str, variables: &mut Variables) -> Result<(Template, &'static str)> {
    let text = match given.strip_prefix('@') {
        Some(path) => String::from_utf8(std::fs::read(path).context(format_args!("the body {path}"))?),
        None => Ok(given.to_owned()),
    };
    let text = match text {
        Ok(text) => text,
        Err(binary) => return Ok((Template::fixed(binary.into_bytes()), "application/octet-stream")),
    };
    let (kind, setting) = match BodyKind::of(text.trim_end()) {
        BodyKind::Json => ("application/json", Setting::Json),
        BodyKind::Form => ("application/x-www-form-urlencoded", Setting::Form),
        BodyKind::Text => ("text/plain; charset=utf-8", Setting::Text),
    };
    Ok((Template::new(&variables.fill(&text, setting)?), kind))
}

impl Route {
    fn new(own: &RouteSettings, url: &str, shared_headers: &[String], variables: &mut Variables) -> Result<Self> {
        let is_replaced = |header: &&String| own.headers.iter().any(|own| header_name(own) == header_name(header));
        let headers = shared_headers.iter().filter(|header| !is_replaced(header)).chain(&own.headers);
        let mut headers = headers.map(|header| variables.fill(header, Setting::Text)).collect::<Result<Vec<_>>>()?;
        let mut body = Template::new("");
        if let Some(given) = &own.body {
            let kind;
            (body, kind) = read_body(given, variables)?;
            if !headers.iter().any(|header| header_name(header) == "content-type") {
                headers.push(format!("Content-Type: {kind}"));
            }
        }
        let url = variables.fill(&own.under(url)?, Setting::Url)?;
        let request = Request::new(own.method(), &url, &headers).map_err(Error::Invalid)?;
        Ok(Self { request, body, weight: own.weight.0, credit: 0.0 })
    }
}

pub struct Mix {
    routes: Vec<Route>,
    keys: ZipfTable,
    random: Xoshiro256PlusPlus,
    body: Vec<u8>,
}

impl Mix {
    pub fn new(settings: &Settings, url: &str, variables: &mut Variables) -> Result<Self> {
        let routes = settings.routes().into_iter().map(|own| Route::new(&own, url, &settings.header, variables));
        Ok(Self {
            routes: routes.collect::<Result<_>>()?,
            keys: ZipfTable::new(settings.vocabulary.0 as u32, settings.zipf.0),
            random: Xoshiro256PlusPlus::seed_from_u64(settings.seed.0),
            body: Vec::new(),
        })
    }

    /// All its requests go to the same server as this one.
    pub fn first(&self) -> &Request {
        &self.routes[0].request
    }

    /// The route that is furthest behind its share, so that even a short trial has the right proportions.
    fn next_route(&mut self) -> usize {
        let total: f64 = self.routes.iter().map(|route| route.weight).sum();
        self.routes.iter_mut().for_each(|route| route.credit += route.weight);
        let credit = |place: &usize| self.routes[*place].credit;
        let place = (0..self.routes.len()).rev().max_by(|a, b| credit(a).total_cmp(&credit(b))).unwrap_or(0);
        self.routes[place].credit -= total;
        place
    }

    /// With a log, the request is the next of that, and the mix gives only its headers.
    pub fn write(&mut self, log: Option<&mut TapeReader>, bytes: &mut Vec<u8>) -> Result<Asked> {
        let mut rank = [0];
        self.keys.fill(&mut rank, &mut self.random);
        let mut key = itoa::Buffer::new();
        let mut number = itoa::Buffer::new();
        let number = number.format(NEXT_NUMBER.fetch_add(1, Ordering::Relaxed));
        let values = Values { key: key.format(rank[0] + 1), number };
        if let Some(tape) = log {
            return log::write_next(tape, self.first(), values, bytes);
        }
        let route = self.next_route();
        let Route { request, body, .. } = &self.routes[route];
        self.body.clear();
        body.write(values, &mut self.body);
        Ok(Asked { route, ..request.write(values, &self.body, bytes) })
    }
}
