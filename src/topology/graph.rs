//! An operator graph, as every process knows it.

use std::collections::HashMap;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::units::choice;
use crate::workload::Keys;

choice! {
    #[derive(Default)]
    #[expect(clippy::enum_variant_names, reason = "these are their names in the field")]
    Semantics { #[default] AtMostOnce = "at-most-once", AtLeastOnce = "at-least-once", ExactlyOnce = "exactly-once" }
}

choice! {
    Relation { Less = "<", Greater = ">", Equal = "=" }
}

/// Fields count from 0 here.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Routing {
    Primary,
    Random,
    Hashing(usize),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Spec {
    Uniq(usize),
    Count,
    Dup,
    Filter(usize, Relation, String),
    /// The program, the class and the method.
    Custom([String; 3]),
    Followers(#[serde(serialize_with = "in_order")] HashMap<String, Vec<String>>),
    Output,
    /// The settings of `watch`. With `files` among them it reads those, and takes no tuples.
    HotWords(Keys),
}

/// So that one graph is always the same bytes, by which a state folder knows it.
fn in_order<S: serde::Serializer>(map: &HashMap<String, Vec<String>>, to: S) -> Result<S::Ok, S::Error> {
    to.collect_map(map.iter().sorted())
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Operator {
    pub name: String,
    /// Earlier operators.
    pub inputs: Vec<usize>,
    pub files: Vec<PathBuf>,
    pub replicas: usize,
    pub routing: Routing,
    /// A host and a port for each replica, or none at all.
    pub addresses: Vec<(String, u16)>,
    pub spec: Spec,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    pub semantics: Semantics,
    pub logs_tuples: bool,
    /// Where the configuration is.
    pub folder: PathBuf,
    /// Each comes after its inputs.
    pub operators: Vec<Operator>,
}

/// An operator and one of its replicas. State belongs to this, and not to a process.
pub type ReplicaId = (usize, usize);

impl Graph {
    /// One operator that does what `watch` does with these settings.
    pub fn of_hot_words(keys: Keys, replicas: usize) -> Self {
        let (name, spec) = ("HOTWORDS".to_owned(), Spec::HotWords(keys));
        let operator = Operator {
            name,
            inputs: Vec::new(),
            files: Vec::new(),
            replicas,
            routing: Routing::Random,
            addresses: Vec::new(),
            spec,
        };
        Self { semantics: Semantics::ExactlyOnce, operators: vec![operator], ..Self::default() }
    }

    pub fn consumers(&self, operator: usize) -> impl Iterator<Item = usize> {
        self.operators.iter().positions(move |other| other.inputs.contains(&operator))
    }

    pub fn replicas(&self) -> impl Iterator<Item = ReplicaId> {
        self.operators
            .iter()
            .enumerate()
            .flat_map(|(index, operator)| (0..operator.replicas).map(move |replica| (index, replica)))
    }

    pub fn name(&self, (operator, replica): ReplicaId) -> String {
        format!("{} {replica}", self.operators[operator].name)
    }

    /// Each file, with the operator that reads it.
    pub fn sources(&self) -> impl Iterator<Item = (usize, &PathBuf)> {
        self.operators
            .iter()
            .enumerate()
            .flat_map(|(index, operator)| operator.files.iter().map(move |file| (index, file)))
    }

    pub fn draw(&self) -> String {
        let mut text = format!("{}, {} processes\n", self.semantics, self.replicas().count());
        let mut is_drawn = vec![false; self.operators.len()];
        for (index, operator) in self
            .operators
            .iter()
            .enumerate()
            .filter(|(_, operator)| operator.inputs.is_empty() || !operator.files.is_empty())
        {
            let name = |file: &PathBuf| file.strip_prefix(&self.folder).unwrap_or(file).display().to_string();
            text += &format!(
                "{}\n",
                if operator.files.is_empty() {
                    "(its own files)".to_owned()
                } else {
                    operator.files.iter().map(name).join(", ")
                }
            );
            self.draw_below(&[index], "", &mut is_drawn, &mut text);
        }
        text
    }

    fn draw_below(&self, operators: &[usize], indent: &str, is_drawn: &mut [bool], text: &mut String) {
        for (place, &index) in operators.iter().enumerate() {
            let (Operator { name, replicas, routing, spec, .. }, is_last) =
                (&self.operators[index], place + 1 == operators.len());
            *text += &format!("{indent}{}─▶ {name}", if is_last { '└' } else { '├' });
            if std::mem::replace(&mut is_drawn[index], true) {
                *text += " (see above)\n";
                continue;
            }
            let routing = if let Routing::Hashing(field) = routing {
                format!("hashing({})", field + 1)
            } else {
                format!("{routing:?}").to_lowercase()
            };
            let spec = match spec {
                Spec::Uniq(field) => format!("UNIQ {}", field + 1),
                Spec::Filter(field, relation, value) => format!("FILTER {} {relation} {value:?}", field + 1),
                Spec::Custom(parts) => format!("CUSTOM {}", parts.join(", ")),
                Spec::Followers(_) => "QueryFollowersFile".to_owned(),
                Spec::Output => "OutputOperator".to_owned(),
                Spec::HotWords(_) => "HOTWORDS".to_owned(),
                Spec::Count | Spec::Dup => format!("{spec:?}").to_uppercase(),
            };
            let consumers: Vec<_> = self.consumers(index).collect();
            *text +=
                &format!(" ×{replicas}, {routing}: {spec}{}\n", if consumers.is_empty() { " ─▶ output" } else { "" });
            self.draw_below(&consumers, &format!("{indent}{}   ", if is_last { ' ' } else { '│' }), is_drawn, text);
        }
    }
}
