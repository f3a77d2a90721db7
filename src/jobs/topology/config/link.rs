//! Links definitions into a graph in topological order, and rejects a graph that could not run.

use std::collections::{HashMap, HashSet};
use std::io::BufRead;
use std::path::Path;

use itertools::Itertools;

use super::definition::{Definition, MAX_REPLICAS};
use super::layout::Layout;
use super::tokens::ParseError;
use crate::input::format_of_name;
use crate::jobs::topology::graph::{Operator, Spec};
use crate::jobs::topology::hot_words_spec::{HotWordsInput, HotWordsSpec};
use crate::jobs::topology::tuple::{Tuple, read_line};
use crate::support::child::can_be_run;
use crate::support::error::{Context, Error, Result};
use crate::support::files::open_text;

/// How many lines of a file are read to learn how many fields its tuples have.
const SAMPLED_LINES: usize = 1000;
/// The keys of `HOTWORDS` that would have no effect on tuples.
const KEYS_FOR_FILES: [&str; 12] = [
    "rate",
    "format",
    "text_field",
    "time_field",
    "regex",
    "regex_field",
    "columns",
    "encoding",
    "markup",
    "record_size",
    "key_bytes",
    "window_records",
];
const WHERE_FILES_ARE: &str = "put a tuple file beside the configuration, or name its folder with --data";

/// An operator whose inputs have been resolved.
struct Linked {
    operator: Operator,
    /// The most fields that its tuples have, if that is known.
    width: Option<usize>,
}

/// The name of an input, and the most fields that its tuples have, if that is known.
type InputWidth<'a> = (&'a str, Option<usize>);

pub fn link(
    mut waiting: Vec<Definition<'_>>,
    layout: &Layout,
    prepare: &dyn Fn(&mut HotWordsSpec) -> Result<()>,
) -> Result<Vec<Operator>, ParseError> {
    check_names_and_size(&waiting)?;
    let mut linked = Vec::new();
    while !waiting.is_empty() {
        let ready = first_ready(&waiting)?;
        linked.push(attach(waiting.remove(ready), &linked, layout, prepare)?);
    }
    Ok(linked.into_iter().map(|linked| linked.operator).collect())
}

fn check_names_and_size(definitions: &[Definition<'_>]) -> Result<(), ParseError> {
    if definitions.is_empty() {
        return Err((1, "no operator is defined".to_owned()));
    }
    let mut names = HashSet::new();
    let mut replicas = 0;
    for Definition { line, operator, .. } in definitions {
        if !names.insert(operator.name.to_lowercase()) {
            return Err((*line, format!("{} is defined twice", operator.name)));
        }
        replicas += operator.replicas;
        if replicas > MAX_REPLICAS {
            return Err((*line, format!("a graph may have {MAX_REPLICAS} replicas in all")));
        }
    }
    Ok(())
}

/// The index of the first definition that reads none of the others. If there is none, they form a cycle.
fn first_ready(waiting: &[Definition<'_>]) -> Result<usize, ParseError> {
    let index_of = |input: &str| waiting.iter().position(|other| other.operator.name.eq_ignore_ascii_case(input));
    let blocker = |index: &usize| waiting[*index].inputs.iter().find_map(|(input, _)| index_of(input));
    if let Some(ready) = (0..waiting.len()).find(|index| blocker(index).is_none()) {
        return Ok(ready);
    }
    // A walk that is as long as the list must have entered the cycle.
    let on_cycle = std::iter::successors(Some(0), blocker).nth(waiting.len()).unwrap_or(0);
    let cycle = std::iter::successors(blocker(&on_cycle), blocker).take_while_inclusive(|&index| index != on_cycle);
    let names = cycle.map(|index| &waiting[index].operator.name).join(", which reads ");
    let Definition { line, operator, .. } = &waiting[on_cycle];
    Err((*line, format!("there is a cycle: {} reads {names}", operator.name)))
}

/// Resolves a definition's inputs and program, and checks its fields.
fn attach(
    mut definition: Definition<'_>,
    linked: &[Linked],
    layout: &Layout,
    prepare: &dyn Fn(&mut HotWordsSpec) -> Result<()>,
) -> Result<Linked, ParseError> {
    let widths = resolve_inputs(&mut definition, linked, layout)?;
    let Definition { mut fields, spec_line, mut operator, .. } = definition;
    let at_spec = |error: Error| (spec_line, error.to_string());
    match &mut operator.spec {
        Spec::Custom(parts) => operator.spec = resolve_custom(parts.clone(), layout).map_err(at_spec)?,
        Spec::HotWords(spec) => {
            let for_files = KEYS_FOR_FILES.into_iter().find(|key| spec.arguments.contains_key(*key));
            if spec.takes_tuples()
                && let Some(key) = for_files
            {
                let why = "in a tuple, field 1 is the time and the rest is the text";
                return Err((spec_line, format!("{key} is for a .tsv, .csv or .jsonl file: {why}")));
            }
            prepare(spec).map_err(at_spec)?;
        }
        _ => {}
    }
    if matches!(operator.spec, Spec::Followers(_) | Spec::HotWords(_)) {
        // They take a user or a text from the second field.
        fields.push((1, spec_line));
    }
    for (&(field, line), &(input, width)) in fields.iter().cartesian_product(&widths) {
        if let Some(width) = width.filter(|&width| field >= width) {
            let problem = format!("the tuples of {input} have {width}, with commas between them");
            return Err((line, format!("there is no field {}: {problem}", field + layout.first_field)));
        }
    }
    let width = match operator.spec {
        Spec::Count | Spec::Followers(_) => Some(1),
        Spec::HotWords(_) => Some(4),
        Spec::Custom(_) => None,
        _ if widths.iter().any(|(_, width)| width.is_none()) => None,
        _ => widths.iter().filter_map(|&(_, width)| width).max(),
    };
    Ok(Linked { operator, width })
}

/// Gives the operator its upstream operators and its files.
fn resolve_inputs<'a>(
    definition: &mut Definition<'a>,
    linked: &[Linked],
    layout: &Layout,
) -> Result<Vec<InputWidth<'a>>, ParseError> {
    let Definition { inputs, operator, .. } = definition;
    let has_only_record_files = inputs.iter().all(|(input, _)| format_of_name(input).is_some());
    let reads_as_watch = has_only_record_files && matches!(operator.spec, Spec::HotWords(_));
    let mut widths = Vec::new();
    for &(input, line) in &*inputs {
        if let Some(known) = linked.iter().position(|known| known.operator.name.eq_ignore_ascii_case(input)) {
            if operator.inputs.contains(&known) {
                return Err((line, format!("{input} is named twice")));
            }
            if matches!(&linked[known].operator.spec, Spec::HotWords(spec) if spec.output.is_some()) {
                let fault = format!("{input} writes its rows to the output, and gives no tuples: remove its output=");
                return Err((line, fault));
            }
            operator.inputs.push(known);
            widths.push((input, linked[known].width));
            continue;
        }
        let unknown = format!("unknown input {input}: it is neither an operator nor a file; {WHERE_FILES_ARE}");
        let path = layout.find(input).ok_or((line, unknown))?;
        if !reads_as_watch {
            widths.push((input, width_of_file(&path).map_err(|error| (line, error.to_string()))?));
        }
        operator.files.push(path);
    }
    if reads_as_watch && let Spec::HotWords(spec) = &mut operator.spec {
        spec.input = HotWordsInput::Files(std::mem::take(&mut operator.files));
    }
    Ok(widths)
}

/// A `CUSTOM` names a class that is built in, or else a program beside the configuration or on `PATH`.
fn resolve_custom([program, class, method]: [String; 3], layout: &Layout) -> Result<Spec> {
    let short_class = class.rsplit('.').next().unwrap_or_default();
    if short_class.eq_ignore_ascii_case("QueryFollowersFile") {
        let missing = || Error::invalid(format!("QueryFollowersFile reads followers.dat: {WHERE_FILES_ARE}"));
        let path = layout.find("followers.dat").ok_or_else(missing)?;
        return Ok(Spec::Followers(followers(&path)?));
    }
    if short_class.eq_ignore_ascii_case("OutputOperator") {
        return Ok(Spec::Output);
    }
    if program.to_lowercase().ends_with(".dll") {
        let advice = "name a program that answers lines of JSON in its place, as docs/topology.md describes";
        return Err(Error::invalid(format!("{program} is a .NET library, which cannot be loaded: {advice}")));
    }
    let beside = layout.folder.join(&program);
    if beside.is_file() {
        Ok(Spec::Custom([beside.display().to_string(), class, method]))
    } else if can_be_run(&program) {
        Ok(Spec::Custom([program, class, method]))
    } else {
        Err(Error::invalid(format!("there is no program {program}, and the class {class} is not built in")))
    }
}

fn width_of_file(path: &Path) -> Result<Option<usize>> {
    let mut width = None;
    each_tuple(path, SAMPLED_LINES, |tuple| width = width.max(Some(tuple.fields().count())))?;
    Ok(width)
}

fn each_tuple(path: &Path, max_lines: usize, mut take: impl FnMut(Tuple<'_>)) -> Result<()> {
    let mut fields = Vec::new();
    for (number, line) in (1..).zip(open_text(path)?.split(b'\n').take(max_lines)) {
        let line = line.context(path.display())?;
        let parsed = read_line(String::from_utf8_lossy(&line).as_bytes(), &mut fields);
        if parsed.map_err(|error| Error::at_line(path.display(), number, error))? {
            take(Tuple { id: 0, bytes: &fields });
        }
    }
    Ok(())
}

fn followers(path: &Path) -> Result<HashMap<String, Vec<String>>> {
    let mut all = HashMap::<String, Vec<String>>::new();
    each_tuple(path, usize::MAX, |tuple| {
        let mut names = tuple.fields().map(|field| String::from_utf8_lossy(field).into_owned());
        all.entry(names.next().unwrap_or_default()).or_default().extend(names.filter(|name| !name.is_empty()));
    })?;
    Ok(all.into_iter().map(|(user, names)| (user, names.into_iter().unique().collect())).collect())
}
