//! Puts results in the order in which their commits descend from one another. Dates can be wrong, after a rebase
//! or on a machine whose clock is off.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use crate::harness::git::{git, short};
use crate::harness::{Results, Revision};
use crate::support::error::{Error, Result};

/// The commits with the oldest first, if the repository of the current directory has them all.
fn order_in_repository(revisions: &[&Revision]) -> Result<Option<Vec<String>>> {
    let commits = revisions.iter().map(|revision| revision.commit.as_str()).collect_vec();
    let are_hashes = commits.iter().all(|commit| commit.bytes().all(|byte| byte.is_ascii_hexdigit()));
    let has_all_parents = git(&["rev-parse", "--is-shallow-repository"]).is_ok_and(|answer| answer == "false");
    if !are_hashes || !has_all_parents {
        return Ok(None);
    }
    // Another tool may have recorded only the start of a hash.
    let peeled = commits.iter().map(|commit| format!("{commit}^{{commit}}")).collect_vec();
    let arguments = ["rev-parse"].into_iter().chain(peeled.iter().map(String::as_str)).collect_vec();
    let Ok(hashes) = git(&arguments) else { return Ok(None) };
    let recorded = hashes.lines().zip(commits).into_group_map();
    let commits = hashes.lines().unique().collect_vec();
    let arguments = [&["rev-list", "--topo-order", "--reverse", "--parents"], &commits[..], &["--"]].concat();
    let Ok(lines) = git(&arguments) else { return Ok(None) };
    let parents: HashSet<_> = lines.lines().flat_map(|line| line.split(' ').skip(1)).collect();
    if let Some((one, other)) = commits.iter().filter(|commit| !parents.contains(*commit)).next_tuple() {
        let [one, other] = [one, other].map(|commit| short(commit));
        return Err(Error::invalid(format!(
            "the commits {one} and {other} are on different branches, so they have no order: give the results of one"
        )));
    }
    let in_order = lines.lines().filter_map(|line| recorded.get(line.split(' ').next()?));
    Ok(Some(in_order.flatten().map(|&commit| commit.to_owned()).collect()))
}

/// A commit is deeper than all its ancestors, unless it was measured in a shallow clone. Then only its date is left.
fn order_by_depth(mut revisions: Vec<&Revision>) -> Vec<String> {
    revisions.sort_by_key(|revision| (revision.time, revision.depth));
    let has_late_root = revisions.iter().skip(1).any(|revision| revision.depth == 1);
    let is_root_real = revisions.iter().any(|revision| revision.depth == 2);
    // Branches that were merged share a few depths, and shallow clones most.
    let shared = revisions.len() - revisions.iter().map(|revision| revision.depth).unique().count();
    let has_false_root = has_late_root && !is_root_real;
    let are_depths_distinct = 4 * shared <= revisions.len();
    if are_depths_distinct && !has_false_root {
        revisions.sort_by_key(|revision| revision.depth);
    }
    revisions.into_iter().map(|revision| revision.commit.clone()).collect()
}

/// Items of one commit keep their order. So do those that record no commit, which come first, and all after an error.
pub fn sort_by_commit<T>(items: &mut [T], revision_of: fn(&T) -> Option<&Revision>) -> Result<()> {
    let revisions = items.iter().filter_map(revision_of).unique_by(|revision| &revision.commit).collect_vec();
    if revisions.is_empty() {
        return Ok(());
    }
    let order = order_in_repository(&revisions)?.unwrap_or_else(|| order_by_depth(revisions));
    let places: HashMap<String, usize> = order.into_iter().zip(0..).collect();
    items.sort_by_key(|item| revision_of(item).and_then(|revision| places.get(&revision.commit).copied()));
    Ok(())
}

/// Where their commits give no order, files are in the order of their making.
pub fn sort_by_ancestry(files: &mut [(String, Results)]) -> Result<()> {
    files.sort_by(|(_, a), (_, b)| a.created.cmp(&b.created));
    sort_by_commit(files, |(_, file)| file.measured.as_ref())
}

#[test]
fn depth_outranks_the_date_except_in_shallow_clones() {
    let order = |depths: [u64; 4]| {
        let revision = |(time, depth): (i64, u64)| Revision { commit: time.to_string(), modified: false, time, depth };
        let revisions = (0..).zip(depths).map(revision).collect_vec();
        order_by_depth(revisions.iter().collect()).concat()
    };
    assert_eq!(order([1, 4, 2, 3]), "0231");
    assert_eq!(order([7, 8, 9, 1]), "0123");
    assert_eq!(order([3, 2, 3, 2]), "0123");
}
