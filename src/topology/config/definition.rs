//! One operator's definition.

use super::Fault;
use super::words::Words;
use crate::topology::graph::{Operator, Routing, Spec};
use crate::workload::Keys;

pub const MAX_PROCESSES: usize = 64;

pub struct Definition<'a> {
    pub line: u64,
    /// Operators or files, each with its line.
    pub inputs: Vec<(&'a str, u64)>,
    /// The fields that it needs, each with its line.
    pub fields: Vec<(usize, u64)>,
    pub spec_line: u64,
    /// Its inputs are not filled in yet.
    pub operator: Operator,
}

pub fn parse<'a>(words: &mut Words<'a>) -> Result<Definition<'a>, Fault> {
    let (name, line) = (words.take("an operator or a command")?, words.line());
    let (mut inputs, mut replicas, mut routing, mut addresses, mut spec, mut fields) =
        (None, None, None, None, None, Vec::new());
    loop {
        let is_repeated = if words.keyword("inputops") {
            inputs
                .replace(words.list("an operator or a file")?.into_iter().map(|input| (input, words.line())).collect())
                .is_some()
        } else if words.keyword("repfact") {
            let count = words.number("a number of replicas")? as usize;
            if !(1..=MAX_PROCESSES).contains(&count) {
                return Err(words.fault(format!("an operator has from 1 to {MAX_PROCESSES} replicas")));
            }
            replicas.replace(count).is_some()
        } else if words.keyword("routing") {
            routing.replace(parse_routing(words, &mut fields)?).is_some()
        } else if words.keyword("address") || words.keyword("addresses") {
            let parsed = words.list("an address")?.into_iter().map(|text| {
                address(text)
                    .ok_or_else(|| words.fault(format!("{text:?} is not an address such as tcp://host:11000/op")))
            });
            addresses.replace((parsed.collect::<Result<Vec<_>, _>>()?, words.line())).is_some()
        } else if words.keyword("operatorspec") {
            spec.replace((parse_spec(words, &mut fields)?, words.line())).is_some()
        } else {
            break;
        };
        if is_repeated {
            return Err(words.fault(format!("{name} has this part twice")));
        }
    }
    let inputs =
        inputs.ok_or_else(|| (line, format!("{name:?} is neither a command nor an operator with INPUT_OPS")))?;
    let Some((spec, spec_line)) = spec else {
        let found = words.take("").map_or(String::new(), |word| format!(", not {word:?}"));
        return Err(words.fault(format!("expected the OPERATOR_SPEC of {name}{found}")));
    };
    let replicas = replicas.unwrap_or(1);
    if let Some((given, line)) = addresses.as_ref().filter(|(given, _)| given.len() != replicas) {
        return Err((*line, format!("{name} has {replicas} replica(s) and {} address(es)", given.len())));
    }
    let (routing, addresses) = (routing.unwrap_or(Routing::Primary), addresses.unwrap_or_default().0);
    let operator =
        Operator { name: name.to_owned(), inputs: Vec::new(), files: Vec::new(), replicas, routing, addresses, spec };
    Ok(Definition { line, inputs, fields, spec_line, operator })
}

fn field(text: &str, words: &Words<'_>, fields: &mut Vec<(usize, u64)>) -> Result<usize, Fault> {
    let field = text.parse::<u16>().ok().and_then(|field| usize::from(field).checked_sub(1));
    field
        .inspect(|&field| fields.push((field, words.line())))
        .ok_or_else(|| words.fault(format!("a field is a number from 1, not {text:?}")))
}

fn parse_routing(words: &mut Words<'_>, fields: &mut Vec<(usize, u64)>) -> Result<Routing, Fault> {
    let first = words.take("a routing")?.to_lowercase();
    match (first.as_str(), first.strip_prefix("hashing")) {
        ("primary", _) => Ok(Routing::Primary),
        ("random", _) => Ok(Routing::Random),
        (_, Some(rest)) => {
            let rest = rest.to_owned() + &words.on_line_while(|word| !word.starts_with(char::is_alphabetic)).concat();
            field(if rest.is_empty() { "1" } else { rest.trim_matches(['(', ')']) }, words, fields)
                .map(Routing::Hashing)
        }
        _ => Err(words.fault(format!("the routing is primary, random or hashing(field), not {first:?}"))),
    }
}

fn address(text: &str) -> Option<(String, u16)> {
    let (host, port) = text.split_once("://").map_or(text, |(_, rest)| rest).split('/').next()?.rsplit_once(':')?;
    Some((host.trim_matches(['[', ']']).to_owned(), port.parse().ok()?))
}

fn parse_spec(words: &mut Words<'_>, fields: &mut Vec<(usize, u64)>) -> Result<Spec, Fault> {
    let name = words.take("an operator")?.to_uppercase();
    let arguments = match name.as_str() {
        "COUNT" => return Ok(Spec::Count),
        "DUP" => return Ok(Spec::Dup),
        "UNIQ" | "FILTER" | "CUSTOM" | "HOTWORDS" => words.list("its arguments")?,
        _ => return Err(words.fault(format!("{name} is not one of UNIQ, COUNT, DUP, FILTER, CUSTOM and HOTWORDS"))),
    };
    match (name.as_str(), &arguments[..]) {
        ("UNIQ", [number]) => field(number, words, fields).map(Spec::Uniq),
        ("FILTER", [number, relation, value]) => Ok(Spec::Filter(
            field(number, words, fields)?,
            relation.parse().map_err(|fault| words.fault(fault))?,
            (*value).to_owned(),
        )),
        ("CUSTOM", [program, class, method]) => {
            Ok(Spec::Custom([program.replace('\\', "/"), (*class).to_owned(), (*method).to_owned()]))
        }
        ("HOTWORDS", settings) => {
            let mut unnamed = ["threshold", "window"].into_iter();
            let key = |setting: &&str| {
                let (key, value) = setting.split_once('=').or_else(|| Some((unnamed.next()?, setting)))?;
                Some((key.replace('-', "_").to_lowercase(), value.into()))
            };
            settings
                .iter()
                .map(key)
                .collect::<Option<Keys>>()
                .map(Spec::HotWords)
                .ok_or_else(|| words.fault("write HOTWORDS threshold,window,key=value,…"))
        }
        _ => Err(words.fault("write UNIQ field, or FILTER field,<|>|=,value, or CUSTOM program,class,method")),
    }
}
