//! Gates two trees, whatever is run in them.

use super::flags::Gate;
use crate::cli::console;
use crate::harness::git::short;
use crate::harness::{self, Comparison, Origin, Recipe, Results, Revision, SIDES, Side, Tree};
use crate::support::error::Result;

/// Makes and builds the sides, checks that each runs its own code, and gives their comparisons to `judge`.
/// `recipe_of` gives the recipe by which the tree of the base or the head is built.
pub fn gate(
    gate: &Gate,
    recipe: &Recipe,
    recipe_of: impl Fn(usize, &Tree) -> Recipe,
    compare: impl Fn([&Side; 2]) -> Result<Vec<Comparison>>,
    judge: impl FnOnce(&[Comparison], [&Side; 2]) -> Result<Results>,
) -> Result<Results> {
    let given = gate.given().map(|name| name.unwrap_or("."));
    let origins = Origin::pair(given, recipe.directory.as_deref())?;
    let mut trees = Tree::pair(origins, recipe)?;
    if gate.keep {
        // This comes first, so that it holds however the gate ends.
        for (side, tree) in SIDES.iter().zip(&mut trees) {
            tree.keep();
            console::say(&format!("the {side}'s tree is kept in {}", tree.root.display()));
        }
    }
    let [base, head] = trees;
    let build = |side: usize, tree: Tree| {
        let name = format!("the {} ({})", SIDES[side], given[side]);
        let commit = tree.revision.as_ref().map(|revision| format!(", from commit {}", short(&revision.commit)));
        console::say(&format!("preparing {name}{}", commit.unwrap_or_default()));
        let recipe = recipe_of(side, &tree);
        Side::build(tree, &recipe).map_err(|error| error.reworded(|why| format!("{name} does not build: {why}")))
    };
    let mut sides = [build(0, base)?, build(1, head)?];
    let comparisons = harness::rehearse(sides.each_mut(), gate.names(), recipe, &compare, &console::notify())?;
    let results = judge(&comparisons, sides.each_ref())?;
    Ok(with_revisions(results, sides.each_ref().map(|side| side.tree.revision.clone())))
}

/// Records the commits of the base and the head.
pub fn with_revisions(mut results: Results, [base, head]: [Option<Revision>; 2]) -> Results {
    if let Some(outcome) = &mut results.gate {
        outcome.base_commit = base.map(|revision| revision.commit);
    }
    Results { measured: head, ..results }
}
